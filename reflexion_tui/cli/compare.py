"""`reflexion compare`."""

import argparse
import contextlib

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from reflexion_tui.cli.opening import get_ready, open_runtime, sources_of
from reflexion_tui.cli.terminal import note, output_file, show_json, write_output
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.events import Event, Judged, TaskFinished
from reflexion_tui.core.narration import outcome_line
from reflexion_tui.files import Destination
from reflexion_tui.reports import compare, run_views
from reflexion_tui.reports.compare import Progress
from reflexion_tui.reports.decision import decide
from reflexion_tui.reports.design import Choices, ComparisonForm, Design
from reflexion_tui.reports.results import results
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.sources import Sources


async def main(args: argparse.Namespace) -> int:
    sources = sources_of(args)
    if not (tasks := sources.load()):
        raise BadInput("name the tasks to compare on, such as `reflexion compare example:code`")
    transfer = tuple(args.transfer or ())
    form = ComparisonForm(
        ",".join(args.strategy or ()),
        args.models,
        args.notebooks,
        args.memory,
        args.retry_temperatures,
        args.seeds,
        transfer,
        args.replay,
    )
    choices = Choices.read(form)
    transfer_tasks = Sources(files=transfer, limit=args.limit).load()
    exports = [
        (run_views.format_of(name), output_file(name, args.overwrite))
        for name in dict.fromkeys(args.export or ())
    ]
    async with open_runtime(args) as runtime:
        if choices.models:
            runtime.settings = runtime.settings.but(model=choices.models[0])
        if args.max_tokens and not args.max_trials:
            runtime.settings = runtime.settings.but(max_trials=compare.UNCAPPED_TRIALS)
        await get_ready(runtime, [*tasks, *transfer_tasks], args, choices.models)
        design = Design.of(runtime, sources, choices)
        run = await compare.begin(runtime, design)
        status = await carry_out(runtime, run, design, args.json)
        for format, destination in exports:
            write_export(runtime, run, format, destination)
        return status


async def carry_out(runtime: Runtime, run: int, design: Design, json: bool) -> int:
    """Unsolved tasks are a finding here, so only an error makes the status other than 0."""
    stored, console = runtime.runs.get(run), Console(stderr=True)
    progress = Progress(runtime.runs, run, design)

    def draw() -> None:
        live.update(Group(run_views.for_terminal(results(runtime.runs, stored), "none"), Text(progress.line)))

    with Live(Text(progress.line), console=console, transient=True, redirect_stdout=False) as live:
        async with contextlib.aclosing(compare.carry_out(runtime, run, design)) as events:
            async for leg, event in events:
                if json and isinstance(event, Judged | TaskFinished):
                    place = {"arm": leg.arm.label, "seed": leg.seed, "transfer": leg.transfer}
                    show_json({"event": event.event, **place, **_fields(event, design)})
                if isinstance(event, Judged) and event.status == "error":
                    note(f"reflexion: {event.task}: {event.feedback}")
                if isinstance(event, TaskFinished):
                    progress.advance()
                    if console.is_terminal:
                        progress.draw_if_due(draw)
                    else:
                        note(f"{progress.line}. {leg.label}: {event.task} {outcome_line(event)}")
    summary = runtime.runs.summary(run)
    assert summary
    print_results(runtime, run, json)
    if json:
        show_json(_fields(summary, design))
    return Fault.exit_status if summary.errors else 0


def _fields(event: Event, design: Design) -> dict[str, object]:
    fields = event.model_dump()
    return fields | {"seconds": None} if design.replay and "seconds" in fields else fields


def print_results(runtime: Runtime, run: int, json: bool) -> None:
    phases = results(runtime.runs, runtime.runs.get(run))
    if not json:
        Console().print(run_views.for_terminal(phases))
        return
    for place, phase in enumerate(phases):
        for summary in phase.summaries:
            about_phase = {"transfer": bool(place), "budget": phase.budget, "replayed": phase.replayed}
            show_json({"event": "arm", **about_phase, **summary})
        if decision := decide(phase):
            rivals = {"arm": decision.notebook.label, "rival": decision.rival.label}
            finding = {"outcome": decision.outcome, "sentence": decision.sentence}
            show_json({"event": "decision", **rivals, **finding, "transfer": bool(place)})


def write_export(runtime: Runtime, run: int, format: str, destination: Destination | None) -> None:
    text = run_views.export(runtime.runs, run, format)
    if destination:
        write_output(destination, text)
    else:
        print(text, end="")
