"""Open tasks: any text, judged by the task's evaluators."""

import re
from collections.abc import Mapping

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.harness import Brief, Harness, Services
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.tasks.evaluators import Evaluator, all_of

_REQUIREMENT = re.compile(r".{0,100}\b(must|should)\b.{1,150}")


class OpenHarness(Harness):
    def __init__(self, task: Task, evaluators: Mapping[str, Evaluator]) -> None:
        if not evaluators:
            raise BadInput(f"nothing judges {task.id}; give it tests, an answer, a rubric or a command")
        self.task, self._evaluators = task, list(evaluators.values())
        self.signal = ", ".join(evaluators)

    def brief(self) -> Brief:
        instructions = "Do the task. Reply with the result alone."
        return Brief(instructions, self.task.prompt.strip(), rule_opening="The answer must")

    async def judge(self, trajectory: Trajectory, services: Services) -> Verdict:
        verdict = await all_of(self._evaluators, trajectory, services)
        # Feedback that is put as a requirement is a draft lesson as it stands.
        is_rule = not verdict.passed and not verdict.opinion and _REQUIREMENT.fullmatch(verdict.feedback)
        return verdict.but(rules=(verdict.feedback,)) if is_rule else verdict
