"""The search for a small edit: a batch of suspects at a time, with the tests choosing among the edits."""

import ast
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import counted
from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.examination import Examination
from reflexion_tui.tasks.repo.locating import Located
from reflexion_tui.tasks.repo.repair.requests import Alternatives, Rewrite
from reflexion_tui.tasks.repo.repair.suspects import Suspect, module_of, suspects, untested
from reflexion_tui.tasks.repo.testing.feedback import feedback
from reflexion_tui.tasks.repo.testing.results import Outcome

_SUSPECTS_IN_A_BATCH = 3


class _Edit(NamedTuple):
    changed: Mapping[str, str]  # texts by file
    passing: frozenset[str]  # tests by name
    changes: tuple[tuple[Source, Change], ...] = ()  # what it does to the batch's base


class EditSearch:
    def __init__(
        self,
        examination: Examination,
        files: Mapping[str, str],
        goal: str,
        as_diff: Callable[[dict[str, str]], str],
        located: Sequence[Located],
        test: str,
    ) -> None:
        """`located` and `test`, which fails, are known only where the code is too long to be shown whole."""
        self.located, self._test = located, test
        self._examination, self._files, self._goal, self._as_diff = examination, files, goal, as_diff
        # A batch edits its base throughout, so that one lucky edit does not lead the others astray.
        self._base = self._best = _Edit({}, _passing(examination.before))
        self._asked: set[tuple[str, str, str]] = set()
        self._seen: set[tuple[str, str]] = set()
        self._untested: dict[str, set[int]] = {}  # places in the base, by file
        self._tried = 0  # edits, in this batch
        self._has_passed = False

    async def next_batch(self, opens_replies: bool) -> dict[PromptSpec, Rewrite | Alternatives]:
        """Requests about the likeliest lines that no batch has had. Some need the reply opened for them."""
        self._base = self._best = self._best._replace(changes=())
        self._tried, self._has_passed = 0, False
        sources = [Source(name, text) for name, text in {**self._files, **self._base.changed}.items()]
        self._seen |= set(filter(None, map(_meaning, sources)))
        traced = await self._examination.trace(self._base.changed)
        self._untested = {source.name: untested(source, traced) for source in sources}
        new = [suspect for suspect in suspects(sources, traced) if _identity(suspect) not in self._asked]
        chosen = sorted(new, key=self._rank_of_function)[:_SUSPECTS_IN_A_BATCH]
        self._asked.update(map(_identity, chosen))
        failure = feedback(traced, self._files).partition("\n")[0]
        ways: list[type[Rewrite | Alternatives]] = [Rewrite] if opens_replies else []
        if not (ways and self.located):  # in long code the model argues about each line, and offers few
            ways.append(Alternatives)
        requests = [way(suspect, self._test) for way in ways for suspect in chosen]
        return {request.prompt_spec(self._goal, failure): request for request in requests}

    def _rank_of_function(self, suspect: Suspect) -> int:
        header = suspect.source.texts[suspect.function.start]
        ranks = (
            rank
            for rank, (file, _, function) in enumerate(self.located)
            if (file, function.lines[function.head].text) == (suspect.source.name, header)
        )
        return next(ranks, len(self.located))

    async def try_out(self, request: Rewrite | Alternatives, reply: str) -> bool:
        """Tests each edit that the reply offers. True once one passes."""
        source = request.suspect.source
        for change in request.edits(reply):
            if self._is_worth_a_run(source, source.changed([change])):
                await self._try_change(source, change)
            if self._has_passed:
                return True
        return False

    def best_edit(self) -> str:
        """As a reply to the task. It is empty while no edit has made progress."""
        return f"```diff\n{self._as_diff(dict(self._best.changed))}```" if self._best.changed else ""

    def summary(self) -> str:
        tried = f"Tried {counted(self._tried, 'small edit')} to the lines that the failing tests run"
        if self._has_passed:
            return f"{tried}, and one passes."
        if gained := len(self._best.passing - self._base.passing):
            return f"{tried}. One is kept, since it mends {counted(gained, 'test')} and breaks none."
        return f"{tried}, and none helps."

    def _is_worth_a_run(self, source: Source, candidate: Source) -> bool:
        meaning = _meaning(candidate)
        if not meaning or meaning in self._seen:
            return False
        self._seen.add(meaning)
        # The model may not have seen such a line, and no test would miss it.
        replaced = {place for gap in unequal(source.texts, candidate.texts) for place in gap.old}
        if replaced & self._untested[source.name]:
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
        changed = dict(self._base.changed)
        for source, _ in changes:
            changed[source.name] = source.changed(each for other, each in changes if other == source).text
        outcome = await self._examination.glance(changed)
        passing = _passing(outcome)
        self._has_passed = self._examination.is_a_pass(outcome, changed)
        helps = passing > self._base.passing
        if self._has_passed or (helps and len(passing) > len(self._best.passing)):
            self._best = _Edit(changed, passing, changes)
        return helps


def _overlap(first: Change, second: Change) -> bool:
    return first.start == second.start or (first.start < second.stop and second.start < first.stop)


def _passing(outcome: Outcome) -> frozenset[str]:
    return frozenset(result.name for result in outcome.passes)


def _meaning(source: Source) -> tuple[str, str] | None:
    """The same for texts that differ only in comments and layout. None for one that is not Python."""
    module = module_of(source)
    return (source.name, ast.dump(module)) if module else None


def _identity(suspect: Suspect) -> tuple[str, str, str]:
    """It outlasts an edit that moves the statement."""
    return suspect.source.name, suspect.source.texts[suspect.function.start], suspect.code
