"""Finding the fenced blocks in a reply.

Not a Markdown parser's job: models open a fence in mid-line, often never close it, and put fences in
docstrings without lengthening the outer one.
"""

import re
import textwrap
from typing import NamedTuple

from reflexion_tui.tasks.syntax import PYTHON, UNKNOWN, Syntax, syntax_named

_OPENING = re.compile(
    r"(?m)(?:^(?P<indent>[ \t]*+)(?P<fence>`{3,}+|~{3,}+)|(?<!`)(?P<late>`{3,}+)(?=[\w+#]*+[ \t]*+$))"
    r"[ \t]*+(?P<language>[\w+#]*+)[^\n`]*+\n"
)
_LANGUAGE_ALONE = re.compile(r"[\w+#]++[ \t]*+\n")
_END_OF_LINE = re.compile(r"[ \t]*+(?:\n|\Z)")
_FENCE_AT_MARGIN = re.compile(r"(?m)^`{3,}(.*)")
_MARKDOWN = ("markdown", "md")


class Block(NamedTuple):
    before: str  # the prose since the last block, and the opening fence
    code: str


def blocks(reply: str, untagged: Syntax = PYTHON) -> list[Block]:
    """A reply with no fence is one block. A fence in a string or a comment is part of the code."""
    reply = reply.replace("\r\n", "\n")
    found, end, reads_strings = [], 0, True
    while opening := _OPENING.search(reply, end):
        syntax = syntax_named(opening["language"]) if opening["language"] else untagged
        closing = _closing(opening, syntax) if reads_strings else None
        if not closing:
            # After one string that runs astray, no quote can be trusted.
            closing, reads_strings = _closing(opening, UNKNOWN), False
        assert closing
        before = reply[end : opening.end()]
        end_of_code, end = closing
        if (code := reply[opening.end() : end_of_code]).strip():
            found.append(Block(before, textwrap.dedent(code) if opening["indent"] else code))
    return found or [Block("", _FENCE_AT_MARGIN.sub("", reply))]


def _closing(opening: re.Match[str], syntax: Syntax) -> tuple[int, int] | None:
    """Where a block's code ends and the reply goes on; None if an unclosed string hides that."""
    reply, fence = opening.string, opening["fence"] or opening["late"]
    nested = 0
    for token in syntax.token.finditer(reply, opening.end()):
        if token.lastgroup != "fence" and _runs_astray(token):
            return None
        if token.lastgroup != "fence" or not token[0].startswith(fence):
            continue
        indent = _indent_before(token)
        end_of_code = token.start() - (indent or 0)
        if syntax is UNKNOWN and indent is not None and indent > len(opening["indent"] or "") + 3:
            continue  # by Markdown's own rule
        if indent is not None and _LANGUAGE_ALONE.match(reply, token.end()):
            if opening["language"] not in _MARKDOWN:
                return end_of_code, end_of_code  # the next block opens, and this one never closed
            nested += 1
        elif indent is not None or _END_OF_LINE.match(reply, token.end()):
            if not nested:
                return end_of_code, token.end()
            nested -= 1
    return len(reply), len(reply)


def _indent_before(token: re.Match[str]) -> int | None:
    """None if the token is not the first thing on its line."""
    text, start = token.string, token.start()
    while text[start - 1] in " \t":
        start -= 1
    return token.start() - start if text[start - 1] == "\n" else None


def _runs_astray(literal: re.Match[str]) -> bool:
    """It takes in the end of its block, and goes on to the end of the reply or into the next block."""
    languages = [language.strip() for language in _FENCE_AT_MARGIN.findall(literal[0])]
    if not languages or languages[0]:
        return False
    return literal.end() == len(literal.string) or any(languages[1:2])
