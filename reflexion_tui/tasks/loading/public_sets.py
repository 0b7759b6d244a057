"""Records of public sets, as our own. A reference solution gives a signature at most, and is then dropped."""

import ast
import re
from typing import Any

from reflexion_tui.tasks.code.python import is_self_contained
from reflexion_tui.tasks.code.python_source import Function, Stub, called_names, parse, signature, split_check
from reflexion_tui.tasks.code.task import PYTHON
from reflexion_tui.tasks.loading.questions import is_question, question_record

Record = dict[str, Any]


def as_task_record(record: Record) -> Record:
    if "kind" in record:
        return record
    if "test_list" in record:
        return _mbpp(record)
    if "visible_tests" in record:
        return _leetcode(record)
    if isinstance(record.get("test", record.get("tests")), str) and {"task_id", "name"} & record.keys():
        return _humaneval(record) if record.get("language", "py") in PYTHON else _multipl_e(record)
    return question_record(record) if is_question(record) else record


def _humaneval(record: Record) -> Record:
    stub = Stub.of(record["prompt"], "")
    entry_point = record.get("entry_point") or (stub.name if stub else "")
    return {
        "id": record.get("task_id") or record["name"],
        "prompt": record["prompt"],
        "entry_point": entry_point,
        "tests": split_check(record.get("test") or record["tests"], entry_point),
    }


def _mbpp(record: Record) -> Record:
    tests, text = record["test_list"], (record.get("text") or record["prompt"]).strip()
    tree = parse(record.get("code", ""))
    defined = {node.name: node for node in (tree.body if tree else ()) if isinstance(node, Function)}
    called = called_names(tests)
    entry_point = next((name for name in called if name in defined), called[0])
    docstring = text.replace("\\", "\\\\").replace('"', "'")
    setup = [*record.get("test_imports", ()), record.get("test_setup_code", "")]
    return {
        "id": f"Mbpp/{record['task_id']}",
        "prompt": f'{signature(defined[entry_point])}\n    """{docstring}"""'
        if entry_point in defined
        else text,
        "entry_point": entry_point,
        "setup": "\n".join(setup).replace("\r\n", "\n"),
        "tests": [test.strip() for test in tests],
        "hidden_tests": record.get("challenge_test_list", ()),
    }


def _multipl_e(record: Record) -> Record:
    program = record.get("test") or record["tests"]
    alias = re.search(r"(?m)^.*\bcandidate = .*", program)
    return {
        "id": record.get("name") or record["task_id"],
        "language": record["language"],
        "prompt": record["prompt"],
        "setup": alias[0].strip() if alias else "",
        "tests": re.findall(r"(?ms)^[ \t]*(assert.*?;)[ \t]*$", program) or _no_tests(),
    }


def _no_tests() -> list[str]:
    raise ValueError("its test program has no assert statement")


def _leetcode(record: Record) -> Record:
    """Some of its asserts lack an argument or misspell a value. No solution could pass those, so they go."""
    prompt, tests = record["prompt"], record["visible_tests"]
    if stub := Stub.of(prompt, ""):
        tests = [
            test
            for test in tests
            if is_self_contained(test, stub.name) and _arity(test) == _arity(stub.signature + " pass")
        ]
    else:
        tests = [
            re.sub(r"(?<=[\[,])( ?)\[", r"\1vec![", test)
            for test in tests
            if not re.search(r"\(\s*[,)]|,\s*[,)]", test)
        ]
    return {
        "id": record["task_id"],
        "kind": "code",
        "language": "python" if stub else "rust",
        "prompt": prompt,
        "tests": tests,
    }


def _arity(source: str) -> int:
    nodes = ast.walk(parse(source) or ast.Pass())
    return next((len(node.args) for node in nodes if isinstance(node, ast.Call | ast.arguments)), -1)
