"""Lines of code in any language that Pygments knows: their comments, strings and indentation."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

_LANGUAGE_OF_SUFFIX = {".pl": "perl", ".sql": "sql"}  # several lexers claim these
_SHEBANG = re.compile(r"#!\s*\S*/(?:env\s+)?([a-z]+)")


class Line(NamedTuple):
    text: str
    code: str = ""  # without its indent, comments and docstrings
    shape: str = ""  # the code, with a quotation mark for each string
    comment: str = ""
    continues: bool = False  # it begins inside a string, a docstring or a comment

    @property
    def indent(self) -> str:
        return indent_of(self.text)

    @property
    def is_blank(self) -> bool:
        return not self.text.strip()

    @property
    def is_docstring(self) -> bool:
        return not (self.code or self.comment or self.is_blank)


def indent_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip(" \t"))]


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


@functools.lru_cache(maxsize=64)
def language_of(name: str, first_line: str) -> str:
    from pygments import lexers  # type: ignore[import-untyped, unused-ignore]

    path = PurePosixPath(name)
    if path.suffix in _LANGUAGE_OF_SUFFIX:
        return _LANGUAGE_OF_SUFFIX[path.suffix]
    try:
        if not path.suffix and (script := _SHEBANG.match(first_line)):
            return str(lexers.get_lexer_by_name(script[1].replace("node", "js")).aliases[0])
        return str(lexers.get_lexer_for_filename(path.name).aliases[0])
    except (ValueError, IndexError):
        return "text"


def scan(language: str, lines: Sequence[str]) -> tuple[Line, ...]:
    return _scan(language, tuple(lines))


@functools.lru_cache(maxsize=64)
def _scan(language: str, lines: tuple[str, ...]) -> tuple[Line, ...]:
    from pygments import lexers  # type: ignore[import-untyped, unused-ignore]

    text = "".join(f"{line}\n" for line in lines)
    # One letter for each character of the text. What a lexer passes over counts as code.
    kinds = ["c"] * len(text)
    lexer = lexers.get_lexer_by_name(language, startinline=True)
    for start, token, value in lexer.get_tokens_unprocessed(text):
        if text.startswith(value, start):
            kinds[start : start + len(value)] = _kind(token) * len(value)
    scanned, start = [], 0
    for line in lines:
        continues = start > 0 and kinds[start - 1] == kinds[start] and kinds[start] in "sd"
        scanned.append(_line(line, kinds[start : start + len(line)], continues))
        start += len(line) + 1
    return tuple(scanned)


def _kind(token: Any) -> str:
    """`c` for code, `s` for a string, `d` for a docstring, `#` for a comment."""
    name = str(token)
    if name.startswith("Token.Comment") and "Preproc" not in name:
        return "#"
    if name.startswith("Token.Literal.String"):
        return "d" if name.endswith(".Doc") else "s"
    return "c"


def _line(text: str, kinds: Sequence[str], continues: bool) -> Line:
    pairs = list(zip(text, kinds, strict=True))
    if "d" in kinds:  # the `r` of a raw docstring is part of it
        opening = kinds.index("d")
        pairs = [pair for place, pair in enumerate(pairs) if place > opening or pair[1] != "s"]
    code = "".join(letter for letter, kind in pairs if kind in "cs")
    shape = "".join('"' if kind == "s" else letter for letter, kind in pairs if kind in "cs")
    comment = "".join(letter for letter, kind in pairs if kind == "#")
    return Line(text, code.strip(), re.sub('"+', '"', shape).strip(), comment.strip(), continues)


class Indentation(NamedTuple):
    base: str  # of one line, which both sides have
    step: str  # what each further level adds; empty if the text does not show it


def step_of(texts: Iterable[str]) -> str:
    """The commonest indent of a block's first line. A line that is only wrapped says nothing about it."""
    steps: Counter[str] = Counter()
    for opener, line in itertools.pairwise(text for text in texts if text.strip()):
        outer, inner = indent_of(opener), indent_of(line)
        if inner.startswith(outer) and inner != outer and not opener.rstrip().endswith((",", "\\", "(")):
            steps[inner.removeprefix(outer)] += 1
    return steps.most_common(1)[0][0] if steps else ""


def reindented(text: str, given: Indentation, wanted: Indentation) -> str:
    given_step = given.step or wanted.step or "    "
    wanted_step = wanted.step or given_step
    if not text.strip() or (given.base, given_step) == (wanted.base, wanted_step):
        return text
    levels, alignment = divmod(_width(indent_of(text)) - _width(given.base), _width(given_step))
    if levels >= 0:
        indent = wanted.base + wanted_step * levels
    else:
        indent = wanted.base[: max(len(wanted.base) + levels * len(wanted_step), 0)]
    return indent + " " * alignment + text.lstrip(" \t")


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))
