import contextlib
import json
import shutil
import sys

import pytest
from fakes import EXAMPLES, HANG, RULE, Unending, code, fault, learner
from textual.selection import SELECT_ALL
from textual.widgets import Input, TextArea

HOSTILE = "[/INST] xs[i] == ['a=b'] <script> \x1b[2J"


def texts(runtime):
    return [each.text for each in runtime.notebook.read().lessons]


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_a_failure_a_lesson_and_a_pass(launch, home, size):
    async with launch(size=size) as ui:
        await ui.press("r", then="Solved 2 of 2")
        await ui.press("1", "home", "down", then="raised ValueError")
        await ui.press("2", then="New lesson")
        await ui.press("1", "down", "2", then="+    return max(ages, default=-1)")
        assert "Using: The function must" in ui.text and "✓ pass 2/2" in ui.text
        await ui.press("v", then="Important: The function must")
        await ui.press("escape", "ctrl+s")
        await ui.fill("best.py", then=(home / "best.py").exists)
        await ui.press("3", then="used 2×, 2 passed")
        assert "Verdict" in ui.text
    assert "default=-1" in (home / "best.py").read_text()


async def test_a_long_reply_is_wrapped_followed_and_can_be_copied(launch, runtime):
    lines = (f"line{number} {'word ' * 20}end{number}\n" for number in range(60))
    async with launch() as ui:
        runtime.models.loaded["scripted"] = Unending(*lines)
        await ui.press("r", then="end59")
        await ui.press("2", "home", then="line0 ")
        pane = ui.app.main.trial_pane
        ui.app.screen.selections = {pane: SELECT_ALL}
        await ui.pilot.pause()
        assert f"line7 {'word ' * 20}end7\n" in ui.app.screen.get_selected_text()


async def test_a_narrow_screen_opens_on_the_running_trial(launch):
    async with launch(HANG, size=(80, 24), running=True) as ui:
        await ui.until("oldest · trial 1 of 4")


async def test_cancel_is_at_once_and_a_run_can_follow(launch, runtime):
    async with launch(HANG, learner) as ui:
        await ui.press("r", then=lambda: runtime.models.loaded["scripted"].prompts)
        await ui.press("r", then="the model is busy")
        await ui.press("escape", then="stopped")
        await ui.press("R", then="Solved 1 of 1")


async def test_the_operator_pauses_and_types_the_lesson(launch, runtime):
    def pause_then_fail(prompt):
        ui.app.main.action_pause()
        return learner(prompt)

    async with launch(pause_then_fail, learner) as ui:
        await ui.press("R", then="raised ValueError")
        await ui.press("l")
        await ui.fill("Give -1 for no ages.", then="Solved 1 of 1")
    assert texts(runtime) == ["Give -1 for no ages."]


async def test_review_can_reject_and_reword(launch, runtime):
    async with launch() as ui:
        await ui.press("V", "R", then="A new lesson for oldest")
        first = ui.app.screen
        await ui.press("escape", then=lambda: ui.app.screen not in (first, ui.app.main))
        await ui.fill("Give -1 for no ages.", then="Solved 1 of 1")
    assert texts(runtime) == ["Give -1 for no ages."]


async def test_curating_by_keys(launch, runtime, home):
    (home / "notebook.md").write_text("- Alpha.\n- Beta.\n")
    async with launch() as ui:
        await ui.press("3", then="Alpha.")
        await ui.press("p", "down", "x", then="Beta. (muted)")
        await ui.press("e")
        await ui.fill("Gamma.", then="Gamma.")
        await ui.press("o")
        await ui.fill("Tag: t", then="Tag: t")
        assert (home / "notebook.md").read_text() == "- Alpha. (pinned)\n\n## Tag: t\n\n- ~~Gamma.~~\n"
        await ui.press("d", then=lambda: texts(runtime) == ["Alpha."])
        await ui.press("u", "a")
        await ui.fill("Delta.", "nowhere", then="is no scope")
        await ui.fill("Delta.", "Everywhere", then=lambda: "Delta." in texts(runtime))
        await ui.press("g", then="Merge with")
        await ui.press("enter")
        await ui.fill("Both.", then=lambda: len(texts(runtime)) == 2)
        await ui.press("s", "slash")
        await ui.fill("both", then="/both · by evidence")
        await ui.press("E", then="ctrl+s save")
        ui.app.screen.query_one(TextArea).text = "- Whole.\n"
        await ui.press("ctrl+s", then=lambda: texts(runtime) == ["Whole."])


async def test_editing_the_whole_file_keeps_what_arrived_meanwhile(launch, home):
    (path := home / "notebook.md").write_bytes(b"\x1b title\r\n- One.\r\n\r\n## End\n")
    async with launch() as ui:
        await ui.press("3", "E", then="ctrl+s save")
        path.write_bytes(arrived := path.read_bytes() + b"\r\n## Tag: t\r\n\r\n- Learned.\r\n")
        editor = ui.app.screen.query_one(TextArea)
        editor.text = editor.text.replace("One", "Uno")
        await ui.press("ctrl+s", then=lambda: b"Uno" in path.read_bytes())
    assert path.read_bytes() == arrived.replace(b"One", b"Uno")


async def test_outside_edits_appear_and_a_stale_save_is_offered_back(launch, runtime, home):
    async with launch() as ui:
        await ui.press("r", then="Solved 2 of 2")
        for word in ("First.", "Second."):
            (home / "buffer").write_text(f"- {word}\n")
            (home / "buffer").replace(home / "notebook.md")
            await ui.until(word)
        await ui.press("3", "b", then="1 lesson and 1 example saved over")
        await ui.press("enter", then=lambda: texts(runtime) == ["Second.", RULE])


async def test_a_lesson_is_measured_and_traced(launch):
    async with launch() as ui:
        await ui.press("r", then="Solved 2 of 2")
        await ui.press("3", "w", then="helps: 8/8 with, 0/8 without")
        await ui.press("enter", then="The failure behind it")
        await ui.press("enter", then="oldest · trial 1 of 4")


async def test_a_comparison_and_the_history(launch, home):
    async with launch(size=(80, 24)) as ui:
        await ui.press("c")
        await ui.fill("auto", "", "", "", "0.5, 1", "none", then="not 'none'")
        assert "Task files to transfer to" in ui.text
        ui.app.screen.query(Input)[5].value = "1"
        await ui.press("enter", then="Finished: 6 of 6")
        await ui.press("escape", "h", then="compare: tasks.toml")
        await ui.press("enter", then="no clear difference")
        await ui.press("ctrl+s")
        await ui.fill("out.html", then=(home / "out.html").exists)


async def test_a_typed_task_is_saved_and_judged_by_the_operator(launch, home):
    async with launch("A poem.") as ui:
        await ui.press("n")
        await ui.choose("typed as TOML", then="ctrl+s save")
        ui.app.screen.query_one(TextArea).text = 'id = "verse"\npromt = "Rhyme."'
        await ui.press("ctrl+s", then="did you mean 'prompt'")
        ui.app.screen.query_one(TextArea).text = 'id = "verse"\nprompt = "Rhyme."\noperator = true'
        await ui.press("ctrl+s", then="Judge verse")
        await ui.press("p", then="Solved 1 of 1")
    assert (home / "tasks/verse.toml").exists()


async def test_questions_games_opinions_and_diffs(launch, home):
    repo = shutil.copytree(EXAMPLES / "almanac", home / "almanac")
    tasks = [
        'prompt = "?"\nanswer = "x"',
        'game = "target"',
        'prompt = "Hi."\nrubric = "Kind."',
        f'prompt = "is_leap"\nrepo = "almanac"\ntest = "{sys.executable} -m pytest"',
    ]
    (home / "tasks.toml").write_text("".join(f"[[task]]\n{each}\n" for each in tasks))
    fix = code("def is_leap(year):\n    return year in (2000, 2024)")
    async with launch("<think>Musing here</think>x", "3 * 4", "12 + 2", "Hello.", "PASS", fix) as ui:
        await ui.press("r", then="Solved 4 of 4")
        await ui.press("1", "home", then="▸ Reasoning")
        assert "Musing" not in ui.text
        await ui.press("z", then="Musing here")
        await ui.press("down", "down", then="> 12 + 2")
        await ui.press("down", "down", then="only a model’s opinion")
        await ui.press("end", "ctrl+s", then="Passing diff")
        assert "2024" not in (repo / "almanac.py").read_text()
        await ui.press("a", then=lambda: "2024" in (repo / "almanac.py").read_text())


async def test_text_stays_text(launch, home):
    (home / "tasks.toml").write_text(
        f"id = {json.dumps(HOSTILE)}\nprompt = {json.dumps(HOSTILE)}\ncommand = 'cat; false'"
    )
    async with launch(HOSTILE, HOSTILE, fault(HOSTILE), size=(200, 50)) as ui:
        await ui.press("r", then="ended in an error")
        for keys in ((), ("v",), ("escape", "3", "enter"), ("escape", "e"), ("escape", "E")):
            await ui.press(*keys, then="[/INST] xs[i] == ['a=b'] <script>")
            assert "\x1b" not in ui.text


async def test_a_missing_editor_a_tiny_terminal_and_no_colour(launch, monkeypatch):
    monkeypatch.setenv("EDITOR", "no-such-editor")
    monkeypatch.setenv("NO_COLOR", "1")
    async with launch() as ui:
        monkeypatch.setattr(ui.app, "suspend", contextlib.nullcontext)
        await ui.press("r", "3", "f4", then="no-such-editor")
        for size in ((10, 3), (1, 1), (80, 24)):
            await ui.pilot.resize_terminal(*size)
            await ui.pilot.pause()
        await ui.until("Solved 2 of 2")


async def test_help_palette_mouse_and_model(launch, runtime, server, home):
    async with launch(size=(80, 24)) as ui:
        await ui.press("f1", then="Run every task")
        await ui.press("escape")
        await ui.pilot.click("#tasks", offset=(4, 2))
        await ui.until(lambda: ui.app.main.selected[0] == "youngest")
        await ui.pilot.click("#keys", offset=(22, 0))
        await ui.until("a add a lesson  A add an example")
        await ui.press("ctrl+p", *"switch model", then="Tasks: Switch model")
        await ui.press("enter", then="ollama:mock")
        await ui.press("enter", then=(home / "reflexion.toml").exists)
        await ui.press("r", then="Solved 2 of 2")
    assert server.script.prompts
