"""A block of code, be it one function or a whole file: where each of its definitions goes."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from reflexion_tui.tasks.repo.edits import placeholders
from reflexion_tui.tasks.repo.edits.merging import Matches, Merger, imported, likeness
from reflexion_tui.tasks.repo.edits.outline import Definition, outline
from reflexion_tui.tasks.repo.edits.source import Change, Refusal, Source
from reflexion_tui.tasks.repo.edits.syntax import Line, scan

SHOWS_USE = re.compile(r"(?:print|console\.log|assert)\b|>>>")
_RUNS_TESTS = re.compile(r"\b(?:assert|(?:unit|doc|py)?test)")
_PROSE = re.compile(r"[A-Z*][^\s(=]*(?:\s+[^\s(=]+){2}[^{};]*$|[A-Z][\w ]*[:.!]$")
_TEST_FUNCTION = re.compile(r"[Tt]est(?![a-z])")
_TEST_MARK = re.compile(r"#\[(?:cfg\(test\)|(?:\w+::)?test)\]|@Test\b")


class Unplaced(Refusal):
    """A block that has nothing in common with the files."""


def is_marked_as_test(definition: Definition) -> bool:
    return bool(_TEST_MARK.search(definition.decorators))


def looks_like_a_test(definition: Definition) -> bool:
    is_named_so = definition.kind in ("function", "class") and _TEST_FUNCTION.match(definition.name)
    return bool(is_named_so) or "TestCase" in definition.header or is_marked_as_test(definition)


def with_block(sources: Sequence[Source], texts: Sequence[str], named: bool, literal: bool) -> list[Source]:
    """The files that the block changes. `named` says that the reply meant it for the first of them."""
    if not sources[0].text.strip() and (named or len(sources) == 1):
        return [sources[0].changed([Change(0, len(sources[0].texts), texts)])]
    mergers = [Merger(source, literal) for source in sources]
    blocks = {merger: _read(texts, merger) for merger in mergers}
    main = max(mergers, key=lambda merger: _weight(merger.matches(outline(blocks[merger]))))
    lines = blocks[main]
    news = _without_drafts([new for new in outline(lines) if not is_marked_as_test(new)])
    found = {each: each.matches(news) for each in mergers if each.source.language == main.source.language}
    if not any(found.values()) and not _is_addition(news):
        if (named or len(sources) == 1) and _is_rewrite(news, main):
            return [_rewritten(main, lines)]
        names = " or ".join(source.name for source in sources)
        if any(map(looks_like_a_test, news)):
            raise Unplaced(f"it holds tests, and tests are read-only. Change only {names}.")
        raise Unplaced(f"it holds no definition of {names}. Write out the whole of what you change.")
    homes = _homes(news, found, main)
    if literal and set(homes) == {main} and _is_whole_file(lines, main):
        return [_rewritten(main, lines)]
    if set(homes) == {main} and _leaves_nothing_out(found[main], lines, main):
        return [main.merged(homes[main], is_complete=True)]
    return [merger.merged(definitions) for merger, definitions in homes.items()]


def _read(texts: Sequence[str], merger: Merger) -> list[Line]:
    return placeholders.as_comments(scan(merger.source.language, texts), merger.known)


def _weight(found: Matches) -> tuple[int, int]:
    return sum(bool(new.name) for new in found), len(found)


def _without_drafts(news: Sequence[Definition]) -> list[Definition]:
    """Of a function that is written twice, as "before" and "after", the last counts."""
    last = {(new.decorators, new.header): new for new in news}
    return [new for new in news if new.kind != "function" or last[new.decorators, new.header] is new]


def _is_addition(news: Sequence[Definition]) -> bool:
    """Whether a block that repeats nothing of the files is new code, and no example, test or remark."""
    is_fragment = any(new.kind == "value" and new.indent for new in news)
    is_test = any(map(looks_like_a_test, news))
    return bool(news) and not is_fragment and not is_test and all(new.kind != "statement" for new in news)


def _is_rewrite(news: Sequence[Definition], merger: Merger) -> bool:
    """Whether it can be a short script or a text, written anew line for line."""
    olds = merger.outline
    is_unnamed = not any(old.name for old in olds) and not any(_PROSE.match(new.header) for new in news)
    return is_unnamed and len(news) == len(olds) > 0


def _is_whole_file(lines: Sequence[Line], merger: Merger) -> bool:
    if any(placeholders.is_placeholder(line, merger.known) for line in lines):
        return False
    given, present = (sum(bool(line.code) for line in each) for each in (lines, merger.source.lines))
    return given * 2 >= present


def _leaves_nothing_out(found: Matches, lines: Sequence[Line], merger: Merger) -> bool:
    """It repeats the file from end to end, with what it does not change, so what it omits is meant to go."""
    olds, given = merger.outline, set(found.values())
    needed = [*olds[:1], *olds[-1:], *(old for old in olds if old.name)]
    repeats = any(new.code == old.code for new, old in found.items())
    return repeats and given.issuperset(needed) and _is_whole_file(lines, merger)


def _rewritten(merger: Merger, lines: Sequence[Line]) -> Source:
    old = merger.source.lines
    return merger.source.changed([Change(0, len(old), placeholders.filled(old, lines, merger.known, True))])


def _homes(
    news: Sequence[Definition], found: dict[Merger, Matches], main: Merger
) -> dict[Merger, list[Definition]]:
    """A definition goes to the file that has it, and a new one or an import to each file that will use it."""
    owners: dict[Definition, list[Merger]] = {}
    for new in news:
        holders = [merger for merger in found if new in found[merger]]
        if holders and new.kind != "import":
            owners[new] = [max(holders, key=lambda each: (likeness(new, found[each][new]), each is main))]
    asides = {new for new in news if new not in owners and _is_aside(new, found)}
    strays = [new for new in news if new not in owners and new not in asides]
    for new in reversed(strays):  # a helper's place is settled before that of the imports above it
        names = imported(new).names if new.kind == "import" else {new.name}
        users = [merger for user, mergers in owners.items() if names & user.words for merger in mergers]
        if users or not any(names & aside.words for aside in asides) or new.kind in ("function", "class"):
            owners[new] = list(dict.fromkeys(users)) or [main]
    homes: dict[Merger, list[Definition]] = {}
    for new in news:
        for merger in owners.get(new, ()):
            if not _imports_itself(new, merger.source):
                homes.setdefault(merger, []).append(new)
    return homes


def _is_aside(new: Definition, found: dict[Merger, Matches]) -> bool:
    """A test, an example or a remark that the model put beside its fix."""
    if new.kind != "statement":
        return looks_like_a_test(new)
    if new.header.startswith("if __name__"):
        return bool(_RUNS_TESTS.search(new.code))
    is_script = not any(old.kind in ("function", "class") for merger in found for old in merger.outline)
    return bool(_PROSE.match(new.header) or (SHOWS_USE.match(new.header) and not is_script))


def _imports_itself(new: Definition, source: Source) -> bool:
    if new.kind != "import":
        return False
    module = PurePosixPath(source.name).with_suffix("").as_posix().replace("/", ".")
    return f".{module}".endswith(f".{imported(new).module}")
