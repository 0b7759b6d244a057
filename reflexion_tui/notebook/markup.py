"""One lesson as Markdown. Whatever its text, it reads back as that one lesson."""

import re

from reflexion_tui.core.text import one_line

_PIN = r"\s*(?<!\\)[*_]*\(pinned\)[*_]*\.?"
_MARKED = re.compile(rf"(?is)(?:~~(?P<muted>.+?)(?P<inner>{_PIN})?~~\.?|(?P<plain>.+?))(?P<outer>{_PIN})?")
# What would open a heading, list, quote, fence, checkbox, link definition, HTML block or strike-through.
_OPENER = r"[#>+*_<\[~|=\\-]|```"


def escape(text: str) -> str:
    text = re.sub(rf"^(?={_OPENER})|^\d+(?=\\*[.)](\s|$))", lambda found: found[0] + "\\", one_line(text))
    return re.sub(r"(?i)\(pinned\)", r"\\\g<0>", text)


def unescape(source: str) -> str:
    text = " ".join(source.split())
    if "\\" not in text:
        return text
    text = re.sub(r"(?i)\\(?=\(pinned\))", "", text)
    return re.sub(rf"^\\(?={_OPENER})|^(\d+)\\(?=\\*[.)](\s|$))", lambda found: found[1] or "", text)


def split_marks(source: str) -> tuple[str, bool, bool]:
    """The source without its marks, whether it is pinned, and whether it is muted."""
    found = _MARKED.fullmatch(source) if "~~" in source or "(pinned)" in source.lower() else None
    if not found:
        return source, False, False
    return found["muted"] or found["plain"], bool(found["inner"] or found["outer"]), bool(found["muted"])


def with_marks(source: str, pinned: bool, muted: bool) -> str:
    return (f"~~{source}~~" if muted else source) + (" (pinned)" if pinned else "")
