"""From what the user names to tasks."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest
from reflexion_tui.core.text import one_line
from reflexion_tui.core.wording import normalise
from reflexion_tui.files import EXAMPLES, format_of
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.kinds import parse_task
from reflexion_tui.tasks.loading import questions, records
from reflexion_tui.tasks.loading.public_sets import as_task_record

EXAMPLE = "example:"
_READERS = {
    ".toml": records.from_toml,
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), records.from_json),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".xlsx"), questions.from_table),
    **dict.fromkeys((".tar", ".tgz", ".tw-pddl"), records.from_games),
}


def load_tasks(sources: Sequence[str], limit: int | None = None) -> list[JudgedTask]:
    files = [file for source in dict.fromkeys(sources) for file in _files(source)]
    tasks = list(itertools.islice((task for file in files for task in _load(file)), limit))
    counts = Counter(normalise(task.id) for task in tasks)
    tasks = [
        task.but(id=f"{task.suite}/{task.id}") if counts[normalise(task.id)] > 1 else task for task in tasks
    ]
    for name, count in Counter(normalise(task.id) for task in tasks).most_common(1):
        if count > 1:
            raise BadInput(f"two files of one name hold the task '{name}'; rename one")
    return tasks


def _files(source: str) -> list[Path]:
    if source.startswith(EXAMPLE):
        names = {file.stem: file for file in EXAMPLES.glob("*.toml")}
        if (name := source.removeprefix(EXAMPLE)) not in names:
            raise BadInput(f"there is no example '{name}'; {nearest(name, names)}")
        return [names[name]]
    path = Path(source).expanduser()
    if not path.exists():
        raise BadInput(f"{path} does not exist; name a task file, or one of ours such as {EXAMPLE}code")
    if not path.is_dir() or next(path.rglob(records.GAME_FILE), None):
        return [path]
    ours = ("reflexion.toml", "pyproject.toml")
    files = [
        file
        for file in sorted(path.iterdir())
        if format_of(file) in _READERS.keys() - {".txt"}
        and file.name not in ours
        and not file.name.startswith("~$")  # Excel keeps one beside a workbook that is open
    ]
    if not files:
        raise BadInput(f"{path} holds no task file")
    return files


def _load(path: Path) -> Iterator[JudgedTask]:
    reader = records.from_games if path.is_dir() else _READERS.get(format_of(path))
    if not reader:
        raise BadInput(f"{path} is not a kind of task file; save it as .toml, .json, .jsonl, .csv or .xlsx")
    suite = one_line(Path(path.name.removesuffix(".gz")).stem)
    origin = {"suite": suite, "home": str(path.absolute().parent)}
    places: dict[str, str] = {}
    for number, (where, record) in enumerate(reader(path), 1):
        if not isinstance(record, dict):
            raise BadInput(f"{where} is not a task: it must have keys, such as prompt")
        try:
            record = as_task_record(record, written_by_hand=reader is records.from_toml)
        except KeyError as error:
            raise BadInput(f"{where}: {error} is missing; add it") from None
        except (ValueError, TypeError, AttributeError, IndexError, SyntaxError, RecursionError) as error:
            raise BadInput(f"{where} cannot be read as a task: {error}") from None
        task = parse_task({"id": f"{suite}/{number}", **record, **origin}, where)
        if places.setdefault(normalise(task.id), where) != where:
            raise BadInput(f"{where}: the id '{task.id}' is used twice; give each task its own")
        yield task
    if not places:
        raise BadInput(f"{path} holds no task")
