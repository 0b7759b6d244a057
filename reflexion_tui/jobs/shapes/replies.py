"""Finding a label or some fields in the reply of a model whose server does not hold it to a schema."""

import json
import re
from collections.abc import Mapping, Sequence

_WRAPPING = " \t\n\"'`*_“”‘’"
_NEGATION = re.compile(r"(?i)\b(not|no|never|neither|nor|none|cannot|without|unsure|unclear)\b|n['’]t\b")
_MOST_OBJECTS = 50  # opening braces that are tried


def json_objects(reply: str) -> list[dict[str, object]]:
    """Those that stand in it, whatever surrounds them. Numbers keep their spelling."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    found, end = [], 0
    for brace in list(re.finditer("{", reply))[:_MOST_OBJECTS]:
        if brace.start() >= end:
            try:
                value, end = decoder.raw_decode(reply, brace.start())
                found.append(value)
            except (ValueError, RecursionError):
                pass
    return found


def spelled_as(text: str, labels: Sequence[str]) -> str | None:
    """The one label that this text is, but for its letter case, its separators and the marks around it."""
    bare = text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)
    for spelling in (text, bare):
        if spelling in labels:
            return spelling
    alike = [label for label in labels if re.fullmatch(_pattern(label), bare)]
    return alike[0] if len(alike) == 1 else None


def label_in(reply: str, labels: Sequence[str], name: str) -> str | None:
    """The label that a reply plainly gives. `name` is what the job calls its labels."""
    if (label := spelled_as(reply, labels)) is not None:
        return label
    if objects := json_objects(reply):
        given = {label for each in objects for label in _labels_given(each, labels, name)}
        return given.pop() if len(given) == 1 else None
    named = [found for label in labels if label for found in _namings(reply, label)]
    # "card" within "card arrival" names no second label.
    whole = [one for one in named if not any(_lies_within(one, other) for other in named)]
    given = {spelled_as(each[0], labels) for each in whole}
    if len(given) == 1 and any(_is_asserted(each, name) for each in whole):
        return given.pop()
    return None


def _labels_given(fields: Mapping[str, object], labels: Sequence[str], name: str) -> list[str | None]:
    """Under the key that was asked for, or else under any."""
    asked = [value for key, value in fields.items() if key.casefold() in ("answer", name.casefold())]
    values = [
        each for value in asked or fields.values() for each in (value if isinstance(value, list) else [value])
    ]
    spelled = [spelled_as(value if isinstance(value, str) else json.dumps(value), labels) for value in values]
    return spelled if asked else [label for label in spelled if label is not None]


def _pattern(label: str) -> str:
    """A sign at either end of a label, as in `-1` or `A+`, is part of it."""
    words = re.split(r"(?<=\w)[\s_-]+(?=\w)", label)
    return "(?i:" + r"[\s_-]+".join(map(re.escape, words)) + ")"


def _namings(reply: str, label: str) -> list[re.Match[str]]:
    return list(
        re.finditer(rf"(?<![^\W_]|[+-])(?<!\d\.){_pattern(label)}(?![^\W_]|[+-]|[.,]\d|['’]\w)", reply)
    )


def _lies_within(one: re.Match[str], other: re.Match[str]) -> bool:
    return one.span() != other.span() and other.start() <= one.start() and one.end() <= other.end()


def _is_asserted(naming: re.Match[str], name: str) -> bool:
    """It ends a statement that denies nothing, unlike in "I need access to more" or "This is not access"."""
    before = re.split(r"[.!\n]", naming.string[: naming.start()])[-1]
    after = naming.string[naming.end() :].lstrip(_WRAPPING.replace("\n", ""))
    ends_its_clause = re.match(rf"(?i)$|[\n.,!;:()\]}}<—–-]|({re.escape(name)}|because|since)\b", after)
    return bool(ends_its_clause) and not _NEGATION.search(before)
