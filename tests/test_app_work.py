"""Opening on the operator's work, starting more from forms, and seeing whether the notebook pays."""

import os
import shutil
import sys
import tomllib

import pytest
from fakes import FORMATS, HANG, RULE, TASKS, ScriptedModel, code, learner

from reflexion_tui.backends import download
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.tui import readiness

pytestmark = pytest.mark.slow

SMALL = (80, 24)
LEAP = code("def is_leap(year: int) -> bool:\n    return year % 4 == 0 and year != 1900")
OTHER = 'id = "other"\nprompt = "?"\nanswer = "x"'


async def test_a_workspace_that_has_run_the_example_does_not_start_it_again(
    launch, runtime, home, play, opens_on
):
    (home / "tasks.toml").unlink()
    await play(ScriptedModel(learner), file="example:code", limit=1)
    assert opens_on() == ["oldest"]
    async with launch(file=None, size=SMALL) as ui:
        await ui.until("✓ oldest")
    assert len(runtime.runs.recent()) == 1 and not runtime.models.loaded["scripted"].prompts
    (home / "tasks.toml").write_text(OTHER)
    assert opens_on() == ["other"]


async def test_the_last_tasks_or_job_are_reopened(home, play, tmp_path, opens_on):
    await play(ScriptedModel("x"), OTHER, tmp_path / "elsewhere.toml")
    assert opens_on() == ["other"]
    (home / "jobs").mkdir()
    for name in ("old", "new"):
        (home / f"jobs/{name}.toml").touch()
    os.utime(home / "jobs/old.toml", (0, 0))
    assert opens_on() == "new"
    os.utime(home / "jobs/new.toml", (0, 0))
    (home / ".reflexion/last-job").write_text("old")
    assert opens_on() == "old"
    (home / "jobs/old.toml").unlink()
    (tmp_path / "elsewhere.toml").unlink()
    assert opens_on() == ["oldest", "youngest"]


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe\0", b"\0\x80" * 999, b"../jobs/desk", None])
async def test_a_damaged_note_of_the_last_job_does_not_stop_the_app(launch, runtime, home, damage):
    (home / "jobs").mkdir()
    (home / "jobs/desk.toml").touch()
    os.utime(home / "jobs/desk.toml", (0, 0))
    note = runtime.workspace.state / "last-job"
    note.parent.mkdir(exist_ok=True)
    note.mkdir() if damage is None else note.write_bytes(damage)
    async with launch(file=None, size=SMALL) as ui:
        await ui.until("f1 help")


def test_the_stored_note_of_the_last_job_opens(runtime, home, opens_on):
    shutil.copytree(FORMATS / "last-job-1", home, dirs_exist_ok=True)
    runtime.workspace.state.mkdir(exist_ok=True)
    (note := runtime.workspace.state / "last-job").write_bytes((home / "last-job").read_bytes())
    os.utime(note, (2**31, 2**31))
    assert opens_on() == "commits"


async def test_reopened_tasks_have_their_results_unless_they_have_changed(launch, runtime, play, home):
    await play(ScriptedModel(learner))
    (home / "tasks.toml").write_text(TASKS.replace("lowest", "least"))
    async with launch(file=None, size=SMALL) as ui:
        await ui.until("✓ oldest ✗✓")
        assert "first tries ✗ 0 of 1" in ui.text and "· youngest" in ui.text and "✓ pass 2/2" in ui.text
        await ui.press("r", then="Solved 1 of 1")
        await ui.until("first tries ✗✓ 1 of 2")


async def test_a_small_screen_shows_the_trial_the_verdict_and_the_tasks_lessons(launch, home):
    (home / "notebook.md").write_text("## Tag: weather\n- Round to one place.\n")
    async with launch(learner, learner, HANG, size=SMALL) as ui:
        assert "Verdict" not in ui.text
        await ui.press("r", then=f"▶ {RULE}")
        await ui.until(lambda: "Using: The function must" in ui.text and "raised ValueError" in ui.text)
        assert "Round to one place" not in ui.text and "space pause" in ui.text
        await ui.press("3", then="Round to one place")
        assert "p pin  x mute" in ui.text and "n new task" in ui.text


async def test_a_large_screen_cuts_no_lesson_off_and_shows_the_payoff(launch, home):
    (home / "notebook.md").write_text(f"## Tag: weather\n- {'Round every value with care. ' * 20}The end.\n")
    async with launch() as ui:
        await ui.press("r", then="1/1 with the notebook, 0/1 without it")
        assert "The end." in ui.text and "census ✗✓ 1 of 2" in ui.text
        await ui.press("P", then="What each lesson has done")
        assert "used 2×, 2 passed · not measured" in ui.text


async def test_many_first_tries_become_bars(play, launch):
    tasks = "".join(f'[[task]]\nprompt = "Say {n}."\nanswer = "x"\n' for n in range(36))
    await play(ScriptedModel(*"y" * 12, *"xy" * 6, "x"), tasks, max_trials=1)
    async with launch() as ui:
        await ui.until("▁▁▁▁▆▃▆▃████ 18 of 36")


async def test_the_status_line_names_the_device_of_the_loaded_model(launch, runtime):
    async with launch(size=SMALL) as ui:
        await ui.until("scripted, device not known")
        runtime.models.loaded["scripted"].info.device = "RTX 9 (20 of 24 layers)"
        await ui.until("scripted on RTX 9 (20 of 24 layers)")
        info = runtime.models.loaded["scripted"].info
        info.device, info.idle_gpu = "CPU", "update the driver"
        await ui.until("scripted on CPU · GPU idle: f2")
        await ui.press("f2", then="update the driver")
        await ui.press("escape")
        runtime.models.loaded.clear()
        await ui.until("scripted, not loaded")


async def test_a_lessons_scope_is_shown_and_can_be_changed(launch, runtime):
    async with launch(size=SMALL) as ui:
        await ui.press("a", then="Tag: census")
        await ui.press(*"Sort.", "tab", "down", "enter", then="Added under Task: oldest")
        await ui.press("l")
        await ui.fill("Give -1 for no ages.", then="Solved 1 of 1")
    assert {str(each.scope): each.text for each in runtime.notebook.read().lessons} == {
        "Task: oldest": "Sort.",
        "Tag: census": "Give -1 for no ages.",
    }


async def test_the_example_leads_to_a_repaired_repository(launch, runtime, home, opens_on):
    (home / "tasks.toml").unlink()
    async with launch(HANG, LEAP, file=None, size=SMALL) as ui:
        await ui.until(lambda: runtime.models.loaded["scripted"].prompts)
        assert "This is an example. ctrl+n" in ui.text
        await ui.press("ctrl+n")
        await ui.choose("Fix a failing test")
        await ui.choose("An example", then="python3 -m unittest")
        await ui.fill(f"{sys.executable} -m unittest", then="ctrl+s shows the diff")
        await ui.press("ctrl+s", then="Passing diff for almanac")
        assert "1900" not in (home / "almanac/almanac.py").read_text()
        await ui.press("enter", then="applied · ctrl+n")
    assert "1900" in (home / "almanac/almanac.py").read_text()
    assert tomllib.loads((home / "tasks/fix-almanac.toml").read_text())["repo"] == "../almanac"
    assert opens_on() == ["fix-almanac"]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"Cargo.toml": ""}, "cargo test"),
        ({"test_a.py": "import unittest"}, "python3 -m unittest"),
        ({"tests/test_a.py": "import unittest"}, "python3 -m unittest discover -s tests"),
        ({"tests/test_a.py": "def test(): pass", ".venv/bin/python": ""}, ".venv/bin/python -m pytest -q"),
        ({".git/HEAD": ""}, ""),
    ],
)
async def test_a_repository_and_its_test_command_are_found(launch, home, files, command):
    for name, text in files.items():
        (path := home / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    async with launch(size=SMALL) as ui:
        await ui.press("ctrl+n")
        await ui.choose("Fix a failing test")
        await ui.press("enter", then=lambda: ui.app.screen.query("Input"))
        assert ui.app.screen.query("Input").first().value == command and "repo" in ui.text


async def test_tasks_are_written_in_forms(launch, load, opens_on):
    async with launch(code("def halve(n):\n    return n / 2"), "Answer: Danube", size=SMALL) as ui:
        await ui.press("n")
        await ui.choose("Python function")
        await ui.fill("Write halve(n).", "assert halve(6) ==", then="halve(6)")
        await ui.fill(
            "Write halve(n).", "assert halve(6) == 3\nassert halve(1) == .5", "sums", then="pass 2/2"
        )
        await ui.until("Solved 1 of 1")
        await ui.press("ctrl+n")
        await ui.choose("Write a task")
        await ui.choose("A question")
        await ui.fill('Which river is "blue"?')  # enter goes on to the answer, which is required
        await ui.press(*"Danube", "enter", then="4 tasks, 2 solved")
    assert opens_on() == ["oldest", "youngest", "halve", "which-river-is-blue"]
    assert load("tasks/halve.toml")[0].tags == ("sums",)


async def test_escape_puts_a_verdict_off_and_is_no_error(launch, runtime, home):
    (home / "tasks.toml").write_text('id = "verse"\nprompt = "Rhyme."\noperator = true')
    async with launch("A poem.", size=SMALL) as ui:
        await ui.press("r", then="Judge verse")
        await ui.press("enter", "f", then="Why it fails")
        await ui.press("escape", then="Judge verse")
        await ui.press("escape", then="waiting for your verdict")
        await ui.press("space", then="Judge verse")
        await ui.press("p", then="Solved 1 of 1")
    assert runtime.runs.finished(1)["verse"].trials == 1


async def test_other_work_is_opened_and_running_work_is_not_dropped_unasked(launch, runtime, home, opens_on):
    (home / "jobs").mkdir()
    (home / "jobs/commits.toml").touch()
    async with launch(HANG) as ui:
        await ui.press("r", "ctrl+o")
        await ui.choose("Job: commits", then="Stop this first?")
        await ui.press("enter", then="Ask commits")
        assert opens_on() == "commits"
        await ui.press("ctrl+o")
        await ui.choose("A task file")
        await ui.fill("absent.toml", then="does not exist")
        await ui.fill("tasks.toml", then="2 tasks")
    with runtime.runs.claim(1):
        assert opens_on() == ["oldest", "youngest"]


async def test_running_without_a_sandbox_needs_a_yes_in_the_app(launch, runtime, monkeypatch):
    async def obstacle(_):
        return "the kernel is too old"

    monkeypatch.setattr(Sandbox, "obstacle", obstacle)
    async with launch(size=SMALL) as ui:
        await ui.press("r", then="Outside the sandbox")
        await ui.press("enter", "escape", then="nothing was run")
        assert not runtime.runs.recent()
        await ui.press("r", then="Outside the sandbox")
        await ui.press("a", then="Solved 2 of 2")


async def test_a_model_is_chosen_when_the_first_run_needs_one(launch, runtime, server, home):
    runtime.settings = runtime.settings.but(model=None)
    async with launch(size=SMALL) as ui:
        await ui.until("no model yet")
        await ui.press("r")
        await ui.choose("ollama:mock", then="Solved 2 of 2")
    assert runtime.workspace.settings().model == "ollama:mock:latest"


async def test_the_engine_is_installed_after_a_yes_in_the_app(launch, runtime, home, monkeypatch):
    async def install(progress, note):
        runtime.models.loaded["my.gguf"] = ScriptedModel(learner)

    monkeypatch.setattr(readiness.installing, "is_up_to_date", lambda: False)
    monkeypatch.setattr(readiness.installing, "install", install)
    (home / "my.gguf").touch()
    runtime.settings = runtime.settings.but(model="my.gguf")
    async with launch(size=SMALL) as ui:
        await ui.press("r", then="Install llama.cpp")
        await ui.press("y", then="Solved 2 of 2")


async def test_a_download_needs_a_yes_in_the_app(launch, runtime, monkeypatch):
    async def pull(profile, progress):
        runtime.models.loaded[profile.name] = ScriptedModel(learner)

    monkeypatch.setattr(readiness.installing, "is_up_to_date", lambda: True)
    monkeypatch.setattr(download, "pull", pull)
    runtime.settings = runtime.settings.but(model="smollm2-1.7b")
    async with launch(size=SMALL) as ui:
        await ui.press("r", then="Download smollm2-1.7b (")
        await ui.press("n", then="is not downloaded")
        await ui.press("r", then="Download smollm2-1.7b (")
        await ui.press("y", then="Solved 2 of 2")
