"""Repository tasks on QuixBugs: an unchanged program must fail, and its fix must pass in every form."""

import argparse
import asyncio
import difflib
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import Parrot, fresh_runtime, play, report
from reflexion_tui.core.events import Judged, TaskFinished
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.repo.edits.outline import outline
from reflexion_tui.tasks.repo.edits.source import Source
from reflexion_tui.tasks.repo.evaluator import RepoTask


def _fixed(old: Source, corrected: Source) -> list[str]:
    """The faulty file with the corrected functions, since the set's two versions differ in their remarks."""
    functions = {each.name: each for each in outline(corrected.lines) if each.kind == "function"}
    lines = list(old.texts)
    for each in reversed(outline(old.lines)):
        if each.kind == "function" and (new := functions[each.name]).code != each.code:
            lines[each.start : each.stop] = corrected.texts[new.start : new.stop]
    return lines


def _block(lines: Sequence[str], language: str = "python") -> str:
    return "\n".join([f"```{language}", *lines, "```"])


def _replies(old: Source, new: Sequence[str]) -> dict[str, str]:
    known = {each.code for each in outline(old.lines)}
    changed = [each for each in outline(Source(old.name, "\n".join(new)).lines) if each.code not in known]
    searches = [
        line
        for group in difflib.SequenceMatcher(None, old.texts, new).get_grouped_opcodes(1)
        for line in (
            *("<<<<<<< SEARCH", *old.texts[group[0][1] : group[-1][2]]),
            *("=======", *new[group[0][3] : group[-1][4]], ">>>>>>> REPLACE"),
        )
    ]
    diff = difflib.unified_diff(old.texts, new, f"a/{old.name}", f"b/{old.name}", lineterm="")
    return {
        "unchanged": _block(old.texts),
        "whole file": _block(new),
        "definition": _block([line for each in changed for line in new[each.start : each.stop]]),
        "search and replace": _block(searches, ""),
        "unified diff": _block(list(diff), "diff"),
    }


async def main(tasks_file: str, corrected: Path) -> None:
    statuses: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    seconds: dict[str, list[float]] = defaultdict(list)
    added: dict[str, int] = defaultdict(int)
    async with fresh_runtime(model="scripted", max_trials=1, learn=False) as runtime:
        for task in load_tasks([tasks_file]):
            assert isinstance(task, RepoTask)
            name = task.files[0]
            old = Source(name, (task.root / name).read_text())
            new = _fixed(old, Source(name, (corrected / Path(name).name).read_text()))
            for form, reply in _replies(old, new).items():
                runtime.models.loaded["scripted"], started = Parrot(reply), time.monotonic()
                async for event in play(runtime, [task]):
                    if isinstance(event, Judged):
                        statuses[form][event.status].append(task.id)
                    elif isinstance(event, TaskFinished):
                        added[form] += event.answer.count("\n+") - event.answer.count("\n+++ ")
                seconds[form].append(time.monotonic() - started)
    print("| Reply | Result |\n|---|---|")
    for form, found in statuses.items():
        usual = "fail" if form == "unchanged" else "pass"
        counts = (
            f"{each} {len(ids)}" + f" ({', '.join(ids)})" * (each != usual) for each, ids in found.items()
        )
        slowest = f"slowest task {max(seconds[form]):.0f} s"
        report(form, f"{'; '.join(counts)}; {added[form]} lines added in all; {slowest}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="the file of repository tasks, each of which names its one program")
    parser.add_argument("corrected", type=Path, help="a folder of corrected programs, under the same names")
    arguments = parser.parse_args()
    asyncio.run(main(arguments.tasks, arguments.corrected))
