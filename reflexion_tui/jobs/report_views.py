"""A job's report for a terminal, a browser or a script."""

from pathlib import Path
from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from reflexion_tui.core.text import counted, one_line, printable
from reflexion_tui.jobs.findings import conclusions, mistake_line, recommendation
from reflexion_tui.jobs.report import METHOD_NAMES, Report, Score

_HEADINGS = ("How the rows were answered", "Right", "95% interval", "Tokens a row")
_BAR_WIDTH = 30


def _table(report: Report) -> list[list[str]]:
    rows = []
    for method in report.methods:
        score = report.score(method)
        interval = "{:.0%} to {:.0%}".format(*score.interval)
        rows.append(
            [METHOD_NAMES[method], f"{score.right}/{score.rows}", interval, f"{report.tokens(method):,}"]
        )
    return rows


def _curve_title(report: Report) -> str:
    return (
        "Right as examples are added "
        f"({'the guess, with no model' if report.knowledge.shape.guesses else 'the model'})"
    )


def _mistakes(report: Report) -> list[tuple[str, str]]:
    return [
        (one_line(f"{counted(len(rows), 'row')}: {name}"), mistake_line(report, rows[0]))
        for name, rows in report.mistakes()
    ]


def for_terminal(report: Report) -> Group:
    table = Table(*_HEADINGS, box=None, padding=(0, 2, 0, 0), pad_edge=False)
    for row in _table(report):
        table.add_row(*map(Text, row))
    parts: list[Table | Text] = [table, Text(f"\n{_curve_title(report)}", "bold")]
    for size, score in report.curve:
        bar = Text("█" * round(score.share * _BAR_WIDTH), "cyan")
        parts.append(Text.assemble(f"{size:6,} ", bar, f" {score.share:.0%}"))
    if mistakes := _mistakes(report):
        parts.append(Text("\nThe commonest mistakes", "bold"))
    for title, sample in mistakes:
        parts += [Text(title), Text(f"  {sample}", "dim")]
    lines = (Text(one_line(line)) for line in conclusions(report))
    return Group(*parts, Text(), *lines, Text(recommendation(report), "bold"))


def as_html(report: Report) -> str:
    import jinja2  # not before the app's first frame

    jinja = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = jinja.get_template("report.html.j2").render(
        report=report,
        headings=_HEADINGS,
        table=_table(report),
        curve_title=_curve_title(report),
        mistakes=_mistakes(report),
        conclusions=conclusions(report),
        recommendation=recommendation(report),
    )
    return printable(page)


def as_events(report: Report) -> list[dict[str, Any]]:
    def fields(score: Score) -> dict[str, Any]:
        return {
            "right": score.right,
            "rows": score.rows,
            "interval": [round(edge, 3) for edge in score.interval],
        }

    methods = [
        {"event": "method", "method": method, **fields(report.score(method)), "tokens": report.tokens(method)}
        for method in report.methods
    ]
    summary = {
        "event": "summary",
        "job": report.knowledge.job.name,
        **fields(report.score("job")),
        "without_doubtful": fields(report.without_doubtful),
        "curve": [{"examples": size, **fields(score)} for size, score in report.curve],
        "mistakes": [{"mistake": name, "rows": len(rows)} for name, rows in report.mistakes()],
        "conclusions": conclusions(report),
        "recommendation": recommendation(report),
    }
    return [*methods, summary]
