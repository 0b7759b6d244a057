"""`auto` in a repository has two more remedies: a batch of small edits, and going on from a near miss."""

from collections.abc import Sequence

from reflexion_tui.agent.actors.one_reply import OneReplyActor, actor_prompt, lessons_sent
from reflexion_tui.agent.client import ModelClient, OutOfTokens, Sampling
from reflexion_tui.agent.strategies.auto import Auto, Remedy
from reflexion_tui.core.model import Message
from reflexion_tui.core.strategy import Attempt, TrialInput
from reflexion_tui.core.trial import Trajectory, Trial
from reflexion_tui.tasks.repo.evaluator import RepoEvaluator
from reflexion_tui.tasks.repo.repair.edit_search import EditSearch

_GO_ON = "With that change, this fails:\n{}\n\nThe old code was right in other cases. Mend this one too."


class RepoAuto(Auto):
    def __init__(self, evaluator: RepoEvaluator, client: ModelClient) -> None:
        super().__init__(evaluator.prompt_spec, client)
        self._evaluator = evaluator
        self._owes_a_plain_trial = False  # sampled as a first trial is, which gives the best reply

    async def first(self) -> TrialInput:
        """In a long file a small edit comes first, since the model would retype a function and break it."""
        search, first = self._evaluator.search(), await super().first()
        if search and search.located and self.client.opens_replies("actor"):
            self._owes_a_plain_trial = True
            return first.but(actor=LineEditActor(self._evaluator, self.client, search))
        return first

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        search, (*earlier, last) = self._evaluator.search(), trials
        if not (search and search.located):
            return await super().reflect(trials)
        # An edit that fails in a new way has often mended the fault, and broken another case.
        known = [self._evaluator.first_failure, *map(_first_failure, earlier)]
        if last.trajectory.answer and not last.trajectory.violation and _first_failure(last) not in known:
            response = _GO_ON.format(last.verdict.feedback)
            turns = (Message("assistant", last.trajectory.reply), Message("user", response))
            return (await super().first()).but(turns=turns)
        if self._owes_a_plain_trial:
            self._owes_a_plain_trial = False
            return await super().first()
        return await super().reflect(trials)

    def aids(self, failure: Trial) -> list[Remedy]:
        aids = super().aids(failure)
        if search := self._evaluator.search():
            actor = LineEditActor(self._evaluator, self.client, search)
            aids.append(
                Remedy(
                    "edit lines",
                    weight=1 if search.located else 10,  # a long file has had its best batch
                    weight_under_a_tag=10,
                    change=lambda trial_input: trial_input.but(actor=actor),
                )
            )
        return aids


def _first_failure(trial: Trial) -> str:
    return trial.verdict.feedback.partition("\n")[0]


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
