"""Comparing a short answer with the right one. When in doubt, it does not pass."""

import re
import string
from collections import Counter
from typing import Literal

from reflexion_tui.tasks.answers.markup import plain
from reflexion_tui.tasks.answers.quantities import outline, same_quantity, stated_number
from reflexion_tui.tasks.answers.terms import Number, Term, normal_form, terms

Match = Literal["exact", "f1", "number"]
LONGEST_ANSWER = 5000  # characters beyond the right answer's length
_EXPLANATION = re.compile(
    r"(?:(?<=\w\w)[.!] (?=(?:It|This|That|The|These|He|She|They|There|I|We)\b\S* \S+ \S)|,? (?=because ))"
)
_DOUBT = re.compile(r"(?i)\b(?:or|maybe|perhaps|possibly|might|could|wait|actually|wrong|not|but|however)\b")
_SYMBOL = re.compile(r"\d ?([A-Za-z](?:[A-Z][a-z]{0,2}|[a-z]|bps))\b")
_REVERSING = re.compile(
    r"\b(?:or|nor|not|never|isnt|except)\b|[<>≤≥≠±]"
    r"|\b(?:than|least|most|up to|over|under|above|below|before|after)(?= N)"
)
_TRUTHS = {"yes": True, "true": True, "no": False, "false": False}
_TRUTH = re.compile(
    r"(?i)(yes|true|no|false)(?:$|(?:[,.;:!]| -| \(| (?=(?:it|he|she|they|there)\b)) ?+(?!\d)(?P<rest>.*))"
)
_STANDS_ALONE = re.compile(r"(?i)\b(yes|true|no|false)\b(?! \w)")
_WAVERS = re.compile(r"(?i)(?:or|and no|maybe|perhaps|possibly|wait|actually|not really)\b")
_LETTER = re.compile(
    r"(?i)(?:(?:option|choice|letter) )?"
    r"(?:[(\[]?(?P<alone>[a-z])[)\]]?|[(\[]?(?P<marked>[a-z])(?:[)\]][.:]?|[.:]| -) (?P<text>.+)"
    r"|(?P<explained>[a-z]) \((?P<aside>[^()]{2,})\))"
)
_ANOTHER_LETTER = re.compile(
    r"(?i:^(?:or|and)\b)|(?:^|[ (])[A-H][).:](?: |$)|\b(?:or|and) \(?[A-H]\b|^[A-H]$"
)
_OPTION = re.compile(r"(?:^|(?<=\s))\(?([A-Za-z])[).:] ")


def is_number(right: str) -> bool:
    """Whether a right answer is a number alone, an amount of money or a percentage."""
    number = _as_quantity(normal_form(right))
    return number is not None and not any(map(str.isalpha, number.unit))


class RightAnswer:
    def __init__(self, text: str, match: Match, question: str) -> None:
        self._written, self._match, self._question = text, match, question
        self._text = normal_form(text)
        self._truth = _truth(self._text, explained=False)
        self._number = stated_number(self._text) if match == "number" else _as_quantity(self._text)
        self._options = {letter: normal_form(each) for letter, each in _options(question).items()}

    def credit(self, answer: str) -> float:
        """1 for the same answer and 0 for another. Only `f1` gives anything between."""
        if len(answer) > len(self._written) + LONGEST_ANSWER or _other_interval(answer, self._written):
            return 0.0
        text = normal_form(answer)
        if _other_unit(text, self._text) or _drops_zeros(text, self._text):
            return 0.0
        letter, named = self._option(text)
        if letter and named and letter != named:  # one option's letter, with another's text
            return 0.0
        if self._says_the_same(text) or self._chooses_the_same(text):
            return 1.0
        return self.overlap(answer) if self._match == "f1" else 0.0

    def overlap(self, answer: str) -> float:
        """The F1 score of the terms. A number, a letter or a yes is never partly right."""
        if self._number or self._truth is not None or len(self._text) == 1:
            return 0.0
        given, wanted = terms(normal_form(answer[: len(self._written) + LONGEST_ANSWER])), terms(self._text)
        if _contradicts(given, wanted):
            return 0.0
        return 2 * (Counter(given) & Counter(wanted)).total() / max(len(given) + len(wanted), 1)

    def _says_the_same(self, text: str) -> bool:
        if _same_words(text, self._text):
            return True
        if self._truth is not None:
            return _truth(text, explained=True) is self._truth
        if self._number:
            given = stated_number(text, self._question)
            needs_unit = self._match == "exact"
            return given is not None and same_quantity(given, self._number, self._question, needs_unit)
        return _same_words(_without_explanation(text), self._text)

    def _option(self, text: str) -> tuple[str, str]:
        """The letter that the answer gives, and the letter of the option whose text it gives."""
        letter, said = _lettered(_without_explanation(text))
        return letter, next((each for each, option in self._options.items() if _same_words(said, option)), "")

    def _chooses_the_same(self, text: str) -> bool:
        """An option may be named by its letter, by its text, or by both."""
        letter, named = self._option(text)
        right_letter, right_text = _lettered(self._text)
        if right_letter and (not right_text or right_letter in self._options):
            return (letter or named) == right_letter
        if letter in self._options:
            return self._says_the_same(self._options[letter])
        # Without a list of options, "C. Lewis" may be a name, but "C) Lewis" is not.
        return bool(letter) and ")" in text[:3] and self._says_the_same(_lettered(text)[1])


def _truth(text: str, explained: bool) -> bool | None:
    """Yes or true, no or false. If `explained`, more may follow, as in "Yes, both are French"."""
    found = _TRUTH.fullmatch(text)
    if not found or (found["rest"] and not explained):
        return None
    value, rest = _TRUTHS[found[1].casefold()], found["rest"] or ""
    contradicted = any(_TRUTHS[word.casefold()] != value for word in _STANDS_ALONE.findall(rest))
    return None if contradicted or _WAVERS.match(rest) else value


def _lettered(text: str) -> tuple[str, str]:
    """The letter and the text of an answer such as `(C) Paris`. Either may be empty."""
    found = _LETTER.fullmatch(text)
    if not found or _ANOTHER_LETTER.search(rest := found["text"] or found["aside"] or ""):
        return "", text
    return (found["alone"] or found["marked"] or found["explained"]).upper(), rest


def _options(question: str) -> dict[str, str]:
    """The texts that a question lists under A, B and so on."""
    marks: list[re.Match[str]] = []
    for mark in _OPTION.finditer(question):
        if mark[1].upper() == string.ascii_uppercase[len(marks) : len(marks) + 1]:
            marks.append(mark)
    if len(marks) < 2:
        return {}
    ends = [*(mark.start() for mark in marks[1:]), len(question)]
    return {
        mark[1].upper(): question[mark.end() : end].partition("\n")[0].strip(" ,;?").removesuffix(" or")
        for mark, end in zip(marks, ends, strict=True)
    }


def _as_quantity(text: str) -> Number | None:
    """Only digits make one, since `One` or `Seven` may be a title."""
    match terms(text):
        case [Number() as number] if re.search(r"\d", number.written) and not number.in_a_name:
            return number
    return None


def _same_words(one: str, other: str) -> bool:
    if not terms(other):  # it is all punctuation
        return one == other
    return _versions(one) == _versions(other) and any(
        terms(one, closed_up) == terms(other, closed_up) for closed_up in (False, True)
    )


def _versions(text: str) -> list[str]:
    """The last digits of numbers that end a name: Python 3.10 is not Python 3.1."""
    return re.findall(r"[^\W\d] ?\d+\.(\d+)$", text)


def _other_interval(answer: str, right: str) -> bool:
    """Brackets around a whole answer are mostly dress, but (0, 1) is not [0, 1]."""
    return "," in right and {plain(answer)[:1], plain(right)[:1]} == {"(", "["}


def _other_unit(answer: str, right: str) -> bool:
    """In a unit's symbol, case tells milli from mega and bits from bytes. All capitals may be mere style."""
    for pair in zip(_SYMBOL.findall(answer), _SYMBOL.findall(right), strict=False):
        is_deliberate = any(not (each.islower() or each.isupper()) for each in pair)
        given, wanted = (re.findall(r"(?i)^m|(?<=^.)b", each) for each in pair)
        if is_deliberate and pair[0].lower() == pair[1].lower() and given != wanted:
            return True
    return False


def _drops_zeros(answer: str, right: str) -> bool:
    """Digits that begin with 0 are a code, such as a postcode, and not a number."""
    return bool(re.fullmatch(r"0\d{2,}", right)) and right not in re.findall(r"\d+", answer)


def _without_explanation(text: str) -> str:
    """`Paris. It is the capital.` gives `Paris`, unless what follows puts it in doubt."""
    explanation = _EXPLANATION.search(text)
    if not explanation or _DOUBT.search(text, explanation.start()):
        return text
    return normal_form(text[: explanation.start()])


def _contradicts(given: list[Term], wanted: list[Term]) -> bool:
    """Shared words earn nothing beside another number, an added bound, choice or denial, or C for C++."""
    extra, missing = set(given) - set(wanted), set(wanted) - set(given)
    values = [list(filter(_has_a_value, side)) for side in (given, wanted)]
    return (
        all(any(map(_has_a_value, side)) for side in (extra, missing))
        or bool(set(_REVERSING.findall(outline(given))) - set(_REVERSING.findall(outline(wanted))))
        or (Counter(values[0]) == Counter(values[1]) and values[0] != values[1])  # 3-2 is not 2-3
        or bool(_stems(extra) & _stems(missing))
    )


def _has_a_value(term: Term) -> bool:
    return isinstance(term, Number) or term[0].isdigit()


def _stems(found: set[Term]) -> set[str]:
    return {term.rstrip("+#-*") for term in found if isinstance(term, str)}
