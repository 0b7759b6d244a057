"""Which spellings mean the same. In doubt, labels stay apart, and the operator hears of both."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from reflexion_tui.core.example import Example
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.wording import normalise

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_OTHER_WIDTH = re.compile("[\uff01-\uff9f]+")
# A dash is a gap only between letters: in `-1` or `A-` it is a sign.
_GAP = re.compile(r"[\s_]+|(?<=[^\W\d])-(?=[^\W\d])|(?<=[^\W\d])\.$")
_LONGEST_SYMBOL = 2  # letters; in `Mb`, `US` or `Co`, the case is the meaning
_RARE = 4  # a spelling is rare if another is used so many times as often


@dataclass
class Spellings:
    replaced: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)


def number_spellings(examples: Sequence[Example], known: Collection[str], output: int) -> dict[str, str]:
    """Spreadsheets and pandas save `1` as `1.0`. The job's spelling stands, and else the shorter."""
    values = sorted({example.outputs[output] for example in examples}, key=len)
    usual = {_without_zeros(value): value for value in reversed([*sorted(known, key=len), *values])}
    return {value: usual[_without_zeros(value)] for value in values}


def as_in_the_request(example: Example, value: str) -> str:
    """A field of `2.0`, where the request says only `2`, was copied from it."""
    short = _without_zeros(value)
    if short == value or value in example.text:
        return value
    return short if re.search(rf"(?<![\d.]){short}(?!\.?\d)", example.text) else value


def label_spellings(labels: Sequence[str], known: Sequence[str]) -> Spellings:
    """Both have a label for each of its uses. One that the job knows is never respelled."""
    uses, settled = Counter([*known, *labels]), set(known)
    groups = defaultdict(list)
    for label in sorted(uses, key=lambda each: (each not in settled, -uses[each])):
        groups[_plain(label)].append(label)
    variants = {each: usual for usual, *others in groups.values() for each in others if each not in settled}
    varying = {usual for each, usual in variants.items() if not _has_inner_capitals(each, usual)}
    is_widespread = len(varying) > max(len({*map(_plain, set(labels))}) / 2, 1)
    is_careless = not all(_is_symbol(each, usual) for each, usual in variants.items() if usual in varying)
    found = Spellings()
    for label, usual in variants.items():
        is_usual = uses[usual] > 1 or usual in settled
        is_rare = is_usual and uses[label] <= max(uses[usual] / _RARE, 1)
        is_slip = is_rare or is_widespread or len(groups[_plain(label)]) > 2
        ours, theirs = (one_line(shorten(each, 80)) for each in (label, usual))
        if is_slip and is_careless and not _has_inner_capitals(label, usual):
            found.replaced[label] = usual
            found.notices.append(
                f"Took '{ours}' for '{theirs}'. If they differ, list both under `labels` in the job's file."
            )
        else:
            found.notices.append(
                f"'{ours}' and '{theirs}' are two labels. If they are one, spell them alike."
            )
    return found


def only_looks_alike(request: str, other: str) -> bool:
    """As `7 MB` and `7 Mb` do, or `10²` and `102`. The embedding model cannot tell such requests apart."""
    if normalise(request) != normalise(other):
        return False
    ours, theirs = (text[:1].lower() + text[1:] for text in (request, other))
    return _plain(ours) != _plain(theirs) or _is_symbol(ours, theirs) or _has_inner_capitals(request, other)


def _without_zeros(value: str) -> str:
    return found[1] if (found := _WHOLE_NUMBER.fullmatch(value)) else value


def _words(label: str) -> list[str]:
    narrow = _OTHER_WIDTH.sub(lambda found: unicodedata.normalize("NFKC", found[0]), label)
    return _GAP.sub(" ", unicodedata.normalize("NFC", narrow)).split() or [label]


def _plain(label: str) -> str:
    return " ".join(_words(label)).lower()


def _differing_words(label: str, other: str) -> set[str]:
    return {*_words(label)} ^ {*_words(other)}


def _has_inner_capitals(label: str, other: str) -> bool:
    """As in `mW`, which nobody types by a slip."""
    return any(
        word not in (word.lower(), word.upper(), word.title(), word.capitalize())
        for word in _differing_words(label, other)
    )


def _is_symbol(label: str, other: str) -> bool:
    words = _differing_words(label, other)
    return bool(words) and all(sum(map(str.isalpha, word)) <= _LONGEST_SYMBOL for word in words)
