"""Making text from users and models safe to show."""

import math
import re

# Controls, lone surrogates and bidirectional overrides; tab and newline stay.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")
_WORD = re.compile(r"\w+|[-+*/]")
_ARTICLES = frozenset({"a", "an", "the", "some"})


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def words(text: str) -> list[str]:
    """Its words and signs of arithmetic, without letter case and articles."""
    return [word for word in _WORD.findall(text.casefold()) if word not in _ARTICLES]


def shorten(text: str, limit: int) -> str:
    """Cut from the middle, since both a start and an end tend to matter."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return text[: max(limit - tail - 1, 0)] + "…" + text[len(text) - tail :]


def without_start_of(marker: str, text: str) -> str:
    """Hold back an ending that may be the first part of the marker."""
    for length in range(min(len(marker) - 1, len(text)), 0, -1):
        if text.endswith(marker[:length]):
            return text[:-length]
    return text


def without_addresses(text: str) -> str:
    """Where an object lay in memory tells a model nothing, and would make a prompt differ on every run."""
    return re.sub(r" at 0x[0-9a-fA-F]{6,}(?=[>;])", "", text)


def file_name(text: str) -> str:
    """A name that cannot leave its folder."""
    return re.sub(r"[^\w.-]+", "_", text).strip(".")[:100] or "_"


def is_count(text: str) -> bool:
    """Whether typed text is a whole number above 0."""
    return text.isdecimal() and int(text) > 0


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rounded_down(confidence: float, places: int = 2) -> float:
    """So that a doubtful 0.499 is not shown as 0.50."""
    scale: int = 10**places
    return math.floor(round(confidence * scale, 10)) / scale
