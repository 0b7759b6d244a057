"""A task with tools, and judging the state in which a trial leaves them."""

import dataclasses
import functools
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Annotated

from pydantic import Field

from reflexion_tui.config import Count
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.example import Example
from reflexion_tui.core.lesson import Pick
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.schema import OneOrMany
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.files import EXAMPLES
from reflexion_tui.tasks.answers.final_answer import final_answer
from reflexion_tui.tasks.answers.matching import Match, RightAnswer, is_number
from reflexion_tui.tasks.evaluator_context import EvaluatorContext, copy_in, files_named
from reflexion_tui.tasks.judges import Judge, JudgedTask, all_of, judges_of
from reflexion_tui.tasks.tools.prompt import tools_prompt
from reflexion_tui.tools import changes
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.derivation.corrections import generalised
from reflexion_tui.tools.mistakes import ToolLesson, lessons_from
from reflexion_tui.tools.programs import today_in
from reflexion_tui.tools.proposals import HeldCall, Proposal
from reflexion_tui.tools.toolbox import Toolbox

_LOADED_UNASKED = ("sitecustomize", "usercustomize", "conftest")  # by Python or pytest, if they lie there


class ToolsTask(JudgedTask):
    tools: Annotated[OneOrMany[str], Field(min_length=1)]
    folder: str | None = None
    context: str = ""
    answer: OneOrMany[str] = ()  # what the program must print last
    max_steps: Count = 4

    @property
    def runs_code(self) -> bool:
        return True


@dataclass
class Work:
    """What one trial did."""

    calls: Sequence[Call]
    changes: Sequence[changes.Change]
    has_sent: bool
    example: str  # the program that would do a like request, if there is one

    @property
    def lessons(self) -> list[ToolLesson]:
        return list(lessons_from(self.calls))


class ToolsEvaluator(Evaluator):
    task: ToolsTask
    repeatable = False

    def __init__(self, task: ToolsTask, context: EvaluatorContext, job: str = "") -> None:
        """The request of a `job` needs no judge, since the operator will see its changes."""
        self.task, self._context, self.job = task, context, job
        self.today = today_in(task.context) or date.today()
        self.tools: Sequence[Tool] = ()  # known once a trial has begun
        # What the latest trial was shown.
        self.examples: Sequence[Example] = ()
        self.picks: Sequence[Pick] = ()
        self._work: dict[int, tuple[Trajectory, Work]] = {}
        try:
            self.toolbox = context.toolbox(task.tools, task.folder, Path(task.home))
        except BadInput as error:
            raise BadInput(f"{task.id}: {error}") from None
        self._judging_files = _judging_files(task, self.toolbox)
        task_files = Path(task.home).resolve().glob(f"{task.suite}.*") if task.answer and task.suite else ()
        self.toolbox.hidden = [*self.toolbox.hidden, *self._judging_files.values(), *task_files]
        names = [*["the answer"] * bool(task.answer), *judges_of(task, context)]
        if not (names or job):
            raise BadInput(f"nothing judges {task.id}; give it a command, an answer or a rubric")
        self.signal = ", ".join(names) or "the program's end"

    def prompt_spec(self, examples: Sequence[str] = ()) -> PromptSpec:
        return tools_prompt(self.task.prompt, self.task.context, self.today, self.tools, examples)

    def note(self, trajectory: Trajectory, work: Work) -> None:
        self._work[id(trajectory)] = trajectory, work

    def work_of(self, trajectory: Trajectory) -> Work:
        return self._work[id(trajectory)][1]

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        work = self.work_of(trajectory)
        furnish = functools.partial(self._lay_out_end_state, work)
        judges: list[Judge] = [self._judge_answer] if self.task.answer else []
        judges += judges_of(self.task, dataclasses.replace(self._context, furnish=furnish)).values()
        if trajectory.stuck:
            verdict = Verdict.of(False, trajectory.stuck)
        else:
            verdict = await all_of(judges, trajectory, services) if judges else Verdict.of(True)
        if not verdict.passed:
            work.changes = ()  # they may be large
        elif self._context.settings.learn or self.job:
            work.example = await generalised(
                self.task.prompt, work.example, work.calls, self.toolbox, self.today
            )
        return verdict.but(is_last=work.has_sent)

    def propose(self, trajectory: Trajectory) -> tuple[str, str]:
        work, servers = self.work_of(trajectory), {tool.name: tool.server for tool in self.tools}
        held = [
            HeldCall(server=servers[call.tool], tool=call.tool, arguments=dict(call.arguments))
            for call in work.calls
            if call.held
        ]
        if not (work.changes or held or self.job):
            return "", ""
        proposal = Proposal(
            request=self.task.prompt,
            folder=str(self.toolbox.folder or ""),
            changes=tuple(work.changes),
            held=tuple(held),
            job=self.job,
            program=work.example,
            lessons=tuple(work.lessons),
        )
        if Path(proposal.folder).is_relative_to(EXAMPLES.resolve()):  # these must stay as they are
            return "", proposal.diff
        return self._context.proposals.add(proposal).id, proposal.diff

    async def _judge_answer(self, trajectory: Trajectory, _: Services) -> Verdict:
        answers, question = self.task.answer, self.task.prompt
        given = final_answer(trajectory.answer, question)
        match: Match = "number" if all(map(is_number, answers)) else "exact"
        passed = any(RightAnswer(each, match, question).credit(given) >= 1 for each in answers)
        return Verdict.of(
            passed, "" if passed else "The answer is wrong." if given else "No answer was printed."
        )

    def _lay_out_end_state(self, work: Work, target: Path) -> None:
        """Nothing that the trial wrote may take the place of a part of the judge."""
        self.toolbox.copy_folder(target)
        roots = {Path(name).parts[0] for name in self._judging_files}
        shadowing = {*sys.stdlib_module_names, *_LOADED_UNASKED}

        def is_planted(change: changes.Change) -> bool:
            stem = Path(change.name).parts[0].partition(".")[0]
            is_module = change.name.endswith((".py", ".pyc", ".so")) and stem in shadowing
            is_asked_for = Path(change.name).name in self.task.prompt
            is_a_detour = change.name in roots and change.after.startswith("link")
            return is_a_detour or (is_module and not change.before and not is_asked_for)

        changes.make([each for each in work.changes if not is_planted(each)], target)
        for name, source in self._judging_files.items():
            copy_in(source, target, name)


def _judging_files(task: ToolsTask, toolbox: Toolbox) -> dict[str, Path]:
    """By their names in the command. A file of the folder that is no script is what it judges."""
    home, folder, found = Path(task.home).resolve(), toolbox.folder, {}
    for name, is_script in {
        **files_named(task.command or "", home),
        **dict.fromkeys(task.uses, True),
    }.items():
        places = [
            (start / name).resolve()
            for start in (home, folder)
            if start and (start / name).resolve().is_relative_to(start)
        ]
        there = [each for each in places if (each.exists() if name in task.uses else each.is_file())]
        if name in task.uses and not there:
            raise BadInput(f"{task.id} uses {name}, which is not in {home}; put it there")
        is_judged = not is_script and folder and any(folder in each.parents for each in there)
        if there and not is_judged:
            found[name] = there[0]
    return found
