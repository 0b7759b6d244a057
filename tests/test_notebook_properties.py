"""What holds for any notebook. Hundreds of cases each, so these call the document's functions directly."""

import re
from unittest import mock

from hypothesis import example, given, settings
from hypothesis import strategies as st

from reflexion_tui.core.example import MARKS, tidy_value
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.text import one_line
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in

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


JOB = Scope("tag", "job")


OTHERS = (
    "# Mine\n\n| q | a |\n|---|---|\n| no | example |\n\n"
    "## Tag: job\n\n- A lesson.\n\n## Tag: other\n\n- Another.\n"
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


@given(
    st.lists(st.tuples(values.filter(bool), values, st.sets(st.sampled_from(MARKS))), min_size=1, max_size=4),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_example_reads_back_and_leaves_the_rest_alone(rows, newline):
    before = Document(OTHERS.replace("\n", newline).encode())
    items = list({Item(JOB, (("q", q), ("a", a)), frozenset(marks)) for q, a, marks in rows})
    after = example_edits.add(before, items)
    assert {each.item for each in examples_in(after).under(JOB)} == set(items)
    assert after.lessons == before.lessons
    assert example_edits.remove_all(after, JOB).text.split() == before.text.split()


LINES = [
    *["- a\n", "- b\n  - From: t, trial 1\n", "## Tag: x\n", "## Task: y\n", "\n"] * 3,
    *["```\n", "<!--\n", "-->\n", "---\n", "===\n", "|-|-|\n", "- c | d\n", "  e\n", "2. f\n", "g", "> h\r"],
]


TEXTS = st.lists(st.sampled_from(LINES), max_size=12).map("".join)


@settings(max_examples=400)
@given(
    TEXTS, st.integers(0, 99), st.integers(0, 12), st.lists(st.sampled_from(LINES), max_size=2).map("".join)
)
def test_reading_a_change_gives_what_reading_the_whole_gives(text, place, length, inserted):
    place %= len(text) + 1
    changed = Document(text.encode()).with_text(text[:place] + inserted + text[place + length :])
    whole = Document(changed.content)
    for part in ("entries", "headings", "lessons", "by_id"):
        assert getattr(changed, part) == getattr(whole, part)
