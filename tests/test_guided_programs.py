"""A request that is like no example: the model gives the call, and code finds its rows."""

from datetime import date

import pytest
from fakes import ScriptedModel
from toolboxes import RETURN, TODAY, library, naming, task

from reflexion_tui.core.example import Example
from reflexion_tui.tasks.tools.guidance import days_in
from reflexion_tui.tasks.tools.guided import is_like
from reflexion_tui.tools.derivation.mentions import periods

NOTES = '''
from pathlib import Path

def address_of(name: str) -> list[str]:
    return [each for each in ["ada.byron@example.org"] if name.lower() in each]

def list_notes() -> list[dict]:
    """All of them."""
    return [{"id": 1, "topic": "rent", "day": "2024-05-01"}, {"id": 2, "topic": "tax", "day": "2024-05-02"}]

def share(note_id: int, to: str, remark: str = "") -> None:
    Path("shared").write_text(f"{note_id} {to} {remark}")
'''


def writing(*replies):
    model = ScriptedModel(*replies)
    model.info.prefills = True
    return model


@pytest.fixture
def ask(play, home):
    library(home)
    (home / "notes.py").write_text(NOTES)

    async def run(model, prompt, tools="library/tools.py", command="true", **changes):
        keys = {"prompt": prompt, "folder": "library/records", "context": TODAY, "tags": ["desk"]}
        played = await play(model, task([tools], command, **keys), **{"max_trials": 1, **changes})
        return [
            each.step.action for each in played.step if not each.step.action.startswith(("search", "list"))
        ]

    return run


@pytest.mark.parametrize(
    ("prompt", "loans"),
    [
        ("Dracula has come back.", ["1264"]),
        ("Return all the books on card C31.", ["2093", "9031"]),
        ("Return the first book on card C47.", ["1264"]),
        ("Return the last book on card C47.", ["3370"]),
        ("Return the book that is due on May 14.", ["9031"]),
        ("Return all the overdue books.", ["4417", "2093"]),
    ],
)
async def test_the_rows_are_found_from_the_requests_words(ask, prompt, loans):
    model = writing(naming("return_book"))
    assert await ask(model, prompt) == [f'return_book(loan_id="L-{each}")' for each in loans]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "prompt",
    [
        "Return the next book on card C99.",
        "Return the next book from zoe.",
        "Return Dracula, due on May 14.",
        "Return all the overdue books on card C47.",
        "Return all the books on card C47 except Dracula.",
    ],
)
async def test_no_other_row_stands_in_for_one_that_is_not_there(ask, prompt):
    assert await ask(writing(naming("return_book"), "Done"), prompt) == []


async def test_a_question_changes_nothing(ask):
    assert await ask(writing(naming("return_book")), "When is Dracula due?") == []


async def test_a_retry_takes_other_rows_and_the_pass_is_the_example(ask, home):
    command = "grep -q 'Time Machine.*returned' loans.json && ! grep -q 'Dracula.*returned' loans.json"
    calls = await ask(writing(naming("return_book")), "Return the C47 book.", command=command, max_trials=3)
    assert calls[0] != calls[-1] == 'return_book(loan_id="L-3370")'
    assert 'row = search_loans(text="C47")[-1]' in (home / "notebook.md").read_text()


async def test_a_tool_that_no_like_example_calls_is_not_asked_about(ask):
    await ask(writing(naming("return_book")), "Return the book Dracula.")
    program = 'row = search_loans(text="Persuasion")[0]\nreturn_book(loan_id=row["loan_id"])'
    model = writing(naming("set_due_date"), program)
    assert await ask(model, "Return the book Persuasion.") == ['return_book(loan_id="L-5586")']
    assert [request.prefill for request in model.requests] == ["", "```python\n"]


@pytest.mark.parametrize(
    ("today", "told"),
    [(date(2024, 2, 20), ("February 29 is 2024-02-29.",)), (date(2026, 2, 20), ())],
)
def test_a_leap_day_needs_no_year_if_one_is_near(today, told):
    assert days_in("Return the loans due on February 29.", today) == told


@pytest.mark.parametrize(
    ("said", "clock"),
    [
        ("3", "15:00"),
        ("9:30", "09:30"),
        ("07:00", "07:00"),
        ("0:30", "00:30"),
        ("12am", "00:00"),
        ("7 a.m.", "07:00"),
        ("7 in the morning", "07:00"),
        ("9 in the evening", "21:00"),
        ("12 pm", "12:00"),
    ],
)
def test_a_time_of_day_is_read_as_people_mean_it(said, clock):
    found = periods(f"Cancel my meeting tomorrow at {said}", date(2024, 5, 6))
    assert [each.start.clock for each in found if each.start and each.start.clock] == [f"{clock}:00"]


async def test_the_model_sees_the_row_whose_date_it_moves(ask, home):
    model = writing(naming("set_due_date"), '2024-05-13"', '2024-05-15"')
    calls = await ask(model, "Extend the loan of Frankenstein by 7 days.")
    assert calls == ['set_due_date(loan_id="L-7758", due="2024-05-15")']
    assert "2024-05-08" in model.requests[-1].prefill
    assert "timedelta(days=7)" in (home / "notebook.md").read_text()


@pytest.mark.parametrize("address", ["ada", "ada@example.com"])
async def test_arguments_are_mended_and_are_not_searched_for(ask, address):
    model = writing(naming("share"), f'{address}", remark="tax is due", urgent=True')
    calls = await ask(model, "Share the note on rent with Ada, saying 'tax  is\ndue'.", "notes.py")
    assert calls[-1] == 'share(note_id=1, to="ada.byron@example.org", remark="tax  is\\ndue")'


async def test_a_text_of_several_lines_stays_as_it_is_in_a_loop(ask):
    model = writing(naming("share"), 'ada", remark="""one\ntwo"""')
    calls = await ask(model, "Share all the notes from May 2 with Ada.", "notes.py")
    assert calls[-1] == 'share(note_id=2, to="ada.byron@example.org", remark="one\\ntwo")'


async def test_another_tasks_reflection_waits_for_a_failure(ask, home):
    (home / "notebook.md").write_text(
        "## Tag: desk\n- Check the due date of a book.\n  - From: other, trial 1\n"
    )
    model = writing(naming("return_book"))
    await ask(model, "Return the book Dracula.")
    assert "Check the due date" not in model.prompts[0]
    (home / "notebook.md").write_text("## Tag: desk\n- Check the due date of a book.\n")
    await ask(model, "Return the book Persuasion.")
    assert "Check the due date" in model.prompts[-1]


@pytest.mark.parametrize(
    ("request_", "if_passed", "if_corrected"),
    [
        ("Persuasion has come back.", True, True),
        ("Persuasion has come in.", False, True),
        ("Extend the loan of Persuasion.", False, False),
    ],
)
def test_an_example_is_followed_if_the_request_is_like_it(request_, if_passed, if_corrected):
    passed = Example(("Dracula has come back.",), (RETURN,))
    corrected = Example(passed.inputs, passed.outputs, frozenset({"corrected"}))
    assert (is_like(request_, passed), is_like(request_, corrected)) == (if_passed, if_corrected)
