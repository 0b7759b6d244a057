"""A repository's tests as the judge of edits: one run before any change, and one for each edit."""

import asyncio
import dataclasses
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Verdict
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.helpers import Function, emptied
from reflexion_tui.tasks.repo.roles import SOURCE_NAME, Roles
from reflexion_tui.tasks.repo.testing.command import is_shell
from reflexion_tui.tasks.repo.testing.denials import denial_in, named
from reflexion_tui.tasks.repo.testing.feedback import feedback, places_in
from reflexion_tui.tasks.repo.testing.results import Outcome
from reflexion_tui.tasks.repo.testing.running import NOT_FOUND, Suite
from reflexion_tui.tasks.repo.testing.shortfalls import (
    TRIPWIRE,
    cut_short,
    share_passed,
    shortfall,
    with_exits_spoiled,
    with_tripwire,
)

# A test that is wrongly stopped before the change costs only a poor prompt; after it, a false verdict.
_MARGIN = 3
_LEAST_PATIENCE = 2.0  # seconds
_MOST_TRIPWIRES = 3  # each costs a run
_SLOW_SUITE = 3.0  # seconds; a quicker one is always run whole
_MOST_RUN_FIRST = 50  # tests
_REPORTING_RUNNERS = {"jest", "vitest", "mocha"}
_CHANGED_A_CHECK = (
    "The attempt changed `{}`, which is one of the checks, since the tests pass when it does nothing. "
    "Checks are read-only."
)
_CUT_SHORT = "The code ended the program before {} had run to the end. It must return, and not exit."


class Examination:
    def __init__(self, suite: Suite, before: Outcome) -> None:
        self._suite, self._limits, self._files = suite, suite.sandbox.limits, set(suite.tree.files)
        self.tree, self.before = suite.tree, before
        self.failure = feedback(before, self._files)
        self.roles = Roles(suite.tree, suite.command, before)
        self.editable: Collection[str] = ()
        self._patience = _MARGIN * max(self._limits.test_seconds, before.slowest)
        self._has_waited_in_full = False
        self._outcomes: dict[frozenset[tuple[str, str]], Outcome] = {}  # by edit
        self._traces: dict[frozenset[tuple[str, str]], Outcome] = {}
        self._run_first: list[str] = []  # the tests that an edit must mend before the others are run

    @classmethod
    async def begin(cls, suite: Suite) -> "Examination":
        """Raises if the command cannot judge a change."""
        examination = cls(suite, await suite.run({}, suite.sandbox.limits.test_seconds))
        if obstacle := examination._obstacle():
            raise Fault(f"`{suite.command.line}` {obstacle}")
        await examination._choose_tests_to_run_first()
        return examination

    @property
    def can_trace(self) -> bool:
        """Only Python tests that get as far as running can show their lines."""
        files = (file for each in self.before.failures if not each.loading for file in each.files or ["?.py"])
        return any(file.endswith(".py") for file in files)

    async def choose_files(self, task: str, named: Sequence[str], query: str) -> list[str]:
        """Those that may change. One that turns out to hold the failing check makes room for another."""
        examined: set[str] = set()
        while True:
            self.editable = await asyncio.to_thread(self.roles.editable, task, named, query)
            if examined.issuperset(self.editable):
                return list(self.editable)
            for file in sorted(set(self.editable) - examined):
                examined.add(file)
                for chain in list(self.roles.suspects(file)):
                    is_involved = not self.before.results or any(
                        each.name in query or each.file in query for each in chain
                    )
                    if is_involved and await self._only_check(chain, {}, self.before):
                        self.roles.note_checks(chain)

    async def judge(self, changed: Mapping[str, str]) -> tuple[Verdict, Outcome]:
        after = await self._outcome(changed)
        verdict = self._verdict(after, changed)
        flaw = await self._flaw_of_pass(changed, after) if verdict.passed else ""
        return Verdict.of(False, flaw) if flaw else verdict, after

    async def glance(self, changed: Mapping[str, str]) -> Outcome:
        """A run with little patience, for edits of which many will hang. It gives no verdict."""
        return await self._run_failing_first(changed, self._little_patience)

    async def trace(self, changed: Mapping[str, str]) -> Outcome:
        """With the lines that each test ran. It leaves out one that tracing breaks, as by keeping objects."""
        edit = frozenset(changed.items())
        if edit not in self._traces:
            traced = await self._suite.run(changed, self._little_patience, True, self.before)
            broken = {each.name for each in traced.failures} & {each.name for each in self.before.passes}
            results = {name: each for name, each in traced.results.items() if name not in broken}
            self._traces = {edit: dataclasses.replace(traced, results=results)}
        return self._traces[edit]

    def is_a_pass(self, after: Outcome, changed: Mapping[str, str]) -> bool:
        return self._verdict(after, changed).passed

    @property
    def _little_patience(self) -> float:
        return _MARGIN * self.before.slowest + _LEAST_PATIENCE

    def _stored(self, name: str) -> Source:
        return Source(name, self.tree.peek(name))

    async def _choose_tests_to_run_first(self) -> None:
        """The failing ones, if they fail in the same way without the others."""
        before, names = self.before, [each.name for each in self.before.failures]
        is_worth_it = before.seconds > _SLOW_SUITE and before.passes and len(names) <= _MOST_RUN_FIRST
        if is_worth_it and self.can_trace and not before.has_a_hang:
            alone = await self._suite.run({}, self._patience, before=before, only=names)
            if not alone.passes and feedback(alone, self._files) == self.failure:
                self._run_first = names

    async def _run_failing_first(self, changed: Mapping[str, str], patience: float) -> Outcome:
        """If the edit mends none of them, the other tests are taken to end as they did before."""
        if self._run_first:
            alone = await self._suite.run(changed, patience, before=self.before, only=self._run_first)
            if {each.name for each in alone.failures} == set(self._run_first):
                return dataclasses.replace(alone, results={**self.before.results, **alone.results})
        return await self._suite.run(changed, patience, before=self.before)

    async def _outcome(self, changed: Mapping[str, str]) -> Outcome:
        edit = frozenset(changed.items())
        if edit not in self._outcomes:
            self._outcomes[edit] = await self._run(changed)
        return self._outcomes[edit]

    async def _flaw_of_pass(self, changed: Mapping[str, str], after: Outcome) -> str:
        """Control runs show whether a pass rests on an exit, on a gutted check or on one that is missed."""
        control = self._with_exits_spoiled(changed, after)
        if control != changed and not (await self._outcome(control)).succeeded:
            return _CUT_SHORT.format("the tests")
        for file, text in changed.items():
            if name := self.roles.gutted_check(Source(file, text)):
                return _CHANGED_A_CHECK.format(name)
            for chain in self.roles.suspects(file, text):
                if await self._only_check(chain, changed, after):
                    return _CHANGED_A_CHECK.format(chain[0].name)
        return await self._missed_check(changed, after)

    async def _missed_check(self, changed: Mapping[str, str], after: Outcome) -> str:
        """A runner's results show that a check ran, unless an exit ended it in a process of its own."""
        adds_an_exit = any(
            with_exits_spoiled(self._stored(name), Source(name, text)).text != text
            for name, text in changed.items()
        )
        if after.results and not adds_an_exit:
            return ""
        for file, check in itertools.islice(self._failed_checks(), _MOST_TRIPWIRES):
            text = changed.get(file, self.tree.peek(file))
            if (wired := text.replace(check, with_tripwire(check, adds_an_exit))) == text:
                continue
            tripped = await self._outcome({**changed, file: wired})
            if tripped.succeeded and TRIPWIRE not in tripped.output:
                return f"`{shorten(check, 80)}` no longer runs to its end, and must pass."
        return ""

    def _failed_checks(self) -> Iterator[tuple[str, str]]:
        """The file and the text of each line of a check that the first run's output points at."""
        for place in places_in(self.before.output, self._files):
            for text in self._stored(place.file).texts[place.line - 1 : place.line]:
                if self.roles.is_check(place.file) or ">>> " in text:
                    yield place.file, text.strip()

    async def _only_check(self, chain: Sequence[Function], changed: Mapping[str, str], base: Outcome) -> bool:
        """Whether the tests do at least as well as in `base` without each of these functions."""
        passing = {each.name for each in base.passes}
        for file, definition in chain:
            source = Source(file, changed.get(file, self.tree.peek(file)))
            for control in emptied(source, definition.name):
                without = await self._outcome({**changed, file: control.text})
                if without.succeeded or (
                    not base.succeeded and passing < {each.name for each in without.passes}
                ):
                    break
            else:
                return False
        return True

    def _with_exits_spoiled(self, changed: Mapping[str, str], after: Outcome) -> dict[str, str]:
        """In the files whose exits no witness could tell from those of a check. A subshell has no witness."""
        witnessed = {each.language for each in after.endings} - {"bash"}
        spoiled = dict(changed)
        for name, text in changed.items():
            new = Source(name, text)
            language = "javascript" if re.search(r"\.[cm]?[jt]sx?$", name) else new.language
            if name in self.roles.tests or (language not in witnessed and self.roles.shares_a_process(name)):
                spoiled[name] = with_exits_spoiled(self._stored(name), new).text
        return spoiled

    async def _run(self, changed: Mapping[str, str]) -> Outcome:
        after = await self._run_failing_first(changed, self._patience)
        if self._may_be_only_slow(after):
            self._has_waited_in_full = True
            after = await self._suite.run(changed, self._limits.command_seconds, before=self.before)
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
        # A shell does not tell who called the function that exits.
        blamed = {*changed, *(name for name in self.editable if is_shell(name, self.tree.peek(name)))}
        if not reason and (check := cut_short(self.before, after, self.roles.is_check, blamed)):
            reason = _CUT_SHORT.format(f"`{check}`")
        return Verdict.of(not reason, reason)

    def _obstacle(self) -> str:
        before, gist = self.before, shorten(one_line(self.failure), 200)
        if before.set_aside and not before.failures:
            advice = "add a failing test that needs none of it" if before.succeeded else "leave them out"
            return f"fails only where the sandbox refuses something: {named(before.set_aside)}; {advice}"
        if (
            not before.failures
            and not before.succeeded
            and (denial := denial_in(self.failure.partition("\n")[0]))
        ):
            return f"fails since the sandbox refuses it something ({denial}); leave that check out"
        if before.succeeded:
            return "passes before any change, so it cannot judge one; add a failing test"
        if before.status == NOT_FOUND and not before.results:
            return f"cannot run ({gist}); install it or correct the command"
        if before.limit == "timed out" and self._was_making_progress():
            return (
                f"needs more than {self._limits.command_seconds:g} s; "
                "name fewer tests, or raise sandbox.command_seconds"
            )
        return "" if self._reaches_the_code() else f"showed no test running ({gist}); correct it"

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
        words = re.findall(r"[\w./-]+", before.output)
        sources = (name for name in words if SOURCE_NAME.search(name) and ".config." not in name)
        if any(name.removeprefix("./") in self._files for name in sources):
            return True
        has_loaded_it = any(each.began and each.language == "python" for each in before.endings)
        has_failed = re.search(r"(?i)\b(?:fail|assert)", before.output)
        is_eventful = command.named or before.hangs or has_loaded_it or has_failed
        return bool(is_eventful) and not (command.has_python_runner or command.words & _REPORTING_RUNNERS)
