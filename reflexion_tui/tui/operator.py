"""The operator's part in a run: pausing it, reviewing lessons, judging answers."""

import asyncio
from typing import Any

from textual.app import App

from reflexion_tui.core.errors import Fault
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict
from reflexion_tui.engine.steering import Steering
from reflexion_tui.tui.dialogs import Dialog, Form, Reader
from reflexion_tui.tui.drawing import plain


class Operator(Steering):
    def __init__(self, app: App[Any], reviews: bool) -> None:
        self._app, self.reviews = app, reviews
        self.going = asyncio.Event()
        self.going.set()
        self._turn = asyncio.Lock()  # parallel tasks ask one at a time

    async def proceed(self) -> None:
        await self.going.wait()

    async def review(self, task: Task, lesson: str) -> str:
        if not self.reviews:
            return lesson
        form = Form(
            f"A new lesson for {task.id}",
            {"Reword it if you like": lesson},
            lesson,
            "enter accept · esc reject",
        )
        return str((await self._ask(form) or [""])[0])

    async def judge(self, task: Task, trajectory: Trajectory) -> Verdict:
        text = plain(f"{task.prompt.strip()}\n\n", "dim") + plain(trajectory.transcript)
        choice = await self._ask(Reader(f"Judge {task.id}", text, ("Pass", "Fail")))
        if not choice:
            raise Fault("the operator gave no verdict")
        reasons = (
            await self._ask(Form("Why it fails", {"Feedback for the model": ""}))
            if choice == "Fail"
            else None
        )
        return Verdict.of(choice == "Pass", reasons[0] if reasons else "")

    async def _ask(self, dialog: Dialog[Any]) -> Any:
        async with self._turn:
            try:
                return await self._app.push_screen_wait(dialog)
            except asyncio.CancelledError:
                if dialog.is_active:
                    dialog.dismiss(None)
                raise
