"""What differs between the shapes of a job's output."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Verdict
from reflexion_tui.jobs.definition import DOUBTFUL_BELOW, Job
from reflexion_tui.jobs.values import as_request
from reflexion_tui.memory.recall.examples import ExampleIndex
from reflexion_tui.store.key_values import KeyValueTable

LONGEST_SHOWN_REQUEST = 1200  # characters of an example in a prompt; its answer is what it teaches


class Trust(NamedTuple):
    """How far an answer can be relied on."""

    confidence: float  # from 0 to 1; it ranks answers, and is no probability
    doubt: str = ""  # why it is doubtful, if it is

    @classmethod
    def of(cls, confidence: float, doubt_if_low: str) -> "Trust":
        return cls(confidence, doubt_if_low if confidence < DOUBTFUL_BELOW else "")


class Overlap(NamedTuple):
    """Between answers and the right ones, in labels or in words."""

    shared: int = 0
    total: int = 0  # on both sides

    @classmethod
    def of(cls, given: Sequence[str], right: Sequence[str]) -> "Overlap":
        return cls((Counter(given) & Counter(right)).total(), len(given) + len(right))

    def plus(self, other: "Overlap") -> "Overlap":
        return Overlap(self.shared + other.shared, self.total + other.total)

    @property
    def f1(self) -> float:
        return 2 * self.shared / self.total if self.total else 1.0


_UNFOUNDED = Trust(0.0, "The job has no example that is like this request.")


@dataclass(frozen=True)
class Guess:
    """What the examples suggest for a request, found without the language model."""

    outputs: Values | None = None
    # How clearly the examples prefer it, from 0 to 1. None if it cannot account for all of the request.
    score: float | None = None
    trust: Trust = _UNFOUNDED
    shown: tuple[Example, ...] = ()  # the examples for the model's prompt, nearest first
    choices: tuple[str, ...] = ()  # the only labels worth offering the model
    follows_correction: bool = False
    settled: tuple[tuple[int, str], ...] = ()  # fields, by place, that the model's answer cannot change

    def needs_the_model(self, ask_model_below: float) -> bool:
        """At 1, the setting means that the model is always asked."""
        return self.score is None or self.score < ask_model_below or ask_model_below == 1


class Unreadable(Exception):
    """A reply gives no answer of the job's shape. The message tells the model why."""


@dataclass(frozen=True)
class ShapeContext:
    """What a shape is made from."""

    job: Job
    index: ExampleIndex
    folder: Path  # where the job's paths start
    cache: KeyValueTable


class Shape(ABC):
    checkable = True  # a request has one right answer
    guesses = True  # the examples can suggest an answer without the model
    language = ""  # of an answer that is code

    def __init__(self, materials: ShapeContext) -> None:
        self.job, self.index = materials.job, materials.index

    @abstractmethod
    def guess(self, inputs: Values) -> Guess: ...

    @abstractmethod
    def prompt_spec(self, inputs: Values, guess: Guess) -> PromptSpec: ...

    def labels_in(self, lesson: str) -> list[str]:
        """The job's labels that a lesson names."""
        return []

    def reply_for(self, outputs: Values) -> str:
        """The reply that would give these outputs."""
        return outputs[0]

    def read(self, inputs: Values, reply: str) -> Values:
        """The outputs in a reply, which may not have kept to its constraint. Raises `Unreadable`."""
        return (reply.strip(),)

    async def trust(self, inputs: Values, outputs: Values, guess: Guess) -> Trust:
        """The evidence for an answer of the model that has passed the checks."""
        if guess.outputs is None:
            return guess.trust
        confidence = guess.trust.confidence
        if not await self.agree(outputs, guess.outputs):
            return Trust((1 - confidence) * DOUBTFUL_BELOW / 2, "The model and the examples disagree.")
        # The model saw the same examples, so its agreement is no second opinion, and clears no doubt.
        ceiling = DOUBTFUL_BELOW if guess.trust.doubt else 1
        return guess.trust._replace(confidence=(confidence + ceiling) / 2)

    async def check(self, inputs: Values, outputs: Values, guess: Guess) -> Verdict:
        """Whether an answer is plausible, as far as can be told without the right one."""
        return Verdict.of(all(outputs), "" if all(outputs) else "The answer is empty.")

    async def agree(self, outputs: Values, others: Values) -> bool:
        """Whether two answers are the same one."""
        return [value.split() for value in outputs] == [value.split() for value in others]

    async def is_right(self, outputs: Values, right: Values) -> bool:
        return await self.agree(outputs, right)

    def overlap(self, outputs: Values, right: Values) -> Overlap | None:
        """For a shape whose answers can be partly right."""
        return None

    @abstractmethod
    def mistake(self, outputs: Values, right: Values) -> str:
        """Names a wrong answer in words that like mistakes share."""

    def pattern(self, example: Example) -> str:
        """The same for examples that teach much the same."""
        return ""

    def request(self, inputs: Values) -> str:
        return as_request(self.job.inputs, inputs)

    def answer_alone(self, inputs: Values, guess: Guess, manner: str, usual_tokens: int) -> PromptSpec:
        """A prompt for one output. `manner` says how it is to be like those of the examples."""
        answers = [example.outputs[0] for example in guess.shown]
        order = f"Reply with the {self.job.outputs[0]} alone{f', {manner}' if answers else ''}."
        limit = token_limit(answers, usual_tokens)
        return PromptSpec(self.instructions(order), self.request(inputs), max_tokens=limit)

    def instructions(self, *defaults: str) -> str:
        """The job's own sentence, then what the shape adds."""
        return "\n".join(filter(None, [self.job.instruction.strip(), *defaults]))

    def nearest(self, inputs: Values, count: int) -> tuple[Example, ...]:
        return tuple(each.example for each in self.index.nearest("\n".join(inputs), count))


def token_limit(replies: Sequence[str], least: int) -> int:
    """Room for the longest of these replies, and more."""
    return max([least, *(len(reply.encode()) // 2 + 16 for reply in replies)])
