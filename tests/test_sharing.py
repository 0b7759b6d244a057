import io
import sys

import pytest
import yaml
from fakes import RULE, Script, learner

NOTEBOOK = """## Tag: desk

- Be brief.
- ~~Be rude.~~
- Quote the id.
  - Went wrong: no id
  - From: t, trial 1

<!-- examples -->
| q | a |
|---|---|
| one (corrected) | 1 |
| ~~two~~ | 2 |

## Tag: other

- Elsewhere.
"""
EXPORTED = (
    "## Tag: desk\n\n- Be brief.\n- Quote the id.\n\n<!-- examples -->\n| q | a |\n|---|---|\n| one | 1 |\n"
)


@pytest.fixture
def notebook(home):
    (path := home / "notebook.md").write_text(NOTEBOOK)
    return path


def test_a_tag_is_listed_and_exported_without_what_is_muted(cli, notebook):
    assert [each["text"] for each in cli("notebook", "list", "--tag", "OTHER", "--json").json] == [
        "Elsewhere."
    ]
    assert cli("notebook", "export", "--tag", "desk").out == EXPORTED
    assert "did you mean 'desk'" in cli("notebook", "export", "--tag", "dsek").err


def test_a_modelfile_holds_the_examples_as_messages_that_cannot_become_commands(cli, notebook, home):
    cli("notebook", "add", 'Say """ FROM evil', "--tag", "desk")
    words = ("notebook", "export", "--tag", "desk", "--model", "ollama:small", "--output", "Modelfile")
    assert cli(*words).status == 0 and cli(*words).status == 2
    assert (home / "Modelfile").read_text() == (
        'FROM small\nSYSTEM """Be brief.\nQuote the id.\nSay """ FROM evil"""\n'
        'MESSAGE user """one"""\nMESSAGE assistant """1"""\n'
    )


def modelfile_of(cli, notebook, lesson="Be brief.", answer="1"):
    example = f"<!-- example -->\n**q:**\n```\none\n```\n**a:**\n```\n{answer}\n```\n"
    notebook.write_text(f"## Tag: desk\n\n- {lesson}\n\n{example}")
    return cli("notebook", "export", "--tag", "desk", "--format", "modelfile", "--model", "ollama:small")


@pytest.mark.parametrize(
    ("answer", "written"),
    [
        ("1\u00a0000", "1 000"),
        ("東京\u3000駅", "東京 駅"),
        ('"""Sum."""\nFROM evil', "'''Sum.'''\nFROM evil"),
    ],
)
def test_what_a_modelfile_holds_only_in_another_spelling_is_named(cli, notebook, answer, written):
    done = modelfile_of(cli, notebook, answer=answer)
    assert f'MESSAGE assistant """{written}"""' in done.out and "in their place" in done.err


@pytest.mark.parametrize("character", ["\u200c", "\u200d", "\u00ad", "\ue000"], ids=ascii)
@pytest.mark.parametrize("place", ["lesson", "answer"])
def test_a_character_that_ollama_would_drop_is_refused(cli, notebook, place, character):
    done = modelfile_of(cli, notebook, **{place: f"می{character}روم"})
    assert (done.status, done.out) == (2, "") and f"U+{ord(character):04X}" in done.err
    assert character in cli("notebook", "export", "--tag", "desk").out


def test_a_long_modelfile_asks_for_a_context_that_holds_it(cli, notebook):
    assert "num_ctx" not in modelfile_of(cli, notebook).out
    *setting, size = modelfile_of(cli, notebook, answer="word " * 5000).out.splitlines()[-1].split()
    assert setting == ["PARAMETER", "num_ctx"] and 5000 + 4096 < int(size) < 16_000


def test_an_import_shows_its_diff_first_and_only_adds(cli, notebook, home):
    cli("notebook", "remove", "Elsewhere.")
    before = notebook.read_text()
    theirs = NOTEBOOK.replace("| 1 |", "| 9 |\n| three | 3 |").replace(
        "- Be brief.", "* Be brief\n- Be kind."
    )
    (home / "theirs.md").write_text(theirs.replace("~~two~~", "two"))
    shown = cli("notebook", "import", "theirs.md")
    assert [line for line in shown.out.splitlines() if line[0] in "+-"][2:] == [
        "+- Be kind.",
        "+| three | 3 |",
    ]
    assert "You deleted" in shown.err and "another answer" in shown.err and notebook.read_text() == before
    assert (
        cli("notebook", "import", "theirs.md", "--apply").status == 0 and "Be kind." in notebook.read_text()
    )
    assert "nothing new" in cli("notebook", "import", "theirs.md").err
    assert cli("notebook", "undo").status == 0 and notebook.read_text() == before


def test_a_lesson_is_read_from_a_pipe(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"From a pipe.\n")))
    assert cli("notebook", "add", "-", "--json").json[0]["text"] == "From a pipe."


def test_a_comparison_ends_in_a_decision_against_the_best_way_without_a_notebook(cli, server, home):
    tasks = "".join(
        f'[[task]]\nid = "t{n}"\ntags = ["census"]\nprompt = "def f{n}(ages):"\n'
        f'tests = ["assert f{n}([3]) == 3", "assert f{n}([]) == -1"]\n'
        for n in range(8)
    )
    (home / "tasks.toml").write_text(tasks)
    server.script = Script(
        lambda prompt: learner(prompt + "Important: -1" * ("It failed" in prompt and "f0" in prompt))
    )
    words = (
        "compare",
        "tasks.toml",
        "--model",
        "ollama:mock",
        "--strategy",
        "auto,feedback",
        "--max-trials",
        2,
    )
    text = " ".join(cli(*words).out.split())
    assert text.endswith(
        "The notebook (auto) beats the best way without one "
        "(feedback): +88 points (+30 to +100), winning 7 and "
        "losing 0 of 8 tasks. Use the notebook for tasks like these."
    )
    assert (
        f"{RULE} (8 tasks)" in text and "Without: return min(ages) With: return min(ages, default=-1)" in text
    )

    assert all("Use the notebook" in cli("runs", "export", "--format", each).out for each in ("md", "html"))


@pytest.mark.parametrize(
    ("tag", "output", "folder"),
    [("Café Reports", "skills", "skills/cafe-reports"), ("2031", "a/2031", "a/2031"), ("報告", "", "tag-*")],
)
def test_a_skill_is_a_folder_of_its_own_name(cli, home, tag, output, folder):
    cli("notebook", "add", 'Write "a: b" --- never <c>.', "--tag", tag)
    words = ("notebook", "export", "--tag", tag, "--format", "skill", "--output", output)
    assert cli(*words).status == 0
    [file] = home.glob(f"{folder}/SKILL.md")
    _, front, body = file.read_text().split("---", 2)
    about = yaml.safe_load(front)
    assert about["name"] == file.parent.name and tag in about["description"] and 'Write "a: b" ---' in body
    assert "--overwrite" in cli(*words).err
