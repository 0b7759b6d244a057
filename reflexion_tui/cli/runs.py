"""`reflexion runs`."""

import argparse

from reflexion_tui.cli import compare
from reflexion_tui.cli.console import Reporter
from reflexion_tui.cli.opening import get_ready, open_runtime
from reflexion_tui.cli.run import carry_out, offer_diffs, passing_diffs, proposing
from reflexion_tui.cli.terminal import attributes, note, output_file, show, show_json
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest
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
            _export(runtime, run, args)
        elif args.action == "apply":
            return await _apply(runtime, run, args)
        else:
            return await _resume(runtime.runs.get(run.parent or run.id), args)
    return 0


def _list(runtime: Runtime, json: bool) -> None:
    for run in runtime.runs.recent():
        if json:
            fields = attributes(run, "id", "started", "label", "model", "digest", "notebook_version")
            show_json({**fields, "state": runtime.runs.state(run.id), "settings": run.plan["settings"]})
        else:
            show(runtime.runs.describe(run))


def _show(runtime: Runtime, run: Run, json: bool) -> None:
    if not json:
        show(provenance(run), "bold")
    if design_of(run.plan):
        compare.print_results(runtime, run.id, json)
        if not json:
            for arm in runtime.runs.arms(run.id):
                show(runtime.runs.describe(arm))
        return
    summary = runtime.runs.summary(run.id)
    reporter = Reporter(json, summary.tasks if summary else len(runtime.runs.finished(run.id)))
    for event in runtime.runs.events(run.id):
        reporter.report(event)


def _export(runtime: Runtime, run: Run, args: argparse.Namespace) -> None:
    if args.output:
        format = args.format or format_of(args.output)
    else:
        format = args.format or ("jsonl" if args.json else "csv")
    compare.write_export(runtime, run.id, format, output_file(args.output, args.overwrite))


async def _apply(runtime: Runtime, run: Run, args: argparse.Namespace) -> int:
    """A result belongs to the task that was run, so it is not applied for one that has changed since."""
    sources = Sources.of_plan(run.plan)
    tasks, finished = sources.load(), runtime.runs.finished(run.id)
    present = {task.id for task in tasks}
    for name, outcome in finished.items():
        if sources.known and outcome.solved and name not in present:
            note(f"Left out {name}, which has changed or left {sources.label} since run {run.id}.")
    known = {*present, *finished}
    if unknown := [name for name in args.tasks if name not in known]:
        names = ", ".join(f"'{name}'" for name in unknown)
        raise BadInput(f"run {run.id} has no task named {names}; {nearest(unknown[0], known)}")
    chosen = [task for task in tasks if not args.tasks or task.id in args.tasks]
    solved = {task.id for task, _ in passing_diffs(runtime, run.id, chosen)}
    solved |= {each.task for each in proposing(runtime, run.id, chosen)}
    if not (solved or args.tasks):
        raise BadInput(f"run {run.id} solved no task that changes anything, so it has no diff")
    if without := [name for name in args.tasks if name not in solved]:
        note(f"reflexion: run {run.id} has no passing diff for {', '.join(without)}")
    await offer_diffs(runtime, run.id, chosen, accepted=True, quiet=args.json)
    return BadInput.exit_status if without else 0


async def _resume(run: Run, args: argparse.Namespace) -> int:
    settings = Settings.parse(run.plan["settings"], f"run {run.id}").but(
        mcp=Workspace.current().settings().mcp
    )
    async with open_runtime(args, settings) as runtime:
        if design := design_of(run.plan):
            await get_ready(runtime, [task for phase in design.tasks().values() for task in phase], args)
            return await compare.carry_out(runtime, run.id, design, args.json)
        tasks = Sources.of_plan(run.plan).load_to_resume(runtime.runs.completed(run.id))
        await get_ready(runtime, tasks, args)
        return await carry_out(runtime, run.id, tasks, args.json, apply=False)
