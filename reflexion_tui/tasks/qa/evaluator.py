"""Questions with a known answer, which no feedback reveals."""

import functools
import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from reflexion_tui.config import Count
from reflexion_tui.core.brief import Brief
from reflexion_tui.core.environment import Environment
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.schema import AnyCase, OneOrMany, Schema
from reflexion_tui.core.text import shorten
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.qa import matching
from reflexion_tui.tasks.qa.library import Library, Reading, folder_library, parse_action
from reflexion_tui.tasks.toolkit import Toolkit

_CHAIN_OF_THOUGHT = (
    'Answer the question. Reason in a few short steps, then end with a line "Answer: " '
    "that gives the answer alone, in as few words as possible."
)
_REACT = """Answer the question in steps. Each reply is one Thought line and one Action line. The actions:
Search[title or keywords] shows a page.
Lookup[keyword] shows the next sentence with that keyword on that page.
{tools}Finish[answer] ends with the answer, in as few words as possible.

An example, for the question "Which river flows through the capital of Norland?":
Thought: I need the capital of Norland.
Action: Search[Norland]
Observation: Norland is a country whose capital is Brevik, on the river Sel.
Thought: The river is the Sel.
Action: Finish[Sel]"""
_ANSWER = re.compile(r"(?i)(?:\banswer\**\s*(?:is:?|:)|####|\bfinish\[|\\boxed\{)[\s*]*(.+)")


class CommandTool(Schema):
    command: str  # is given the action's text as $1 and on its input
    about: str = ""


class QaTask(JudgedTask):
    answer: Annotated[
        OneOrMany[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]], Field(min_length=1)
    ]
    context: str = ""
    documents: str | None = None  # a folder
    pages: dict[str, str] = Field(default_factory=dict)  # documents by title
    tools: dict[Annotated[str, Field(pattern=r"^\w+$")], CommandTool] = Field(default_factory=dict)
    mode: Annotated[Literal["cot", "closed", "react"], AnyCase] | None = None
    match: Annotated[Literal["exact", "f1", "number"], AnyCase] | None = None
    max_steps: Count = 6
    max_repeats: Count = 3

    @property
    def runs_code(self) -> bool:
        return bool(self.tools) or super().runs_code


class QaEvaluator(Evaluator):
    task: QaTask

    def __init__(self, task: QaTask, toolkit: Toolkit) -> None:
        self.task, self._toolkit = task, toolkit
        searchable = task.documents or task.tools or (task.pages and not task.context)
        self._mode = toolkit.settings.mode or task.mode or ("react" if searchable else "cot")
        self._match = task.match or ("number" if all(map(matching.is_number, task.answer)) else "exact")
        self.in_steps = self._mode == "react"
        self.signal, self.repeatable = f"{self._match} match", not self.in_steps
        self._folder = (
            (Path(task.folder) / Path(task.documents).expanduser()).resolve() if task.documents else None
        )
        if self._folder and not self._folder.is_dir():
            raise BadInput(f"{task.id}: the documents folder {self._folder} does not exist")

    def brief(self) -> Brief:
        question = f"Question: {self.task.prompt.strip()}"
        if self.in_steps:
            tools = "".join(f"{name.title()}[text] {tool.about}\n" for name, tool in self.task.tools.items())
            return Brief(
                _REACT.format(tools=tools),
                question,
                opening="Thought:",
                stop=("\nObservation", "\nThought:"),
                max_tokens=100,
            )
        context = self.task.context.strip() if self._mode == "cot" else ""
        return Brief(
            _CHAIN_OF_THOUGHT, question, context, opening="Reasoning:", stop=("\nQuestion:",), max_tokens=300
        )

    def environment(self) -> Environment:
        task = self.task
        library = (
            folder_library(self._folder) if self._folder else Library(task.pages or {"Context": task.context})
        )
        tools = {name: functools.partial(self._use, tool) for name, tool in task.tools.items()}
        return Reading(library, tools, task.max_steps, task.max_repeats)

    def extract(self, reply: str) -> str:
        last_line = reply.strip().rpartition("\n")[2]
        if self.in_steps:
            name, argument = parse_action(last_line)
            return argument if name == "finish" else ""
        stated = _ANSWER.findall(reply)
        answer = stated[-1] if stated else last_line.removeprefix("Reasoning:")
        return _ANSWER.sub(r"\1", answer).strip().rstrip("]}*.").strip()

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        answer, right = trajectory.answer, self.task.answer
        if not answer:
            return Verdict.of(False, f"No answer was given. {trajectory.stuck}".strip())
        score = max(matching.f1(answer, each) for each in right)
        if self._match == "number":
            score = passed = any(matching.same_number(answer, each) for each in right)
        elif self._match == "f1":
            passed = score >= (0.5 if self.task.threshold is None else self.task.threshold)
        else:
            passed = any(matching.words(answer) == matching.words(each) for each in right)
        # Its length is all that is said of the attempt: quoting it could repeat a part of the right answer.
        advice = (
            " It is long; the answer alone is wanted."
            if len(answer.split()) > 6 and self._match == "exact"
            else ""
        )
        return Verdict.of(passed, "" if passed else f"The answer is wrong.{advice}", float(score))

    async def _use(self, tool: CommandTool, argument: str) -> str:
        done = await self._toolkit.command(self.task, tool.command, argument, self.task.uses, {})
        return shorten(done.text, 1000) or "No output."
