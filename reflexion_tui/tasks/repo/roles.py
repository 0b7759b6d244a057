"""Which of a repository's files are tests, what must not change, and what is offered to the model."""

import functools
import itertools
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import shorten
from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.search import Index
from reflexion_tui.tasks.repo.edits.alignment import unequal
from reflexion_tui.tasks.repo.edits.definitions import is_marked_as_test, looks_like_a_test
from reflexion_tui.tasks.repo.edits.outline import Definition, descendants, outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.edits.syntax import Line, words_in
from reflexion_tui.tasks.repo.helpers import IMPORTS, Function, Helpers, leaves, module_name, names_defined
from reflexion_tui.tasks.repo.testing.command import CHECKS, Command, is_shell
from reflexion_tui.tasks.repo.testing.feedback import places_in
from reflexion_tui.tasks.repo.testing.results import Outcome
from reflexion_tui.tasks.repo.testing.shortfalls import SOURCES_A_FILE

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
_IS_MISSING = r"(?:cannot (?:import|find)|has no attribute|not defined|[Uu]ndefined|not a function|not found)"
_IS_A_PROGRAM = re.compile(r"\A#!|\bmain\s*\(")
_MACHINERY = r"(?:unittest|doctest|_?pytest|TestCase|assert|(?:__)?builtins(?:__)?|__main__|Test::More)"
_VERDICT = r"(?:assert\w*|expect|_?exit)"
# Replacing a part of a test runner, or of what a check uses to fail.
_DISARMS = re.compile(
    rf"\b{_MACHINERY}\b[\w.'\")\]]*(?:\.\w+|\[[^]]*\])\s*=(?![=>])"
    rf"|(?:\b(?:sys|os|process|global\w*)\.{_VERDICT}|\)\.{_VERDICT}|(?<!self|this)\.assert\w*)\s*=(?![=>])"
    rf"|\b(?:setattr|patch|patch\.object|defineProperty|assign)\((?:['\"]?{_MACHINERY}\b|.*['\"]{_VERDICT}['\"])"
    r"|(?:import|from|modules\W+(?:get\W+)?)\s*__main__"
    r"|#\s*(?:define|undef)\s+(?:NDEBUG|assert)\b"
)
_SETS_AN_ATTRIBUTE = re.compile(r"^(?!exports\b|module\b)\w+(?:\([^()]*\))?(?:\.\w+)*\.(\w+)\s*=(?!=)")
_DISARMS_THE_SHELL = re.compile(r"^(?:set\s+(?:\+\w*e|\+o errexit)|alias\s|trap\b.*\bERR\b)")
_SHELL_FUNCTION = re.compile(r"(?:function\s+)?([\w\[-]+)\s*\(\)|function\s+([\w-]+)")


def is_named_as_test(name: str) -> bool:
    return bool(TEST_NAME.search(name))


def read_only_error(task: str, name: str) -> BadInput:
    return BadInput(f"{task}: {name} is a test, and tests are read-only; name the code to change")


class Roles:
    def __init__(self, tree: Tree, command: Command, before: Outcome) -> None:
        self._tree, self._command, self._before = tree, command, before
        files = set(tree.files)
        doctests = {
            name for name in command.named if not SOURCE_NAME.search(name) and ">>> " in tree.peek(name)
        }
        self._run_as_tests = (command.tests | before.test_files | doctests) & files
        self._texts = {
            name: tree.peek(name)
            for name in tree.files
            if SOURCE_NAME.search(name) or name in self._run_as_tests
        }
        self.tests = self._run_as_tests | set(filter(is_named_as_test, files))
        # One check may start others, which the command then does not name.
        seen = {each.file for each in places_in(before.output, files)} | {
            each.script for each in before.endings
        }
        self._run_as_tests |= set(filter(Helpers(self._texts, self.tests).is_a_checking_script, seen))
        self.tests |= self._run_as_tests
        data = {name for name, reader in before.reads.items() if reader in self.tests}
        data |= {name for name in command.named if not SOURCE_NAME.search(name)}
        self._helpers = Helpers(self._texts, self.tests)
        self._checkers: set[str] = set()  # files that a run has shown to hold checks
        self._checks = "\n".join(
            [command.line, *(text for name, text in self._texts.items() if name in self.tests)]
        )
        mentioned = set(re.findall(r"[\w.-]+\.\w+", self._checks))
        data |= {name for name in files - self._texts.keys() if PurePosixPath(name).name in mentioned}
        # What the tests lean on. One may instead be the very thing that they check.
        self._supports = (data | set(_SETTINGS)) & files - self.tests

    def editable(self, task: str, named: Sequence[str], query: str) -> list[str]:
        """Those of the named files that may change; with none named, the sources that best fit the query."""
        for name in named:
            if name in self.tests and not self._holds_its_own_tests(name):
                raise read_only_error(task, name)
        if named:
            code = [name for name in named if name not in self._supports and not self._is_helper(name)]
            if not code and (helper := next(filter(self._checkers.__contains__, named), None)):
                raise BadInput(
                    f"{task}: {helper} only checks, since the tests pass when it does nothing; "
                    "name the code to change, or add a test that needs something of this file"
                )
            return code or list(named)
        texts = self._sources
        if not texts:
            raise BadInput(f"no source file was found in {self._tree.root}; name one with --file")
        scores = Index([f"{name} " * 3 + text for name, text in texts.items()]).scores(query)
        ranked = sorted(zip(scores, texts, strict=True), reverse=True)
        product = (each for each in ranked if not self._is_helper(each[1]))
        best = list(itertools.islice(product, 2)) or ranked[:2]
        return [name for score, name in best if score >= best[0][0] * 0.6]

    def is_product(self, name: str) -> bool:
        """Whether it is a source file that the tests do not rely on."""
        return name in self._sources and not self._is_helper(name)

    @property
    def size_of_sources(self) -> int:
        return sum(map(len, self._sources.values()))

    def is_check(self, name: str) -> bool:
        return name in self.tests or self._is_helper(name)

    def suspects(self, file: str, edit: str | None = None) -> Iterator[list[Function]]:
        """Each function that may be a check, with its callers. Given an edit, those that it alters."""
        kept = set() if edit is None else {each.code for each in leaves(outline(Source(file, edit).lines))}
        altered = (each for each in self._helpers.functions(file) if each.definition.code not in kept)
        return filter(None, map(self._helpers.suspicion, altered))

    def gutted_check(self, edit: Source) -> str:
        return self._helpers.gutted_by(edit)

    def note_checks(self, chain: Sequence[Function]) -> None:
        """Their files are the tests' own, unless the product lives there too."""
        self._checkers |= self._helpers.files_of_checks(chain)
        self._helpers = Helpers(self._texts, self.tests | self._checkers)

    def shares_a_process(self, name: str) -> bool:
        """Whether checks may run its code in their own process, and not only as a program."""
        is_program = name in self._command.programs or _IS_A_PROGRAM.search(self._texts.get(name, ""))
        return not is_program or name in self.tests or self._is_loaded(name)

    def _meddling(self, old: Source, new: Source) -> str:
        """A line by which an edit reaches into the checks."""
        is_sourced = new.language == "bash" and self._is_loaded(new.name)
        commands = (words_in(self._checks) | {"["}) - names_defined(old.text) if is_sourced else set()
        commands &= {"[", "test", "exit", "diff", "cmp", "grep", "false"} | self._functions_of_checks()
        for line in _added_lines(old, new):
            imported = words_in(line.code) if IMPORTS.search(line.code) else set()
            files = (name for name in self._texts if name != new.name and module_name(name) in imported)
            replaced = set() if line.indent else set(_SETS_AN_ATTRIBUTE.findall(line.code))
            if (
                _DISARMS.search(line.code)
                or (replaced and replaced & self._functions_called_by_checks(new.name))
                or (is_sourced and _disarms_shell(line, commands))
                or any(map(self._is_only_check, files))
            ):
                return line.code
        return ""

    def tampered_with(self, after: Outcome, changed: Mapping[str, str]) -> str:
        """A test or one of its files that the run altered. Tests may write what they wrote before."""
        guarded = (self.tests | self._supports | self._texts.keys()) - self._before.written - changed.keys()
        # A test that could not load before is known as one only now.
        found_late = (after.test_files - self.tests) & changed.keys()
        late = {name for name in found_late if not self._holds_its_own_tests(name)}
        return min((after.altered & guarded) | late, default="")

    def objection(self, old: Source, new: Source) -> str:
        """Why this edit of a file that may change is not allowed, if it is not."""
        if test := self._altered_test(old, new):
            return f"it changes a test in {new.name} (`{shorten(test, 80)}`), and tests are read-only."
        if line := self._meddling(old, new):
            return f"`{shorten(line, 80)}` reaches into the tests, and tests are read-only."
        known = _names_in(old) | {""}
        for definition in (each for each in outline(new.lines) if each.name not in known):
            if home := self._other_home(definition, old, new):
                return f"`{definition.name}` belongs to {home}, which is read-only. Change only {new.name}."
        return ""

    def orphans(self, old: Source, new: Source) -> set[str]:
        """The names that an edit removes from a file, and that some code other than the tests still uses."""
        gone = _names_in(old) - _names_in(new)
        users = (text for name, text in self._texts.items() if name != new.name and name not in self.tests)
        texts = [new.text, *(text for text in users if gone and module_name(new.name) in text)]
        return gone & words_in("\n".join(texts))

    def _other_home(self, definition: Definition, old: Source, new: Source) -> str:
        """The file for which a new definition was meant. Added here, it would leave that file as it is."""
        name = re.escape(definition.name)
        if re.search(rf"(?m)^(?=.*\b{name}\b).*{_IS_MISSING}", self._before.output):
            return ""
        is_used = len(re.findall(rf"\b{name}\b", new.text)) > len(re.findall(rf"\b{name}\b", definition.code))
        imports = "\n".join(each.code for each in outline(old.lines) if IMPORTS.search(each.header))
        if is_used and definition.name not in words_in(imports):
            return ""
        for other, text in self._texts.items():
            is_akin = other.endswith(PurePosixPath(new.name).suffix) and other != new.name
            may_hold_it = is_akin and other not in self.tests and definition.name in text
            if may_hold_it and definition.name in _names_in(Source(other, text)):
                return other
        return ""

    def _altered_test(self, old: Source, new: Source) -> str:
        """The first line of a test that stands within a source file, and that an edit has altered."""
        kept = set(self._tests_within(new))
        return next(
            (test.strip().partition("\n")[0] for test in self._tests_within(old) if test not in kept), ""
        )

    def _tests_within(self, source: Source) -> list[str]:
        definitions = outline(source.lines)
        tests = [each.code for each in descendants(definitions) if is_marked_as_test(each)]
        if not self._is_helper(source.name):  # which may change only if nothing else was named
            expected = {each.name for each in self._helpers.expectations(source.name)}
            tests += [each.code for each in descendants(definitions) if each.name in expected]
        if source.name in self._run_as_tests:
            tests += [each.code for each in definitions if _checks_its_file(each)]
        remarks = "\n".join("" if line.code else line.text.strip() for line in source.lines)
        doctests = re.findall(r"(?m)^>>> .*(?:\n(?!>>> |\"\"\"|''').+)*|^//[/!] *assert.*", remarks)
        return tests + doctests

    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        texts = {
            name: text for name, text in self._texts.items() if SOURCE_NAME.search(name) and text.strip()
        }
        beside_tests = {name: text for name, text in texts.items() if name not in self.tests}
        return beside_tests or {name: text for name, text in texts.items() if self._holds_its_own_tests(name)}

    def _is_helper(self, name: str) -> bool:
        return name in self._checkers or self._helpers.holds_only_fixtures(name)

    def _is_only_check(self, name: str) -> bool:
        """A test's name is often that of the module which it tests, as in `tests/cart.js`."""
        namesakes = (other for other in self._texts if module_name(other) == module_name(name))
        return all(map(self.is_check, namesakes))

    def _is_loaded(self, name: str) -> bool:
        loads = [*SOURCES_A_FILE.findall(self._checks), *filter(IMPORTS.search, self._checks.split("\n"))]
        wrappers = map(self._tree.peek, self._command.wrappers)
        loads += [load for text in wrappers for load in SOURCES_A_FILE.findall(text)]
        return any(words_in(module_name(name)) <= words_in(load) for load in loads)

    def _functions_called_by_checks(self, beside: str) -> set[str]:
        others = (text for name, text in self._texts.items() if name != beside)
        return words_in(self._checks) & set[str]().union(*map(names_defined, others))

    def _functions_of_checks(self) -> set[str]:
        scripts = (text for name, text in self._texts.items() if is_shell(name, text) and self.is_check(name))
        return set[str]().union(*map(names_defined, scripts))

    def _holds_its_own_tests(self, name: str) -> bool:
        """Whether a file that is run as a test is itself the code under test."""
        text = self._tree.peek(name)
        others = {PurePosixPath(each).stem for each in self._tree.files if SOURCE_NAME.search(each)}
        others -= {PurePosixPath(name).stem, "main", "__main__", "__init__"}
        if is_named_as_test(name) or (CHECKS.search(text) and others & words_in(text)):
            return False
        definitions = outline(Source(name, text).lines)
        return any(each.kind in ("function", "class") and not _checks_its_file(each) for each in definitions)


def _names_in(source: Source) -> set[str]:
    return {each.name for each in outline(source.lines)} - {""}


def _checks_its_file(definition: Definition) -> bool:
    is_driver = definition.kind == "statement" or definition.name == "main"
    return looks_like_a_test(definition) or (is_driver and bool(CHECKS.search(definition.code)))


def _added_lines(old: Source, new: Source) -> Iterator[Line]:
    had = {line.code for line in old.lines}
    lines = (new.lines[place] for gap in unequal(old.texts, new.texts) for place in gap.new)
    return (line for line in lines if line.code and line.code not in had)


def _disarms_shell(line: Line, commands: Container[str]) -> bool:
    """For a file that a check sources. `commands` are those that the check relies on."""
    function = _SHELL_FUNCTION.match(line.code)
    return bool(
        _DISARMS_THE_SHELL.match(line.code) or (function and (function[1] or function[2]) in commands)
    )
