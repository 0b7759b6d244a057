"""`auto` and `reflexion` for a task with tools: what is recalled for a trial, and what a trial teaches."""

from collections.abc import Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.reflexion import Reflexion
from reflexion_tui.core.example import request_key
from reflexion_tui.core.lesson import Pick, Scope, first_tag
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import shorten, words
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.memory import Memory
from reflexion_tui.tasks.tools.actor import ProgramActor
from reflexion_tui.tasks.tools.evaluator import ToolsEvaluator
from reflexion_tui.tasks.tools.guidance import remarks_on
from reflexion_tui.tasks.tools.prompt import fenced
from reflexion_tui.tools.programs import COLUMNS, form, nearest_examples

_EXAMPLES_SHOWN = 2
_GUIDED_RETRIES = 2
_MOST_OF_A_FORM = 2  # examples whose programs differ only in their texts; the notebook must stay readable
_LONGEST_ATTEMPT = 1500  # characters
_QUOTATION = 4  # words in a row


def keep_example(memory: Memory, scope: Scope, request: str, program: str) -> bool:
    """False if it would add nothing."""
    examples = memory.examples(Task(id=scope.name, prompt=request, tags=(scope.name,)), COLUMNS)
    alike = [each for each in examples if form(each.outputs[0]) == form(program)]
    return (
        bool(program)
        and len(alike) < _MOST_OF_A_FORM
        and memory.keep_solution(scope, request, program, COLUMNS)
    )


class ToolsReflexion(Reflexion):
    def __init__(self, evaluator: ToolsEvaluator, client: ModelClient) -> None:
        super().__init__(evaluator.prompt_spec, client)
        self._evaluator, self._task = evaluator, evaluator.task
        self._drafted: dict[str, Trial] = {}  # by their words, each with the failure that it is about

    async def first(self) -> TrialInput:
        """A reflection may have passed by luck, and would mislead, so another task's waits for a failure."""
        first = await super().first()
        picks = tuple(
            pick
            for pick in first.picks
            if pick.lesson.pinned or not (pick.lesson.learned and pick.lesson.scope.kind == "tag")
        )
        return first.but(picks=picks, worked=self._worked())

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        if self.run.models["reflector"] is not self.run.models["actor"] and len(trials) % 2:
            teacher = ProgramActor(self._evaluator, self.client, "reflector")
            first = self.client.first_temperature("reflector")
            temperature = first if len(trials) == 1 else self.run.settings.retry_temperature
            return (await self.first()).but(actor=teacher, temperature=temperature)
        return (await self.retry(trials)).but(worked=self._worked())

    async def retry(self, trials: Sequence[Trial]) -> TrialInput:
        return await super().reflect(trials)

    async def draft(self, trials: Sequence[Trial], picks: Sequence[Pick]) -> str:
        draft = await super().draft(trials, picks)
        if self._quotes_a_result(draft, trials):
            self.progress.notify(f"Set a draft aside as a copy of a tool's result: {draft}")
            return ""
        return draft

    def observe(self, trial: Trial) -> None:
        if trial.verdict.passed:
            self._save_drafts(trial)
        super().observe(trial)
        for found in self._evaluator.work_of(trial.trajectory).lessons:
            if found.is_sure or trial.verdict.passed:
                lesson = found.lesson(self._task.id, trial.number)
                if self.run.memory.keep_found(lesson, self._task.id):
                    self.announce(lesson.text, saved=True, scope=lesson.scope)

    def settle(self, refuted: bool) -> None:
        super().settle(refuted)
        trial, task = self._observed[-1], self._task
        scope = first_tag(task) or Scope("tag", task.suite)
        program = self._evaluator.work_of(trial.trajectory).example
        if scope.name and keep_example(self.run.memory, scope, task.prompt, program):
            self.progress.notify(f"The program is kept as an example under {scope}.")

    def _write(self, draft: str, failure: Trial) -> None:
        """The reflector has read what the tools gave, so its words are saved only once they have passed."""
        self.run.drafts.hold(self._task, draft, failure)
        self._drafted[draft] = failure
        self.announce(draft, saved=False)

    def _save_drafts(self, passed: Trial) -> None:
        for lesson in passed.lessons:
            if lesson.unsaved and lesson.text in self._drafted:
                self.run.drafts.learn(self._task, lesson.text, self._drafted[lesson.text])

    def _worked(self) -> tuple[tuple[str, str], ...]:
        """The nearest last. A task never sees its own solution."""
        own = request_key([self._task.prompt])
        others = [
            each for each in self.run.memory.examples(self._task, COLUMNS) if request_key(each.inputs) != own
        ]
        nearest = nearest_examples(self._task.prompt, others, _EXAMPLES_SHOWN)
        pinned = [each for each in others if "pinned" in each.marks and each not in nearest]
        self._evaluator.examples = [*nearest, *pinned]
        return tuple((each.text, fenced(each.outputs[0])) for each in (*pinned, *reversed(nearest)))

    def _quotes_a_result(self, draft: str, trials: Sequence[Trial]) -> bool:
        """An address, or a run of words, that neither the task nor the tools' descriptions have."""
        spec, ours = self.task_spec(), words(draft)
        known = " ".join(words(f"{spec.instructions} {spec.statement}"))
        results = " ".join(step.observation for trial in trials for step in trial.trajectory.steps)
        runs = [ours[place : place + _QUOTATION] for place in range(len(ours) - _QUOTATION + 1)]
        runs += [words(each) for each in draft.split() if "@" in each or "/" in each]
        quoted = " ".join(words(results))
        return any((text := " ".join(run)) in quoted and text not in known for run in runs)


class ToolsAuto(ToolsReflexion):
    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        """The examples may be of another kind of request, so the first retries go without them."""
        has_teacher = self.run.models["reflector"] is not self.run.models["actor"]
        if len(trials) > _GUIDED_RETRIES or has_teacher or not self.client.opens_replies("actor"):
            return await super().reflect(trials)
        failed = [self._evaluator.work_of(trial.trajectory).calls for trial in trials]
        plan = self.resampling(trials) if len(trials) > 1 else await self.first()
        return plan.but(worked=(), actor=ProgramActor(self._evaluator, self.client, failed=failed))

    async def retry(self, trials: Sequence[Trial]) -> TrialInput:
        """An attempt is shown only if it ended in an error. A small model copies one that ran."""
        if not (self._evaluator.job or (trials[-1].trajectory.stuck and len(trials) % 2)):
            return await super().retry(trials)
        last = trials[-1]
        calls = self._evaluator.work_of(last.trajectory).calls
        remarks = remarks_on(calls, f"{self._task.prompt} {self._task.context}")
        feedback = "\n".join([last.verdict.feedback, *remarks])
        attempt = shorten(last.trajectory.program, _LONGEST_ATTEMPT)
        return self.resampling(trials).but(picks=self._recall(trials), attempt=attempt, feedback=feedback)
