"""Tests that stand in for the real ones: the prompt's examples, or the model's own."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from reflexion_tui.config import Workspace
from reflexion_tui.core.evaluator import Services
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.task import Task
from reflexion_tui.core.text import file_name
from reflexion_tui.core.trial import Check
from reflexion_tui.files import read_text, write_whole
from reflexion_tui.tasks.code.dialect import Dialect
from reflexion_tui.tasks.evaluator_context import EvaluatorContext

MAX_TESTS = 6
_EXAMPLE = re.compile(r"(?m)^[\s/]*>>> (?P<call>.+)\n[ \t/]*(?!>>>|\"\"\"|''')(?P<value>[^\s/].*)?")


async def examples(task: Task, dialect: Dialect) -> list[str]:
    found = [(each["call"].strip(), (each["value"] or "").strip()) for each in _EXAMPLE.finditer(task.prompt)]
    tests = [
        dialect.example(call, "" if " == " in call else value)
        for call, value in found
        if value or " == " in call
    ]
    return await dialect.usable(tests) if tests else []


def self_tests_folder(workspace: Workspace) -> Path:
    return workspace.state / "self-tests"


def self_tests_file(workspace: Workspace, task: Task) -> Path:
    """One test a line, for the operator to edit. A changed prompt gets new tests."""
    digest = hashlib.sha256(task.prompt.encode(errors="replace")).hexdigest()[:8]
    return self_tests_folder(workspace) / f"{file_name(task.id)}-{digest}.txt"


async def self_written(
    task: Task, dialect: Dialect, context: EvaluatorContext, services: Services
) -> list[str]:
    file = self_tests_file(context.workspace, task)
    if context.frozen_tests:
        file = context.frozen_tests / file.name
    if file.exists():
        lines = [line.strip() for line in read_text(file).split("\n") if line.strip()]
        if tests := await dialect.usable(lines):
            if len(tests) < len(lines):
                services.notify(
                    f"Left out {len(lines) - len(tests)} of the lines in {file}, which are not usable tests"
                )
            return tests
    start = f"{dialect.assertion}{'' if dialect.assertion.endswith('(') else ' '}{dialect.entry_point}"
    spec = PromptSpec(
        "You write unit tests from a specification. You never write the solution.",
        f"{task.prompt.strip()}\n\nWrite up to {MAX_TESTS} different tests for it, each on one line that "
        f"begins `{start}`.",
        prefill=f"```{dialect.name}\n{start}".rstrip(),
        closing="\n```\n",
        max_tokens=200,
    )
    lines = [line.strip() for line in (await services.ask("tester", spec)).split("\n")]
    written = [line for line in dict.fromkeys(lines) if line.startswith(dialect.assertion[:6])]
    if tests := (await dialect.usable(written[: MAX_TESTS * 2]))[:MAX_TESTS]:
        if file.exists():
            services.notify(f"{file} holds no usable test, so new ones are used and not saved")
        elif not context.frozen_tests:
            write_whole(file, "".join(f"{test}\n" for test in tests).encode(errors="replace"))
    return tests


def doubted(results: Sequence[Sequence[Check]]) -> set[int]:
    """Tests that no candidate passes, where two that pass most of the others agree on another value."""
    credible = [checks for checks in results if sum(check.passed for check in checks) * 2 >= len(checks)]
    return {
        place
        for place, column in enumerate(zip(*credible, strict=True))
        if not any(checks[place].passed for checks in results)
        and max(Counter(check.got for check in column if check.got).values(), default=0) >= 2
    }
