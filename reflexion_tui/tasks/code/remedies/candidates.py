"""A search for a lesson as code: the model writes candidates, and the sandbox tests them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from reflexion_tui.core.prompt_spec import PromptSpec

INSTRUCTIONS = "You write python code. Reply with one code block and nothing else."


class Search(NamedTuple):
    kind: str
    request: Callable[[int], PromptSpec]  # for the candidate of this number
    read: Callable[[str], tuple[str, str]]  # a reply's lesson, if it has one, and the code that tests it
    entry_point: str  # of that code
    assertions: Sequence[str]  # which it must pass
    likeliest: int = 1  # so many first candidates are the model's likeliest; the others are sampled
