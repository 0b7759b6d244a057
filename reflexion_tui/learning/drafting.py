"""Reading a draft from the reflector's reply, and telling whether it is worth a trial."""

import re
from collections.abc import Sequence

from rapidfuzz import fuzz

from reflexion_tui.core.lesson import normalise
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.search import terms

_LONGEST_RULE = 300
_EMPTY_WORDS = """
    accurate all answer appropriately attempt better bug careful carefully case check code correct correctly
    double edge ensure error every fail fix given handle harder implement input issue logic make mistake next
    output pass problem properly right rule sure task test time try valid work write written wrong
"""


def as_rule(reply: str, opening: str) -> str:
    """The one sentence that states the rule, without a label, a bullet or quotes around it."""
    prose = re.sub(r"(?s)```.*?(```|$)", "", reply)
    lines = [line for line in prose.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    lines.sort(key=lambda line: (opening.lower() not in line.lower(), line.rstrip().endswith(":")))
    line = re.sub(
        r"(?i)^([-*+>]\s+|\d+[.)]\s+)*(\**(rule|lesson)\W*:\**\s*)?", "", one_line(lines[0] if lines else "")
    )
    line = re.sub(r"(?i)\s*\(pinned\)|~~", "", line)
    if quoted := re.search(rf'"({re.escape(opening)}.*)"\.?$|^\*\*(.*)\*\*$', line):
        line = quoted[1] or quoted[2]
    sentences = re.split(r"(?<=[.!?])\s+(?=[A-Z])", line)
    first = next((place for place, each in enumerate(sentences) if opening.lower() in each.lower()), None)
    return shorten(line if first is None else sentences[first], _LONGEST_RULE).strip()


def is_vague(text: str, beyond: str = "") -> bool:
    """Whether it says nothing, or nothing that `beyond` does not."""
    return not set(terms(text)) - set(terms(f"{_EMPTY_WORDS} {beyond}"))


def is_repeat(text: str, earlier: Sequence[str]) -> bool:
    return any(
        terms(text) == terms(other) and fuzz.ratio(normalise(text), normalise(other)) > 80
        for other in earlier
    )
