"""Files to records, whatever the records mean."""

import io
import json
import re
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest
from reflexion_tui.files import MAX_FILE_MB, read_text, read_toml
from reflexion_tui.tables import NoSuchColumn, open_table
from reflexion_tui.tables.json_scanner import Scanner

GAME_FILE = "game.tw-pddl"
Records = Iterator[tuple[str, Any]]  # each with its place, for messages
_NEEDED_COLUMNS = ("question", "answer")
_COLUMNS = {
    "question": "question",
    "prompt": "question",
    "answer": "answer",
    "id": "id",
    "context": "context",
    "tag": "tags",
    "supporting_fact": "supporting_facts",
    "match": "match",
}


def from_toml(path: Path) -> Records:
    """Keys beside `[[task]]` are defaults for every task."""
    data = read_toml(path)
    keys = [key for key in data if key.lower() in ("task", "tasks")]
    tables = [
        table
        for key in keys
        for each in [data.pop(key)]
        for table in (each if isinstance(each, list) else [each])
    ]
    for number, table in enumerate(tables, 1):
        yield f"{path}, task {number}", {**data, **table} if isinstance(table, dict) else table
    if data and not keys:
        yield str(path), {"id": path.stem, **data} if "id" not in map(str.lower, data) else data


def from_json(path: Path) -> Records:
    """An array, one object, or one object after another."""
    for value, line, *_ in Scanner(io.StringIO(read_text(path)), path, json.JSONDecoder()).values():
        if (
            isinstance(value, dict)
            and len(value) == 1
            and isinstance(inner := next(iter(value.values())), list)
        ):
            value = inner
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _key_of(column: str) -> str:
    """The task's key that a column holds, or else the column's own name."""
    return _COLUMNS.get(re.sub(r"\W+", "_", column.lower()).strip("_").removesuffix("s"), column.strip())


def from_table(path: Path) -> Records:
    """Questions, a row each. Columns that are not ours are ignored."""
    try:
        table = open_table(path, _NEEDED_COLUMNS, _key_of)
    except NoSuchColumn as error:
        hint = _misspelling(error.columns)
        raise BadInput(f"{path} needs a header row with the columns question and answer{hint}") from None
    keys = [key for key in map(_key_of, table.columns) if key in _COLUMNS.values()]
    columns = {key: table.column(key) for key in keys}
    table.require_values(columns.values())
    for row in table.rows():
        where = f"{path}, line {row.line}"
        record: dict[str, Any] = {
            key: cell for key, column in columns.items() if (cell := row.cells[column].strip())
        }
        answer = record.get("answer", "")
        if table.separator == ";" and re.fullmatch(r"-?[1-9]\d{0,2}[,.]\d{3}", answer):
            raise BadInput(
                f"{where}: {answer} may be thousands or a decimal; "
                "drop the separator, or add a final 0 after a point"
            )
        if "tags" in record:
            record["tags"] = [tag for part in re.split("[,;]", record["tags"]) if (tag := part.strip())]
        yield where, record


def _misspelling(columns: Sequence[str]) -> str:
    for column in columns:
        hint = nearest(column[:100], _NEEDED_COLUMNS)
        if _key_of(column) not in _COLUMNS.values() and hint.startswith("did"):
            return f" ('{column}': {hint})"
    return ""


def from_games(path: Path) -> Records:
    """ALFWorld: one game file, a folder of them, or the archive, which is read and never unpacked."""
    if path.is_dir() or path.suffix == ".tw-pddl":
        files = sorted(path.rglob(GAME_FILE)) if path.is_dir() else [path]
        games = {str(file.absolute()): read_text(file) for file in files}
    else:
        games, size = {}, 0
        try:
            with tarfile.open(path) as archive:
                for member in archive:
                    if (size := size + member.size) > MAX_FILE_MB * 2**20:
                        raise BadInput(
                            f"{path} is over the limit of {MAX_FILE_MB} MB; unpack it and name a folder"
                        )
                    if (
                        member.isfile()
                        and member.name.endswith(GAME_FILE)
                        and (file := archive.extractfile(member))
                    ):
                        games[member.name] = file.read().decode(errors="replace")
        except (tarfile.TarError, OSError, EOFError):
            raise BadInput(f"{path} is not a whole tar archive; download it again") from None
    for name, source in sorted(games.items()):
        folder = Path(name).parent
        goal = re.search(r"Your task is to: (.+?)\.?\\", source)
        yield (
            name,
            {
                "id": f"{folder.parent.name}/{folder.name}",
                "kind": "game",
                "game": "alfworld",
                "tags": [folder.parent.name.partition("-")[0] or "alfworld"],
                "prompt": f"You are in a house. Goal: {goal[1] if goal else 'see below'}.",
                "options": {"source": source},
            },
        )
