"""Results from runners that print a line for each test: TAP, Go, Rust and Node.

Anything can print, so each reader wants its runner's frame too, such as TAP's plan. Each takes one pass.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from reflexion_tui.tasks.repo.testing.reports import json_lines
from reflexion_tui.tasks.repo.testing.results import Result

LONGEST_LINE = 400  # characters; the rest is cut off, so that no pattern can be slow
_MOST_LINES_OF_ONE_FAILURE = 60

_TAP_PLAN = re.compile(r"1\.\.(\d{1,6})\b")
_TAP_TEST = re.compile(r"\s*(not )?ok(?: +(\d+))?(?: +-)?(?: +(.*))?$")
_TAP_DIRECTIVE = re.compile(r"(?<!\\)# *(?:skip|todo)", re.IGNORECASE)
_NODE_TEST = re.compile(r"\s*([✔✖﹣⚠]) (.+) \([\d.]+ms\)( # .*)?$")
_GO_EVENT = re.compile(r"\s*(?:=== (RUN|CONT|NAME) +|--- (PASS|FAIL|SKIP): )(\S+)")
_GO_STATUSES = {"run": "running", "pass": "passed", "fail": "failed", "skip": "skipped"}
_RUST_TEST = re.compile(r"test (.+) \.\.\. ?(.*)")
_RUST_STATUSES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]s")


def clipped(output: str) -> list[str]:
    lines = (line[:LONGEST_LINE].rstrip("\r") for line in output.split("\n"))
    return [re.sub(r"\x1b\[[\d;]*m", "", line) for line in lines]


def from_output(output: str) -> list[Result]:
    lines = clipped(output)
    return [*(_go_json(output) or _go(lines)), *_rust(lines), *(_tap(lines) or _node(lines))]


def count_in(output: str, pattern: re.Pattern[str] | None) -> int | None:
    """How many tests ran, by the task's `ran`, or else by the summary of unittest or of a quiet cargo."""
    text = "\n".join(clipped(output))
    if pattern:
        numbers = (each[1] if each.groups() else "" for each in re.finditer(pattern.pattern, text, re.M))
        return sum(int(number) if number and number.isdecimal() else 1 for number in numbers)
    ran = re.findall(r"(?m)^Ran (\d+) tests? in [\d.]+s$", text)
    skipped = re.findall(r"(?m)^(?:OK|FAILED) \(.*\bskipped=(\d+)", text)
    for passed, failed in re.findall(r"(?m)^test result: \w+\. (\d+) passed; (\d+) failed;", text):
        ran += [passed, failed]
    return sum(map(int, ran)) - sum(map(int, skipped)) if ran else None


def _results(tests: Sequence[dict[str, Any]]) -> list[Result]:
    return [
        Result.model_validate({**test, "output": "\n".join(test["output"][:_MOST_LINES_OF_ONE_FAILURE])})
        for test in tests
    ]


def _test(name: str, status: str) -> dict[str, Any]:
    return {"name": name, "status": status, "output": []}


def _script_test(name: str, status: str) -> dict[str, Any]:
    """A script's own descriptions often tell what it got. Node reports a file that has no result by name."""
    if _SCRIPT.fullmatch(name):
        return {**_test(name, status), "files": [name], "loading": True}
    return {**_test(name, status), "family": ""}


def _tap(lines: Sequence[str]) -> list[Result]:
    plans = [int(plan[1]) for line in lines if (plan := _TAP_PLAN.match(line))]
    if not plans and not any(line.startswith("TAP version") for line in lines):
        return []
    tests: list[dict[str, Any]] = []
    outermost = 0
    for line in lines:
        if found := _TAP_TEST.match(line):
            name, *directive = _TAP_DIRECTIVE.split(found[3] or "", maxsplit=1)
            status = "skipped" if directive else "failed" if found[1] else "passed"
            tests.append(_script_test(name.strip() or f"test {found[2] or len(tests) + 1}", status))
            outermost += not line[0].isspace()
        elif tests and line.strip() == "type: 'suite'":
            tests[-1]["is_suite"] = True
        elif tests and line.startswith((" ", "#")) and "# Subtest:" not in line:
            tests[-1]["output"].append(line)
    for test in tests:
        # The error of a whole file stands above its result, and not under it.
        test.update({"output": []} if "loading" in test else _tap_details(test["output"]))
    if outermost < sum(plans):
        tests.append(_script_test(f"test {outermost + 1} of {sum(plans)}", "running"))
    return _results([test for test in tests if "is_suite" not in test])


def _tap_details(lines: Sequence[str]) -> dict[str, Any]:
    """The error and the file, from the YAML under a test."""
    details: dict[str, Any] = {}
    for place, line in enumerate(lines[:_MOST_LINES_OF_ONE_FAILURE]):
        key, _, value = line.strip().partition(": ")
        if key == "location":
            details["files"] = [re.sub(r"(?::\d+)+$", "", value.strip("'"))]
        elif key in ("error", "message") and value.startswith(("|", ">")):
            details["error"] = " ".join(_indented_under(lines, place))
        elif key in ("error", "message") and value != "'test failed'":
            details["error"] = value.strip("'\"")
    return details


def _indented_under(lines: Sequence[str], place: int) -> Iterator[str]:
    deeper = " " * (len(lines[place]) - len(lines[place].lstrip()) + 1)
    for line in lines[place + 1 : place + 12]:
        if not line.startswith(deeper):
            return
        yield line.strip()


def _node(lines: Sequence[str]) -> list[Result]:
    """The `spec` reporter, which is the default from Node 23. It lists the failures again at the end."""
    if not any(line.startswith("ℹ tests ") for line in lines):
        return []
    tests: list[dict[str, Any]] = []
    failed: dict[str, dict[str, Any]] = {}
    current, is_recap = _test("", "passed"), False
    for line in lines:
        is_recap = is_recap or line.startswith("✖ failing tests:")
        if not (found := _NODE_TEST.match(line)):
            current["output"].append(line)
        elif is_recap:
            current = failed.get(found[2], current)
            current["output"] = []
        else:
            status = "skipped" if found[3] or found[1] in "﹣⚠" else "passed" if found[1] == "✔" else "failed"
            tests.append(current := _script_test(found[2], status))
            if status == "failed":
                failed[found[2]] = current
    return _results(tests)


def _go_json(output: str) -> list[Result]:
    tests: dict[str, dict[str, Any]] = {}
    for event in json_lines(output):
        if "Test" in event and "Action" in event:
            name = f"{event.get('Package', '')}.{event['Test']}"
            test = tests.setdefault(name, _test(name, "running"))
            test["status"] = _GO_STATUSES.get(str(event["Action"]), test["status"])
            line = str(event.get("Output", "")).rstrip()[:LONGEST_LINE]
            if line and not _GO_EVENT.match(line):
                test["output"].append(line)
    return _results(list(tests.values()))


def _go(lines: Sequence[str]) -> list[Result]:
    """`go test -v`, from which Go itself makes its JSON."""
    tests: list[dict[str, Any]] = []
    latest: dict[str, dict[str, Any]] = {}
    current = _test("", "passed")
    for line in lines:
        if not (found := _GO_EVENT.match(line)):
            current["output"].append(line)
            continue
        if found[1] == "RUN":
            latest[found[3]] = _test(found[3], "running")
            tests.append(latest[found[3]])
        current = latest.get(found[3], _test("", "passed"))
        if found[2]:
            current["status"] = _GO_STATUSES[found[2].lower()]
    return _results(tests)


def _rust(lines: Sequence[str]) -> list[Result]:
    if not any(re.fullmatch(r"running \d+ tests?", line) for line in lines):
        return []
    tests: list[dict[str, Any]] = []
    printed: dict[str, list[str]] = defaultdict(list)
    section = ""
    for line in lines:
        if found := _RUST_TEST.match(line):
            name = _rust_name(found[1])
            status = _RUST_STATUSES.get(found[2].partition(",")[0], "running")
            tests.append({**_test(name, status), "output": printed[name]})
            section = name
        elif tests and tests[-1]["status"] == "running" and line in _RUST_STATUSES:
            tests[-1]["status"] = _RUST_STATUSES[line]  # the test printed something first
        elif line.startswith("---- ") and line.endswith(" stdout ----"):
            section = _rust_name(line.removeprefix("---- ").removesuffix(" stdout ----"))
        elif line.startswith(("failures:", "test result:")):
            section = ""
        else:
            printed[section].append(line)
    return _results(tests)


def _rust_name(name: str) -> str:
    """A doctest is named by its line, which an edit moves."""
    return re.sub(r" \(line \d+\)| - should panic$", "", name)
