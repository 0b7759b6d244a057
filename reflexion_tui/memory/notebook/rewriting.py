"""The whole notebook, edited in the app while the file may be changing."""

import difflib
import re

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import printable
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.parsing import LINE

_Edit = tuple[int, int, list[str]]  # lines of the opened text, and what takes their place


def shown_text(document: Document) -> str:
    return printable(re.sub(r"\r\n?", "\n", document.text))


def _edits(before: list[str], after: list[str]) -> list[_Edit]:
    opcodes = difflib.SequenceMatcher(None, before, after).get_opcodes()
    return [(start, end, after[first:last]) for kind, start, end, first, last in opcodes if kind != "equal"]


def rewritten(opened: Document, typed: str, now: Document) -> Document:
    """Both sides' changes. A line that the operator did not touch keeps its bytes."""
    lines = LINE.findall(opened.text)
    ours = _edits(LINE.findall(shown_text(opened)), LINE.findall(typed))
    ours = [(start, end, [line.replace("\n", opened.newline) for line in new]) for start, end, new in ours]
    merged: list[str] = []
    reached = 0
    for start, end, new in sorted(ours + _edits(lines, LINE.findall(now.text)), key=lambda edit: edit[:2]):
        if start < reached and end > start:
            raise BadInput(f"line {start + 1} was also changed outside; copy your text, then reopen the file")
        merged += lines[reached:start] + new
        reached = max(reached, end)
    merged += lines[reached:]
    ended = [line if line.endswith(("\n", "\r")) else line + now.newline for line in merged[:-1]]
    return now.with_text("".join(ended + merged[-1:]))
