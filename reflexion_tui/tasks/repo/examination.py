"""A repository's tests as the judge of edits: one run before any change, and one for each edit."""

import re
from collections.abc import Mapping, Sequence

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.tasks.repo.roles import SOURCE_NAME, Roles
from reflexion_tui.tasks.repo.testing.feedback import feedback
from reflexion_tui.tasks.repo.testing.judging import share_passed, shortfall
from reflexion_tui.tasks.repo.testing.results import Outcome
from reflexion_tui.tasks.repo.testing.running import NOT_FOUND, Suite

# A test that is wrongly stopped before the change costs only a poor prompt; after it, a false verdict.
_MARGIN = 3
_LEAST_PATIENCE = 2.0  # seconds


class Examination:
    def __init__(self, suite: Suite, before: Outcome) -> None:
        self._suite, self._limits, self._files = suite, suite.sandbox.limits, set(suite.tree.files)
        self.before = before
        self.failure = feedback(before, self._files)
        self.roles = Roles(suite.tree, suite.command, before)
        self._patience = _MARGIN * max(self._limits.test_seconds, before.slowest)
        self._has_waited_in_full = False
        self._outcomes: dict[frozenset[tuple[str, str]], Outcome] = {}  # by edit

    @classmethod
    async def begin(cls, suite: Suite) -> "Examination":
        """Raises if the command cannot judge a change."""
        examination = cls(suite, await suite.run({}, suite.sandbox.limits.test_seconds))
        if obstacle := examination._obstacle():
            raise Fault(f"`{suite.command.line}` {obstacle}")
        return examination

    async def judge(self, changed: Mapping[str, str]) -> tuple[Verdict, Outcome]:
        edit = frozenset(changed.items())
        if edit not in self._outcomes:
            self._outcomes[edit] = await self._run(changed)
        return self._verdict(self._outcomes[edit], changed), self._outcomes[edit]

    async def glance(self, changed: Mapping[str, str], traced: Sequence[str] = ()) -> Outcome:
        """A run with little patience, for edits of which many will hang. It gives no verdict."""
        return await self._suite.run(changed, _MARGIN * self.before.slowest + _LEAST_PATIENCE, traced)

    def is_a_pass(self, after: Outcome, changed: Mapping[str, str]) -> bool:
        return self._verdict(after, changed).passed

    async def _run(self, changed: Mapping[str, str]) -> Outcome:
        after = await self._suite.run(changed, self._patience)
        if self._may_be_only_slow(after):
            self._has_waited_in_full = True
            after = await self._suite.run(changed, self._limits.command_seconds)
            self._patience = max(self._patience, _MARGIN * after.slowest)
        return after

    def _may_be_only_slow(self, after: Outcome) -> bool:
        """The edit has cured every plain failure, and left only tests that were stopped before it too."""
        stopped = {failure.name for failure in self.before.failures if failure.hangs}
        is_cured = len(stopped) < len(self.before.failures)
        only_those = all(failure.hangs and failure.name in stopped for failure in after.failures)
        return bool(after.failures) and is_cured and only_those and not self._has_waited_in_full

    def _verdict(self, after: Outcome, changed: Mapping[str, str]) -> Verdict:
        if name := self.roles.tampered_with(after, changed):
            return Verdict.of(False, f"The attempt changed {name}, and tests and their files are read-only.")
        if not after.succeeded:
            return Verdict.of(False, feedback(after, self._files), share_passed(self.before, after))
        reason = shortfall(self.before, after, self._suite.command.has_python_runner)
        return Verdict.of(not reason, reason)

    def _obstacle(self) -> str:
        before, gist = self.before, shorten(one_line(self.failure), 200)
        if before.succeeded:
            return "passes before any change, so it cannot judge one; add a failing test"
        if before.status == NOT_FOUND and not before.results:
            return f"cannot run ({gist}); install it or correct the command"
        if before.limit == "timed out" and self._was_making_progress():
            return (
                f"needs more than {self._limits.command_seconds:g} s; "
                "name fewer tests, or raise sandbox.command_seconds"
            )
        return (
            "" if self._reaches_the_code() else f"showed no test running ({gist}); correct it, or set `ran`"
        )

    def _was_making_progress(self) -> bool:
        """Its time went on tests that ended, and not on one that did not."""
        spent = sum(result.seconds for result in self.before.results.values() if not result.hangs)
        return spent > self._limits.command_seconds / 2

    def _reaches_the_code(self) -> bool:
        """A command that is mistyped fails too, but not in the repository's code."""
        before, command = self.before, self._suite.command
        if before.count and not before.results:
            return True
        if any(not result.loading or result.places for result in before.results.values()):
            return True
        sources = (name for name in re.findall(r"[\w./-]+", before.output) if SOURCE_NAME.search(name))
        if any(name.removeprefix("./") in self._files for name in sources):
            return True
        is_eventful = command.named or before.hangs or re.search(r"(?i)\bfail", before.output)
        return bool(is_eventful) and not command.has_python_runner
