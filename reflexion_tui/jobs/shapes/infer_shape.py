"""Telling a job's shape from its examples."""

import statistics
from collections import Counter
from collections.abc import Sequence

from reflexion_tui.core.example import Example
from reflexion_tui.jobs.definition import Job, ShapeName
from reflexion_tui.jobs.shapes.spans import is_copied
from reflexion_tui.jobs.values import split_labels

_LONGEST_LABEL = 80  # characters
_FEWEST_TO_TELL = 4  # examples
_ENOUGH_TO_TELL = 24
_LONGEST_RECORD = 6  # words; a longer request is prose, from which a tagger copies better than a rule


def holds_labels(values: Sequence[str]) -> bool:
    """Short values that mostly recur. Single words need to recur less, since few free texts are one word."""
    counts = Counter(values)
    if len(values) < _FEWEST_TO_TELL or len(counts) < 2:
        return False
    if any(len(value) > _LONGEST_LABEL or "\n" in value for value in counts):
        return False
    share_recurring = sum(count for count in counts.values() if count > 1) / len(values)
    return share_recurring >= (0.7 if any(" " in value for value in counts) else 0.5)


def is_converted(examples: Sequence[Example], output: int) -> bool:
    """Whether rules explain this output. What could also be a label or a copy must leave little doubt."""
    from reflexion_tui.jobs.conversion.converter import Converter  # slow to import

    filled = [each for each in examples if each.outputs[output]]
    sample = filled[:: len(filled) // _ENOUGH_TO_TELL + 1]
    converter = Converter(sample, output)
    if is_copied(examples, output):
        words = statistics.median(sum(map(str.isalpha, each.text.split())) for each in sample)
        return (
            words <= _LONGEST_RECORD and len(filled) == len(examples) and converter.share_of_one_rule >= 0.8
        )
    return converter.share_explained >= (
        0.8 if holds_labels([each.outputs[output] for each in filled]) else 0.5
    )


def _holds_several_labels(values: Sequence[str], listed: Sequence[str]) -> bool:
    """A label may itself hold a semicolon, but then its parts do not turn up in other company."""
    cells = [split_labels(value) for value in values if value not in listed]
    company = Counter(label for cell in set(map(frozenset, cells)) for label in cell) + Counter(listed)
    is_combined = any(company[label] > 1 for cell in cells if len(cell) > 1 for label in cell)
    return is_combined and (bool(listed) or holds_labels([label for cell in cells for label in cell]))


def shape_of(job: Job, examples: Sequence[Example]) -> ShapeName:
    if job.shape:
        return job.shape
    if job.database:
        return "sql"
    if len(job.outputs) > 1:
        return "fields"
    values = [example.outputs[0] for example in examples]
    if _holds_several_labels(values, job.labels):
        return "labels"
    if job.labels:
        return "label"
    if is_converted(examples, 0):
        return "value"
    if len(filled := [value for value in values if value]) >= _FEWEST_TO_TELL and len(set(filled)) > 1:
        values = filled  # blanks recur among free texts too
    # Cities that requests name recur as labels do. But if some are named just once, new ones will follow.
    keeps_growing = 1 in Counter(values).values()
    if len(examples) >= _FEWEST_TO_TELL and keeps_growing and is_copied(examples, 0):
        return "fields"
    return "label" if holds_labels(values) else "text"
