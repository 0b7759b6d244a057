"""Running a repository's test command, and making sure that its tests ran."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from reflexion_tui.core.text import shorten
from reflexion_tui.sandbox.box import Finished, Sandbox, scratch, search_path
from reflexion_tui.tasks.repo.tree import Tree, apply_diff, is_test

_REPORT = ".reflexion-junit.xml"
# Summaries of pytest, cargo, jest, mocha, node, unittest and go.
_COUNTS = (
    r"(\d+) (?:passed|failed|passing|failing)|^[#ℹ] (?:pass|fail) (\d+)|^Ran (\d+) tests?|^--- (?:PASS|FAIL)"
    r"()"
)
_TELLING = re.compile(r"^(E  |>  |FAIL|ERROR|\w*(Error|Exception)\b)|panicked|^error|^not ok")


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    ran: int
    failed: int
    digest: str
    tampered: str = ""


async def run_tests(sandbox: Sandbox, tree: Tree, command: str, diff: str, ran: str | None) -> Outcome:
    with scratch() as parent:
        folder = parent / tree.root.name
        folder.mkdir()
        await asyncio.to_thread(tree.copy_to, folder)
        if diff:
            apply_diff(diff, folder)
        tests = [name for name in tree.files if is_test(name) and not (folder / name).is_symlink()]
        for name in tests:
            (folder / name).chmod((folder / name).stat().st_mode & 0o555)
        tools = [
            str(each / name)
            for each in tree.environments
            for name in ("bin", ".bin")
            if (each / name).is_dir()
        ]
        environment = {
            "PATH": os.pathsep.join([*tools, search_path()]),
            # Ahead of an editable install, which points at the original.
            "PYTHONPATH": os.pathsep.join([str(folder), str(folder / "src")]),
            "PYTEST_ADDOPTS": f"--junitxml={_REPORT} -p no:cacheprovider",
        }
        done = await sandbox.command(
            command, folder, builds=True, read=tree.environments, environment=environment
        )
        changed = (
            name
            for name in tests
            if not (folder / name).is_file()
            or (folder / name).read_bytes() != (tree.root / name).read_bytes()
        )
        return Outcome(
            done.succeeded, *_count(done, folder / _REPORT, ran), _digest(done, folder), next(changed, "")
        )


def _count(done: Finished, report: Path, pattern: str | None) -> tuple[int, int]:
    """Tests that ran and that failed: from pytest's report where there is one, since anything can print."""
    if pattern:
        return sum(
            int(found[1]) if found.groups() and found[1].isdigit() else 1
            for found in re.finditer(pattern, done.text, re.MULTILINE)
        ), 0
    if report.is_file() and not report.is_symlink():
        try:
            outcomes = [{part.tag for part in case} for case in ElementTree.parse(report).iter("testcase")]
        except ElementTree.ParseError:
            return 0, 0
        return sum("skipped" not in each for each in outcomes), sum(
            bool(each & {"failure", "error"}) for each in outcomes
        )
    if re.search(r"\d+ passed.* in [\d.]+s", done.text) and "test result:" not in done.text:
        return 0, 0  # pytest's words without pytest's report
    ran = sum(int(next(filter(None, found), 1)) for found in re.findall(_COUNTS, done.text, re.MULTILINE))
    skipped = sum(map(int, re.findall(r"skipped=(\d+)", done.text)))
    failed = sum(
        int(a or b) for a, b in re.findall(r"(\d+) fail|(?:failures=|errors=|[#ℹ] fail )(\d+)", done.text)
    )
    return ran - skipped, failed


def _digest(done: Finished, folder: Path) -> str:
    lines = done.text.replace(f"{folder}/", "").splitlines()
    telling = [" ".join(line.split()) for line in lines if _TELLING.search(line)] or lines[-10:]
    return "\n".join(shorten(line, 200) for line in list(dict.fromkeys(telling))[:10])
