"""The operator's part in a run: pausing it, reviewing lessons, judging answers, letting calls out."""

import asyncio
from collections.abc import Sequence
from typing import Any

from textual.app import App

from reflexion_tui.agent.context import UserHooks
from reflexion_tui.core.task import Task
from reflexion_tui.core.trial import Trajectory, Verdict
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.drawing import plain
from reflexion_tui.tui.forms import Field, Form


class Operator(UserHooks):
    def __init__(self, app: App[Any], reviews: bool) -> None:
        self._app, self.reviews = app, reviews
        self.going = asyncio.Event()
        self.going.set()
        self.owes_verdict = False
        self._turn = asyncio.Lock()  # parallel tasks ask one at a time

    async def proceed(self) -> None:
        await self.going.wait()

    async def review(self, task: Task, lesson: str) -> str:
        if not self.reviews:
            return lesson
        fields = [Field("Reword it if you like", lesson)]
        async with self._turn:
            form = Form(f"A new lesson for {task.id}", fields, lesson, "enter accept · esc reject")
            return (await form.ask(self._app) or [""])[0]

    async def may_send(self, calls: Sequence[str]) -> bool:
        about = "The program needs the result of a call that is held. Once sent, these cannot be taken back:"
        text = plain("\n\n".join([about, *calls]))
        async with self._turn:
            return bool(await Reader("Send now?", text, ("Send",), enter_picks=False).ask(self._app))

    async def judge(self, task: Task, trajectory: Trajectory) -> Verdict:
        """Escape puts the question off: the run pauses, and asks again when it goes on."""
        async with self._turn:
            self.owes_verdict = True
            try:
                while not (verdict := await self._ask_verdict(task, trajectory)):
                    self.going.clear()
                    await self.going.wait()
            finally:
                self.owes_verdict = False
        return verdict

    async def _ask_verdict(self, task: Task, trajectory: Trajectory) -> Verdict | None:
        text = plain(f"{task.prompt.strip()}\n\n", "dim") + plain(trajectory.transcript)
        title = f"Judge {task.id}"
        while choice := await Reader(title, text, ("Pass", "Fail"), enter_picks=False).ask(self._app):
            if choice == "Pass":
                return Verdict.of(True)
            form = Form("Why it fails", [Field("Feedback for the model")], keys="enter send · esc back")
            if reasons := await form.ask(self._app):
                return Verdict.of(False, reasons[0])
        return None
