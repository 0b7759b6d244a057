"""The files after a reply: whole files, definitions, SEARCH and REPLACE blocks and diffs, in any mix."""

import re
from collections.abc import Collection, Mapping

from reflexion_tui.tasks.repo.edits.definitions import SHOWS_USE, Unplaced, with_block
from reflexion_tui.tasks.repo.edits.reading import Code, edits_in, file_named
from reflexion_tui.tasks.repo.edits.replacements import Replacement, with_replacement
from reflexion_tui.tasks.repo.edits.source import Refusal, Source

MAX_REPLY_LINES = 5000
_IS_CODE = re.compile(r"\w\(|\s[-+*/]?=\s|^return\b|\$[({\w]")
_SHOWS_OR_TESTS = re.compile(rf"{SHOWS_USE.pattern}|.*\b(?:def test|expect\(|assert|\w+Error:)")


def edited(
    files: Mapping[str, str], reply: str, *, others: Collection[str] = (), literal: bool = False
) -> dict[str, str]:
    """Those of `files` that the reply changes. Raises `Refusal` if it cannot be applied as it was meant.

    `others` are the repository's further files, which must not change. What a reply leaves out is kept;
    only the `literal` reading of a whole file or definition takes an omission for a deletion.
    """
    if reply.count("\n") > MAX_REPLY_LINES:
        raise Refusal(f"it has more than {MAX_REPLY_LINES:,} lines.")
    original = {name: Source(name, text) for name, text in files.items()}
    current = dict(original)
    unplaced: list[Refusal] = []
    for edit in edits_in(reply, list(files)):
        try:
            if isinstance(edit, Replacement):
                changed = [_replace(current, edit, others)]
            else:
                changed = _merge(original, current, edit, literal)
        except Unplaced as refusal:
            assert isinstance(edit, Code)
            if not _only_illustrates(edit, original.values()):
                raise
            unplaced.append(refusal)
        else:
            current.update({source.name: source for source in changed})
    if current == original and unplaced:
        raise unplaced[0]
    return {name: source.text for name, source in current.items() if source != original[name]}


def _only_illustrates(block: Code, sources: Collection[Source]) -> bool:
    """Whether it is an example, a test, some output or a quotation, and so no part of the edit."""
    is_for_a_script = any(source.language == "bash" for source in sources)
    known = {text.strip() for source in sources for text in source.texts}
    new = [text.strip() for text in block.lines if text.strip() not in known]
    is_code = any(map(_IS_CODE.search, new)) and not any(map(_SHOWS_OR_TESTS.match, new))
    return not is_code or (block.is_transcript and not is_for_a_script)


def _named_first(sources: Mapping[str, Source], name: str) -> list[Source]:
    return sorted(sources.values(), key=lambda source: source.name != name)


def _replace(current: Mapping[str, Source], edit: Replacement, others: Collection[str]) -> Source:
    name = file_named(edit.file, [*current, *others]) if edit.file else ""
    if name and name not in current:
        raise Refusal(f"{name} is read-only. Change only {' and '.join(current)}.")
    if edit.file and not name and not any(row.is_quoted for row in edit.rows):
        raise Refusal(f"no file may be added. Change only {' and '.join(current)}.")
    return with_replacement(_named_first(current, name), edit, named=bool(name))


def _merge(
    original: Mapping[str, Source], current: Mapping[str, Source], edit: Code, literal: bool
) -> list[Source]:
    def applied_to(sources: Mapping[str, Source]) -> list[Source]:
        return with_block(_named_first(sources, edit.file), edit.lines, bool(edit.file), literal)

    changed = applied_to(original)
    # A block that only quotes the old code must not undo an earlier one.
    if all(source == original[source.name] for source in changed):
        return []
    return changed if current == original else applied_to(current)
