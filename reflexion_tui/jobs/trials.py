"""One request as a task for the loop: the evaluator checks what it can, and a failed answer is retried."""

from collections.abc import Callable, Sequence

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.example import Values
from reflexion_tui.core.plan import Plan
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trajectory import Trajectory, Trial
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.engine.caller import Caller
from reflexion_tui.jobs.knowledge import Advice
from reflexion_tui.jobs.shapes.base import Guess, Shape
from reflexion_tui.strategies.feedback import Feedback

_LONGEST_WORKED_REQUEST = 1200  # characters; its answer is what an example teaches


class RequestEvaluator(Evaluator):
    signal = "the job's checks"

    def __init__(self, shape: Shape, inputs: Values, guess: Guess, judges: Evaluator | None) -> None:
        """`judges` holds the job's command and rubric, if it has any."""
        self.task = Task(id=shape.job.name, prompt=shape.request(inputs))
        self._shape, self._inputs, self._guess, self._judges = shape, inputs, guess, judges

    def brief(self) -> Brief:
        return self._shape.brief(self._inputs, self._guess)

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        outputs = self._shape.read(trajectory.answer)
        verdict = await self._shape.check(self._inputs, outputs, self._guess)
        if verdict.passed and self._judges:
            return await self._judges.evaluate(Trajectory(answer=self._shape.reply_for(outputs)), services)
        return verdict


class WithAdvice(Feedback):
    """Every trial gets the same examples and lessons, and a retry also sees what failed."""

    def __init__(self, task_brief: Callable[[], Brief], caller: Caller, plan: Plan) -> None:
        super().__init__(task_brief, caller)
        self._plan = plan

    async def first(self) -> Plan:
        return self._plan.but(temperature=self.caller.first_temperature())

    async def reflect(self, trials: Sequence[Trial]) -> Plan:
        return (await super().reflect(trials)).but(picks=self._plan.picks, worked=self._plan.worked)


def plan_of(shape: Shape, advice: Advice) -> Plan:
    worked = (
        (shorten(shape.request(example.inputs), _LONGEST_WORKED_REQUEST), shape.reply_for(example.outputs))
        for example in reversed(advice.guess.shown)
    )
    return Plan(advice.picks, worked=tuple(worked))
