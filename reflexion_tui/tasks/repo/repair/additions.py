"""Two requests for code that a function lacks, which no change to one of its statements would supply."""

import dataclasses
import itertools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.tasks.repo.edits.outline import Definition, outline
from reflexion_tui.tasks.repo.edits.source import Change, Source, bare_lines
from reflexion_tui.tasks.repo.edits.syntax import indent_of, scan
from reflexion_tui.tasks.repo.showing import abridged

_UNKNOWN_KEYWORD = re.compile(r"(\w+)\(\) got an unexpected keyword argument '(\w+)'")
_PARTICULAR = re.compile(r"""(?<![\w.])(?:[2-9]|\d[\d.]+)(?![\w.])|(?<=['"])[^'"\s]+(?=['"])""")


class Guard(NamedTuple):
    """The reply is opened with the function's header and an `if`."""

    source: Source
    function: Definition
    test: str

    def prompt_spec(self, goal: str, failure: str) -> PromptSpec:
        order = f"Begin `{self.function.name}` with a check for the case that it gets wrong."
        spec = _spec(self, f"{goal}\nIt fails: {failure}\n{order}", self._opening(), max_tokens=60)
        after_the_block = (f"\n{self._margin()}{letter}" for letter in string.ascii_letters + '_#"')
        return dataclasses.replace(spec, stop=("\n\n", *after_the_block))

    def likely(self) -> str:
        return self.test

    def edits(self, reply: str) -> Iterator[Change]:
        """It may need values that the function works out, so it is also tried before the last statement."""
        if not reply.startswith(self._opening()):
            return
        condition, *rest = bare_lines(reply.removeprefix(self._opening())) or [""]
        margin = self._margin()
        block = itertools.takewhile(lambda line: len(indent_of(line)) > len(margin), rest)
        lines = [f"{margin}if{condition}", *block]
        # One that knows the test's own values would pass it, and mend nothing.
        particular = (each for each in _PARTICULAR.findall(condition) if each not in self.function.code)
        if any(each in self.test for each in particular):
            return
        start = self.function.docstring.stop
        for place in dict.fromkeys([start, max(start, self.function.parts[-1].top)]):
            yield Change(place, place, lines)

    def _margin(self) -> str:
        return self.function.parts[-1].indent

    def _opening(self) -> str:
        header = self.source.texts[self.function.head : self.function.body]
        return "\n".join(["```python", *header, f"{self._margin()}if"])


class NewParameter(NamedTuple):
    """The reply is opened with a header that has it, since the model would rather change the test."""

    source: Source
    function: Definition
    test: str
    name: str

    @staticmethod
    def wanted(function: Definition, failure: str) -> str:
        """The name of a parameter that a test passes to the function, and that it lacks."""
        found = _UNKNOWN_KEYWORD.search(failure)
        return found[2] if found and found[1] == function.name else ""

    def prompt_spec(self, goal: str, failure: str) -> PromptSpec:
        order = f"Add the parameter `{self.name}` to `{self.function.name}`, and use it as the test expects."
        header = "\n".join(self.source.texts[self.function.head : self.function.body])
        start = header.rpartition(")")[0].rstrip().rstrip(",")
        opening = f"```python\n{start}{'' if start.endswith('(') else ', '}{self.name}="
        return _spec(self, f"{goal}\n{order}", opening, max_tokens=120 + len(self.likely()) // 3)

    def likely(self) -> str:
        return abridged(self.function)

    def edits(self, reply: str) -> Iterator[Change]:
        """The function keeps its own docstring."""
        texts = bare_lines(reply.partition("\n```")[0])[1:]
        old = self.function
        for new in outline(scan("python", texts))[:1]:
            docstring = self.source.texts[old.body : old.docstring.stop]
            lines = [*texts[new.head : new.body], *docstring, *texts[new.docstring.stop : new.stop]]
            yield Change(old.head, old.stop, lines)


def _spec(request: Guard | NewParameter, statement: str, opening: str, max_tokens: int) -> PromptSpec:
    margin = request.function.indent
    return PromptSpec(
        "You fix code.",
        statement,
        context=f"```python\n{abridged(request.function)}\n```\n{request.test}".strip(),
        prefill=opening,
        stop=(f"\n{margin}def ", f"\n{margin}#", "\nprint("),
        closing="\n```",
        max_tokens=max_tokens,
        may_be_cut=True,
    )
