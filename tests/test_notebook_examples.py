import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import MARKS, tidy_value
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in

JOB = Scope("tag", "job")
TABLE = "<!-- examples -->\n| q | a |\n|---|---|\n"
OTHERS = (
    "# Mine\n\n| q | a |\n|---|---|\n| no | example |\n\n## Tag: "
    "job\n\n- A lesson.\n\n## Tag: other\n\n- Another.\n"
)
PIECES = [
    "a",
    " ",
    "\n",
    "|",
    "\\",
    "~~",
    "(pinned)",
    "```",
    "- x",
    "## Tag: y",
    "<!-- example -->",
    "\r",
    "\x1b",
    "é",
    "\t",
    "\u00a0",
]
values = st.lists(st.sampled_from(PIECES), max_size=6).map("".join).map(tidy_value)


def item(question, answer, *marks):
    return Item(JOB, (("q", question), ("a", answer)), frozenset(marks))


def items_in(text):
    document = text if isinstance(text, Document) else Document(text.encode())
    return [each.item for each in examples_in(document).under(JOB)]


@given(
    st.lists(st.tuples(values.filter(bool), values, st.sets(st.sampled_from(MARKS))), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_example_reads_back_and_leaves_the_rest_alone(rows, newline):
    before = Document(OTHERS.replace("\n", newline).encode())
    items = list({item(question, answer, *marks) for question, answer, marks in rows})
    after = example_edits.add(before, items)
    assert set(items_in(after)) == set(items) and after.lessons == before.lessons
    assert example_edits.remove_all(after, JOB).text.split() == before.text.split()


def test_only_a_marked_table_holds_examples():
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
def test_examples_as_people_type_them(typed, read):
    assert items_in(f"## Tag: Job\n\n{typed}") == [read]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (f"{TABLE}| a | b | c |\n", "line 5: .* more cells"),
        ("<!-- examples -->\n| q | a |\n| x | y |\n", "line 3: .* under its header"),
    ],
)
def test_a_faulty_table_is_named_and_spoils_no_other_tag(typed, said):
    document = Document(f"## Tag: job\n{typed}".encode())
    with pytest.raises(BadInput, match=said):
        items_in(document)
    assert examples_in(document).under(Scope("tag", "other")) == []


def test_an_example_is_changed_in_its_place():
    document = Document(f"## Tag: job\n{TABLE}|x|y|\n|z|w|\n".encode())
    pinned = dataclasses.replace(item("x", "y"), marks=frozenset(["pinned"]))
    assert example_edits.replace(document, item("x", "y"), pinned).text.endswith(
        "| x (pinned) | y |\n|z|w|\n"
    )


def test_a_lesson_goes_above_the_examples():
    document = example_edits.add(Document(b""), [item("x", "y")])
    assert (
        edits.add(document, Lesson("A rule.", JOB)).text == f"## Tag: job\n\n- A rule.\n\n{TABLE}| x | y |\n"
    )
