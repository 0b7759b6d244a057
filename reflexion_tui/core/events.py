"""The stream that the loop yields, and that the screen, console, store and replay consume."""

from typing import Annotated, Literal

from pydantic import Field

from reflexion_tui.core.model import Message, Role
from reflexion_tui.core.schema import Value
from reflexion_tui.core.trial import Step, Trajectory, Verdict


class InTask(Value):
    task: str
    trial: int = 0


class UsedLesson(Value):
    id: str
    text: str
    why: str


class TaskStarted(InTask):
    event: Literal["task_started"] = "task_started"
    max_trials: int


class TrialStarted(InTask):
    event: Literal["trial_started"] = "trial_started"
    lessons: tuple[UsedLesson, ...]
    examples: tuple[str, ...] = ()
    worked_examples: int = 0  # from the notebook
    seed: int
    temperature: float


class Prompted(InTask):
    event: Literal["prompt"] = "prompt"
    role: Role
    messages: tuple[Message, ...]
    tokens: int
    context: int


class Token(InTask):
    """A piece of a reply. Not stored: `Replied` holds the whole."""

    event: Literal["token"] = "token"
    role: Role
    text: str
    thinking: bool = False
    read: float = 0  # as in `Chunk`


class Replied(InTask):
    event: Literal["reply"] = "reply"
    role: Role
    text: str
    thinking: str = ""
    prompt_tokens: int
    reply_tokens: int
    computed_tokens: int | None = None
    seconds: float


class Stepped(InTask):
    event: Literal["step"] = "step"
    step: Step


class Attempted(InTask):
    event: Literal["attempt"] = "attempt"
    trajectory: Trajectory


class Judged(Verdict, InTask):
    event: Literal["verdict"] = "verdict"
    signal: str
    tokens: int  # spent on the task so far


class LessonWritten(InTask):
    event: Literal["lesson"] = "lesson"
    id: str
    text: str
    scope: str
    saved: bool


class LessonMoved(InTask):
    event: Literal["lesson_moved"] = "lesson_moved"
    id: str
    text: str
    scope: str


class Notice(InTask):
    event: Literal["notice"] = "notice"
    text: str


class Working(InTask):
    """A slow step that is not the model's has begun, such as the user's tests. With no text, it has ended."""

    event: Literal["working"] = "working"
    text: str


Ending = Literal["pass", "trials", "tokens", "seconds", "error"]


class TaskFinished(Value):
    event: Literal["task_finished"] = "task_finished"
    task: str
    solved: bool
    trials: int
    tokens: int
    seconds: float
    ended_by: Ending
    signal: str
    kept_trial: int = 0
    kept_passed: bool = False
    hidden_passed: bool | None = None
    answer: str = ""
    proposal: str = ""  # the id under which the changes that its tools would make are kept
    changes: str = ""  # those changes, as a diff
    teacher_tokens: int = 0  # a part of `tokens`
    taught: bool = False  # it was solved with a lesson that the teacher drafted in this run, for any task


class Summary(Value):
    event: Literal["summary"] = "summary"
    tasks: int
    solved: int
    tokens: int
    seconds: float
    errors: int = 0
    false_passes: int = 0  # kept attempts that passed their signal and failed the hidden tests
    false_fails: int = 0
    graded: int = 0
    halted: bool = False  # a model was lost, and the remaining tasks were not run
    teacher_tasks: int = 0  # those for which the teacher was called
    teacher_tokens: int = 0
    taught: int = 0

    @classmethod
    def of(cls, finished: list[TaskFinished], tasks: int, seconds: float) -> "Summary":
        graded = [task for task in finished if task.hidden_passed is not None]
        return cls(
            tasks=tasks,
            solved=sum(task.solved for task in finished),
            tokens=sum(task.tokens for task in finished),
            seconds=round(seconds, 3),
            errors=sum(task.ended_by == "error" for task in finished),
            false_passes=sum(task.kept_passed and not task.hidden_passed for task in graded),
            false_fails=sum(bool(task.hidden_passed) and not task.kept_passed for task in graded),
            graded=len(graded),
            teacher_tasks=sum(task.teacher_tokens > 0 for task in finished),
            teacher_tokens=sum(task.teacher_tokens for task in finished),
            taught=sum(task.taught for task in finished),
        )


Event = Annotated[
    TaskStarted
    | TrialStarted
    | Prompted
    | Token
    | Replied
    | Stepped
    | Attempted
    | Judged
    | LessonWritten
    | LessonMoved
    | Notice
    | Working
    | TaskFinished
    | Summary,
    Field(discriminator="event"),
]
