"""Where a job's requests are typed, and where its answers appear."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message

from reflexion_tui.core.example import Values
from reflexion_tui.jobs.definition import Job
from reflexion_tui.tui.board import Board, TaskView, TrialView
from reflexion_tui.tui.drawing import lines, phase, plain, steps
from reflexion_tui.tui.forms import NEW_LINE, TextBox
from reflexion_tui.tui.job import drawing, judging
from reflexion_tui.tui.stream import Stream

if TYPE_CHECKING:
    from reflexion_tui.runtime.answering import JobAnswer

_MOST_KEPT = 200


@dataclass
class Exchange:
    job: Job
    inputs: Values
    answer: "JobAnswer | None" = None
    rejected: list[Values] = field(default_factory=list)
    board: Board = field(default_factory=Board)  # the model's work on it
    is_being_saved: bool = False

    @property
    def task(self) -> TaskView:
        return self.board.tasks.get(self.job.name) or TaskView()

    @property
    def trial(self) -> TrialView:
        return self.task.trials[self.task.latest]


class AnswersPane(Stream):
    """The answer that awaits the operator, under what came before."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *judging.BINDINGS,
        Binding("enter", "screen.ask_another", "Leave the answer, and ask another"),
        Binding("v", "screen.prompt", "View the exact prompt"),
        Binding("z", "unfold", "Unfold a long request, or long results of calls"),
    ]

    def __init__(self) -> None:
        super().__init__("answers")
        self.exchange: Exchange | None = None
        self._past: list[Content] = []
        self._unfolded = False

    def note(self, *paragraphs: Content) -> None:
        self._past = [*self._past[-_MOST_KEPT:], lines([*paragraphs, plain("")])]
        self.draw(anew=True)

    def begin(self, exchange: Exchange) -> None:
        if self.exchange:
            self.end(self.exchange, "not applied" if self.exchange.job.tools else "")
        self.exchange, self._unfolded = exchange, False
        self.draw(anew=True)

    def end(self, exchange: Exchange, outcome: str, right: Values | None = None) -> None:
        if exchange is self.exchange:
            self.exchange = None
        parts = [drawing.request(exchange.job, exchange.inputs)]
        if exchange.job.tools:
            parts += drawing.last_calls(exchange.answer.steps if exchange.answer else exchange.trial.steps)
        elif shown := right or (exchange.answer and exchange.answer.outputs):
            parts.append(drawing.outputs(exchange.job, shown))
        style = "$text-success" if outcome.startswith("✓") else "dim"
        self.note(lines(parts) + plain(f"   {outcome}", style))

    def draw(self, anew: bool = False) -> None:
        exchange = self.exchange
        texts = [*self._past, self._open(exchange)] if exchange else self._past
        self.grows = bool(exchange and not exchange.answer)
        self.frame(plain("Answers"), plain(judging.HINT if exchange and exchange.answer else ""))
        self.show(*texts, anew=anew)

    def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self.draw()

    def _open(self, exchange: Exchange) -> Content:
        request = drawing.request(exchange.job, exchange.inputs, self._unfolded)
        if exchange.answer:
            return lines([request, drawing.answer(exchange.job, exchange.answer, self._unfolded)])
        writing = plain("→ ", "dim") + plain(f"{exchange.trial.said.get('actor', '')}▌")
        calls = steps(exchange.trial.steps, self._unfolded)
        return lines([request, *calls, writing, *phase(exchange.task)])


class RequestBoxes(VerticalScroll, can_focus=False):
    """A box for each of the job's inputs."""

    class Submitted(Message):
        pass

    def __init__(self, job_name: str) -> None:
        self.boxes = [TextBox()]
        super().__init__(*self.boxes, id="request")
        self._job_name = job_name
        self.fit([""])

    def fit(self, inputs: Sequence[str]) -> None:
        """A job's inputs can change, as when it learns from its first file."""
        while len(self.boxes) > len(inputs):
            self.boxes.pop().remove()
        while len(self.boxes) < len(inputs):
            self.boxes.append(TextBox())
            self.mount(self.boxes[-1])
        for box, name in zip(self.boxes, inputs, strict=True):
            box.border_title = plain(f"Ask {self._job_name}" + (f": {name}" if len(inputs) > 1 else ""))
            box.border_subtitle = f"enter {'asks' if box is self.boxes[-1] else 'goes on'} · {NEW_LINE}"

    @property
    def typed(self) -> Values:
        return tuple(box.text for box in self.boxes)

    def fill(self, texts: Sequence[str]) -> None:
        for box, text in zip(self.boxes, texts, strict=False):
            box.text = text
            box.move_cursor(box.document.end)

    def clear(self) -> None:
        self.fill([""] * len(self.boxes))

    @on(TextBox.Submitted)
    def _entered(self, event: TextBox.Submitted) -> None:
        if event.box is not self.boxes[-1]:
            self.screen.focus_next()
        elif any(text.strip() for text in self.typed):
            self.post_message(self.Submitted())
