"""The rows from which no lesson or setting is learned, so that a report can be made on them."""

from collections.abc import Iterable, Sequence

from reflexion_tui.core.example import Example, digest
from reflexion_tui.core.wording import normalise

_MOST_HELD_OUT = 200


def loose_key(inputs: Sequence[str]) -> str:
    """The same for requests that differ only in letter case and spacing, and so give each other away."""
    return digest(*map(normalise, inputs))[:16]


def is_held_out(example: Example) -> bool:
    """A fifth of all requests, always the same ones."""
    return int(loose_key(example.inputs), 16) % 5 == 0


def held_out_sample(examples: Iterable[Example]) -> list[Example]:
    return sorted(filter(is_held_out, examples), key=lambda each: loose_key(each.inputs))[:_MOST_HELD_OUT]
