"""What the operator last worked on in a workspace: a job, or some tasks."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from reflexion_tui.config import Workspace
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.files import TOML, read_text, write_whole
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.loading.load import EXAMPLE

EXAMPLE_TASKS = Sources(files=(f"{EXAMPLE}code",))
_RUNS_READ = 50


@dataclass(frozen=True)
class TaskWork:
    sources: Sources
    tasks: list[JudgedTask]
    to_run: tuple[str, ...] = ()  # the ids of those that start at once

    @classmethod
    def of(cls, sources: Sources, running: bool = False) -> "TaskWork":
        tasks = sources.load()
        return cls(sources, tasks, tuple(task.id for task in tasks) if running else ())


@dataclass(frozen=True)
class JobWork:
    name: str
    news: tuple[str, ...] = ()  # of the rows that it has just taken in, and is now to practise on


Work = TaskWork | JobWork


def is_example(sources: Sources) -> bool:
    return bool(sources.files) and not sources.typed and all(map(_is_built_in, sources.files))


def own_tasks(workspace: Workspace) -> Sources:
    root = workspace.root
    files = [*root.glob(f"tasks{TOML}"), *sorted(root.glob(f"tasks/*{TOML}"))]
    return Sources(files=tuple(map(str, files)))


def recent_tasks(runtime: Runtime) -> list[Sources]:
    """Latest first, then the workspace's own, and examples last. A part of its own stands for them all."""
    own = own_tasks(runtime.workspace)
    own_files = set(map(os.path.realpath, own.files))
    found: list[Sources] = []
    for sources in (*_run_before(runtime), own):
        is_own = not sources.typed and own_files >= set(map(os.path.realpath, sources.files))
        whole = own if is_own else sources
        if (whole.files or whole.typed) and whole not in found:
            found.append(whole)
    return sorted(found, key=is_example)


def last_work(runtime: Runtime, limit: int | None = None) -> Work:
    """In a workspace with nothing in it, the example. Only the very first start sets off a run."""
    if job := _last_job(runtime):
        return JobWork(job)
    own, is_new = own_tasks(runtime.workspace), not runtime.runs.recent(1)
    for sources in recent_tasks(runtime):
        try:
            return TaskWork.of(sources.but(limit=limit or sources.limit), running=is_new)
        except ReflexionError:
            if sources == own:  # other files may have gone since, but a fault in these is news
                raise
    return TaskWork.of(EXAMPLE_TASKS.but(limit=limit), running=is_new)


def note_work(workspace: Workspace, work: Work) -> None:
    """Which tasks were used is in the runs, so only a job needs naming."""
    with contextlib.suppress(ReflexionError):  # a read-only workspace
        write_whole(_note(workspace), work.name.encode() if isinstance(work, JobWork) else b"")


def _is_built_in(file: str) -> bool:
    return file.startswith(EXAMPLE)


def _note(workspace: Workspace) -> Path:
    return workspace.state / "last-job"


def _run_before(runtime: Runtime) -> Iterator[Sources]:
    for run in runtime.runs.recent(_RUNS_READ):
        if "sources" in run.plan:  # a comparison has none
            yield Sources.of_plan(run.plan).but(only=(), known=())


def _last_job(runtime: Runtime) -> str:
    """Empty if tasks were used since. `learn` writes a job's file, so its time counts as a use."""
    workspace = runtime.workspace
    jobs = {
        path.stem: path.stat().st_mtime for path in workspace.root.glob(f"jobs/*{TOML}") if path.is_file()
    }
    uses = [(time, name) for name, time in jobs.items()]
    uses += [(datetime.fromisoformat(run.started).timestamp(), "") for run in runtime.runs.recent(1)]
    with contextlib.suppress(OSError, ReflexionError):  # absent or damaged, it is only written anew
        uses.append((_note(workspace).stat().st_mtime, read_text(_note(workspace))))
    _, name = max(uses, default=(0, ""))
    return name if name in jobs else ""
