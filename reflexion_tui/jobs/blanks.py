"""Whether a blank answer means "no" or "none", or is only still to come."""

import string
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import numpy

from reflexion_tui.core.example import Example
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.shapes.infer_shape import shape_of
from reflexion_tui.memory.recall.examples import Comparer
from reflexion_tui.tables.table import loose_name

Blank = Literal["answer", "skip"]
_LONGEST_TICK = 3  # characters, as in `x`, `1.0` or `yes`
_MOST_COMPARED = 200  # rows of each sort
_FEWEST_PAIRS = 8  # of a blank row and an answered one; with fewer, chance decides
_FEWEST_OF_NO_LABEL = 10  # rows; fewer may be those that were hard to label
_FAR = 0.5  # of the similarity that answered rows have to each other
_CLEARLY = 0.9  # of those pairs


def blanks_are_answers(
    job: Job, answered: Sequence[Example], blank: Sequence[Example], are_mixed: bool, comparer: Comparer
) -> bool:
    """Only where the rows show it. `are_mixed` says that a blank row comes before an answered one."""
    shape = shape_of(job, answered)
    answers = {answer.lower() for answer in (*job.labels, *(each.outputs[0] for each in answered))}
    blank, answered = blank[:_MOST_COMPARED], answered[:_MOST_COMPARED]
    if shape in ("fields", "value"):
        return _have_less_to_copy(blank, answered) or _are_of_another_kind(blank, answered, comparer)
    if shape == "labels":
        return are_mixed or _are_of_another_kind(blank, answered, comparer)
    if shape == "label" and len(answers) > 1:
        return len(blank) >= _FEWEST_OF_NO_LABEL and _are_of_another_kind(blank, answered, comparer)
    if len(answers) != 1 or shape == "sql" or job.shape == "text":
        return False
    # With one answer there is nothing to tell apart, unless the labelling has only just begun.
    [answer] = answers
    is_a_tick = len(answer) <= _LONGEST_TICK or loose_name(answer) in ("true", loose_name(job.outputs[0]))
    return is_a_tick or (are_mixed and len(answered) > 1)


def _have_less_to_copy(blank: Sequence[Example], answered: Sequence[Example]) -> bool:
    """Rows that await their answers hold as many numbers, names or addresses as the answered rows do."""
    copied = (value for each in answered for value in each.outputs if value in each.text)
    telling = {form for value in copied for form in _forms(value)} - {"a", ""}
    in_blank, in_answered = (
        [sum(form in telling for form in _forms(each.text)) for each in rows] for rows in (blank, answered)
    )
    at_most_half = numpy.less_equal.outer([max(2 * count, 1) for count in in_blank], in_answered)
    return bool(at_most_half.mean() >= _CLEARLY)


def _forms(text: str) -> list[str]:
    """Of its words, as `Aa` for a name, `0` for a number and `a@a.a` for an address."""
    kinds = ("0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text)
    return [word.strip(string.punctuation) for word in "".join(kind for kind, _ in groupby(kinds)).split()]


def _are_of_another_kind(blank: Sequence[Example], answered: Sequence[Example], comparer: Comparer) -> bool:
    """Rows that await their answers are as near to the answered rows as those are to each other."""
    index = comparer.index([example.text for example in answered])
    among_answered = [
        numpy.delete(index.to(example.text), place).max(initial=0) for place, example in enumerate(answered)
    ]
    from_blank = [index.to(example.text).max() for example in blank]
    further = numpy.less.outer(from_blank, among_answered)
    are_far = numpy.median(from_blank) < _FAR * numpy.median(among_answered)
    return further.size >= _FEWEST_PAIRS and bool(are_far and further.mean() >= _CLEARLY)
