"""Results from the files that runners write: our probe's, JUnit XML, and the JSON of jest and vitest."""

import json
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from pydantic import ValidationError

from reflexion_tui.tasks.repo.testing.results import Ending, Result

_JEST_STATUSES = {"passed": "passed", "failed": "failed"}


def json_lines(text: str) -> Iterator[dict[str, Any]]:
    """The objects among the lines. A process that is killed may leave half of one."""
    for line in text.split("\n"):
        if line.startswith("{"):
            try:
                yield json.loads(line)
            except (ValueError, RecursionError):
                continue


def from_probe(text: str) -> list[Result]:
    """Each record of a test replaces the one before, until the test has ended."""
    results: list[Result] = []
    latest: dict[str, int] = {}
    for record in json_lines(text):
        try:
            result = Result.model_validate(record)
        except ValidationError:
            continue
        if result.name in latest:
            results[latest[result.name]] = result
        else:
            latest[result.name] = len(results)
            results.append(result)
        if "seconds" in record or result.loading:
            del latest[result.name]
    return results


def reads_from_probe(text: str) -> dict[str, str]:
    return {str(each["read"]): str(each.get("by")) for each in json_lines(text) if "read" in each}


def ending_from(text: str) -> Ending:
    """One process's records, taken together."""
    fields: dict[str, Any] = {}
    for record in json_lines(text):
        for key, value in record.items():
            fields[key] = [*fields.get(key, ()), *value] if isinstance(value, list) else value
    try:
        return Ending.model_validate(fields)
    except ValidationError:
        return Ending()


def from_junit(data: bytes) -> list[Result]:
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError):
        return []
    return [_junit_case(case) for case in root.iter("testcase")] if root.tag.startswith("testsuite") else []


def _junit_case(case: ElementTree.Element) -> Result:
    group, name = case.get("classname", ""), case.get("name", "")
    problem = next((part for part in case if part.tag in ("failure", "error")), None)
    skip = case.find("skipped")
    message = next((part.get("message", "") for part in (problem, skip) if part is not None), "")
    is_loading = message.startswith("collection ")  # pytest's word
    return Result(
        name=f"{group}.{name}" if group else name,
        status="failed" if problem is not None else "passed" if skip is None else "skipped",
        files=tuple(filter(None, [case.get("file")])),
        error="" if is_loading or problem is None else message,
        output="" if problem is None else problem.text or "",
        loading=is_loading,
    )


def from_jest(data: bytes) -> list[Result]:
    try:
        return [result for file in json.loads(data)["testResults"] for result in _jest_file(file)]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _jest_file(file: dict[str, Any]) -> Iterator[Result]:
    name, cases = file["name"], file["assertionResults"]
    if file["status"] == "failed" and not cases:
        yield Result(name=name, status="failed", files=(name,), output=file["message"], loading=True)
    for case in cases:
        yield Result.model_validate(
            {
                "name": case["fullName"].strip(),
                "status": _JEST_STATUSES.get(case["status"], "skipped"),
                "family": name,
                "files": [name],
                "output": "\n".join(case.get("failureMessages") or ()),
            }
        )
