"""Constraints as llama.cpp grammars. Only the child process imports this."""

import json
from collections.abc import Sequence
from typing import Any

from llama_cpp.llama_grammar import json_schema_to_gbnf


def grammar_of(constraint: dict[str, Any] | None) -> str:
    """`constraint` holds the fields of a `Constraint`, as they arrive in an order."""
    match constraint:
        case {"kind": "one_of", "choices": choices}:
            return f"root ::= {_any_of(choices)}"
        case {"kind": "thought_and_action", "actions": actions}:
            return f'root ::= [^\\n]{{1,200}} "\\nAction: " ({_any_of(actions)})'
        case {"kind": "json_schema", "schema": schema}:
            return str(json_schema_to_gbnf(json.dumps(schema), prop_order=list(schema.get("properties", ()))))
    return ""


def _any_of(texts: Sequence[str]) -> str:
    return " | ".join(_literal(text) for text in texts)


def _literal(text: str) -> str:
    """JSON's escapes will not do, since a grammar knows neither \\b nor \\f."""
    escaped = (f"\\x{ord(each):02x}" if each in '"\\' or each < " " else each for each in text)
    return f'"{"".join(escaped)}"'
