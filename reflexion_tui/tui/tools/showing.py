"""The operator carries a request out by hand, on a copy, and the calls become an example."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from textual import on
from textual.app import App, ComposeResult
from textual.content import Content

from reflexion_tui.core.errors import Fault, ReflexionError, explain
from reflexion_tui.core.text import counted, shorten
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.dry_run import DryRun
from reflexion_tui.tui import drawing
from reflexion_tui.tui.activity import tell
from reflexion_tui.tui.dialogs import Dialog, Reader, with_progress
from reflexion_tui.tui.drawing import lines, plain
from reflexion_tui.tui.rows import ListRow, Rows
from reflexion_tui.tui.stream import Stream
from reflexion_tui.tui.tools.arguments import ArgumentsForm, result_rows, row_line

if TYPE_CHECKING:
    from reflexion_tui.jobs.tool_examples import Kept
    from reflexion_tui.runtime.tool_job import ToolJob

_MOST_ROWS, _LONGEST_LINE = 20, 500  # of a result in the story; every row can be picked
_Step = Tool | Literal["finish", "undo"]


class Taught(NamedTuple):
    code: str  # as the operator gave it
    kept: "Kept"

    @property
    def news(self) -> list[str]:
        [example] = self.kept.examples
        program = [] if "muted" in example.marks else [f"Kept as an example:\n{example.outputs[0]}"]
        return [*program, *self.kept.remarks]


async def teach(app: App[Any], job: "ToolJob", request: str, code: str) -> Taught:
    kept = await with_progress(app, "Finding the program", lambda _: job.correct(request, code))
    return Taught(code, kept)


async def be_shown(app: App[Any], job: "ToolJob", request: str) -> Taught | None:
    """Call it from a `guarded` action. None if the operator gives up."""
    calls: list[Call] = []
    while await _make_calls(app, job, request, calls):
        try:
            return await teach(app, job, request, "\n".join(call.code for call in calls))
        except ReflexionError as error:
            tell(app, explain(error), "error")
    return None


async def _make_calls(app: App[Any], job: "ToolJob", request: str, calls: list[Call]) -> bool:
    """Adds those that work to `calls`. To take one back, the others are made again on a fresh copy."""
    while True:
        async with job.dry_run() as run:
            calls[:] = [await _call(app, run, each.tool, dict(each.arguments)) for each in calls]
            while True:
                diff = "\n".join(change.diff for change in await run.changes())
                step = await _NextStep(request, run, calls, diff).ask(app)
                if step == "finish" or (not step and await _gives_up(app, calls)):
                    return bool(step)
                if step == "undo":
                    calls.pop()
                    break
                try:
                    calls += await _use(app, run, step) if isinstance(step, Tool) else []
                except Fault as fault:  # the tools' process may be gone
                    tell(app, explain(fault), "error")
                    break


async def _use(app: App[Any], run: DryRun, tool: Tool) -> list[Call]:
    """The call, once it has worked; or none, if the operator leaves its form."""
    form = ArgumentsForm(tool, run.calls)
    while (arguments := await form.arguments(app) if tool.parameters else {}) is not None:
        if not (call := await _call(app, run, tool.name, arguments)).error:
            return [call]
        if not tool.parameters:
            tell(app, call.outcome, "error")
            break
        form = ArgumentsForm(tool, run.calls, failed=form)
    return []


async def _call(app: App[Any], run: DryRun, name: str, arguments: dict[str, Any]) -> Call:
    return await with_progress(app, f"Calling {name}", lambda _: run.call(name, **arguments))


async def _gives_up(app: App[Any], calls: list[Call]) -> bool:
    text = plain(f"Nothing is kept of the {counted(len(calls), 'call')} that you have made.")
    return not calls or bool(await Reader("Give up?", text, ("Yes",), enter_picks=False).ask(app))


class _NextStep(Dialog[_Step]):
    """The calls so far with their results and changes, and what can be done next."""

    DEFAULT_CSS = """
    _NextStep .dialog #story { max-height: 55vh; }
    _NextStep .dialog #steps { max-height: 35vh; margin-top: 1; }
    """
    AUTO_FOCUS = "Rows"

    def __init__(self, request: str, run: DryRun, calls: list[Call], diff: str) -> None:
        super().__init__(f"Show how: {request}", "↑↓ move · enter choose · tab to scroll · esc give up")
        self._tools, self._calls, self._diff = run.tools, calls, diff

    def body(self) -> ComposeResult:
        yield (story := Stream("story"))
        texts = [_with_result(call) for call in self._calls]
        if self._diff:
            texts[-1:] = [lines([*texts[-1:], drawing.changes(self._diff, brief=True)])]
        start = "Do it yourself, one call at a time. The calls work on a copy, so nothing real changes."
        story.show(*texts or [plain(start, "dim")])
        yield (rows := Rows("steps"))
        listed = [ListRow(each.name, f"{each.name}: {each.about}", mark=" ") for each in self._tools.values()]
        if self._calls:
            listed.append(ListRow(("undo",), "Take the last call back", "bold", " "))
            listed.append(ListRow(("finish",), "Finish: the request is carried out", "bold", " "))
        rows.show(listed, self._calls[-1].tool if self._calls else None)

    @on(Rows.Chosen)
    def _choose(self, event: Rows.Chosen) -> None:
        key = event.rows.key
        self.dismiss(self._tools[key] if key in self._tools else key[0])


def _with_result(call: Call) -> Content:
    rows = [shorten(row_line(row), _LONGEST_LINE) for row in result_rows(call)] or [call.outcome]
    if len(rows) > _MOST_ROWS:
        rows[_MOST_ROWS:] = [f"… and {len(rows) - _MOST_ROWS:,} more"]
    return lines([plain(f"> {shorten(call.code, _LONGEST_LINE)}", "bold"), *map(plain, rows)])
