"""The operator plays a game, and the win becomes a worked example in the notebook."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Input

from reflexion_tui.core.text import words
from reflexion_tui.runtime.demonstration import Demonstration
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.dialogs import Dialog
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Editor
from reflexion_tui.tui.rows import ListRow, Rows
from reflexion_tui.tui.stream import Stream


async def demonstrate(screen: Widget, runtime: Runtime, task: JudgedTask) -> None:
    """Call it from a `guarded` action."""
    game = Demonstration(runtime, task)

    async def keep(text: str) -> None:
        game.keep(text)
        tell(screen, f"Kept as an example under {game.scope}.")

    if await _Playing(game).ask(screen.app):
        await Editor("Won. Check the plan in line 1", game.draft(), keep).ask(screen.app)


class _Playing(Dialog[bool]):
    """It answers True once the game is won."""

    DEFAULT_CSS = """
    _Playing #story { height: 45vh; scrollbar-size-vertical: 1; }
    _Playing #actions { height: 25vh; }
    """
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("ctrl+r", "start", "Start again"),
    ]

    def __init__(self, game: Demonstration) -> None:
        super().__init__(game.task.prompt, "type or ↑↓ · enter act · ctrl+r start again · esc give up")
        self._game = game
        self._is_moving = False  # the game is working out its answer
        self._is_open = False  # it has started, and is not over

    def body(self) -> ComposeResult:
        yield Stream("story")
        yield Input(placeholder="Type an action, or words from one", compact=True)
        yield Rows("actions")

    def on_mount(self) -> None:
        self.action_start()

    @guarded
    async def action_start(self) -> None:
        if self._is_moving:
            return
        self._is_open = False
        self.query_one(Stream).show(plain("Starting the game…", "dim"))
        await self._move(None)

    def action_move(self, steps: int) -> None:
        self.query_one(Rows).action_move(steps)

    @on(Input.Changed)
    def _list_actions(self) -> None:
        """Each typed word must begin a word of the action. An action that is typed in full comes first."""
        typed = words(self.query_one(Input).value)
        valid = self._game.seen.actions if self._is_open else ()
        fitting = [action for action in valid if _fits(typed, words(action))]
        fitting.sort(key=lambda action: words(action) != typed)
        self.query_one(Rows).show([ListRow(action, action) for action in fitting], next(iter(fitting), None))

    @on(Input.Submitted)
    @on(Rows.Chosen)
    def _choose(self) -> None:
        field = self.query_one(Input)
        action = self.query_one(Rows).key or field.value.strip()
        if action and self._is_open and not self._is_moving:
            field.clear()
            field.focus()
            self._act(action)

    @guarded
    async def _act(self, action: str) -> None:
        await self._move(action)

    async def _move(self, action: str | None) -> None:
        self._is_moving = True
        try:
            await (self._game.play(action) if action else self._game.start())
        finally:
            self._is_moving = False
        self._is_open = not self._game.seen.done
        if self._game.seen.won:
            self.dismiss(True)
            return
        self._tell_story()
        self._list_actions()

    def _tell_story(self) -> None:
        game, story = self._game, self.query_one(Stream)
        lines = [plain(game.request)]
        if not game.steps and game.is_kept_already:
            lines.append(plain("The notebook has this game already. Delete it there first.", "$text-warning"))
        for step in game.steps:
            lines += [plain(f"> {step.action}", "bold"), plain(step.observation)]
        if game.seen.refused:
            lines.append(plain(game.seen.text, "$text-warning"))
        if game.seen.done:
            lines.append(plain("The game is lost. ctrl+r starts it again.", "$text-error"))
        story.show(Content("\n").join(lines))
        story.scroll_end(animate=False)


def _fits(typed: list[str], action: list[str]) -> bool:
    return all(any(word.startswith(start) for word in action) for start in typed)
