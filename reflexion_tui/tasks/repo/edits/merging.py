"""Putting a reply's definitions into a file, each in place of its match. What the reply leaves out stays."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from reflexion_tui.tasks.repo.edits import placeholders
from reflexion_tui.tasks.repo.edits.outline import Definition, descendants, outline
from reflexion_tui.tasks.repo.edits.source import Change, Refusal, Source
from reflexion_tui.tasks.repo.edits.syntax import Indentation, Line, reindented, step_of, words_in

_EMPTY_ONE_LINER = re.compile(r"(?::\s*(?:\.{3}|pass)?|\{|\{\s*(?:\.{3}|…|:;)?\s*\};?)$")
_ALIKE = 60  # per cent
_COMPARED = 2000  # characters
_MOST_STATEMENTS = 200  # that are compared with each other

Matches = dict[Definition, Definition]  # the reply's, and the file's


class Merger:
    def __init__(self, source: Source, literal: bool) -> None:
        """With `literal`, the decorators and base classes that a definition leaves out are removed."""
        self.source, self._literal = source, literal
        self.outline = outline(source.lines)
        self.known = {text.strip() for text in source.texts}
        self._step = step_of(line.text for line in source.lines if line.code and not line.continues)

    def matches(self, news: Sequence[Definition]) -> Matches:
        # A method must not take the place of a function or value that only shares its name.
        loose = [new for new in news if is_method(new) and nested_match(new, self.outline)]
        found = matches([new for new in news if new not in loose], self.outline)
        for new in news:
            if new not in found and (old := nested_match(new, self.outline)):
                taken = found.values()
                if not any(other.start < old.stop and old.start < other.stop for other in taken):
                    found[new] = old
        return found

    def merged(self, news: Sequence[Definition], is_complete: bool = False) -> Source:
        """A complete file also removes the statements and decorators that it does not have."""
        found = self.matches(news)
        siblings = {old: each.parts for each in descendants(self.outline) for old in each.parts}
        changes = list(self._omitted(found)) if is_complete else []
        for new in news:  # in the reply's order, which decides among the lines that go to one place
            if new in found:
                changes += self._replaced(new, found[new])
                continue
            olds = self.outline
            if new.kind != "import" and (is_method(new) or new.indent):
                owners = [siblings[old] for old in found.values() if old in siblings]
                olds = owners[0] if owners else self._only_class(new) if is_method(new) else olds
            changes += self._added(new, news, found, olds)
        return self.source.changed(_apart(changes))

    def _omitted(self, found: Matches) -> Iterator[Change]:
        for old in self.outline:
            if old.kind == "statement" and old not in found.values():
                yield Change(old.start, old.stop, [])
        for new, old in found.items():
            if old.decorators and not (new.decorators or self._literal or self._is_stub(new)):
                yield Change(old.start, old.head, [])

    def _only_class(self, method: Definition) -> list[Definition]:
        classes = [old for old in self.outline if old.has_members]
        if len(classes) != 1:
            raise Refusal(
                f"it is not clear which class `{method.name}` belongs to. Write it inside its class."
            )
        return classes[0].parts

    def _replaced(self, new: Definition, old: Definition) -> Iterator[Change]:
        if self._is_stub(new):
            return
        if new.decorators or self._literal:
            yield self._change(old.start, old.head, self._moved(new, new.start, new.head, old))
        if old.has_members and new.stop > new.body:
            if self._literal or not words_in(new.header) < words_in(old.header):
                yield self._change(old.head, old.body, self._moved(new, new.head, new.body, old))
            members = [part for part in new.parts if not placeholders.does_nothing(part.lines[part.head])]
            found = matches(members, old.parts)
            for member in members:
                if member in found:
                    yield from self._replaced(member, found[member])
                else:
                    yield from self._added(member, members, found, old.parts)
        elif new.kind == "function" and old.docstring and new.stop > new.body:
            yield self._change(old.head, old.body, self._moved(new, new.head, new.body, old))
            body = self._moved(new, new.docstring.stop, new.stop, old)
            if any(line.code for line in body):
                yield from self._documented(new, old)
                yield self._change(old.docstring.stop, old.stop, body)
        else:
            yield self._change(old.head, old.stop, self._moved(new, new.head, new.stop, old))

    def _documented(self, new: Definition, old: Definition) -> Iterator[Change]:
        """The model may have been shown only a docstring's first paragraph, and the rest may hold tests."""
        olds = [self.source.texts[place] for place in old.docstring]
        news = [line.text for line in self._moved(new, new.docstring.start, new.docstring.stop, old)]
        (summary, rest), (new_summary, new_rest) = _summary_and_rest(olds), _summary_and_rest(news)
        if not news or words_in(" ".join(news)) in (words_in(" ".join(olds)), words_in(summary)):
            return
        if rest and not new_rest:
            news = "\n".join(olds).replace(summary, new_summary, 1).split("\n") if summary else olds
        elif set(re.findall(r">>>.*", rest)) - set(re.findall(r">>>.*", new_rest)):
            return
        yield Change(old.docstring.start, old.docstring.stop, news)

    def _is_stub(self, new: Definition) -> bool:
        """Such as `def mul(a, b): ...`, which only shows where a definition stands."""
        is_one_liner = new.stop == new.body and _EMPTY_ONE_LINER.search(new.lines[new.stop - 1].shape)
        return bool(is_one_liner) and new.kind in ("function", "class") and not self._literal

    def _change(self, start: int, stop: int, lines: Sequence[Line]) -> Change:
        old = self.source.lines[start:stop]
        return Change(start, stop, placeholders.filled(old, lines, self.known, self._literal))

    def _moved(self, new: Definition, start: int, stop: int, beside: Definition) -> list[Line]:
        """Some lines of a reply's definition, indented for its place. A string's inside is left alone."""
        given = Indentation(new.indent, _own_step(new))
        wanted = Indentation(beside.indent, _own_step(beside) or self._step)
        return [
            line if line.continues and line.code else line._replace(text=reindented(line.text, given, wanted))
            for line in new.lines[start:stop]
        ]

    def _added(
        self, new: Definition, news: Sequence[Definition], found: Matches, olds: Sequence[Definition]
    ) -> Iterator[Change]:
        if new.kind == "import" and any(_covers(old, new) for old in olds):
            return
        if not olds:
            end = len(self.source.texts)
            yield Change(end, end, [line.text for line in new.lines[new.start : new.stop]])
            return
        neighbour, goes_before = _place(new, news, found, olds)
        remarks = self._moved(new, new.top, new.start, neighbour)
        lines = [line for line in remarks if not placeholders.is_placeholder(line, self.known)]
        texts = [line.text for line in (*lines, *self._moved(new, new.start, new.stop, neighbour))]
        space = [""] * self._blank_lines_between(new, neighbour)
        if goes_before:
            yield Change(neighbour.top, neighbour.top, [*texts, *space])
        else:
            yield Change(neighbour.stop, neighbour.stop, [*space, *texts])

    def _blank_lines_between(self, new: Definition, neighbour: Definition) -> int:
        if new.kind == neighbour.kind and new.kind not in ("function", "class"):
            return 0
        stands_apart = {new.kind, neighbour.kind} & {"function", "class"} and not neighbour.indent
        return 2 if stands_apart and self.source.language == "python" else 1


def _summary_and_rest(docstring: Sequence[str]) -> tuple[str, str]:
    text = "\n".join(docstring).strip().lstrip("rRuU").strip("\"'").strip()
    summary = re.split(r"\n\s*\n|(?m:^)\s*>>>", text, maxsplit=1)[0]
    return summary.strip(), text.removeprefix(summary)


def _own_step(definition: Definition) -> str:
    return definition.parts[0].indent.removeprefix(definition.indent) if definition.parts else ""


def _covers(old: Definition, new: Definition) -> bool:
    if old.kind != "import":
        return False
    return imported(old).module == imported(new).module and imported(old).names >= imported(new).names


def _place(
    new: Definition, news: Sequence[Definition], found: Matches, olds: Sequence[Definition]
) -> tuple[Definition, bool]:
    """The neighbour of a new definition, and whether it goes before that one."""
    if new.kind == "import":
        imports = [old for old in olds if old.kind == "import"]
        return (imports[-1], False) if imports else (olds[0], True)
    index, siblings, words = news.index(new), set(olds), new.words
    earlier = [found[other] for other in news[:index] if found.get(other) in siblings]
    later = [found[other] for other in news[index:] if found.get(other) in siblings]
    if later and later[0].kind != "import":
        return later[0], True
    users = [old for old in olds if new.name in old.words]
    needed = [old for old in olds if old.name in words or old.kind == "import"]
    if users and not earlier and all(old.start < users[0].start for old in needed if old is not users[0]):
        return users[0], True
    if new.kind in ("function", "class") or not earlier:
        needed += [old for old in olds if old.kind == new.kind]
    if before := earlier + needed:
        return max(before, key=lambda old: old.start), False
    return olds[0], True


def _apart(changes: Sequence[Change]) -> Iterator[Change]:
    """Refuses a reply that gives a class, and one of its methods again beside it."""
    done = 0
    for change in sorted(changes, key=lambda change: change[:2]):
        if change.start < done:
            raise Refusal("the reply changes the same lines twice. Write each definition once.")
        done = change.stop
        yield change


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
