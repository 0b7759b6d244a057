"""One task, judged by a Python function."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent, consented_settings
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.events import Event, Judged, LessonWritten, TaskFinished, Token, TrialStarted
from reflexion_tui.core.task import Task
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import from_function
from reflexion_tui.tasks.open import OpenEvaluator


@dataclass(frozen=True)
class Result:
    solved: bool
    answer: str  # the best attempt
    trials: int
    tokens: int
    lessons: tuple[str, ...]  # written on the way, whether or not they helped
    kept_lessons: tuple[str, ...]  # saved, and the trial with them passed
    failed_drafts: tuple[str, ...]  # no trial with them passed
    used_lessons: tuple[str, ...]  # in the best attempt's prompt, old ones too


async def solve_async(
    prompt: str,
    evaluator: Callable[[str], object],
    *,
    id: str | None = None,
    tags: Sequence[str] = (),
    workspace: str | os.PathLike[str] = ".",
    **settings: object,
) -> Result:
    """`evaluator` returns a bool or a score, alone or with feedback. `settings` are reflexion.toml's keys."""
    task = task_of(prompt, id, tags)
    async with contextlib.aclosing(open_runtime(workspace, settings, "solve()")) as runtime:
        return await solve_with(runtime, task, evaluator)


def solve(
    prompt: str,
    evaluator: Callable[[str], object],
    *,
    id: str | None = None,
    tags: Sequence[str] = (),
    workspace: str | os.PathLike[str] = ".",
    **settings: object,
) -> Result:
    """`solve_async`, for a program with no event loop of its own."""
    return asyncio.run(solve_async(prompt, evaluator, id=id, tags=tags, workspace=workspace, **settings))


def task_of(prompt: str, id: str | None, tags: Sequence[str]) -> Task:
    name = id or f"task-{hashlib.sha256(prompt.encode(errors='replace')).hexdigest()[:6]}"
    return Task.parse({"id": name, "prompt": prompt, "tags": tags}, "the task")


def open_runtime(workspace: str | os.PathLike[str], settings: Mapping[str, object], caller: str) -> Runtime:
    place = Workspace(Path(workspace).absolute())
    return Runtime.open(
        place, overridden(consented_settings(place.settings(), place, Consent()), settings, caller)
    )


def overridden(settings: Settings, changes: Mapping[str, object], caller: str) -> Settings:
    plain = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in changes.items()
    }
    return settings.overridden(plain, caller)


async def solve_with(runtime: Runtime, task: Task, evaluator: Callable[[str], object]) -> Result:
    run = await runtime.record(task.id, {"sources": {}})
    judged = OpenEvaluator(task, {"a function": from_function(evaluator, None)})
    return _result([event async for event in runtime.play(run, [judged]) if not isinstance(event, Token)])


def _result(events: Sequence[Event]) -> Result:
    finished = next(event for event in events if isinstance(event, TaskFinished))
    if finished.ended_by == "error":
        raise Fault(next(event.feedback for event in reversed(events) if isinstance(event, Judged)))
    written = [event for event in events if isinstance(event, LessonWritten)]
    best = (
        event for event in events if isinstance(event, TrialStarted) and event.trial == finished.kept_trial
    )
    used = tuple(lesson.text for trial in best for lesson in trial.lessons)
    passed = used if finished.kept_passed else ()
    return Result(
        finished.solved,
        finished.answer,
        finished.trials,
        finished.tokens,
        lessons=tuple(lesson.text for lesson in written),
        kept_lessons=tuple(lesson.text for lesson in written if lesson.saved and lesson.text in passed),
        failed_drafts=tuple(lesson.text for lesson in written if lesson.text not in passed),
        used_lessons=used,
    )
