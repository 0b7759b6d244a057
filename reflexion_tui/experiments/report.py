"""Results for a terminal, a spreadsheet, a script or a browser."""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line, printable
from reflexion_tui.experiments.decision import decide, detail_lines
from reflexion_tui.experiments.results import Phase, results
from reflexion_tui.files import write_whole
from reflexion_tui.store.runs import Run, Runs

HEADINGS = ("Arm", "Solved", "95%", "By trial", "Tokens a solve", "Seconds a solve")
LEGEND = (
    "An arm is one way of retrying. Solved counts the tasks that it solved within the tokens allowed.",
    "95% is the range in which its true share of such tasks probably lies.",
    "By trial counts the tasks solved within so many trials: 2:5 means five within two.",
    "Tokens and seconds a solve divide all that the arm spent by the tasks that it solved.",
)
_CURVE_LEGEND = "The bars show the share solved as the tokens allowed grow from none to all."
_TASK_FIELDS = ("task", "solved", "trials", "tokens", "seconds", "ended_by", "signal", "answer")
_BARS = " ▁▂▃▄▅▆▇█"


def cells(summary: dict[str, Any]) -> list[str]:
    return [
        one_line(summary["arm"]) + (f" ({summary['errors']} errors)" if summary["errors"] else ""),
        f"{summary['solved']:g}/{summary['tasks']}",
        "{:.0%}–{:.0%}".format(*summary["interval"]),
        " ".join(f"{trial}:{solved:g}" for trial, solved in enumerate(summary["by_trial"], 1)),
        *(
            "–" if summary[key] is None else f"{summary[key]:,}"
            for key in ("tokens_per_solved", "seconds_per_solved")
        ),
    ]


def caption(phase: Phase) -> str:
    replayed = "; stored replies were reused, so no seconds" if phase.replayed else ""
    return f"{phase.title} (up to {phase.budget:,} tokens a task{replayed})"


def remarks(summary: dict[str, Any]) -> list[str]:
    lists = (
        f"{key.title()}: {', '.join(summary[key][:20])}{', …' * (len(summary[key]) > 20)}."
        for key in ("won", "lost")
        if summary.get(key)
    )
    return [one_line(" ".join([summary["sentence"], *lists]))] if "sentence" in summary else []


def for_terminal(phases: Sequence[Phase]) -> Group:
    parts: list[Table | Text] = []
    for phase in phases:
        table, summaries = (
            Table(*HEADINGS, "Solved as tokens grow", box=None, padding=(0, 1, 0, 0)),
            phase.summaries,
        )
        for arm, summary in zip(phase.arms, summaries, strict=True):
            curve = "".join(_BARS[round(share * (len(_BARS) - 1))] for share in arm.curve(phase.budget, 14))
            table.add_row(*map(Text, cells(summary)), Text(curve, "cyan", no_wrap=True))
        parts += [
            Text(caption(phase), "bold"),
            table,
            *(Text(line) for each in summaries for line in remarks(each)),
            Text(),
        ]
    parts += [Text(" ".join([*LEGEND, _CURVE_LEGEND]), "dim")]
    for title, lines in details(phases):
        parts += [Text(f"\n{title}", "bold"), *(Text(f"  {line}") for line in lines)]
    parts += [Text(f"\n{line}", "bold") for line in decisions(phases)]
    return Group(*parts)


def decisions(phases: Sequence[Phase]) -> list[str]:
    found = [(phase, decision) for phase in phases if (decision := decide(phase))]
    return [f"{phase.title}: " * (len(phases) > 1) + decision.sentence for phase, decision in found]


def details(phases: Sequence[Phase]) -> list[tuple[str, list[str]]]:
    """Of the last phase, since transfer is where a notebook matters most."""
    decision = decide(phases[-1])
    return detail_lines(decision) if decision else []


def _task_rows(phases: Sequence[Phase]) -> list[dict[str, Any]]:
    return [
        {
            "phase": "transfer" if place else "main",
            "arm": arm.label,
            "seed": seed,
            **{key: getattr(task, key) for key in _TASK_FIELDS},
            **({"seconds": None} if phase.replayed else {}),
        }
        for place, phase in enumerate(phases)
        for arm in phase.arms
        for seed, task in arm.outcomes
    ]


def _csv(run: Run, phases: Sequence[Phase]) -> str:
    def inert(cell: object) -> object:
        """A spreadsheet would take these openings for a formula."""
        return re.sub(r"\A(?=\s*[=+@-]|\t)", "'", printable(cell)) if isinstance(cell, str) else cell

    writer = csv.writer(text := io.StringIO())
    writer.writerow(["phase", "arm", "seed", *_TASK_FIELDS])
    writer.writerows(map(inert, row.values()) for row in _task_rows(phases))
    return text.getvalue()


def _jsonl(run: Run, phases: Sequence[Phase]) -> str:
    return "".join(json.dumps({"run": run.id, **row}) + "\n" for row in _task_rows(phases))


def provenance(run: Run) -> str:
    seed = run.plan["settings"]["seed"]
    return one_line(
        f"Run {run.id}, {run.started}. Model {run.model} ({run.digest or 'no digest'}), seed {seed}, "
        f"notebook {run.notebook_version}."
    )


def _markdown(run: Run, phases: Sequence[Phase]) -> str:
    def plain(text: str) -> str:
        return (
            re.sub(r"[\\`*_\[\]|#~]", r"\\\g<0>", one_line(text)).replace("&", "&amp;").replace("<", "&lt;")
        )

    lines = [f"# {plain(run.label)}", "", plain(provenance(run))]
    for phase in phases:
        rows = [HEADINGS, ["---"] * len(HEADINGS), *map(cells, phase.summaries)]
        lines += ["", f"## {caption(phase)}", "", *(f"| {' | '.join(map(plain, row))} |" for row in rows), ""]
        lines += [f"- {plain(line)}" for summary in phase.summaries for line in remarks(summary)]
    lines += ["", " ".join(LEGEND)]
    for title, section in details(phases):
        lines += ["", f"### {plain(title)}", "", *(f"- {plain(line)}" for line in section)]
    lines += [f"\n**{plain(line)}**" for line in decisions(phases)]
    return "\n".join(lines) + "\n"


def _html(run: Run, phases: Sequence[Phase]) -> str:
    import jinja2  # not before the app's first frame

    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    helpers = {
        "cells": cells,
        "caption": caption,
        "remarks": remarks,
        "headings": HEADINGS,
        "legend": LEGEND,
        "decisions": decisions,
        "details": details,
    }
    return printable(
        jinja.get_template("report.html.j2").render(
            run=run, phases=phases, provenance=provenance(run), **helpers
        )
    )


_FORMATS: dict[str, Callable[[Run, Sequence[Phase]], str]] = {
    "csv": _csv,
    "jsonl": _jsonl,
    "md": _markdown,
    "html": _html,
}


def format_of(path: str) -> str:
    if (name := Path(path).suffix.lower().removeprefix(".")) not in _FORMATS:
        raise BadInput(f"{path} names no format; end it with .{', .'.join(_FORMATS)}")
    return name


def export(runs: Runs, run: int, format: str) -> str:
    stored = runs.get(run)
    return _FORMATS[format](stored, results(runs, stored))


def write_export(runs: Runs, run: int, path: Path, format: str | None = None) -> None:
    write_whole(path, export(runs, run, format or format_of(str(path))).encode(errors="replace"))
