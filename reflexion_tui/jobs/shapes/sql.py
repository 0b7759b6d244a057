"""A job whose answer is a query on the operator's SQLite database."""

import asyncio
import functools
import re
from collections import Counter
from pathlib import Path

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.text import shorten
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.shapes.base import Guess, Materials, Shape, token_limit
from reflexion_tui.jobs.shapes.database import QueryFailed, ReadOnlyDatabase, Rows
from reflexion_tui.jobs.shapes.sql_patterns import Patterns, without_values
from reflexion_tui.tasks.fences import blocks

_SHOWN = 5
_UNRELATED = 0.55  # the similarity below which an adapted query is no guess at all
_CLAUSES = ("join", "group by", "order by", "count(", "sum(", "avg(", "max(", "min(", "not in", "(select")


def database_of(job: Job, folder: Path) -> ReadOnlyDatabase:
    return ReadOnlyDatabase(folder / Path(job.database or "").expanduser())


class SqlShape(Shape):
    def __init__(self, materials: Materials) -> None:
        super().__init__(materials)
        self.database = database_of(self.job, materials.folder)

    @functools.cached_property
    def _patterns(self) -> Patterns:
        return Patterns(self.index, self.database.values)

    def guess(self, inputs: Values) -> Guess:
        matches = self._patterns.matches("\n".join(inputs))
        by_query: dict[Values, Example] = {}
        for match in matches:
            by_query.setdefault(match.example.outputs, match.example)
        shown = tuple(by_query.values())[:_SHOWN]
        best = next((match for match in matches if match.adapted), None)
        if not best or best.similarity <= _UNRELATED:
            return Guess(shown=shown)
        confidence = min((best.similarity - _UNRELATED) / (1 - _UNRELATED), 1)
        return Guess(best.example.outputs, confidence, shown)

    def brief(self, inputs: Values, guess: Guess) -> Brief:
        tables = "\n".join(
            f"{table}({', '.join(columns)})" for table, columns in self.database.columns.items()
        )
        queries = [example.outputs[0] for example in guess.shown]
        on_one_line = bool(queries) and not any("\n" in query for query in queries)
        return Brief(
            self.instructions(
                f"Reply with one SQLite query and nothing else. The tables:\n{shorten(tables, 5000)}"
            ),
            self.request(inputs),
            stop=("\n\n",) if on_one_line else (),
            max_tokens=token_limit(queries, 160),
        )

    def read(self, reply: str) -> Values:
        code = blocks(reply)[0].code
        start = re.search(r"(?im)^\W*?\b(?=select|with)", code)
        return (code[start.end() if start else 0 :].strip().strip("`"),)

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
        """The same rows, in any order."""
        try:
            first, second = [
                await asyncio.to_thread(self.database.rows, each[0]) for each in (outputs, others)
            ]
        except QueryFailed:
            return False
        return _tally(first) == _tally(second)

    def mistake(self, outputs: Values, right: Values) -> str:
        given, wanted = (without_values(each[0]).replace("( ", "(") for each in (outputs, right))
        for table in self.database.columns:
            uses = re.compile(rf"\b(from|join) \W?{re.escape(table.lower())}\b")
            if uses.search(wanted) and not uses.search(given):
                return f"the table {table} is left out"
        for clause in _CLAUSES:
            if given.count(clause) < wanted.count(clause):
                return (
                    "a subquery is left out"
                    if clause == "(select"
                    else f"{clause.upper().rstrip('(')} is left out"
                )
        same_columns = given.partition(" from ")[0] == wanted.partition(" from ")[0]
        return "the wrong rows are selected" if same_columns else "the wrong columns are selected"

    def pattern(self, example: Example) -> str:
        return without_values(example.outputs[0])


def _tally(rows: Rows) -> Counter[tuple[object, ...]]:
    """Sums that were added in another order differ in their last digits."""
    return Counter(
        tuple(float(f"{value:.12g}") if isinstance(value, float) else value for value in row) for row in rows
    )
