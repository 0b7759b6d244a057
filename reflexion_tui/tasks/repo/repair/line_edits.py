"""`auto` in a repository has one more remedy: a batch of small edits, in place of one reply."""

from reflexion_tui.agent.actors.one_reply import OneReplyActor, actor_prompt, lessons_sent
from reflexion_tui.agent.client import ModelClient, OutOfTokens, Sampling
from reflexion_tui.agent.strategies.auto import Auto, Remedy
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.trial import Trajectory, Trial
from reflexion_tui.tasks.repo.evaluator import RepoEvaluator
from reflexion_tui.tasks.repo.repair.edit_search import EditSearch


class RepoAuto(Auto):
    def __init__(self, evaluator: RepoEvaluator, client: ModelClient) -> None:
        super().__init__(evaluator.prompt_spec, client)
        self._evaluator = evaluator

    async def first(self) -> TrialInput:
        """In a long file a small edit comes first, since the model would retype a function and break it."""
        search, first = self._evaluator.search(), await super().first()
        if search and search.located and self.client.opens_replies("actor"):
            return first.but(actor=LineEditActor(self._evaluator, self.client, search))
        return first

    def aids(self, failure: Trial) -> list[Remedy]:
        aids = super().aids(failure)
        if search := self._evaluator.search():
            actor = LineEditActor(self._evaluator, self.client, search)
            aids.append(
                Remedy(
                    "edit lines",
                    weight=10,
                    weight_under_a_tag=10,
                    change=lambda trial_input: trial_input.but(actor=actor),
                )
            )
        return aids


class LineEditActor(OneReplyActor):
    """With no line left to ask about, it answers in one reply."""

    def __init__(self, evaluator: RepoEvaluator, client: ModelClient, search: EditSearch) -> None:
        super().__init__(evaluator, client)
        self._search = search

    async def act(self, trial_input: TrialInput) -> Attempt:
        client, search = self._client, self._search
        with client.working("finding the lines that the failing tests run"):
            batch = await search.next_batch(client.opens_replies("actor"))
        if not batch:
            return await super().act(trial_input)
        for number, (spec, request) in enumerate(batch.items()):
            prompt = actor_prompt(spec, trial_input, client.run.templates)
            # Each request differs, so none needs sampling to give something new.
            sampling = Sampling(client.first_temperature(), client.progress.seed(number), request.likely())
            try:
                reply = await client.call("actor", prompt, spec, sampling)
            except OutOfTokens:
                if not number:
                    raise
                break
            with client.working(f"trying small edits on your tests, {number + 1} of {len(batch)}"):
                if await search.try_out(request, reply):
                    break
        client.notify(search.summary())
        edit = search.best_edit()
        trajectory = Trajectory(reply=edit, answer=self._evaluator.extract(edit))
        return Attempt(trajectory, lessons_sent(trial_input, prompt))
