"""A job with tools. Asking it only proposes changes, and `accept` alone makes them."""

import contextlib
import dataclasses
from collections.abc import Awaitable, Callable, Sequence

from reflexion_tui.agent.context import UserHooks
from reflexion_tui.core import events
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput, Fault, ModelFault
from reflexion_tui.core.example import Example, Mark, request_key, tidy_value
from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.intake import Intake, Material
from reflexion_tui.jobs.stored_examples import TakenRows, stored_examples
from reflexion_tui.jobs.tool_examples import Kept, code_of, with_programs
from reflexion_tui.runtime.answering import JobAnswer, Listener, problem_of
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.schedule import solve_task
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator, ToolsTask
from reflexion_tui.tasks.tools.learning import keep_example
from reflexion_tui.tasks.tools.steps import run_example
from reflexion_tui.tools.derivation.corrections import Correction, Programs, programs_behind
from reflexion_tui.tools.dry_run import DryRun, dry_run
from reflexion_tui.tools.programs import today_in

_UNJUDGED = "Nothing has judged these calls, so read their changes before you accept them."
_ENOUGH_TO_FIX_THE_DAY = 3  # corrections that fit on no other
_FROZEN_AFTER = 90  # days; a folder on which corrections so old still run does not follow the calendar


class ToolJob:
    def __init__(
        self,
        runtime: Runtime,
        job: Job,
        task: ToolsTask | None = None,
        on_correction: Callable[[Example], Awaitable[None]] | None = None,
    ) -> None:
        self._runtime, self._job, self._task, self._on_correction = runtime, job, task, on_correction

    @classmethod
    def of_task(cls, runtime: Runtime, task: ToolsTask) -> "ToolJob":
        """By which a task is corrected. Its examples stand under its first tag, as those of its passes do."""
        if not (name := next(iter(task.tags), task.suite)):
            raise BadInput(f"{task.id} needs a tag, under which its example can be kept")
        return cls(runtime, Job(name=name, tools=task.tools), task)

    def evaluator(self, request: str = "?") -> ToolsEvaluator:
        """Raises if a tool cannot be had."""
        job, runtime = self._job, self._runtime
        if self._task:
            return ToolsEvaluator(self._task.but(prompt=request), runtime.evaluator_context)
        task = ToolsTask(
            id=job.name,
            kind="tools",
            prompt=request,
            tags=(job.name,),
            home=str(runtime.workspace.root),
            tools=job.tools,
            folder=job.folder,
            context=job.instruction,
            command=job.command,
            rubric=job.rubric,
        )
        return ToolsEvaluator(task, runtime.evaluator_context, job.name)

    def dry_run(self) -> contextlib.AbstractAsyncContextManager[DryRun]:
        """In which the operator can do a request by hand. Its calls are then a correction."""
        return dry_run(self.evaluator().toolbox)

    async def answer(self, request: str, listener: Listener, hooks: UserHooks | None = None) -> JobAnswer:
        if not request:
            raise BadInput("the request is empty; give some text to answer")
        hooks, evaluator = hooks or UserHooks(), self.evaluator(request)
        if unfinished := self._interrupted(request):
            return unfinished
        key = request_key([request])
        for known in self._runtime.jobs.examples(self._job):
            if request_key(known.inputs) == key:
                trajectory = await run_example(evaluator, known.outputs[0], listener, hooks)
                if not trajectory.stuck or evaluator.work_of(trajectory).has_sent:
                    proposal, changes = ("", "") if trajectory.stuck else evaluator.propose(trajectory)
                    answer = JobAnswer(known.outputs, "example", 1.0, (known,), problem=trajectory.stuck)
                    return _with_work(answer, trajectory, proposal, changes)
        return await self._by_model(evaluator, listener, hooks)

    async def try_out(self, request: str, code: str, hooks: UserHooks) -> JobAnswer:
        """What a correction's own calls would change. Accepting that keeps no second example."""
        evaluator = self.evaluator(request)
        trajectory = await run_example(evaluator, _unfenced(code), lambda _: None, hooks)
        evaluator.work_of(trajectory).example = ""
        proposal, changes = ("", "") if trajectory.stuck else evaluator.propose(trajectory)
        answer = JobAnswer((trajectory.program,), "example", 1.0, trials=1, problem=trajectory.stuck)
        return _with_work(answer, trajectory, proposal, changes)

    async def teach(self, material: Material, progress: Progress) -> Intake:
        jobs, job = self._runtime.jobs, self._job
        rows = [row.example for row in material.rows]
        answered = {request_key(row.inputs): row for row in rows if all((*row.inputs, *row.outputs))}
        if not answered:
            raise BadInput("no row has both a request and its calls filled in")
        unanswered = sum(not all((*row.inputs, *row.outputs)) for row in rows)
        intake = Intake(job, jobs.files.path(job.name), len(rows), unanswered)
        intake.notices = list(material.assumptions)
        programs = await self._programs(self._new_among(list(answered.values()), intake), progress)
        intake.unusable = [
            one_line(f'"{shorten(each.request, 60)}": {why}') for each, why in programs.unusable.items()
        ]
        if len(programs.unusable) == len(answered):
            raise BadInput(f"no row's calls run with these tools. {intake.unusable[0]}")
        days_off = abs(programs.today - self.evaluator().today).days
        if (
            programs.fitting_only_then >= _ENOUGH_TO_FIX_THE_DAY
            and days_off > _FROZEN_AFTER
            and not today_in(job.instruction)
        ):
            job = job.but(instruction=f"{job.instruction} Today is {programs.today}.".strip())
            intake.notices.append(
                f"{counted(programs.fitting_only_then, 'row')} fit only on {programs.today}, so the job's "
                "instruction now names that day as today. "
                f"To follow the calendar, delete that sentence in {intake.path}."
            )
        jobs.save(job)
        kept = self._keep(programs, f"learn {job.name}", frozenset())
        intake.added = sum("muted" not in each.marks for each in kept.examples)
        intake.job, intake.examples = job.but(shape="tools"), len(jobs.examples(job))
        intake.notices += kept.remarks
        return intake

    async def correct(self, request: str, code: str) -> Kept:
        """`code` is the right calls, or a program. Nothing real is changed."""
        if not (request and code):
            raise BadInput("a correction needs the request, and the right calls or a program")
        programs = await self._programs([Correction(request, _unfenced(code))], lambda *_: None)
        for reason in programs.unusable.values():
            raise BadInput(f"{one_line(reason).rstrip('.')}. Nothing was saved")
        kept = self._keep(programs, f"correct an answer of {self._job.name}", frozenset(["corrected"]))
        if self._on_correction:
            await self._on_correction(kept.examples[0])
        return kept

    def _new_among(self, rows: Sequence[Example], intake: Intake) -> list[Correction]:
        """What the operator has changed or deleted in the notebook stays so."""
        document = self._runtime.jobs.notebook.read()
        stored = {
            request_key(old.inputs): (item, old) for item, old in stored_examples(document, self._job).items()
        }
        taken, new, room = TakenRows(document, self._job.scope), [], self._job.max_examples - len(stored)
        for row in rows:
            item, old = stored.get(request_key(row.inputs), (None, None))
            correction = Correction(row.text, _unfenced(row.outputs[0]))
            if item and old:
                if code_of(item, old) != correction.code and taken.is_untouched(old):
                    new.append(correction)
                elif code_of(item, old) != correction.code:
                    intake.note_other_answer(row)
            elif taken.has(row.inputs):
                intake.deleted += 1
            elif (room := room - 1) < 0:
                intake.left_out += 1
            else:
                new.append(correction)
        return new

    async def _programs(self, corrections: Sequence[Correction], progress: Progress) -> Programs:
        evaluator, known = self.evaluator(), [each.text for each in self._runtime.jobs.examples(self._job)]
        return await programs_behind(corrections, evaluator.toolbox, evaluator.today, known, progress)

    def _keep(self, programs: Programs, label: str, marks: frozenset[Mark]) -> Kept:
        kept = Kept()
        self._runtime.notebook.edit(label, lambda now: with_programs(now, self._job, programs, kept, marks))
        return kept

    def _interrupted(self, request: str) -> JobAnswer | None:
        """Asked again after a kill, it must finish the work and not do it twice."""
        for proposal in self._runtime.evaluator_context.proposals.interrupted():
            if (proposal.job, proposal.request) == (self._job.name, request):
                return JobAnswer(
                    (proposal.program,), "example", 1.0, proposal=proposal.id, changes=proposal.diff
                )
            if proposal.job == self._job.name:
                raise Fault(
                    f"changes that you accepted were cut short; `reflexion apply {proposal.id}` "
                    "finishes them, or with --discard leaves them as they are"
                )
        return None

    async def _by_model(self, evaluator: ToolsEvaluator, listener: Listener, hooks: UserHooks) -> JobAnswer:
        """Nothing is learned until the operator accepts or corrects the answer."""
        heard: list[events.Event] = []

        def hear(event: events.Event) -> None:
            if not isinstance(event, events.Token):
                heard.append(event)
            listener(event)

        await self._runtime.get_model_ready()
        runtime = self._runtime.variant(self._runtime.settings.but(learn=False, strategy="auto"))
        async with runtime.context(None, hooks) as context:  # the answer counts once, not each trial
            finished = await solve_task(context, evaluator, hear)
        problem = problem_of(
            finished, {each.trial: each for each in heard if isinstance(each, events.Judged)}
        )
        if context.halted:
            raise ModelFault(problem)
        attempts = {each.trial: each.trajectory for each in heard if isinstance(each, events.Attempted)}
        trajectory = attempts.get(finished.kept_trial, Trajectory())
        is_judged = finished.solved and bool(self._job.command)
        answer = JobAnswer(
            (trajectory.program,),
            "model",
            0.9 if is_judged else 0.0 if problem else 0.25,
            tuple(evaluator.examples),
            tuple(evaluator.picks),
            finished.trials,
            finished.tokens,
            problem,
            is_error=finished.ended_by == "error",
            doubt="" if is_judged else problem or _UNJUDGED,
        )
        return _with_work(answer, trajectory, finished.proposal, finished.changes)


async def accept(runtime: Runtime, id: str) -> list[str]:
    """Makes a proposal's changes, and teaches its job. Returns remarks for the operator."""
    proposals = runtime.evaluator_context.proposals
    proposal = proposals.get(id)
    remarks = await proposals.apply(id)
    if proposal.job and proposal.state != "applied" and runtime.jobs.files.exists(proposal.job):
        job, memory = runtime.jobs.files.read(proposal.job), runtime.memory()
        for found in proposal.lessons:
            if memory.keep_found(found.lesson(job.name, 1), job.name):
                remarks.append(f"Kept a lesson: {found.text}")
        has_room = job.tools and len(runtime.jobs.examples(job)) < job.max_examples
        if has_room and keep_example(memory, job.scope, proposal.request, proposal.program):
            remarks.append(f"The program is kept as an example under {job.scope}.")
    return remarks


def _with_work(answer: JobAnswer, trajectory: Trajectory, proposal: str, changes: str) -> JobAnswer:
    return dataclasses.replace(
        answer, steps=trajectory.steps, printed=trajectory.answer, proposal=proposal, changes=changes
    )


def _unfenced(code: str) -> str:
    return tidy_value(blocks(code)[0].code if code.startswith("```") else code)
