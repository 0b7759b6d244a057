"""Results for a terminal, a spreadsheet, a script or a browser."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line, printable
from reflexion_tui.reports.decision import decide, detail_lines
from reflexion_tui.reports.results import ArmResult, Phase, results
from reflexion_tui.store.runs import Run, Runs
from reflexion_tui.tables.formulas import never_a_formula

_HEADINGS = ("Arm", "Solved", "95% range", "Tokens a solve", "Seconds a solve")
_CURVE_HEADING = "Solved as tokens grow"
LEGEND = (
    "Arm: one way of retrying.",
    "Solved: the tasks that it solved within the tokens allowed.",
    "95% range: where its true share of such tasks probably lies.",
    "Tokens, seconds a solve: all that it spent, divided by the tasks solved.",
)
_CURVE_LEGEND = "Bars: the share solved, as the tokens allowed grow from none to all."
_TASK_FIELDS = ("task", "solved", "trials", "tokens", "seconds", "ended_by", "signal", "answer")
_BARS = "·▁▂▃▄▅▆▇█"
_CURVE_POINTS = 11

Grid = list[Sequence[str]]  # headings, then a row for each arm


def totals(summaries: Sequence[dict[str, Any]]) -> Grid:
    def cells(summary: dict[str, Any]) -> list[str]:
        costs = summary["tokens_per_solved"], summary["seconds_per_solved"]
        return [
            one_line(summary["arm"]) + (f" ({summary['errors']} errors)" if summary["errors"] else ""),
            f"{summary['solved']:g}/{summary['tasks']}",
            "{:.0%}–{:.0%}".format(*summary["interval"]),
            *("–" if cost is None else f"{cost:,}" for cost in costs),
        ]

    return [_HEADINGS, *map(cells, summaries)]


def by_trial(summaries: Sequence[dict[str, Any]]) -> Grid:
    """Empty where each task had only one trial."""
    trials = len(summaries[0]["by_trial"])
    if trials < 2:
        return []
    return [
        ["Solved by the end of", "trial 1", *map(str, range(2, trials + 1))],
        *([one_line(each["arm"]), *(f"{solved:g}" for solved in each["by_trial"])] for each in summaries),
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


def for_terminal(phases: Sequence[Phase], decision: Literal["first", "last", "none"] = "last") -> Group:
    """A terminal shows the end of what is printed, and a pane its start. Half a run decides nothing."""
    parts: list[RenderableType] = []
    for phase in phases:
        summaries = phase.summaries
        parts += [Text(caption(phase), "bold"), _totals_table(phase, summaries), Text()]
        if grid := by_trial(summaries):
            parts += [_table(grid), Text()]
        if findings := [Text(line) for each in summaries for line in remarks(each)]:
            parts += [*findings, Text()]
    parts += [Text(line, "dim") for line in (*LEGEND, _CURVE_LEGEND)]
    for title, lines in details(phases):
        parts += [Text(f"\n{title}", "bold"), *(Padding.indent(Text(line), 2) for line in lines)]
    sentences = decisions(phases) if decision != "none" else []
    if decision == "first":
        return Group(*(Text(f"{line}\n", "bold") for line in sentences), *parts)
    return Group(*parts, *(Text(f"\n{line}", "bold") for line in sentences))


def _totals_table(phase: Phase, summaries: Sequence[dict[str, Any]]) -> Table:
    def bars(arm: ArmResult) -> str:
        shares = arm.curve(phase.budget, _CURVE_POINTS)
        return "".join(_BARS[math.ceil(share * (len(_BARS) - 1))] for share in shares)

    headings, *rows = totals(summaries)
    # On two lines, the headings leave room for the arms' names at 80 columns.
    stacked = [heading.replace(" ", "\n", 1) for heading in headings]
    table = _table(
        [
            [*stacked, _CURVE_HEADING.replace(" tokens", "\ntokens")],
            *([*row, bars(arm)] for row, arm in zip(rows, phase.arms, strict=True)),
        ]
    )
    table.columns[-1].style, table.columns[-1].justify = "cyan", "left"
    return table


def _table(grid: Grid) -> Table:
    """Where room is short, an arm's name wraps and no number is cut."""
    (first, *others), *rows = grid
    table = Table(
        Column(first, overflow="fold"),
        *(Column(heading, justify="right", no_wrap=True) for heading in others),
        box=None,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(Text, row))
    return table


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
        return never_a_formula(printable(cell)) if isinstance(cell, str) else cell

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
        summaries = phase.summaries
        lines += ["", f"## {caption(phase)}", ""]
        for headings, *rows in filter(None, [totals(summaries), by_trial(summaries)]):
            table = [headings, ["---"] * len(headings), *rows]
            lines += [*(f"| {' | '.join(map(plain, row))} |" for row in table), ""]
        lines += [f"- {plain(line)}" for summary in summaries for line in remarks(summary)]
    lines += ["", " ".join(LEGEND)]
    for title, section in details(phases):
        lines += ["", f"### {plain(title)}", "", *(f"- {plain(line)}" for line in section)]
    lines += [f"\n**{plain(line)}**" for line in decisions(phases)]
    return "\n".join(lines) + "\n"


def html_page(template: str, **values: object) -> str:
    import jinja2  # not before the app's first frame

    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    return printable(jinja.get_template(template).render(values))


def _html(run: Run, phases: Sequence[Phase]) -> str:
    helpers = {
        "totals": totals,
        "by_trial": by_trial,
        "caption": caption,
        "remarks": remarks,
        "legend": LEGEND,
        "decisions": decisions,
        "details": details,
    }
    return html_page("run.html.j2", title=run.label, phases=phases, provenance=provenance(run), **helpers)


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
