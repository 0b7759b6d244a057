"""A small edit to long code: the model says what must change, and then writes only those lines.

Asked for a whole function, a small model often says the right thing and then copies the old code.
"""

import dataclasses
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.repo.edits.source import Change, Source, bare_lines
from reflexion_tui.tasks.repo.edits.syntax import indent_of
from reflexion_tui.tasks.repo.locating import Located
from reflexion_tui.tasks.repo.showing import excerpt

_REPLACING, _ADDING = "\n\nReplace this line:\n```python\n", "\n\nAdd these lines:\n```python\n"
_LEAST_LIKENESS = 80  # of 100, between the lines that a reply quotes and those that it means


class Planning(NamedTuple):
    sources: Mapping[str, Source]  # by file
    located: Sequence[Located]
    test: str
    failure: str

    def prompt_spec(self, goal: str) -> PromptSpec:
        """For the plan. Unless its first words rule that out, the model blames the test."""
        name = f"`{self.located[0].function.name}`" if len(self.located) == 1 else "the code"
        files = dict.fromkeys(each.file for each in self.located)
        code = "\n\n".join(excerpt(self.sources[file], "", self.located) for file in files)
        return PromptSpec(
            "You fix code.",
            f"{goal}\nSay in one sentence what must change in {name}. Then give the smallest change.",
            context=f"{self.test}The code below fails with: {self.failure}\n```python\n{code}\n```",
            prefill=f"To pass the test, {name} must",
            stop=("\n", ". "),
            max_tokens=70,
            may_be_cut=True,
        )

    def requests(self, spec: PromptSpec, plan: str) -> list[PromptSpec]:
        """Each goes on from the plan, which was the reply to `spec`."""
        sentence = f"{plan.rstrip('.: ')}."
        return [
            dataclasses.replace(spec, prefill=sentence + _REPLACING, stop=("\n```\n\n",), max_tokens=120),
            dataclasses.replace(spec, prefill=sentence + _ADDING, stop=("\n```",), max_tokens=70),
        ]

    def edits(self, reply: str) -> Iterator[tuple[Source, Change]]:
        """One for each place where the reply's lines may belong, the likeliest first."""
        quoted = [bare_lines(textwrap.dedent(each.code).strip("\n")) for each in blocks(reply)]
        if _ADDING in reply:
            is_a_copy = reply.partition(_ADDING)[2].lstrip().startswith(("def ", "class "))
            spans, new = [] if is_a_copy else self._gaps(), quoted[0]
        elif len(quoted) > 1:
            spans, new = self._spans_like(quoted[0]), quoted[1]
        else:
            return
        for source, span in spans:
            margin = indent_of(source.texts[span.start])
            yield source, Change(span.start, span.stop, [(margin + line).rstrip() for line in new])

    def _gaps(self) -> list[tuple[Source, range]]:
        """Before each line of code. A missing case mostly belongs near a function's start or its end."""
        ranked = []
        for file, _, function in self.located:
            source, body = self.sources[file], range(function.body, function.stop)
            places = [place for place in body if source.lines[place].code and place not in function.docstring]
            for number, place in enumerate(places):
                ranked.append((min(number, len(places) - 1 - number), source, range(place, place)))
        return [(source, gap) for _, source, gap in sorted(ranked, key=lambda each: each[0])]

    def _spans_like(self, quoted: Sequence[str]) -> list[tuple[Source, range]]:
        """Models misquote, so it is those that are most like the quoted lines."""
        wanted, likeness = _flat(quoted), {}
        for file, _, function in self.located:
            source = self.sources[file]
            for start in range(function.head, function.stop - len(quoted) + 1):
                span = range(start, start + len(quoted))
                likeness[source, span] = fuzz.ratio(wanted, _flat(source.texts[span.start : span.stop]))
        best = max([_LEAST_LIKENESS, *likeness.values()])
        return [span for span in likeness if likeness[span] == best]


def _flat(lines: Sequence[str]) -> str:
    return "\n".join(line.strip() for line in lines)
