"""Lines by which a reply says that it leaves code out, such as `# ... as before ...`."""

import re
from collections.abc import Container, Sequence

from reflexion_tui.core.text import shorten
from reflexion_tui.tasks.repo.edits.alignment import differences
from reflexion_tui.tasks.repo.edits.source import Refusal
from reflexion_tui.tasks.repo.edits.syntax import Line

_CODE = (
    r"(?:code|file|function|method|class|logic|implementation|body|check|line|import|script|module)(?:e?s)?"
)
_SAYS_LEFT_OUT = re.compile(
    r"(?<!\.)\.{3}(?![.\w])|…|\b(?:unchanged|unmodified|untouched|omitted|elided|snip|for brevity|no changes?"
    r"|as (?:before|above|is)|(?:stays?|remains?|is|are) the same|same as|go(?:es)? here"
    rf"|(?:existing|remaining|previous|original|other|rest of(?: the| your)?)(?: \w+)? {_CODE})\b",
    re.IGNORECASE,
)
# Models also use another language's comment, or none.
_STANDS_ALONE = re.compile(r"\s*(?:#(?![\w\[!])|//|/\*|--\s|<!--|[(\[<{]?(?:\.{3}|…)(?!\w))")
_ELLIPSIS_IN_CODE = re.compile(r"[{(\[,:]\s*(?:\.{3}|…)\s*(?:[})\],;]|$)")
_DOES_NOTHING = re.compile(r"(?:pass|:|;|\.{3}|(?:todo|unimplemented)!\(\);?|raise NotImplementedError.*)?")


def is_placeholder(line: Line, known: Container[str]) -> bool:
    """`known` holds the file's own lines, stripped: a comment that it has already is no placeholder."""
    if line.continues or line.is_docstring or line.text.strip() in known:
        return False
    if _STANDS_ALONE.match(line.text):
        return bool(_SAYS_LEFT_OUT.search(line.text))
    return bool(_SAYS_LEFT_OUT.search(line.comment) or _ELLIPSIS_IN_CODE.search(line.shape))


def as_comments(lines: Sequence[Line], known: Container[str]) -> list[Line]:
    """The same lines, in which a placeholder that fills its line no longer counts as code."""
    return [
        Line(line.text, comment=line.text.strip())
        if is_placeholder(line, known) and (_STANDS_ALONE.match(line.text) or does_nothing(line))
        else line
        for line in lines
    ]


def without_remarks(reply: str, known: Container[str]) -> str:
    """Without the reply's own comments inside definitions, but for those that say code is left out."""

    def is_remark(text: str) -> bool:
        is_comment = re.match(r"[ \t]+(?:#|//|--) ", text)
        return bool(is_comment) and text.strip() not in known and not _SAYS_LEFT_OUT.search(text)

    return "\n".join(text for text in reply.split("\n") if not is_remark(text))


def does_nothing(line: Line) -> bool:
    return bool(_DOES_NOTHING.fullmatch(line.code))


def filled(old: Sequence[Line], new: Sequence[Line], known: Container[str], literal: bool) -> list[str]:
    """The new lines, with the old code in place of each placeholder.

    Unless `literal`, any comment or `pass` that stands where code stood is a placeholder, whatever it says.
    """
    new = as_comments(new, known)
    first_placeholder = next((line for line in new if is_placeholder(line, known)), None)
    result: list[str] = []
    done = 0
    for gap in differences(old, new):
        before, after = old[gap.old.start : gap.old.stop], new[gap.new.start : gap.new.stop]
        result += [line.text for line in old[done : gap.old.start]]
        done = gap.old.stop
        removed, added = (sum(not does_nothing(line) for line in side) for side in (before, after))
        placeholders = [line for line in after if is_placeholder(line, known) and not line.code]
        has_stand_in = placeholders or (not literal and not all(line.is_blank for line in after))
        if removed and not added and has_stand_in:
            after = list(before)
        elif first_placeholder and (removed > added or (removed and placeholders)):
            raise Refusal(
                f"`{shorten(first_placeholder.text.strip(), 80)}` stands for code that was left out, "
                "and it is not clear which. Write that code out in full."
            )
        elif len(placeholders) == sum(not line.is_blank for line in after) > 0:
            after = list(before or [line for line in after if line.text.strip() == "..."])
        result += [line.text for line in after]
    return result + [line.text for line in old[done:]]
