"""What a model is told."""

from dataclasses import dataclass

from reflexion_tui.core.constraint import Constraint


@dataclass(frozen=True)
class PromptSpec:
    """What a model is told, and how its reply opens and ends."""

    instructions: str
    statement: str
    context: str = ""  # trimmed before the statement is
    prefill: str = ""  # how the reply begins
    stop: tuple[str, ...] = ()
    closing: str = ""  # a further stop, which is unambiguous only after `prefill`
    max_tokens: int = 512
    rule_opening: str = "Next time,"  # how a lesson about this kind of task begins
    constraint: Constraint | None = None
    worked: tuple[tuple[str, str], ...] = ()  # requests and replies that show the form of a reply
    may_be_cut: bool = False  # the start of a reply is of use without its end
    needs_whole_reply: bool = False  # the answer is made of all of it, so no cut is harmless
