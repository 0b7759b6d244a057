"""Telling code from its strings and comments, and one top-level statement from the next.

A reply is often no valid program, so a parser would refuse it whole. No pattern here can fail after a long
scan: an unclosed string simply runs on. That keeps the cost linear.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple


def _quoted(quote: str, lines: bool = False) -> str:
    barred = "" if lines else r"\n"
    return rf"{quote}(?:(?!{quote})[^\\{barred}]|\\[\s\S])*+(?:{quote})?"


_SLASH_COMMENTS = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"  # never a Rust lifetime, nor the ' in C++'s 1'000
_RUST_RAW = r'\bb?r(?P<hashes>#{0,9})"[\s\S]*?(?:"(?P=hashes)|\Z)'
_CPP_RAW = r'\bR"(?P<delimiter>\w{0,16})\([\s\S]*?(?:\)(?P=delimiter)"|\Z)'
# A slash begins a regular expression where a value may begin, and is a division anywhere else.
_JAVASCRIPT_PATTERN = (
    r"(?:(?<=[(,=:\[!&|?])|(?<=[,=:&|?>] )|(?<=return ))/(?:[^/\\\n\[]|\\.|\[(?:[^\]\\\n]|\\.)*+\]?)*+/?"
)
_NOTHING = "(?!)"


@dataclass(frozen=True)
class Syntax:
    token: re.Pattern[str]  # a Markdown fence, a comment or a string, in the group of that name
    fresh_start: re.Pattern[str]  # a line that begins a statement, whatever bracket was left open above it


def _syntax(comment: str, *strings: str, fresh_start: str = _NOTHING) -> Syntax:
    token = rf"(?P<fence>`{{3,}}|~{{3,}})|(?P<comment>{comment})|(?P<string>{'|'.join(strings) or _NOTHING})"
    return Syntax(re.compile(token), re.compile(fresh_start))


PYTHON = _syntax(
    "#.*",
    *(_quoted('"""', lines=True), _quoted("'''", lines=True), _quoted('"'), _quoted("'")),
    fresh_start=r"(?:async def|def|class|import) |@\w",
)
RUST = _syntax(_SLASH_COMMENTS, _RUST_RAW, _quoted('"', lines=True), _CHARACTER)
CPP = _syntax(_SLASH_COMMENTS, _CPP_RAW, _quoted('"'), _CHARACTER)
JAVASCRIPT = _syntax(
    _SLASH_COMMENTS, _quoted("`", lines=True), _quoted('"'), _quoted("'"), _JAVASCRIPT_PATTERN
)
UNKNOWN = _syntax(_NOTHING)
_NAMED = {
    **dict.fromkeys(("python", "python3", "py"), PYTHON),
    **dict.fromkeys(("rust", "rs"), RUST),
    **dict.fromkeys(("cpp", "c++", "cxx", "cc", "c"), CPP),
    **dict.fromkeys(("javascript", "js", "node", "jsx", "mjs", "typescript", "ts", "tsx"), JAVASCRIPT),
    **dict.fromkeys(("diff", "patch"), _syntax(r"(?<=\n)[-+].*")),  # a changed line may be a fence
}

_CONTINUES = re.compile(r"[\s)\]}{.]|(?:else|elif|except|finally|catch|where)\b")
_HEADING = re.compile(r"@|#\[.*\]\s*$|template\s*<[^(]*$")  # belongs to the definition below it


def syntax_named(language: str) -> Syntax:
    return _NAMED.get(language.lower(), UNKNOWN)


def masked(code: str, syntax: Syntax) -> str:
    """The code at the same length, with each comment as spaces and each string as a row of quotes."""

    def blank(token: re.Match[str]) -> str:
        filler = {"comment": " ", "string": '"'}.get(token.lastgroup or "")
        return filler * len(token[0]) if filler else token[0]

    return syntax.token.sub(blank, code)


def bracket_balance(mask: str) -> int:
    return sum(map(mask.count, "([{")) - sum(map(mask.count, ")]}"))


def words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text))


class Piece(NamedTuple):
    """A statement with the comments above it, as written and as masked."""

    text: str
    mask: str


def top_level(code: str, syntax: Syntax) -> list[Piece]:
    """Cuts before each line that begins at the margin, outside brackets. The texts add up to `code`."""
    mask = masked(code, syntax)
    cuts = [0]
    place = depth = end_of_code = 0
    is_heading = is_unfinished = False
    for line in mask.split("\n"):
        place += len(line) + 1
        if not line.strip():
            continue
        if syntax.fresh_start.match(line):
            depth, is_unfinished = 0, False
        if not (depth or _CONTINUES.match(line)):
            if end_of_code and not (is_heading or is_unfinished):
                cuts.append(end_of_code)
            is_heading = bool(_HEADING.match(line))
        is_unfinished = line.rstrip().endswith(("\\", " =", "=>"))
        depth = max(depth + bracket_balance(line), 0)
        end_of_code = place
    return [
        Piece(code[start:end], mask[start:end]) for start, end in zip(cuts, [*cuts[1:], None], strict=True)
    ]
