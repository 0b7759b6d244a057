"""What the operator can do with tasks, models and runs."""

from pathlib import Path
from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType

from reflexion_tui.backends.registry import ready_models
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import file_name
from reflexion_tui.experiments import compare
from reflexion_tui.experiments.design import design_of
from reflexion_tui.files import read_text, write_whole
from reflexion_tui.runner.new_task import save_task
from reflexion_tui.strategies.registry import STRATEGIES
from reflexion_tui.tasks.code.own_tests import self_tests_file
from reflexion_tui.tasks.code.task import CodeTask
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.diffs import apply_diff, is_applied
from reflexion_tui.tasks.repo.evaluator import RepoTask
from reflexion_tui.tui import drawing
from reflexion_tui.tui.comparing import ask_design
from reflexion_tui.tui.dialogs import Editor, Form, Picker, Reader
from reflexion_tui.tui.guard import guarded, tell
from reflexion_tui.tui.history import CompareScreen, ReplayScreen
from reflexion_tui.tui.live import LiveScreen
from reflexion_tui.tui.rows import Rows

_NEW_TASK = """id = "{id}"
prompt = "Write halve(n), which returns half of n."
# With no tests, the model writes its own. For a question, put answer = "…" here instead.
tests = ["assert halve(6) == 3"]
tags = []
"""
_ENDINGS = {"python": "py", "rust": "rs", "javascript": "js"}


class MainScreen(LiveScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run_all", "run", tooltip="Run every task that is not yet solved"),
        Binding("space", "pause", "pause", tooltip="Pause after this trial, or go on"),
        Binding("escape", "cancel", "cancel", tooltip="Cancel at once"),
        Binding("a", "add_lesson", "add", tooltip="Add a lesson"),
        *(
            Binding(key, action, show=False, tooltip=tooltip)
            for key, action, tooltip in (
                ("R", "rerun", "Run the selected task again"),
                ("l", "teach", "Type the lesson for this failure, and retry"),
                ("v", "prompt", "View the exact prompt"),
                ("z", "unfold", "Unfold reasoning and earlier steps"),
                ("ctrl+s", "save", "Save the solution, or accept the diff"),
                ("n", "new_task", "Type a new task"),
                ("T", "self_tests", "Edit the tests that the model wrote"),
                ("m", "model", "Switch model"),
                ("S", "strategy", "Switch strategy"),
                ("V", "review", "Review each new lesson, or stop reviewing"),
                ("c", "compare", "Compare strategies on these tasks"),
                ("h", "history", "Replay or export an earlier run"),
                ("1", "pane('tasks')", "Show the tasks"),
                ("2", "pane('trial')", "Show the trial"),
                ("3", "pane('notebook')", "Show the notebook"),
            )
        ),
    ]

    @property
    def chosen_task(self) -> JudgedTask:
        if not (task := self.tasks.get(self.selected[0])):
            raise BadInput("no task is selected; press n to type one")
        return task

    def action_run_all(self) -> None:
        solved = {name for name, task in self.board.tasks.items() if task.finished and task.finished.solved}
        if self.tasks:
            self.run_tasks([name for name in self.tasks if name not in solved] or list(self.tasks))

    @on(Rows.Chosen, "#tasks")
    def _open_trial(self) -> None:
        self.action_pane("trial")

    @guarded
    async def action_rerun(self) -> None:
        self.run_tasks([self.chosen_task.id])

    @guarded
    async def action_add_lesson(self) -> None:
        task = self.tasks.get(self.selected[0])
        scope = (
            Scope("tag", task.tags[0]) if task and task.tags else Scope("task", task.id) if task else Scope()
        )
        await self.notebook.add(
            self.notebook.key.scope if self.notebook.has_focus and self.notebook.key else scope
        )

    @guarded
    async def action_teach(self) -> None:
        task, (_, view, number) = self.chosen_task, self.selected
        self.operator.going.clear()
        try:
            added = await self.notebook.add(Scope("task", task.id), drawing.verdict(view, number).plain)
        finally:
            self.operator.going.set()
        if added and not view.running:
            if self.busy:
                tell(self, "Saved. R retries the task once this run has ended.")
            else:
                self.run_tasks([task.id])

    @guarded
    async def action_save(self) -> None:
        task, (_, view, number) = self.chosen_task, self.selected
        kept = view.finished.kept_trial if view.finished and not self.task_rows.key[1] else number
        if not (answer := view.trials[kept].kept_answer if kept in view.trials else None):
            raise BadInput("there is no attempt to save yet")
        if isinstance(task, RepoTask):
            if is_applied(answer, task.root):
                tell(self, f"Already applied to {task.root}")
                return
            passed = (verdict := view.trials[kept].verdict) and verdict.passed
            title = f"{'Passing' if passed else 'Failing'} diff for {task.root}"
            if await self.app.push_screen_wait(Reader(title, drawing.diff(answer), ("Accept",))):
                apply_diff(answer, task.root)
                tell(self, f"Applied to {task.root}")
            return
        ending = _ENDINGS.get(task.language, task.language) if isinstance(task, CodeTask) else "txt"
        if name := await self.app.push_screen_wait(
            Form("Save the solution", {"File": f"{file_name(task.id)}.{ending}"})
        ):
            path = self.runner.workspace.root / Path(name[0]).expanduser()
            question = Reader("It exists", drawing.plain(str(path)), ("Replace",))
            if path.exists() and not await self.app.push_screen_wait(question):
                return
            write_whole(path, answer.encode(errors="replace"))
            tell(self, f"Wrote {path}")

    @guarded
    async def action_new_task(self) -> None:
        def keep(text: str) -> None:
            task, record, path = save_task(self.runner, text, self.tasks)
            self.tasks[task.id], self.prompts[task.id] = task, task.prompt
            self.sources = self.sources.but(typed=(*self.sources.typed, record))
            self.draw_tasks((task.id, 0))
            tell(self, f"Saved as {path}")

        template = _NEW_TASK.format(id=f"task-{len(self.tasks) + 1}")
        if await self.app.push_screen_wait(Editor("A new task", template, keep)) and not self.busy:
            self.run_tasks([self.chosen_task.id])

    @guarded
    async def action_self_tests(self) -> None:
        if not (file := self_tests_file(self.runner.workspace, self.chosen_task)).exists():
            raise BadInput("the model has written no tests for this task")
        editor = Editor(
            "Self-written tests, one a line",
            read_text(file),
            lambda text: write_whole(file, text.encode(errors="replace")),
        )
        if await self.app.push_screen_wait(editor):
            tell(self, "Saved. R runs the task with them.")

    @guarded
    async def action_model(self) -> None:
        choices = [
            (name, f"{name} ({size / 1e9:.1f} GB)")
            for name, size in (await ready_models(self.runner.workspace)).items()
        ]
        spec = await self.app.push_screen_wait(
            Picker("Model for the next run", [*choices, ("?", "Another…")])
        )
        if spec == "?":
            spec = (
                await self.app.push_screen_wait(
                    Form("Model", {"A .gguf path, ollama:NAME or openai:NAME": ""})
                )
                or [""]
            )[0]
        if spec:
            if not self.busy:  # a name that does not work is never saved
                await self.runner.variant(self.runner.settings.but(model=spec)).load_models()
            self.runner.remember("model", spec)
            self.notebook.reload()

    @guarded
    async def action_strategy(self) -> None:
        if name := await self.app.push_screen_wait(
            Picker("Strategy for the next run", [(each, each) for each in STRATEGIES])
        ):
            self.runner.settings = self.runner.settings.but(strategy=name)

    def action_review(self) -> None:
        self.operator.reviews = not self.operator.reviews
        tell(
            self,
            "Each new lesson now waits for you." if self.operator.reviews else "New lessons no longer wait.",
        )

    @guarded
    async def action_compare(self) -> None:
        if self.busy:
            raise BadInput("the model is busy; esc cancels what it is doing")
        if design := await ask_design(self, self.runner, self.sources):
            self.app.push_screen(
                CompareScreen(self.runner, await compare.begin(self.runner, design), start=True)
            )

    @guarded
    async def action_history(self) -> None:
        runs = self.runner.runs
        if run := await self.app.push_screen_wait(
            Picker("Runs", [(each, runs.describe(each)) for each in runs.recent(500)])
        ):
            self.app.push_screen(
                CompareScreen(self.runner, run.id, start=False)
                if design_of(run.plan)
                else ReplayScreen(runs, run.id)
            )
