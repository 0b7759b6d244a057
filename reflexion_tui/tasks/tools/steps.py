"""The steps of a trial with tools, and the trajectory that they make."""

import contextlib
import dataclasses
from collections.abc import AsyncIterator, Callable, Sequence

from reflexion_tui.agent.context import UserHooks
from reflexion_tui.core.events import Event, Stepped
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.model import Message
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator, Work
from reflexion_tui.tasks.tools.prompt import fenced
from reflexion_tui.tools.dry_run import DryRun, Output, dry_run
from reflexion_tui.tools.programs import as_program, names_in, names_set

LONGEST_OUTPUT = 1500  # characters


@dataclasses.dataclass
class Step:
    program: str
    output: Output
    has_changed: bool


async def run_example(
    evaluator: ToolsEvaluator, program: str, emit: Callable[[Event], None], hooks: UserHooks
) -> Trajectory:
    """A trial with no model, for a request whose program the notebook has."""
    async with opened(evaluator, emit, 1, hooks) as run:
        return await trajectory_of(evaluator, run, [await run_step(evaluator, run, program)], "")


@contextlib.asynccontextmanager
async def opened(
    evaluator: ToolsEvaluator, emit: Callable[[Event], None], trial: int, hooks: UserHooks
) -> AsyncIterator[DryRun]:
    async with dry_run(evaluator.toolbox) as run:
        evaluator.tools = list(run.tools.values())
        run.on_call = lambda call: emit(Stepped(task=evaluator.task.id, trial=trial, step=call.step))
        run.may_send = lambda calls: hooks.may_send([call.code for call in calls])
        yield run


async def run_step(evaluator: ToolsEvaluator, run: DryRun, program: str) -> Step:
    before = run.stamp()
    output = await run.run(program, evaluator.today)
    return Step(program, output, run.stamp() != before)


async def trajectory_of(
    evaluator: ToolsEvaluator, run: DryRun, steps: Sequence[Step], last_words: str
) -> Trajectory:
    last = steps[-1].output if steps else Output([], "", "The reply had no program.")
    program = "\n".join(step.program for step in steps)
    trajectory = Trajectory(
        reply=fenced(program),
        program=program,
        answer=last_words or last.printed.strip(),
        steps=tuple(call.step for call in run.calls),
        stuck=shorten(last.error, LONGEST_OUTPUT),
    )
    example = "" if last.error else _whole_program(steps)
    if not any(step.has_changed for step in steps):
        example = as_program(example)
    evaluator.note(trajectory, Work(run.calls, await run.changes(), run.has_sent, example))
    return trajectory


def turns_of(step: Step, remarks: Sequence[str], lessons: Sequence[Lesson]) -> tuple[Message, Message]:
    response = "\n".join([*remarks, *(f"Important: {lesson.text}" for lesson in lessons)])
    return Message("assistant", fenced(step.program)), Message("user", response)


def _whole_program(steps: Sequence[Step]) -> str:
    """The last step, with the earlier ones that it rests on. Empty if one of those ended in an error."""
    needed: list[Step] = []
    for step in reversed(steps):
        wanted = {name for each in needed for name in names_in(each.program) - names_set(each.program)}
        if not needed or step.has_changed or wanted & names_set(step.program):
            needed.insert(0, step)
    return "" if any(step.output.error for step in needed) else "\n".join(step.program for step in needed)
