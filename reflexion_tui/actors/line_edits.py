"""The actor that answers in one reply or, where the plan asks for it, with a batch of small edits."""

from collections.abc import Sequence

from reflexion_tui.actors.one_reply import OneReplyActor
from reflexion_tui.actors.prompt import actor_prompt, lessons_sent
from reflexion_tui.core.brief import Brief
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.workbench import Workbench
from reflexion_tui.engine.caller import OutOfTokens, Sampling


class LineEditActor(OneReplyActor):
    async def act(self, plan: Plan) -> Attempt:
        if plan.line_edits and (workbench := self._evaluator.workbench()):
            with self._caller.working("finding the lines that the failing tests run"):
                batch = await workbench.next_batch(self._caller.opens_replies("actor"))
            if batch:
                return await self._try_batch(workbench, batch, plan)
        return await super().act(plan)

    async def _try_batch(self, workbench: Workbench, batch: Sequence[Brief], plan: Plan) -> Attempt:
        caller = self._caller
        for number, request in enumerate(batch):
            prompt = actor_prompt(request, plan, caller.run.templates)
            # Each request differs, so none needs sampling to give something new.
            sampling = Sampling(caller.first_temperature(), caller.progress.seed(number), request.likely)
            try:
                reply = await caller.call("actor", prompt, request, sampling)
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
