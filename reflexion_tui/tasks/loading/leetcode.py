"""LeetcodeHard's records. Its only tests are its examples: as damaged asserts, or as text in the prompt."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Any

from reflexion_tui.core.python_parsing import parse
from reflexion_tui.tasks.code.python import is_self_contained
from reflexion_tui.tasks.code.python_source import Stub
from reflexion_tui.tasks.loading.records import Record
from reflexion_tui.tasks.syntax import PYTHON, bracket_balance, masked

_CONSTANTS = {"true": True, "rue": True, "false": False, "null": None}  # `rue` lost a letter upstream
_METHOD = re.compile(r"class Solution:\s+def (?!__)(\w+)\(self,? ?(.*):\s*")
_EXAMPLE = re.compile(
    r"(?s)\bInput:?(?P<given>(?:(?!Input).)*?)\b(?:Output|Return):?(?P<rest>(?:(?!Input).)*)"
)
# An example shows one right answer. It is no test where others are as right.
_MANY_ANSWERS = re.compile(r"(?i)return any|any of them|also (?:be )?accepted|uniform\w* random")


def is_leetcode(record: Record) -> bool:
    return "visible_tests" in record or ("cannonical_solution" in record and not record.get("test"))


def leetcode_record(record: Record) -> Record:
    prompt, task = record["prompt"], {"id": record["task_id"], "kind": "code"}
    task["hidden_tests"] = record.get("test") or ()
    if "visible_tests" not in record:
        return task | _from_comments(prompt)
    if stub := Stub.of(prompt, ""):
        repaired = map(_repaired, record["visible_tests"])
        return task | {"prompt": prompt, "tests": [test for test in repaired if _fits(test, stub)]}
    tests = (test for test in record["visible_tests"] if not re.search(r"\(\s*[,)]|,\s*[,)]", test))
    with_vectors = [re.sub(r"(?<=[\[,])( ?)\[", r"\1vec![", test) for test in tests]
    return task | {"language": "rust", "prompt": prompt, "tests": with_vectors}


class _AsPython(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_CONSTANTS[node.id]) if node.id in _CONSTANTS else node


def _repaired(source: str) -> str:
    tree = parse(source)
    return ast.unparse(_AsPython().visit(tree)) if tree else source


def _fits(test: str, stub: Stub) -> bool:
    """Some asserts have lost an argument, and no solution could pass them."""
    return is_self_contained(test, stub.name) and _arity(test, stub.name) == _arity(f"{stub.signature} pass")


def _arity(source: str, called: str = "") -> int:
    for node in ast.walk(parse(source) or ast.Pass()):
        match node:
            case ast.arguments(args=arguments):
                return len(arguments)
            case ast.Call(ast.Name(id=name), args=values) if name == called:
                return len(values)
    return -1


def _from_comments(prompt: str) -> Record:
    """The statement is a comment above a class. A lone method becomes a function, as in the other form."""
    comments, _, rest = prompt.rpartition("\nclass ")
    code = f"class {rest}"
    statement = re.sub(r"(?m)^# ?", "", comments).strip()
    examples = [] if _MANY_ANSWERS.search(statement) else list(_examples(statement))
    if not (method := _METHOD.fullmatch(code)):
        tests = (_test_of_class(given, wanted) for given, wanted in examples)
        return {"prompt": prompt, "entry_point": re.split(r"\W", rest)[0], "tests": list(filter(None, tests))}
    docstring = textwrap.indent(statement.replace("\\", "\\\\").replace('"""', "'''"), "    ")
    function = f'def {method[1]}({method[2]}:\n    """\n{docstring}\n    """\n'
    stub = Stub.of(function, "")
    any_order = "any order" in statement
    tests = (_assertion(_call(method[1], given), wanted, any_order) for given, wanted in examples)
    # A function that returns nothing is judged by what it changes, which an example does not name.
    usable = [test for test in tests if stub and _fits(test, stub) and "-> None" not in stub.signature]
    return {"prompt": function, "tests": usable}


def _examples(statement: str) -> Iterator[tuple[list[Any], Any]]:
    """The arguments and the result of each example whose values can all be read."""
    for example in _EXAMPLE.finditer(statement):
        given, wanted = _values(example["given"]), _values(_first_value(example["rest"]))
        if given and len(wanted) == 1:
            yield given, wanted[0]


def _first_value(text: str) -> str:
    """Up to the first line that leaves no bracket open."""
    lines, depth = [], 0
    for line in text.strip().split("\n"):
        lines.append(line)
        if (depth := depth + bracket_balance(masked(line, PYTHON))) <= 0:
            break
    return "\n".join(lines)


def _values(text: str) -> list[Any]:
    """Of `a = [1], b = true`, with or without names and commas. Empty if any is not a literal."""
    cuts = [0]
    depth = 0
    for sign in re.finditer(r"[\[\]]|[,\n]|\b\w++\s*+[=:]", masked(text, PYTHON)):
        depth += (sign[0] == "[") - (sign[0] == "]")
        if not depth and sign[0] != "]":
            cuts += sign.span()
    parts = (text[start:end].strip() for start, end in zip(cuts[::2], [*cuts[1::2], None], strict=True))
    try:
        return [ast.literal_eval(_repaired(part)) for part in parts if part]
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return []


def _call(name: str, arguments: list[Any]) -> str:
    return f"{name}({', '.join(map(repr, arguments))})"


def _test_of_class(given: list[Any], wanted: Any) -> str:
    """Such an example lists the class and then its methods, their arguments, and what each returns."""
    match given, wanted:
        case [[str(owner), *methods], [list(first), *arguments]], [_, *results]:
            lines = [f"subject = {_call(owner, first)}"]
        case _:
            return ""
    for method, values, result in zip(methods, arguments, results, strict=False):
        call = _call(f"subject.{method}", values)
        lines.append(call if result is None else _assertion(call, result, any_order=False))
    return "\n".join(lines) if len(methods) == len(arguments) == len(results) else ""


def _assertion(call: str, wanted: Any, any_order: bool) -> str:
    if isinstance(wanted, float):  # examples show five decimal places
        return f"assert abs({call} - {wanted!r}) < 1e-5"
    if isinstance(wanted, list) and any_order:
        return f"assert sorted({call}, key=repr) == {sorted(wanted, key=repr)!r}"
    return f"assert {call} == {wanted!r}"
