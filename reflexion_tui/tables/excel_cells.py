"""What a workbook's cell holds, and how text becomes that."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables.excel_display import shown
from reflexion_tui.tables.table import Row

MOST_ROWS, _LONGEST_CELL = 1_048_576, 32_767  # Excel's own limits
_FORBIDDEN_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_PLAIN_NUMBER = re.compile(r"(?!-0\.?0*$)(?=.{,15}$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")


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
