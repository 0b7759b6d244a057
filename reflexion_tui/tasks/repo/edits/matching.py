"""Which definition of a file each definition of a reply stands for."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from reflexion_tui.tasks.repo.edits.outline import Definition, descendants
from reflexion_tui.tasks.repo.edits.source import Refusal
from reflexion_tui.tasks.repo.edits.syntax import words_in

_ALIKE = 60  # per cent
_COMPARED = 2000  # characters
_MOST_STATEMENTS = 200  # that are compared with each other

Matches = dict[Definition, Definition]  # the reply's, and the file's


class Imported(NamedTuple):
    module: str
    names: set[str]


def imported(definition: Definition) -> Imported:
    code = " ".join(definition.code.split())
    if found := re.fullmatch(r"from (\S+) import (.*)", code):
        return Imported(found[1], words_in(found[2]))
    if found := re.fullmatch(r"import (.*) from ['\"]([^'\"]*)\S*", code):
        return Imported(found[2], words_in(found[1]))
    if found := re.fullmatch(r"use ([\w:]+)::([^:]*)", code):
        return Imported(found[1], words_in(found[2]))
    is_go = re.match(r'import (?:\( (?:\w+ )?)?"', code)
    return Imported("go" if is_go else code, words_in(code) - {"import"})


def likeness(new: Definition, old: Definition) -> tuple[float, float]:
    return fuzz.ratio(new.header, old.header), fuzz.ratio(new.code[:_COMPARED], old.code[:_COMPARED])


def is_method(definition: Definition) -> bool:
    return bool(re.search(r"\(\s*(?:&\s*(?:mut )?)?(?:self|cls)\b", definition.header))


def matches(news: Sequence[Definition], olds: Sequence[Definition]) -> Matches:
    """Among siblings. No definition of the file is matched twice."""
    found: Matches = {}
    by_code, by_name = defaultdict(list), defaultdict(list)
    for old in olds:
        by_code[old.code].append(old)
        by_name[old.kind == "import", old.name].append(old)
    for new in news:
        if copies := by_code[new.code]:
            found[new] = copies.pop(0)
            by_name[new.kind == "import", found[new].name].remove(found[new])
    for new in news:
        free = by_name[new.kind == "import", new.name]
        if new not in found and (best := _best(new, free)):
            found[new] = best
            free.remove(best)
    return found


def _best(new: Definition, free: Sequence[Definition]) -> Definition | None:
    if new.kind == "import":
        return next((old for old in free if _widens(imported(new), imported(old))), None)
    if not new.name:
        free = [old for old in free[:_MOST_STATEMENTS] if max(likeness(new, old)) >= _ALIKE]
    # Of two that are as alike, the later is the one in force.
    return max(reversed(free), key=lambda old: likeness(new, old), default=None)


def _widens(new: Imported, old: Imported) -> bool:
    """It imports more from the same module, or the same names from another."""
    return bool(old.names) and (
        new.names >= old.names if new.module == old.module else new.names == old.names
    )


def nested_match(new: Definition, olds: Sequence[Definition]) -> Definition | None:
    """For a method that is given without its class, or an inner function without the outer one."""
    members = {part for old in descendants(olds) if old.has_members for part in old.parts}
    same = [old for old in descendants(olds) if new.name and _may_stand_for(new, old, old in members)]
    ranked = sorted(same, key=lambda old: likeness(new, old)[::-1], reverse=True)
    if len(ranked) > 1 and likeness(new, ranked[0]) == likeness(new, ranked[1]):
        raise Refusal(f"`{new.name}` is defined in {len(ranked)} places. Write it inside its class.")
    return ranked[0] if ranked else None


def _may_stand_for(new: Definition, old: Definition, is_member: bool) -> bool:
    if (new.kind, new.name) != (old.kind, old.name):
        return False
    if is_member and (is_method(new) or new.indent or new.kind == "value"):
        return True
    is_keyworded_alike = new.header.startswith("function") == old.header.startswith("function")
    return new.kind != "value" and is_method(new) == is_method(old) and is_keyworded_alike
