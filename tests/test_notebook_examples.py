import re
from pathlib import Path

import pytest

NOTEBOOK = Path("notebook.md")
TABLE = "<!-- examples -->\n| q | a |\n|---|---|\n"
OTHERS = (
    "# Mine\n\n| q | a |\n|---|---|\n| no | example |\n\n## Tag: "
    "job\n\n- A lesson.\n\n## Tag: other\n\n- Another.\n"
)


def item(question, answer, *marks):
    return {"q": question, "a": answer}, set(marks)


@pytest.fixture
def items_in(cli):
    def read(text):
        NOTEBOOK.write_text(text)
        return [
            (each["example"], {mark for mark in ("pinned", "muted", "corrected") if each[mark]})
            for each in cli("notebook", "list", "--examples", "--tag", "job", "--json").json
        ]

    return read


def test_only_a_marked_table_holds_examples(items_in):
    fenced = f"```\n{TABLE}| in | a fence |\n```\n"
    assert items_in(f"{OTHERS}\n## Tag: job\n{fenced}\n{TABLE}| x | y |\nProse.\n") == [item("x", "y")]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("<!--Examples-->\n\nq|a\n-|-\nx|y\n", item("x", "y")),
        (f"- Lesson.\n{TABLE}|  x  |  y  |  |\n| | |\n", item("x", "y")),
        (f"{TABLE}| x |\n", item("x", "")),
        (f"{TABLE}| ~~x~~ | y (Pinned) |\n", item("x", "y", "muted", "pinned")),
        (f"{TABLE}| a \\| b | y |", item("a | b", "y")),
        (
            "<!-- example: pinned -->\nq:\n~~~\nx\n- y\n~~~\n\n**a**:\n\n```sql\nz\n```\n",
            item("x\n- y", "z", "pinned"),
        ),
    ],
)
def test_examples_as_people_type_them(items_in, typed, read):
    assert items_in(f"## Tag: Job\n\n{typed}") == [read]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (f"{TABLE}| a | b | c |\n", "line 5: .* more cells"),
        ("<!-- examples -->\n| q | a |\n| x | y |\n", "line 3: .* under its header"),
    ],
)
def test_a_faulty_table_is_named_and_spoils_no_other_tag(cli, typed, said):
    NOTEBOOK.write_text(f"## Tag: job\n{typed}\n## Tag: other\n- A rule.\n")
    done = cli("notebook", "export", "--tag", "job")
    assert done.status == 2 and re.search(said, done.err)
    assert cli("notebook", "export", "--tag", "other").out == "## Tag: other\n\n- A rule.\n"


def test_an_example_is_changed_in_its_place(cli):
    NOTEBOOK.write_text(f"## Tag: job\n{TABLE}|x|y|\n|z|w|\n")
    cli("notebook", "pin", cli("notebook", "list", "--examples", "--json").json[0]["id"])
    assert NOTEBOOK.read_text().endswith("| x (pinned) | y |\n|z|w|\n")


def test_a_lesson_goes_above_the_examples(cli):
    Path("theirs.md").write_text(f"## Tag: job\n{TABLE}|x|y|\n")
    cli("notebook", "import", "theirs.md", "--apply")
    cli("notebook", "add", "A rule.", "--tag", "job")
    assert NOTEBOOK.read_text() == f"## Tag: job\n\n- A rule.\n\n{TABLE}| x | y |\n"
