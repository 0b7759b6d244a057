"""`reflexion runs`."""

import argparse

from reflexion_tui.cli import compare
from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.opening import get_ready, open_bench
from reflexion_tui.cli.run import carry_out, offer_diffs
from reflexion_tui.cli.terminal import show, show_json
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import BadInput
from reflexion_tui.experiments.design import design_of
from reflexion_tui.experiments.report import format_of, provenance
from reflexion_tui.store.runs import Run
from reflexion_tui.wiring import Bench, Sources


async def main(args: argparse.Namespace) -> int:
    async with open_bench(args) as bench:
        if args.action == "list":
            _list(bench, args.json)
            return 0
        run = bench.runs.get(args.run)
        if args.action == "show":
            _show(bench, run, args.json)
        elif args.action == "export":
            format = args.format or (
                format_of(args.output) if args.output else "jsonl" if args.json else "csv"
            )
            compare.write_export(bench, run.id, format, args.output)
        elif args.action == "apply":
            tasks = Sources(**run.plan.get("sources", {})).load()
            if not offer_diffs(bench, run.id, tasks, accepted=True, quiet=args.json):
                raise BadInput(f"run {run.id} solved no repository task, so it has no diff")
        else:
            return await _resume(bench.runs.get(run.parent or run.id), args)
    return 0


def _list(bench: Bench, json: bool) -> None:
    for run in bench.runs.recent():
        if json:
            fields = {
                key: getattr(run, key)
                for key in ("id", "started", "label", "model", "digest", "notebook_version")
            }
            show_json({**fields, "state": bench.runs.state(run.id), "settings": run.plan["settings"]})
        else:
            show(bench.runs.describe(run))


def _show(bench: Bench, run: Run, json: bool) -> None:
    if not json:
        show(provenance(run), "bold")
    if design_of(run.plan):
        compare.print_results(bench, run.id, json)
        for arm in () if json else bench.runs.arms(run.id):
            show(bench.runs.describe(arm))
        return
    summary = bench.runs.summary(run.id)
    reporter = Reporter(json, summary.tasks if summary else len(bench.runs.finished(run.id)))
    for event in bench.runs.events(run.id):
        reporter.report(event)


async def _resume(run: Run, args: argparse.Namespace) -> int:
    async with open_bench(args, Settings.parse(run.plan["settings"], f"run {run.id}")) as bench:
        tasks, design = Sources(**run.plan["sources"]).load(), design_of(run.plan)
        await get_ready(bench, tasks, args)
        if design:
            return await compare.carry_out(bench, run.id, design, args.json)
        status = await carry_out(bench, run.id, tasks, args.json)
        offer_diffs(bench, run.id, tasks, accepted=False, quiet=args.json)
        return status
