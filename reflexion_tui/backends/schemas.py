"""Constraints for servers, which take only a JSON schema and reply in JSON."""

import json
from typing import Any

from reflexion_tui.core.constraint import Constraint, JsonSchema, OneOf, ThoughtAndAction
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
