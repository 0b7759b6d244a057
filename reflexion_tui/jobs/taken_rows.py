"""Which rows a job has taken in. Their fingerprints stand in the notebook, and change with it."""

from collections.abc import Iterable, Sequence

from reflexion_tui.core.example import Example, digest, request_key
from reflexion_tui.core.lesson import Scope
from reflexion_tui.notebook import example_edits
from reflexion_tui.notebook.document import Document
from reflexion_tui.notebook.examples import examples_in

_OF_THE_REQUEST, _OF_THE_ANSWER = 8, 4  # characters of a fingerprint


class TakenRows:
    """A request that was taken in and has no example was deleted. One with another answer was edited."""

    def __init__(self, document: Document, scope: Scope) -> None:
        self._scope = scope
        self._answers = {
            fingerprint[:_OF_THE_REQUEST]: fingerprint[_OF_THE_REQUEST:]
            for record in examples_in(document).records
            if record.scope == scope
            for fingerprint in record.fingerprints
        }

    def has(self, inputs: Sequence[str]) -> bool:
        return _request(inputs) in self._answers

    def is_untouched(self, example: Example) -> bool:
        """Whether it is still as a row gave it, and so may give way to another row."""
        return not example.marks and self._answers.get(_request(example.inputs)) == _answer(example)

    def add(self, examples: Iterable[Example]) -> None:
        self._answers |= {_request(example.inputs): _answer(example) for example in examples}

    def add_request(self, inputs: Sequence[str]) -> None:
        """Of an example that no row may replace."""
        self._answers.setdefault(_request(inputs), "")

    def written(self, document: Document) -> Document:
        fingerprints = [request + answer for request, answer in self._answers.items()]
        return example_edits.with_record(document, self._scope, fingerprints) if fingerprints else document


def _request(inputs: Sequence[str]) -> str:
    return request_key(inputs)[:_OF_THE_REQUEST]


def _answer(example: Example) -> str:
    return digest(example.outputs)[:_OF_THE_ANSWER]
