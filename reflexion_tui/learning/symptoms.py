"""Whether two tasks failed alike, though each has its own function and tests."""

import re

from reflexion_tui.learning.drafting import is_vague
from reflexion_tui.search import terms

# The call, and the line that raised.
_OWN_CODE = re.compile(r"^.*?\S\(.*?\) (?=returned|raised)| at `[^`]*`?")
_SAY_LITTLE = {"true", "fals", "none", "null", "0", "1"}  # as stems
_SHARED = 0.5


def symptom(feedback: str) -> str:
    """What the first failed test gave and wanted."""
    return _OWN_CODE.sub("", feedback.partition("\n")[0])


def likeness(one: str, other: str) -> float:
    """Of two symptoms, from 0 for those that are not alike up to 1. A shared number alone is chance."""
    ours, theirs = set(terms(one)), set(terms(other))
    telling = [term for term in (ours & theirs) - _SAY_LITTLE if ours == theirs or not term.isdigit()]
    if not telling or is_vague(" ".join(telling)):
        return 0.0
    shared = 2 * len(ours & theirs) / (len(ours) + len(theirs))
    return shared if shared >= _SHARED else 0.0
