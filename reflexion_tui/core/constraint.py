"""The shapes that a reply can be held to.

A back end enforces one while the model writes, if it can. Since not all can, the reply is checked too.
"""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from reflexion_tui.core.text import shorten


@dataclass(frozen=True)
class OneOf:
    """The reply is one of these texts, and nothing else."""

    choices: tuple[str, ...]
    kind: Literal["one_of"] = field(default="one_of", init=False)

    def violation(self, reply: str) -> str:
        if reply.strip() in self.choices:
            return ""
        return f"The reply is none of the choices: {shorten(', '.join(self.choices), 600)}."


@dataclass(frozen=True)
class JsonSchema:
    """The reply is JSON that fits this schema."""

    schema: dict[str, Any]
    kind: Literal["json_schema"] = field(default="json_schema", init=False)

    def violation(self, reply: str) -> str:
        import jsonschema  # slow to import, and most runs have no schema

        try:
            jsonschema.validate(json.loads(reply), self.schema)
        except (ValueError, RecursionError):
            return "The reply is not JSON."
        except jsonschema.ValidationError as error:
            return f"The reply does not fit its schema: {shorten(error.message, 300)}."
        return ""


@dataclass(frozen=True)
class ThoughtAndAction:
    """The reply is a line of thought, then a line with one of these actions."""

    actions: tuple[str, ...]
    kind: Literal["thought_and_action"] = field(default="thought_and_action", init=False)

    def violation(self, reply: str) -> str:
        if reply.strip().rpartition("Action: ")[2] in self.actions:
            return ""
        return f"The reply ends in none of the actions: {shorten(', '.join(self.actions), 600)}."


Constraint = OneOf | JsonSchema | ThoughtAndAction
