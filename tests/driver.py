"""Uses the app as an operator would: by its keys, and by what the screen says."""

import asyncio

import pytest
from textual.widgets import Input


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

    async def press(self, *keys, then=None):
        for key in keys:
            await self.pilot.press(key)
            await self.pilot.pause()
        await self.until(then or "")

    async def fill(self, *values, then=None):
        await self.until(lambda: self.app.screen.query(Input))
        for field, value in zip(self.app.screen.query(Input), values, strict=False):
            field.value = value
        await self.press("enter", then=then)
