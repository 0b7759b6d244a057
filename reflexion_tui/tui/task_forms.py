"""Short forms that write a task's file, so that nobody has to type TOML."""

import itertools
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import file_name
from reflexion_tui.core.wording import normalise
from reflexion_tui.files import EXAMPLES
from reflexion_tui.reports.design import items
from reflexion_tui.runtime.last_work import own_tasks
from reflexion_tui.runtime.new_task import SavedTask, likely_test_command, repositories_near, save_task
from reflexion_tui.tui.activity import tell
from reflexion_tui.tui.dialogs import Choice, Picker
from reflexion_tui.tui.forms import Editor, Field, fill_in, fill_in_path, near
from reflexion_tui.tui.services import Services

_RUNS = "enter run · esc cancel"
_WORDS_IN_A_NAME = 4
_EXAMPLE_REPOSITORY = EXAMPLES / "almanac"
_TOML = """id = "{id}"
prompt = "Write halve(n), which returns half of n."
# With no tests, the model writes its own. For a question, put answer = "…" here instead.
tests = ["assert halve(6) == 3"]
tags = []
"""


class _Kind(NamedTuple):
    label: str
    prompt: str  # an example of one
    judge: Field | None
    keys: Callable[[str], dict[str, Any]]  # the task's, from what was typed for its judge


_KINDS = (
    _Kind(
        "A Python function, judged by tests",
        "Write halve(n), which returns half of n.",
        Field(
            "Tests, one a line. With none, the model writes its own",
            "",
            "assert halve(6) == 3",
            many_lines=True,
        ),
        lambda typed: {"kind": "code", "tests": [line for line in typed.splitlines() if line.strip()]},
    ),
    _Kind(
        "A question with a known answer",
        "Which river flows through Vienna?",
        Field("The right answer, which the model is never shown", placeholder="Danube", required=True),
        lambda typed: {"kind": "qa", "answer": typed},
    ),
    _Kind(
        "Any text, which I judge",
        "Write a subject line for an email that moves a meeting.",
        None,
        lambda _: {"operator": True},
    ),
    _Kind(
        "Any text, judged by a command",
        "Write a subject line for an email that moves a meeting.",
        Field(
            "A command that exits with 0 if answer.txt is right",
            "",
            "grep -q Monday answer.txt",
            required=True,
        ),
        lambda typed: {"command": typed},
    ),
    _Kind(
        "Any text, judged by the model against a rubric",
        "Tell a customer that their parcel is late.",
        Field("What a good answer does", placeholder="The answer apologises.", required=True),
        lambda typed: {"rubric": typed},
    ),
)


async def written_task(services: Services, open_ids: Collection[str]) -> SavedTask | None:
    app, taken = services.app, _taken_ids(services, open_ids)
    choices: list[Choice[_Kind | str]] = [Choice(kind, kind.label) for kind in _KINDS]
    choices.append(Choice("toml", "Anything else, typed as TOML"))
    kind = await Picker("A new task", choices).ask(app)
    if kind == "toml":
        draft = _TOML.format(id=_name(services, "halve", taken))
        return await Editor("A new task", draft, lambda text: _save_text(services, text, taken)).ask(app)
    if not isinstance(kind, _Kind):
        return None

    async def save(typed: list[str]) -> SavedTask:
        prompt, *judge, tags = typed
        record = {"id": _name(services, prompt, taken), "prompt": prompt, "tags": items(tags)}
        return await _save(services, record | kind.keys("".join(judge)), taken)

    fields = [
        Field("What the model is to do", placeholder=kind.prompt, required=True, many_lines=True),
        *([kind.judge] if kind.judge else []),
        Field("A tag. Tasks with the same one share their lessons", placeholder="none"),
    ]
    return await fill_in(app, kind.label, fields, save, keys=_RUNS)


async def repository_task(services: Services, open_ids: Collection[str]) -> SavedTask | None:
    if not (root := await _choose_repository(services)):
        return None
    taken, workspace = _taken_ids(services, open_ids), services.runtime.workspace.root.resolve()

    async def save(typed: list[str]) -> SavedTask:
        test, goal, files = typed
        # A task's paths start at its file, which lies in `tasks/`.
        repo = Path("..") / root.relative_to(workspace) if root.is_relative_to(workspace) else root
        record = {
            "id": _name(services, goal or f"fix {root.name}", taken),
            "kind": "repo",
            "prompt": goal or "Make the failing tests pass.",
            "repo": str(repo),
            "test": test,
            "files": items(files),
        }
        return await _save(services, record, taken)

    fields = [
        Field("The command that runs its tests", likely_test_command(root), required=True),
        Field("What is wrong, if you know", placeholder="Make the failing tests pass.", many_lines=True),
        Field(
            "The files that may change, with commas between them", placeholder="those that match the failure"
        ),
    ]
    about = "The model works on a copy. Your files change only when you accept its diff."
    return await fill_in(services.app, f"Fix {root.name}", fields, save, about, _RUNS)


async def _choose_repository(services: Services) -> Path | None:
    workspace = services.runtime.workspace.root
    choices: list[Choice[Path | str]] = [
        Choice(root, f"{root.name} (this folder)" if root == workspace else root.name)
        for root in repositories_near(workspace)
    ]
    choices.append(Choice("another", "Another folder…"))
    copy = workspace / _EXAMPLE_REPOSITORY.name
    if not copy.exists():
        choices.append(Choice(copy, f"An example with one bug, copied here as {copy.name}"))
    chosen = await Picker("Which repository?", choices).ask(services.app)
    if chosen == copy and not copy.exists():
        shutil.copytree(_EXAMPLE_REPOSITORY, copy, ignore=shutil.ignore_patterns("__pycache__"))
    if chosen == "another":
        return await fill_in_path(services.app, "Which repository?", "Its folder", _existing_folder)
    return chosen.resolve() if isinstance(chosen, Path) else None


async def _existing_folder(typed: str) -> Path:
    if not (folder := Path(typed).expanduser().resolve()).is_dir():
        raise BadInput(f"there is no folder {typed}")
    return folder


async def _save(services: Services, record: dict[str, Any], taken: Collection[str]) -> SavedTask:
    filled = {key: value for key, value in record.items() if value}
    return await _save_text(services, tomli_w.dumps(filled, multiline_strings=True), taken)


async def _save_text(services: Services, text: str, taken: Collection[str]) -> SavedTask:
    async def save() -> SavedTask:
        return save_task(services.runtime, text, taken)

    saved = await services.readiness.with_consent(save)
    tell(services.app, f"Saved as {near(saved.path)}")
    return saved


def _taken_ids(services: Services, open_ids: Collection[str]) -> set[str]:
    return {*open_ids, *(task.id for task in own_tasks(services.runtime.workspace).load())}


def _name(services: Services, prompt: str, taken: Collection[str]) -> str:
    """A function's name, or else the first few words; with a number if that is taken."""
    function = re.search(r"(\w+)\(", prompt)
    words = [function[1]] if function else re.findall(r"\w+", prompt.lower())[:_WORDS_IN_A_NAME]
    stem, folder = "-".join(words)[:40] or "task", services.runtime.workspace.root / "tasks"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    used = set(map(normalise, taken))
    return next(
        name
        for name in names
        if normalise(name) not in used and not (folder / f"{file_name(name)}.toml").exists()
    )
