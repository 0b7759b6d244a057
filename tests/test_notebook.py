"""The notebook's file, as commands and editors change it."""

import random
import subprocess
import sys
import time
from pathlib import Path

import pytest


@pytest.fixture
def notebook(home):
    return home / "notebook.md"


def listed(cli, *keys):
    return [tuple(line[key] for key in keys) for line in cli("notebook", "list", "--json").json]


def texts(cli):
    return [text for (text,) in listed(cli, "text")]


def is_known_as_deleted(cli, text):
    """An import passes over what the operator has deleted."""
    Path("theirs.md").write_text(f"- {text}\n")
    return "You deleted" in cli("notebook", "import", "theirs.md").err


def test_it_reads_as_people_type_it(cli, notebook):
    text = (
        "\ufeff---\ntags:\n- front matter\n---\n- Loose.\n\n### TAG: Reports\n* [ ] Wrapped\n  line. "
        "(Pinned)\n"
        "    - A note.\n\n```\n- fenced\n```\n"
        "**Task:** `m`\n===\n12) ~~Muted.~~\n\n# Other\n+ 空のリスト\n-\n"
    )
    expected = [
        ("Everywhere", "Loose.", False, False),
        ("Tag: Reports", "Wrapped line.", True, False),
        ("Task: m", "Muted.", False, True),
        ("Everywhere", "空のリスト", False, False),
    ]
    for old, new in (("", ""), (" ", "\u00a0"), ("\n", "\r\n"), ("\n", "\r")):
        notebook.write_bytes(text.replace(old, new).encode())
        assert listed(cli, "scope", "text", "pinned", "muted") == expected


@pytest.mark.parametrize("name", ["C#", "a #", "*x*", "`y`", "HumanEval/0", "__init__", "a: b", "#", "<b>"])
def test_any_task_id_makes_a_heading(cli, name):
    cli("notebook", "add", "x", "--task", name)
    [(scope, text)] = listed(cli, "scope", "text")
    kind, _, read = scope.partition(": ")
    assert (kind, read.strip("`*# "), text) == ("Task", name.strip("`*# "), "x"), (
        "markup is no part of a name"
    )


@pytest.mark.parametrize("ending", ["```\nnever closed", "<!-- never closed", "- no line end", "prose"])
def test_a_lesson_is_added_whatever_the_file_ends_with(cli, notebook, ending):
    notebook.write_text(f"# Notes\n\n{ending}")
    cli("notebook", "add", "New.", "--tag", "t")
    assert ("Tag: t", "New.") in listed(cli, "scope", "text") and ending in notebook.read_text()


def test_a_link_stays_a_link(cli, notebook, tmp_path):
    (real := tmp_path / "real.md").write_text("")
    real.chmod(0o640)
    notebook.symlink_to(real)
    cli("notebook", "add", "One.")
    assert notebook.is_symlink() and "One." in real.read_text() and real.stat().st_mode & 0o777 == 0o640


def test_every_change_is_undone_across_restarts(cli, notebook):
    notebook.write_bytes(b"\xef\xbb\xbfMine\r\n")
    versions = [notebook.read_bytes()]
    cli("notebook", "add", "One.")
    versions.append(notebook.read_bytes())
    notebook.write_bytes(b"An editor's\n")
    for version in reversed(versions):
        cli("notebook", "undo")
        assert notebook.read_bytes() == version
    done = cli("notebook", "undo")
    assert done.status == 2 and "nothing to undo" in done.err
    cli("notebook", "redo")
    assert notebook.read_bytes() == versions[1]


def test_lessons_under_a_stale_save_are_offered_back(cli, notebook):
    notebook.write_text("## Everywhere\n\n- Old.\n- Unwanted.\n")
    cli("notebook", "add", "New.")
    notebook.write_text("## Everywhere\n\n- Old.\n- Typed.\n")
    assert "saved over 1 lesson" in cli("notebook", "list").err
    cli("notebook", "restore")
    assert texts(cli) == ["Old.", "Typed.", "New."]
    assert is_known_as_deleted(cli, "unwanted") and not cli("notebook", "list").err


def test_a_deletion_beside_a_newer_lesson_is_deliberate(cli, notebook):
    cli("notebook", "add", "First.")
    cli("notebook", "add", "Second.")
    notebook.write_text(notebook.read_text().replace("- First.\n", ""))
    assert not cli("notebook", "list").err and is_known_as_deleted(cli, "First.")


def test_a_save_during_our_edit_is_kept(cli, editor_saves):
    editor_saves("- Theirs.\n")
    cli("notebook", "add", "Ours.")
    assert texts(cli) == ["Theirs.", "Ours."]


def test_a_full_disk_leaves_the_file_whole(cli, notebook, monkeypatch):
    cli("notebook", "add", "One.")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    done = cli("notebook", "add", "Two.")
    assert done.status == 3 and "No space" in done.err and texts(cli) == ["One."]
    assert not list(notebook.parent.glob("*.tmp"))


@pytest.mark.parametrize(("piece", "count", "said"), [(b"> ", 500, "deep"), (b"x", 2**24, "16 MB")])
def test_limits_are_named(cli, notebook, piece, count, said):
    notebook.write_bytes(piece * count + b"x")
    done = cli("notebook", "list")
    assert done.status == 2 and said in done.err


# A command would spend most of its time outside the write, where no race or kill can do harm.
WRITER = """
import sys
from pathlib import Path
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.store.database import Database
notebook = Notebook(Path("notebook.md"), Database(Path(".reflexion/store.db")))
for number in range(100):
    notebook.edit("add", lambda now: edits.add(now, Lesson(f"Lesson {sys.argv[1]} {number}.")))
    print(number, flush=True)
"""


def test_four_processes_lose_nothing(cli):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.DEVNULL) for name in "abcd"
    ]
    assert [each.wait() for each in writers] == [0] * 4
    assert len(set(texts(cli))) == 400


def test_a_kill_at_any_moment_leaves_a_whole_file(cli, notebook):
    notebook.write_text("Mine.\n")
    moments = random.Random(0)
    for name in "abcdefgh":
        with subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            time.sleep(moments.random() / 20)
            writer.kill()
            reported = 1 + len(writer.stdout.readlines())
        assert notebook.read_text().startswith("Mine.\n") and notebook.read_text().endswith(".\n")
        assert sum(text.startswith(f"Lesson {name} ") for text in texts(cli)) >= reported
