"""Which encoding some text was saved in. What is not Unicode is left to chardet, or refused."""

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line, shorten

BYTE_ORDER_MARK = "\ufeff"
_UNICODE = ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# What spreadsheets and editors save, on Windows in each region, on a Mac and on Unix.
_CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1259), 850, 866, 874, 932, 949)),
    *("gb18030", "big5", "euc-jp", "koi8-r", "iso8859-2", "mac-roman"),
)
_MARGIN, _ENOUGH = 0.01, 0.06  # of chardet's confidence, which is low even for a page of text


def encoding_of(data: bytes, where: object) -> str:
    if marked := [name for name in _UNICODE if data.startswith(BYTE_ORDER_MARK.encode(name))]:
        return marked[0]
    if b"\0" in data:
        raise BadInput(f"{where} is not a text file; save it as UTF-8")
    try:
        data.decode()
    except UnicodeError:
        # Lines of plain ASCII would only drown the evidence.
        return _code_page_of(b"\n".join(line for line in data.splitlines() if not line.isascii()), where)
    return "utf-8"


def mixed_encodings(where: object) -> BadInput:
    return BadInput(f"{where} is not all in one encoding; save it as UTF-8")


def _code_page_of(sample: bytes, where: object) -> str:
    import chardet

    as_utf8 = sample.decode(errors="replace")
    if sum(not each.isascii() for each in as_utf8) >= 2 * as_utf8.count("\ufffd"):
        raise mixed_encodings(where)  # any code page would make nonsense of the part that is UTF-8
    found = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_CODE_PAGES, compat_names=False
    )
    scores = {each["encoding"] or "ascii": each["confidence"] for each in found}
    best = max(scores, key=scores.__getitem__)
    readings = [sample.decode(name, "replace") for name in scores if scores[best] - scores[name] <= _MARGIN]
    # One accent in an English file says little, and this code page is by far the commonest.
    if sample.decode("cp1252", "replace") in readings:
        return "cp1252"
    if scores[best] < _ENOUGH or len(set(readings)) > 1:
        raise BadInput(
            f"{where} is not in UTF-8, and its encoding is unclear: {best} gives "
            f'"{shorten(one_line(readings[0]), 60)}". Save it as UTF-8 (in Excel, as CSV UTF-8)'
        )
    return best
