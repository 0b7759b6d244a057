"""One lesson as Markdown. Whatever its text, it reads back as that one lesson."""

import re

from reflexion_tui.core.wording import lesson_line, single_spaced

_PIN = re.compile(r"(?i)(?<![\\*_])[*_]{0,3}\(pinned\)[*_]{0,3}\.?\Z")
_LONGEST_PIN = len("***(pinned)***.")
_STRUCK = re.compile(r"(?s)~~(.+)~~\.?")
# What would open a heading, list, quote, fence, checkbox, link definition, HTML block or strike-through.
_OPENER = r"[#>+*_<\[~|=\\-]|```"


def escape(text: str) -> str:
    text = re.sub(rf"^(?={_OPENER})|^\d+(?=\\*[.)](\s|$))", lambda found: found[0] + "\\", lesson_line(text))
    return re.sub(r"(?i)\(pinned\)", r"\\\g<0>", text)


def unescape(source: str) -> str:
    text = single_spaced(source)
    if "\\" not in text:
        return text
    text = re.sub(r"(?i)\\(?=\(pinned\))", "", text)
    return re.sub(rf"^\\(?={_OPENER})|^(\d+)\\(?=\\*[.)](\s|$))", lambda found: found[1] or "", text)


def split_marks(source: str) -> tuple[str, bool, bool]:
    """The source without its marks, whether it is pinned, and whether it is muted."""
    words, pinned = _unpinned(source)
    if not (struck := _STRUCK.fullmatch(words)):
        return words, pinned, False
    words, pinned_within = _unpinned(struck[1])
    return words, pinned or pinned_within, True


def _unpinned(source: str) -> tuple[str, bool]:
    pin = _PIN.search(source, max(len(source) - _LONGEST_PIN, 1))
    return (
        (source[: pin.start()].rstrip(), True) if pin and source[: pin.start()].strip() else (source, False)
    )


def with_marks(source: str, pinned: bool, muted: bool) -> str:
    return (f"~~{source}~~" if muted else source) + (" (pinned)" if pinned else "")
