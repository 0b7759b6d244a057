"""Comparing a short answer with the right one."""

import math
import re
import unicodedata
from collections import Counter

_NUMBER = re.compile(
    r"(?<![\w.])-?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+,\d{1,2}(?![\d,])|\d*\.?\d+(?:[eE][-+]?\d+)?)"
)
_GROUPING_SPACE = re.compile(r"(?<=\d)[ \u00a0\u202f'](?=\d{3}\b)")


def words(text: str) -> list[str]:
    """As HotPotQA scores: no case, punctuation or articles."""
    bare = "".join(
        c
        for c in unicodedata.normalize("NFKC", text).casefold()
        if unicodedata.category(c)[0] != "P" or c == "#"
    )
    return [word for word in bare.split() if word not in ("a", "an", "the")] or bare.split() or text.split()


def f1(answer: str, right: str) -> float:
    given, wanted = Counter(words(answer)), Counter(words(right))
    return 2 * (given & wanted).total() / max(given.total() + wanted.total(), 1)


def _plain(text: str) -> str:
    return _GROUPING_SPACE.sub("", re.sub(r"[$€£¥%]", "", text).replace("−", "-")).strip()


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_plain(text)))


def last_number(text: str) -> float:
    found = _NUMBER.findall(_plain(text))
    if not found:
        return math.nan
    decimal_comma = re.fullmatch(r"-?\d+,\d{1,2}", found[-1])
    return float(found[-1].replace(",", "." if decimal_comma else ""))


def same_number(answer: str, right: str) -> bool:
    return math.isclose(last_number(answer), last_number(right), rel_tol=1e-12, abs_tol=1e-9)
