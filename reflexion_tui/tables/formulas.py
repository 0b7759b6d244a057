"""Text in CSV that a spreadsheet would take for a formula, or has left in place of a value."""

import re

_GUARD = "'"
# Text that starts with the guard gains another, so that taking one off gives it back. A quoted word, as in
# `'-v' is a flag`, has no guard.
_FORMULA = re.compile(r"(?!'[^\s']+'(?!\w))'*(?:[\t\r]|\s*[=+\-@＝＋－＠])")
_NEGATIVE_NUMBER = r"-(?:\d[\d,]*(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?%?"
_SPACED_PHONE_NUMBER = r"\+\d+ [\d(][\d ()./-]*"  # no spreadsheet can calculate it
_HARMLESS = re.compile(f"{_NEGATIVE_NUMBER}|{_SPACED_PHONE_NUMBER}")
# A spreadsheet saves its errors in the user's language, and a number too wide for its column as `#####`.
_ERROR = re.compile(r"#(?:N/[ABD]|NV|Н/Д|[¡¿]?[A-ZÀ-ÝА-Я][A-ZÀ-ÝА-Я/.0]+[!?]|#{4,})|Err:5\d\d")


def never_a_formula(cell: str) -> str:
    return _GUARD + cell if _FORMULA.match(cell) and not _HARMLESS.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    is_guarded = cell.startswith(_GUARD) and (_FORMULA.match(cell) or is_error(cell[1:]))
    return cell[1:] if is_guarded else cell


def is_error(cell: str) -> bool:
    return bool(_ERROR.fullmatch(cell.strip()))
