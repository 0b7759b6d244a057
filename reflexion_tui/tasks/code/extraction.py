"""From a reply to a program: the block with the solution, what it needs from the others, and no examples."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.syntax import Syntax

Names = frozenset[str]


@dataclass(frozen=True, eq=False)
class Statement:
    text: str
    defines: Names = frozenset()
    uses: Names = frozenset()
    calls: Names = frozenset()  # when the program is loaded
    is_definition: bool = False  # of a function or a type, which does nothing until it is used
    is_display: bool = False  # it prints, asks, asserts, or is the program's `main`
    is_broken: bool = False  # prose, or code that is malformed or cut off
    is_placeholder: bool = False  # it names a thing without making it: an empty function, an import


class Reader(Protocol):
    """What extraction needs to know of a language, and of the function that the prompt leaves open."""

    syntax: Syntax

    def statements(self, code: str) -> list[Statement]: ...

    def completed(self, body: str) -> str:
        """The prompt with `body` as its function's; or just `body`, if it cannot be one."""


@dataclass(frozen=True)
class Sought:
    entry_point: str  # may be unknown
    tested: Names = frozenset()  # every word in the tests

    def among(self, statements: Iterable[Statement]) -> list[Statement]:
        if self.entry_point:
            return [each for each in statements if self.entry_point in each.defines]
        return [
            each
            for each in statements
            if each.is_definition and (each.defines & self.tested or not self.tested)
        ]


def solution(reply: str, reader: Reader, sought: Sought) -> list[Statement]:
    reply = re.sub(r"\r\n?", "\n", reply)
    codes = [block.code for block in blocks(reply, reader.syntax)]
    sections = [reader.statements(_at_margin(code)) for code in codes]
    # The last block may have been cut off by the limit on tokens.
    cut_off = sections[-1] if reply.rstrip().endswith(codes[-1].strip()) else None

    def merit(section: list[Statement]) -> tuple[bool, bool, bool]:
        found = sought.among(section)
        has_body = not all(each.is_placeholder for each in found)
        return has_body, not any(each.is_broken for each in found), section is not cut_off

    candidates = [section for section in reversed(sections) if sought.among(section)]
    whole = reader.statements(reply)  # some code may stand outside the fences
    if candidates:
        chosen = max(candidates, key=merit)
    elif sought.among(whole):
        chosen = whole
    else:
        chosen = reader.statements(reader.completed(_body(reply, reader.syntax, sought.entry_point)))
    others = [section for section in (whole, *sections) if section is not chosen]
    return _without_examples(_with_helpers(chosen, others, sought), sought)


def _at_margin(code: str) -> str:
    return textwrap.dedent(code) if _is_indented(code) else code


def _is_indented(code: str) -> bool:
    return code.lstrip("\n")[:1].isspace()


def _body(reply: str, syntax: Syntax, entry_point: str) -> str:
    """The first block that is more than a call of the function."""
    if _is_indented(reply) and not reply.lstrip().startswith("```"):
        reply = f"```\n{reply}"  # it goes on from our opening
    codes = [block.code for block in blocks(reply, syntax)]
    return next((code for code in codes if "return" in code or f"{entry_point}(" not in code), codes[0])


def _with_helpers(chosen: list[Statement], others: list[list[Statement]], sought: Sought) -> list[Statement]:
    """Adds what the chosen block uses, or the tests do, and only another block defines."""
    settled = {sought.entry_point}.union(*(each.defines for each in chosen))
    elsewhere = [each for section in others for each in section]
    providers: dict[str, list[Statement]] = {}
    for section in others:
        providers |= _by_name(section)  # a later block corrects an earlier one

    def providing(names: Iterable[str]) -> list[Statement]:
        waiting = list(names)
        found: set[Statement] = set()
        while waiting:
            if (name := waiting.pop()) in settled:
                continue
            settled.add(name)
            for statement in set(providers.get(name, ())) - found:
                found.add(statement)
                waiting += statement.uses
        return [each for each in elsewhere if each in found]

    before = providing(name for each in _without_examples(chosen, sought) for name in each.uses)
    after = providing(
        name for each in elsewhere if each.is_definition for name in each.defines & sought.tested
    )
    return [*before, *chosen, *after]


def _by_name(section: Iterable[Statement]) -> dict[str, list[Statement]]:
    named = defaultdict(list)
    for statement in section:
        if not (statement.is_broken or (statement.is_definition and statement.is_placeholder)):
            for name in statement.defines:
                named[name].append(statement)
    return named


def _without_examples(statements: Sequence[Statement], sought: Sought) -> list[Statement]:
    """An example shows something or runs the solution, and makes nothing that the solution needs."""
    solving = {name for each in sought.among(statements) for name in each.defines}
    runs_solution, needed = set(solving), set(solving)
    for each in statements:
        if each.is_definition and each.uses & solving and not each.defines & solving:
            runs_solution |= each.defines
        elif each.is_definition:
            needed |= each.uses

    examples: set[Statement] = set()
    results: set[str] = set()
    for each in statements:
        is_action = each.calls & runs_solution or (each.uses & results and not each.is_definition)
        if (each.is_broken or each.is_display or is_action) and not each.defines & needed:
            examples.add(each)
            results |= each.defines
    kept = _without_inputs(statements, examples, needed | sought.tested)
    # With no solution to be found, what was written is judged, so that the feedback can point at it.
    return kept if solving or kept else list(statements)


def _without_inputs(
    statements: Sequence[Statement], examples: set[Statement], needed: set[str]
) -> list[Statement]:
    """Leaves out the examples, and what is there only to give them their input."""
    inputs: set[str] = set()
    kept = []
    for each in reversed(statements):
        if each in examples or (each.defines & inputs and not (each.is_definition or each.defines & needed)):
            inputs |= each.uses
        else:
            needed |= each.uses
            kept.append(each)
    return kept[::-1]


def joined(statements: Iterable[Statement]) -> str:
    texts = (each.text if each.text.endswith("\n") else f"{each.text}\n" for each in statements)
    return "".join(texts).lstrip("\n").rstrip() + "\n"
