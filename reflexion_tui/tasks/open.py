"""Open tasks: any text, judged by the task's judges."""

import re
from collections.abc import Mapping

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.tasks.judges import Judge, all_of

_REQUIREMENT = re.compile(r".{0,100}\b(must|should)\b.{1,150}")


class OpenEvaluator(Evaluator):
    def __init__(self, task: Task, judges: Mapping[str, Judge]) -> None:
        if not judges:
            raise BadInput(f"nothing judges {task.id}; give it tests, an answer, a rubric or a command")
        self.task, self._judges = task, list(judges.values())
        self.signal = ", ".join(judges)

    def prompt_spec(self) -> PromptSpec:
        instructions = "Do the task. Reply with the result alone."
        return PromptSpec(instructions, self.task.prompt.strip(), rule_opening="The answer must")

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        verdict = await all_of(self._judges, trajectory, services)
        # Feedback that is put as a requirement is a draft lesson as it stands.
        is_rule = not verdict.passed and not verdict.opinion and _REQUIREMENT.fullmatch(verdict.feedback)
        return verdict.but(rules=(verdict.feedback,)) if is_rule else verdict
