"""The notebook with its evidence: the one way in which tasks and jobs recall, record and keep."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from reflexion_tui.config import Settings
from reflexion_tui.core.errors import ReflexionError
from reflexion_tui.core.evidence import Evidence, Paired
from reflexion_tui.core.example import Example, request_key, tidy_value
from reflexion_tui.core.lesson import Lesson, Pick, Scope, scopes_of
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Trial
from reflexion_tui.core.wording import lesson_id
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.contents import example_passages
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.memory.recall.catalogue import SharedCatalogue
from reflexion_tui.memory.recall.selection import (
    Query,
    Selection,
    crowded_scopes,
    is_proven,
    too_long_to_send,
)
from reflexion_tui.store.ledger import Ledger, todays_run

Columns = tuple[str, str]  # the names of an example's request and of its solution
SOLUTION_COLUMNS = ("task", "solution")


class Memory:
    """For one model and its settings. It reads their evidence once, and then adds what it records."""

    def __init__(
        self, notebook: Notebook, catalogue: SharedCatalogue, ledger: Ledger, settings: Settings
    ) -> None:
        self.notebook, self.catalogue, self.ledger = notebook, catalogue, ledger
        self.learning, self._limits = settings.learn, settings.lessons
        self._passed_on: dict[str, set[str]] = {}  # the ids of tasks, by lesson id
        self._with_examples: Document | None = None

    @functools.cached_property
    def evidence(self) -> dict[str, Evidence]:
        """By lesson id. Uses from which nothing was learned sway no choice."""
        return self.ledger.learning_evidence()

    @functools.cached_property
    def _proven(self) -> set[str]:
        return {each for each, record in self.evidence.items() if is_proven(record)}

    def recall(self, query: Query, drafts: Sequence[Lesson] = ()) -> list[Pick]:
        """The lessons for one prompt. Of `drafts`, the latest that is untried goes too."""
        with self.catalogue.of(self.notebook.read().lessons) as catalogue:
            return Selection(catalogue, self.evidence, query, self._proven).picks(drafts, self._limits)

    def drafts(self, scope: Scope) -> list[Lesson]:
        """Those that wait under one task for their proof."""
        with self.catalogue.of(self.notebook.read().lessons) as catalogue:
            return [catalogue.lessons[place] for place in catalogue.learned.get(scope, ())]

    def notices(self, reaches: Sequence[Sequence[Scope]]) -> Iterator[str]:
        """On the operator's lessons for which a prompt has no room. `reaches` are each query's scopes."""
        lessons, limits = self.notebook.read().lessons, self._limits
        for lesson in too_long_to_send(lessons, reaches, limits):
            nested = ", with its nested items," if lesson.label else ""
            yield (
                f"'{one_line(shorten(lesson.words, 60))}'{nested} is longer than lessons.max_tokens, "
                "so it is not sent; split it or pin it"
            )
        for scopes in crowded_scopes(lessons, reaches, limits):
            yield (
                f"Not all of your lessons under {' and '.join(map(str, scopes))} are sent, since a "
                f"prompt takes {limits.max_count} (lessons.max_count) within {limits.max_tokens} tokens. "
                "Of many, it gets only those that fit the work or its failure; pin those that must always go"
            )

    def record(self, run: int, task: Task, trial: Trial) -> None:
        """The outcome of a trial counts for each lesson in its prompt."""
        if self.learning:
            for lesson in trial.lessons:
                self._count_use(lesson, task, trial.verdict.passed)
            if trial.number == 1:
                self.ledger.add_visit(run, scopes_of(task))
        self.ledger.add_uses(run, task.id, trial, self.learning)

    def record_answer(self, tag: str, id: str, trial: Trial) -> None:
        """As `record`, for the answer of a job. Nobody may have checked it, so it sways no choice."""
        self.ledger.add_visit(todays_run(), [Scope("tag", tag)])
        self.ledger.add_uses(todays_run(), _in_evidence(tag, id), trial, learning=False)

    def record_outcome(self, tag: str, id: str, trial: Trial) -> None:
        """Somebody has checked that answer, so it counts as a trial does."""
        self.ledger.add_visit(todays_run(), [Scope("tag", tag)])
        self.ledger.judge_uses(_in_evidence(tag, id), trial)

    def record_correction(self, tag: str, id: str, lessons: Sequence[str]) -> None:
        """That answer was wrong after all. `lessons` are the ids of those in its prompt."""
        self.ledger.fail_uses(_in_evidence(tag, id), lessons)

    def record_proof(self, lesson: Lesson, proof: Paired) -> Evidence:
        """Returns all the evidence that the lesson then has."""
        for pair in proof.pairs:
            self.ledger.add_pair(lesson.id, pair)
        return self.ledger.evidence(lesson.id).get(lesson.id, Evidence())

    def passed_on(self, lesson: Lesson) -> set[str]:
        """The ids of the tasks that passed with it."""
        if lesson.id not in self._passed_on:
            self._passed_on[lesson.id] = self.ledger.tasks_passed(lesson.id)
        return self._passed_on[lesson.id]

    def refuses(self, text: str) -> bool:
        """Whether the operator has deleted or muted these words."""
        copies = self.notebook.read().by_id.get(lesson_id(text), ())
        return any(copy.muted for copy in copies) or self.notebook.was_deleted(lesson_id(text))

    def keep(self, lesson: Lesson, source: str) -> Lesson:
        """Returns it as the notebook has it."""
        return self.notebook.edit(f"learn from {source}", lambda now: edits.add(now, lesson)).like(lesson)[0]

    def examples(self, task: Task, columns: Columns = SOLUTION_COLUMNS) -> list[Example]:
        """The solutions in the task's scopes that are not muted, the narrowest scope first."""
        return [
            Example((item.cells[0][1],), (item.cells[1][1],), item.marks)
            for scope in scopes_of(task)
            for item in self._solutions(scope, columns)
            if "muted" not in item.marks
        ]

    def keep_found(self, lesson: Lesson, source: str) -> bool:
        """As `keep`, for one that code has written. False if it is there already, or may not be saved."""
        if not self.learning or lesson.id in self.notebook.read().by_id or self.refuses(lesson.text):
            return False
        try:
            return bool(self.keep(lesson, source))
        except ReflexionError:
            return False

    def keep_solution(
        self, scope: Scope, request: str, solution: str, columns: Columns = SOLUTION_COLUMNS
    ) -> bool:
        """As `add_example`, for one that a run has found. False too if it cannot or may not be saved."""
        if not self.learning or self.notebook.was_deleted(_item(scope, request, solution, columns).id):
            return False
        try:
            return self.add_example(scope, request, solution, columns)
        except ReflexionError:  # a read-only notebook must not turn a pass into an error
            return False

    def add_example(
        self, scope: Scope, request: str, solution: str, columns: Columns = SOLUTION_COLUMNS
    ) -> bool:
        """False if that scope has an example of this request, even a muted one."""
        if request_key([request]) in {
            request_key([each.cells[0][1]]) for each in self._solutions(scope, columns)
        }:
            return False
        item = _item(scope, request, solution, columns)
        self.notebook.edit(f"keep an example under {scope}", lambda now: example_edits.add(now, [item]))
        return True

    def _solutions(self, scope: Scope, columns: Columns) -> list[Item]:
        """A job's examples under the same tag have other columns, and are none of these."""
        now = self.notebook.read()
        # Reading the examples again after each new lesson would be dear.
        if not self._with_examples or example_passages(self._with_examples) != example_passages(now):
            self._with_examples = now
        items = (placed.item for placed in examples_in(self._with_examples).under(scope))
        return [item for item in items if tuple(name.lower() for name, _ in item.cells[:2]) == columns]

    def _count_use(self, lesson: Lesson, task: Task, passed: bool) -> None:
        """As the ledger would count it, without going through all the lesson's uses again."""
        if passed:
            self.passed_on(lesson).add(task.id)
        before = self.evidence.get(lesson.id, Evidence())
        self.evidence[lesson.id] = now = dataclasses.replace(
            before,
            uses=before.uses + 1,
            passes=before.passes + passed,
            tasks_passed=len(self.passed_on(lesson)),
        )
        (self._proven.add if is_proven(now) else self._proven.discard)(lesson.id)


def _in_evidence(tag: str, id: str) -> str:
    """The name under which an answer counts for its lessons."""
    return f"{tag} ({id})"


def _item(scope: Scope, request: str, solution: str, columns: Columns) -> Item:
    return Item(scope, tuple(zip(columns, map(tidy_value, (request, solution)), strict=True)))
