"""The plan of a game: a few actions, each without the details that are known only once it is possible."""

import re
from collections.abc import Sequence

from reflexion_tui.core.text import one_line, words

LABEL = "Plan:"
_LABELLED = re.compile(r"(?i)\bplan[*_ ]{0,3}:")
_LIST_MARK = re.compile(r"^(?:[-*•]|(?:step )?\d{1,2}[.):])\s+", re.IGNORECASE)


def verb(action: str) -> str:
    return next(iter(words(action)), "")


def fulfils(action: str, subgoal: str) -> bool:
    """Whether the action has the subgoal's verb, and its other words in their order."""
    remaining = iter(words(action))
    return verb(action) == verb(subgoal) and all(word in remaining for word in _wanted(action, subgoal))


def target(action: str, subgoal: str) -> list[str]:
    """Which thing the action fulfils the subgoal with: its words, up to the one after the subgoal's last."""
    said, end = words(action), 0
    for word in _wanted(action, subgoal):
        end = said.index(word, end) + 1
    return said[: end + 1]


def _wanted(action: str, subgoal: str) -> list[str]:
    """The subgoal's words. A plan may describe a thing that the game only names, as in `take rusty key`."""
    planned, said = words(subgoal), words(action)
    is_described = len(planned) > 2 and planned[1].isalpha() and said[1:2] == [planned[2]]
    return [planned[0], *planned[2:]] if is_described else planned


def written(subgoals: Sequence[str]) -> str:
    return f"{LABEL} {'; '.join(subgoals)}"


def read_subgoals(text: str) -> tuple[str, ...]:
    """Those of a line with semicolons, or of a list."""
    items = re.split(r"[;\r\n]", _LABELLED.split(text, maxsplit=1)[-1])
    bare = (_LIST_MARK.sub("", one_line(item)).strip("`*_. ") for item in items)
    return tuple(item for item in bare if words(item) and not item.endswith(":"))
