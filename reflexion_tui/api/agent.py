"""An open workspace for a Python program, with its model kept loaded."""

import contextlib
import os
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar, get_args

from anyio.from_thread import start_blocking_portal

from reflexion_tui.api.solving import Result, open_runtime, overridden, solve_with, task_of
from reflexion_tui.backends import embedding
from reflexion_tui.consent import may_download
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.example import Example
from reflexion_tui.jobs.blanks import Blank
from reflexion_tui.jobs.teaching import (
    Teaching,
    from_mappings,
    from_table,
    split_names,
    table_path,
)
from reflexion_tui.jobs.values import Given, as_answer, read_values
from reflexion_tui.runtime.findings import intake_lines
from reflexion_tui.runtime.open_job import OpenJob
from reflexion_tui.runtime.practice import DEFAULT_SECONDS, practise
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.teaching import start, teach
from reflexion_tui.runtime.tool_job import accept

T = TypeVar("T")
Rows = Iterable[Mapping[str, object]] | str | os.PathLike[str]


@dataclass(frozen=True)
class Answer:
    answer: str  # as `reflexion ask` prints it: the output alone, or JSON if there are several
    outputs: dict[str, str]
    confidence: float
    doubtful: bool
    problem: str  # the job's check that the answer still fails, if any
    examples: tuple[dict[str, str], ...]  # that it rests on, nearest first
    lessons: tuple[str, ...]
    doubt: str = ""  # why it is doubtful, if it is
    id: str = field(default="", compare=False)  # by which `correct` finds it
    # Of a job with tools, whose `answer` is the program.
    calls: tuple[tuple[str, str], ...] = ()  # each with its result
    printed: str = ""
    changes: str = ""  # as a diff; none is made until `apply`
    proposal: str = field(default="", compare=False)


@dataclass(frozen=True)
class Learned:
    shape: str
    examples: int  # in the notebook now
    lessons: tuple[str, ...]  # newly kept
    contradictions: tuple[str, ...]
    notices: tuple[str, ...] = ()  # on rows that were passed over, and on how blanks and spellings were read


class Agent:
    """Use it in a `with` block, or call `close`. Threads may share it. Keywords are reflexion.toml's keys."""

    def __init__(self, workspace: str | os.PathLike[str] = ".", **settings: object) -> None:
        async def opened() -> Runtime:
            return open_runtime(workspace, settings, "Agent()")

        # All work is done in one thread of its own, so the caller may have an event loop already.
        with contextlib.ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal())
            self._runtime = self._portal.call(opened)
            stack.callback(self._portal.call, self._runtime.aclose)
            self._until_closed: contextlib.ExitStack | None = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        stack, self._until_closed = self._until_closed, None
        if stack:
            stack.close()

    def learn(
        self,
        job: str,
        rows: Rows = (),
        *,
        input: str | Sequence[str] = (),
        output: str | Sequence[str] = (),
        instruction: str | None = None,
        database: str | os.PathLike[str] | None = None,
        shape: str | None = None,
        tools: str | Sequence[str] = (),
        folder: str | os.PathLike[str] | None = None,
        blank: Blank | None = None,
        max_seconds: float = DEFAULT_SECONDS,
    ) -> Learned:
        """`rows` are dicts, or the path of a table. With none, this only starts the job."""
        if blank not in (None, *get_args(Blank)):
            raise BadInput(f"blank is {blank!r}; give 'answer' or 'skip'")
        teaching = Teaching(
            job,
            _names(input),
            _names(output),
            instruction,
            os.fspath(database) if database else None,
            shape,
            _names(tools),
            os.fspath(folder) if folder else None,
        )
        return self._run(lambda: self._learn(teaching, rows, blank, max_seconds))

    def ask(self, job: str, request: Given) -> Answer:
        """A job with several inputs takes a dict."""
        return self._run(lambda: self._ask(job, request))

    def apply(self, answer: Answer) -> None:
        """Makes the changes that a job with tools has proposed, once."""
        if not answer.proposal:
            raise BadInput(f"this answer proposes nothing. {answer.problem}".strip())
        self._run(lambda: accept(self._runtime, answer.proposal))

    def correct(
        self, job: str, request: Given | None = None, answer: Given | None = None, *, id: str | None = None
    ) -> None:
        """Name the request, or the `id` of its answer. Of several outputs, one that is left out stays."""
        if answer is None or (request is None) == (id is None):
            raise BadInput(
                "correct() takes the right `answer`, and either the `request` or the wrong one's `id`"
            )

        async def keep() -> None:
            opened = OpenJob(self._runtime, job)
            if request is None:
                asked = opened.answered(str(id))
            else:
                asked = Example(read_values(opened.definition.inputs, request), ())
            await opened.correct(asked.inputs, await opened.read_correction(asked, answer))

        self._run(keep)

    def solve(
        self,
        prompt: str,
        evaluator: Callable[[str], object],
        *,
        id: str | None = None,
        tags: Sequence[str] = (),
        **settings: object,
    ) -> Result:
        """As `solve`. The settings hold for this call alone."""
        runtime = self._runtime
        if fixed := settings.keys() & {"notebook", "sandbox", "engine"}:
            raise BadInput(f"{min(fixed)} cannot change while the agent is open; give it to Agent()")
        variant = runtime.variant(overridden(runtime.settings, settings, "solve()"))
        return self._run(lambda: solve_with(variant, task_of(prompt, id, tags), evaluator))

    def _run(self, work: Callable[[], Awaitable[T]]) -> T:
        if not self._until_closed:
            raise BadInput("this agent is closed; open another")
        future = self._portal.start_task_soon(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after a Ctrl-C, the work must not go on unseen

    async def _learn(self, teaching: Teaching, rows: Rows, blank: Blank | None, seconds: float) -> Learned:
        jobs = self._runtime.jobs
        if isinstance(rows, str | os.PathLike):
            material = from_table(jobs, teaching, table_path(os.fspath(rows)))
        else:
            material = from_mappings(jobs, teaching, rows)
        contradictions: list[str] = []
        notices: list[str] = []
        if isinstance(rows, Sequence) and not rows:
            await start(self._runtime, teaching)
        else:
            if not material.job.tools:
                await _get_embedder_ready()
            intake = await teach(self._runtime, material, blank)
            contradictions, notices = intake.contradictions, [*intake_lines(intake)[1:], *intake.unusable]
        opened = OpenJob(self._runtime, teaching.name)
        kept = tuple(draft.text for draft in (await practise(opened, seconds)).drafts if draft.kept)
        predictor = await opened.predictor()
        return Learned(
            str(predictor.job.shape), len(predictor.examples), kept, tuple(contradictions), tuple(notices)
        )

    async def _ask(self, name: str, request: Given) -> Answer:
        opened = OpenJob(self._runtime, name)
        job = opened.definition
        for text in opened.notices():
            warnings.warn(text, stacklevel=1)
        found = await opened.ask(read_values(job.inputs, request))
        if found.is_error:
            raise Fault(found.problem)
        return Answer(
            as_answer(job.outputs, found.outputs),
            dict(zip(job.outputs, found.outputs, strict=True)),
            found.confidence,
            found.doubtful,
            found.problem,
            tuple(map(job.cells, found.examples)),
            tuple(pick.lesson.text for pick in found.picks),
            found.doubt,
            found.id,
            tuple((step.action, step.observation) for step in found.steps),
            found.printed,
            found.changes,
            found.proposal,
        )


def _names(given: str | Sequence[str]) -> list[str]:
    return split_names(given) if isinstance(given, str) else list(given)


async def _get_embedder_ready() -> None:
    if may_download():
        with contextlib.suppress(Fault):
            await embedding.pull(lambda *_: None)
    if not embedding.is_ready():
        warnings.warn(embedding.WORDS_ONLY, stacklevel=1)
