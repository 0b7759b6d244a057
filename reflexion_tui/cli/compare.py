"""`reflexion compare`."""

import argparse
import contextlib
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from reflexion_tui.cli.opening import get_ready, open_bench, sources_of
from reflexion_tui.cli.terminal import note, show_json
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Judged, TaskFinished
from reflexion_tui.core.narration import outcome_line
from reflexion_tui.experiments import compare, report
from reflexion_tui.experiments.design import Choices, Design, items
from reflexion_tui.experiments.progress import Progress
from reflexion_tui.experiments.results import results
from reflexion_tui.files import write_whole
from reflexion_tui.wiring import Bench, Sources


async def main(args: argparse.Namespace) -> int:
    sources = sources_of(args)
    transfer = Sources(files=args.transfer, limit=args.limit).anchored() if args.transfer else None
    if not (tasks := sources.load()):
        raise BadInput("name the tasks to compare on, such as `reflexion compare example:code`")
    choices = Choices(
        ",".join(args.strategy or ()), args.models, args.notebooks, args.memory, args.retry_temperatures
    )
    formats = {path: report.format_of(path) for path in args.export or ()}
    async with open_bench(args) as bench:
        models = items(args.models)
        bench.settings = bench.settings.but(model=models[0]) if models else bench.settings
        if args.max_tokens and not args.max_trials:
            bench.settings = bench.settings.but(max_trials=compare.UNCAPPED_TRIALS)
        await get_ready(bench, [*tasks, *(transfer.load() if transfer else ())], args)
        design = Design.of(bench, sources, choices).but(seeds=args.seeds, transfer=transfer)
        run = await compare.begin(bench, design)
        status = await carry_out(bench, run, design, args.json)
        for path, format in formats.items():
            write_export(bench, run, format, path)
        return status


async def carry_out(bench: Bench, run: int, design: Design, json: bool) -> int:
    """Unsolved tasks are a finding here, so only an error makes the status other than 0."""
    stored, console = bench.runs.get(run), Console(stderr=True)
    progress = Progress(bench.runs, run, design)
    with Live(Text(progress.line), console=console, transient=True, redirect_stdout=False) as live:
        async with contextlib.aclosing(compare.carry_out(bench, run, design)) as events:
            async for leg, event in events:
                if json and isinstance(event, Judged | TaskFinished):
                    show_json(
                        {
                            "event": event.event,
                            "arm": leg.arm.label,
                            "seed": leg.seed,
                            "transfer": leg.transfer,
                            **event.model_dump(),
                        }
                    )
                if isinstance(event, Judged) and event.status == "error":
                    note(f"reflexion: {event.task}: {event.feedback}")
                if isinstance(event, TaskFinished):
                    progress.advance()
                    if console.is_terminal:
                        live.update(
                            Group(report.for_terminal(results(bench.runs, stored)), Text(progress.line))
                        )
                    else:
                        note(f"{progress.line}. {leg.label}: {event.task} {outcome_line(event)}")
    summary = bench.runs.summary(run)
    assert summary
    print_results(bench, run, json)
    if json:
        show_json(summary.model_dump())
    return Fault.exit_status if summary.errors else 0


def print_results(bench: Bench, run: int, json: bool) -> None:
    phases = results(bench.runs, bench.runs.get(run))
    if not json:
        Console().print(report.for_terminal(phases))
    for place, phase in enumerate(phases if json else ()):
        for summary in phase.summaries:
            show_json({"event": "arm", "transfer": bool(place), "budget": phase.budget, **summary})


def write_export(bench: Bench, run: int, format: str, path: str | None) -> None:
    stored = bench.runs.get(run)
    text = report.export(stored, results(bench.runs, stored), format)
    if path:
        write_whole(Path(path), text.encode(errors="replace"))
        note(f"Wrote {path}")
    else:
        print(text, end="")
