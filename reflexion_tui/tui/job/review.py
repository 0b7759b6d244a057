"""The review queue: the answers that a file got, the most doubtful first."""

from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.example import Example, Values
from reflexion_tui.core.text import one_line, rounded_down, shorten
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import as_request
from reflexion_tui.tui.activity import guarded
from reflexion_tui.tui.drawing import lines, plain
from reflexion_tui.tui.job import drawing, judging
from reflexion_tui.tui.job.judging import Judging
from reflexion_tui.tui.page import Key, ModelPage
from reflexion_tui.tui.rows import ListRow, Rows, remark
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.stream import Stream

if TYPE_CHECKING:
    from reflexion_tui.runtime.open_job import Waiting

_NONE_YET = "Nothing to review. esc goes back, and there ctrl+f answers a file."
_ALL_DONE = "All reviewed. esc goes back, and there ctrl+f answers the file again with your corrections."


class ReviewScreen(ModelPage):
    TOPIC = "Review"
    BINDINGS: ClassVar[list[BindingType]] = [*judging.BINDINGS, Binding("escape", "back", "Go back")]

    def __init__(self, services: Services, job: Job, rows: "list[Waiting]") -> None:
        super().__init__()
        self.services, self._job = services, job
        self._rows = [self._row(waiting) for waiting in rows]
        self._accepted = self._corrected = 0
        self._rejected: dict[Values, list[Values]] = {}  # by request
        self._queue, self._grounds = Rows("queue"), Stream("grounds")

    def body(self) -> ComposeResult:
        yield self._queue
        yield self._grounds

    def on_mount(self) -> None:
        self._draw()

    def heading(self) -> tuple[Content, Content]:
        doubtful = sum(row.style == "yellow" for row in self._rows)
        sizes = f" · {len(self._rows):,} to go, {doubtful:,} of them doubtful" if self._rows else ""
        return plain(f"Review of {self._job.name}", "bold") + plain(sizes), plain("")

    def status(self) -> str:
        if self.busy or not (self._accepted or self._corrected):
            return super().status()
        return f"{self._accepted} accepted, {self._corrected} corrected"

    def keys(self) -> list[Key]:
        return [*(judging.KEYS if self._rows else []), Key("escape", "stop" if self.busy else "back")]

    @guarded
    async def action_accept(self) -> None:
        waiting, judge = self._to_judge()
        place = self._remove(waiting)  # at once, so that the next key is for the next row
        try:
            await judge.accept(waiting.outputs)
        except Exception:
            self._rows.insert(place, self._row(waiting))
            self._draw(waiting)
            raise
        self._accepted += 1

    @guarded
    async def action_edit(self) -> None:
        waiting, judge = self._to_judge()
        if await judge.edit(waiting.outputs):
            self._note_corrected(waiting)

    @guarded
    async def action_reject(self) -> None:
        waiting, judge = self._to_judge()
        match await judge.reject(waiting.outputs):
            case "again":
                await self._try_again(waiting)
            case "drop":
                self._queue.action_move(1)
            case tuple():
                self._note_corrected(waiting)

    def _note_corrected(self, waiting: "Waiting") -> None:
        self._corrected += 1
        self._remove(waiting)

    async def _try_again(self, waiting: "Waiting") -> None:
        rejected = self._rejected.setdefault(waiting.inputs, [])
        rejected.append(waiting.outputs)
        with self.working("trying again"):
            await self.services.readiness.for_job(self._job)
            job = await self.services.open_job(self._job.name)
            answer = await job.ask_again(waiting.inputs, rejected, lambda _: None)
        if answer.is_error:
            raise Fault(answer.problem)
        other = waiting._replace(outputs=answer.outputs)
        self._rows.insert(self._remove(waiting), self._row(other))
        self._draw(other)

    def _to_judge(self) -> "tuple[Waiting, Judging]":
        self.refuse_if_busy()
        if not (waiting := self._queue.key):
            raise BadInput("there is no row to review; esc goes back")
        return waiting, Judging(self.services, self._job, waiting.inputs)

    def _remove(self, waiting: "Waiting") -> int:
        place = [row.key for row in self._rows].index(waiting)
        del self._rows[place]
        self._draw()
        return place

    def _row(self, waiting: "Waiting") -> ListRow:
        request = as_request(self._job.inputs, waiting.inputs)
        answer = one_line(as_request(self._job.outputs, waiting.outputs))
        text = f"{shorten(one_line(request[:1000]), 48)} → {answer}"
        mark = f"{'?' if waiting.doubtful else ' '} {rounded_down(waiting.confidence):.2f} "
        return ListRow(waiting, text, "yellow" if waiting.doubtful else "", mark)

    def _draw(self, cursor: "Waiting | None" = None) -> None:
        has_begun = self._grounds.display and self._queue.key
        self._queue.show([*self._rows] or [remark(_ALL_DONE if has_begun else _NONE_YET)], cursor)
        self._queue.frame(plain("The most doubtful first"), plain(judging.HINT if self._rows else ""))
        self._grounds.display = bool(self._rows)
        self._moved()
        self.draw_bars()

    @on(Rows.Moved)
    def _moved(self) -> None:
        if waiting := self._queue.key:
            self._draw_grounds(waiting, ())
            self.workers.cancel_group(self, "_find_examples")
            self._find_examples(waiting)

    @guarded
    async def _find_examples(self, waiting: "Waiting") -> None:
        job = await self.services.open_job(self._job.name)
        predictor = await job.predictor()
        nearest = await job.runtime.compute(lambda: predictor.guess(waiting.inputs).shown)
        if waiting == self._queue.key:
            self._draw_grounds(waiting, nearest)

    def _draw_grounds(self, waiting: "Waiting", nearest: tuple[Example, ...]) -> None:
        answer = drawing.outputs(self._job, waiting.outputs) + plain("   ")
        parts = [
            drawing.request(self._job, waiting.inputs, unfolded=True),
            answer + drawing.confidence(waiting.confidence, waiting.doubtful),
        ]
        if nearest:
            parts += [plain("The nearest examples:", "dim"), *drawing.examples(self._job, nearest)]
        self._grounds.show(lines(parts), anew=True)
