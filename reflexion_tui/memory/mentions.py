"""The values that a text mentions, however they are written."""

import functools
import re
import unicodedata
from collections import Counter
from decimal import Decimal

Atoms = Counter[str]  # the numbers and words of a text or a value; `a <= b` asks whether b mentions a

_NUMBER = r"(?:(?<![\w)\]])-)?(?<![\w.])\d+(?:\.\d+)?"
_ATOM = re.compile(rf"""(?P<number>{_NUMBER})|(?P<quote>["'`])(?P<signs>a|[^\w\s"'`,]+)(?P=quote)|\w+""")
_ARTICLES = {"a", "an", "the"}  # in every sentence, and so no mention of a value
_LONGEST = 4000  # characters; no lesson can spell out more
# A number that bounds or sizes something, as in "above 100" or "2 places", stands for no single input.
_MEASURE = re.compile(
    rf"(?:\b(?:multiples? of|by|than|above|below|over|under|least|most|up to|first|last)|[<>%]=?) ?{_NUMBER}"
    rf"|{_NUMBER} (?:or (?:more|less|fewer|above|below)|decimal|places?|digits?|items?|characters?)\b"
)


def in_digits(text: str) -> str:
    """In lower case, and with "minus twelve" as -12."""
    from text_to_num import alpha2digit  # type: ignore[import-untyped]

    plain = unicodedata.normalize("NFKC", text[:_LONGEST]).casefold().encode(errors="replace").decode()
    return re.sub(r"(?:minus |negative |[−–])(?=\d)", "-", alpha2digit(plain, "en", 0))


@functools.lru_cache(maxsize=1024)
def atoms(text: str) -> Atoms:
    """Since 1,200 may be one number or two, it is read both ways."""
    digits = in_digits(text)
    return _counted(digits) | _counted(re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", digits))


@functools.lru_cache(maxsize=64)
def single_values(text: str) -> Atoms:
    """The atoms, but for bounds and sizes."""
    return atoms(_MEASURE.sub(" ", in_digits(text)))


def is_numeric(value: Atoms) -> bool:
    return bool(value) and all(re.fullmatch(_NUMBER, atom) for atom in value)


def _counted(text: str) -> Atoms:
    found: Atoms = Counter()
    for atom in _ATOM.finditer(text):
        if atom["number"]:
            whole, _, fraction = f"{Decimal(atom['number']):f}".partition(".")
            found[f"{whole}.{fraction}".rstrip("0").removesuffix(".")] += 1
        elif atom[0] not in _ARTICLES:
            found[atom["signs"] or atom[0]] += 1
    return found
