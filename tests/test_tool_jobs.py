"""Jobs with tools, from the command line and from Python."""

import csv
import json

import pytest
from fakes import Script, code, unpack
from toolboxes import RETURN, TODAY, library, returned

from reflexion_tui.api import Agent
from reflexion_tui.tools import changes

JOB = ("--job", "library")
TOOLS = ("--tools", "library/tools.py", "--folder", "library/records")
MODEL = ("--model", "ollama:mock")


@pytest.fixture
def loans(home, cli):
    path = library(home)
    assert cli("learn", *JOB, *TOOLS, "--instruction", TODAY).status == 0
    return path


def rows(home, *pairs):
    with (home / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("request", "calls"), *pairs])
    return "rows.csv", "--input", "request", "--output", "calls"


def derived(cli, request, calls):
    done = cli("correct", *JOB, "--input", request, calls, "--json")
    assert done.status == 0, done.err
    return done.json[0]["example"]["program"]


def test_ask_only_shows_and_apply_says_yes(cli, server, home, loans):
    server.script = Script(code(RETURN))
    shown = cli("ask", *JOB, *MODEL, "Dracula has come back.")
    assert 'return_book(loan_id="L-1264") → returned' in shown.out and "loans.json: changed" in shown.out
    assert (shown.status, returned(loans)) == (0, []) and not (home / "notebook.md").exists()
    [answer] = cli("ask", *JOB, *MODEL, "Dracula has come back.", "--apply", "--json").json
    assert answer["applied"] and returned(loans) == ["Dracula"]
    assert RETURN in (home / "notebook.md").read_text()


def test_a_correction_is_derived_and_runs_with_no_model(cli, server, loans):
    server.script = Script(code('return_book("L-4417")'))
    cli("ask", *JOB, *MODEL, "Dracula has come back.")
    assert cli("correct", *JOB, 'return_book("L-1264")').out.strip() == RETURN
    assert returned(loans) == []
    assert cli("ask", *JOB, "Dracula has come back.", "--apply").status == 0
    assert returned(loans) == ["Dracula"]


@pytest.mark.parametrize(
    ("request_", "calls", "program"),
    [
        (
            "Return all the books on card C31",
            'return_book("L-2093")\nreturn_book("L-9031")',
            'for row in search_loans(text="C31"):\n    return_book(loan_id=row["loan_id"])',
        ),
        (
            "Return the next book on C12",
            'return_book("L-7758")',
            'row = search_loans(text="C12", due_from=str(today))[0]\nreturn_book(loan_id=row["loan_id"])',
        ),
        (
            "Extend Frankenstein by 7 days",
            'set_due_date("L-7758", "2024-05-15")',
            'row = search_loans(text="Frankenstein")[0]\nset_due_date(loan_id=row["loan_id"], '
            'due=str(date.fromisoformat(row["due"]) + timedelta(days=7)))',
        ),
        (
            "Make all overdue books due on Friday",
            'set_due_date("L-4417", "2024-05-10"); set_due_date("L-2093", "2024-05-10")',
            "for row in search_loans(due_to=str(today - timedelta(days=1))):\n"
            """    set_due_date(loan_id=row["loan_id"], due=str(weekday('Friday')))""",
        ),
        ("Return L-1264", 'return_book("L-1264")', 'return_book(loan_id="L-1264")'),
        ("What is out?", "search_loans()", "print(search_loans())"),
        ("How many are out?", "print(len(search_loans()))", "print(len(search_loans()))"),
    ],
)
def test_the_program_behind_the_right_calls(cli, loans, request_, calls, program):
    assert derived(cli, request_, calls) == program


def test_a_second_correction_refutes_a_program_that_fitted_by_chance(cli, home, loans):
    # Persuasion is the only book on its card, so the first and the last are one.
    assert derived(cli, "Card C58 brought one back", 'return_book("L-5586")').count("[0]") == 1
    done = cli("correct", *JOB, "--input", "Card C12 brought one back", 'return_book("L-8842")')
    assert "[-1]" in done.out and "refutes" in done.err
    assert "<!-- example: corrected, muted -->" in (home / "notebook.md").read_text()


def test_rows_that_are_learned_together_bear_each_other_out(cli, home, loans):
    pairs = (
        ("Card C58 brought one back", 'return_book("L-5586")'),
        ("Card C12 brought one back", 'return_book("L-8842")'),
    )
    assert cli("learn", *rows(home, *pairs), *JOB).status == 0
    assert (home / "notebook.md").read_text().count("[-1]") == 2


def test_calls_that_no_search_explains_are_kept_muted(cli, home, loans):
    done = cli("correct", *JOB, "--input", "The one we spoke of is back", 'return_book("L-1264")')
    assert "muted" in done.err and 'return_book("L-1264")' in (home / "notebook.md").read_text()


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ('return_book("L-0")', "no loan has the id"),
        ('retrun_book("L-1264")', "did you mean 'return_book'"),
        ("give it back", "not Python"),
    ],
)
def test_a_correction_that_does_not_run_is_refused(cli, home, loans, calls, cause):
    done = cli("correct", *JOB, "--input", "Dracula is back", calls)
    assert done.status == 2 and cause in done.err and not (home / "notebook.md").exists()


def test_learning_again_keeps_the_operators_edits(cli, home, loans):
    table = rows(home, ("Dracula is back", 'return_book("L-1264")'), ("Nonsense", 'return_book("L-0")'))
    assert "no loan has the id" in cli("learn", *table, *JOB).out
    notebook = home / "notebook.md"
    notebook.write_text(edited := notebook.read_text().replace("[0]", "[-1]"))
    assert cli("learn", *table, *JOB).status == 0
    assert notebook.read_text() == edited


def test_after_a_kill_the_same_request_finishes_and_is_not_done_twice(cli, home, loans, monkeypatch):
    derived(cli, "Return the next book on C12", 'return_book("L-7758")')
    make = changes.make

    def killed_after_writing(*arguments):
        make(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(changes, "make", killed_after_writing)
        assert cli("ask", *JOB, "Return the next book on C12", "--apply").status == 130
    assert "cut short" in cli("ask", *JOB, "Something else").err
    assert cli("ask", *JOB, "Return the next book on C12", "--apply").status == 0
    assert returned(loans) == ["Frankenstein"]


def test_from_python(home, server):
    loans, server.script = library(home), Script(code(RETURN.replace("Dracula", "Persuasion")))
    with Agent(model="ollama:mock") as agent:
        taught = [{"ask": "Dracula is back", "do": 'return_book("L-1264")'}]
        agent.learn(
            "library", taught, input="ask", output="do", tools=["library/tools.py"], folder="library/records"
        )
        answer = agent.ask("library", "Persuasion is back")
        assert RETURN in server.script.prompts[0] and returned(loans) == []
        assert answer.calls[-1] == ('return_book(loan_id="L-5586")', "returned")
        agent.apply(answer)
    assert returned(loans) == ["Persuasion"]


def test_a_stored_job_and_its_proposal_open(cli, home):
    unpack("tools-1", home)
    (home / "proposals").rename(home / ".reflexion/proposals")
    assert cli("apply", "0a1b2c3d").status == 0
    assert (home / "desk/list.txt").read_text() == "milk\ntea\n"
    [job] = cli("jobs", "list", "--json").json
    assert (job["tools"], job["examples"]) == (["shell"], 2)
    assert (
        json.loads((home / ".reflexion/proposals/0a1b2c3d/proposal.json").read_text())["state"] == "applied"
    )


def test_a_report_is_refused_with_the_way_to_measure(cli, loans):
    derived(cli, "Dracula has come back.", 'return_book("L-1264")')
    refused = cli("jobs", "report", "library")
    assert refused.status == 2 and "run tasks that have the tag library" in refused.err


def test_an_answer_counts_once_for_its_lesson_and_a_correction_against_it(cli, server, loans):
    def evidence():
        [lesson] = cli("notebook", "list", "--json").json
        return lesson["uses"], lesson["passes"]

    cli("notebook", "add", "Search first.", "--tag", "library")
    server.script = Script(code('return_book("L-4417")'))
    cli("ask", *JOB, *MODEL, "Dracula has come back.")
    assert evidence() == (1, 1)
    cli("correct", *JOB, 'return_book("L-1264")')
    assert evidence() == (1, 0)
