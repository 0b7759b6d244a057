"""What a small model is shown of a long file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.search import Index
from reflexion_tui.tasks.repo.edits.outline import Definition, outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.locating import Located

WHOLE_FILE_LIMIT = 2500  # characters


class _Part(NamedTuple):
    owner: str  # the header of its class
    text: str


def excerpt(source: Source, query: str, located: Sequence[Located] = ()) -> str:
    """A long file is cut down to its `located` functions, or else to what bears most on the query."""
    text = "\n".join(source.texts)
    if len(text) <= WHOLE_FILE_LIMIT:
        return text.rstrip()
    if own := [each for each in located if each.file == source.name]:
        return _joined(_likeliest_parts(own))
    parts = list(_parts(outline(source.lines), "")) if source.language == "python" else []
    parts = parts or [_Part("", paragraph) for paragraph in re.split(r"\n\n(?=\S)", text)]
    scores = Index([f"{part.text.partition('(')[0]} " * 3 + part.text for part in parts]).scores(query)
    chosen: list[int] = []
    room, best = WHOLE_FILE_LIMIT, max(scores)
    for place in sorted(range(len(parts)), key=lambda place: -scores[place]):
        if not chosen or (len(parts[place].text) <= room and scores[place] * 2 >= best):
            chosen.append(place)
            room -= len(parts[place].text)
    return _joined(parts[place] for place in sorted(chosen))


def _likeliest_parts(located: Sequence[Located]) -> Iterator[_Part]:
    """The first, and each other that there is room for, in the file's order."""
    chosen: list[Located] = []
    for each in located:
        if not chosen or sum(len(_abridged(it.function)) for it in (*chosen, each)) <= WHOLE_FILE_LIMIT:
            chosen.append(each)
    for each in sorted(chosen, key=lambda each: each.function.start):
        yield _Part(_header(each.owner) if each.owner else "", _abridged(each.function))


def _joined(parts: Iterable[_Part]) -> str:
    shown, owner = [], ""
    for part in parts:
        shown.append(f"{part.owner}\n{part.text}" if part.owner not in ("", owner) else part.text)
        owner = part.owner
    return "\n\n".join(shown)


def _parts(definitions: Sequence[Definition], owner: str) -> Iterator[_Part]:
    for each in definitions:
        if each.kind == "class" and each.has_members:
            yield from _parts(each.parts, _header(each))
        elif each.kind in ("function", "value"):
            yield _Part(owner, _abridged(each))


def _header(definition: Definition) -> str:
    return "\n".join(line.text for line in definition.lines[definition.head : definition.body])


def _abridged(definition: Definition) -> str:
    """A model copies out a docstring, so it is shown only the first paragraph."""
    source = "\n".join(line.text for line in definition.lines[definition.start : definition.stop])
    docstring = "\n".join(definition.lines[place].text for place in definition.docstring)
    summary, cut, _ = docstring.lstrip("\n").partition("\n\n")
    return source.replace(docstring, summary + docstring.rstrip()[-3:], 1) if cut else source
