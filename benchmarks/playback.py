"""Checks the evaluators: a set's reference solutions must pass, and empty bodies must fail."""

import argparse
import asyncio
from collections import defaultdict
from pathlib import Path
from typing import cast

from benchmarks.common import fresh_runtime, report
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.tasks.code.task import PYTHON, CodeTask
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.loading.records import from_json


async def _status(evaluator: Evaluator, reply: str) -> str:
    try:
        # The set's own tests ask nothing of a model.
        return (
            await evaluator.evaluate(Trajectory(answer=evaluator.extract(reply)), cast(Services, None))
        ).status
    except Fault:
        return "error"


async def main(files: list[str]) -> None:
    print("| Set | Result |\n|---|---|")
    async with fresh_runtime() as runtime:
        for file in files:
            outcomes = defaultdict(list)
            for task, (_, record) in zip(load_tasks([file]), from_json(Path(file)), strict=True):
                assert isinstance(task, CodeTask)
                if not task.tests:
                    outcomes["no usable test"].append(task.id)
                    continue
                evaluator = runtime.evaluators([task])[0]
                if reference := record.get("canonical_solution") or record.get("code"):
                    outcomes[f"reference: {await _status(evaluator, reference)}"].append(task.id)
                outcomes[
                    f"empty body: {await _status(evaluator, '    pass' if task.language in PYTHON else '}')}"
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
