"""Questions with a known answer, which no feedback reveals."""

import contextlib
import datetime
import functools
import math
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from reflexion_tui.agent.actors.one_reply import OneReplyActor
from reflexion_tui.agent.actors.stepwise import Environment, StepwiseActor
from reflexion_tui.agent.client import ModelClient
from reflexion_tui.config import Count
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.schema import AnyCase, OneOrMany, Schema
from reflexion_tui.core.strategy import Actor
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.tasks.answers.final_answer import final_answer
from reflexion_tui.tasks.answers.matching import Match, RightAnswer, is_number
from reflexion_tui.tasks.evaluator_context import EvaluatorContext
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.qa.library import Library, Reading, as_shown, folder_library, parse_action

_CHAIN_OF_THOUGHT = (
    'Answer the question. Reason in a few short steps, then end with a line "Answer: " '
    "that gives the answer alone, in as few words as possible."
)
_REACT = "Answer the question in steps. Each reply is one Thought line and one Action line. The actions:"
_SEARCHING = (
    "Search[title or keywords] shows a page.",
    "Lookup[keyword] shows the next sentence with that keyword on that page.",
)
_FINISHING = "Finish[answer] ends with the answer alone: a name, a number, a few words, or yes or no."
_SEARCH_EXAMPLES = (
    (
        "Norland: Norland is a country whose capital is Brevik.\n\n"
        "Question: The capital of Norland lies on which river?",
        "Thought: I must name a river. Norland's capital is Brevik, but its river is not given.\n"
        "Action: Search[Brevik]",
    ),
    (
        "Observation: Brevik is a port on the Sel.",
        "Thought: Brevik, the capital, is on the Sel.\nAction: Finish[Sel]",
    ),
    (
        "Tarn Hall: Tarn Hall is a house that Ida Voss built in 1820.\n"
        "Ida Voss: Ida Voss (born 4 May 1781) was a stone mason from Oster.\n\n"
        "Question: What trade did the builder of Tarn Hall follow?",
        "Thought: I must name a trade. Ida Voss built Tarn Hall. She was a stone mason.\n"
        "Action: Finish[stone mason]",
    ),
    (
        "Oster: Oster is a town on the coast.\nLake Aune: Lake Aune is a reservoir.\n\n"
        "Question: Are Oster and Lake Aune both towns?",
        "Thought: I must say yes or no. Oster is a town. Lake Aune is a reservoir.\nAction: Finish[no]",
    ),
)


def _as_text(answer: object) -> object:
    """TOML and JSON have types of their own for some answers."""
    if isinstance(answer, list):
        return [_as_text(each) for each in answer]
    if isinstance(answer, float) and math.isnan(answer):
        raise ValueError("NaN stands for a missing answer; give one")
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return str(answer) if isinstance(answer, datetime.date | datetime.time) else answer


class CommandTool(Schema):
    command: str  # is given the action's text as $1 and on its input
    about: str = ""


class QaTask(JudgedTask):
    answer: Annotated[
        OneOrMany[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]],
        Field(min_length=1),
        BeforeValidator(_as_text),
    ]
    context: str = ""
    documents: str | None = None  # a folder
    pages: dict[str, str] = Field(default_factory=dict)  # documents by title
    tools: dict[Annotated[str, Field(pattern=r"^\w+$")], CommandTool] = Field(default_factory=dict)
    mode: Annotated[Literal["cot", "closed", "react"], AnyCase] | None = None
    match: Annotated[Match, AnyCase] | None = None
    max_steps: Count = 6
    max_repeats: Count = 3

    @property
    def runs_code(self) -> bool:
        return bool(self.tools) or super().runs_code


class QaEvaluator(Evaluator):
    task: QaTask

    def __init__(self, task: QaTask, context: EvaluatorContext) -> None:
        self.task, self._context = task, context
        searchable = task.documents or task.tools or (task.pages and not task.context)
        self._mode = context.settings.mode or task.mode or ("react" if searchable else "cot")
        self._match: Match = task.match or ("number" if all(map(is_number, task.answer)) else "exact")
        self.signal, self.repeatable = f"{self._match} match", self._mode != "react"
        self._folder = (
            (Path(task.home) / Path(task.documents).expanduser()).resolve() if task.documents else None
        )
        if self._folder and not self._folder.is_dir():
            raise BadInput(f"{task.id}: the documents folder {self._folder} does not exist")

    def actor(self, client: ModelClient) -> Actor:
        return StepwiseActor(self, client) if self._mode == "react" else OneReplyActor(self, client)

    def prompt_spec(self) -> PromptSpec:
        question = f"Question: {self.task.prompt.strip()}"
        if self._mode == "react":
            return self._stepwise_spec(question)
        context = self.task.context.strip() if self._mode == "cot" else ""
        return PromptSpec(
            _CHAIN_OF_THOUGHT, question, context, prefill="Reasoning:", stop=("\nQuestion:",), max_tokens=300
        )

    def _stepwise_spec(self, question: str) -> PromptSpec:
        tools = [f"{name.title()}[text] {tool.about}" for name, tool in self.task.tools.items()]
        searching = _SEARCHING if self._library else ()
        return PromptSpec(
            "\n".join([_REACT, *searching, *tools, _FINISHING]),
            question,
            self._first_passages if self._library else self.task.context.strip(),
            prefill="Thought:",
            stop=("\nObservation:" if tools else "\nObservation", "\nThought:"),
            max_tokens=500 if tools else 100,  # a tool may take a whole query or program
            worked=_SEARCH_EXAMPLES if self._library else (),
        )

    @functools.cached_property
    def _library(self) -> Library | None:
        if self._folder:
            return folder_library(self._folder)
        return Library(self.task.pages) if self.task.pages else None

    @functools.cached_property
    def _first_passages(self) -> str:
        """A small model searches poorly, so the first search is made for it."""
        passages = self._library.leads(self.task.prompt) if self._library else []
        return "\n".join(f"{title}: {as_shown(text)}" for title, text in passages)

    @contextlib.asynccontextmanager
    async def environment(self) -> AsyncIterator[Environment]:
        task, library = self.task, self._library
        commands = {name.lower(): tool.command for name, tool in task.tools.items()}
        async with self._context.command_tools(task, commands, task.uses) as run:
            yield Reading(library, run, task.max_steps, task.max_repeats)

    def extract(self, reply: str) -> str:
        if self._mode != "react":
            return final_answer(reply, self.task.prompt)
        name, argument = parse_action(reply.strip())
        return final_answer(argument) if name == "finish" else ""

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        answer = trajectory.answer
        if not answer:
            return Verdict.of(False, f"No answer was given. {trajectory.stuck}".strip())
        right = [RightAnswer(each, self._match, self.task.prompt) for each in self.task.answer]
        credit = max(each.credit(answer) for each in right)
        score = credit or max(each.overlap(answer) for each in right)
        threshold = 0.5 if self.task.threshold is None else self.task.threshold
        passed = credit >= (threshold if self._match == "f1" else 1)
        # Its length is all that is said of the attempt: quoting it could repeat a part of the right answer.
        is_long = len(answer.split()) > 6 and self._match == "exact"
        advice = " It is long; the answer alone is wanted." if is_long else ""
        return Verdict.of(passed, "" if passed else f"The answer is wrong.{advice}", score)
