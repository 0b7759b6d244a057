from typing import Literal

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
