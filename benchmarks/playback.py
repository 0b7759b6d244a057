"""Checks the evaluators: a set's reference solutions must pass, and empty bodies must fail."""

import argparse
import asyncio
from collections import defaultdict
from pathlib import Path
from typing import cast

from benchmarks.common import fresh_bench, report
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.harness import Harness, Services
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.tasks.code.task import PYTHON, CodeTask
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.loading.records import from_json


async def _status(harness: Harness, reply: str) -> str:
    try:
        # The set's own tests ask nothing of a model.
        return (await harness.judge(Trajectory(answer=harness.extract(reply)), cast(Services, None))).status
    except Fault:
        return "error"


async def main(files: list[str]) -> None:
    print("| Set | Result |\n|---|---|")
    async with fresh_bench() as bench:
        for file in files:
            outcomes = defaultdict(list)
            for task, (_, record) in zip(load_tasks([file]), from_json(Path(file)), strict=True):
                assert isinstance(task, CodeTask)
                if not task.tests:
                    outcomes["no usable test"].append(task.id)
                    continue
                harness = bench.harnesses([task])[0]
                if reference := record.get("canonical_solution") or record.get("code"):
                    outcomes[f"reference: {await _status(harness, reference)}"].append(task.id)
                outcomes[
                    f"empty body: {await _status(harness, '    pass' if task.language in PYTHON else '}')}"
                ].append(task.id)
            usual = ("reference: pass", "empty body: fail")
            counts = (
                f"{name} {len(ids)}" + ("" if name in usual else f" ({', '.join(ids)})")
                for name, ids in outcomes.items()
            )
            report(Path(file).name, "; ".join(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    asyncio.run(main(parser.parse_args().files))
