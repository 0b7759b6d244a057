"""The tables that a prompt lists: all of a small database, and of a large one those that a question needs."""

import functools
import re
from collections.abc import Iterable, Sequence

import numpy

from reflexion_tui.jobs.shapes.database import ReadOnlyDatabase, quoted
from reflexion_tui.memory.recall.examples import Comparer
from reflexion_tui.search import Index, terms

_ROOM = 5000  # characters
_ROOM_OF_ONE = 1500  # in a database that does not fit
_WITH_THEIR_JOINS = 3  # so many of the likeliest tables bring those that their keys lead to


class TableList:
    def __init__(self, database: ReadOnlyDatabase, comparer: Comparer) -> None:
        self._database, self._comparer = database, comparer
        self._tables = list(database.columns)

    def for_question(self, question: str, holding_its_values: Iterable[str], queries: Sequence[str]) -> str:
        """`queries` are those of the examples in the prompt."""
        whole = "\n".join(_line(table, columns) for table, columns in self._database.columns.items())
        if len(whole) <= _ROOM:
            return whole
        likeliest = self._likeliest(question, set(holding_its_values))
        first = likeliest[:_WITH_THEIR_JOINS]
        used = [table for table in likeliest if any(uses_table(query, table) for query in queries)]
        joined = [table for table in likeliest if any(self._are_joined(table, other) for other in first)]
        lines, room = [], _ROOM
        for table in dict.fromkeys([*first, *used[:8], *joined[:8], *likeliest]):
            line = _line(table, _columns_for(question, self._database.columns[table]))
            if (room := room - len(line) - 1) < 0:
                break
            lines.append(line)
        return "\n".join(lines)

    @functools.cached_property
    def _descriptions(self) -> tuple[list[str], list[str]]:
        names = [_in_words(table) for table in self._tables]
        columns = [_in_words(" ".join([table, *self._database.columns[table]])) for table in self._tables]
        return names, columns

    def _likeliest(self, question: str, holding_its_values: set[str]) -> list[str]:
        asked = f"{question} {_in_words(question)}"
        scores = numpy.array([table in holding_its_values for table in self._tables]) * 0.5
        for texts in self._descriptions:
            by_words = numpy.array(Index(texts).scores(asked))
            scores = scores + by_words / max(by_words.max(), 1e-9) + self._comparer.index(texts).to(question)
        return [self._tables[place] for place in numpy.argsort(-scores, kind="stable")]

    def _are_joined(self, one: str, other: str) -> bool:
        references = self._database.references
        return one.lower() in references[other] or other.lower() in references[one]


def _line(table: str, columns: Sequence[str]) -> str:
    names = [name if re.fullmatch(r"[^\W\d]\w*", name) else quoted(name) for name in (table, *columns)]
    return f"{names[0]}({', '.join(names[1:])})"


def _columns_for(question: str, columns: Sequence[str]) -> list[str]:
    """Of a very wide table, those that the question names, and then the first."""
    asked = set(terms(_in_words(question)))
    kept, room = set(), _ROOM_OF_ONE
    for column in sorted(columns, key=lambda name: -len(asked & set(terms(_in_words(name))))):
        if (room := room - len(column) - 2) >= 0:
            kept.add(column)
    return [column for column in columns if column in kept]


def _in_words(name: str) -> str:
    return re.sub(r"_|(?<=[a-z])(?=[A-Z0-9])", " ", name)


def uses_table(query: str, table: str) -> bool:
    return bool(re.search(rf"(?i)\b(from|join)\s+\W?{re.escape(table)}\b", query))
