"""What an editor's older buffer saves over is offered back, and a failed write changes nothing."""

import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

TABLE = "## Tag: desk\n\n<!-- examples -->\n| message | team |\n|---|---|\n"
VPN_ROW = "| No VPN | access |\n"
LIFT_BLOCK = "## Tag: desk\n<!-- example -->\nmessage:\n```\nLift\nstuck\n```\nteam:\n```\nbuilding\n```\n"
TAP, VPN, LIFT = ("The tap drips", "building"), ("No VPN", "access"), ("Lift\nstuck", "building")


def take_in(cli, text):
    Path("theirs.md").write_text(text)
    return cli("notebook", "import", "theirs.md", "--apply")


@pytest.fixture
def notebook(cli, home):
    (home / "jobs").mkdir()
    (home / "jobs/desk.toml").write_text('inputs = "message"\noutputs = "team"\n')
    take_in(cli, f"{TABLE}| The tap drips | building |\n{VPN_ROW}")
    return home / "notebook.md"


def items(cli):
    listed = cli("notebook", "list", "--examples", "--json").json
    return {(*each["example"].values(), *["corrected"] * each["corrected"]) for each in listed}


def correct(cli, message, team):
    assert cli("correct", "--job", "desk", "--input", message, team).status == 0


def offers(cli):
    return "An editor saved over" in cli("notebook", "list").err


@pytest.mark.parametrize("team", ["plumbing", "building"])
def test_a_correction_comes_back_in_place_of_the_old_answer(notebook, cli, team):
    buffer = notebook.read_text()
    correct(cli, "The tap drips", team)
    notebook.write_text(f"{buffer}\nMy own line.\n")
    restored = cli("notebook", "restore")
    assert f"The tap drips | {team} (corrected)" in restored.out and "Restored 1 example." in restored.err
    assert items(cli) == {("The tap drips", team, "corrected"), VPN}
    assert "My own line." in notebook.read_text() and not offers(cli)


def test_all_that_came_after_the_buffer_is_offered(notebook, cli):
    buffer = notebook.read_text()
    take_in(cli, f"{LIFT_BLOCK}\n{TABLE}| No heat | building |\n")
    cli("notebook", "add", "Be brief.", "--tag", "desk")
    notebook.write_text(buffer.replace(VPN_ROW, ""))
    assert "Restored 1 lesson and 2 examples." in cli("notebook", "restore").err
    assert items(cli) == {TAP, LIFT, ("No heat", "building")}, "the buffer's row was deleted on purpose"


@pytest.mark.parametrize("row", ["", "| No VPN | network |\n"])
def test_an_edit_of_an_example_that_the_editor_saw_is_not_questioned(notebook, cli, row):
    buffer = notebook.read_text()
    notebook.write_text(buffer.replace(VPN_ROW, row))
    assert not offers(cli)
    notebook.write_text(buffer.replace(VPN_ROW, ""))
    assert "You deleted" in take_in(cli, TABLE + VPN_ROW).err


def test_a_later_answer_outdates_the_offer(notebook, cli):
    buffer = notebook.read_text()
    correct(cli, "No VPN", "network")
    notebook.write_text(buffer)
    assert "saved over 1 example" in cli("notebook", "list").err
    correct(cli, "No VPN", "devices")
    assert not offers(cli)


def test_an_example_can_be_let_go(notebook, cli):
    buffer = notebook.read_text()
    take_in(cli, LIFT_BLOCK)
    notebook.write_text(buffer)
    assert "Let go of 1 example." in cli("notebook", "restore", "--discard").err
    assert not offers(cli) and notebook.read_text() == buffer


@pytest.mark.parametrize("name", ["desk", "without-examples"])
def test_a_file_that_went_with_a_change_comes_back_with_it(notebook, cli, home, name):
    (job := home / f"jobs/{name}.toml").write_text("# mine\n")
    cli("jobs", "remove", name)
    assert not job.exists()
    cli("notebook", "undo")
    assert job.read_text() == "# mine\n" and items(cli) == {TAP, VPN}
    cli("notebook", "redo")
    assert not job.exists()
    job.write_text("# another\n")
    done = cli("notebook", "undo")
    assert done.status == 2 and f"{name}.toml has changed" in done.err and job.read_text() == "# another\n"


@pytest.mark.parametrize("words", [("add", "Be brief."), ("remove", "Rule 7."), ("undo",)])
def test_a_store_that_cannot_grow_leaves_the_notebook_as_it_was(cli, home, words):
    def leave_room_for_the_notebook_alone():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    (path := home / "notebook.md").write_text("".join(f"- Rule {number}.\n" for number in range(3000)))
    cli("notebook", "add", "Be kind.")
    before = path.read_text()
    command = [sys.executable, "-m", "reflexion_tui", "notebook", *words]
    done = subprocess.run(command, capture_output=True, preexec_fn=leave_room_for_the_notebook_alone)
    assert done.returncode == 3 and b"store.db" in done.stderr and path.read_text() == before
    assert "saved over" not in cli("notebook", "list").err
