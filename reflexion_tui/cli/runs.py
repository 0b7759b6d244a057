"""`reflexion runs`."""

import argparse

from reflexion_tui.cli import compare, diffs
from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.opening import get_ready, open_runner
from reflexion_tui.cli.run import carry_out
from reflexion_tui.cli.terminal import note, output_file, show, show_json
from reflexion_tui.config import Settings
from reflexion_tui.experiments.design import design_of
from reflexion_tui.experiments.report import format_of, provenance
from reflexion_tui.runner.runner import Runner
from reflexion_tui.runner.sources import Sources
from reflexion_tui.store.runs import Run


async def main(args: argparse.Namespace) -> int:
    async with open_runner(args) as runner:
        if args.action == "list":
            _list(runner, args.json)
            return 0
        run = runner.runs.get(args.run)
        if args.action == "show":
            _show(runner, run, args.json)
        elif args.action == "export":
            format = args.format or (
                format_of(args.output) if args.output else "jsonl" if args.json else "csv"
            )
            destination = output_file(args.output, args.overwrite) if args.output else None
            compare.write_export(runner, run.id, format, destination)
        elif args.action == "apply":
            _note_changed(runner, run)
            return await diffs.apply_repairs(runner, run, args)
        else:
            return await _resume(runner.runs.get(run.parent or run.id), args)
    return 0


def _list(runner: Runner, json: bool) -> None:
    for run in runner.runs.recent():
        if json:
            fields = {
                key: getattr(run, key)
                for key in ("id", "started", "label", "model", "digest", "notebook_version")
            }
            show_json({**fields, "state": runner.runs.state(run.id), "settings": run.plan["settings"]})
        else:
            show(runner.runs.describe(run))


def _show(runner: Runner, run: Run, json: bool) -> None:
    if not json:
        show(provenance(run), "bold")
    if design_of(run.plan):
        compare.print_results(runner, run.id, json)
        for arm in () if json else runner.runs.arms(run.id):
            show(runner.runs.describe(arm))
        return
    summary = runner.runs.summary(run.id)
    reporter = Reporter(json, summary.tasks if summary else len(runner.runs.finished(run.id)))
    for event in runner.runs.events(run.id):
        reporter.report(event)


def _note_changed(runner: Runner, run: Run) -> None:
    """A result belongs to the task that was run, so it is not applied for one that has changed since."""
    sources = Sources.of_plan(run.plan)
    present = {task.id for task in sources.load()}
    for name, outcome in runner.runs.finished(run.id).items():
        if sources.known and outcome.solved and name not in present:
            note(f"Left out {name}, which has changed or left {sources.label} since run {run.id}.")


async def _resume(run: Run, args: argparse.Namespace) -> int:
    async with open_runner(args, Settings.parse(run.plan["settings"], f"run {run.id}")) as runner:
        if design := design_of(run.plan):
            await get_ready(runner, [task for phase in design.tasks().values() for task in phase], args)
            return await compare.carry_out(runner, run.id, design, args.json)
        tasks = Sources.of_plan(run.plan).load_to_resume(runner.runs.completed(run.id))
        await get_ready(runner, tasks, args)
        status = await carry_out(runner, run.id, tasks, args.json)
        await diffs.offer_repairs(runner, run.id, tasks, accepted=False, quiet=args.json)
        return status
