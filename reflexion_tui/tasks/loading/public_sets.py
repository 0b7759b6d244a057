"""Records of public sets, as our own. No model ever sees a reference solution."""

import json
import re
import textwrap

from reflexion_tui.core.python_parsing import Function, parse
from reflexion_tui.core.schema import plain_keys
from reflexion_tui.tasks.code.python_source import Stub, called_names, signature, split_check
from reflexion_tui.tasks.code.task import PYTHON
from reflexion_tui.tasks.loading.leetcode import is_leetcode, leetcode_record
from reflexion_tui.tasks.loading.questions import is_question, question_record, without_metadata
from reflexion_tui.tasks.loading.records import Record
from reflexion_tui.tasks.syntax import syntax_named, top_level

_AGREES_WITH_REFERENCE = """\
import copy, json, math
exec({reference!r}, reference := {{}})
def agree(got, wanted):
    if isinstance(wanted, float) and isinstance(got, (int, float)):
        return math.isclose(got, wanted, rel_tol=1e-7, abs_tol={tolerance})
    if isinstance(wanted, (list, tuple)) and type(got) is type(wanted):
        return len(got) == len(wanted) and all(map(agree, got, wanted))
    return got == wanted
for arguments in json.loads({inputs!r}):
    wanted = reference[{entry_point!r}](*copy.deepcopy(arguments))
    assert agree({entry_point}(*arguments), wanted)
"""


def as_task_record(record: Record, written_by_hand: bool) -> Record:
    """Beside a question an unknown key is metadata, unless it was typed by hand and is nearly a known one."""
    record = {key: value for key, value in plain_keys(record).items() if value is not None}
    if "answer" in record and is_question(record) and str(record.get("kind", "qa")).strip().lower() == "qa":
        return question_record(without_metadata(record, keep_typos=written_by_hand))
    if "kind" in record:
        return record
    if "test_list" in record:
        return _mbpp(record)
    if is_leetcode(record):
        return leetcode_record(record)
    if "plus_input" in record and "test" not in record:
        raise ValueError("its inputs need EvalPlus's own code; use the form of MBPP+ with test_list and test")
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
        "hidden_tests": _agreement_tests(record, entry_point),
    }


def _mbpp(record: Record) -> Record:
    tests, text = record["test_list"], (record.get("text") or record["prompt"]).strip()
    tree = parse(record.get("code", "").strip())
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
        "hidden_tests": [*record.get("challenge_test_list", ()), *_further_tests(record, entry_point)],
    }


def _further_tests(record: Record, entry_point: str) -> list[str]:
    """MBPP+'s `test`: a program that calls the function by its name, or as `candidate`."""
    programs = record.get("test") or []
    return [
        f"candidate = {entry_point}\n{program}" if "candidate" in called_names([program]) else program
        for program in ([programs] if isinstance(programs, str) else programs)
    ]


def _agreement_tests(record: Record, entry_point: str) -> list[str]:
    """HumanEval+'s `plus_input` has no results, so the reference solution works them out, among the tests."""
    if not record.get("plus_input"):
        return []
    values = {
        "reference": record["prompt"] + record["canonical_solution"],
        "inputs": json.dumps(record["plus_input"]),
        "tolerance": float(record.get("atol") or 1e-6),
    }
    return [_AGREES_WITH_REFERENCE.format(entry_point=entry_point, **values)]


def _multipl_e(record: Record) -> Record:
    program = record.get("test") or record["tests"]
    alias = re.search(r"(?m)^.*\bcandidate = .*", program)
    syntax = syntax_named(record["language"])
    tests, leading = [], ""
    for statement in top_level(_test_body(program.replace(alias[0] if alias else "", "")), syntax):
        leading += statement.text  # an assertion keeps the statements that lead up to it
        if "assert" in statement.mask:
            tests.append(leading.strip())
            leading = ""
    if not tests:
        raise ValueError("its test program has no assert statement")
    return {
        "id": record.get("name") or record["task_id"],
        "language": record["language"],
        "prompt": record["prompt"],
        "setup": alias[0].strip() if alias else "",
        "tests": tests,
    }


def _test_body(program: str) -> str:
    """What is inside the function that holds the assertions, without its indentation."""
    opening = re.search(r"(?m)^.*\b(?:main|test\w*)\b.*\{[ \t]*$", program)
    body = program[opening.end() : program.rfind("\n}")] if opening else program
    return textwrap.dedent(body)
