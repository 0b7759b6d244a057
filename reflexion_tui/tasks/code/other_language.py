"""Languages whose tests are built into one program with the candidate. Each test must print its own mark."""

import functools
import os
import re
import secrets
import shutil
from collections.abc import Sequence
from pathlib import Path

from reflexion_tui.config import Language, Settings
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.schema import nearest
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Check
from reflexion_tui.files import read_toml
from reflexion_tui.sandbox.box import Finished, Sandbox, scratch, search_path
from reflexion_tui.tasks.code.dialect import NOT_RUN
from reflexion_tui.tasks.code.extraction import Sought
from reflexion_tui.tasks.code.other_reply import extract
from reflexion_tui.tasks.code.other_tests import first_flaw, must_assert, redeclarable
from reflexion_tui.tasks.code.shell import guarded, is_shell
from reflexion_tui.tasks.code.task import CodeTask
from reflexion_tui.tasks.syntax import syntax_named

_HARNESS = Path(__file__).with_name("harness.js")
_NOISE = re.compile(
    r"^\s*(at |[| ]*[~^]|note: |Node\.js v|node:internal|throw |In file included|error: aborting)"
)


@functools.cache
def built_in_languages() -> dict[str, Language]:
    path = Path(__file__).with_name("languages.toml")
    return {name: Language.parse(table, path) for name, table in read_toml(path).items()}


class OtherLanguage:
    def __init__(self, task: CodeTask, sandbox: Sandbox, settings: Settings) -> None:
        known = built_in_languages() | settings.languages
        names = {alias: name for name, each in known.items() for alias in (name, *each.aliases)}
        if task.language not in names:
            raise BadInput(
                f"{task.id}: no language is named '{task.language}'; "
                f"{nearest(task.language, [*names, 'python'])}"
            )
        self._task, self._sandbox, self.name = task, sandbox, names[task.language]
        self._language = known[self.name]
        self.assertion = self._language.assertion
        last_line = task.prompt.rstrip().rpartition("\n")[2]
        self.opening = last_line if last_line.endswith("{") else ""
        named = re.search(r"(\w+)\s*(<.*>)?\(", self.opening)
        self.entry_point = named[1] if named else task.entry_point
        self._built: dict[tuple[str, ...], bool] = {}
        self._syntax = syntax_named(Path(self._language.file).suffix.removeprefix("."))
        self._is_built_in = self.name not in settings.languages
        if flaw := self._flaw([*task.tests, *task.hidden_tests]):
            raise BadInput(f"{task.id}: {flaw}")

    def extract(self, reply: str) -> str:
        prompt = self._task.prompt if self.opening else ""
        return extract(reply, prompt, self._syntax, Sought(self.entry_point, self._task.tested_words))

    def example(self, call: str, value: str) -> str:
        return self._language.example.replace("{call}", call).replace("{value}", value)

    async def usable(self, tests: Sequence[str]) -> list[str]:
        tests = [test for test in tests if self.entry_point in test or "candidate" in test]
        tests = [test for test in tests if not self._flaw([test])]
        if not self.opening or await self._builds(tests):
            return tests
        return [test for test in tests if await self._builds([test])]

    async def check(self, code: str, tests: Sequence[str]) -> list[Check]:
        names = [shorten(one_line(test).replace("candidate(", f"{self.entry_point}("), 200) for test in tests]
        built, done, passes = await self._run(code, tests)
        if built:
            failure = [f"{name} failed:\n{_digest(done)}" for name in names[passes : passes + 1]]
            details = [""] * passes + failure + [NOT_RUN] * len(names[passes + 1 :])
        elif self.opening and not await self._builds(tests):
            raise Fault(
                f"the tests of {self._task.id} do not compile, whatever the solution: {_digest(done)}"
            )
        else:
            details = [f"It does not compile:\n{_digest(done)}"] * len(names)
        return [
            Check(name=name, passed=not detail, detail=detail)
            for name, detail in zip(names, details, strict=True)
        ]

    def _flaw(self, tests: Sequence[str]) -> str:
        # How a test fails in a language of the user's own is more than we know.
        return first_flaw(self._task.setup, tests, self._syntax) if self._is_built_in else ""

    async def _builds(self, tests: Sequence[str]) -> bool:
        if (key := tuple(tests)) not in self._built:
            built, done, _ = await self._run(f"{self._task.prompt}\n{self._language.stub}", tests)
            self._built[key] = built and "SyntaxError" not in done.errors
        return self._built[key]

    def _marked(self, test: str, mark: str) -> str:
        asserts = "true" if must_assert(test, self._syntax) else "false"
        statement = self._language.mark.replace("{mark}", mark).replace("{asserts}", asserts)
        if is_shell(self._language.run):
            test = guarded(
                test, self._language.run, f"{self._task.prompt} {self.entry_point} {self._task.setup}"
            )
        return f"{test.rstrip()}{';' * statement.endswith(';')}\n{statement}"

    async def _run(self, code: str, tests: Sequence[str]) -> tuple[bool, Finished, int]:
        """Whether it was built, the last step's output, and how many tests passed before one failed."""
        language, secret = self._language, secrets.token_hex(8)
        for program in (*language.compile[:1], language.run[0]):
            if not program.startswith("./") and not shutil.which(program, path=search_path()):
                raise Fault(f"{self.name} tasks need `{program}`; install {language.install or program}")
        marks = [f"{secret}-{number}" for number in range(len(tests))]
        setup, has_harness = self._task.setup, _HARNESS.name in map(os.path.basename, language.run)
        if has_harness:
            setup, *tests = map(redeclarable, [setup, *tests])
        parts = {"code": code, "setup": setup, "tests": "\n".join(map(self._marked, tests, marks))}
        source = re.sub(r"\{(code|setup|tests)\}", lambda found: parts[found[1]], language.program)
        limits = self._sandbox.limits
        with scratch() as folder:
            (folder / language.file).write_text(source, errors="replace")
            if has_harness:
                shutil.copy(_HARNESS, folder)
            if language.compile:
                done = await self._sandbox.command(language.compile, folder)
                if not done.succeeded:
                    return False, done, 0
                (folder / language.file).unlink()
            done = await self._sandbox.command(language.run, folder, seconds=limits.test_seconds)
        if done.status == 126 and done.errors.startswith("[Errno"):  # the supervisor's words
            raise Fault(f"cannot run {language.run[0]} in the sandbox: {one_line(done.errors)}")
        printed = set(done.output.splitlines())
        passes = next((number for number, mark in enumerate(marks) if mark not in printed), len(marks))
        if marks and passes == len(marks) and not done.succeeded:
            passes -= 1  # a failure that showed only as the program ended
        errors = "\n".join(
            line for line in done.errors.replace(f"{folder}/", "").splitlines() if secret not in line
        )
        output = "" if errors else done.output.replace(secret, "")
        return True, Finished(done.status, output, errors, done.broken_limit), passes


def _digest(done: Finished) -> str:
    lines = [
        shorten(line.rstrip(), 240)
        for line in done.text.splitlines()
        if line.strip() and not _NOISE.match(line)
    ]
    return "\n".join(lines[:8]) or f"It ended with status {done.status} before the test was done."
