"""Past bugs of real libraries: is the faulty function in the first prompt? It needs no model.

It also writes the bugs out as tasks, which `reflexion run FOLDER/tasks.toml` then runs with one.
"""

import argparse
import asyncio
import io
import json
import subprocess
import tarfile
import time
from collections.abc import AsyncGenerator
from pathlib import Path

import tomlkit

from benchmarks.common import Parrot, fresh_runtime, play, report
from reflexion_tui.core.model import Chunk, Request, Usage
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.repo.edits.outline import descendants, outline
from reflexion_tui.tasks.repo.edits.source import Source


def _git(clone: Path, *words: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *words], check=True, capture_output=True).stdout


def _lay_out(bug: dict[str, str], clone: Path, folder: Path) -> None:
    """The faulty code, with the tests of its fix."""
    with tarfile.open(fileobj=io.BytesIO(_git(clone, "archive", bug["buggy"]))) as archive:
        archive.extractall(folder, filter="data")
    (folder / bug["test_file"]).write_bytes(_git(clone, "show", f"{bug['fixed']}:{bug['test_file']}"))


def _faulty_lines(bug: dict[str, str], clone: Path) -> set[str]:
    """The first and the last line of each function whose code the fix changes."""
    found = set()
    for name in _git(clone, "diff", "--name-only", bug["buggy"], bug["fixed"]).decode().split():
        if name.endswith(".py") and "test" not in name:
            old, new = (
                Source(name, _git(clone, "show", f"{bug[side]}:{name}").decode())
                for side in ("buggy", "fixed")
            )
            kept = {each.code for each in descendants(outline(new.lines))}
            for each in descendants(outline(old.lines)):
                if each.kind == "function" and each.code not in kept:
                    found |= {old.texts[each.head].strip(), old.texts[each.stop - 1].strip()}
    return found


class _Listener(Parrot):
    prompt = ""

    def stream(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        self.prompt = "\n".join(message.content for message in request.messages)
        return super().stream(request)


async def main(commits: Path, clones: Path, folder: Path) -> None:
    bugs, tasks = [json.loads(line) for line in commits.read_text().splitlines()], []
    for bug in bugs:
        name = f"{Path(bug['repo']).name}-{bug['buggy'][:7]}"
        _lay_out(bug, clones / Path(bug["repo"]).name, folder / name)
        test = f"pytest -q {bug['test_file']}"
        tasks.append({"id": name, "prompt": "Make the failing tests pass.", "repo": name, "test": test})
    (folder / "tasks.toml").write_text(tomlkit.dumps({"task": tasks}))
    shown = 0
    async with fresh_runtime(model="scripted", max_trials=1, learn=False) as runtime:
        for bug, task in zip(bugs, load_tasks([str(folder / "tasks.toml")]), strict=True):
            runtime.models.loaded["scripted"] = model = _Listener("")
            started = time.monotonic()
            async for _ in play(runtime, [task]):
                pass
            (folder / f"{task.id}.prompt").write_text(model.prompt)
            faulty = _faulty_lines(bug, clones / Path(bug["repo"]).name)
            is_shown = bool(faulty) and all(line in model.prompt for line in faulty)
            shown += is_shown
            cost = f"{len(model.prompt)} characters, {time.monotonic() - started:.0f} s"
            report(task.id, f"{'shown' if is_shown else 'NOT shown'}; {cost}")
    report("the faulty function is in the first prompt", f"{shown} of {len(bugs)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", type=Path, help="the suite's commits.jsonl")
    parser.add_argument("clones", type=Path, help="a folder with a clone of each library, under its name")
    parser.add_argument("folder", type=Path, help="where the bugs, their tasks and their prompts are written")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.commits, arguments.clones, arguments.folder))
