"""What the app shows, at a small size and a large one."""

import os
import re
import sys
import time
from types import SimpleNamespace

import pytest
from fakes import HANG, code, learner

# Where the cursor ends a run depends on timing, so it is put on the first task.
SOLVED = [("r", "Solved 2 of 2"), ("1 home", "trial 2 ✓ pass")]
# For each screen: keys, each with the words that then appear.
SCREENS = {
    "idle": [("1", "No lessons yet")],
    "solved": SOLVED,
    "failure": [*SOLVED, ("down", "returned 0"), ("2", "New lesson")],
    "prompt": [*SOLVED, ("v", "The exact prompt")],
    "notebook": [*SOLVED, ("3", "used 2×, 2 passed")],
    "lesson": [*SOLVED, ("3", "used 2×, 2 passed"), ("enter", "The failure behind it")],
    "add-lesson": [("a", "Add a lesson")],
    "new-work": [("ctrl+n", "Start your own work")],
    "new-task": [("n", "A new task"), ("enter", "Tests, one a line")],
    "payoff": [*SOLVED, ("P", "What each lesson has done")],
    "help": [("f1", "Run every task")],
    "compare-form": [("c", "Task files to transfer to")],
    "comparison": [("c", "Task files to transfer to"), ("enter", "Finished: 6 of 6")],
    "replay": [*SOLVED, ("h", "2/2 solved"), ("enter", "oldest · trial")],
}
# The walk-throughs, from the example. Each step is named for its snapshot.
TEACHING = [
    ("columns", "ctrl+n enter end enter", "[request]"),
    ("naming", "enter", "A name for the job"),
    ("download", "enter", "Download?"),
    ("practised", "n", "Practice is over"),
    ("answer", "w i f i enter", "y accepts"),
    ("rejected", "x", "Which is right?"),
    ("file", "enter ctrl+f", "Answer which file?"),
    ("answered", "end enter enter", "ctrl+r reviews"),
    ("review", "ctrl+r", "The nearest examples"),
    ("report", "escape ctrl+t", "How the rows were answered"),
]
REPAIRING = [
    ("form", "ctrl+n down enter end enter", "python3 -m unittest"),
    ("solved", "enter", "Solved 1 of 1"),
    ("diff", "ctrl+s", "Passing diff"),
]
EXPERIMENTING = [
    ("form", "c", "Task files to transfer to"),
    ("decision", "enter", "Finished: 24 of 24"),
    ("arms", "enter", "Arms"),
    ("replay", "enter", "An earlier run"),
    ("export", "escape ctrl+s", "run-1.html"),
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("size", [(80, 24), (140, 40)], ids=["80x24", "140x40"]),
]


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    """For our own modules alone, since the event loop and Textual need theirs."""
    stopped = SimpleNamespace(**{**vars(time), "monotonic": lambda: 1.0})
    for name, module in list(sys.modules.items()):
        if name.startswith("reflexion_tui") and vars(module).get("time") is time:
            monkeypatch.setattr(module, "time", stopped)


def model(prompt):
    """Its mistake is a wrong value, since Python's versions word their errors differently."""
    return learner(prompt).replace("max(ages)", "max(ages, default=0)")


async def settled(ui):
    """The screen once it has stopped changing, without the date or any passing message."""
    frames = []
    while len(frames) < 3 or len(set(frames[-3:])) > 1:
        await ui.idle()
        ui.app.clear_notifications()
        await ui.pilot.pause(0.1)
        frames.append(ui.text)
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "YYYY-MM-DD hh:mm", frames[-1])
    return "".join(f"{line.rstrip()}\n" for line in text.split("\n"))


@pytest.mark.parametrize("screen", SCREENS)
async def test_screen(launch, text_snapshot, screen, size):
    async with launch(model, size=size) as ui:
        for keys, words in SCREENS[screen]:
            await ui.press(*keys.split(), then=words)
            shown = await settled(ui)
        assert shown == text_snapshot


@pytest.mark.parametrize(
    ("steps", "reply"),
    [
        (TEACHING, "devices"),
        (REPAIRING, code("def is_leap(year):\n    return year in (2000, 2024)")),
        (EXPERIMENTING, model),
    ],
    ids=["job", "repository", "experiment"],
)
async def test_walkthrough(launch, text_snapshot, home, monkeypatch, steps, reply, size):
    (home / "tasks.toml").unlink()
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    screens = []
    async with launch(reply, size=size, file="example:code") as ui:
        for name, keys, words in steps:
            for key in keys.split():
                await ui.press(key)
                await ui.idle()
            await ui.until(words)
            screens.append(f"== {name} ==\n{await settled(ui)}")
    assert "".join(screens) == text_snapshot


async def test_waiting_for_a_retry(launch, text_snapshot, size):
    async with launch(model, model, HANG, size=size) as ui:
        await ui.press("r", then="Using: The function must")
        assert await settled(ui) == text_snapshot
