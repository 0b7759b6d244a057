"""Choosing each correction's program in the light of the others."""

import difflib
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from reflexion_tui.tools.derivation.deriving import Candidate, Derivation
from reflexion_tui.tools.derivation.finding import cues, says
from reflexion_tui.tools.derivation.mentions import periods
from reflexion_tui.tools.programs import form, frame, literals

_ALIKE = 0.8  # the frames of two requests of one kind
_COMMON_SHARE, _FEWEST_TO_BE_COMMON = 0.15, 3
_FURTHEST = 14  # days from a correction's rows, within which its day is sought
_MOST_DAYS, _MOST_ASKED = 120, 100  # days that are tried, and corrections that are asked about each


class Derived(NamedTuple):
    request: str
    candidates: Sequence[Candidate]  # the likeliest first


def commonness(requests: Sequence[str]) -> Callable[[str], bool]:
    """Whether so many requests have a phrase that it names the kind of thing, and not one of them."""
    enough = max(_FEWEST_TO_BE_COMMON, _COMMON_SHARE * len(requests))
    return lambda phrase: sum(says(request, phrase) for request in requests) >= enough


def likeliest_today(derivations: Sequence[Derivation], assumed: date) -> tuple[date, int]:
    """The day on which most requests fit their calls, and how many more fit than on the assumed one."""
    dated = [(each.request, each.moments) for each in derivations if each.moments][:_MOST_ASKED]

    def fitting(today: date) -> int:
        return sum(
            any(
                period.words and all(map(period.holds, moments))
                for period in periods(request, today)
                if period.weight >= 1
            )
            for request, moments in dated
        )

    steps = range(-_FURTHEST, _FURTHEST + 1)
    near = Counter(
        moments[0].date() + timedelta(step)
        for _, moments in dated
        for step in steps
        if 1 < moments[0].year < 9999
    )
    votes = {day: fitting(day) for day, _ in near.most_common(_MOST_DAYS)}
    best = max(sorted(votes, reverse=True), key=votes.__getitem__, default=assumed)
    gain = votes.get(best, 0) - fitting(assumed)
    return (best, gain) if gain > 0 else (assumed, 0)


def is_alike(request: str, program: str, other: Derived) -> bool:
    """Whether one program should serve both. A word such as "before" for "after" makes another kind."""
    ours, theirs = frame(request, program), frame(other.request, other.candidates[0].program)
    turning = {"before", "after", "not", "no", "week", "days", "today", "tomorrow", "yesterday"}
    if cues(request) != cues(other.request) or turning & (set(ours) ^ set(theirs)):
        return False
    return difflib.SequenceMatcher(None, ours, theirs).ratio() >= _ALIKE


def refutes(other: Derived, request: str, program: str) -> bool:
    """Whether the program, with the other request's words put in, cannot give that request's calls."""
    texts = [*literals(program), *(text for each in other.candidates for text in literals(each.program))]
    shared = {text for text in texts if says(request, text) and says(other.request, text)}
    searched = shared & set(literals(program))
    return all(form(each.program, searched) != form(program, searched) for each in other.candidates)


def choose(one: Derived, others: Sequence[Derived]) -> str:
    """The program that the most corrections of its kind bear out. Empty if they refute every one."""
    if not one.candidates:
        return ""
    alike = [
        each
        for each in others
        if each is not one and each.candidates and is_alike(one.request, one.candidates[0].program, each)
    ]

    def refuters(candidate: Candidate) -> list[Derived]:
        return [each for each in alike if refutes(each, one.request, candidate.program)]

    best = max(one.candidates, key=lambda each: each.score - len(refuters(each)) / max(len(alike), 1))
    against = refuters(best)
    is_outdone = any(each.candidates[0].score > best.score + 0.25 for each in against)
    return "" if 2 * len(against) > len(alike) and is_outdone else best.program
