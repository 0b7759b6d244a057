"""Finding the edits in a reply, in whichever form they come."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.replacements import DiffLine, Replacement
from reflexion_tui.tasks.repo.edits.source import Refusal, bare_lines

_SEARCH = re.compile(r"\s*<{3,} ?SEARCH>?\s*", re.IGNORECASE)
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_REPLACE = re.compile(r"\s*>{3,} ?REPLACE\s*", re.IGNORECASE)
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[\w+-]*\s*")
_HUNK = re.compile(r"@@(?:\s*-(\d{1,9})(?:,(\d+))?|\s|$)")
_DIFF_NOISE = re.compile(
    r"diff --git |index \w+\.\.|(?:new|deleted) file mode |\\ No newline|\*\*\* (Begin|End)"
)
_FILE_LINE = re.compile(r"\s*(?:#+|//|--|/\*|<!--)?[\s*=-]*(?:(?:file(?:name)?|path|in):? )?", re.IGNORECASE)
_TRANSCRIPT = re.compile(r"[`~]{3} *(?:console|text|output|pycon|shell|(?:ba)?sh)\s*$")
_HEADING_LENGTH = 300  # characters before an edit in which its file's name is sought


class Code(NamedTuple):
    """Definitions, or a whole file."""

    lines: Sequence[str]
    file: str = ""
    is_transcript: bool = False  # its fence says that it holds commands or what they print


def edits_in(reply: str, names: Sequence[str]) -> list[Replacement | Code]:
    replacements, rest = _searches(bare_lines(reply), names)
    edits: list[Replacement | Code] = [*replacements]
    for before, code in blocks("\n".join(rest)):
        lines, file = bare_lines(code), _last_named(before, names)
        if _is_diff(before, lines):
            edits += _hunks(lines, file)
        elif before or not replacements:
            is_transcript = bool(_TRANSCRIPT.search(before))
            edits += (each._replace(is_transcript=is_transcript) for each in _by_file(lines, file, names))
    return edits


def _last_named(prose: str, names: Sequence[str]) -> str:
    words = re.findall(r"[\w./-]+", prose[-_HEADING_LENGTH:])
    return next(filter(None, (file_named(word.rstrip("."), names) for word in reversed(words))), "")


def file_named(word: str, names: Sequence[str]) -> str:
    """Models add folders to a path, such as `a/`, and drop others."""
    if word in names:
        return word
    fitting = [name for name in names if word.endswith(f"/{name}") or name.endswith(f"/{word}")]
    fitting = fitting or [name for name in names if re.sub(r"^[ab]/", "/", word) == f"/{name.split('/')[-1]}"]
    return max(fitting, key=len, default="")


def _by_file(lines: Sequence[str], file: str, names: Sequence[str]) -> Iterator[Code]:
    """A line that is only a file's name, bare or as a comment, begins that file's part of the block."""
    parts: list[tuple[str, list[str]]] = [(file, [])]
    for line in lines:
        word = _FILE_LINE.sub("", line, count=1).rstrip(" :*/=->")
        named = file_named(word, names) if " " not in word or word in names else ""
        # A file's own remarks may name it too.
        is_another = len(names) > 1 and named != parts[-1][0]
        if named and (is_another or not parts[-1][1]):
            parts.append((named, []))
        elif line.strip() or parts[-1][1]:
            parts[-1][1].append(line)
    for name, part in parts:
        while part and not part[-1].strip():
            part.pop()
        if part:
            yield Code(part, name)


def _searches(lines: Sequence[str], names: Sequence[str]) -> tuple[list[Replacement], list[str]]:
    """The SEARCH and REPLACE blocks, and the rest of the reply. Fences play no part: code may hold some."""
    replacements: list[Replacement] = []
    starts = [place for place, line in enumerate(lines) if _SEARCH.fullmatch(line)]
    rest, file = list(lines[: starts[0]] if starts else lines), ""
    for start, limit in zip(starts, [*starts[1:], len(lines)], strict=False):
        inside = range(start + 1, limit)
        end = next((place for place in inside if _REPLACE.fullmatch(lines[place])), None)
        divider = next((place for place in inside if _DIVIDER.fullmatch(lines[place])), limit)
        if end is None:  # models often let the closing fence stand for the last marker
            end = next((place for place in range(divider, limit) if _FENCE.fullmatch(lines[place])), None)
        if end is None or divider > end:
            raise Refusal("a SEARCH block is incomplete. It needs `=======`, then `>>>>>>> REPLACE`.")
        file = _last_named("\n".join(rest[-4:]), names) or file
        old, new = _unfenced(lines[start + 1 : divider]), _unfenced(lines[divider + 1 : end])
        replacements.append(Replacement(list(_rows(old, new)), file))
        rest += lines[end + bool(_REPLACE.fullmatch(lines[end])) : limit]
    return replacements, rest


def _unfenced(lines: Sequence[str]) -> Sequence[str]:
    is_fenced = len(lines) > 1 and _FENCE.fullmatch(lines[0]) and _FENCE.fullmatch(lines[-1])
    return lines[1:-1] if is_fenced else lines


def _rows(old: Sequence[str], new: Sequence[str]) -> Iterator[DiffLine]:
    done = 0
    for gap in unequal(old, new):
        yield from (DiffLine(" ", text) for text in old[done : gap.old.start])
        yield from (DiffLine("-", old[place]) for place in gap.old)
        yield from (DiffLine("+", new[place]) for place in gap.new)
        done = gap.old.stop
    yield from (DiffLine(" ", text) for text in old[done:])


def _is_header(lines: Sequence[str], place: int) -> bool:
    return lines[place].startswith("--- ") and place + 1 < len(lines) and lines[place + 1].startswith("+++ ")


def _is_diff(before: str, lines: Sequence[str]) -> bool:
    if any(_HUNK.match(line) or _is_header(lines, place) for place, line in enumerate(lines)):
        return True
    marks = {line[0] for line in lines if line}
    return bool(re.search(r"(?:diff|patch)\s*$", before[-20:]) and marks & {"+", "-"}) or marks >= {"+", "-"}


def _hunks(lines: Sequence[str], file: str) -> Iterator[Replacement]:
    """Counts are ignored, and a line number serves only to choose between equal places."""
    rows: list[DiffLine] = []
    near = None
    for place, line in enumerate(lines):
        hunk, is_header = _HUNK.match(line), _is_header(lines, place)
        is_elision = line.strip() in ("...", "…") and not line.startswith("  ")
        if hunk or is_header or is_elision:
            yield from _hunk(rows, file, near)
            # A hunk that removes nothing names the line after which it goes.
            rows, near = [], max(int(hunk[1]) - (hunk[2] != "0"), 0) if hunk and hunk[1] else None
            if is_header:
                file = _path(lines[place + 1]) or _path(line)
                if not _path(lines[place + 1]):
                    raise Refusal(f"the diff deletes {file}, and no file may be deleted.")
        elif _DIFF_NOISE.match(line) or (place and _is_header(lines, place - 1)):
            continue
        elif line.startswith(("+", "-")):
            rows.append(DiffLine("+" if line[0] == "+" else "-", line[1:]))
        else:
            rows.append(DiffLine(" ", line.removeprefix(" ")))
    yield from _hunk(rows, file, near)


def _hunk(rows: Sequence[DiffLine], file: str, near: int | None) -> Iterator[Replacement]:
    if any(row.mark != " " for row in rows):
        yield Replacement(rows, file, near)


def _path(header: str) -> str:
    path = re.split(r"\t| \(| \d{4}-", header[4:].strip())[0].strip('"')
    return "" if path == "/dev/null" else path
