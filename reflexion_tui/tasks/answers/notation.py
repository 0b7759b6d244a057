"""How numbers and units are written, in digits or in English. One unit is never converted to another."""

import re
from fractions import Fraction

from text_to_num import text2num  # type: ignore[import-untyped]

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
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}

_BELOW_100 = rf"(?:(?:{_TENS})(?:[ -](?:{_ONES}))?|{_TEENS}|{_ONES}|zero)\b"
_POWER = r"(?:hundred|thousand|million|billion)\b"
IN_WORDS = rf"""(?i:\b(?:
      (?:{_BELOW_100}|a)[ -](?:{"|".join(_PARTS)})s?\b
    | (?:{_BELOW_100}|a(?=\ (?:{"|".join(SCALES)})\b)) (?:\ {_POWER}(?:\ (?:and\ )?{_BELOW_100})?){{0,8}}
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

_SPELLINGS = """
    % percent pct
    $ dollar usd
    € euro eur
    ¥ yen jpy
    ₹ rupee inr
    ¢ cent
    £ pound lb gbp
    mg milligram
    g gram
    kg kilogram kilo
    ton tonne
    oz ounce
    mm millimeter millimetre
    cm centimeter centimetre
    m meter metre
    km kilometer kilometre
    inch inches
    ft foot feet
    yd yard
    mi mile
    ml milliliter millilitre
    l liter litre
    gal gallon
    ms millisecond
    s sec second
    min minute
    h hr hour
    day
    wk week
    month
    yr year
    ° deg degree
    c celsius centigrade
    f fahrenheit
    kelvin
    rad radian
    v volt
    w watt
    kw kilowatt
    j joule
    n newton
    hz hertz
    kb kilobyte
    mb megabyte
    gb gigabyte
    tb terabyte
"""
_COMPOUNDS = {"mph": "mi/h", "kph": "km/h", "kmh": "km/h"}
_POWERS = {"square": "²", "sq": "²", "cubic": "³"}
_UNITS = {
    spelling + ending: names[0]
    for names in map(str.split, _SPELLINGS.strip().splitlines())
    for spelling in names
    for ending in (("", "s") if len(spelling) > 1 else ("",))
}
CURRENCIES = frozenset("$€¥₹£")
TEMPERATURES = ("c", "f", "kelvin")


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
    """The text is a match of IN_WORDS. Raises ValueError if its words are in no order that makes a number."""
    words = ["one" if word == "a" else word for word in re.split("[ -]", text.casefold())]
    if part := _PARTS.get(words[-1].removesuffix("s")):
        return Fraction(text2num(" ".join(words[:-1]) or "one", "en"), part)
    return Fraction(text2num(" ".join(words), "en"))


def leading_unit(words: list[str]) -> tuple[str, int]:
    """The unit that the words start with, in one spelling, and how many of them it takes up."""
    unit, length = _simple_unit(words)
    if unit and words[length : length + 1] in (["/"], ["per"], ["a"], ["an"]):
        divisor, more = _simple_unit(words[length + 1 :])
        if divisor:
            return f"{unit}/{divisor}", length + 1 + more
    return unit, length


def _simple_unit(words: list[str]) -> tuple[str, int]:
    first, second = [*words, "", ""][:2]
    if first in _COMPOUNDS:
        return _COMPOUNDS[first], 1
    if (first, second) == ("per", "cent"):
        return "%", 2
    if first in _POWERS and second in _UNITS:
        return _UNITS[second] + _POWERS[first], 2
    if first not in _UNITS:
        return "", 0
    if second in ("²", "³"):
        return _UNITS[first] + second, 2
    if _UNITS[first] == "°" and _UNITS.get(second) in TEMPERATURES:
        return _UNITS[second], 2
    return _UNITS[first], 1
