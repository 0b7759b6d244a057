"""Answers that choose: yes or no, or the letter of an option."""

import re
import string

_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_TRUTH = re.compile(
    r"(?i)(yes|true|no|false)(?:$|(?:[,.;:!]| -| \(| (?=(?:it|he|she|they|there)\b)) ?+(?!\d)(?P<rest>.*))"
)
_STANDS_ALONE = re.compile(r"(?i)\b(yes|true|no|false)\b(?! \w)")
_WAVERS = re.compile(r"(?i)(?:or|and no|maybe|perhaps|possibly|wait|actually|not really)\b")
_LETTER = re.compile(
    r"(?i)(?:(?:option|choice|letter) )?"
    r"(?:[(\[]?(?P<alone>[a-z])[)\]]?|[(\[]?(?P<marked>[a-z])(?:[)\]][.:]?|[.:]| -) (?P<text>.+)"
    r"|(?P<explained>[a-z]) \((?P<aside>[^()]{2,})\))"
)
_ANOTHER_LETTER = re.compile(
    r"(?i:^(?:or|and)\b)|(?:^|[ (])[A-H][).:](?: |$)|\b(?:or|and) \(?[A-H]\b|^[A-H]$"
)
_OPTION = re.compile(r"(?:^|(?<=\s))\(?([A-Za-z])[).:] ")


def truth(text: str, explained: bool) -> bool | None:
    """Yes or true, no or false. If `explained`, more may follow, as in "Yes, both are French"."""
    found = _TRUTH.fullmatch(text)
    if not found or (found["rest"] and not explained):
        return None
    value, rest = _TRUTHS[found[1].casefold()], found["rest"] or ""
    contradicted = any(_TRUTHS[word.casefold()] != value for word in _STANDS_ALONE.findall(rest))
    return None if contradicted or _WAVERS.match(rest) else value


def lettered(text: str) -> tuple[str, str]:
    """The letter and the text of an answer such as `(C) Paris`. Either may be empty."""
    found = _LETTER.fullmatch(text)
    if not found or _ANOTHER_LETTER.search(rest := found["text"] or found["aside"] or ""):
        return "", text
    return (found["alone"] or found["marked"] or found["explained"]).upper(), rest


def options(question: str) -> dict[str, str]:
    """The texts that a question lists under A, B and so on."""
    marks: list[re.Match[str]] = []
    for mark in _OPTION.finditer(question):
        if mark[1].upper() == string.ascii_uppercase[len(marks) : len(marks) + 1]:
            marks.append(mark)
    if len(marks) < 2:
        return {}
    ends = [*(mark.start() for mark in marks[1:]), len(question)]
    return {
        mark[1].upper(): question[mark.end() : end].partition("\n")[0].strip(" ,;?").removesuffix(" or")
        for mark, end in zip(marks, ends, strict=True)
    }
