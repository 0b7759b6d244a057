"""A job's report for a terminal, a browser or a script."""

from typing import Any

from rich.console import Group
from rich.table import Table
from rich.text import Text

from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.reports.job_report import METHOD_NAMES, Method, Report, RowResult, Score
from reflexion_tui.reports.run_views import html_page

_BY_WORDS = (
    "Answers were compared with your own. F1 is the share of their words that they have in common, and "
    "from half an answer counts as right. A good answer in other words scores low."
)
_BAR_WIDTH = 30
_GOOD, _FEW_ROWS = 0.95, 50


def _headings(report: Report) -> list[str]:
    f1 = [] if report.f1("job") is None else ["F1"]
    return ["How the rows were answered", "Right", "95% interval", *f1, "Tokens a row"]


def _table(report: Report) -> list[list[str]]:
    rows = []
    for method in report.methods:
        score = report.score(method)
        interval = "{:.0%} to {:.0%}".format(*score.interval)
        f1 = [] if report.f1(method) is None else [f"{report.f1(method):.0%}"]
        right, tokens = f"{score.right}/{score.rows}", f"{report.tokens(method):,}"
        rows.append([METHOD_NAMES[method], right, interval, *f1, tokens])
    return rows


def _curve_title(report: Report) -> str:
    return (
        "Right as examples are added "
        f"({'the guess, with no model' if report.predictor.shape.guesses else 'the model'})"
    )


def _mistakes(report: Report) -> list[tuple[str, str]]:
    return [
        (one_line(f"{counted(len(rows), 'row')}: {name}"), mistake_line(report, rows[0]))
        for name, rows in report.mistakes()
    ]


def for_terminal(report: Report, advice_first: bool = False) -> Group:
    """A terminal shows the end of what is printed, and a pane its start."""
    table = Table(*_headings(report), box=None, padding=(0, 2, 0, 0), pad_edge=False)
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
    parts += [Text(), *(Text(one_line(line)) for line in conclusions(report))]
    advice = Text(recommendation(report), "bold")
    return Group(advice, Text(), *parts) if advice_first else Group(*parts, advice)


def as_html(report: Report) -> str:
    return html_page(
        "job.html.j2",
        title=report.predictor.job.name,
        report=report,
        headings=_headings(report),
        table=_table(report),
        curve_title=_curve_title(report),
        mistakes=_mistakes(report),
        conclusions=conclusions(report),
        recommendation=recommendation(report),
    )


def as_events(report: Report) -> list[dict[str, Any]]:
    def fields(score: Score) -> dict[str, Any]:
        return {
            "right": score.right,
            "rows": score.rows,
            "interval": [round(edge, 3) for edge in score.interval],
        }

    methods = [
        {
            "event": "method",
            "method": method,
            **fields(report.score(method)),
            "f1": report.f1(method),
            "tokens": report.tokens(method),
        }
        for method in report.methods
    ]
    summary = {
        "event": "summary",
        "job": report.predictor.job.name,
        **fields(report.score("job")),
        "without_doubtful": fields(report.without_doubtful),
        "curve": [{"examples": size, **fields(score)} for size, score in report.curve],
        "mistakes": [{"mistake": name, "rows": len(rows)} for name, rows in report.mistakes()],
        "conclusions": conclusions(report),
        "recommendation": recommendation(report),
    }
    return [*methods, summary]


def share_of(score: Score) -> str:
    low, high = score.interval
    return f"{score.share:.0%} ({low:.0%} to {high:.0%})"


def mistake_line(report: Report, result: RowResult) -> str:
    shape = report.predictor.shape
    parts = (
        shape.request(result.row.inputs),
        shape.reply_for(result.answered.answer.outputs),
        shape.reply_for(result.row.outputs),
    )
    request, given, right = (shorten(one_line(part), 160) for part in parts)
    return f'"{request}" got {given or "no answer"}, not {right}'


def conclusions(report: Report) -> list[str]:
    score, sure = report.score("job"), report.without_doubtful
    lines = [
        *([_BY_WORDS] if report.is_by_words else []),
        f"{report.predictor.job.name} gets {share_of(score)} of {counted(score.rows, 'unseen row')} right.",
        _compared(report, "The notebook", "job", "empty", "an empty one"),
        _compared(report, "The job", "job", "copy", "copying the nearest example"),
        _compared(report, "The lessons", "lessons", "examples", "examples alone")
        if report.has_lessons
        else "The job has no lessons, so the model sees examples alone.",
    ]
    if 0 < sure.rows < score.rows:
        left = 1 - sure.rows / score.rows
        lines.append(
            f"With the doubtful rows ({left:.0%}) left to a person, {share_of(sure)} of the rest are right."
        )
    return lines


def recommendation(report: Report) -> str:
    score, sure = report.score("job"), report.without_doubtful
    if report.is_by_words:
        advice = "Read its answers before you use them. A `command` or a `rubric` could judge their meaning."
    elif score.share >= _GOOD:
        advice = "Use it, and check a few answers now and then."
    elif sure.share >= 0.9 and sure.rows * 2 >= score.rows:
        advice = "Use it, and review the rows that it marks as doubtful."
    elif score.share >= 0.5:
        advice = "Use it for drafts only, and check every answer."
    else:
        advice = "Do not rely on it yet."
    parts = [advice]
    if len(report.curve) > 1 and report.curve[-1][1].share - report.curve[-2][1].share > 0.03:
        parts.append("It was still improving with more examples, so give it more.")
    if report.lead("lessons", "job").low > 0:
        parts.append("The model does better than the guess here: set ask_model_below = 1 in the job's file.")
    elif "guess" in report.methods and report.tokens("job") and report.score("guess").right > score.right:
        parts.append(
            "The guess alone did as well and costs nothing: consider ask_model_below = 0 in the job's file."
        )
    if score.rows < _FEW_ROWS:
        parts.append("So few rows give only a rough figure; --from measures on a file of others.")
    return " ".join(parts)


def _compared(report: Report, subject: str, method: Method, other: Method, name: str) -> str:
    gap, low, high, *_ = report.lead(method, other)
    finding = (
        "did better than" if low > 0 else "did worse than" if high < 0 else "made no clear difference from"
    )
    unit = "points of F1" if report.is_by_words else "points"
    return f"{subject} {finding} {name}: {gap * 100:+.0f} {unit} ({low * 100:+.0f} to {high * 100:+.0f})."
