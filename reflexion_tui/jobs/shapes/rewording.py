"""Which changes of wording leave a question's meaning alone. Only the job's own examples can show that."""

import difflib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

Wording = tuple[str, ...]
Edit = frozenset[Wording]  # two runs of words, of which either may stand for the other; one may be empty

# A sign such as `<`, `-` or `%` carries meaning. The marks that end a sentence or part a clause do not.
_WORD = re.compile(r"\w+|[^\w\s?.,!;:'\"’]|[.,:](?=\S)|!(?=[=<>])")
# English words that no query depends on. In other languages, only the examples show which do not matter.
_OPENING = re.compile(
    r"^\W*(?:please\W+)?(?:(?:can|could) you )?(?:show|list|give|tell|find)(?: me)?\b", re.I
)
_FILLERS = ("the", "a", "an", "please", "what", "which", "that", "is", "are", "do", "does")
_FINAL_S = re.compile(r"(?<=[a-z]{3})(?<![su])s$")
_MOST_WORDINGS = 20  # of one query, since each is compared with each
_MOST_WORDS = 300


def wording(question: str) -> Wording:
    words = _WORD.findall(_OPENING.sub("", question))
    # A capital A within a question is a name, as in "grade A".
    meant = (
        word for place, word in enumerate(words) if word.casefold() not in _FILLERS or (place and word == "A")
    )
    return tuple(_FINAL_S.sub("", word.casefold()) for word in meant)


def changes_number(one: str, other: str) -> bool:
    """Whether one has the plural of a word that the other has in the singular."""
    differing = {*_WORD.findall(one.casefold())} ^ {*_WORD.findall(other.casefold())}
    return len({_FINAL_S.sub("", word) for word in differing}) < len(differing)


def edits_between(one: Wording, other: Wording) -> list[Edit]:
    first, second = sorted([one, other])
    if len(first) + len(second) > _MOST_WORDS:
        return [] if first == second else [frozenset([first, second])]
    changes = difflib.SequenceMatcher(None, first, second, autojunk=False).get_opcodes()
    return [
        frozenset([first[start:end], second[other_start:other_end]])
        for kind, start, end, other_start, other_end in changes
        if kind != "equal"
    ]


class Rewordings:
    def __init__(self, taught: Iterable[tuple[Wording, str]]) -> None:
        """Each question's wording comes with its query. Both have blanks where the question names values."""
        self._queries: dict[Wording, set[str]] = defaultdict(set)
        wordings: dict[str, dict[Wording, None]] = defaultdict(dict)
        for words, query in taught:
            self._queries[words].add(query)
            wordings[query][words] = None
        pairs = [
            set(edits_between(one, other))
            for alike in wordings.values()
            for one, other in itertools.combinations(list(alike)[:_MOST_WORDINGS], 2)
        ]
        # Two edits may cancel, as when "not" moves. So a pair vouches only for its last edit in doubt.
        self._harmless: set[Edit] = set()
        while last := [edits - self._harmless for edits in pairs if len(edits - self._harmless) == 1]:
            self._harmless.update(*last)
        self._harmless = {edit for edit in self._harmless if not self._changes_a_query(edit)}

    def explains(self, edit: Edit) -> bool:
        return edit in self._harmless

    def _changes_a_query(self, edit: Edit) -> bool:
        old, new = sorted(edit, key=len, reverse=True)
        return any(
            changed in self._queries and not self._queries[changed] & queries
            for words, queries in self._queries.items()
            if old[0] in words
            for changed in _replacements(words, old, new)
        )


def _replacements(words: Wording, old: Wording, new: Wording) -> Iterator[Wording]:
    for start in range(len(words)):
        if words[start : start + len(old)] == old:
            yield words[:start] + new + words[start + len(old) :]
