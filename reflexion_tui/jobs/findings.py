"""A job's report, and what `learn` found, in plain sentences."""

from reflexion_tui.core.text import counted, one_line, shorten
from reflexion_tui.jobs.intake import Intake
from reflexion_tui.jobs.knowledge import Knowledge
from reflexion_tui.jobs.practice import Practice, TestedDraft
from reflexion_tui.jobs.report import Method, Report, RowResult, Score

SHAPE_NAMES = {"label": "a label", "fields": "fields", "sql": "SQL", "text": "free text"}
WORDS_ONLY = (
    "Examples are being matched by their words alone. `reflexion models pull minilm` (24 MB) "
    "matches them by meaning, which is more often right."
)
_GOOD, _FEW_ROWS = 0.95, 50
_MOST_REMARKS = 10


def share_of(score: Score) -> str:
    low, high = score.interval
    return f"{score.share:.0%} ({low:.0%} to {high:.0%})"


def job_line(knowledge: Knowledge) -> str:
    job = knowledge.job
    sizes = f"{counted(len(knowledge.examples), 'example')}, {counted(len(knowledge.lessons), 'lesson')}"
    return (
        f"{job.name}: {', '.join(job.inputs)} → {', '.join(job.outputs)} "
        f"({SHAPE_NAMES[job.shape or 'text']}); {sizes}"
    )


def intake_lines(intake: Intake) -> list[str]:
    job = intake.job.knowledge().job
    lines = [
        f"{job.name} answers with {SHAPE_NAMES[job.shape or 'text']}, and is ready to ask. It has "
        f"{counted(intake.examples, 'example')} in the notebook, {intake.added:,} of them new."
    ]
    if intake.relabelled:
        lines.append(f"{counted(intake.relabelled, 'example')} from earlier rows took the new rows' answers.")
    if intake.unanswered:
        lines.append(f"Passed over {counted(intake.unanswered, 'row')} with no request or no answer yet.")
    if intake.deleted:
        lines.append(
            f"Passed over {counted(intake.deleted, 'row')} that you deleted from the notebook. "
            "`reflexion correct --input` teaches such a request again."
        )
    if intake.left_out:
        lines.append(
            f"Left out {counted(intake.left_out, 'row')}, for which the job has no room. "
            f"To keep more, raise max_examples in {intake.job.jobs.files.path(job.name)} and learn again."
        )
    return [*lines, *intake.notices]


def remark_lines(intake: Intake, where_the_rest_are: str = "") -> list[str]:
    """On the rows that the operator should look at."""
    lines = []
    for title, remarks in (
        ("These rows contradict each other:", intake.contradictions),
        ("These rows were left out:", intake.unusable),
    ):
        if remarks:
            lines += [title, *(f"  {remark}" for remark in remarks[:_MOST_REMARKS])]
        if len(remarks) > _MOST_REMARKS:
            lines.append(f"  … and {len(remarks) - _MOST_REMARKS:,} more{where_the_rest_are}.")
    return lines


def draft_line(draft: TestedDraft) -> str:
    outcome = f"cured {draft.won} and spoiled {draft.lost} of {counted(draft.tested, 'other row')}"
    return f"{'Kept a lesson' if draft.kept else 'Dropped a draft'}, which {outcome}: {draft.text}"


def practice_lines(practice: Practice) -> list[str]:
    lines = []
    if practice.guessed_right:
        lines.append(
            "With each row's own answer hidden, a guess from the other rows "
            f"got {practice.guessed_right} of {practice.rows} right."
        )
    if practice.asked and practice.guessed_right:
        lines.append(
            f"Of the {practice.asked} most doubtful, the model got "
            f"{practice.model_right} right and the guess "
            f"{practice.guessed_right_of_asked}."
        )
    elif practice.asked:
        lines.append(
            "With each row's own answer hidden, the model got "
            f"{practice.model_right} of {practice.asked} right."
        )
    lines += map(draft_line, practice.drafts)
    if practice.ask_model_below is not None:
        lines.append(when_the_model_is_asked(practice.ask_model_below))
    if practice.out_of_time:
        lines.append("The time ran out. The same command goes on from here.")
    return lines


def when_the_model_is_asked(threshold: float) -> str:
    if not threshold:
        return "The model is asked only where there is no guess, or where one of your lessons applies."
    if threshold >= 1:
        return "The model answers every new request."
    return f"The model is asked where the guess scores below {threshold:.2f}."


def mistake_line(report: Report, result: RowResult) -> str:
    shape = report.knowledge.shape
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
        f"{report.knowledge.job.name} gets {share_of(score)} of {counted(score.rows, 'unseen row')} right.",
        _compared(report, "The notebook", "job", "empty", "an empty one"),
        _compared(report, "The job", "job", "copy", "copying the nearest example"),
        _compared(report, "The lessons", "lessons", "examples", "examples alone")
        if report.knowledge.lessons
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
    if score.share >= _GOOD:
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
    if report.lead("lessons", "job")[0] > 0:
        parts.append("The model does better than the guess here: set ask_model_below = 1 in the job's file.")
    elif "guess" in report.methods and report.tokens("job") and report.score("guess").right > score.right:
        parts.append(
            "The guess alone did as well and costs nothing: consider ask_model_below = 0 in the job's file."
        )
    if score.rows < _FEW_ROWS:
        parts.append("So few rows give only a rough figure; --from measures on a file of others.")
    return " ".join(parts)


def _compared(report: Report, subject: str, method: Method, other: Method, name: str) -> str:
    low, high = report.lead(method, other)
    gap = report.score(method).share - report.score(other).share
    finding = (
        "did better than" if low > 0 else "did worse than" if high < 0 else "made no clear difference from"
    )
    return f"{subject} {finding} {name}: {gap * 100:+.0f} points ({low * 100:+.0f} to {high * 100:+.0f})."
