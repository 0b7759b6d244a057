from dataclasses import dataclass

from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.schema import Value
from reflexion_tui.core.verdict import Verdict


class Step(Value):
    thought: str
    action: str
    observation: str


class Trajectory(Value):
    """What the actor did in one trial. A thinking model's reasoning is never part of it."""

    reply: str = ""
    answer: str = ""  # what is judged: code, a short answer, a diff
    steps: tuple[Step, ...] = ()
    won: bool = False
    reward: float = 0.0
    stuck: str = ""  # why the trial was ended for the actor
    violation: str = ""  # how the reply breaks its constraint

    @property
    def transcript(self) -> str:
        if not self.steps:
            return self.answer if "```" in self.reply or "\n" in self.answer else self.reply or self.answer
        return "\n".join(f"Action: {step.action}\nObservation: {step.observation}" for step in self.steps)


@dataclass(frozen=True)
class Trial:
    number: int
    lessons: tuple[Lesson, ...]
    trajectory: Trajectory
    verdict: Verdict
