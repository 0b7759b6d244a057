"""An operation touches one item, ids tell lessons apart, and a change costs only the reading of itself."""

import hashlib
import shutil
import sqlite3

import pytest
from fakes import RULE, Script, ScriptedModel, code
from hypothesis import given, settings
from hypothesis import strategies as st
from test_durability import FORMAT_1

from reflexion_tui import search
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.memory.notebook import edits, parsing
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.recall.word_index import WordIndex

PINNED, LEARNED = "- Return a tuple. (pinned)\n", "- Return a tuple.\n  - From: t, trial 1\n"
ADD = 'id = "add"\nprompt = "Write add(a, b)."\ntests = "assert add(1, 2) == 3"'


@pytest.fixture
def file(home):
    return home / "notebook.md"


def listed(cli, key="id"):
    return [line[key] for line in cli("notebook", "list", "--json").json]


@pytest.mark.parametrize("items", [[PINNED, LEARNED], [LEARNED, PINNED], [LEARNED, LEARNED, PINNED, LEARNED]])
def test_tidy_drops_only_the_proposed_items(cli, file, items):
    file.write_text("".join(items))
    cli("notebook", "tidy", "--apply")
    assert file.read_text() == PINNED


def test_a_proposal_whose_item_has_gone_takes_no_other():
    learned = Document((PINNED + LEARNED).encode()).lessons[1]
    with pytest.raises(BadInput, match="no longer there"):
        edits.remove(Document(PINNED.encode()), learned)


@pytest.mark.parametrize(
    ("words", "becomes"),
    [
        (("remove",), ""),
        (("mute",), "- ~~Sort.~~\n"),
        (("pin",), "- Sort. (pinned)\n"),
        (("edit", "Order."), "- Order.\n"),
    ],
)
@pytest.mark.parametrize("place", range(3))
def test_a_command_changes_one_item(cli, file, words, becomes, place):
    layout, items = "## Tag: a\n{}{}## Tag: b\n{}", ["- Sort.\n"] * 3
    file.write_text(layout.format(*items))
    assert cli("notebook", words[0], listed(cli)[place], *words[1:]).status == 0
    items[place] = becomes
    assert file.read_text() == layout.format(*items)


def test_words_that_name_two_items_change_neither(cli, file):
    file.write_text(PINNED + LEARNED)
    ids = listed(cli)
    for reference in ("Return a tuple.", Lesson("Return a tuple.").id):
        done = cli("notebook", "remove", reference)
        assert done.status == 2 and f"{ids[0]} (Everywhere, pinned), {ids[1]}" in done.err
    assert [cli("notebook", "remove", each).status for each in ids] == [0, 0], "an id outlasts its twin"


def test_twins_are_moved_and_merged_as_items(cli, file):
    file.write_text(f"## Tag: a\n{PINNED}## Tag: b\n{LEARNED}")
    cli("notebook", "move", listed(cli)[0], "--tag", "b")
    assert listed(cli, "pinned") == [False, True]
    assert cli("notebook", "merge", *[listed(cli)[0]] * 2).status == 2
    cli("notebook", "merge", *reversed(listed(cli)))
    assert file.read_text() == f"## Tag: a\n## Tag: b\n{PINNED}"


async def test_the_app_changes_the_item_under_the_cursor(launch, file):
    file.write_text("- Sort.\n" * 3)
    async with launch() as ui:
        await ui.press("3", then="3 lessons")
        await ui.press("down", "down", "x", then="(muted)")
        await ui.press("up", "p", then="(pinned)")
    assert file.read_text() == "- Sort.\n- Sort. (pinned)\n- ~~Sort.~~\n"


def test_letter_case_in_a_literal_makes_another_lesson(cli):
    for text in ("Return 'N/A'.", "Return 'n/a'.", "return 'n/a'"):
        cli("notebook", "add", text)
    assert listed(cli, "text") == ["Return 'N/A'.", "Return 'n/a'."]
    cli("notebook", "remove", "Return 'n/a'.")
    assert listed(cli, "text") == ["Return 'N/A'."]


async def test_deleting_a_lesson_does_not_forbid_its_other_case(play, runtime):
    lower, upper = (f"The function must return {each} for no ages." for each in ("'n/a'", "'N/A'"))
    runtime.notebook.edit("add", lambda now: edits.add(now, Lesson(lower)))
    runtime.notebook.edit("remove", lambda now: edits.remove(now, Lesson(lower)))
    run = await play(ScriptedModel("No.", lower, upper, "No."), strategy="reflexion", limit=1, max_trials=2)
    assert [each.text for each in run.lesson] == [upper]


def test_stored_evidence_stays_with_its_lesson_when_ids_lengthen(cli, home, file):
    rule = "Return 'N/A' for an empty list."
    old_id = hashlib.sha256(rule.lower().rstrip(".").encode()).hexdigest()[:10]
    shutil.copytree(FORMAT_1, home, dirs_exist_ok=True)
    file.write_text(file.read_text().replace(RULE, rule))
    (home / ".reflexion").mkdir()
    with sqlite3.connect(home / ".reflexion/store.db") as store:
        store.executescript(
            (home / "store.sql")
            .read_text()
            .replace(Lesson(RULE).id, old_id)
            .replace(RULE, rule.replace("'", "''"))
        )
        store.execute("UPDATE notebooks SET content = ?", [file.read_bytes()])
        grave = '["Say YES.", "Everywhere", false, false, []]'
        store.execute("INSERT INTO graves VALUES ('notebook.md', ?, 1, ?)", [Lesson("say yes").id, grave])
    store.close()
    assert "after oldest failed trial 1" in cli("notebook", "show", old_id).out
    cli("notebook", "add", rule.lower(), "--tag", "census")
    assert (listed(cli, "uses"), listed(cli, "pairs")) == ([2, 0], [2, 0])
    assert [cli("notebook", "restore").err for _ in range(2)] == [
        "Restored 1 lesson.\n",
        "Restored 0 lessons.\n",
    ]


@pytest.mark.parametrize(
    ("group", "sent"),
    [
        ("- Arithmetic:\n  - Sum both arguments.", "Arithmetic: Sum both arguments."),
        (
            "- **Basic sums**\n    * [ ] add\n    * ~~subtract~~\n    * never round",
            "Basic sums: add; never round",
        ),
        ("1. Arithmetic\n   1. Whole numbers:\n      - Sum them.", "Arithmetic: Whole numbers: Sum them."),
        ("- For two numbers: (pinned)\n\n  Sum them.", "For two numbers: Sum them."),
    ],
)
async def test_rules_under_a_label_are_sent(play, file, group, sent):
    file.write_text(f"## Task: add\n{group}\n")
    await play(model := ScriptedModel("No."), ADD, max_trials=1)
    assert model.prompts[0].endswith(f"Important: {sent}")


def test_a_run_says_which_nested_items_it_does_not_send(cli, server, home, file):
    (home / "add.toml").write_text(ADD)
    file.write_text(
        "## Task: add\n- Mind the sums\n  - Private.\n- Many:\n" + "  - Sum the arguments.\n" * 40
    )
    server.script = Script(code("def add(a, b): return a + b"))
    done = cli("run", "add.toml", "--model", "ollama:mock")
    assert "Private" not in server.script.prompts[0] and "nested items are notes" in " ".join(
        done.out.split()
    )
    assert "'Many:', with its nested items, is longer" in done.err


def test_a_group_is_curated_as_one_item(cli, file):
    file.write_text("- Sums:\n  - Add.\n- Sums:\n  - Round.\n")
    assert "Nothing to tidy" in cli("notebook", "tidy").err
    cli("notebook", "edit", listed(cli)[1], "Totals:")
    cli("notebook", "pin", Lesson("Sums:").id)
    assert file.read_text() == "- Sums: (pinned)\n  - Add.\n- Totals:\n  - Round.\n"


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


@pytest.mark.parametrize("tags", ["", 'tags = "all"\n'])
async def test_a_task_reads_and_indexes_no_other_tasks_lessons(play, file, monkeypatch, tags):
    others = (f"## Task: t{n}\n\n- Rule {n}.\n  - From: t{n}, trial 1\n\n" for n in range(200))
    file.write_text("## Tag: all\n\n" + "".join(f"- Old {n}.\n" for n in range(200)) + "".join(others))
    parsed, indexed = [], []
    parser, add = parsing.markdown_parser(), WordIndex.add
    monkeypatch.setattr(parser, "parse", lambda text, parse=parser.parse: parsed.append(text) or parse(text))
    monkeypatch.setattr(WordIndex, "add", lambda index, text: indexed.append(text) or add(index, text))

    def model(prompt):
        if "A failed attempt" in prompt:
            return f"Next time, take way {len(parsed)}."
        return "Answer: x" if "take way" in prompt else "Answer: y"

    tasks = tags + "".join(f'[[task]]\nprompt = "Say {n}."\nanswer = "x"\n' for n in range(3))
    assert (await play(ScriptedModel(model), tasks, strategy="reflexion")).summary.solved == 3
    assert len(parsed) > 1 and max(map(len, parsed[1:])) < 400 and len(indexed) < 2 * 420


def test_the_growing_index_scores_as_the_library_does():
    texts = [
        "round the total",
        "an empty list gives none",
        "",
        "sort the list, the list of totals",
        "gone list",
    ]
    index = WordIndex()
    for text in texts:
        index.add(text)
    index.drop(4)
    wanted = search.Index(texts[:4]).scores("an empty total list", as_shares=True)
    assert list(index.shares("an empty total list", [3, 0, 2, 1])) == pytest.approx(
        [wanted[place] for place in (3, 0, 2, 1)]
    )


def test_a_removal_joins_no_prose_to_another_lessons_note():
    document = Document(b"- a\n  - note\n-     code\nProse.\n")
    assert edits.remove(document, document.lessons[1]).lessons == document.lessons[:1]


def test_marks_are_found_after_any_run_of_stars():
    [lesson] = Document(f"- ~~a{'*' * 100_000} b~~ **(Pinned)**.".encode()).lessons
    assert lesson.pinned and lesson.muted and lesson.text.endswith("* b")


def test_spaces_within_quotes_are_kept():
    lesson = edits.typed('Indent  with "    ".', Scope())
    assert [each.text for each in edits.add(Document(b""), lesson).lessons] == ['Indent with "    ".']
