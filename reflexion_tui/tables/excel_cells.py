"""What a workbook's cell holds, the text that a person sees in it, and how text becomes a cell."""

import datetime
import decimal
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables.table import Row

MOST_ROWS, _LONGEST_CELL = 1_048_576, 32_767  # Excel's own limits
_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"(?!-0\.?0*$)(?=.{,15}$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
# Excel stores a character that XML forbids in this form.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
# A piece of a number format: text of some kind, or else a character that has a meaning.
_PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    r"|(?P<plain>[^0#?.,/@A-Za-z])|(?P<code>.)"
)
_SECTION = re.compile(r'(?:^|;)((?:"[^"]*"|\\.|[^;])*)')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_DIGITS = re.compile(r"(?P<whole>(?:[#0?]+(?:,[#0?]+)*)?)(?:\.(?P<decimals>0*)(?P<optional>[#?]*))?")


class Stored(NamedTuple):
    value: Any
    number_format: str = "General"
    data_type: str = "n"

    @property
    def text(self) -> str:
        return shown(self.value, self.number_format)


def typed(text: str) -> Stored:
    """A number where Excel would show the same text for it, and otherwise text."""
    number = _PLAIN_NUMBER.fullmatch(text)
    if not number:
        return Stored(text)
    return Stored(float(text), "0." + "0" * len(number[1])) if number[1] else Stored(int(text), "0")


def escaped(text: str) -> str:
    return _FORBIDDEN_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def refuse_if_too_long(texts: Iterable[str], source: Path, row: Row) -> None:
    if any(len(text) > _LONGEST_CELL for text in texts):
        raise BadInput(
            f"{source}, {row.place}: Excel holds {_LONGEST_CELL:,} characters in a cell; "
            "write to a .csv or .jsonl file"
        )


def shown(value: object, number_format: str) -> str:
    """Dates are year first, which no locale misreads."""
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
    """Follows decimals, thousands, leading zeros, percentages, and text before, among or after the digits."""
    number = decimal.Decimal(value if isinstance(value, int) else f"{value:.15g}")  # Excel's precision
    pieces = list(_PIECE.finditer(_section(number_format, number)))
    codes = "".join(piece["code"] or "" for piece in pieces)
    digits = _DIGITS.fullmatch(codes)
    if not codes or not digits:
        return (not codes and "".join(map(_text_of, pieces)).strip()) or f"{number:f}"
    if any(piece["plain"] == "%" for piece in pieces):
        number *= 100
    fewest, optional = len(digits["decimals"] or ""), len(digits["optional"] or "")
    with decimal.localcontext(rounding=decimal.ROUND_HALF_UP):
        whole, _, decimals = f"{abs(number):.{fewest + optional}f}".partition(".")
    padded = digits["whole"].lstrip("#?,")  # every place from the first 0 on shows a digit
    whole = format(int(whole), f"0{len(padded)}{',' if ',' in digits['whole'] else ''}")
    point = next((place for place, piece in enumerate(pieces) if piece["code"] == "."), None)
    point = point or max(place for place, piece in enumerate(pieces) if piece["code"]) + 1
    text = _laid_out(whole, pieces[:point])
    text += f".{decimals.rstrip('0').ljust(fewest, '0')}".rstrip(".") + "".join(map(_text_of, pieces[point:]))
    return f"-{text.strip().removeprefix('+')}" if number < 0 else text.strip()


def _section(number_format: str, number: decimal.Decimal) -> str:
    """A number keeps the look of a positive one, with its sign, unless the format has words for its case."""
    sections = _SECTION.findall(number_format)
    if _CONDITION.search(number_format):
        for section in sections:
            condition = _CONDITION.search(section)
            if not condition or _compared(number, decimal.Decimal(condition[2])) in condition[1]:
                return str(section)
    if any(piece["code"] for piece in _PIECE.finditer(sections[0])):
        return str(sections[0])
    place = 0 if number > 0 else 1 if number < 0 else 2
    return str(sections[place if place < len(sections) else 0])


def _compared(number: decimal.Decimal, limit: decimal.Decimal) -> str:
    return "<" if number < limit else ">" if number > limit else "="


def _laid_out(digits: str, pieces: Sequence[re.Match[str]]) -> str:
    """The digits fill the format's places from the right, and the first place takes all that are left."""
    places = [place for place, piece in enumerate(pieces) if piece["code"]]
    texts = [*map(_text_of, pieces)]
    for place in reversed(places[1:]):
        digits, texts[place] = digits[:-1], digits[-1:]
    texts[places[0]] = digits
    return "".join(texts)


def _text_of(piece: re.Match[str]) -> str:
    return piece["quoted"] or piece["escaped"] or piece["currency"] or piece["plain"] or ""
