"""The text that a person sees in a workbook's cell. Dates are year first, which no locale misreads."""

import datetime
import decimal
import re

# Excel stores a character that XML forbids in this form.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|([^0#?.,/@A-Za-z])')
_DIGITS = re.compile(r"(?P<whole>(?:[#0]+,)*[#0]+)(?:\.(?P<decimals>0*)(?P<optional>#*))?")


def shown(value: object, number_format: str) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _number(value, number_format)
        case datetime.datetime() if value.time() == datetime.time():
            return value.date().isoformat()
        case datetime.datetime() | datetime.time():
            has_seconds = value.second or "s" in number_format.lower()
            return value.isoformat(timespec="seconds" if has_seconds else "minutes").replace("T", " ")
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), str(value))


def _number(value: float, number_format: str) -> str:
    """Follows the common formats: decimals, thousands, leading zeros, a percentage, a currency or unit."""
    number = decimal.Decimal(value if isinstance(value, int) else f"{value:.15g}")  # Excel's precision
    section = number_format.partition(";")[0]
    before, place = "", 0
    while literal := _LITERAL.match(section, place):
        before, place = before + _text_of(literal), literal.end()
    digits = _DIGITS.match(section, place)
    if not digits or _LITERAL.sub("", section[digits.end() :]):
        return f"{number:f}"
    after = _LITERAL.sub(_text_of, section[digits.end() :])
    if any(literal[4] == "%" for literal in _LITERAL.finditer(section)):
        number *= 100
    fewest, optional = len(digits["decimals"] or ""), len(digits["optional"] or "")
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        text = f"{abs(number):{',' if ',' in digits['whole'] else ''}.{fewest + optional}f}"
    whole, _, decimals = text.partition(".")
    text = f"{whole.zfill(digits['whole'].count('0'))}.{decimals.rstrip('0').ljust(fewest, '0')}".rstrip(".")
    return f"{'-' if number < 0 else ''}{before}{text}{after}".strip()


def _text_of(literal: re.Match[str]) -> str:
    return "".join(literal.groups(""))
