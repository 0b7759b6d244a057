"""Finding code in a reply."""

import re
import textwrap
from typing import NamedTuple

# Not a Markdown parser's job: models open a fence in mid-line, and often never close it.
_FENCE = re.compile(
    r"(?ms)(?P<indent>^[ \t]*)?(?P<fence>`{3,}|^~{3,})[^\n`]*\n(?P<code>.*?)(?:^[ \t]*(?P=fence)"
    r"|(?P=fence)[ \t]*$|\Z)"
)


class Block(NamedTuple):
    before: str  # the prose since the last block
    code: str


def blocks(reply: str) -> list[Block]:
    """A reply with no fence is one block."""
    reply = reply.replace("\r\n", "\n")
    found, end = [], 0
    for fence in _FENCE.finditer(reply):
        code = textwrap.dedent(fence["code"]) if fence["indent"] else fence["code"]
        found.append(Block(reply[end : fence.start("code")], code))
        end = fence.end()
    return [block for block in found if block.code.strip()] or [Block("", re.sub(r"(?m)^```.*", "", reply))]
