"""Uses the app as an operator would: by its keys, and by what the screen says."""

import asyncio

import pytest
from textual.widgets import Input, TextArea

from reflexion_tui.tui.dialogs import Dialog, Picker, ProgressDialog
from reflexion_tui.tui.forms import Form
from reflexion_tui.tui.rows import Rows


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, condition):
        try:
            async with asyncio.timeout(30):
                while not (condition() if callable(condition) else condition in self.text):
                    await self.pilot.pause(0.02)
        except TimeoutError:
            pytest.fail(f"never saw {condition!r} in\n{self.text}")

    async def idle(self):
        """Until no action is under way, except those that wait for a dialog or for a model that hangs."""
        await self.until(lambda: not isinstance(self.app.screen, ProgressDialog))
        await self.until(lambda: isinstance(self.app.screen, Dialog) or not self._actions())
        if not isinstance(self.app.screen, Dialog):
            self.app.screen.draw_bars()

    def _actions(self):
        lasting = ("watch", "run_tasks")
        return [each for each in self.app.workers if not each.is_finished and each.group not in lasting]

    async def press(self, *keys, then=None):
        for key in keys:
            await self.pilot.press(key)
            await self.pilot.pause()
        await self.until(then or "")

    async def fill(self, *values, then=None):
        """The first fields of the form in front."""
        await self.until(lambda: isinstance(self.app.screen, Form) and self.app.screen.focused)
        for field, value in zip(self.app.screen.query("Input, TextArea"), values, strict=False):
            setattr(field, "value" if isinstance(field, Input) else "text", value)
        await self.press("enter", then=then)

    async def choose(self, label, then=None):
        """Moves down a list until that row has the cursor, and picks it."""
        await self.until(lambda: isinstance(self.app.screen, Picker) and label in self.text)
        rows = self.app.screen.query_one(Rows)
        while label not in rows._rows[rows.key].text:
            await self.press("down")
        await self.press("enter", then=then)

    async def ask(self, request, then="y accepts"):
        await self.until(lambda: isinstance(self.app.screen.focused, TextArea))
        self.app.screen.focused.text = request
        await self.press("enter", then=then)
