"""The search for a small edit: a batch of suspects at a time, with the tests choosing among the edits."""

import ast
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import counted
from reflexion_tui.tasks.repo.diffs import diff_of
from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.examination import Examination
from reflexion_tui.tasks.repo.locating import Located, relocated, shown_test
from reflexion_tui.tasks.repo.repair.plans import Planning
from reflexion_tui.tasks.repo.repair.requests import Alternatives, Rewrite
from reflexion_tui.tasks.repo.repair.suspects import Suspect, module_of, suspects, untested
from reflexion_tui.tasks.repo.testing.feedback import feedback, gist
from reflexion_tui.tasks.repo.testing.results import Outcome

_SUSPECTS_IN_A_BATCH = 3
_MOST_RUNS_FOR_A_REPLY = 6


class _Edit(NamedTuple):
    changed: Mapping[str, str]  # texts by file
    outcome: Outcome
    changes: tuple[tuple[Source, Change], ...] = ()  # what it does to the texts that its batch began with

    @property
    def passing(self) -> frozenset[str]:
        return frozenset(result.name for result in self.outcome.passes)


class EditSearch:
    def __init__(
        self, examination: Examination, files: Mapping[str, str], goal: str, located: Sequence[Located]
    ) -> None:
        """`located` is known only where the code is too long to be shown whole."""
        self.located, self.goal = located, goal
        self._examination, self._files, self._tree = examination, files, examination.tree
        # A batch edits one text throughout, so that one lucky edit does not lead the others astray.
        self._base = self._best = self._start = _Edit({}, examination.before)
        self._near_miss: _Edit | None = None  # it mends a test, and breaks another
        self._asked: set[tuple[str, str, str]] = set()
        self._seen: set[tuple[str, str]] = set()
        self._untested: dict[str, set[int]] = {}  # places in the base, by file
        self._tried = 0  # edits, in this batch
        self._has_passed = False

    async def next_batch(self, opens_replies: bool) -> dict[PromptSpec, Rewrite | Alternatives]:
        """Requests about the likeliest lines that no batch has had. Some need the reply opened for them."""
        sources = self._begin()
        traced = await self._examination.trace(self._base.changed)
        self._untested = {source.name: untested(source, traced) for source in sources}
        new = [suspect for suspect in suspects(sources, traced) if _identity(suspect) not in self._asked]
        chosen = sorted(new, key=self._rank_of_function)[:_SUSPECTS_IN_A_BATCH]
        self._asked.update(map(_identity, chosen))
        failure = feedback(traced, self._files).partition("\n")[0]
        test = shown_test(traced.failures[0], self._tree.peek) if self.located and traced.failures else ""
        ways: list[type[Rewrite | Alternatives]] = [Rewrite] if opens_replies else []
        if not (ways and self.located):  # in long code the model argues about each line, and offers few
            ways.append(Alternatives)
        requests = [way(suspect, test) for way in ways for suspect in chosen]
        return {request.prompt_spec(self.goal, failure): request for request in requests}

    def next_planning(self) -> Planning | None:
        """It goes on from the last batch's near miss, if there was one."""
        sources = {source.name: source for source in self._begin(self._near_miss)}
        outcome, located = self._start.outcome, relocated(self.located, sources)
        if not (located and outcome.failures):
            return None
        return Planning(sources, located, shown_test(outcome.failures[0], self._tree.peek), gist(outcome))

    @property
    def has_a_lead(self) -> bool:
        """Whether the last batch left something new to ask about."""
        return bool(self._near_miss) or self._best is not self._base

    def _begin(self, start: _Edit | None = None) -> list[Source]:
        self._base = self._best = self._best._replace(changes=())
        self._start, self._near_miss = start or self._base, None
        self._tried, self._has_passed, self._untested = 0, False, {}
        sources = [Source(name, text) for name, text in {**self._files, **self._start.changed}.items()]
        self._seen |= set(filter(None, map(_meaning, sources)))
        return sources

    def _rank_of_function(self, suspect: Suspect) -> int:
        header = suspect.source.texts[suspect.function.start]
        ranks = (
            rank
            for rank, (file, _, function) in enumerate(self.located)
            if (file, function.lines[function.head].text) == (suspect.source.name, header)
        )
        return next(ranks, len(self.located))

    async def try_out(self, edits: Iterable[tuple[Source, Change]]) -> bool:
        """Tests the edits that one reply offers. True once one passes."""
        new = (edit for edit in edits if self._is_worth_a_run(*edit))
        for source, change in itertools.islice(new, _MOST_RUNS_FOR_A_REPLY):
            await self._try_change(source, change)
            if self._has_passed:
                return True
        return False

    def best_edit(self) -> str:
        """As a reply to the task. It is empty while no edit has made progress."""
        changed = self._best.changed
        return f"```diff\n{diff_of(self._tree.root, self._files, changed)}```" if changed else ""

    def summary(self) -> str:
        tried = f"Tried {counted(self._tried, 'small edit')} to the lines that the failing tests run"
        if self._has_passed:
            return f"{tried}, and one passes."
        if gained := len(self._best.passing - self._base.passing):
            return f"{tried}. One is kept, since it mends {counted(gained, 'test')} and breaks none."
        if self._near_miss:
            return f"{tried}. One mends a test but breaks another."
        return f"{tried}, and none helps."

    def _is_worth_a_run(self, source: Source, change: Change) -> bool:
        candidate = source.changed([change])
        meaning = _meaning(candidate)
        if not meaning or meaning in self._seen:
            return False
        self._seen.add(meaning)
        # The model may not have seen such a line, and no test would miss it.
        replaced = {place for gap in unequal(source.texts, candidate.texts) for place in gap.old}
        if replaced & self._untested.get(source.name, set()):
            return False
        return not self._examination.roles.objection(source, candidate)

    async def _try_change(self, source: Source, change: Change) -> None:
        """Two changes that each help may mend two faults, so they are tried together as well."""
        self._tried += 1
        earlier = self._best.changes
        helps = await self._run(((source, change),))
        collides = any(other == source and _overlap(change, each) for other, each in earlier)
        if helps and earlier and not collides and not self._has_passed:
            await self._run((*earlier, (source, change)))

    async def _run(self, changes: tuple[tuple[Source, Change], ...]) -> bool:
        """Whether more tests pass than with the base, and none is lost."""
        changed = dict(self._start.changed)
        for source, _ in changes:
            changed[source.name] = source.changed(each for other, each in changes if other == source).text
        edit = _Edit(changed, await self._examination.glance(changed), changes)
        self._has_passed = self._examination.is_a_pass(edit.outcome, changed)
        helps = edit.passing > self._base.passing
        if self._has_passed or (helps and len(edit.passing) > len(self._best.passing)):
            self._best, self._near_miss = edit, None
        elif edit.passing - self._base.passing and self._start is self._best:
            self._near_miss = max(self._near_miss or edit, edit, key=lambda each: len(each.passing))
        return helps


def _overlap(first: Change, second: Change) -> bool:
    return first.start == second.start or (first.start < second.stop and second.start < first.stop)


def _meaning(source: Source) -> tuple[str, str] | None:
    """The same for texts that differ only in comments and layout. None for one that is not Python."""
    module = module_of(source)
    return (source.name, ast.dump(module)) if module else None


def _identity(suspect: Suspect) -> tuple[str, str, str]:
    """It outlasts an edit that moves the statement."""
    return suspect.source.name, suspect.source.texts[suspect.function.start], suspect.code
