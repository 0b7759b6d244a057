"""`reflexion runs`."""

import argparse

from reflexion_tui.cli import compare, diffs
from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.opening import get_ready, open_runtime
from reflexion_tui.cli.run import carry_out
from reflexion_tui.cli.terminal import note, output_file, show, show_json
from reflexion_tui.config import Settings
from reflexion_tui.reports.design import design_of
from reflexion_tui.reports.run_views import format_of, provenance
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources
from reflexion_tui.store.runs import Run


async def main(args: argparse.Namespace) -> int:
    async with open_runtime(args) as runtime:
        if args.action == "list":
            _list(runtime, args.json)
            return 0
        run = runtime.runs.get(args.run)
        if args.action == "show":
            _show(runtime, run, args.json)
        elif args.action == "export":
            format = args.format or (
                format_of(args.output) if args.output else "jsonl" if args.json else "csv"
            )
            destination = output_file(args.output, args.overwrite) if args.output else None
            compare.write_export(runtime, run.id, format, destination)
        elif args.action == "apply":
            _note_changed(runtime, run)
            return await diffs.apply_repairs(runtime, run, args)
        else:
            return await _resume(runtime.runs.get(run.parent or run.id), args)
    return 0


def _list(runtime: Runtime, json: bool) -> None:
    for run in runtime.runs.recent():
        if json:
            fields = {
                key: getattr(run, key)
                for key in ("id", "started", "label", "model", "digest", "notebook_version")
            }
            show_json({**fields, "state": runtime.runs.state(run.id), "settings": run.plan["settings"]})
        else:
            show(runtime.runs.describe(run))


def _show(runtime: Runtime, run: Run, json: bool) -> None:
    if not json:
        show(provenance(run), "bold")
    if design_of(run.plan):
        compare.print_results(runtime, run.id, json)
        for arm in () if json else runtime.runs.arms(run.id):
            show(runtime.runs.describe(arm))
        return
    summary = runtime.runs.summary(run.id)
    reporter = Reporter(json, summary.tasks if summary else len(runtime.runs.finished(run.id)))
    for event in runtime.runs.events(run.id):
        reporter.report(event)


def _note_changed(runtime: Runtime, run: Run) -> None:
    """A result belongs to the task that was run, so it is not applied for one that has changed since."""
    sources = Sources.of_plan(run.plan)
    present = {task.id for task in sources.load()}
    for name, outcome in runtime.runs.finished(run.id).items():
        if sources.known and outcome.solved and name not in present:
            note(f"Left out {name}, which has changed or left {sources.label} since run {run.id}.")


async def _resume(run: Run, args: argparse.Namespace) -> int:
    async with open_runtime(args, Settings.parse(run.plan["settings"], f"run {run.id}")) as runtime:
        if design := design_of(run.plan):
            await get_ready(runtime, [task for phase in design.tasks().values() for task in phase], args)
            return await compare.carry_out(runtime, run.id, design, args.json)
        tasks = Sources.of_plan(run.plan).load_to_resume(runtime.runs.completed(run.id))
        await get_ready(runtime, tasks, args)
        status = await carry_out(runtime, run.id, tasks, args.json)
        await diffs.offer_repairs(runtime, run.id, tasks, accepted=False, quiet=args.json)
        return status
