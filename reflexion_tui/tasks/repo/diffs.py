"""Writing an edit as a diff, and applying such a diff to a tree that may have changed since."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.errors import Fault
from reflexion_tui.files import read_bytes, write_whole

_NO_NEWLINE = "\\ No newline at end of file\n"
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def diff_of(root: Path, files: Mapping[str, str], changed: Mapping[str, str]) -> str:
    lines: list[str] = []
    for name, text in changed.items():
        old_name = f"a/{name}" if files[name] or (root / name).exists() else "/dev/null"
        lines += difflib.unified_diff(_lines(files[name]), _lines(text), old_name, f"b/{name}")
    return "".join(line if line.endswith("\n") else f"{line}\n{_NO_NEWLINE}" for line in lines)


def apply_diff(diff: str, root: Path) -> None:
    """No file is written unless all of the diff fits. What the tree has already is passed over."""
    for path, data in updates_of(diff, root).items():
        write_whole(path, data)


def is_applied(diff: str, root: Path) -> bool:
    """Raises, as `apply_diff` would, if it neither is applied nor fits."""
    return not updates_of(diff, root)


def updates_of(diff: str, root: Path) -> dict[Path, bytes]:
    """What each file would hold. Raises if the diff does not fit."""
    if not root.is_dir():
        raise Fault(f"the diff no longer fits, since {root} is gone")
    updates = {}
    for name, hunks in _parsed(diff).items():
        path = root / name
        is_inside = path.resolve().is_relative_to(root.resolve()) and not path.is_symlink()
        before = read_bytes(path).decode(errors="surrogateescape") if is_inside and path.exists() else ""
        if not is_inside or (after := _patched(before, hunks)) is None:
            raise Fault(f"the diff no longer fits {name} in {root}, which is unchanged")
        if after != before:
            updates[path] = after.encode(errors="surrogateescape")
    return updates


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


@dataclass
class _Hunk:
    new_start: int
    rows: list[str] = field(default_factory=list)  # each with its mark

    def side(self, mark: str) -> list[str]:
        return [row[1:] for row in self.rows if row[0] in (" ", mark)]

    @property
    def context(self) -> tuple[int, int]:
        """How many lines of it stand before the first change, and after the last."""
        marks = "".join(row[0] for row in self.rows)
        return len(marks) - len(marks.lstrip()), len(marks) - len(marks.rstrip())


def _parsed(diff: str) -> dict[str, list[_Hunk]]:
    """Only our own diffs come here, so their counts can be trusted."""
    files: dict[str, list[_Hunk]] = {}
    hunks: list[_Hunk] = []
    left = 0  # lines of both sides that the hunk has yet to give
    for line in _lines(diff):
        if line == _NO_NEWLINE:
            hunks[-1].rows[-1] = hunks[-1].rows[-1].removesuffix("\n")
        elif left:
            hunks[-1].rows.append(line)
            left -= 2 if line[0] == " " else 1
        elif line.startswith("+++ b/"):
            hunks = files.setdefault(line.removeprefix("+++ b/").removesuffix("\n"), [])
        elif found := _HUNK.match(line):
            hunks.append(_Hunk(max(int(found[3]) - 1, 0)))
            left = int(found[2] or 1) + int(found[4] or 1)
    return files


class _Match(NamedTuple):
    """Where one side of a hunk stands. The greater match is the better."""

    is_in_place: bool  # whole, and at the line that the hunk names
    context_kept: int  # 0 if all of it is there, and less for each line that is not
    length: int  # where one side is part of the other, the longer is the one that is there
    is_applied: bool
    start: int


def _patched(text: str, hunks: Sequence[_Hunk]) -> str | None:
    lines, shift = _lines(text), 0
    for hunk in hunks:
        old, new, (above, below) = hunk.side("-"), hunk.side("+"), hunk.context
        # The hunks above are applied by now, so both sides are expected at the new side's line.
        expected = hunk.new_start + shift
        found = [*_matches(lines, old, hunk, expected, False), *_matches(lines, new, hunk, expected, True)]
        found.sort(reverse=True)
        if not found or (len(found) > 1 and found[0][:3] == found[1][:3]):
            return None
        best = found[0]
        if not best.is_applied:
            lines[best.start + above : best.start + len(old) - below] = new[above : len(new) - below]
        shift = best.start - hunk.new_start
    return "".join(lines)


def _matches(
    lines: Sequence[str], side: Sequence[str], hunk: _Hunk, expected: int, is_applied: bool
) -> Iterator[_Match]:
    """The changed lines and their next neighbours must be there, and most of the context."""
    above, below = hunk.context
    if not side:
        yield from [_Match(True, 0, 0, is_applied, 0)] if not lines else []
        return
    first, last = max(above - 1, 0), len(side) - max(below - 1, 0)
    for place, line in enumerate(lines):
        if line != side[first] or lines[place : place + last - first] != side[first:last]:
            continue
        start = place - first
        missed = sum(
            not 0 <= start + n < len(lines) or lines[start + n] != each for n, each in enumerate(side)
        )
        if missed * 2 < above + below or not missed:
            yield _Match(not missed and start == expected, -missed, len(side), is_applied, start)
