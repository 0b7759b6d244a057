"""A lesson's words: which differences between two of them count, and the id that follows from that."""

import hashlib
import re
import unicodedata

from reflexion_tui.core.text import printable

SHORT_ID = 10  # characters
LITERAL = re.compile(r"""`[^`]{0,200}`|(?<!\w)(?:"[^"]{0,200}"|'[^']{0,200}'|“[^“”]{0,200}”)(?!\w)""")
_LITERAL_OR_SPACES = re.compile(rf"({LITERAL.pattern})| {{2,}}")
_FULL_STOP = re.compile(r"(?<=[^\s.])\.$")
_FIRST_WORD = re.compile(r"(?!(?:True|False|None)\b)[^\W\d_](?P<rest>[^\s(.]*)(?!\S)")


def normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def single_spaced(text: str) -> str:
    """On one line. Within quotes, the number of spaces may be the very point."""
    line = " ".join(text.split())
    if line == text:
        return line
    spaced = re.sub(r"\s", " ", " ".join(each.strip() for each in text.strip().splitlines()))
    return _LITERAL_OR_SPACES.sub(lambda found: found[1] or " ", spaced)


def lesson_line(text: str) -> str:
    """Text from an operator or a model, as a lesson can hold it."""
    return single_spaced(printable(text))


def wording(text: str) -> str:
    """The words without a sentence's opening capital and full stop, which never carry meaning."""
    words = _FULL_STOP.sub("", unicodedata.normalize("NFC", single_spaced(text)))
    first = _FIRST_WORD.match(words)
    return words[0].lower() + words[1:] if first and first["rest"] == first["rest"].lower() else words


def lesson_id(text: str) -> str:
    """Its start is blind to letter case and spacing. A lesson with such details gets an ending too."""
    plain, exact = normalise(text).rstrip("."), wording(text)
    return _digest(plain)[:SHORT_ID] + ("" if exact == plain else _digest(exact)[:6])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
