"""An operation touches one item, and ids tell lessons apart."""

import hashlib
import shutil
import sqlite3

import pytest
from fakes import FORMATS, RULE, Script, ScriptedModel, code

PINNED, LEARNED = "- Return a tuple. (pinned)\n", "- Return a tuple.\n  - From: t, trial 1\n"
ADD = 'id = "add"\nprompt = "Write add(a, b)."\ntests = "assert add(1, 2) == 3"'


@pytest.fixture
def file(home):
    return home / "notebook.md"


def id_of(text):
    """As stored formats have it, for words with no literal in them."""
    return hashlib.sha256(text.lower().rstrip(".").encode()).hexdigest()[:10]


def listed(cli, key="id"):
    return [line[key] for line in cli("notebook", "list", "--json").json]


@pytest.mark.parametrize("items", [[PINNED, LEARNED], [LEARNED, PINNED], [LEARNED, LEARNED, PINNED, LEARNED]])
def test_tidy_drops_only_the_proposed_items(cli, file, items):
    file.write_text("".join(items))
    cli("notebook", "tidy", "--apply")
    assert file.read_text() == PINNED


def test_a_proposal_whose_item_has_gone_takes_no_other(cli, file, editor_saves):
    file.write_text(PINNED + LEARNED)
    editor_saves(PINNED)
    done = cli("notebook", "tidy", "--apply")
    assert done.status == 2 and "no longer there" in done.err and file.read_text() == PINNED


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
    for reference in ("Return a tuple.", id_of("Return a tuple.")):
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


async def test_deleting_a_lesson_does_not_forbid_its_other_case(play, runtime, file):
    lower, upper = (f"The function must return {each} for no ages." for each in ("'n/a'", "'N/A'"))
    for text in (f"# Mine\n- {lower}\n", "# Mine\n"):
        file.write_text(text)
        runtime.notebook.read()
    run = await play(ScriptedModel("No.", lower, upper, "No."), strategy="reflexion", limit=1, max_trials=2)
    assert [each.text for each in run.lesson] == [upper]


def test_stored_evidence_stays_with_its_lesson_when_ids_lengthen(cli, home, file):
    rule = "Return 'N/A' for an empty list."
    old_id = id_of(rule)
    shutil.copytree(FORMATS / "1", home, dirs_exist_ok=True)
    file.write_text(file.read_text().replace(RULE, rule))
    (home / ".reflexion").mkdir()
    with sqlite3.connect(home / ".reflexion/store.db") as store:
        store.executescript(
            (home / "store.sql")
            .read_text()
            .replace(id_of(RULE), old_id)
            .replace(RULE, rule.replace("'", "''"))
        )
        store.execute("UPDATE notebooks SET content = ?", [file.read_bytes()])
        grave = '["Say YES.", "Everywhere", false, false, []]'
        store.execute("INSERT INTO graves VALUES ('notebook.md', ?, 1, ?)", [id_of("say yes"), grave])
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
    cli("notebook", "pin", id_of("Sums:"))
    assert file.read_text() == "- Sums: (pinned)\n  - Add.\n- Totals:\n  - Round.\n"


def test_a_removal_joins_no_prose_to_another_lessons_note(cli, file):
    file.write_text("- a\n  - note\n-     code\nProse.\n")
    first, second = listed(cli)
    cli("notebook", "remove", second)
    assert listed(cli) == [first] and cli("notebook", "show", first).out.endswith("a\n  note\n")


def test_marks_are_found_after_any_run_of_stars(cli, file):
    file.write_text(f"- ~~a{'*' * 100_000} b~~ **(Pinned)**.")
    [lesson] = cli("notebook", "list", "--json").json
    assert lesson["pinned"] and lesson["muted"] and lesson["text"].endswith("* b")


def test_spaces_within_quotes_are_kept(cli):
    cli("notebook", "add", 'Indent  with "    ".')
    assert listed(cli, "text") == ['Indent with "    ".']
