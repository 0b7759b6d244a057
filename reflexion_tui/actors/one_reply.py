"""The actor that answers in one reply."""

from reflexion_tui.actors.prompt import actor_prompt, lessons_sent
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.engine.caller import Caller, Sampling


class OneReplyActor:
    def __init__(self, evaluator: Evaluator, caller: Caller) -> None:
        self._evaluator, self._caller = evaluator, caller

    async def act(self, plan: Plan) -> Attempt:
        brief = self._evaluator.brief()
        prompt = actor_prompt(brief, plan, self._caller.run.templates)
        sampling = Sampling(plan.temperature, self._caller.progress.seed(), likely=plan.likely)
        reply = await self._caller.call("actor", prompt, brief, sampling)
        if brief.constraint and (violation := brief.constraint.violation(reply)):
            trajectory = Trajectory(reply=reply, answer=reply.strip(), violation=violation)
        else:
            trajectory = Trajectory(reply=reply, answer=self._evaluator.extract(reply))
        return Attempt(trajectory, lessons_sent(plan, prompt))
