"""Tools, and calls of them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reflexion_tui.core.schema import Value
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Step

_LONGEST_RESULT, _LONGEST_FIELD = 1500, 100  # characters that are shown


class Tool(Value):
    name: str
    signature: str
    about: str
    parameters: tuple[str, ...]
    required: tuple[str, ...]
    takes_code: bool = False  # a shell line or a query, which may do anything
    server: str = ""  # the MCP server that has it
    held: bool = False  # it may change something of which there is no copy

    @property
    def declaration(self) -> str:
        """As the model and the operator are shown it."""
        return f"{self.name}{self.signature}\n    {' '.join(self.about.split())}".strip()


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    result: Any = None
    error: str = ""
    held: bool = False  # it has not been sent
    extra: tuple[Any, ...] = ()  # arguments beyond the tool's named parameters

    @property
    def code(self) -> str:
        if self.extra:
            return f"{self.tool}({', '.join(map(as_code, (*self.arguments.values(), *self.extra)))})"
        return call_code(self.tool, {name: as_code(value) for name, value in self.arguments.items()})

    @property
    def outcome(self) -> str:
        if self.error:
            return shorten(self.error, _LONGEST_RESULT)
        if self.held:
            return "held until it is accepted"
        return shorten(self.result if isinstance(self.result, str) else _brief(self.result), _LONGEST_RESULT)

    @property
    def step(self) -> Step:
        return Step(thought="", action=self.code, observation=self.outcome)


def call_code(tool: str, arguments: Mapping[str, str]) -> str:
    """`arguments` are expressions."""
    return f"{tool}({', '.join(f'{name}={code}' for name, code in arguments.items())})"


def as_code(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _brief(value: Any) -> str:
    """One long field must not crowd out the other rows."""
    if isinstance(value, list):
        return f"[{', '.join(map(_brief_row, value))}]"
    return repr(value)


def _brief_row(row: Any) -> str:
    if not isinstance(row, dict):
        return repr(row)
    return repr(
        {key: shorten(each, _LONGEST_FIELD) if isinstance(each, str) else each for key, each in row.items()}
    )
