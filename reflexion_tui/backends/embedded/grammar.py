"""Constraints as llama.cpp grammars. Only the child process imports this."""

import json
import re
from collections.abc import Sequence
from typing import Any

from llama_cpp.llama_grammar import SchemaConverter

from reflexion_tui.core.errors import Fault

# The converter's own rule lets a string hold a raw line break, which JSON does not.
_STRING_CHARACTER = r'[^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})'
_LARGEST_BOUND = 200  # each repeat is a level of nesting, and llama.cpp allows 256
_CONVERSION_ERRORS = (AssertionError, AttributeError, LookupError, TypeError, ValueError, RecursionError)


def grammar_of(constraint: dict[str, Any] | None) -> str:
    """`constraint` holds the fields of a `Constraint`, as they arrive in an order."""
    match constraint:
        case {"kind": "one_of", "choices": choices}:
            return f"root ::= {_any_of(choices)}"
        case {"kind": "thought_and_action", "actions": actions}:
            return f'root ::= [^\\n]{{1,200}} "\\nAction: " ({_any_of(actions)})'
        case {"kind": "json_schema", "schema": schema}:
            try:
                return _CompactJson().grammar(schema)
            except _CONVERSION_ERRORS as error:
                raise Fault(f"the JSON schema cannot be enforced ({error}); simplify it") from None
    return ""


class _CompactJson(SchemaConverter):  # type: ignore[misc]
    """One way to space each value, as `json.dumps` does, so that the model has no white space to choose."""

    def __init__(self) -> None:
        super().__init__(prop_order={}, allow_fetch=False, dotall=False, raw_pattern=False)

    def grammar(self, schema: dict[str, Any]) -> str:
        root = self.visit(self.resolve_refs(schema, "schema"), "reply")
        self._rules |= {"root": root, "space": '""', "char": _STRING_CHARACTER}
        return re.sub(r'"([,:])" space', r'"\1 "', self.format_grammar())

    def visit(self, schema: dict[str, Any], name: str) -> str:
        """A bound that is too large for a grammar is left to the check of the whole reply."""
        too_large = [key for key in ("maxLength", "maxItems") if schema.get(key, 0) > _LARGEST_BOUND]
        return str(super().visit({key: value for key, value in schema.items() if key not in too_large}, name))

    def _format_literal(self, literal: str) -> str:
        """It is given JSON, whose backslashes the converter would leave for the grammar to misread."""
        return _literal(json.dumps(json.loads(literal), ensure_ascii=False))


def _any_of(texts: Sequence[str]) -> str:
    return " | ".join(_literal(text) for text in texts)


def _literal(text: str) -> str:
    """JSON's escapes will not do, since a grammar knows neither \\b nor \\f."""
    escaped = (f"\\x{ord(each):02x}" if each in '"\\' or each < " " else each for each in text)
    return f'"{"".join(escaped)}"'
