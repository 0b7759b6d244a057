"""The spellings of common units. One unit is never converted to another."""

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
