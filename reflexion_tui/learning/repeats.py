"""Whether two lessons say the same.

Any word, sign or capital may reverse a rule, in any language. So differences are not weighed: two lessons
are repeats only if they are equal but for a few English words that are known to add nothing.
"""

import re
from collections.abc import Iterable

from reflexion_tui.core.wording import LITERAL, wording

_PREAMBLE = re.compile(
    r"(?:next time,? |please |(?:the function|you) (?:must|should) "
    r"|(?:make sure|be sure|remember) to |always )*"
)
_DUTY = r"\b(?:must|should)(?: always)? "
_ARTICLE = r"(?<!\S)the (?!and |or )(?=\w)"
_FILLER = re.compile(rf"(?P<literal>{LITERAL.pattern})|(?P<duty>{_DUTY})|{_ARTICLE}")
_EXCLAMATION = re.compile(r"(?<=[a-z]{4})!$")  # after a short name, it may be a factorial


def gist(text: str) -> str:
    """Equal for repeats."""
    words = _EXCLAMATION.sub("", wording(text))
    rule = _PREAMBLE.sub("", words, count=1)
    return _FILLER.sub(lambda found: found["literal"] or ("must " if found["duty"] else ""), rule)


def is_repeat(text: str, earlier: Iterable[str]) -> bool:
    return gist(text) in map(gist, earlier)
