"""Changes to a notebook's examples. Each leaves all else as it was, and is read back before it is trusted."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import MARKS
from reflexion_tui.core.lesson import Scope
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.edits import block_insertions
from reflexion_tui.notebook.examples import Item, Placed, examples_in, split_cell_marks

_LONGEST_CELL = 400  # characters; a longer value reads better as a block
# In a table, these would end the row or be shown as something other than text.
_UNFIT_FOR_A_CELL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]|<[A-Za-z!/?]|!\[")


def find(document: Document, reference: str) -> list[Item]:
    """Those whose id starts in this way."""
    placed = examples_in(document).placed if len(reference) >= 4 else []
    return list(dict.fromkeys(each.item for each in placed if each.item.id.startswith(reference.lower())))


def add(document: Document, items: Sequence[Item]) -> Document:
    """The items share a scope and the names of their cells."""
    rows = [item for item in items if _fits_a_row(item)]
    blocks = [item for item in items if not _fits_a_row(item)]
    if rows:
        document = _first_sound(document, _with_rows(document, rows), [], rows)
    if blocks:
        text = "\n".join(map(_block, blocks))
        document = _first_sound(document, _with_block(document, blocks[0].scope, text), [], blocks)
    return document


def remove(document: Document, items: Collection[Item]) -> Document:
    unwanted = set(items)
    gone = [each for each in examples_in(document).placed if each.item in unwanted]
    pieces, reached = [], 0
    for each in gone:
        pieces.append(document.text[reached : each.start])
        reached = each.end
        if not each.in_table and document.text.startswith(document.newline, reached):
            reached += len(document.newline)
    return _first_sound(
        document, ["".join(pieces) + document.text[reached:]], [each.item for each in gone], []
    )


def remove_all(document: Document, scope: Scope) -> Document:
    """With the headers of their tables."""
    document = remove(
        document, [each.item for each in examples_in(document).placed if each.item.scope == scope]
    )
    for table in reversed(examples_in(document).tables):
        if table.scope == scope:
            before = document.text[: table.start]
            document = _first_sound(document, [before + document.text[table.end :], document.text], [], [])
    return document


def replace(document: Document, old: Item, new: Item) -> Document:
    """In its place, unless it no longer fits its table."""
    placed = _place_of(document, old)
    if placed.in_table and not _fits_a_row(new):
        return add(remove(document, [old]), [new])
    source = (_row(new) if placed.in_table else _block(new)).replace("\n", document.newline)
    return _first_sound(
        document, [document.text[: placed.start] + source + document.text[placed.end :]], [old], [new]
    )


def _place_of(document: Document, item: Item) -> Placed:
    for placed in examples_in(document).placed:
        if placed.item == item:
            return placed
    raise BadInput(f"that example is no longer in {document.where}")


def _fits_a_row(item: Item) -> bool:
    return all(
        len(value) <= _LONGEST_CELL and not _UNFIT_FOR_A_CELL.search(value) and not split_cell_marks(value)[1]
        for _, value in item.cells
    )


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _row(item: Item) -> str:
    first, *rest = (value for _, value in item.cells)
    if "muted" in item.marks:
        first = f"~~{first}~~"
    marks = "".join(f" ({mark})" for mark in MARKS if mark in item.marks and mark != "muted")
    return _line([first + marks, *rest])


def _block(item: Item) -> str:
    marks = ", ".join(mark for mark in MARKS if mark in item.marks)
    parts = [f"<!-- example: {marks} -->" if marks else "<!-- example -->"]
    for name, value in item.cells:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", value))])
        parts += [f"**{name}:**", fence, value, fence]
    return "\n".join(parts) + "\n"


def _with_rows(document: Document, items: Sequence[Item]) -> Iterator[str]:
    scope, names = items[0].scope, tuple(name for name, _ in items[0].cells)
    rows = "".join(map(_row, items))
    for table in reversed(examples_in(document).tables):
        if (table.scope, table.names) == (scope, names):
            before = document.text[: table.end]
            gap = "" if before.endswith(("\n", "\r")) else "\n"
            yield before + (gap + rows).replace("\n", document.newline) + document.text[table.end :]
    yield from _with_block(
        document, scope, f"<!-- examples -->\n{_line(names)}|{'---|' * len(names)}\n{rows}"
    )


def _with_block(document: Document, scope: Scope, block: str) -> Iterator[str]:
    return block_insertions(document, scope, block.replace("\n", document.newline))


def _first_sound(
    document: Document, texts: Iterable[str], gone: Sequence[Item], new: Sequence[Item]
) -> Document:
    def tally(version: Document) -> Counter[Item]:
        return Counter(each.item for each in examples_in(version).placed)

    wanted = tally(document) - Counter(gone) + Counter(new)
    for text in texts:
        edited = document.with_text(text)
        if edited.lessons == document.lessons and tally(edited) == wanted:
            return edited
    raise BadInput(f"that change would alter other parts of {document.where}; make it in an editor")
