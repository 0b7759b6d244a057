"""Curating the notebook: finding lessons, and proposals that keep it from rotting."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from reflexion_tui.config import LessonSettings
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.wording import normalise
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.memory.rules import gist
from reflexion_tui.store.ledger import Ledger


def browse(
    lessons: Sequence[Lesson], evidence: Mapping[str, Evidence], search: str, by_evidence: bool
) -> list[Lesson]:
    words, nothing = normalise(search).split(), Evidence()

    def matches(lesson: Lesson) -> bool:
        text = normalise(" ".join([lesson.text, str(lesson.scope), *lesson.notes]))
        return all(word in text for word in words)

    found = list(filter(matches, lessons) if words else lessons)
    if by_evidence:
        found.sort(key=lambda each: evidence.get(each.id, nothing).worth, reverse=True)
    return found


@dataclass(frozen=True)
class Proposal:
    lesson: Lesson  # to be dropped
    reason: str

    @property
    def operators_own(self) -> bool:
        return not _is_ours(self.lesson)


def propose(document: Document, ledger: Ledger, limits: LessonSettings) -> list[Proposal]:
    evidence = defaultdict(Evidence, ledger.evidence())
    by_scope: dict[Scope, list[Lesson]] = defaultdict(list)
    proposals = []
    for lesson in document.lessons:
        record = evidence[lesson.id]
        if lesson.muted:
            continue
        if record.effect == "hurts":
            proposals.append(Proposal(lesson, record.measured))
        elif _is_ours(lesson) and (idle := ledger.idle_runs(lesson.scope, record)) >= limits.stale_after_runs:
            proposals.append(Proposal(lesson, f"stale: has not helped in {idle} runs"))
        else:
            by_scope[lesson.scope].append(lesson)
    for scope, lessons in by_scope.items():
        lessons.sort(key=lambda each: (each.pinned, not each.learned, evidence[each.id].worth), reverse=True)
        repeats = list(_repeats(lessons))
        merged = {id(proposal.lesson) for proposal in repeats}
        beyond = [lesson for lesson in lessons if id(lesson) not in merged][limits.scope_cap :]
        reason = f"over the cap of {limits.scope_cap} under {scope}"
        proposals += repeats + [Proposal(lesson, reason) for lesson in beyond if _is_ours(lesson)]
    return proposals


def apply(document: Document, proposals: Iterable[Proposal]) -> Document:
    return edits.remove_all(document, (proposal.lesson for proposal in proposals))


def diff(document: Document, proposals: Sequence[Proposal]) -> str:
    """Told from the items themselves, since a search for differences takes quadratic time."""
    lines = ["--- notebook", "+++ tidied"]
    entries = edits.entries_of(document, (proposal.lesson for proposal in proposals))
    for scope, group in itertools.groupby(entries, key=lambda entry: entry.scope):
        items = (document.text[entry.start : entry.end] for entry in group)
        lines += [f"@@ {scope} @@", *(f"-{line}" for item in items for line in item.splitlines())]
    return "\n".join(lines)


def mute_idle(notebook: Notebook, ledger: Ledger, runs: int) -> list[Lesson]:
    evidence = ledger.evidence(learning_only=True)
    idle = [
        lesson
        for lesson in notebook.read().lessons
        if _is_ours(lesson)
        and not lesson.muted
        and ledger.idle_runs(lesson.scope, evidence.get(lesson.id, Evidence())) >= runs
    ]
    notebook.edit("mute idle lessons", lambda document: edits.mute_all(document, idle))
    return idle


def _is_ours(lesson: Lesson) -> bool:
    return lesson.learned and not lesson.pinned


def _repeats(best_first: Sequence[Lesson]) -> Iterator[Proposal]:
    kept: dict[str, Lesson] = {}
    for lesson in best_first:
        if (first := kept.setdefault(gist(lesson.text), lesson)) is not lesson:
            yield Proposal(lesson, f"merge into: {first.text}")
