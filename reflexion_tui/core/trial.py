"""One trial: what it sees, what the actor does, and how that is judged."""

from dataclasses import dataclass
from typing import Literal

from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.schema import Value

Status = Literal["pass", "fail", "error"]
SYMBOLS: dict[Status, str] = {"pass": "✓", "fail": "✗", "error": "!"}


class Check(Value):
    """The result of one test."""

    name: str
    passed: bool
    detail: str = ""
    call: str = ""
    inputs: tuple[str, ...] = ()
    expected: str = ""
    got: str = ""


class Verdict(Value):
    status: Status
    score: float = 0.0
    feedback: str = ""
    checks: tuple[Check, ...] = ()
    opinion: bool = False  # a model said so, and nothing was executed or matched
    rules: tuple[str, ...] = ()  # requirements that would explain the failure
    examples: tuple[str, ...] = ()  # failed tests, each put as what one call must do
    answer: str = ""  # what passed, where the evaluator has pared the attempt down
    is_last: bool = False  # the trial did what cannot be taken back, so no other may follow

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @classmethod
    def of(cls, passed: bool, feedback: str = "", score: float | None = None) -> "Verdict":
        return cls(
            status="pass" if passed else "fail",
            score=float(passed) if score is None else score,
            feedback=feedback,
        )


class Step(Value):
    thought: str
    action: str
    observation: str


class Trajectory(Value):
    """What the actor did in one trial. A thinking model's reasoning is never part of it."""

    reply: str = ""
    answer: str = ""  # what is judged: code, a short answer, a diff
    program: str = ""  # that made the steps, which are calls of tools
    steps: tuple[Step, ...] = ()
    opening: str = ""  # what the environment said before the first step
    won: bool = False
    reward: float = 0.0
    stuck: str = ""  # why the trial was ended for the actor
    violation: str = ""  # how the reply breaks its constraint

    @property
    def transcript(self) -> str:
        if self.program:
            calls = (f"{step.action} gave: {step.observation}" for step in self.steps)
            return "\n".join([self.reply, *calls, self.answer]).strip()
        if not self.steps:
            return self.answer if "```" in self.reply or "\n" in self.answer else self.reply or self.answer
        return "\n".join(f"Action: {step.action}\nObservation: {step.observation}" for step in self.steps)


@dataclass(frozen=True)
class Trial:
    number: int
    lessons: tuple[Lesson, ...]
    trajectory: Trajectory
    verdict: Verdict
