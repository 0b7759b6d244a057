"""Numbers as they are written, in digits or in English words."""

import re
from fractions import Fraction

SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "lakh": 10**5,
    "million": 10**6,
    "crore": 10**7,
    "billion": 10**9,
    "trillion": 10**12,
}
_UP_TO_NINETEEN = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {
    **{word: value for value, word in enumerate(_UP_TO_NINETEEN.split())},
    **{word: 10 * value for value, word in enumerate(_TENS.split(), 2)},
}
PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}

_BELOW_100 = rf"(?:(?:{'|'.join(_TENS.split())})[ -](?:{'|'.join(list(_WORDS)[1:10])})|{'|'.join(_WORDS)})\b"
_SCALE = rf"(?:{'|'.join(SCALES)})\b"
IN_WORDS = rf"""(?i:\b(?:
      (?:{_BELOW_100}|a)[ -](?:{"|".join(PARTS)})s?\b
    | (?:{_BELOW_100}|a(?=\ {_SCALE})) (?:\ {_SCALE}(?:\ (?:and\ )?{_BELOW_100})?){{0,8}}
    | half\b
))"""

# Every run of digits is bounded, so that no number is slow to work with. A longer one is compared as text.
_DIGITS = r"\d{1,300}"
_DECIMAL = rf"""(?:
      (?<!\d,) [1-9]\d{{0,2}} (?: (?:,\d{{3}}){{1,40}} | (?:,\d\d){{1,9}},\d{{3}} ) (?:\.{_DIGITS})?
    | [1-9]\d{{0,2}} (?:[ ']\d{{3}}){{1,40}} (?:[.,]{_DIGITS})?
    | [1-9]\d{{0,2}} (?:\.\d{{3}}){{1,40}},\d\d?
    | (?<!\d,) (?: {_DIGITS},\d\d? | 0,{_DIGITS} ) (?!,\d)
    | {_DIGITS} (?:\.{_DIGITS})?
    | (?<![\w.]) \.{_DIGITS}
)"""
_POWER_OF_TEN = r"10\^\(?[-+]?\d{1,3}\)?"
IN_DIGITS = rf"""(?:
      {_POWER_OF_TEN}
    | (?:{_DIGITS}\ (?=\d{{1,3}}/))? {_DIGITS} \ ?/\ ? -?[1-9]\d{{0,300}}
    | {_DECIMAL} (?: [eE][-+]?\d{{1,3}} | \ ?[*x]\ ?{_POWER_OF_TEN} )?
)(?![.:/]?\d)"""


def value_of_digits(text: str) -> Fraction:
    """The text is a match of IN_DIGITS."""
    if "^" in text:
        factor, _, exponent = text.rpartition("10^")
        return value_of_digits(factor.strip(" *x") or "1") * Fraction(10) ** int(exponent.strip("()"))
    if "/" in text:
        above, _, below = text.partition("/")
        *whole, numerator = above.split()
        return sum(map(int, whole)) + Fraction(int(numerator), int(below))
    if re.search(r",\d\d?(?:[eE]|$)|^0,|[ '].*,", text):  # a decimal comma
        text = text.replace(".", "").replace(",", ".")
    return Fraction(re.sub("[, ']", "", text))


def value_of_words(text: str) -> Fraction:
    """The text is a match of IN_WORDS."""
    finished, current = 0, 0  # the thousands and above, and what has been said since
    for word in re.split("[ -]", text.casefold()):
        if part := PARTS.get(word.removesuffix("s")):
            return Fraction(current or 1, part)
        if word not in SCALES:
            current += _WORDS.get(word, 0)
        elif SCALES[word] < 1000:
            current = (current or 1) * SCALES[word]
        elif current or not finished:
            finished, current = finished + (current or 1) * SCALES[word], 0
        else:
            finished *= SCALES[word]
    return Fraction(finished + current)
