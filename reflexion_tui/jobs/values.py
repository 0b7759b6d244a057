"""A job's inputs and outputs as one text, and back."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Values, tidy_value
from reflexion_tui.core.schema import nearest
from reflexion_tui.tables.table import loose_name

MAX_VALUE_LENGTH = 200_000  # characters
NO_LABEL = "(none)"  # for those who cannot say or show an empty answer
Given = str | Mapping[str, object]


def as_request(names: Sequence[str], values: Values) -> str:
    if len(names) == 1:
        return values[0]
    return "\n".join(f"{name}: {value}" for name, value in zip(names, values, strict=True))


def as_json(names: Sequence[str], values: Values) -> str:
    return json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)


def as_answer(names: Sequence[str], values: Values) -> str:
    return values[0] if len(names) == 1 else as_json(names, values)


def split_labels(cell: str) -> list[str]:
    """Several labels stand in one cell, with semicolons between them."""
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[;；]", cell)))))


def join_labels(labels: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(labels))


def as_text(value: object) -> str:
    """A value from Python or JSON, as a table would show it."""
    if value is None or value != value:  # NaN is how pandas spells an empty cell
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else str(value)
    if len(text) > MAX_VALUE_LENGTH:
        raise BadInput(f"a value is over the limit of {MAX_VALUE_LENGTH:,} characters; shorten it")
    return tidy_value(text)


def read_values(names: Sequence[str], given: Given, defaults: Values | None = None) -> Values:
    """Several values come as a mapping, a JSON object or lines of `name: value`."""
    named = _named(names, given)
    return tuple(named.get(name, defaults[place] if defaults else "") for place, name in enumerate(names))


def left_out(names: Sequence[str], given: Given) -> list[str]:
    named = _named(names, given)
    return [name for name in names if name not in named]


def _named(names: Sequence[str], given: Given) -> dict[str, str]:
    if len(names) == 1 and not isinstance(given, Mapping):
        return {names[0]: as_text(given)}
    own, values = {loose_name(name): name for name in names}, {}
    for name, value in (given if isinstance(given, Mapping) else _parse(names, as_text(given))).items():
        if loose_name(str(name)) not in own:
            raise BadInput(f"the job has no '{name}'; {nearest(str(name), names)}")
        values[own[loose_name(str(name))]] = as_text(value)
    return values


def _parse(names: Sequence[str], text: str) -> Mapping[str, object]:
    how = f"write a JSON object, or a line such as '{names[0]}: …' for each of {', '.join(names)}"
    if text.lstrip().startswith("{"):
        try:
            return dict(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise BadInput(f"that is not valid JSON ({error}); {how}") from None
    before, *pairs = re.split(rf"(?im)^[ \t]*({'|'.join(map(re.escape, names))})[ \t]*[:=]", text)
    if before.strip() or not pairs:
        raise BadInput(f"this job takes several values; {how}")
    return dict(zip(pairs[::2], pairs[1::2], strict=True))
