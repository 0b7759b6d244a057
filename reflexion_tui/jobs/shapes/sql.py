"""A job whose answer is a query on the operator's SQLite database."""

import asyncio
import functools
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trial import Verdict
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.shapes.base import Guess, Shape, ShapeContext, Trust, token_limit
from reflexion_tui.jobs.shapes.database import QueryFailed, ReadOnlyDatabase, Rows
from reflexion_tui.jobs.shapes.sql_patterns import Match, Patterns
from reflexion_tui.jobs.shapes.sql_tables import TableList, uses_table
from reflexion_tui.jobs.shapes.sql_text import literals, query_in, sorts_its_rows, without_values

_SHOWN = 5
_UNRELATED = 0.55  # the similarity below which an adapted query is no guess at all
_COST_OF_A_REWORDING = 0.15
_CLAUSES = ("join", "group by", "order by", "count(", "sum(", "avg(", "max(", "min(", "not in", "(select")


def database_of(job: Job, folder: Path) -> ReadOnlyDatabase:
    return ReadOnlyDatabase(folder / Path(job.database or "").expanduser())


class SqlShape(Shape):
    language = "sql"

    def __init__(self, materials: ShapeContext) -> None:
        super().__init__(materials)
        self.database = database_of(self.job, materials.folder)

    @functools.cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.index, self.database.values)

    @functools.cached_property
    def _tables(self) -> TableList:
        return TableList(self.database, self.index.comparer)

    def guess(self, inputs: Values) -> Guess:
        matches = self._patterns.matches("\n".join(inputs))
        fitting = sorted((each for each in matches if each.rewordings is not None), key=_precedence)
        by_query: dict[Values, Example] = {}
        for match in (*fitting, *matches):
            by_query.setdefault(match.example.outputs, match.example)
        shown = tuple(by_query.values())[:_SHOWN]
        if fitting and fitting[0].is_sound:
            score = _score(fitting)
            trust = Trust.of(score, "The examples do not settle which query this wording means.")
            return Guess(fitting[0].example.outputs, score, trust, shown)
        nearest = next((match for match in matches if match.adapted), None)
        if not nearest or nearest.similarity <= _UNRELATED:
            return Guess(shown=shown)
        trust = Trust(min(nearest.similarity, 1) * 0.3, "No example accounts for every word of the question.")
        return Guess(nearest.example.outputs, None, trust, shown)

    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec:
        question, queries = "\n".join(inputs), [example.outputs[0] for example in guess.shown]
        values = (mention.value for mention in self._patterns.mentions(question))
        holders = (column.table for value in values for column in self.database.values.get(value, ()))
        tables = self._tables.for_question(question, holders, queries)
        return PromptSpec(
            self.instructions(f"Reply with one SQLite query and nothing else. The tables:\n{tables}"),
            self.request(inputs),
            max_tokens=token_limit(queries, 160),
        )

    def read(self, inputs: Values, reply: str) -> Values:
        return (query_in(reply),)

    async def trust(self, inputs: Values, outputs: Values, guess: Guess) -> Trust:
        if foreign := _foreign_values("\n".join([*inputs, self.job.instruction]), outputs[0], guess.shown):
            return Trust(0.05, f"The question does not have the value {shorten(foreign[0], 40)}.")
        if guess.score is None and guess.outputs and not await self.agree(outputs, guess.outputs):
            return guess.trust._replace(confidence=0.2)
        return await super().trust(inputs, outputs, guess)

    async def check(self, inputs: Values, outputs: Values, guess: Guess) -> Verdict:
        try:
            rows = await asyncio.to_thread(self.database.rows, outputs[0])
        except QueryFailed as error:
            return Verdict.of(False, f"The query failed: {error}.")
        # Some questions have no answer, so a query that the examples lead to may well find nothing.
        if any(value is not None for row in rows for value in row) or outputs == guess.outputs:
            return Verdict.of(True)
        return Verdict.of(False, "The query found nothing. Check its table, columns and values.", score=0.5)

    async def agree(self, outputs: Values, others: Values) -> bool:
        """The same rows. Their order counts if the second query sorts them."""
        try:
            first, second = [
                await asyncio.to_thread(self.database.rows, each[0]) for each in (outputs, others)
            ]
        except QueryFailed:
            return False
        if sorts_its_rows(others[0]):
            return _rounded(first) == _rounded(second)
        return Counter(_rounded(first)) == Counter(_rounded(second))

    def mistake(self, outputs: Values, right: Values) -> str:
        tokens = (without_values(each[0]).replace("( ", "(") for each in (outputs, right))
        given, wanted = (re.sub(r"\b(count|sum|avg|max|min) \(", r"\1(", each) for each in tokens)
        for table in self.database.columns:
            if uses_table(wanted, table.lower()) and not uses_table(given, table.lower()):
                return f"the table {table} is left out"
        for clause in _CLAUSES:
            if given.count(clause) < wanted.count(clause):
                name = "a subquery" if clause == "(select" else clause.upper().rstrip("(")
                return f"{name} is left out"
        same_columns = given.partition(" from ")[0] == wanted.partition(" from ")[0]
        return "the wrong rows are selected" if same_columns else "the wrong columns are selected"

    def pattern(self, example: Example) -> str:
        return without_values(example.outputs[0])


def _precedence(match: Match) -> tuple[int, bool]:
    return match.rewordings or 0, not match.example.corrected


def _score(fitting: Sequence[Match]) -> float:
    """Lower for each rewording, and by the share of equally fitting examples that have another query."""
    best = fitting[0]
    queries = [
        without_values(each.example.outputs[0]) for each in fitting if _precedence(each) == _precedence(best)
    ]
    agreement = queries.count(queries[0]) / len(queries)
    return max(1 - _COST_OF_A_REWORDING * (best.rewordings or 0), 0) * agreement**2


def _foreign_values(question: str, query: str, shown: Sequence[Example]) -> list[str]:
    """That the query compares with and the question lacks. An example may imply one, as "major" does."""

    def unnamed(text: str, sql: str) -> list[str]:
        compared = (each.value for each in literals(sql) if each.column not in ("", "limit", "offset"))
        text = text.replace(",", "")
        return [each for each in compared if not re.search(rf"(?i)(?<!\w){re.escape(each)}(?!\w)", text)]

    understood = {value for example in shown for value in unnamed(example.text, example.outputs[0])}
    return [value for value in unnamed(question, query) if value not in understood]


def _rounded(rows: Rows) -> list[tuple[object, ...]]:
    """Sums that were added in another order differ in their last digits."""
    return [
        tuple(float(f"{value:.12g}") if isinstance(value, float) else value for value in row) for row in rows
    ]
