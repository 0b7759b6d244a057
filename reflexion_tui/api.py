"""The Python API: the loop on your own task and evaluator."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from reflexion_tui.config import Workspace
from reflexion_tui.consent import Consent
from reflexion_tui.core.errors import Fault, ReflexionError
from reflexion_tui.core.events import Judged, LessonWritten
from reflexion_tui.core.task import Task
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.vetting import vetted
from reflexion_tui.tasks.judges import from_function
from reflexion_tui.tasks.open import OpenEvaluator

__all__ = ["ReflexionError", "Result", "solve", "solve_async"]


@dataclass(frozen=True)
class Result:
    solved: bool
    answer: str  # the best attempt
    trials: int
    tokens: int
    lessons: tuple[str, ...]  # written on the way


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
    name = id or f"task-{hashlib.sha256(prompt.encode(errors='replace')).hexdigest()[:6]}"
    task = Task.parse({"id": name, "prompt": prompt, "tags": tags}, "the task")
    place = Workspace(Path(workspace).absolute())
    changes = {
        key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in settings.items()
    }
    runner = Runner.open(place, vetted(place.settings(), place, Consent()).overridden(changes, "solve()"))
    async with contextlib.aclosing(runner):
        run = await runner.record(name, {"sources": {}})
        judged = OpenEvaluator(task, {"a function": from_function(evaluator, None)})
        events = [
            event async for event in runner.play(run, [judged]) if isinstance(event, Judged | LessonWritten)
        ]
        finished = runner.runs.finished(run)[task.id]
    if finished.ended_by == "error":
        raise Fault(next(event.feedback for event in reversed(events) if isinstance(event, Judged)))
    lessons = tuple(event.text for event in events if isinstance(event, LessonWritten))
    return Result(finished.solved, finished.answer, finished.trials, finished.tokens, lessons)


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
