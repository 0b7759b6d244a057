"""The actor that answers in one reply."""

from reflexion_tui.actors.prompt import actor_prompt, lessons_sent
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.plan import Attempt, Plan
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.engine.caller import Caller, Sampling

_CUT_OFF = "The reply was cut off at its limit of tokens, within the answer. It must be shorter."


class OneReplyActor:
    def __init__(self, evaluator: Evaluator, caller: Caller) -> None:
        self._evaluator, self._caller = evaluator, caller

    async def act(self, plan: Plan) -> Attempt:
        brief = self._evaluator.brief()
        prompt = actor_prompt(brief, plan, self._caller.run.templates)
        sampling = Sampling(plan.temperature, self._caller.progress.seed(), likely=plan.likely)
        answer = await self._caller.reply("actor", prompt, brief, sampling)
        reply = answer.text
        if brief.constraint and (violation := brief.constraint.violation(reply)):
            trajectory = Trajectory(reply=reply, answer=reply.strip(), violation=violation)
        else:
            trajectory = Trajectory(reply=reply, answer=self._evaluator.extract(reply))
            loses_some = brief.needs_whole_reply or _runs_to_the_end(trajectory)
            if answer.cut_short and not brief.may_be_cut and loses_some:
                trajectory = trajectory.but(violation=_CUT_OFF)
        return Attempt(trajectory, lessons_sent(plan, prompt))


def _runs_to_the_end(trajectory: Trajectory) -> bool:
    last_line = trajectory.answer.strip().rpartition("\n")[2]
    return bool(last_line) and trajectory.reply.rstrip().endswith(last_line)
