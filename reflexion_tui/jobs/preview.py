"""A first look at a file of rows, for choosing its columns."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from reflexion_tui.core.errors import BadInput
from reflexion_tui.jobs.definition import Job
from reflexion_tui.tables import Table
from reflexion_tui.tables.table import loose_name

_ROWS_READ = 50


@dataclass(frozen=True)
class Preview:
    samples: dict[str, list[str]]  # the first values of each column that are not blank

    @classmethod
    def of(cls, table: Table) -> "Preview":
        rows = list(itertools.islice(table.rows(), _ROWS_READ))
        if not rows or len(table.columns) < 2:
            raise BadInput(f"{table.path} needs rows with a request in one column, and its answer in another")
        return cls(
            {name: [row.cells[name] for row in rows if row.cells[name].strip()] for name in table.columns}
        )

    def likely_columns(self, job: Job | None) -> tuple[list[str], list[str]]:
        """The job's own inputs and outputs, if the file has them. Else the wordiest column and the last."""
        by_name = {loose_name(name): name for name in self.samples}
        if job and all(loose_name(name) in by_name for name in (*job.inputs, *job.outputs)):
            inputs = [by_name[loose_name(name)] for name in job.inputs]
            return inputs, [by_name[loose_name(name)] for name in job.outputs]
        filled = [name for name, values in self.samples.items() if values]
        if len(filled) < 2:
            return filled, []
        wordiest = max(filled[:-1], key=lambda name: sum(map(len, self.samples[name])))
        return [wordiest], filled[-1:]

    def holds_queries(self, outputs: Sequence[str]) -> bool:
        values = self.samples[outputs[0]] if len(outputs) == 1 else []
        queries = [value for value in values if re.match(r"(?is)\s*(select|with)\b.+\bfrom\b", value)]
        return len(queries) * 2 > len(values)
