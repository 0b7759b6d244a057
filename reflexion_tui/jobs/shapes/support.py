"""Evidence on a text that the model wrote: whether its request and the examples support it."""

import calendar
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from reflexion_tui.core.text import shorten
from reflexion_tui.jobs.shapes.base import Trust
from reflexion_tui.learning.mentions import in_digits

# A sign, a decimal point and a thousands mark belong to their number. The dots of a date part three numbers.
_NUMBER = re.compile(
    r"(?:(?<![^\s(=])-)?(?:(?<![\d,])\d{1,3}(?:,\d{3})+(?!,?\d)(?:\.\d+)?|(?<![\d.])\d+\.\d+(?!\.?\d)|\d+)"
)
_JOINER = re.compile(r"[ .:/()-]{1,2}")  # between the groups of a telephone number or a date
_LETTERS = re.compile(r"[^\W\d_]+")
_MONTHS = {
    name.lower(): str(number)
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_FEWEST_FOR_A_HABIT = 3  # examples
_MOSTLY = 0.8
_MOST_EXAMPLES = 40
_LONGEST_FIGURE = 40  # digits; a longer one is a list of numbers
_LONGEST_FORMULA = 80  # characters; a longer answer is prose
_LONGEST_PREFIX = 3  # digits, as of a country's code


class Support:
    def __init__(self, taught: Sequence[tuple[str, str]], told: str) -> None:
        """`taught` are requests with their right answers, and `told` is the job's instruction."""
        self._taught, self._told = taught[-_MOST_EXAMPLES:], _numbers(told)

    def trust(self, request: str, answer: str) -> Trust:
        if invented := _invented(answer, [*_stated(request), *self._told, *self._constants]):
            return Trust(0.1, f"The request does not have the number {shorten(invented[0], 40)}.")
        if doubt := self._unlike_the_examples(request, answer):
            return Trust(0.3, doubt)
        words = _words(answer)
        known = _words(request).union(*(_words(right) for _, right in self._taught))
        return Trust(0.55 + 0.4 * len(words & known) / len(words) if words else 0.9)

    def _unlike_the_examples(self, request: str, answer: str) -> str:
        if len(self._taught) < _FEWEST_FOR_A_HABIT:
            return ""
        if self._computes and _numbers(answer):
            return "This job works its numbers out, and nothing has checked this one."
        if (dropped := _dropped(request, answer)) and not any(_dropped(*each) for each in self._taught):
            return f"The number {shorten(dropped[0], 40)} is left out, though the examples keep every number."
        if not self._forms:
            return ""
        if _form(answer) not in self._forms:
            return "No example's answer has this form."
        if foreign := _foreign_words(request, answer) - self._fixed_words:
            return f"The request does not have the word '{shorten(min(foreign), 40)}'."
        alike = [each for each in self._taught if _outline(each[0]) == _outline(request)]
        if alike and not any(_is_made_alike(request, answer, *each) for each in alike):
            return "It takes other parts of the request than the examples do."
        return ""

    @functools.cached_property
    def _constants(self) -> list[str]:
        """Numbers that the examples add to their requests as a rule, such as a country's code."""
        added: Counter[str] = Counter()
        for request, answer in self._taught:
            stated = _stated(request)
            invented = _invented(answer, stated)
            prefixes = {each[:end] for each in invented for end in range(1, _LONGEST_PREFIX + 1)}
            completing = {each for each in prefixes if not _invented(answer, [*stated, each])}
            added.update({*invented, *completing})
        return [number for number, count in added.items() if count >= max(2, 0.6 * len(self._taught))]

    @functools.cached_property
    def _computes(self) -> bool:
        given = [*self._told, *self._constants]
        copied = sum(not _invented(answer, [*_stated(request), *given]) for request, answer in self._taught)
        return copied < _MOSTLY * len(self._taught)

    @functools.cached_property
    def _forms(self) -> set[str]:
        """The forms of the examples' answers, if these are short and follow a few forms. Prose has none."""
        answers = [answer for _, answer in self._taught]
        outlines = Counter(map(_outline, answers))
        recurring = sum(count for count in outlines.values() if count > 1)
        if max(map(len, answers)) > _LONGEST_FORMULA or recurring < _MOSTLY * len(answers):
            return set()
        return set(map(_form, answers))

    @functools.cached_property
    def _fixed_words(self) -> set[str]:
        added = Counter(word for each in self._taught for word in _foreign_words(*each))
        return {word for word, count in added.items() if count >= _MOSTLY * len(self._taught)}


def _numbers(text: str) -> list[str]:
    return [_plain(number) for number in _NUMBER.findall(text)]


def _plain(number: str) -> str:
    digits = number.replace(",", "")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _stated(request: str) -> list[str]:
    """Its numbers, those in English words and the numbers of its months too."""
    in_digits_too = _numbers(request)
    in_words = Counter(_numbers(in_digits(request))) - Counter(in_digits_too)
    months = [_MONTHS[word] for word in _LETTERS.findall(request.lower()) if word in _MONTHS]
    return [*in_digits_too, *in_words.elements(), *months]


def _figures(text: str) -> list[list[str]]:
    """Its numbers, with those together that only a space or a mark parts."""
    figures: list[list[str]] = []
    end = None
    for number in _NUMBER.finditer(text):
        if end is None or not _JOINER.fullmatch(text, end, number.start()):
            figures.append([])
        figures[-1].append(_plain(number[0]))
        end = number.end()
    return figures


def _invented(text: str, stated: Sequence[str]) -> list[str]:
    """Its numbers that are not among those stated, however their digits are grouped or padded."""
    values = {each.lstrip("0") for each in stated}
    invented = []
    for figure in _figures(text):
        strange = [number for number in figure if number.lstrip("0") not in values]
        if strange and not _is_regrouped(figure, stated):
            invented += strange
    return invented


def _is_regrouped(figure: Sequence[str], stated: Sequence[str]) -> bool:
    digits = "".join(figure)
    if len(digits) > _LONGEST_FIGURE:
        return False
    pieces = Counter(each for each in stated if each.lstrip("0") in digits)

    @functools.cache
    def fits(rest: str, used: tuple[str, ...]) -> bool:
        return not rest or any(
            fits(rest[len(spelling) :], tuple(sorted([*used, piece])))
            for piece, count in pieces.items()
            if used.count(piece) < count
            for spelling in {piece, piece.lstrip("0") or piece, piece.zfill(2)}
            if rest.startswith(spelling)
        )

    # So many short numbers could spell anything.
    return pieces.total() <= 12 and fits(digits, ())


def _dropped(request: str, answer: str) -> list[str]:
    digits = "".join(_numbers(answer))
    return [number for number in _numbers(request) if number.lstrip("0") not in digits]


def _words(text: str) -> set[str]:
    return set(_LETTERS.findall(text.casefold()))


def _foreign_words(request: str, answer: str) -> set[str]:
    """An initial, an abbreviation or a word that is run together with others is no foreign word."""
    letters = "".join(_LETTERS.findall(request.casefold()))
    return {word for word in _words(answer) if word not in letters}


def _form(text: str) -> str:
    """`+99 9999 Aa`. A number of up to two digits has one form, as a day of the month has."""
    kinds = [
        "9" if each.isdigit() else "A" if each.isupper() else "a" if each.isalpha() else each for each in text
    ]
    runs = ((kind, len(list(run))) for kind, run in itertools.groupby(kinds))
    return "".join(kind * max(length, 2) if kind == "9" else kind for kind, length in runs)


def _outline(text: str) -> str:
    return re.sub(r"\d+", "9", _LETTERS.sub("a", text))


def _parts(text: str) -> list[str]:
    return [_MONTHS.get(part, part).lstrip("0") for part in re.findall(r"\d+|[^\W\d_]+", text.casefold())]


def _origins(request: str, answer: str) -> Iterable[set[int]]:
    """For each word or number of the answer, the places in the request that it may be taken from."""
    sources = _parts(request)
    for part in _parts(answer):
        yield {
            place
            for place, source in enumerate(sources)
            if source == part or (part.isalpha() and source.startswith(part))
        }


def _is_made_alike(request: str, answer: str, other_request: str, other_answer: str) -> bool:
    """Whether two answers take the same parts of their requests, so that a day is not taken for the month."""
    pairs = zip(_origins(request, answer), _origins(other_request, other_answer), strict=False)
    return all(ours & theirs or not (ours and theirs) for ours, theirs in pairs)
