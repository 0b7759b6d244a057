"""Which of a repository's files are tests, which must not change, and which are offered to the model."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from reflexion_tui.core.errors import BadInput
from reflexion_tui.search import Index
from reflexion_tui.tasks.repo.edits.definitions import is_marked_as_test, looks_like_a_test
from reflexion_tui.tasks.repo.edits.outline import Definition, descendants, outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.edits.syntax import words_in
from reflexion_tui.tasks.repo.testing.command import CHECKS, Command
from reflexion_tui.tasks.repo.testing.results import Outcome
from reflexion_tui.tasks.repo.tree import Tree

TEST_NAME = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|(\w+_)?test_?(cases|data))/"
    r"|(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py|pytest\.ini|\.mocharc\.\w+|(jest|vitest)\.config\.\w+)$"
    r"|[._-](tests?|spec)\.\w+$|[a-z0-9]Tests?\.\w+$|\.(t|bats)$"
)
SOURCE_NAME = re.compile(
    r"(?<!setup)\.(py|[cm]?js|ts|tsx|jsx|rs|c|cc|cpp|h|hpp|go|rb|java|kt|php|sh|lua|p[lm])$"
)
# Each can deselect a test or change what it checks.
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json")
_USES_A_FRAMEWORK = re.compile(r"(?m)^(?:import|from) (?:pytest|unittest)\b|[\"']node:test[\"']")


def is_named_as_test(name: str) -> bool:
    return bool(TEST_NAME.search(name))


def read_only_error(task: str, name: str) -> BadInput:
    return BadInput(f"{task}: {name} is a test, and tests are read-only; name the code to change")


class Roles:
    def __init__(self, tree: Tree, command: Command, before: Outcome) -> None:
        self._tree, self._before = tree, before
        files = set(tree.files)
        self._run_as_tests = (command.tests | before.test_files) & files
        self.tests = self._run_as_tests | set(filter(is_named_as_test, files))
        data = {name for name, reader in before.reads.items() if reader in self.tests}
        data |= {name for name in command.named if not SOURCE_NAME.search(name)}
        # What the tests lean on. One may instead be the very thing that they check.
        self._supports = (data | set(_SETTINGS)) & files - self.tests

    def editable(self, task: str, named: Sequence[str], query: str) -> list[str]:
        """Those of the named files that may change; with none named, the sources that best fit the query."""
        for name in named:
            if name in self.tests and not self._holds_its_own_tests(name):
                raise read_only_error(task, name)
        if named:
            return [name for name in named if name not in self._supports] or list(named)
        texts = self._sources()
        if not texts:
            raise BadInput(f"no source file was found in {self._tree.root}; name one with --file")
        scores = Index([f"{name} " * 3 + text for name, text in texts.items()]).scores(query)
        ranked = sorted(zip(scores, texts, strict=True), reverse=True)
        return [name for score, name in ranked[:2] if score >= ranked[0][0] * 0.6]

    def tampered_with(self, after: Outcome, changed: Mapping[str, str]) -> str:
        """A test or one of its files that the run altered. Tests may write what they wrote before."""
        guarded = (self.tests | self._supports) - self._before.written - changed.keys()
        # A test that could not load before is known as one only now.
        found_late = (after.test_files - self.tests) & changed.keys()
        late = {name for name in found_late if not self._holds_its_own_tests(name)}
        return min((after.altered & guarded) | late, default="")

    def altered_test(self, old: Source, new: Source) -> str:
        """The first line of a test that stands within a source file, and that an edit has altered."""
        kept = set(self._tests_within(new))
        return next(
            (test.strip().partition("\n")[0] for test in self._tests_within(old) if test not in kept), ""
        )

    def _tests_within(self, source: Source) -> list[str]:
        definitions = outline(source.lines)
        tests = [each.code for each in descendants(definitions) if is_marked_as_test(each)]
        if source.name in self._run_as_tests:
            tests += [each.code for each in definitions if _checks_its_file(each)]
        remarks = "\n".join("" if line.code else line.text.strip() for line in source.lines)
        doctests = re.findall(r"(?m)^>>> .*(?:\n(?!>>> |\"\"\"|''').+)*|^//[/!] *assert.*", remarks)
        return tests + doctests

    def _sources(self) -> dict[str, str]:
        texts = {name: self._tree.peek(name) for name in self._tree.files if SOURCE_NAME.search(name)}
        texts = {name: text for name, text in texts.items() if text.strip()}
        beside_tests = {name: text for name, text in texts.items() if name not in self.tests}
        return (
            {name: text for name, text in beside_tests.items() if not _USES_A_FRAMEWORK.search(text)}
            or beside_tests
            or {name: text for name, text in texts.items() if self._holds_its_own_tests(name)}
        )

    def _holds_its_own_tests(self, name: str) -> bool:
        """Whether a file that is run as a test is itself the code under test."""
        text = self._tree.peek(name)
        others = {PurePosixPath(each).stem for each in self._tree.files if SOURCE_NAME.search(each)}
        others -= {PurePosixPath(name).stem, "main", "__main__", "__init__"}
        if is_named_as_test(name) or (CHECKS.search(text) and others & words_in(text)):
            return False
        definitions = outline(Source(name, text).lines)
        return any(each.kind in ("function", "class") and not _checks_its_file(each) for each in definitions)


def _checks_its_file(definition: Definition) -> bool:
    is_driver = definition.kind == "statement" or definition.name == "main"
    return looks_like_a_test(definition) or (is_driver and bool(CHECKS.search(definition.code)))
