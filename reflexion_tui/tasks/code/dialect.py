"""What a code task needs from its language."""

from collections.abc import Sequence
from typing import Protocol

from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Check, Verdict
from reflexion_tui.tasks.code.diagnosis import RAISE, diagnoses

_FAILURES_SHOWN = 2
LONGEST_SHOWN = 160  # characters of a call or a value; a longer one is shortened, and so is no example
NOT_RUN = "not run"


class Dialect(Protocol):
    name: str
    entry_point: str
    opening: str  # of the solution, where the prompt fixes it
    assertion: str

    def extract(self, reply: str) -> str: ...

    def example(self, call: str, value: str) -> str: ...

    async def usable(self, tests: Sequence[str]) -> list[str]:
        """Those that are well formed and use the solution."""

    async def check(self, code: str, tests: Sequence[str]) -> list[Check]:
        """One result for each test."""


def verdict_of(checks: Sequence[Check], diagnose: bool = True) -> Verdict:
    passes = sum(check.passed for check in checks)
    failures = [check for check in checks if not check.passed and check.detail != NOT_RUN]
    details = list(dict.fromkeys(check.detail for check in failures))
    found = diagnoses(checks) if diagnose else ()
    lines = [
        *(shorten(detail, 900) for detail in details[:_FAILURES_SHOWN]),
        *(f"What differs: {rule}" for rule in found[:1]),
    ]
    verdict = Verdict.of(0 < passes == len(checks), "\n".join(lines), passes / max(len(checks), 1))
    return verdict.but(checks=tuple(checks), rules=found, examples=_examples(failures))


def _examples(failures: Sequence[Check]) -> tuple[str, ...]:
    """One failure is always held back: shown them all, a model may answer just those calls."""
    by_call = {check.call or check.name: check for check in failures}
    stated = (
        f"{check.call} must {'' if check.expected.startswith(RAISE) else 'return '}{check.expected}."
        for check in list(by_call.values())[:-1]
        if check.expected and len(check.call + check.expected) < LONGEST_SHOWN
    )
    return tuple(dict.fromkeys(stated))[:_FAILURES_SHOWN]
