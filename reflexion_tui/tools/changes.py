"""What a trial changed in its copy of a folder, and making the same changes in another."""

import contextlib
import difflib
import filecmp
import hashlib
import os
import sqlite3
from collections import Counter
from collections.abc import Container, Sequence
from pathlib import Path, PurePosixPath

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.schema import Value
from reflexion_tui.files import MAX_FILE_MB, write_whole
from reflexion_tui.sandbox.box import scratch
from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tools import databases

_ABSENT, _FOLDER, _LINK, _DATABASE, _FILE, _PROGRAM = "", "folder", "link ", "database ", "file ", "program "
_LARGEST_TEXT = 2**20  # bytes of which a diff is shown


class Change(Value):
    """`before` and `after` tell what is at the path, so a change that is made already is known as such."""

    name: str
    before: str
    after: str
    diff: str
    data: bytes = b""

    @property
    def has_data(self) -> bool:
        return self.after.startswith((_DATABASE, _FILE, _PROGRAM))


def changes_between(before: Path, after: Path, hidden: Container[str]) -> list[Change]:
    trees, found, size = (Tree(before), Tree(after)), [], 0
    for name in sorted({name for tree in trees for name in (*tree.files, *tree.folders)}):
        old, new = _within(before, name), _within(after, name)
        if name in hidden or (new and databases.is_side_file(new)) or _are_the_same_file(old, new):
            continue
        if (was := _state(old)) == (now := _state(new)):
            continue
        data = _data(new) if new and now.startswith((_DATABASE, _FILE, _PROGRAM)) else b""
        diff = "\n".join([_heading(name, was, now), *_differences(old, new)])
        found.append(Change(name=name, before=was, after=now, diff=diff, data=data))
        if (size := size + len(data)) > MAX_FILE_MB * 2**20:
            raise Fault(f"the changed files are over the limit of {MAX_FILE_MB} MB")
    return found


def still_to_make(changes: Sequence[Change], root: Path, resuming: bool = False) -> list[Change]:
    """Raises unless each path is as the trial found it, or as it left it."""
    if not root.is_dir():
        raise Fault(f"{root} is gone, so nothing was changed")
    waiting, names = [], {each.name for each in changes}
    for change in changes:
        path = _within(root, change.name)
        is_blocked = path is None and not any(
            str(each) in names for each in PurePosixPath(change.name).parents
        )
        if (state := _state(path)) == change.after and not is_blocked:
            continue
        is_half_replaced = resuming and not state and _must_go_first(change)
        if is_blocked or (state != change.before and not is_half_replaced):
            raise Fault(f"{root / change.name} has changed since the trial, so nothing was changed")
        folder = next(each for each in (root / change.name).parents if each.is_dir())
        if not os.access(folder, os.W_OK) or (path and path.is_file() and not os.access(path, os.W_OK)):
            raise Fault(f"{root / change.name} is read-only, so nothing was changed")
        waiting.append(change)
    return waiting


def make(changes: Sequence[Change], root: Path, resuming: bool = False) -> None:
    """Each path changes in one step, and what is there to stay comes before any removal that can wait."""
    waiting = still_to_make(changes, root, resuming)
    in_the_way = [each for each in waiting if each.before and each.after and _must_go_first(each)]
    blocked = tuple(f"{each.name}/" for each in in_the_way)
    removed = [each for each in waiting if not each.after]
    try:
        _remove([*in_the_way, *(each for each in removed if each.name.startswith(blocked))], root)
        for change in waiting:
            if change.after:
                _write(change, root / change.name)
        _remove([each for each in removed if not each.name.startswith(blocked)], root)
    except OSError as error:
        raise Fault(f"cannot change {error.filename}: {error.strerror}") from None


def _must_go_first(change: Change) -> bool:
    return any(each == _FOLDER or each.startswith(_LINK) for each in (change.before, change.after))


def _remove(changes: Sequence[Change], root: Path) -> None:
    for change in sorted(changes, key=lambda each: each.name, reverse=True):
        if change.before == _FOLDER:
            with contextlib.suppress(OSError):  # it holds what the trial never saw, which stays
                (root / change.name).rmdir()
        else:
            (root / change.name).unlink(missing_ok=True)


def _write(change: Change, path: Path) -> None:
    if change.after == _FOLDER:
        path.mkdir(parents=True, exist_ok=True)
    elif change.after.startswith(_LINK):
        path.symlink_to(change.after.removeprefix(_LINK))
    elif change.after.startswith(_DATABASE) and change.before.startswith(_DATABASE):
        with scratch() as spare:
            (spare / "new").write_bytes(change.data)
            databases.transfer(spare / "new", path)
    else:
        write_whole(path, change.data)
        mode = path.stat().st_mode
        path.chmod(mode | 0o100 if change.after.startswith(_PROGRAM) else mode & ~0o111)


def _within(root: Path, name: str) -> Path | None:
    """None if the way to it leads through a link, or out of the root."""
    path = root.resolve() / name
    is_direct = path.parent.resolve() == path.parent and ".." not in path.parts
    return path if is_direct and root.resolve() in path.parents else None


def _are_the_same_file(old: Path | None, new: Path | None) -> bool:
    if not (old and new and old.is_file() and new.is_file()) or old.is_symlink() or new.is_symlink():
        return False
    if databases.is_in_use(new) or old.stat().st_mode != new.stat().st_mode:
        return False
    return filecmp.cmp(old, new, shallow=False)


def _data(path: Path) -> bytes:
    with scratch() as spare:
        databases.copy_file(path, spare / "whole")
        return (spare / "whole").read_bytes()


def _state(path: Path | None) -> str:
    if not path or not os.path.lexists(path):
        return _ABSENT
    if path.is_symlink():
        return _LINK + os.readlink(path)
    if path.is_dir():
        return _FOLDER
    if not path.is_file():
        return _ABSENT
    if (rows := _rows(path)) is not None:
        return _DATABASE + hashlib.sha256("\n".join(sorted(rows)).encode()).hexdigest()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return (_PROGRAM if path.stat().st_mode & 0o100 else _FILE) + digest


def _kind(state: str) -> str:
    return state.partition(" ")[0]


def _rows(path: Path | None) -> list[str] | None:
    """None unless it is a sound database. It is read from a copy, since reading leaves side files."""
    if not path or not databases.is_database(path):
        return None
    with scratch() as spare, contextlib.suppress(sqlite3.Error):
        databases.copy_file(path, spare / "copy")
        return databases.content(spare / "copy")
    return None


def _heading(name: str, before: str, after: str) -> str:
    if after.startswith(_LINK):
        return f"{name}: a link to {after.removeprefix(_LINK)}"
    if not (before and after):
        return f"{name}: {'new' if after else 'deleted'} {_kind(before or after)}"
    return f"{name}: changed" + ("" if _kind(before) == _kind(after) else f" to a {_kind(after)}")


def _differences(old: Path | None, new: Path | None) -> list[str]:
    old_rows, new_rows = _rows(old), _rows(new)
    if old_rows or new_rows:
        gone, come = Counter(old_rows or ()), Counter(new_rows or ())
        return [
            *(f"-{row}" for row in (gone - come).elements()),
            *(f"+{row}" for row in (come - gone).elements()),
        ]
    return list(difflib.unified_diff(_lines(old), _lines(new), lineterm="", n=2))[2:]


def _lines(path: Path | None) -> list[str]:
    if not path or path.is_symlink() or not path.is_file():
        return []
    size = path.stat().st_size
    if size > _LARGEST_TEXT or b"\0" in (data := path.read_bytes()):
        return [f"({size:,} bytes that are not shown)"]
    return data.decode(errors="replace").splitlines()
