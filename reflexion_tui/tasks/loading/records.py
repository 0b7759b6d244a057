"""Task files to records: TOML, JSON, and ALFWorld's games."""

import io
import json
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import MAX_FILE_MB, read_text, read_toml
from reflexion_tui.tables.json_scanner import Scanner

GAME_FILE = "game.tw-pddl"
Record = dict[str, Any]
Records = Iterator[tuple[str, Any]]  # each with its place, for messages


def from_toml(path: Path) -> Records:
    """Keys beside `[[task]]` are defaults for every task."""
    data = read_toml(path)
    keys = [key for key in data if key.lower() in ("task", "tasks")]
    tables = []
    for each in map(data.pop, keys):
        tables += each if isinstance(each, list) else [each]
    for number, table in enumerate(tables, 1):
        yield f"{path}, task {number}", {**data, **table} if isinstance(table, dict) else table
    if data and not keys:
        yield str(path), {"id": path.stem, **data} if "id" not in map(str.lower, data) else data


def from_json(path: Path) -> Records:
    """An array, one object, or one object after another."""
    for value, line, *_ in Scanner(io.StringIO(read_text(path)), path, json.JSONDecoder()).values():
        match list(value.values()) if isinstance(value, dict) else None:
            case [list(wrapped)]:
                value = wrapped
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def from_games(path: Path) -> Records:
    """ALFWorld: one game file, a folder of them, or the archive."""
    if path.is_dir() or path.suffix == ".tw-pddl":
        files = path.rglob(GAME_FILE) if path.is_dir() else [path]
        games = {str(file.absolute()): read_text(file) for file in files}
    else:
        games = dict(_archived_games(path))
    for name, source in sorted(games.items()):
        folder = Path(name).parent
        goal = re.search(r"Your task is to: (.+?)\.?\\", source)
        record = {
            "id": f"{folder.parent.name}/{folder.name}",
            "kind": "game",
            "game": "alfworld",
            "tags": [folder.parent.name.partition("-")[0] or "alfworld"],
            "prompt": f"You are in a house. Goal: {goal[1] if goal else 'see below'}.",
            "options": {"source": source},
        }
        yield name, record


def _archived_games(path: Path) -> Iterator[tuple[str, str]]:
    """The archive is read, and never unpacked."""
    size = 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if (size := size + member.size) > MAX_FILE_MB * 2**20:
                    raise BadInput(
                        f"{path} is over the limit of {MAX_FILE_MB} MB; unpack it and name a folder"
                    )
                is_game = member.isfile() and member.name.endswith(GAME_FILE)
                if is_game and (file := archive.extractfile(member)):
                    yield member.name, file.read().decode(errors="replace")
    except (tarfile.TarError, OSError, EOFError):
        raise BadInput(f"{path} is not a whole tar archive; download it again") from None
