"""Tools with no example: one call in each reply, with the help that code gives."""

from fakes import ScriptedModel
from toolboxes import RETURN, library, naming, task

POST = """
from pathlib import Path

def address_of(name: str) -> list[str]:
    return [each for each in ["ada.byron@example.org"] if name in each]

def send(to: str) -> None:
    Path("sent").write_text(to)
"""


def calling(*calls, first=(), then=()):
    """Each call is two replies: the choice of its tool, and the rest up to the last bracket."""
    parts = (call.removesuffix(")").partition("=") for call in calls)
    replies = [reply for opening, _, rest in parts for reply in (f'```python\n{opening}="', rest[1:])]
    model = ScriptedModel(*first, *replies, "Done", *then)
    model.info.prefills = True
    return model


async def test_an_empty_search_is_widened_and_the_pass_leaves_a_program(play, home):
    library(home)
    calls = 'search_loans(text="Dracula", due_to="2020-01-01")', 'return_book(loan_id="L-1264")'
    model = calling(*calls, first=[naming("search_loans")])
    run = await play(model, file="library.toml", limit=1)
    assert run.summary.solved == 1 and run.step[1].step.action == 'search_loans(text="Dracula")'
    assert model.requests[1].constraint.choices[0] == '```python\nsearch_loans(text="'
    assert "return_book" not in str(model.requests[1].constraint)
    assert "2020" not in model.prompts[3] and "L-1264" in model.prompts[3]
    assert RETURN in (home / "notebook.md").read_text()


async def test_a_made_up_address_is_looked_up_and_never_sent_to(play, home):
    (home / "post.py").write_text(POST)
    (home / "desk").mkdir()
    model = calling(
        'send(to="bob@example.com")', 'send(to="ada@example.com")', 'send(to="ada.byron@example.org")'
    )
    run = await play(model, task(["post.py"], "grep -q byron sent", prompt="Write to Ada.", folder="desk"))
    assert run.summary.solved == 1 and "bob@example.com is made up" in model.prompts[2]
    assert [each.step.action for each in run.step] == [
        'address_of(name="ada")',
        'send(to="ada.byron@example.org")',
    ]


async def test_a_question_is_answered_in_words_and_its_example_prints(play, home):
    library(home)
    keys = {"prompt": "Which card has Dracula?", "folder": "library/records", "answer": "C9", "tags": ["q"]}
    model = calling('search_loans(text="Dracula"); print(1)', then=[" C9."])
    assert (await play(model, task(["library/tools.py"], None, **keys))).summary.solved == 1
    assert 'print(search_loans(text="Dracula"))' in (home / "notebook.md").read_text()
