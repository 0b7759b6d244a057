"""What a lesson is worth: the same tasks and seeds, with it and without it."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, scopes_of
from reflexion_tui.engine.loop import Loop
from reflexion_tui.store.ledger import Ledger
from reflexion_tui.tasks.evaluators import JudgedTask
from reflexion_tui.wiring import Bench

DEFAULT_PAIRS = 8


async def measure(
    bench: Bench,
    lessons: Sequence[Lesson],
    tasks: Sequence[JudgedTask],
    pairs: int = DEFAULT_PAIRS,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> AsyncGenerator[tuple[Lesson, Evidence], None]:
    """Pinned lessons go in both prompts. Lessons whose scope holds none of the tasks are passed over."""
    reach = [
        (lesson, [task for task in tasks if lesson.scope in scopes_of(task)][:pairs]) for lesson in lessons
    ]
    if not any(within for _, within in reach):
        raise BadInput("none of the tasks is in a lesson's scope; name a task file that holds some")
    settings = bench.settings.but(learn=False, max_tokens=None)
    engine = await bench.engine(settings)
    ledger = Ledger(bench.database, engine.models["actor"].info.name)
    pinned = [lesson for lesson in bench.notebook.read().lessons if lesson.pinned and not lesson.muted]
    outcomes: dict[tuple[object, ...], bool] = {}
    slots = asyncio.Semaphore(settings.parallel)

    async def passes(task: JudgedTask, sample: int, sent: Sequence[Lesson]) -> bool:
        key = (task.id, sample, *(lesson.id for lesson in sent))
        if key not in outcomes:
            loop = Loop(engine, bench.harnesses([task])[0], lambda _: None)
            outcomes[key] = await loop.sample(sent, sample)
        return outcomes[key]

    async def pair(lesson: Lesson, task: JudgedTask, sample: int) -> None:
        others = [each for each in pinned if each.id != lesson.id and each.scope in scopes_of(task)]
        async with slots:
            results = await passes(task, sample, [*others, lesson]), await passes(task, sample, others)
        ledger.add_pair(lesson.id, task.id, f"{settings.seed}/{sample}" if sample else "first", *results)

    for lesson, within in reach:
        samples = range(math.ceil(pairs / len(within))) if within else ()
        jobs = [
            asyncio.create_task(pair(lesson, task, sample))
            for sample, task in [(s, t) for s in samples for t in within][:pairs]
        ]
        try:
            for done, job in enumerate(jobs):
                progress(lesson.text, done, len(jobs))
                await job
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)
        if jobs:
            yield lesson, ledger.evidence(lesson.id)[lesson.id]
