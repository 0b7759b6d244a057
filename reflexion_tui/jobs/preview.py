"""A first look at a file of rows, for choosing its columns."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.shapes.infer_shape import holds_labels
from reflexion_tui.tables import Table, missing_header
from reflexion_tui.tables.table import loose_name

_ROWS_READ = 5000  # a file may be sorted by its answers
_NAMES_OF_REQUESTS = {"input", "prompt", "question", "request"}
_NAMES_OF_ANSWERS = {"answer", "completion", "label", "output", "reply", "response"}


@dataclass(frozen=True)
class Preview:
    samples: dict[str, list[str]]  # the first values of each column that are not blank
    rows: int = 0  # that were read
    missing_header: str = ""  # what to tell the operator, if the first row reads as data

    @classmethod
    def of(cls, table: Table) -> "Preview":
        rows = list(itertools.islice(table.rows(), _ROWS_READ))
        samples = {
            name: [row.cells[name] for row in rows if row.cells[name].strip()] for name in table.columns
        }
        # A spreadsheet saves its margins as columns with no name and no value.
        named = zip(table.columns, table.header, strict=True)
        samples = {column: samples[column] for column, name in named if name.strip() or samples[column]}
        if not rows or len(samples) < 2:
            raise BadInput(f"{table.path} needs rows with a request in one column, and its answer in another")
        return cls(samples, len(rows), missing_header(table))

    def likely_columns(self, job: Job | None) -> tuple[list[str], list[str]]:
        """The job's own inputs and outputs, if the file has them. Else a wordy column and the last."""
        by_name = {loose_name(name): name for name in self.samples}
        if job and all(loose_name(name) in by_name for name in (*job.inputs, *job.outputs)):
            return [by_name[key] for key in job.columns[0]], [by_name[key] for key in job.columns[1]]
        *others, last = [name for name, values in self.samples.items() if values] or [""]
        if not others:
            return list(self.samples)[:1], list(self.samples)[-1:]
        wordiest = max(others, key=lambda name: sum(map(len, self.samples[name])))
        return ([last], [wordiest]) if self._is_backwards(wordiest, last) else ([wordiest], [last])

    def _is_backwards(self, first: str, second: str) -> bool:
        """Whether the first column plainly holds the answers to the second."""
        if loose_name(first) in _NAMES_OF_REQUESTS or loose_name(second) in _NAMES_OF_ANSWERS:
            return False
        if loose_name(first) in _NAMES_OF_ANSWERS or loose_name(second) in _NAMES_OF_REQUESTS:
            return True
        if self.holds_queries([first]) or self.holds_queries([second]):
            return not self.holds_queries([second])
        firsts, seconds = self.samples[first], self.samples[second]
        is_shorter = sum(map(len, firsts)) / len(firsts) < sum(map(len, seconds)) / len(seconds)
        return is_shorter and holds_labels(firsts) and len(set(firsts)) < len(set(seconds))

    def has_blanks(self, outputs: Sequence[str]) -> bool:
        return all(len(self.samples[name]) < self.rows for name in outputs)

    def holds_queries(self, outputs: Sequence[str]) -> bool:
        values = self.samples[outputs[0]] if len(outputs) == 1 else []
        queries = [value for value in values if re.match(r"(?is)\s*(select|with)\b.+\bfrom\b", value)]
        return len(queries) * 2 > len(values)
