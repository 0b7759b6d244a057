"""`auto` in a repository has more remedies: batches of small edits, in place of one reply."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from reflexion_tui.agent.actors.one_reply import OneReplyActor, actor_prompt, lessons_sent
from reflexion_tui.agent.client import ModelClient, OutOfTokens, Sampling
from reflexion_tui.agent.strategies.auto import Auto, Remedy
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.strategy import Actor, Attempt, TrialInput
from reflexion_tui.core.trial import Trajectory, Trial
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.evaluator import RepoEvaluator
from reflexion_tui.tasks.repo.repair.edit_search import EditSearch


class _Request(NamedTuple):
    spec: PromptSpec
    likely: str
    edits: Callable[[str], Iterable[tuple[Source, Change]]]  # that a reply offers


class RepoAuto(Auto):
    def __init__(self, evaluator: RepoEvaluator, client: ModelClient) -> None:
        super().__init__(evaluator.prompt_spec, client)
        self._evaluator = evaluator

    async def first(self) -> TrialInput:
        """In a long file a small edit comes first, since the model would retype a function and break it."""
        first = await super().first()
        if (search := self._evaluator.search()) and self._can_plan(search):
            return first.but(actor=PlannedEditActor(self._evaluator, self.client, search))
        return first

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        search = self._evaluator.search()
        if search and search.has_a_lead and self._can_plan(search):
            return await self.first()
        return await super().reflect(trials)

    def aids(self, failure: Trial) -> list[Remedy]:
        aids = super().aids(failure)
        if search := self._evaluator.search():
            can_plan = self._can_plan(search)
            if can_plan:
                aids.append(_by("plan an edit", 10, PlannedEditActor(self._evaluator, self.client, search)))
            line_editor = LineEditActor(self._evaluator, self.client, search)
            aids.append(_by("edit lines", 3 if can_plan else 10, line_editor))
        return aids

    def _can_plan(self, search: EditSearch) -> bool:
        return bool(search.located) and self.client.opens_replies("actor")


def _by(name: str, weight: int, actor: Actor) -> Remedy:
    return Remedy(name, weight, weight, change=lambda trial_input: trial_input.but(actor=actor))


class _BatchActor(OneReplyActor):
    """With nothing to ask about, it answers in one reply."""

    def __init__(self, evaluator: RepoEvaluator, client: ModelClient, search: EditSearch) -> None:
        super().__init__(evaluator, client)
        self._search = search
        self._lessons: tuple[Lesson, ...] = ()  # that were sent

    async def _ask(self, spec: PromptSpec, trial_input: TrialInput, sampling: Sampling) -> str:
        prompt = actor_prompt(spec, trial_input, self._client.run.templates)
        reply = await self._client.call("actor", prompt, spec, sampling)
        self._lessons = lessons_sent(trial_input, prompt)
        return reply

    async def _work_through(
        self, batch: Sequence[_Request], trial_input: TrialInput, temperature: float
    ) -> Attempt:
        client, search = self._client, self._search
        for number, (spec, likely, edits) in enumerate(batch):
            try:
                reply = await self._ask(
                    spec, trial_input, Sampling(temperature, client.progress.seed(number), likely)
                )
            except OutOfTokens:
                if not number:
                    raise
                break
            with client.working(f"trying small edits on your tests, {number + 1} of {len(batch)}"):
                if await search.try_out(edits(reply)):
                    break
        client.notify(search.summary())
        edit = search.best_edit()
        return Attempt(Trajectory(reply=edit, answer=self._evaluator.extract(edit)), self._lessons)


class LineEditActor(_BatchActor):
    async def act(self, trial_input: TrialInput) -> Attempt:
        client = self._client
        with client.working("finding the lines that the failing tests run"):
            requests = await self._search.next_batch(client.opens_replies("actor"))
        if not requests:
            return await super().act(trial_input)
        batch = [_Request(spec, request.likely(), request.edits) for spec, request in requests.items()]
        # Each request differs, so none needs sampling to give something new.
        return await self._work_through(batch, trial_input, client.first_temperature())


class PlannedEditActor(_BatchActor):
    async def act(self, trial_input: TrialInput) -> Attempt:
        client = self._client
        if not (planning := self._search.next_planning()):
            return await super().act(trial_input)
        # Batches that found nothing look like copies, for which `auto` would sample ever hotter.
        temperature = min(trial_input.temperature, client.run.settings.retry_temperature)
        spec = planning.prompt_spec(self._search.goal)
        plan = await self._ask(spec, trial_input, Sampling(temperature, client.progress.seed()))
        batch = [_Request(each, "", planning.edits) for each in planning.requests(spec, plan)]
        return await self._work_through(batch, trial_input, temperature)
