"""The one number that an answer gives, if it gives exactly one."""

import re
from fractions import Fraction

from reflexion_tui.tasks.answers.notation import CURRENCIES, SCALES, TEMPERATURES
from reflexion_tui.tasks.answers.terms import Number, Term, normal_form, terms

# These patterns read an answer's outline: its terms, with N for each number.
_NO_COMMITMENT = re.compile(
    r"\b(?:or|either|neither|nor|maybe|perhaps|possibly|unknown|unsure|between N)\b"
    r"|\b(?:not|dont|cannot|cant) (?:think|know|say|tell|sure|determine)"
    r"|[<>≤≥≠±\\]"  # a backslash is LaTeX that we could not read
)
_BOUND_BEFORE = (
    r"than|at least|at most|up to|upwards of|over|under|above|below|beyond|exceeds?|exceeding|within"
    r"|before|after|until|almost|nearly|max|min|(?:max|min)imum of"
)
_DENIAL_BEFORE = (
    r"except|anything but|(?:not|never|cannot|(?:is|was|are|were|ca|does|do|wo|would|could)nt)"
    r"(?: be| equal| to| exactly| quite)*"
)
_ARITHMETIC_BEFORE = (
    r"twice|double|triple|root of|N of|plus|minus|times|multiplied by|divided by|log|ln|sin|cos|tan|[-+*/^√:]"
)
_BOUND_AFTER = (
    r"at (?:very )?(?:least|most)|and (?:up|over|above|under|below|more|less)|max(?:imum)?|minimum|plus|ish"
)
_DENIAL_AFTER = r"(?:is|was) (?:not|wrong|incorrect)"
_ARITHMETIC_AFTER = (
    r"minus|squared|cubed|factorial|(?:and|below|times|point) N|divided by|multiplied by|pi|(?!p m)[b-z]"
    r"|(?:third|fourth|fifth|sixth|eighth|tenth|hundredth)s|halves|[-+*^√:∞‰]|/ [N(√a-z]"
)
_FILLER = r"(?: (?:[(~]|about|around|roughly|approximately|us|usd|eur|gbp))*"
_ALTERED = re.compile(
    rf"(?:^| )(?:{_BOUND_BEFORE}|{_DENIAL_BEFORE}|{_ARITHMETIC_BEFORE}){_FILLER} THIS"
    rf"|THIS (?:{_BOUND_AFTER}|{_DENIAL_AFTER}|{_ARITHMETIC_AFTER})(?: |$)"
)
_LIST_OR_RANGE = re.compile(r"N (?:(?:to|and|through|then|[-+*/^()]) )*N")
_SENTENCE_END = re.compile(r"(?<=[^A-Z][.!?]) (?=[A-Z\d$])|; |,? (?=because |since )")
_CONCLUSION = re.compile(r"(?i)(?:so|therefore|thus|hence|in total|altogether)\b")
_ASSIGNMENTS = re.compile(r"=[^=]*(?:,|\band) [a-z]\w? ?=")
_EQUALS = re.compile(r"[=≈]|\bequals\b")
_RESTATEMENT = re.compile(r"(?<=[a-z]{3}), or (?=[\d$(][^a-z=]{2,40}=)")  # "twice as many, or 2 * 9 = 18"
_ASIDE = re.compile(r"(?<=\S) \([^()]*\)")
_FLOAT_NOISE = Fraction(1, 10**12)


def outline(found: list[Term]) -> str:
    return " ".join("N" if isinstance(term, Number) else term for term in found)


def stated_number(text: str, question: str = "") -> Number | None:
    """None for a bound, a choice, a range, a sum that is not worked out, or several numbers.

    The text is in normal form. A sentence may repeat the question's numbers beside its own.
    """
    text = _RESTATEMENT.sub(": ", text)
    if _NO_COMMITMENT.search(outline(terms(text))) or _ASSIGNMENTS.search(text):
        return None
    text = _deciding_sentence(text)
    # In "18 (9 * 2)" the brackets explain. In "17 (18)" they offer another answer.
    explained = _ASIDE.sub(lambda aside: aside[0] if _is_one_number(aside[0].strip(" ()")) else "", text)
    sides = _EQUALS.split(explained if re.search(r"\d", explained) else text)
    last_side = terms(sides[-1].strip())
    if len(sides) == 1:
        return _only_number(last_side, question)
    if _LIST_OR_RANGE.search(outline(last_side)):
        return _only_number(terms(sides[0]), question) if _is_one_number(sides[0]) else None  # 18 = 9 * 2
    if last_side and isinstance(last_side[0], Number):  # the result, whatever the sentence goes on to say
        return _unaltered(last_side, 0)
    return _only_number(last_side, question)


def _is_one_number(text: str) -> bool:
    return bool(re.fullmatch(r"N(?: [a-z]+)?", outline(terms(text.strip()))))


def _deciding_sentence(text: str) -> str:
    """A number may come first and be explained, or come last as the result of some working."""
    sentences = [each for each in _SENTENCE_END.split(text) if re.search(r"\d", each)]
    if len(sentences) < 2:
        return text
    concludes = _CONCLUSION.match(sentences[-1])
    if _is_one_number(sentences[0]) and len(sentences[1].split()) > 3 and not concludes:
        return sentences[0]
    return sentences[-1] if concludes or "=" in text else text


def _only_number(found: list[Term], question: str) -> Number | None:
    numbers = {
        place: term for place, term in enumerate(found) if isinstance(term, Number) and not term.in_a_name
    }
    if _LIST_OR_RANGE.search(outline(found)):
        return None
    if len(found) > 3:  # in a sentence, "one" is mostly a pronoun
        numbers = {place: number for place, number in numbers.items() if number.written.lower() != "one"}
    if len(set(numbers.values())) > 1:
        given = {term.value for term in terms(normal_form(question)) if isinstance(term, Number)}
        numbers = {place: number for place, number in numbers.items() if number.value not in given}
    if len(set(numbers.values())) != 1:
        return None
    return _unaltered(found, max(numbers))


def _unaltered(found: list[Term], place: int) -> Number | None:
    """The number at this place, unless the words beside it make it a bound, deny it or calculate with it."""
    number = found[place]
    around = f"{outline(found[max(0, place - 5) : place])} THIS {outline(found[place + 1 : place + 4])}"
    return number if isinstance(number, Number) and not _ALTERED.search(around) else None


def same_quantity(given: Number, right: Number, question: str, needs_unit: bool) -> bool:
    if not _units_agree(given.unit, right.unit, needs_unit):
        return False
    values = [given.value]
    if given.scale and re.search(rf"(?i)\b(?:in|many) {given.scale}", question):  # "How many dozen?"
        values.append(given.value / SCALES.get(given.scale.removesuffix("s"), 1))
    if given.unit == "%" and not right.unit:
        # Unless a percentage was asked for, 0.5 is more likely a half than a half of one percent.
        at_face_value = abs(right.value) >= 1 or not right.value or re.search(r"(?i)%|per ?cent", question)
        values = [given.value / 100, *(values if at_face_value else ())]
    elif right.unit == "%" and not given.unit and abs(given.value) < 1:
        values.append(given.value * 100)
    return any(_equal(value, right.value) for value in values)


def _units_agree(given: str, right: str, needs_unit: bool) -> bool:
    if not right or given == right:
        return True
    if not given:
        return not needs_unit or right in (*CURRENCIES, "%")
    if right in CURRENCIES:
        return given.partition("/")[0] == right  # 18 dollars a day
    return right == "°" and given in TEMPERATURES


def _equal(one: Fraction, other: Fraction) -> bool:
    """Exactly, except for the last digits of a number that a program wrote as a float."""
    if one.denominator == other.denominator == 1:
        return one == other
    return abs(one - other) <= min(abs(other), Fraction(1000)) * _FLOAT_NOISE
