"""The operator's demonstration of a game."""

import contextlib

import pytest
from fakes import ScriptedModel
from textual.widgets import Input, TextArea

from reflexion_tui.tui.main_screen import MainScreen

pytestmark = pytest.mark.slow

FARM = 'game = "farm"\ntags = ["farm"]\n'
ECHO = """
class Echo:
    def reset(self):
        return "Say [/INST] xs[i]\\x1b[2J."

    def step(self, action):
        if action == "break":
            raise RuntimeError("the game broke")
        return {"text": f"You said {action}.", "won": action == "say hello"}
"""


@pytest.fixture
def playing(launch, home):
    @contextlib.asynccontextmanager
    async def start(task=FARM, size=(80, 24), first="You are in the yard"):
        (home / "tasks.toml").write_text(task)
        async with launch(size=size) as ui:
            await ui.press("G", then=first)
            yield ui

    return start


async def act(ui, action, then):
    ui.app.screen.query_one(Input).value = action
    await ui.pilot.pause()
    await ui.press("enter", then=then)


async def win(ui):
    await act(ui, "lamp", then="You take the lamp")
    await act(ui, "go cel", then="You are in the cellar")
    await ui.press("enter", then="Plan: take lamp; go to cellar; take cheese")


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_a_win_is_kept_and_shown_to_the_model(playing, play, home, size):
    async with playing(size=size) as ui:
        await win(ui)
        await ui.press("ctrl+s", then="Kept as an example under Tag: farm")
    assert "> go to cellar\nYou are in the cellar." in (home / "notebook.md").read_text()
    model = ScriptedModel("Plan: take veil; go to orchard; take honey")
    run = await play(model, FARM + 'options.prize = "honey"', strategy="retry")
    assert run.summary.solved == 1 and "Plan: take lamp; go to cellar; take cheese" in model.prompts[0]


async def test_arrows_choose_and_a_lost_game_starts_again(playing, home):
    async with playing() as ui:
        await ui.press("down", "down", "down", "enter", then="The game is lost")
        await ui.press("ctrl+r", then=lambda: "lost" not in ui.text and "take lamp" in ui.text)
        await act(ui, "dance", then="That is not a valid action")
        await win(ui)
        assert "dance" not in ui.text and "pitch dark" not in ui.text
        await ui.press("escape", then=lambda: isinstance(ui.app.screen, MainScreen))
    assert not (home / "notebook.md").exists()


async def test_the_plan_can_be_edited_and_is_checked(playing, home):
    async with playing() as ui:
        await win(ui)
        editor = ui.app.screen.query_one(TextArea)
        moves = editor.text.partition("\n")[2]
        editor.text = f"Plan: fetch lamp\n{moves}"
        await ui.press("ctrl+s", then="no action does")
        editor.text = f"Plan: take lamp; take cheese\n{moves}"
        await ui.press("ctrl+s", then="Kept as an example")
    assert "Plan: take lamp; take cheese\n> take lamp" in (home / "notebook.md").read_text()
    async with playing(first="has this game already") as ui:
        await win(ui)
        await ui.press("ctrl+s", then="Tag: farm has an example")


async def test_a_game_that_lists_no_actions_takes_what_is_typed(playing, runtime, home):
    (home / "echo_game.py").write_text(ECHO)
    runtime.consent.trusting = True
    async with playing('game = "echo_game.Echo"', first="Say [/INST] xs[i]") as ui:
        assert "\x1b" not in ui.text
        await act(ui, "[b]hum", then="You said [b]hum.")
        await act(ui, "break", then="the game broke")
        await act(ui, "say hello", then="> say hello")
        await ui.until("Check the plan")


async def test_only_a_game_can_be_played(playing):
    async with playing('prompt = "?"\nanswer = "x"', first="is not a game") as ui:
        assert isinstance(ui.app.screen, MainScreen)
