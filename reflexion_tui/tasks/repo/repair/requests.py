"""Two ways to ask a model about a suspect statement, and the edits that its reply offers.

A small model that is shown faulty code mostly copies it. So one way hides the statement.
"""

import ast
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tasks.repo.edits.alignment import differences
from reflexion_tui.tasks.repo.edits.source import Change, Source, bare_lines
from reflexion_tui.tasks.repo.edits.syntax import indent_of, scan
from reflexion_tui.tasks.repo.repair.suspects import Suspect, module_of

_LINES_BEFORE = 30
_LINES_AFTER = 15  # a rewrite replaces no more than this
_MOST_PIECES = 3  # of one rewrite, which are tried singly
_LONGEST_PURPOSE, _LONGEST_FAILURE, _LONGEST_VALUES = 400, 160, 120  # characters


class Rewrite(NamedTuple):
    """The reply is opened with the function up to the statement, and the model writes on from there."""

    suspect: Suspect
    test: str = ""

    def prompt_spec(self, goal: str, failure: str) -> PromptSpec:
        suspect = self.suspect
        margin = indent_of(suspect.source.texts[suspect.function.start])
        return PromptSpec(
            "You write Python.",
            f"{goal}\nWrite the correct function.",
            context=self.test or _purpose(suspect),
            prefill=self._opening(),
            stop=(f"\n{margin}def ", f"\n{margin}#", "\nprint("),
            closing="\n```",
            max_tokens=110,
            may_be_cut=True,
        )

    def likely(self) -> str:
        """Text that the reply may repeat, which makes it quicker to write."""
        return "\n".join(_texts(self.suspect, self._rest()))

    def edits(self, reply: str) -> Iterator[tuple[Source, Change]]:
        return ((self.suspect.source, change) for change in self._changes(reply))

    def _changes(self, reply: str) -> Iterator[Change]:
        """The smallest first."""
        suspect, rest = self.suspect, self._rest()
        written = self._written(reply)
        if not written:
            return
        yield Change(suspect.statement.start, suspect.statement.stop, written[:1])
        gaps = differences(suspect.source.lines[rest.start : rest.stop], scan("python", written))
        for old, new in [gap for gap in gaps if gap.new][:_MOST_PIECES]:
            yield Change(rest.start + old.start, rest.start + old.stop, written[new.start : new.stop])
        if rest.stop == suspect.function.stop:
            yield Change(rest.start, rest.stop, written)

    def _opening(self) -> str:
        return "\n".join(["```python", *_texts(self.suspect, _before(self.suspect))]).rstrip()

    def _rest(self) -> range:
        return range(self.suspect.statement.start, _end(self.suspect))

    def _written(self, reply: str) -> list[str]:
        """The lines that follow the opening, as far as they belong to the function."""
        if not reply.startswith(self._opening()):
            return []
        depth = len(indent_of(self.suspect.source.texts[self.suspect.function.start]))
        written = []
        for line in filter(str.strip, bare_lines(reply.removeprefix(self._opening()))[1:]):
            if len(indent_of(line)) <= depth:
                break
            written.append(line)
        return written


class Alternatives(NamedTuple):
    """The model sees the function, the failure and the values, and lists lines to replace the statement."""

    suspect: Suspect
    test: str = ""

    def prompt_spec(self, goal: str, failure: str) -> PromptSpec:
        suspect = self.suspect
        places = [*_before(suspect), *range(suspect.statement.start, _end(suspect))]
        code = textwrap.dedent("\n".join(_texts(suspect, places)))
        values = f" It ran with {shorten(suspect.values, _LONGEST_VALUES)}." if suspect.values else ""
        return PromptSpec(
            "You fix code.",
            f"{goal}\nA test fails: {shorten(failure, _LONGEST_FAILURE)}\n"
            f"The line `{suspect.code}` has a bug.{values} List three different lines that could replace it.",
            context=f"{self.test or _purpose(suspect)}\n```python\n{code}\n```".strip(),
            prefill="1. `",
            closing="\n4.",
            max_tokens=80,
            may_be_cut=True,
        )

    def likely(self) -> str:
        return ""

    def edits(self, reply: str) -> Iterator[tuple[Source, Change]]:
        source, statement = self.suspect.source, self.suspect.statement
        margin = indent_of(source.texts[statement.start])
        for block, span in re.findall(r"```\w*\n(.*?)\n\s*```|`([^`\n]+)`", reply, re.DOTALL):
            lines = bare_lines(textwrap.dedent(block or span))
            yield source, Change(statement.start, statement.stop, [margin + line for line in lines])


def _purpose(suspect: Suspect) -> str:
    """What the file says of itself. A function's own docstring is among its lines."""
    module = module_of(suspect.source)
    docstring = ast.get_docstring(module) if module else None
    return one_line(docstring or "")[:_LONGEST_PURPOSE]


def _before(suspect: Suspect) -> list[int]:
    """The function's first line, and those that lead up to the statement. Of a docstring, one paragraph."""
    first, docstring = suspect.function.start, suspect.docstring
    details = list(itertools.dropwhile(lambda place: suspect.source.texts[place].strip(), docstring[:-1]))
    leading = [place for place in range(first + 1, suspect.statement.start) if place not in details]
    return [first, *leading[-_LINES_BEFORE:]]


def _end(suspect: Suspect) -> int:
    return min(suspect.function.stop, suspect.statement.stop + _LINES_AFTER)


def _texts(suspect: Suspect, places: Sequence[int]) -> list[str]:
    return [suspect.source.texts[place] for place in places]
