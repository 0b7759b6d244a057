"""Lessons on a tool, from an error that was followed by a call that works.

Code writes them, from the arguments alone. No text of a result or an error goes into one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from reflexion_tui.core.lesson import FROM, WENT_WRONG, Lesson, Scope
from reflexion_tui.core.schema import Value
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tools.calls import Call, as_code

_LONGEST_VALUE = 80  # characters
_LONGEST_NAME = 40


def tool_scope(tool: str) -> Scope:
    return Scope("tag", f"tool {tool}")


class ToolLesson(Value):
    tool: str
    text: str
    went_wrong: str
    is_sure: bool  # else the call may have worked with a wrong value, and only a pass can tell

    def lesson(self, source: str, trial: int) -> Lesson:
        notes = (WENT_WRONG + self.went_wrong, f"{FROM}{source}, trial {trial}")
        return Lesson(self.text, tool_scope(self.tool), notes=notes)


def lessons_from(calls: Sequence[Call]) -> Iterator[ToolLesson]:
    """At most one for each tool."""
    failed: dict[str, Call] = {}
    taught: set[str] = set()
    for place, call in enumerate(calls):
        if call.error:
            failed[call.tool] = call
        elif call.tool in failed and call.tool not in taught and not call.held:
            wrong = failed.pop(call.tool)
            if found := _difference(wrong, call, calls[:place]):
                taught.add(call.tool)
                text, went_wrong = f"In {call.tool}, {found[0]}.", _went_wrong(wrong)
                yield ToolLesson(tool=call.tool, text=text, went_wrong=went_wrong, is_sure=found[1])


def _went_wrong(call: Call) -> str:
    if re.fullmatch(r"\w+Error", kind := call.error.partition(":")[0]):
        return shorten(one_line(f"{call.code} failed with {kind}"), 240)
    return f"a call of {call.tool} was refused"


def _difference(wrong: Call, right: Call, earlier: Sequence[Call]) -> tuple[str, bool] | None:
    """The advice, and whether it is sure."""
    gone, new = (
        one.arguments.keys() - other.arguments.keys() for one, other in ((wrong, right), (right, wrong))
    )
    if gone and all(len(name) < _LONGEST_NAME for name in gone):
        return f"give {', '.join(right.arguments) or 'no argument'}, and not {', '.join(sorted(gone))}", True
    if new:
        return f"give {', '.join(sorted(new))} too", True
    for name, value in right.arguments.items():
        if (old := wrong.arguments[name]) == value and type(old) is type(value):
            continue
        if source := _source(value, earlier):
            return f"take {name} from the result of {source}", False
        if type(old) is not type(value):
            return f"give {name} as {type(value).__name__}, not as {type(old).__name__}", True
        is_quoted = any(_quotes(each, call) for each in (old, value) for call in earlier)
        if max(len(as_code(old)), len(as_code(value))) <= _LONGEST_VALUE and not is_quoted:
            return f"write {name} like {as_code(value)}, not like {as_code(old)}", False
    return None


def _source(value: Any, earlier: Sequence[Call]) -> str:
    """The tool that gave this very value, and the field in which."""
    for call in reversed(earlier):
        for row in call.result if isinstance(call.result, list) else [call.result]:
            if isinstance(row, dict):
                for key in (key for key, each in row.items() if each == value and str(key).isidentifier()):
                    return f'{call.tool}, as ["{str(key)[:_LONGEST_NAME]}"] of one of its rows'
            elif row == value and value:
                return f"{call.tool}, as one item of its list" if isinstance(call.result, list) else call.tool
    return ""


def _quotes(value: Any, call: Call) -> bool:
    return isinstance(value, str) and len(value) > 3 and value in str(call.result)
