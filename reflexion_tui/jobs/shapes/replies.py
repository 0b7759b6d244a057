"""Finding a label or some fields in the reply of a model whose server does not hold it to a schema."""

import ast
import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

_WRAPPING = " \t\n\"'`*_“”‘’"
NEGATION = re.compile(
    r"(?i)\b(not|no|never|neither|nor|none|cannot|without|unsure|unclear|except|lack|(any|every)thing but"
    r"|(other|rather) than|nicht|kein\w*|pas|non|não|niet|не)\b|n['’]t\b|不是"
)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")  # with a leading zero it is a code
_LETTER = r"[^\W_\u0e00-\u0eff\u3040-\u9fff]"  # of a script that parts its words by spaces
_MOST_OBJECTS = 50  # opening braces that are tried


def json_objects(reply: str) -> list[dict[str, object]]:
    """Those in it, whatever surrounds them, and those within these. Numbers keep their spelling."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)
    found, end = [], 0
    for brace in list(re.finditer("{", reply))[:_MOST_OBJECTS]:
        if brace.start() >= end:
            with contextlib.suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(reply, brace.start())
                found.append(value)
    if not found:  # it may have Python's quotes, or a last comma
        with contextlib.suppress(
            ValueError, SyntaxError, TypeError, RecursionError, MemoryError, AttributeError
        ):
            written = ast.literal_eval(reply[reply.index("{") : reply.rindex("}") + 1])
            found.append(decoder.decode(json.dumps(dict(written.items()))))
    return [*found, *(value for each in found for value in each.values() if isinstance(value, dict))]


def same_number(one: str, other: str) -> bool:
    """As `1.50` and `1.5` are, or `1,400` and `1400`."""
    first, second = (re.sub(r"(?<=\d),(?=\d{3}\b)", "", each) for each in (one, other))
    return bool(_NUMBER.fullmatch(first) and _NUMBER.fullmatch(second)) and Decimal(first) == Decimal(second)


def spelled_as(text: str, labels: Sequence[str]) -> str | None:
    """The one label that this text is, but for its letter case, its separators and the marks around it."""
    bare = text.strip(_WRAPPING).removesuffix(".").strip(_WRAPPING)
    for spelling in (text, bare):
        if spelling in labels:
            return spelling
    alike = [label for label in labels if re.fullmatch(_pattern(label), bare) or same_number(label, bare)]
    return alike[0] if len(alike) == 1 else None


def label_in(reply: str, labels: Sequence[str], name: str) -> str | None:
    """The label that a reply plainly gives. `name` is what the job calls its labels."""
    if (label := spelled_as(reply, labels)) is not None:
        return label
    if objects := json_objects(reply):
        given = set(_labels_given(objects, labels, name))
        return given.pop() if len(given) == 1 else None
    named = [found for label in labels if label for found in _namings(reply, label)]
    # "card" within "card arrival" names no second label.
    whole = [one for one in named if not any(_lies_within(one, other) for other in named)]
    given = {spelled_as(each[0], labels) for each in whole}
    if len(given) == 1 and any(_is_asserted(each, name) for each in whole):
        return given.pop()
    return None


def _labels_given(
    objects: Sequence[Mapping[str, object]], labels: Sequence[str], name: str
) -> list[str | None]:
    """Under the key that was asked for, or else under any."""
    fields = [(key, value) for each in objects for key, value in each.items() if not isinstance(value, dict)]
    asked = [value for key, value in fields if key.casefold() in ("answer", name.casefold())]
    texts = [
        each if isinstance(each, str) else json.dumps(each)
        for value in asked or [value for _, value in fields]
        for each in (value if isinstance(value, list) else [value])
    ]
    if asked:
        return [label_in(text, labels, name) for text in texts]
    return [label for text in texts if (label := spelled_as(text, labels)) is not None]


def _pattern(label: str) -> str:
    """A sign at either end of a label, as in `-1` or `A+`, is part of it."""
    words = re.split(r"(?<=\w)[\s_-]+(?=\w)", label)
    return "(?i:" + r"[\s_-]+".join(map(re.escape, words)) + ")"


def _namings(reply: str, label: str) -> list[re.Match[str]]:
    return list(
        re.finditer(rf"(?<!{_LETTER}|[+-])(?<!\d\.){_pattern(label)}(?!{_LETTER}|[+-]|[.,]\d|['’]\w)", reply)
    )


def _lies_within(one: re.Match[str], other: re.Match[str]) -> bool:
    return one.span() != other.span() and other.start() <= one.start() and one.end() <= other.end()


def _is_asserted(naming: re.Match[str], name: str) -> bool:
    """It ends a clause that denies nothing, unlike in "I need access to more" or "This is not access"."""
    before = re.split(r"[.!\n。]|[,;](?=.*\b(?:is|to)\b)", naming.string[: naming.start()])[-1]
    after = naming.string[naming.end() :].lstrip(_WRAPPING.replace("\n", ""))
    goes_on = rf"{re.escape(name)}|because|since|as|is (the|my|correct|right|best)"
    ends_its_clause = re.match(rf"(?i)$|[\n.,!;:()\]}}<—–。，！-]|({goes_on})\b", after)
    is_denied = NEGATION.search(before) or re.match(r"(?i)\W*(no|false)\W*$|is the wrong", after)
    return bool(ends_its_clause) and not is_denied
