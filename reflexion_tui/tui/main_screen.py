"""What the operator can do with tasks and runs."""

import contextlib
from pathlib import Path
from typing import ClassVar

from textual import on
from textual.binding import Binding, BindingType
from textual.content import Content

from reflexion_tui.agent.strategies.registry import STRATEGIES
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Scope
from reflexion_tui.core.text import counted, file_name, shorten
from reflexion_tui.files import read_text, write_whole
from reflexion_tui.runtime.last_work import TaskWork, is_example
from reflexion_tui.runtime.repairs import accept
from reflexion_tui.tasks.code.own_tests import self_tests_file
from reflexion_tui.tasks.code.task import CodeTask
from reflexion_tui.tasks.game.evaluator import GameTask
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.diffs import is_applied
from reflexion_tui.tasks.repo.evaluator import RepoTask
from reflexion_tui.tasks.tools.evaluator import ToolsTask
from reflexion_tui.tui import drawing, payoff
from reflexion_tui.tui.activity import guarded, tell
from reflexion_tui.tui.dialogs import Choice, Picker, Reader
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Editor, Field, Form, save_file
from reflexion_tui.tui.live import LiveScreen
from reflexion_tui.tui.page import Key
from reflexion_tui.tui.rows import Rows
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.tools import offers
from reflexion_tui.tui.trials import TRIAL_BINDINGS
from reflexion_tui.tui.work_screen import COMMON_BINDINGS, OTHER_WORK

_LONGEST_LABEL = 24
_ENDINGS = {"python": "py", "rust": "rs", "javascript": "js"}
_SHOWING: dict[type, str] = {GameTask: " · G plays it", ToolsTask: " · G shows how"}


class MainScreen(LiveScreen):
    TOPIC = "Tasks"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run_all", "Run every task that is not yet solved"),
        Binding("R", "rerun", "Run the selected task again"),
        Binding("space", "pause", "Pause after this trial, or go on"),
        Binding("escape", "cancel", "Cancel at once"),
        Binding("l", "teach", "Type the lesson for this failure, and retry"),
        Binding("ctrl+s", "save", "Save the solution, or accept the diff"),
        Binding("n", "app.new_task", "Write a new task"),
        *COMMON_BINDINGS,
        Binding("P", "payoff", "See whether the notebook is paying"),
        Binding("c", "compare", "Compare strategies on these tasks"),
        Binding("h", "history", "Replay or export an earlier run"),
        *TRIAL_BINDINGS,
        Binding("T", "self_tests", "Edit the tests that the model wrote"),
        Binding("G", "demonstrate", "Show the model how: play the game, or use the tools yourself"),
        Binding("S", "strategy", "Switch strategy"),
        Binding("V", "review", "Review each new lesson, or stop reviewing"),
        Binding("1", "pane('tasks')", "Go to the tasks"),
        Binding("2", "pane('trial')", "Go to the trial"),
        Binding("3", "pane('notebook')", "Go to the notebook"),
    ]

    def __init__(self, services: Services, work: TaskWork) -> None:
        super().__init__(services, work)
        self._applied: set[str] = set()  # diffs
        self._outcomes: dict[str, str] = {}  # of the changes that tools would make, by their ids

    @property
    def chosen_task(self) -> JudgedTask:
        if not (task := self.tasks.get(self.selected[0])):
            raise BadInput("no task is selected; press n to type one")
        return task

    def usual_scope(self) -> Scope:
        task = self.tasks.get(self.selected[0])
        return [*payoff.tags_of(task), Scope("task", task.id)][0] if task else Scope()

    def heading(self) -> tuple[Content, Content]:
        if is_example(self.sources):
            offer = "ctrl+n: teach a job, fix a repository or write a task."
            return plain("This is an example. ", "bold") + plain(offer), plain("")
        solved = sum(map(self.board.is_solved, self.tasks))
        size = f" · {counted(len(self.tasks), 'task')}" + (f", {solved} solved" if solved else "")
        return plain(shorten(self.sources.label, _LONGEST_LABEL), "bold") + plain(size), plain(OTHER_WORK)

    def next_step(self) -> str:
        name, view, _ = self.selected
        if view.running or name not in self.tasks or (self.busy and not view.finished):
            return ""
        playing = _SHOWING.get(type(self.tasks[name]), "")
        if not view.finished:
            return f"r runs the tasks · R runs this one{playing}"
        if not view.finished.solved:
            return f"l teaches it a lesson · R tries again{playing}"
        if view.finished.changes:
            return self._outcomes.get(view.finished.proposal) or "ctrl+s shows the changes"
        if not isinstance(self.tasks[name], RepoTask):
            return "ctrl+s saves the answer"
        if view.finished.answer in self._applied:
            return "applied · ctrl+n starts the next"
        return "ctrl+s shows the diff, to accept it"

    def keys(self) -> list[Key]:
        if self.notebook.in_front:
            return [*self.notebook.keys(), Key("n", "new task"), Key("w", "worth")]
        always = [Key("n", "new task"), Key("3", "notebook")]
        if self.busy:
            pausing = Key("space", "pause" if self.operator.going.is_set() else "go on")
            return [pausing, Key("escape", "cancel"), Key("l", "teach"), *always, Key("v", "prompt")]
        after_a_run = [Key("P", "payoff")] if self.first_tries else []
        rest = [Key("a", "add a lesson"), Key("h", "history"), Key("m", "model")]
        return [Key("r", "run"), *always, Key("c", "compare"), *after_a_run, *rest]

    def add_task(self, task: JudgedTask, path: Path) -> None:
        self.tasks[task.id], self.prompts[task.id] = task, task.prompt
        # A limit counts across files, so it would hide a task that comes after them.
        if self.sources.limit:
            self.sources = self.sources.but(typed=(*self.sources.typed, task.model_dump(mode="json")))
        else:
            self.sources = self.sources.but(files=(*self.sources.files, str(path)))
        self.following = False
        self.draw_tasks((task.id, 0))
        if self.busy:
            tell(self, "Saved. R runs it once this run has ended.")
        else:
            self.run_tasks([task.id])

    def action_run_all(self) -> None:
        unsolved = [name for name in self.tasks if not self.board.is_solved(name)]
        if self.tasks:
            self.run_tasks(unsolved or list(self.tasks))

    @on(Rows.Chosen, "#tasks")
    def _open_trial(self) -> None:
        self.action_pane("trial")

    @guarded
    async def action_rerun(self) -> None:
        self.run_tasks([self.chosen_task.id])

    @guarded
    async def action_teach(self) -> None:
        task, (_, view, number) = self.chosen_task, self.selected
        verdict = view.verdict_by(number)
        failure = drawing.verdict(view, verdict).plain if verdict else ""
        self.operator.going.clear()
        try:
            added = await self.notebook.add(self.usual_scope(), failure)
        finally:
            self.operator.going.set()
        if added and not view.running:
            if self.busy:
                tell(self, "R retries the task once this run has ended.")
            else:
                self.run_tasks([task.id])

    @guarded
    async def action_save(self) -> None:
        task, (_, view, number) = self.chosen_task, self.selected
        if isinstance(task, ToolsTask) and (done := view.finished) and done.changes:
            self._outcomes[done.proposal] = await offers.offer(
                self.services, task, done.proposal, done.changes
            )
            self.draw_trial()
            return
        kept = view.finished.kept_trial if view.finished and not self.task_rows.key[1] else number
        if kept not in view.trials or not (answer := view.trials[kept].kept_answer):
            raise BadInput("there is no attempt to save yet")
        if isinstance(task, RepoTask):
            verdict = view.trials[kept].verdict
            await self._offer_diff(task, answer, passed=bool(verdict and verdict.passed))
            return
        ending = _ENDINGS.get(task.language, task.language) if isinstance(task, CodeTask) else "txt"
        field = Field("File", f"{file_name(task.id)}.{ending}", required=True)
        if name := await Form("Save the solution", [field]).ask(self.app):
            path = self.runtime.workspace.root / Path(name[0]).expanduser()
            await save_file(self.app, path, lambda: answer)

    async def _offer_diff(self, task: RepoTask, diff: str, passed: bool) -> None:
        root = task.root
        if is_applied(diff, root):
            tell(self, f"Already applied to {root.name}.")
        else:
            title = f"{'Passing' if passed else 'Failing'} diff for {root.name}"
            offer = Reader(title, drawing.repository_diff(diff), ("Accept",), enter_picks=passed)
            if not await offer.ask(self.app):
                return
            await accept(self.runtime, task, diff, passed)
            tell(self, f"Applied to the files of {root.name}. Nothing is committed.")
        self._applied.add(diff)
        self.draw_trial()

    @guarded
    async def action_self_tests(self) -> None:
        if not (file := self_tests_file(self.runtime.workspace, self.chosen_task)).exists():
            raise BadInput("the model has written no tests for this task")

        async def save(text: str) -> None:
            write_whole(file, text.encode(errors="replace"))
            tell(self, "Saved. R runs the task with them.")

        await Editor("Self-written tests, one a line", read_text(file), save).ask(self.app)

    @guarded
    async def action_strategy(self) -> None:
        picker = Picker("Strategy for the next run", [Choice(each, each) for each in STRATEGIES])
        if name := await picker.ask(self.app):
            self.runtime.settings = self.runtime.settings.but(strategy=name)

    def action_review(self) -> None:
        self.operator.reviews = reviews = not self.operator.reviews
        tell(self, "Each new lesson now waits for you." if reviews else "New lessons no longer wait.")

    @guarded
    async def action_payoff(self) -> None:
        lessons, evidence = self.runtime.notebook.read().lessons, self.runtime.ledger().evidence()
        text = payoff.in_full(payoff.by_tag(self.first_tries, self.tasks), lessons, evidence)
        await Reader("Is the notebook paying?", text).ask(self.app)

    # Games, experiments and the history are imported on use, to keep the first frame early.

    @guarded
    async def action_demonstrate(self) -> None:
        from reflexion_tui.tui.playing import demonstrate

        if isinstance(task := self.chosen_task, ToolsTask):
            await offers.correct(self.services, task)
        else:
            await self.services.readiness.evaluators([task])
            await demonstrate(self, self.runtime, task)
        self.notebook.reload()

    @guarded
    async def action_measure(self) -> None:
        from reflexion_tui.reports.measure import measure

        lesson, tasks = self.notebook.lesson, list(self.tasks.values())
        self.refuse_if_busy()
        with self.working("loading the model") as activity:
            await self.services.readiness.model()
            await self.services.readiness.evaluators(tasks)
            measuring = measure(
                self.runtime,
                [lesson],
                tasks,
                progress=lambda _, done, total: activity.report("measuring", done, total),
            )
            async with contextlib.aclosing(measuring) as results:
                async for _, evidence in results:
                    tell(self, f"{lesson.text}\n{evidence.measured}")
        self.notebook.reload()

    @guarded
    async def action_compare(self) -> None:
        from reflexion_tui.tui.history import start_comparison

        self.refuse_if_busy()
        await start_comparison(self.services, self.sources)

    @guarded
    async def action_history(self) -> None:
        from reflexion_tui.tui.history import open_earlier_run

        await open_earlier_run(self.services)
