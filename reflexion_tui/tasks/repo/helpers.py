"""Code that serves the tests and not the product: what compares, what is expected, and what is fed in.

A file's name does not tell, nor does an `assert`, which ordinary code has too. What tells is how the tests
use a definition, and that no other code does.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Set
from pathlib import PurePosixPath
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.outline import Definition, outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.edits.syntax import words_in

IMPORTS = re.compile(r"^\s*(?:from|use|source|\.|#\s*include)\s|\b(?:import|require|load)\w*\b|\bmodules\W")
_DEFINES = re.compile(
    r"(?m)\b(?:def|function|func|fn|sub|class) +(\w+)|^[\w \t*<>\[\]]{0,80}?(\w+) *\([^;()\n]*\)\s*\{"
    r"|\b(\w+) *= *(?:async )?(?:function\b|lambda\b|(?:\([^()\n]*\)|\w+) *=>)"
)
_USES_A_FRAMEWORK = re.compile(r"(?m)^(?:import|from) (?:pytest|unittest)\b|[\"']node:test[\"']")
_NAMED_AS_ASSERTION = re.compile(r"(?i)_*(?:assert|expect)")
_ASSERTS = re.compile(r"(?i)assert|\bexpect\(|\bt\.(?:Error|Fatal)")
_FAILS = re.compile(r"(?i)assert|expect|raise|throw|fail|error|exit|abort|panic|\bdie\b|not ok|return 1\b")
_COMPARES = re.compile(r"(?i)[=!]=|\s-?(?:eq|ne)\s|\" = \"|equal|close\(|abs\(|cmp\b|\bdiff\b|\bis not\b")
_ACTS = re.compile(
    r"(?:await )?(?!(?:if|for|while|switch|return)\b)[\w.]+\(|\w+(?:\.\w+|\[.*\])+ *[-+*/]?=(?!=)"
)
_REPORTS = re.compile(r"(?i)print|console\.|puts|std(?:err|out)|pass|count")
_EXPECTS_AN_ERROR = re.compile(r"(?i)raises|throw|rejects|except (?!AssertionError|Exception)\w")
_BINDS = re.compile(r"(?:\bfor\b(?P<each>.*?)\b(?:in|of)\b|^(?P<names>[^=(]*?):?=(?!=))(?P<value>.*)")
_KEYWORDS = {"const", "let", "var", "my", "local", "int", "self", "this"}
_LONGEST_LINE = 400


class Help(NamedTuple):
    is_whole_file: bool = False
    names: frozenset[str] = frozenset()  # of the definitions that check


def names_defined(text: str) -> set[str]:
    return {"".join(found) for found in _DEFINES.findall(text)} - {"if", "for", "while", "switch", "main"}


def module_name(file: str) -> str:
    path = PurePosixPath(file)
    return path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem


class Helpers:
    def __init__(self, texts: Mapping[str, str], tests: Set[str]) -> None:
        """`texts` are those of all the source files and tests."""
        self._texts, self._tests = texts, tests
        self._words = functools.cache(lambda name: words_in(texts[name]))
        self._defined = functools.cache(lambda name: names_defined(texts[name]))
        self._found: dict[str, Help] = {}

    def serves_tests(self, name: str) -> bool:
        return name in self._tests or self.help_in(name).is_whole_file

    def help_in(self, name: str) -> Help:
        if name not in self._found and name in self._texts:
            self._found[name] = Help()  # files may use each other
            self._found[name] = self._examine(name)
        return self._found.get(name, Help())

    def _uses(self, user: str, name: str) -> bool:
        """Python and JavaScript must name a file to use it. Elsewhere, naming its function is enough."""
        if user == name:
            return False
        if words_in(module_name(name)) <= self._words(user):
            return True
        return not re.search(r"\.(?:py|[cm]?[jt]sx?)$", name) and bool(
            self._defined(name) & self._words(user)
        )

    def _examine(self, name: str) -> Help:
        users = [user for user in self._texts if self._uses(user, name)]
        checks = [user for user in users if self._is_check(user)]
        if not checks:
            return Help(bool(_USES_A_FRAMEWORK.search(self._texts[name])) and not users)
        source = Source(name, self._texts[name])
        definitions = [each for each in _leaves(outline(source.lines)) if each.name]
        # Only an import shows that the product uses the file: its name may be a common word.
        product = [user for user in users if user not in checks and self._imports(user, name)]
        in_product = set[str]().union(*map(self._words, product))
        subjects = [
            other
            for other in self._texts
            if other not in self._tests and other not in (name, *checks)
            if any(self._uses(user, other) for user in (name, *checks))
        ]
        foreign = set[str]().union(*map(self._defined, subjects)) - self._defined(name)
        lines = [line[:_LONGEST_LINE] for user in checks for line in self._texts[user].split("\n")]
        tests = _Tests([line.strip() for line in lines if not IMPORTS.match(line)], foreign)
        taken = [
            each for each in definitions if _last_name(each) not in in_product and tests.lines_with(each)
        ]
        own = _Tests(tests.lines, foreign | self._defined(name))
        checkers = [
            each for each in taken if own.is_checked_by(each) and not _is_called_in(definitions, each)
        ]
        is_whole_file = not product and bool(
            _USES_A_FRAMEWORK.search(source.text)
            or any(map(tests.is_checked_by, taken))
            or (taken and all(tests.is_compared_by(each) or tests.is_fed_by(each) for each in taken))
        )
        expected = [each for each in taken if each.kind == "value" and tests.is_fed_by(each)]
        expected = [each for each in expected if not _is_called_in(definitions, each)]
        return Help(is_whole_file, frozenset(each.name for each in (*checkers, *expected)))

    def _is_check(self, user: str) -> bool:
        """A helper is used by some test itself, which keeps the search from spreading through the product."""
        is_near = user in self._tests or any(
            self._uses(test, user) for test in self._tests & self._texts.keys()
        )
        return is_near and self.serves_tests(user)

    def _imports(self, user: str, name: str) -> bool:
        lines = (line for line in self._texts[user].split("\n") if IMPORTS.search(line[:_LONGEST_LINE]))
        is_named = any(words_in(module_name(name)) <= words_in(line) for line in lines)
        return is_named or bool(self._defined(name) & self._words(user) - self._defined(user))


class _Tests:
    """The lines of the tests that use one file. `product` holds the names of the functions under test."""

    def __init__(self, lines: list[str], product: Set[str]) -> None:
        self.lines, self._product = lines, product
        self._words = [words_in(line) for line in lines]

    def lines_with(self, definition: Definition) -> list[int]:
        return [place for place, words in enumerate(self._words) if _last_name(definition) in words]

    def is_checked_by(self, definition: Definition) -> bool:
        """Whether they call it only so that it fails if the product is wrong."""
        name, body, places = _last_name(definition), _body(definition), self.lines_with(definition)
        nearby = (line for place in places for line in self.lines[max(place - 1, 0) : place + 3])
        if definition.kind != "function" or not self._sees_product(definition):
            return False
        if _NAMED_AS_ASSERTION.match(name):
            return True
        call = re.compile(rf"(?:^|[:;{{]\s*|=>\s*)(?:await )?(?:[\w.:]+(?:\(\))?[.:])?{re.escape(name)}\b")
        is_statement = all(call.search(self.lines[place]) for place in places)
        has_expectation = _ASSERTS.search(body) or (_COMPARES.search(body) and _parameters(definition) > 1)
        is_itself_tested = _parameters(definition) < 2 and any(map(_EXPECTS_AN_ERROR.search, nearby))
        is_check = is_statement and has_expectation and _FAILS.search(body) and _only_looks(definition)
        return bool(is_check) and not is_itself_tested

    def is_compared_by(self, definition: Definition) -> bool:
        """Whether it tells them if a result is the one that they expect."""
        compares = _parameters(definition) > 1 and _COMPARES.search(_body(definition))
        return bool(compares) and _only_looks(definition) and self._sees_product(definition)

    def is_fed_by(self, definition: Definition) -> bool:
        """Whether it is fixed data, which they give to the product or hold its results against."""
        if definition.kind == "function" and _parameters(definition):
            return False
        name, places = _last_name(definition), self.lines_with(definition)
        if any(
            re.search(rf"\b{re.escape(name)}(?:\(\))?\s*(?:===?|,)\s*[-\d\"']", self.lines[at])
            for at in places
        ):
            return False
        data, results = self._flowing_from({name}), self._flowing_from(self._product)
        is_table = any(re.search(r"parametrize|[eE]ach\b", self.lines[place]) for place in places)
        meets = any(words & data and words & results - data for words in self._words)
        return meets or (is_table and any(words & self._product for words in self._words))

    def _sees_product(self, definition: Definition) -> bool:
        """It calls a function of the product, or is given what one returned. A new object is no result."""
        name = _last_name(definition)
        functions = {each for each in self._product if each != name}
        if words_in(_body(definition)) & functions:
            return True
        results = self._flowing_from({each for each in functions if not each[0].isupper() or "_" in each})
        results |= {each for each in functions if _parameters(definition) > 1}
        calls = (
            " ".join(self.lines[place : place + 1 + 2 * self.lines[place].endswith(("(", ","))])
            for place in self.lines_with(definition)
        )
        return any(
            words_in(call.partition(name)[2]) & results or _has_method_of(call, functions) for call in calls
        )

    def _flowing_from(self, names: Set[str]) -> set[str]:
        """With the variables that are given their values."""
        bindings = filter(None, map(_BINDS.search, self.lines))
        bound = (
            words_in(each["each"] or each["names"] or "")
            for each in bindings
            if words_in(each["value"]) & names
        )
        return set(names).union(*bound) - _KEYWORDS


def _has_method_of(call: str, functions: Set[str]) -> bool:
    return bool(functions & set(re.findall(r"\.(\w+)\(", call.partition("(")[2])))


def _leaves(definitions: list[Definition]) -> Iterator[Definition]:
    for each in definitions:
        yield from _leaves(each.parts) if each.has_members else [each]


def _last_name(definition: Definition) -> str:
    """Without what qualifies it, as in `exports.check` or the receiver of a method in Go."""
    return definition.name.partition(" ")[0].rpartition(".")[2].lstrip("$")


def _body(definition: Definition) -> str:
    return definition.code.partition(_last_name(definition))[2]


def _parameters(definition: Definition) -> int:
    listed = re.search(r"\(([^()]*)", definition.header.partition(_last_name(definition))[2])
    names = [
        each for each in (listed[1] if listed else "").split(",") if each.strip() not in ("", "self", "void")
    ]
    positional = set(re.findall(r"\$\{?[1-9]|\$_\[\d", definition.code))
    return len(names) or len(positional) or 2 * bool(re.search(r"@_|\bshift\b|\$@", definition.code))


def _only_looks(definition: Definition) -> bool:
    """It changes nothing, other than to report."""
    lines = (line.code for line in definition.lines[definition.body : definition.stop] if not line.continues)
    return not any(_ACTS.match(line) and not (_FAILS.search(line) or _REPORTS.search(line)) for line in lines)


def _is_called_in(definitions: list[Definition], definition: Definition) -> bool:
    return any(_last_name(definition) in each.words for each in definitions if each is not definition)
