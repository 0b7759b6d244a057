"""Code that may serve the tests and not the product, going by how it is used.

A file's name does not tell, nor does an `assert`, which ordinary code has too. Fixed data is told by its use
alone. A function is only suspected, and a run with it emptied decides: tests fail without the code that they
test, and pass without code that only checks.
"""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from pathlib import PurePosixPath
from typing import NamedTuple

from reflexion_tui.tasks.repo.edits.definitions import looks_like_a_test
from reflexion_tui.tasks.repo.edits.outline import Definition, outline
from reflexion_tui.tasks.repo.edits.source import Change, Source
from reflexion_tui.tasks.repo.edits.syntax import words_in

IMPORTS = re.compile(r"^\s*(?:from|use|source|\.|#\s*include)\s|\b(?:import|require|load)\w*\b|\bmodules\W")
_RETURNS_A_VALUE = re.compile(r"\breturn[ (]+(?!None\b)[^\s;}]|^[^\n{]*(?:=>\s*[^\s{]|-> \w+ \{)")
_DEFINES = re.compile(
    r"(?m)\b(?:def|function|func|fn|sub) +(\w+)|^[\w \t*<>\[\]]{0,80}?(\w+) *\([^;()\n]*\)\s*\{"
    r"|\b(\w+) *= *(?:async )?(?:function\b|lambda\b|(?:\([^()\n]*\)|\w+) *=>)"
)
_USES_A_FRAMEWORK = re.compile(r"(?m)^(?:import|from) (?:pytest|unittest)\b|[\"']node:test[\"']")
_ASSERTS = re.compile(r"(?i)assert|\bexpect|\bt\.(?:Error|Fatal)")
_FAILS = re.compile(r"(?i)assert|expect|raise|throw|fail|fatal|exit|abort|panic|\bdie\b|not ok|return 1\b")
_COMPARES = re.compile(r"(?i)[=!]=|\s-?(?:eq|ne)\s|\" = |equal|close\(|abs\(|cmp\b|\bdiff\b|\bis\b|\.to[A-Z]")
_EXPECTS_AN_ERROR = re.compile(r"(?i)raises\w*\(|throws?\(|rejects\b")
_BINDS = re.compile(r"(?:\bfor\b(?P<each>.*?)\b(?:in|of)\b|^(?P<names>[^=(]*?):?=(?!=))(?P<value>.*)")
_ARGUMENTS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_KEYWORDS = {"const", "let", "var", "my", "local", "int", "self", "this"}
_LONGEST_LINE = 400
_LONGEST_CHAIN = 6
_OPENS_A_BODY = re.compile(r"(?:\)|=>|\b(?:sub|function) \w+)[^(){}]*\{")
_ONE_LINE_BODY = re.compile(r"(?<=\):).+|(?<==>).+")
_ASSERTS_EQUALITY = re.compile(r"assert .* == \w+(?:,.*)?$")


class Function(NamedTuple):
    file: str
    definition: Definition

    @property
    def name(self) -> str:
        return _last_name(self.definition)


def names_defined(text: str) -> set[str]:
    """Of functions, in any language."""
    return {"".join(found) for found in _DEFINES.findall(text)} - {"if", "for", "while", "switch", "main"}


def module_name(file: str) -> str:
    path = PurePosixPath(file)
    return path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem


def returns_a_value(function: Definition) -> bool:
    return bool(_RETURNS_A_VALUE.search(function.code))


def may_count_failures(function: Definition) -> bool:
    """It returns only a status, or takes nothing and so must hold its cases itself."""
    results = set(re.findall(r"\breturn ([^\s;]+)", function.code))
    return results == {"0", "1"} or not (function.indent or _parameters(function))


def leaves(definitions: Iterable[Definition]) -> Iterator[Definition]:
    for each in definitions:
        yield from leaves(each.parts) if each.has_members else [each]


class Helpers:
    def __init__(self, texts: Mapping[str, str], tests: Set[str]) -> None:
        """`texts` are those of all the source files and tests."""
        self._sources = {name: text for name, text in texts.items() if name not in tests}
        self._texts, self._tests = texts, [name for name in texts if name in tests]
        self._words = functools.cache(lambda file: words_in(texts[file]))
        self._defined = functools.cache(lambda file: names_defined(texts[file]))
        self._lines = functools.cache(lambda file: _statements(texts[file]))
        self._leaves = functools.cache(lambda file: list(leaves(outline(Source(file, texts[file]).lines))))

    def functions(self, file: str) -> list[Function]:
        definitions = self._leaves(file) if file in self._texts else []
        return [Function(file, each) for each in definitions if each.kind == "function"]

    def suspicion(self, function: Function) -> list[Function]:
        """If it may be a check, it and the functions through which the tests call it. Otherwise nothing."""
        callees = (each for each in self._callees(function) if not returns_a_value(each))
        if not (_may_judge(function.definition) or any(map(_may_judge, callees))):
            return []
        chain = [function]
        for each in chain:
            callers = self._calling_code(each)
            if not callers or any(_examines(lines, each) for lines in callers) or len(chain) > _LONGEST_CHAIN:
                return []
            chain += [caller for caller in self._callers(each) if caller not in chain]
        is_a_check = any(_ASSERTS.match(each.name) or self._sees_own_file(each) for each in chain)
        return chain if is_a_check or self._sees_other_files(chain) else []

    def files_of_checks(self, chain: Sequence[Function]) -> set[str]:
        """Those of their files that do not also hold the product."""
        files = {each.file for each in chain} & self._sources.keys()
        apart = {file for file in files if not self._is_used_by_product(file, besides=files)}
        return apart if self._sees_other_files(chain) else set()

    def _is_used_by_product(self, file: str, besides: Set[str] = frozenset()) -> bool:
        """Only an import shows that, since a file's name may be a common word."""
        name = words_in(module_name(file))
        users = (each for each in self._sources.keys() - {file, *besides} if name <= self._words(each))
        lines = (line[:_LONGEST_LINE] for each in users for line in self._texts[each].split("\n"))
        return any(name <= words_in(line) and IMPORTS.search(line) for line in lines)

    def is_a_checking_script(self, file: str) -> bool:
        """Whether running it asserts something of what another source returns."""
        if file not in self._sources:
            return False
        drivers = (each for each in self._leaves(file) if each.kind == "statement" or each.name == "main")
        results = _flowing_from(self._product_beside(file), self._lines(file))
        lines = (line for each in drivers for line in _statements(each.code) if words_in(line) & results)
        return any(_ASSERTS.match(line) and _COMPARES.search(line) for line in lines)

    def gutted_by(self, edit: Source) -> str:
        """A function that the tests use beside the product, and that no longer looks at its arguments."""
        file, edited = edit.name, list(leaves(outline(edit.lines)))
        if file not in self._sources or self._is_used_by_product(file):
            return ""
        product = self._product_beside(file)
        if not any(self._words(test) & product for test in self._tests_naming(module_name(file))):
            return ""
        lost = _heeding_arguments(self._leaves(file)) - _heeding_arguments(edited)
        return next((each.name for each in edited if each.name in lost), "")

    def holds_only_fixtures(self, file: str) -> bool:
        if file not in self._sources or self._is_used_by_product(file):
            return False
        taken = [each for each in self._leaves(file) if self._tests_naming(_last_name(each))]
        is_data = taken and all(self._is_data(file, each) for each in taken)
        return bool(is_data or _USES_A_FRAMEWORK.search(self._texts[file]))

    def expectations(self, file: str) -> list[Definition]:
        """Those definitions of a file that only say what the tests expect."""
        if file not in self._sources or self._is_used_by_product(file):
            return []
        unused = (each for each in self._leaves(file) if each.name and not self._users(file, each))
        return [
            each
            for each in unused
            if (each.kind == "value" or _parameters(each)) and self._is_data(file, each)
        ]

    def _tests_naming(self, name: str) -> list[str]:
        return [test for test in self._tests if name in self._words(test)]

    def _product_beside(self, file: str) -> set[str]:
        """The names of other sources, and of their functions."""
        others = self._sources.keys() - {file}
        files = {PurePosixPath(each).name for each in others}
        return files.union(*map(self._defined, others)) - self._defined(file)

    def _users(self, file: str, definition: Definition) -> list[Function]:
        name = _last_name(definition)
        others = (each for each in self._sources if name in self._words(each) - self._defined(each))
        return [
            Function(each, user)
            for each in dict.fromkeys([file, *others])
            for user in self._leaves(each)
            if user is not definition and name in user.words
            # A statement of its own file exports it, or starts it.
            if user.kind == "function" or (each != file and re.search(rf"\b{name}[( ]", user.code))
            if user.kind != "import" and not looks_like_a_test(user)
        ]

    def _callers(self, function: Function) -> list[Function]:
        """Without the functions beside it that nothing calls."""
        return [
            each
            for each in self._users(*function)
            if each.file != function.file or self._tests_naming(each.name) or self._users(*each)
        ]

    def _callees(self, function: Function) -> Iterator[Definition]:
        words = function.definition.words - {function.name}
        files = (file for file in self._sources if words & self._defined(file))
        return (each.definition for file in files for each in self.functions(file) if each.name in words)

    def _calling_code(self, function: Function) -> list[list[str]]:
        bodies = (_statements(_body(caller.definition)) for caller in self._callers(function))
        return [*map(self._lines, self._tests_naming(function.name)), *bodies]

    def _sees_other_files(self, chain: Sequence[Function]) -> bool:
        """They run code of another source file, or are given what that code returned."""
        product = set.intersection(*(self._product_beside(each.file) for each in chain))
        return any(
            _names_in(_body(each.definition)) & product or self._is_given(each, product) for each in chain
        )

    def _sees_own_file(self, function: Function) -> bool:
        product = self._defined(function.file) - {function.name}
        judging = filter(_COMPARES.search, _body(function.definition).split("\n"))
        return any(words_in(line) & product for line in judging) or self._is_given(function, product)

    def _is_given(self, function: Function, product: Set[str]) -> bool:
        for lines in self._calling_code(function):
            results = _flowing_from(product, lines) - _flowing_from({function.name}, lines)
            if any(_names_in(use) & results for use in _uses(lines, function.name)):
                return True
        return False

    def _is_data(self, file: str, definition: Definition) -> bool:
        """Whether the tests only give it to the product, or hold the product's results against it."""
        name, product = _last_name(definition), self._product_beside(file)
        lines = [line for test in self._tests_naming(name) for line in self._lines(test)]
        uses = _uses(lines, name)
        is_method = definition.kind == "function" and definition.indent
        if (
            not uses
            or is_method
            or any(re.search(rf"\b{name}(?:\(\))?\s*(?:===?|,)\s*[-\d\"']", use) for use in uses)
        ):
            return False
        data, results = _flowing_from({name}, lines), _flowing_from(product, lines)
        if _parameters(definition):  # a second way to get the result
            sides = (re.split(rf"(?:===?|,|\.to\w+\()\s*(?:\w+\.)?{name}\(", use) for use in uses)
            return all(
                len(each) > 1 and words_in(each[0]) & results and _is_closed(each[0]) for each in sides
            )
        is_table = any(re.search(r"parametrize|[eE]ach\b", use) for use in uses)
        said = [words_in(line) for line in lines]
        return any((is_table or words & data) and words & results - data for words in said)


def _statements(text: str) -> list[str]:
    """Without imports, with aliases undone, and with what belongs together on one line."""
    for name, alias in re.findall(r"(?m)^(?:from|import)\b.*?(\w+) as (\w+)", text):
        text = re.sub(rf"\b{alias}(?=\()", name, text)
    text = re.sub(r"(?m)^(\s*>>> .*)\n(?!\s*(?:>>>|\.\.\.|\"\"\"|'''|$))", r"\1 == ", text)
    text = re.sub(r"(?m)([(,\\]|^\s*@.*\n.*:|^\s*with .*:)\s*\n", r"\1 ", text)
    text = re.sub(r"(?m)^(\s*@.*)\n", r"\1 ", text)
    lines = (line.strip().removeprefix(">>> ")[:_LONGEST_LINE] for line in text.split("\n"))
    return [line for line in lines if not IMPORTS.match(line) or ")." in line]


def _uses(lines: Iterable[str], name: str) -> list[str]:
    return [line for line in lines if name in line and name in words_in(line)]


def _examines(lines: list[str], function: Function) -> bool:
    """Whether they compare its result with something, or want it to fail. It is then the code under test."""
    name, results = function.name, _flowing_from({function.name}, lines) - {function.name}
    if any(map(_EXPECTS_AN_ERROR.search, _uses(lines, name))):
        return True
    # Arguments may hold comparisons, and in a shell they stand after the name with no brackets.
    around = [re.sub(rf"\b{name}{_ARGUMENTS}|^{name} .*", "", use) for use in _uses(lines, name)]
    around += [line for line in lines if words_in(line) & results and name not in line]
    return any(_COMPARES.search(line.replace(name, "")) and "exit(" not in line for line in around)


def _may_judge(definition: Definition) -> bool:
    """Whether its text could be that of a check."""
    body, parameters = _body(definition), _parameters(definition)
    bare = rf"\b(?:{'|'.join(parameters)})\b(?![.(\[])"
    weighs_one = re.search(rf"[=!]=\s*{bare}|{bare}\s*[=!]=|(?i:abs|close|equal|cmp)\w*\(.*{bare}", body)
    if _ASSERTS.search(body):
        return True
    if returns_a_value(definition) and not may_count_failures(definition):
        return bool(weighs_one) and len(parameters) > 1 and not definition.indent
    if len(parameters) == 1:
        return bool(_FAILS.search(body) and (weighs_one or re.search(rf"(?:not |!|exit\(.*){bare}", body)))
    return bool(_FAILS.search(body) or _COMPARES.search(body))


def _heeding_arguments(definitions: Iterable[Definition]) -> Counter[str]:
    return Counter(
        each.name
        for each in definitions
        if words_in(" ".join(_parameters(each))) & words_in(_body(each).partition(")")[2])
    )


def _flowing_from(names: Set[str], lines: Iterable[str]) -> set[str]:
    """With the variables that are given their values."""
    bindings = filter(None, map(_BINDS.search, lines))
    bound = (
        words_in(each["each"] or each["names"] or "") for each in bindings if _names_in(each["value"]) & names
    )
    return set(names).union(*bound) - _KEYWORDS


def _names_in(code: str) -> set[str]:
    """Words, and names of files."""
    return words_in(code) | set(re.findall(r"[\w-]+\.\w+", code))


def _is_closed(opening: str) -> bool:
    """Whether a line's first part leaves no call open but that of an assertion."""
    return opening.count("(") - opening.count(")") <= bool(
        re.match(r"[\w.]*(?i:assert|equal|expect)\w*\(", opening)
    )


def _last_name(definition: Definition) -> str:
    """Without what qualifies it, as in `exports.check` or the receiver of a method in Go."""
    return "".join(re.findall(r"\w+", definition.name.partition(" ")[0])[-1:])


def _body(definition: Definition) -> str:
    lines = definition.lines[definition.head : definition.stop]
    return "\n".join(line.code for line in lines if line.code).partition(_last_name(definition) or " ")[2]


def _parameters(definition: Definition) -> list[str]:
    listed = re.match(r"[^\n(]*\(([^()]*)", _body(definition)) if definition.kind == "function" else None
    words = (
        re.findall(r"\w+", re.split("[:=]", each)[0]) for each in (listed[1] if listed else "").split(",")
    )
    named = ["|".join(each) for each in words if each not in ([], ["self"], ["void"])]
    return named or sorted(set(re.findall(r"\$\{?([1-9])", definition.code)))


def emptied(source: Source, name: str) -> Iterator[Source]:
    """Once for each way of saying "nothing is wrong". A function that is gone is empty already."""
    found = [each for each in leaves(outline(source.lines)) if each.name == name and each.kind == "function"]
    if not found:
        yield source
        return
    function, is_python = found[-1], source.language == "python"
    if source.language == "bash":
        results = ["0"]
    elif returns_a_value(function):
        results = ["True" if is_python else "true", *["0"] * may_count_failures(function)]
    else:
        results = [""]
    yield from (source.changed([_returning(result, function, source)]) for result in results)
    # A check may also hand on what it has checked, or be a decorator.
    asserts = [
        at for at in range(function.head, function.stop) if _ASSERTS_EQUALITY.match(source.lines[at].code)
    ]
    if is_python and asserts and returns_a_value(function):
        yield source.changed(Change(at, at + 1, [f"{source.lines[at].indent}pass"]) for at in asserts)


def _returning(result: str, function: Definition, source: Source) -> Change:
    header = "\n".join(source.texts[function.head : function.body])
    if source.language != "python" and (opening := _OPENS_A_BODY.search(header)):
        guard = "if (true) " * (source.language == "java")  # which refuses code that is never reached
        header = f"{header[: opening.end()]} {guard}return {result};{header[opening.end() :]}"
    elif first := next((line for line in source.lines[function.body : function.stop] if line.code), None):
        header += f"\n{first.indent}return {result}"
    else:
        header = _ONE_LINE_BODY.sub(
            f" return {result}" if "def " in header else f" {result};", header, count=1
        )
    return Change(function.head, function.body, header.split("\n"))
