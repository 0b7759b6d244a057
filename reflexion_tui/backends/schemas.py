"""Constraints for servers, which take only a JSON schema and reply in JSON."""

import json
from typing import Any

from reflexion_tui.core.constraint import Constraint, JsonSchema, OneOf, ThoughtAndAction
from reflexion_tui.core.model import Chunk
from reflexion_tui.core.text import one_line


def schema_of(constraint: Constraint) -> dict[str, Any]:
    match constraint:
        case JsonSchema(schema):
            return schema
        case OneOf(choices):
            fields: dict[str, Any] = {"answer": {"enum": list(choices)}}
        case ThoughtAndAction(actions):
            fields = {"thought": {"type": "string", "maxLength": 200}, "action": {"enum": list(actions)}}
    return {"type": "object", "properties": fields, "required": list(fields)}


class JsonReply:
    """A constrained reply, which is passed on once it is whole.

    Some servers take a reply for reasoning until the model closes a thought, which the schema keeps it from
    doing. So reasoning that begins as the JSON would is held too, and is the reply if no other comes.
    """

    def __init__(self, constraint: Constraint) -> None:
        self._constraint = constraint
        self._opening = "[" if schema_of(constraint).get("type") == "array" else "{"
        self._text = self._reasoning = ""
        self._is_reasoning = False

    def add(self, chunk: Chunk) -> Chunk:
        """Returns what can be passed on at once."""
        if not chunk.thinking:
            self._text += chunk.text
            return Chunk("")
        self._reasoning += chunk.text
        self._is_reasoning |= self._reasoning.lstrip()[:1] not in ("", self._opening)
        if not self._is_reasoning:
            return Chunk("")
        released, self._reasoning = self._reasoning, ""
        return Chunk(released, thinking=True)

    def end(self) -> list[Chunk]:
        reasoning, text = (self._reasoning, self._text) if self._text.strip() else ("", self._reasoning)
        chunks = [Chunk(reasoning, thinking=True), Chunk(reply_from_json(self._constraint, text))]
        return [each for each in chunks if each.text]


def reply_from_json(constraint: Constraint, reply: str) -> str:
    """The reply in the form that the constraint describes."""
    try:
        match constraint, json.loads(reply):
            case OneOf(), {"answer": str(answer)}:
                return answer
            case ThoughtAndAction(), {"thought": str(thought), "action": action}:
                return f"Thought: {one_line(thought)}\nAction: {action}"
    except (ValueError, RecursionError):
        pass  # some models ignore the schema
    return reply
