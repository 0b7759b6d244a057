"""A goal in the user's repository. The answer is a diff; only accepting it changes their tree."""

import re
from pathlib import Path

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.schema import OneOrMany
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.search import Index
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo import editing
from reflexion_tui.tasks.repo.testing import Outcome, run_tests
from reflexion_tui.tasks.repo.tree import Tree, is_test
from reflexion_tui.tasks.toolkit import Toolkit

_SOURCE = re.compile(r"(?<!setup)\.(py|js|mjs|ts|tsx|jsx|rs|c|cc|cpp|h|hpp|go|rb|java|kt|php|sh|lua|pl)$")
_LARGEST_SOURCE = 2**20
_FUNCTIONS = "Reply with one code block that holds each function you change, written out in full."
_WHOLE_FILE = "Reply with the file's name, then one code block that holds the whole corrected file."
_REPLACEMENTS = (
    "Reply with one code block like this:\n<<<<<<< SEARCH\nthe old lines\n=======\nthe new lines\n"
    ">>>>>>> REPLACE"
)


class RepoTask(JudgedTask):
    repo: str = "."
    test: str
    files: OneOrMany[str] = ()  # default: the sources that best match the goal and the failure
    ran: re.Pattern[str] | None = None  # matches the count of tests that ran, for an unknown runner

    @property
    def runs_code(self) -> bool:
        return True

    @property
    def root(self) -> Path:
        return (Path(self.folder) / Path(self.repo).expanduser()).resolve()


class RepoEvaluator(Evaluator):
    task: RepoTask
    signal = "the repository's tests"

    def __init__(self, task: RepoTask, toolkit: Toolkit) -> None:
        if not task.root.is_dir():
            raise BadInput(f"{task.id}: the repository {task.root} does not exist")
        if test_file := next(filter(is_test, task.files), None):
            raise BadInput(
                f"{task.id}: {test_file} is a test, and tests are read-only; name the code to change"
            )
        self.task = task.but(tags=tuple(dict.fromkeys([*task.tags, one_line(task.root.name) or "repo"])))
        self._sandbox = toolkit.sandbox

    async def prepare(self, services: Services) -> None:
        self._tree = Tree(self.task.root)
        self._before = await self._test("")
        if self._before.succeeded:
            raise Fault(
                f"`{self.task.test}` passes before any change, so it cannot judge one; add a failing test"
            )
        if not self._before.ran and not re.search(r"(?i)error(\[|:| collecting)", self._before.digest):
            raise Fault(
                f"`{self.task.test}` showed no test running "
                f"({shorten(one_line(self._before.digest), 200)}); correct it, or set `ran`"
            )
        self._query = f"{self.task.prompt}\n{self._before.digest}"
        names = self.task.files or self._likely_files()
        self._files = {
            name: self._tree.read(name).replace("\r\n", "\n")
            for name in (Path(each).as_posix() for each in names)
        }
        services.notify(f"May change: {', '.join(self._files)}")

    def brief(self) -> Brief:
        python = all(name.endswith(".py") for name in self._files)
        short = all(len(text) <= editing.WHOLE_FILE_LIMIT for text in self._files.values())
        shown = (
            f"{name}:\n```\n{editing.excerpt(name, text, self._query)}\n```"
            for name, text in self._files.items()
        )
        return Brief(
            instructions=f"You fix code. {_FUNCTIONS if python else _WHOLE_FILE if short else _REPLACEMENTS}",
            statement=f"The tests fail:\n{self._before.digest}\n\nGoal: {self.task.prompt.strip()}",
            context="\n\n".join(shown),
            opening="```python" * python,
            closing="\n```\n",
            max_tokens=900,
            rule_opening="The code must",
        )

    def extract(self, reply: str) -> str:
        changed = editing.edited(self._files, reply).items()
        return self._tree.diff(
            {
                name: text.replace("\n", "\r\n") if "\r\n" in self._tree.read(name) else text
                for name, text in changed
                if text != self._files[name]
            }
        )

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        if not trajectory.answer:
            return Verdict.of(
                False, f"The reply changed nothing, so the tests still fail:\n{self._before.digest}"
            )
        after = await self._test(trajectory.answer)
        if after.tampered:
            return Verdict.of(False, f"The run changed {after.tampered}, and tests are read-only.")
        wanted = max(self._before.ran, 1)
        if after.succeeded and (after.ran < wanted or after.failed):
            return Verdict.of(
                False,
                f"The command succeeded, but {after.ran - after.failed} of {wanted} tests were seen to pass.",
            )
        share = (after.ran - after.failed) / max(after.ran, wanted) if after.failed else 0.0
        return Verdict.of(True) if after.succeeded else Verdict.of(False, after.digest, share)

    async def _test(self, diff: str) -> Outcome:
        return await run_tests(
            self._sandbox, self._tree, self.task.test, diff, self.task.ran.pattern if self.task.ran else None
        )

    def _likely_files(self) -> list[str]:
        paths = {
            name: self._tree.root / name
            for name in self._tree.files
            if _SOURCE.search(name) and not is_test(name)
        }
        texts = {
            name: path.read_text(errors="replace")
            for name, path in paths.items()
            if not path.is_symlink() and 0 < path.stat().st_size < _LARGEST_SOURCE
        }
        if not texts:
            raise BadInput(f"no source file was found in {self._tree.root}; name one with --file")
        scores = Index([f"{name} " * 3 + text for name, text in texts.items()]).scores(self._query)
        ranked = sorted(zip(scores, texts, strict=True), reverse=True)
        return [name for score, name in ranked[:2] if score >= ranked[0][0] * 0.6]
