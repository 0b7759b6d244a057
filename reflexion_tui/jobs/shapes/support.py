"""Evidence on a text that the model wrote: whether its request and the examples support it."""

import calendar
import functools
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from reflexion_tui.core.text import shorten
from reflexion_tui.jobs.shapes.base import Trust
from reflexion_tui.memory.mentions import in_digits

# A sign, a decimal point and a thousands mark belong to their number. The dots of a date part three numbers.
_NUMBER = re.compile(
    r"(?:(?<![^\s(=])-)?(?:(?<![\d,])\d{1,3}(?:,\d{3})+(?!,?\d)(?:\.\d+)?|(?<![\d.])\d+\.\d+(?!\.?\d)|\d+)"
)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(?:\d{1,3}(?:\.\d{3})+,\d+|\d+,\d{1,2})(?![,.]?\d)")
_LIST_MARK = re.compile(r"(?m)^ *\d{1,2}[.)] (?=\D)")
_QUANTITY = re.compile(rf"({_NUMBER.pattern}) ?([^\W\d_]*)")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+|https?://\S*[\w/]|\b[A-Z]{2,}-\d+")
_JOINER = re.compile(r"[ .:/()-]{1,2}")  # between the groups of a telephone number or a date
_LETTERS = re.compile(r"[^\W\d_]+")
_MONTHS = {
    name.lower(): str(number)
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_CALENDAR = [{name.lower() for name in names} for names in (calendar.month_name, calendar.day_name)]
_FEWEST_FOR_A_HABIT = 3  # examples
_MOSTLY = 0.8
_LEEWAY = 0.6  # between the shares of their words that two answers copy
_MOST_EXAMPLES = 40
_LONGEST_FIGURE = 40  # digits; a longer one is a list of numbers
_LONGEST_FORMULA = 80  # characters; a longer answer is prose
_LOCAL_NUMBER = 7  # the last digits of a telephone number, which no way of writing it changes
_LONGEST_PREFIX = 3  # digits, as of a country's code


class Support:
    def __init__(self, taught: Sequence[tuple[str, str]], told: str) -> None:
        """`taught` are requests with their right answers, and `told` is the job's instruction."""
        self._told = _numbers(told)
        self._taught = [(_plainly(request), _plainly(answer)) for request, answer in taught[-_MOST_EXAMPLES:]]

    def trust(self, request: str, answer: str) -> Trust:
        request, answer = _plainly(request), _plainly(answer)
        if (conversion := self._conversion(request, answer)) is not None:
            return conversion
        if invented := _invented(answer, request, [*self._told, *self._constants]):
            return Trust(0.1, f"The request does not have the number {shorten(invented[0], 40)}.")
        if (altered := _altered(request, answer)) and not any(_altered(*each) for each in self._taught):
            return Trust(
                0.2, f"'{shorten(altered[0], 40)}' is not the same in the request and in the answer."
            )
        if doubt := self._unlike_the_examples(request, answer):
            return Trust(0.3, doubt)
        if answer.split() == request.split() and not any(
            one.split() == other.split() for one, other in self._taught
        ):
            return Trust(0.3, "It only repeats the request.") if self._taught else Trust(0.55)
        words = _words(answer)
        known = _words(request).union(*(_words(right) for _, right in self._taught))
        return Trust(0.55 + 0.4 * len(words & known) / len(words) if words else 0.9)

    def _conversion(self, request: str, answer: str) -> Trust | None:
        """For a job that converts one quantity, if its examples show the rate between these two units."""
        if not self._computes or not (ours := _rate(request, answer)):
            return None
        rates = [rate for each in self._taught if (rate := _rate(*each)) and rate[0] == ours[0]]
        if not rates or not all(math.isclose(rate, rates[0][1]) for _, rate in rates):
            return None
        if not math.isclose(ours[1], rates[0][1]):
            return Trust(0.1, "The examples convert this unit at another rate.")
        return Trust(0.95 - 0.3 / len(rates))

    def _unlike_the_examples(self, request: str, answer: str) -> str:
        if len(self._taught) < _FEWEST_FOR_A_HABIT:
            return ""
        if self._computes and _numbers(answer):
            return "This job works its numbers out, and nothing has checked this one."
        numbered = [each for each in self._taught if _numbers(each[0])]
        if (
            (dropped := _dropped(request, answer))
            and numbered
            and not any(_dropped(*each) for each in numbered)
        ):
            return f"The number {shorten(dropped[0], 40)} is left out, though the examples keep every number."
        shares = [_share_copied(*each) for each in self._taught]
        if not min(shares) - _LEEWAY <= _share_copied(request, answer) <= max(shares) + _LEEWAY:
            return "It has far more or far fewer of the request's words than the examples' answers have."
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
            invented = _invented(answer, request, [])
            prefixes = {each[:end] for each in invented for end in range(1, _LONGEST_PREFIX + 1)}
            completing = {each for each in prefixes if not _invented(answer, request, [each])}
            added.update({*invented, *completing})
        return [number for number, count in added.items() if count >= max(2, 0.6 * len(self._taught))]

    @functools.cached_property
    def _computes(self) -> bool:
        given = [*self._told, *self._constants]
        copied = sum(not _invented(answer, request, given) for request, answer in self._taught)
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


def _plainly(text: str) -> str:
    """With ASCII digits and signs, decimal points for decimal commas, and no numbers on a list's items."""
    text = re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text.replace("−", "-"))
    text = _DECIMAL_COMMA.sub(lambda number: number[0].replace(".", "").replace(",", "."), text)
    return _LIST_MARK.sub("", text) if len(_LIST_MARK.findall(text)) > 1 else text


def _numbers(text: str) -> list[str]:
    return [_plain(number) for number in _NUMBER.findall(text)]


def _plain(number: str) -> str:
    digits = number.replace(",", "")
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


@functools.lru_cache(maxsize=8)
def _in_words(text: str) -> list[str]:
    """The numbers that it spells out in English."""
    return list((Counter(_numbers(in_digits(text))) - Counter(_numbers(text))).elements())


def _implied(request: str) -> list[str]:
    """Its numbers in words, and those of its months. Without a digit, "may" is no month."""
    words = _LETTERS.findall(request.lower()) if _numbers(request) else []
    return [*_in_words(request), *(_MONTHS[word] for word in words if word in _MONTHS)]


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


def _invented(answer: str, request: str, given: Sequence[str]) -> list[str]:
    """Its numbers that are neither given nor in the request, however digits are grouped or padded."""
    implied = _implied(request)
    stated = [*_numbers(request), *implied, *given]
    values = {each.lstrip("0") for each in stated}
    # A date in words is spread over its sentence. Other numbers that stand apart do not make one.
    sources = [stated] if implied else [[*figure, *given] for figure in _figures(request)]
    # A small number in words, such as "one", is often no count.
    invented = [each for each in _in_words(answer) if len(each) > 1 and each not in values]
    for figure in _figures(answer):
        strange = [number for number in figure if number.lstrip("0") not in values]
        if strange and not any(_is_regrouped(figure, source) for source in sources):
            invented += strange
    return invented


def _altered(request: str, answer: str) -> list[str]:
    """What should be copied whole, and is not: an address, a code, a day, a month, a number in groups."""
    altered = [each for each in _ADDRESS.findall(answer) if each.casefold() not in request.casefold()]
    asked, answered = _words(request), _words(answer)
    for names in _CALENDAR:
        if (asked & names) - answered - {"may"}:
            altered += sorted((answered & names) - asked - {"may"})
    numbers = _numbers(answer)
    for figure in _figures(request):
        groups = [number for number in figure if len(number) >= 3 and number.isdigit()]
        is_one_number = len(groups) > 1 or {len(number) for number in figure[1:]} == {3}
        if (
            is_one_number
            and set(groups) & set(numbers)
            and "".join(figure)[-_LOCAL_NUMBER:] not in "".join(numbers)
        ):
            altered.append(" ".join(figure))
    return altered


def _rate(request: str, answer: str) -> tuple[tuple[str, str], float] | None:
    """If each has one number: their units, and the factor between the numbers."""
    given, made = _QUANTITY.findall(request), _numbers(answer)
    if len(given) != 1 or len(made) != 1 or not (amount := float(_plain(given[0][0]))):
        return None
    return (given[0][1], _NUMBER.sub("", answer)), float(made[0]) / amount


def _share_copied(request: str, answer: str) -> float:
    words = _words(answer)
    return 1 - len(_foreign_words(request, answer)) / len(words) if words else 0.5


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
