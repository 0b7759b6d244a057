"""`auto` in a repository has one more remedy: a batch of small edits, in place of one reply."""

from reflexion_tui.actors.one_reply import OneReplyActor
from reflexion_tui.actors.prompt import actor_prompt, lessons_sent
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.trajectory import Trajectory, Trial
from reflexion_tui.engine.caller import Caller, OutOfTokens, Sampling
from reflexion_tui.strategies.auto import Auto
from reflexion_tui.strategies.remedies import Remedy
from reflexion_tui.tasks.repo.evaluator import RepoEvaluator
from reflexion_tui.tasks.repo.repair.workbench import Workbench


class RepoAuto(Auto):
    def __init__(self, evaluator: RepoEvaluator, caller: Caller) -> None:
        super().__init__(evaluator.brief, caller)
        self._evaluator = evaluator

    def aids(self, failure: Trial) -> list[Remedy]:
        aids = super().aids(failure)
        if workbench := self._evaluator.workbench():
            actor = LineEditActor(self._evaluator, self.caller, workbench)
            aids.append(
                Remedy(
                    "edit lines",
                    presumed=10,
                    presumed_under_a_tag=10,
                    change=lambda plan: plan.but(actor=actor),
                )
            )
        return aids


class LineEditActor(OneReplyActor):
    """With no line left to ask about, it answers in one reply."""

    def __init__(self, evaluator: RepoEvaluator, caller: Caller, workbench: Workbench) -> None:
        super().__init__(evaluator, caller)
        self._workbench = workbench

    async def act(self, plan: Plan) -> Attempt:
        caller, workbench = self._caller, self._workbench
        with caller.working("finding the lines that the failing tests run"):
            batch = await workbench.next_batch(caller.opens_replies("actor"))
        if not batch:
            return await super().act(plan)
        for number, (brief, request) in enumerate(batch.items()):
            prompt = actor_prompt(brief, plan, caller.run.templates)
            # Each request differs, so none needs sampling to give something new.
            sampling = Sampling(caller.first_temperature(), caller.progress.seed(number), request.likely())
            try:
                reply = await caller.call("actor", prompt, brief, sampling)
            except OutOfTokens:
                if not number:
                    raise
                break
            with caller.working("trying small edits on your tests"):
                if await workbench.try_out(request, reply):
                    break
        caller.notify(workbench.summary())
        edit = workbench.best_edit()
        trajectory = Trajectory(reply=edit, answer=self._evaluator.extract(edit))
        return Attempt(trajectory, lessons_sent(plan, prompt))
