"""A job, and what `learn` found, in plain sentences."""

from reflexion_tui.core.text import counted
from reflexion_tui.jobs.intake import Intake
from reflexion_tui.jobs.predictor import Predictor
from reflexion_tui.runtime.file_answers import FileScore
from reflexion_tui.runtime.practice import Practice, TestedDraft

SHAPE_NAMES = {
    "tools": "calls of its tools",
    "label": "a label",
    "labels": "any number of labels",
    "fields": "fields",
    "value": "a converted value",
    "sql": "SQL",
    "text": "free text",
}
_MOST_REMARKS = 10


def job_line(predictor: Predictor, lessons: int) -> str:
    job = predictor.job
    sizes = f"{counted(len(predictor.examples), 'example')}, {counted(lessons, 'lesson')}"
    return (
        f"{job.name}: {', '.join(job.inputs)} → {', '.join(job.outputs)} "
        f"({SHAPE_NAMES[job.shape or 'text']}); {sizes}"
    )


def intake_lines(intake: Intake) -> list[str]:
    job = intake.job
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
    if intake.too_long:
        lines.append(
            f"Left out {counted(intake.too_long, 'long row')}, of which a prompt could show only a part. "
            "The shortest ones teach the style, and `reflexion jobs report` measures on the others too."
        )
    if crowded_out := intake.left_out - intake.too_long:
        lines.append(
            f"Left out {counted(crowded_out, 'row')}, for which the job has no room. "
            f"To keep more, raise max_examples in {intake.path} and learn again."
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


def score_lines(score: FileScore | None) -> list[str]:
    if not score:
        return []
    lines = []
    if score.rows:
        f1 = "" if score.f1 is None else f", and F1 is {score.f1:.0%}"
        lines.append(
            f"Against the file's own answers, {score.right:,} of {score.rows:,} are right{f1}. "
            f"Of the {score.sure:,} that are not doubtful, {score.sure_and_right:,} are right."
        )
    if score.known:
        lines.append(f"The score leaves out {counted(score.known, 'row')} that the notebook has already.")
    return lines


def when_the_model_is_asked(threshold: float) -> str:
    if not threshold:
        return "The model is asked only where there is no guess, or where one of your lessons applies."
    if threshold >= 1:
        return "The model answers every new request."
    return f"The model is asked where the guess scores below {threshold:.2f}."
