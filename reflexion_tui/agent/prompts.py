"""Prompt templates, and fitting a prompt to the context."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reflexion_tui.core.errors import BadInput, Overflow
from reflexion_tui.core.model import Message, Model
from reflexion_tui.core.text import shorten
from reflexion_tui.files import read_text

if TYPE_CHECKING:
    from jinja2 import Template

TEMPLATES = Path(__file__).with_name("templates")
_SHORTEST_USEFUL = 120  # characters


@functools.lru_cache(16)
def _compiled(source: str) -> "Template":
    from jinja2 import StrictUndefined, sandbox  # not before the app's first frame

    # Sandboxed, because a workspace may be someone else's.
    jinja = sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined
    )
    return jinja.from_string(source)


class Templates:
    def __init__(self, overrides: Path | None = None) -> None:
        self._templates = {}
        for built_in in TEMPLATES.glob("*.j2"):
            own = overrides / built_in.name if overrides else built_in
            path = own if own.exists() else built_in
            try:
                self._templates[path.stem] = _compiled(read_text(path))
                texts = dict.fromkeys(("statement", "context", "attempt", "feedback", "opening"), "?")
                self.render(path.stem, **texts, lessons=["?"], examples=["?"])
            except Exception as error:
                raise BadInput(f"{path} is not a usable template: {error}") from None

    def render(self, name: str, **values: object) -> str:
        blank = {"context": "", "attempt": "", "feedback": "", "lessons": (), "examples": (), "opening": ""}
        return self._templates[name].render({**blank, **values}).strip()


@dataclass
class Prompt:
    """`parts` are trimmed in their order, so the task comes last. What was trimmed stays trimmed."""

    parts: dict[str, Any]
    compose: Callable[[dict[str, Any]], Sequence[Message]]
    trimmed: list[str] = field(default_factory=list)

    async def fit(self, model: Model, room: int) -> tuple[tuple[Message, ...], int]:
        while (size := await model.count(messages := tuple(self.compose(self.parts)))) > room:
            name = next(
                (name for name, part in self.parts.items() if part and not _is_least(name, part)), None
            )
            if not name:
                raise Overflow(f"the prompt does not fit {model.info.name}'s context; raise engine.context")
            self.parts[name] = _smaller(name, self.parts[name], room / size)
            self.trimmed += [name] * (name not in self.trimmed)
        return messages, size


def _is_least(name: str, part: Any) -> bool:
    return (name == "statement" and len(part) <= _SHORTEST_USEFUL) or (name == "steps" and len(part) == 1)


def _smaller(name: str, part: Any, share: float) -> Any:
    if name == "steps":
        return part[len(part) // 2 :]  # half at once, so that the new prefix stays cached for a while
    if not isinstance(part, str):
        return part[1:]
    length = int(len(part) * min(share, 0.85))
    if length <= _SHORTEST_USEFUL and name != "statement":
        return ""
    return shorten(part, max(length, _SHORTEST_USEFUL))
