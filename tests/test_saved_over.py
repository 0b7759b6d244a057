"""What an editor's older buffer saves over is offered back, and a failed write changes nothing."""

import dataclasses
import resource
import signal
import subprocess
import sys

import pytest

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.examples import Item, examples_in

DESK = Scope("tag", "desk")


def row(message, team, *marks):
    return Item(DESK, (("message", message), ("team", team)), frozenset(marks))


TAP, VPN, LIFT = row("The tap drips", "building"), row("No VPN", "access"), row("Lift\nstuck", "building")


@pytest.fixture
def notebook(runtime):
    runtime.notebook.edit("learn", lambda now: example_edits.add(now, [TAP, VPN]))
    return runtime.notebook


def items(notebook):
    return {each.item for each in examples_in(notebook.read()).placed}


@pytest.mark.parametrize("team", ["plumbing", "building"])
def test_a_correction_comes_back_in_place_of_the_old_answer(notebook, cli, team):
    buffer, corrected = notebook.path.read_text(), row("The tap drips", team, "corrected")
    notebook.edit("correct", lambda now: example_edits.replace(now, TAP, corrected))
    notebook.path.write_text(f"{buffer}\nMy own line.\n")
    restored = cli("notebook", "restore")
    assert f"The tap drips | {team} (corrected)" in restored.out and "Restored 1 example." in restored.err
    assert items(notebook) == {corrected, VPN} and "My own line." in notebook.path.read_text()
    assert not notebook.overwritten()


def test_all_that_came_after_the_buffer_is_offered(notebook, cli):
    buffer, heat = notebook.path.read_text(), row("No heat", "building")
    notebook.edit("accept", lambda now: example_edits.add(now, [LIFT, heat]))
    notebook.edit("add", lambda now: edits.add(now, Lesson("Be brief.", DESK)))
    notebook.path.write_text(buffer.replace("| No VPN | access |\n", ""))
    assert "Restored 1 lesson and 2 examples." in cli("notebook", "restore").err
    assert items(notebook) == {TAP, LIFT, heat}, "the row that the buffer had was deleted on purpose"


@pytest.mark.parametrize(("old", "new"), [("| No VPN | access |\n", ""), ("access", "network")])
def test_an_edit_of_an_example_that_the_editor_saw_is_not_questioned(notebook, old, new):
    notebook.path.write_text(notebook.path.read_text().replace(old, new))
    assert not notebook.overwritten() and notebook.was_deleted(VPN.id)


def test_a_later_answer_outdates_the_offer(notebook):
    buffer, first = notebook.path.read_text(), row("No VPN", "network", "corrected")
    notebook.edit("correct", lambda now: example_edits.replace(now, VPN, first))
    notebook.path.write_text(buffer)
    assert len(notebook.overwritten()) == 1
    second = dataclasses.replace(row("No VPN", "devices"), marks=first.marks)
    notebook.edit("correct", lambda now: example_edits.replace(now, VPN, second))
    assert not notebook.overwritten()


def test_an_example_can_be_let_go(notebook, cli):
    buffer = notebook.path.read_text()
    notebook.edit("accept", lambda now: example_edits.add(now, [LIFT]))
    notebook.path.write_text(buffer)
    assert "Let go of 1 example." in cli("notebook", "restore", "--discard").err
    assert not notebook.overwritten() and notebook.path.read_text() == buffer


@pytest.mark.parametrize("change", [lambda now: now, lambda now: example_edits.remove(now, [TAP])])
def test_a_file_that_went_with_a_change_comes_back_with_it(notebook, cli, home, change):
    (job := home / "desk.toml").write_text("# mine\n")
    notebook.edit("remove the job", change, {job: None})
    assert not job.exists()
    cli("notebook", "undo")
    assert job.read_text() == "# mine\n" and items(notebook) == {TAP, VPN}
    cli("notebook", "redo")
    assert not job.exists()
    job.write_text("# another\n")
    with pytest.raises(BadInput, match=r"desk\.toml has changed"):
        notebook.undo()
    assert job.read_text() == "# another\n"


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
