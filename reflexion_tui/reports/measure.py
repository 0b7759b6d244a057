"""What a lesson is worth: the same tasks and seeds, or the same rows of a job, with it and without it."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence

from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evidence import Evidence, Pair
from reflexion_tui.core.lesson import Lesson, scopes_of
from reflexion_tui.memory.proof import FIRST_SAMPLE, prove
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.schedule import sample_task
from reflexion_tui.tasks.judges import JudgedTask

DEFAULT_PAIRS = 8


async def measure(
    runtime: Runtime,
    lessons: Sequence[Lesson],
    tasks: Sequence[JudgedTask],
    pairs: int = DEFAULT_PAIRS,
    progress: Progress = lambda *_: None,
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
    pinned = [lesson for lesson in runtime.notebook.read().lessons if lesson.pinned and not lesson.muted]
    outcomes: dict[tuple[object, ...], bool] = {}

    async def passes(task: JudgedTask, sample: int, sent: Sequence[Lesson]) -> bool:
        key = (task.id, sample, *(lesson.id for lesson in sent))
        if key not in outcomes:
            outcomes[key] = await sample_task(context, runtime.evaluators([task])[0], sent, sample)
        return outcomes[key]

    async def try_both(lesson: Lesson, trial: tuple[int, JudgedTask]) -> Pair:
        sample, task = trial
        others = [each for each in pinned if each.id != lesson.id and each.scope in scopes[task.id]]
        results = await passes(task, sample, [*others, lesson]), await passes(task, sample, others)
        return Pair(task.id, f"{settings.seed}/{sample}" if sample else FIRST_SAMPLE, *results)

    async with runtime.variant(settings).context() as context:
        for lesson, within in reach:
            if within:
                trials = [*itertools.product(range(math.ceil(pairs / len(within))), within)][:pairs]
                trying = functools.partial(try_both, lesson)
                proof = await prove(lesson, trials, trying, settings.parallel, progress)
                yield lesson, context.memory.record_proof(lesson, proof)
