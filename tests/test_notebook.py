import random
import re
import subprocess
import sys
import time
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import one_line
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.file import Notebook
from reflexion_tui.memory.notebook.rewriting import rewritten, shown_text
from reflexion_tui.store.database import Database

OWN = [
    "Some prose, with  trailing space \n",
    "<!-- a comment\n- no lesson\n-->\n",
    "| a | b |\n|---|---|\n| - | 1 |\n",
    "```\n- no lesson\n## Tag: fenced\n```\n",
    "> - quoted, no lesson\n",
    "***\n",
    "## Tag: a\n",
    "#### TAG:  Б\n",
    "Everywhere\n----------\n",
    "## Ideas\n",
]
ITEMS = [
    "- L{}\n",
    "* [x] L{}\n",
    "+ L{} wraps\n  onto L\n",
    "1. L{} (pinned)\n",
    "7) ~~L{}~~\n",
    "- L{}\n  - L note\n",
]
SCOPES = [Scope(), Scope("tag", "A"), Scope("tag", "б"), Scope("tag", "new")]


def read(text):
    return [(str(each.scope), each.text, each.pinned, each.muted) for each in Document(text.encode()).lessons]


def add(notebook, text):
    notebook.edit("add", lambda now: edits.add(now, Lesson(text)))


@pytest.fixture
def notebook(home):
    return Notebook(home / "notebook.md", Database(home / ".reflexion/store.db"))


def test_it_reads_as_people_type_it():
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
    assert read(text.replace(" ", "\u00a0")) == expected
    assert read(text) == read(text.replace("\n", "\r\n")) == read(text.replace("\n", "\r")) == expected


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(OWN + ITEMS), max_size=12),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.lists(
        st.tuples(
            st.sampled_from(["add", "remove", "pin", "mute", "reword", "move", "merge"]), st.integers(0, 99)
        ),
        max_size=8,
    ),
)
def test_any_edits_leave_all_other_bytes_alone(blocks, newline, encoding, steps):
    text = "---\ntitle: x\n---\n\n" + "\n".join(block.format(n) for n, block in enumerate(blocks))
    document = Document(text.replace("\n", newline).encode(encoding))
    for turn, (step, number) in enumerate(steps):
        before, scope = document, SCOPES[number % 4]
        chosen = (
            [document.lessons[(number + n) % len(document.lessons)] for n in (0, 1)]
            if document.lessons
            else []
        )
        if step == "add" or not chosen:
            document, chosen = edits.add(document, Lesson(f"L new {turn}", scope)), []
        elif step == "merge" and chosen[0] != chosen[1]:
            document = edits.merge(document, *chosen)
        else:
            lesson, chosen = chosen[0], chosen[:1]
            changes = {
                "pin": {"pinned": not lesson.pinned},
                "mute": {"muted": not lesson.muted},
                "reword": {"text": f"L other {turn}"},
            }
            if step in changes:
                document = edits.change(document, lesson, **changes[step])
            else:
                document = (
                    edits.move(document, lesson, scope) if step == "move" else edits.remove(document, lesson)
                )
        untouched = before.text
        for entry in sorted(map(before.entry, chosen), key=lambda entry: -entry.start):
            untouched = untouched[: entry.start] + untouched[entry.end :]
        lines = iter(document.text.splitlines(keepends=True))
        assert all(line in lines for line in untouched.splitlines(keepends=True)), (
            "every other line, in order"
        )
        assert document.content == document.text.encode(encoding)
        assert newline == "\n" or "\n" not in document.text.replace("\r\n", "")


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                *"#->*+_=|\\[]<1.) \n\t`~a\x1b\u2028",
                "## Tag: x",
                "(pinned)",
                "~~",
                "```",
                "[ ] ",
                "<!--",
                "[a]: b",
            ]
        ),
        min_size=1,
        max_size=8,
    )
    .map("".join)
    .map(one_line)
    .filter(bool)
)
def test_any_text_is_one_plain_lesson(text):
    lesson = Lesson(text, Scope("task", "t"), notes=(text,))
    document = edits.add(Document(b"- before\n\n## Task: t\n\n## After\n- after\n"), lesson)
    assert document.lessons == [Lesson("before"), lesson, Lesson("after")]


PLAIN = ["- a (pinned) \n", "* b | c\n", "- d\r\n  - e\r\n", "- f\n"] * 4
ODD = [
    "\n",
    "```\n",
    "<!--\n",
    "- g -->\n",
    "---\n",
    "|-|-|\n",
    "  wrap\n",
    "# Tag: h\n",
    "> i\n",
    "1. j\n",
    "<div>\n",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PLAIN + ODD), min_size=4, max_size=14).map("".join))
@example("- a\n* b | c\n* b | c\n|-|-|\n")
def test_the_short_cut_reads_as_the_parser_does(text):
    quick = Document(text.encode()).entries
    with mock.patch("reflexion_tui.memory.notebook.parsing._PLAIN_RUN", re.compile("(?!)")):
        assert quick == Document(text.encode()).entries


@pytest.mark.parametrize("name", ["C#", "a #", "*x*", "`y`", "HumanEval/0", "__init__", "a: b", "#", "<b>"])
def test_any_task_id_makes_a_heading(name):
    lesson = Lesson("x", Scope("task", name))
    assert edits.add(Document(b""), lesson).lessons == [lesson]


@pytest.mark.parametrize("ending", ["```\nnever closed", "<!-- never closed", "- no line end", "prose"])
def test_a_lesson_is_added_whatever_the_file_ends_with(ending):
    document = edits.add(Document(f"# Notes\n\n{ending}".encode()), Lesson("New.", Scope("tag", "t")))
    assert Lesson("New.", Scope("tag", "t")) in document.lessons and ending in document.text


def test_a_link_stays_a_link(notebook, tmp_path):
    (real := tmp_path / "real.md").write_text("")
    real.chmod(0o640)
    notebook.path.symlink_to(real)
    add(notebook, "One.")
    assert notebook.path.is_symlink() and "One." in real.read_text() and real.stat().st_mode & 0o777 == 0o640


def test_every_change_is_undone_across_restarts(notebook, home):
    notebook.path.write_bytes(b"\xef\xbb\xbfMine\r\n")
    versions = [notebook.read().content]
    add(notebook, "One.")
    versions.append(notebook.read().content)
    notebook.path.write_bytes(b"An editor's\n")
    reopened = Notebook(notebook.path, Database(home / ".reflexion/store.db"))
    for version in reversed(versions):
        reopened.undo()
        assert notebook.path.read_bytes() == version
    with pytest.raises(BadInput, match="nothing to undo"):
        reopened.undo()
    reopened.undo(backwards=False)
    assert notebook.path.read_bytes() == versions[1]


def test_lessons_under_a_stale_save_are_offered_back(notebook):
    notebook.path.write_text("## Everywhere\n\n- Old.\n- Unwanted.\n")
    add(notebook, "New.")
    notebook.path.write_text("## Everywhere\n\n- Old.\n- Typed.\n")
    assert [each.text for each in notebook.overwritten()] == ["New."]
    notebook.restore(notebook.overwritten())
    assert [each.text for each in notebook.read().lessons] == ["Old.", "Typed.", "New."]
    assert notebook.was_deleted(Lesson("unwanted").id) and not notebook.overwritten()


def test_a_deletion_beside_a_newer_lesson_is_deliberate(notebook):
    add(notebook, "First.")
    add(notebook, "Second.")
    notebook.path.write_text(notebook.path.read_text().replace("- First.\n", ""))
    assert not notebook.overwritten() and notebook.was_deleted(Lesson("First.").id)


def test_a_save_during_our_edit_is_kept(notebook):
    def change(now):
        if not now.lessons:
            notebook.path.write_text("- Theirs.\n")
        return edits.add(now, Lesson("Ours."))

    notebook.edit("add", change)
    assert [each.text for each in notebook.read().lessons] == ["Theirs.", "Ours."]


def test_editing_the_whole_file_keeps_what_arrived_meanwhile():
    opened = Document(b"\x1b title\r\n- One.\r\n\r\n## End\n")
    now = edits.add(opened, Lesson("Learned.", Scope("tag", "t")))
    merged = rewritten(opened, shown_text(opened).replace("One", "Uno"), now)
    assert merged.content == now.content.replace(b"One", b"Uno")


def test_a_full_disk_leaves_the_file_whole(notebook, monkeypatch):
    add(notebook, "One.")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(Fault, match="No space"):
        add(notebook, "Two.")
    assert [each.text for each in notebook.read().lessons] == ["One."]
    assert not list(notebook.path.parent.glob("*.tmp"))


def test_limits_are_named(notebook):
    with pytest.raises(BadInput, match="deep"):
        Document(b"> " * 500 + b"x")
    notebook.path.write_bytes(b"x" * (2**24 + 1))
    with pytest.raises(BadInput, match="16 MB"):
        notebook.read()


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


def test_four_processes_lose_nothing(notebook):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.DEVNULL) for name in "abcd"
    ]
    assert [each.wait() for each in writers] == [0] * 4
    assert len(notebook.read().by_id) == 400


def test_a_kill_at_any_moment_leaves_a_whole_file(notebook):
    notebook.path.write_text("Mine.\n")
    moments = random.Random(0)
    for name in "abcdefgh":
        with subprocess.Popen([sys.executable, "-c", WRITER, name], stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            time.sleep(moments.random() / 20)
            writer.kill()
            reported = 1 + len(writer.stdout.readlines())
        document = notebook.read()
        assert document.text.startswith("Mine.\n") and document.text.endswith(".\n")
        assert sum(each.text.startswith(f"Lesson {name} ") for each in document.lessons) >= reported
