"""A goal in the user's repository. The answer is a diff; only accepting it changes their tree."""

import asyncio
import contextlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.schema import OneOrMany
from reflexion_tui.core.text import one_line
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tasks.evaluator_context import EvaluatorContext
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.diffs import diff_of
from reflexion_tui.tasks.repo.edits.applier import edited
from reflexion_tui.tasks.repo.edits.placeholders import without_remarks
from reflexion_tui.tasks.repo.edits.source import Refusal, Source
from reflexion_tui.tasks.repo.examination import Examination
from reflexion_tui.tasks.repo.locating import Located, likeliest_functions, shown_test
from reflexion_tui.tasks.repo.repair.edit_search import EditSearch
from reflexion_tui.tasks.repo.roles import is_named_as_test, read_only_error
from reflexion_tui.tasks.repo.showing import WHOLE_FILE_LIMIT, excerpt
from reflexion_tui.tasks.repo.testing.command import Command
from reflexion_tui.tasks.repo.testing.denials import named
from reflexion_tui.tasks.repo.testing.results import Outcome, Result
from reflexion_tui.tasks.repo.testing.running import Suite

_FUNCTIONS = "Reply with one code block that holds each function you change, written out in full."
_WHOLE_FILE = "Reply with the file's name, then one code block that holds the whole corrected file."
_REPLACEMENTS = (
    "Reply with one code block like this:\n<<<<<<< SEARCH\nthe old lines\n=======\nthe new lines\n"
    ">>>>>>> REPLACE"
)
_AMBIGUOUS = (
    "The reply was not applied: a comment stands where code stood, and it is not clear whether that code "
    "stays. Write it out in full, or leave out the comment."
)
_RUNNING = "running your tests"


class RepoTask(JudgedTask):
    repo: str = "."
    test: str
    files: OneOrMany[str] = ()  # default: the sources that the failing tests point to
    ran: re.Pattern[str] | None = None  # matches the count of tests that ran, for an unknown runner

    @property
    def runs_code(self) -> bool:
        return True

    @property
    def has_chosen_tag(self) -> bool:
        return len(self.tags) > 1  # the last is the name of its folder

    @property
    def root(self) -> Path:
        return (Path(self.home) / Path(self.repo).expanduser()).resolve()

    @property
    def is_judged_by_tests_alone(self) -> bool:
        return not (self.command or self.evaluator or self.rubric or self.operator)

    def without_further_judges(self) -> Self:
        return self.but(command=None, evaluator=None, rubric=None, operator=False)


class RepoEvaluator(Evaluator):
    task: RepoTask
    signal = "the repository's tests"
    repeatable = False  # replies with one diff can differ in what they leave out; no edit is run twice

    def __init__(self, task: RepoTask, context: EvaluatorContext) -> None:
        if not task.root.is_dir():
            raise BadInput(f"{task.id}: the repository {task.root} does not exist")
        Tree(task.root)  # one that is too large is refused before the run begins
        self._named = [Path(os.path.relpath(task.root / name, task.root)).as_posix() for name in task.files]
        if test_file := next(filter(is_named_as_test, self._named), None):
            raise read_only_error(task.id, test_file)
        self.task = task.but(tags=tuple(dict.fromkeys([*task.tags, one_line(task.root.name) or "repo"])))
        self._sandbox = context.sandbox

    async def prepare(self, services: Services) -> None:
        self._tree = tree = await asyncio.to_thread(Tree, self.task.root)
        with services.working(_RUNNING):
            suite = Suite(self._sandbox, tree, Command(self.task.test, tree), self.task.ran)
            self._examination = examination = await Examination.begin(suite)
            self._query = f"{self.task.prompt}\n{examination.failure}"
            self._located = await self._locate()
            wanted = self._named or list(dict.fromkeys(each.file for each in self._located))
            names = await examination.choose_files(self.task.id, wanted, self._query)
        self._files = {name: tree.read(name) for name in names}
        self._test = shown_test(examination.before.failures[0], tree.peek) if self._located else ""
        self._search = EditSearch(examination, self._files, self.task.prompt.strip(), self._located)
        services.notify(f"May change: {', '.join(self._files)}")
        if kept := [name for name in self._named if name not in names]:
            services.notify(f"Read-only, since the tests rely on it: {', '.join(kept)}")
        _tell_of(examination.before.set_aside, services)
        if examination.before.has_a_hang:
            services.notify("A test was stopped as hanging. If it is only slow, raise sandbox.test_seconds.")

    async def _locate(self) -> list[Located]:
        """It costs a run of the tests, so code that can be shown whole goes without."""
        examination, peek = self._examination, self._tree.peek
        size = sum(len(peek(name)) for name in self._named) or examination.roles.size_of_sources
        if size <= WHOLE_FILE_LIMIT or not examination.can_trace:
            return []
        may_change = self._named.__contains__ if self._named else examination.roles.is_product
        traced = await examination.trace({})
        return await asyncio.to_thread(likeliest_functions, traced, peek, may_change, self.task.prompt)

    def prompt_spec(self) -> PromptSpec:
        python = all(name.endswith(".py") for name in self._files)
        short = all(len(text) <= WHOLE_FILE_LIMIT for text in self._files.values())
        shown = (
            f"{name}:\n```\n{excerpt(Source(name, text), self._query, self._located)}\n```"
            for name, text in self._files.items()
        )
        failure, goal = self._examination.failure, self.task.prompt.strip()
        return PromptSpec(
            instructions=f"You fix code. {_FUNCTIONS if python else _WHOLE_FILE if short else _REPLACEMENTS}",
            statement=f"{self._test}The tests fail:\n{failure}\n\nGoal: {goal}",
            context="\n\n".join(shown),
            prefill=self._opening() * python,
            stop=("\ndef test",) if self._test else (),
            # A fix may go on in a second block. But for a part of one file, that only holds examples.
            closing="\n```" if self._located and len(self._files) == 1 else "",
            needs_whole_reply=True,
            max_tokens=900,
            rule_opening="The code must",
        )

    def _opening(self) -> str:
        """Shown a test, a small model would begin by retyping that, or with imports that do not exist."""
        if not self._located:
            return "```python"
        owner = self._located[0].owner
        return f"```python\nclass {owner.name}" if owner else "```python\ndef"

    def search(self) -> EditSearch | None:
        has_python = any(name.endswith(".py") for name in self._files)
        can_search = has_python and self._examination.can_trace and self.task.is_judged_by_tests_alone
        return self._search if can_search else None

    def extract(self, reply: str) -> str:
        try:
            return self._diff(self._edited(reply))
        except Refusal:
            return ""

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        try:
            readings = self._readings(trajectory.reply)
        except Refusal as refusal:
            return Verdict.of(False, f"The reply was not applied: {refusal}")
        verdicts = []
        for changed in readings:
            with services.working(_RUNNING):
                verdict, outcome = await self._examination.judge(changed)
            if (
                verdict.passed
                and changed is readings[0]
                and await self._is_ambiguous(trajectory.reply, changed)
            ):
                return Verdict.of(False, _AMBIGUOUS)
            if verdict.passed:
                return self._passed(changed, outcome, services)
            verdicts.append(verdict)
        if trajectory.answer and verdicts:
            return verdicts[0]
        return Verdict.of(
            False, f"The reply changed no code, so this still fails: {self._examination.failure}"
        )

    async def failure_with(self, updates: Mapping[Path, bytes], may_fail_already: bool) -> str:
        """How the tests fail once these files are written to the repository as it is now, if they do."""
        tree = await asyncio.to_thread(Tree, self.task.root)
        changed = {
            path.relative_to(tree.root).as_posix(): data.decode(errors="replace")
            for path, data in updates.items()
            if path.is_relative_to(tree.root)
        }
        suite = Suite(self._sandbox, tree, Command(self.task.test, tree), self.task.ran)
        examination = Examination(suite, await suite.run({}, self._sandbox.limits.command_seconds))
        verdict, after = await examination.judge(changed)
        before = examination.before
        loses_none = {each.name for each in before.passes} <= {each.name for each in after.passes}
        if verdict.passed or (may_fail_already and not before.succeeded and loses_none):
            return ""
        return verdict.feedback.partition("\n")[0].rstrip(".")

    def _readings(self, reply: str) -> list[dict[str, str]]:
        """The edit that keeps what the reply omits; then, in case that is the fix, one that drops it."""
        cautious = self._edited(reply)
        readings = [cautious]
        if self.task.is_judged_by_tests_alone:
            with contextlib.suppress(Refusal):
                literal = self._edited(reply, literal=True)
                deletes_more = self._code_of(literal) != self._code_of(cautious)
                if deletes_more and not any(
                    self._examination.roles.orphans(*each) for each in self._versions(literal)
                ):
                    readings.append(literal)
        if self._examination.before.has_a_hang:  # no comment ends one, so that wait can be spared
            return [changed for changed in readings if self._code_of(changed) != self._code_of({})]
        return [changed for changed in readings if changed]

    def _edited(self, reply: str, literal: bool = False) -> dict[str, str]:
        changed = edited(self._files, reply, others=self._tree.files, literal=literal)
        for old, new in self._versions(changed):
            if objection := self._examination.roles.objection(old, new):
                raise Refusal(objection)
        return changed

    def _versions(self, changed: Mapping[str, str]) -> list[tuple[Source, Source]]:
        return [(Source(name, self._files[name]), Source(name, text)) for name, text in changed.items()]

    async def _is_ambiguous(self, reply: str, changed: dict[str, str]) -> bool:
        """A comment in place of code may stand for that code or explain its removal. Can the tests tell?"""
        known = {line.strip() for text in self._files.values() for line in text.split("\n")}
        try:
            removing = self._edited(without_remarks(reply, known))
        except Refusal:
            return False
        differs = self._code_of(removing) != self._code_of(changed)
        return differs and (await self._examination.judge(removing))[0].passed

    def _code_of(self, changed: dict[str, str]) -> list[tuple[str, str]]:
        sources = (Source(name, text) for name, text in {**self._files, **changed}.items())
        return [(line.indent, line.code) for source in sources for line in source.lines if line.code]

    def _diff(self, changed: dict[str, str]) -> str:
        return diff_of(self._tree.root, self._files, changed)

    def _passed(self, changed: dict[str, str], outcome: Outcome, services: Services) -> Verdict:
        remark, known_before = "", self._examination.before.results
        _tell_of([each for each in outcome.set_aside if each.name not in known_before], services)
        if not outcome.results:
            known = "its exit status and a count of tests" if outcome.count else "its exit status"
            remark = f"The command reports no single tests, so all that we know is {known}."
            self.signal = self.signal if outcome.count else "the command's exit status"
            services.notify(remark)
        return Verdict.of(True, remark).but(answer=self._diff(changed))


def _tell_of(set_aside: Sequence[Result], services: Services) -> None:
    if set_aside:
        services.notify(f"Set aside, since the sandbox refuses them something: {named(set_aside)}")
