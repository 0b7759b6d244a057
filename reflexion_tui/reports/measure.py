"""What a lesson is worth: the same tasks and seeds, with it and without it."""

import contextlib
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, scopes_of
from reflexion_tui.runtime.assembly import sample_task
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.schedule import in_order
from reflexion_tui.tasks.judges import JudgedTask

DEFAULT_PAIRS = 8


async def measure(
    runtime: Runtime,
    lessons: Sequence[Lesson],
    tasks: Sequence[JudgedTask],
    pairs: int = DEFAULT_PAIRS,
    progress: Callable[[str, int, int], None] = lambda *_: None,
) -> AsyncGenerator[tuple[Lesson, Evidence], None]:
    """Pinned lessons go in both prompts. Lessons whose scope holds none of the tasks are passed over."""
    # An evaluator may add to its task's tags, as a repository's adds the folder's name.
    scopes = {each.task.id: scopes_of(each.task) for each in runtime.evaluators(tasks)}
    in_scope = defaultdict(list)
    for task in tasks:
        for scope in scopes[task.id]:
            in_scope[scope].append(task)
    reach = [(lesson, in_scope[lesson.scope][:pairs]) for lesson in lessons]
    if not any(within for _, within in reach):
        raise BadInput("none of the tasks is in a lesson's scope; name a task file that holds some")
    settings = runtime.settings.but(learn=False, max_tokens=None)
    context, ledger = await runtime.variant(settings).context(), runtime.ledger()
    pinned = [lesson for lesson in runtime.notebook.read().lessons if lesson.pinned and not lesson.muted]
    outcomes: dict[tuple[object, ...], bool] = {}

    async def passes(task: JudgedTask, sample: int, sent: Sequence[Lesson]) -> bool:
        key = (task.id, sample, *(lesson.id for lesson in sent))
        if key not in outcomes:
            outcomes[key] = await sample_task(context, runtime.evaluators([task])[0], sent, sample)
        return outcomes[key]

    async def pair(lesson: Lesson, trial: tuple[int, JudgedTask]) -> None:
        sample, task = trial
        others = [each for each in pinned if each.id != lesson.id and each.scope in scopes[task.id]]
        results = await passes(task, sample, [*others, lesson]), await passes(task, sample, others)
        ledger.add_pair(lesson.id, task.id, f"{settings.seed}/{sample}" if sample else "first", *results)

    for lesson, within in reach:
        if not within:
            continue
        trials = [*itertools.product(range(math.ceil(pairs / len(within))), within)][:pairs]
        work = in_order(functools.partial(pair, lesson), trials, settings.parallel)
        progress(lesson.text, done := 0, len(trials))
        async with contextlib.aclosing(work) as measured:
            async for _ in measured:
                progress(lesson.text, done := done + 1, len(trials))
        yield lesson, ledger.evidence(lesson.id)[lesson.id]
