"""Changes to a notebook's examples. Each leaves all else as it was, and is read back before it is trusted."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import MARKS
from reflexion_tui.core.lesson import Scope
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.edits import block_insertions
from reflexion_tui.memory.notebook.examples import Item, Placed, Record, Table, examples_in, split_cell_marks

_RECORD_TITLE = "rows taken in, by fingerprint, so that your edits and deletions stay"
_LONGEST_CELL = 400  # characters; a longer value reads better as a block
# In a table, these would end the row or be shown as something other than text.
_UNFIT_FOR_A_CELL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]|<[A-Za-z!/?]|!\[")


def find(document: Document, reference: str) -> list[Item]:
    """Those whose id starts in this way."""
    placed = examples_in(document).placed if len(reference) >= 4 else []
    return list(dict.fromkeys(each.item for each in placed if each.item.id.startswith(reference.lower())))


def add(document: Document, items: Sequence[Item]) -> Document:
    tables, blocks = defaultdict(list), defaultdict(list)
    for item in items:
        if _fits_a_row(item):
            tables[item.scope, tuple(name for name, _ in item.cells)].append(item)
        else:
            blocks[item.scope].append(item)
    for rows in tables.values():
        document = _first_sound(document, _with_rows(document, rows), [], rows)
    for scope, long in blocks.items():
        document = _first_sound(
            document, _with_block(document, scope, "\n".join(map(_block, long))), [], long
        )
    return document


def remove(document: Document, items: Collection[Item]) -> Document:
    unwanted = set(items)
    if not (gone := [each for each in examples_in(document).placed if each.item in unwanted]):
        return document
    return _first_sound(document, [_without(document, gone)], [each.item for each in gone], [])


def remove_all(document: Document, scope: Scope) -> Document:
    """With the headers of their tables, and the record of their rows."""
    found = examples_in(document)
    gone = [each for each in found.placed if each.item.scope == scope]
    records = [each for each in found.records if each.scope == scope]
    tables = [each for each in found.tables if each.scope == scope]
    # A table may be all that keeps its neighbours apart.
    texts = [_without(document, [*gone, *records, *tables]), _without(document, [*gone, *records])]
    return _first_sound(document, texts, [each.item for each in gone], [])


def with_record(document: Document, scope: Scope, fingerprints: Sequence[str]) -> Document:
    """It takes the place of the scope's first record, or else goes below the examples."""
    comment = f"<!-- {_RECORD_TITLE}: {' '.join(fingerprints)} -->\n"
    for old in examples_in(document).records:
        if old.scope == scope:
            before, after = document.text[: old.start], document.text[old.end :]
            return _first_sound(document, [before + comment.replace("\n", document.newline) + after], [], [])

    def is_read(text: str) -> bool:
        return any(each.scope == scope for each in examples_in(document.with_text(text)).records)

    return _first_sound(document, filter(is_read, _with_block(document, scope, comment)), [], [])


def replace(document: Document, old: Item, new: Item) -> Document:
    if not any(each.item == old for each in examples_in(document).placed):
        raise BadInput(f"that example is no longer in {document.where}")
    return replace_all(document, {old: new})


def replace_all(document: Document, changes: Mapping[Item, Item]) -> Document:
    """Each in its place, unless it no longer fits its table."""
    changed = [each for each in examples_in(document).placed if each.item in changes]
    pieces, reached, staying, moving = [], 0, [], []
    for each in changed:
        pieces.append(document.text[reached : each.start])
        new, reached = changes[each.item], each.end
        if each.in_table and not _fits_a_row(new):
            moving.append(new)
        else:
            staying.append(new)
            pieces.append((_row(new) if each.in_table else _block(new)).replace("\n", document.newline))
    text = "".join(pieces) + document.text[reached:]
    return add(_first_sound(document, [text], [each.item for each in changed], staying), moving)


def _without(document: Document, parts: Iterable[Placed | Table | Record]) -> str:
    pieces, reached = [], 0
    for part in sorted(parts, key=lambda each: each.start):
        pieces.append(document.text[reached : part.start])
        reached = max(reached, part.end)
        is_a_row = isinstance(part, Placed) and part.in_table
        if not is_a_row and document.text.startswith(document.newline, reached):
            reached += len(document.newline)
    return "".join(pieces) + document.text[reached:]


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
