"""What the operator has typed, taught, set or deleted in a job stays so."""

import json
import shutil
from pathlib import Path

import pytest
from fakes import Script

from reflexion_tui import api

DESK = {
    "The lift is stuck": "building",
    "No heat upstairs": "building",
    "The tap drips": "building",
    "Reset my password": "access",
    "My login is locked": "access",
    "I need the VPN": "access",
}
PEOPLE = {
    f"{name} lives in {city}": f"{name},{city}"
    for name, city in zip(
        ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"], ["Rome", "Oslo", "Bern", "Lima", "Riga", "Kiev"], strict=True
    )
}
FIELDS = ("--input", "text", "--output", "name,city")
NOTEBOOK, JOB_FILE = Path("notebook.md"), Path("jobs/j.toml")


@pytest.fixture
def learn(cli, home):
    (home / "reflexion.toml").write_text('model = "ollama:mock"')

    def run(rows, *words, header="text,label"):
        lines = "".join(f"{request},{answer}\n" for request, answer in rows.items())
        Path("rows.csv").write_text(f"{header}\n{lines}")
        done = cli("learn", "rows.csv", "--job", "j", "--max-seconds", 0, *words)
        assert done.status == 0, done.err
        return done.out

    return run


@pytest.fixture
def taught(cli):
    def answers():
        cells = (each["example"].values() for each in cli("notebook", "list", "--examples", "--json").json)
        return {request: ",".join(answer) for request, *answer in cells}

    return answers


@pytest.fixture
def jobs(runtime):
    return runtime.jobs


def by_hand(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def numbered(labels):
    return {f"request number {number}": label for number, label in enumerate(labels)}


@pytest.mark.parametrize(
    "labels",
    [
        ["mW"] * 5 + ["MW"],
        ["Mb"] * 5 + ["MB"],
        ["resign"] * 5 + ["re-sign"],
        ["therapist", "the rapist"] * 3,
        ["Polish", "polish", "other"] * 3,
        ["Mb", "MB", "Gb", "GB"] * 2,
        ["m2"] * 5 + ["m²"],
        ["Masse"] * 5 + ["Maße"],
        ["3.1", "3.10", "1", "01", "-1", "A", "A-"] * 2,
        ["US", "us", "billing", "access", "Billing", "sales"] * 2,
    ],
)
def test_labels_that_may_differ_in_meaning_stay_apart(learn, taught, labels):
    learn(numbered(labels))
    assert taught() == numbered(labels)


@pytest.mark.parametrize(
    ("labels", "left"),
    [
        (["1", "1.0", "0", "0.00", "1"], {"1", "0"}),
        (["1.0", "2.0"] * 2, {"1.0", "2.0"}),
        (["card_arrival", "fees"] * 2 + ["Card arrival"], {"card_arrival", "fees"}),
        (["yes", "no", "Yes", "No"] * 2, {"yes", "no"}),
    ],
)
def test_spellings_of_one_label_become_one(learn, taught, labels, left):
    learn(numbered(labels))
    assert set(taught().values()) == left


def test_the_operator_hears_of_like_spellings_and_can_keep_them_apart(learn, taught):
    rows = numbered(["polish"] * 4 + ["Polish", "mW", "MW"])
    said = learn(rows)
    assert "Took 'Polish' for 'polish'" in said and "'MW' and 'mW' are two labels" in said
    JOB_FILE.write_text(JOB_FILE.read_text() + 'labels = ["Polish", "polish"]\n')
    learn(rows)
    assert taught() == rows


def test_a_whole_number_is_a_field_as_the_request_has_it(learn, taught):
    learn({"Ann and 2 more": "Ann,2.0", "Bo has 2.0": "Bo,2.0"}, *FIELDS, header="text,name,city")
    assert taught() == {"Ann and 2 more": "Ann,2", "Bo has 2.0": "Bo,2.0"}


@pytest.mark.parametrize(("one", "other"), [("7 Mb", "7 MB"), ("102", "10²"), ("a b", "a  b"), ("ß", "ss")])
def test_only_the_very_same_request_is_the_same(learn, taught, cli, server, one, other):
    learn({**DESK, one: "access"})
    server.script = Script('{"answer": "access"}')
    assert cli("ask", "--job", "j", other, "--json").json[0]["source"] != "example"
    cli("correct", "--job", "j", "building")
    assert (taught()[one], taught()[other]) == ("access", "building")


@pytest.mark.parametrize(
    ("one", "other", "is_sure"),
    [
        ("7 Mb", "7 MB", False),
        ("5 mW of power", "5 MW of power", False),
        ("an area of 102", "an area of 10²", False),
        ("Tell us soon", "Tell US soon", False),
        ("My card is lost", "my card is lost", True),
        ("My card is lost", "MY CARD IS LOST", True),
    ],
)
def test_a_request_that_only_looks_like_an_example_is_not_guessed(learn, cli, server, one, other, is_sure):
    learn({**DESK, one: "other"})
    server.script = Script('{"answer": "other"}')
    [answer] = cli("ask", "--job", "j", other, "--json").json
    assert (answer["source"], answer["doubtful"]) == (("guess", False) if is_sure else ("model", True))


def test_a_correction_after_a_failed_ask_is_for_that_request(learn, taught, cli, server):
    learn(DESK)
    cli("ask", "--job", "j", "The tap drips")
    server.script = Script(500)
    assert cli("ask", "--job", "j", "Something else").status == 3
    cli("correct", "--job", "j", "access")
    assert taught() == {**DESK, "Something else": "access"}


@pytest.mark.parametrize("words", [(" ",), ("x" * 200_001,), ("--from", "rows.csv", "--to", "out.csv")])
def test_a_correction_never_reaches_back_past_a_later_ask(learn, taught, cli, server, words):
    learn(DESK)
    cli("ask", "--job", "j", "The tap drips")
    cli("ask", "--job", "j", *words)
    refused = cli("correct", "--job", "j", "access")
    assert refused.status == 2 and "--input" in refused.err and taught() == DESK


def test_fields_that_a_correction_leaves_out_stay(learn, taught, cli):
    learn(PEOPLE, *FIELDS, header="text,name,city")
    cli("ask", "--job", "j", "Bo lives in Oslo")
    cli("correct", "--job", "j", "--input", "Ann lives in Rome", "city: Roma")
    cli("correct", "--job", "j", "city: OSL")
    cli("correct", "--job", "j", "name: Bob")
    refused = cli("correct", "--job", "j", "--input", "Gus is in Pisa", "city: Pisa")
    assert refused.status == 2 and "give name too" in refused.err
    assert taught() == {**PEOPLE, "Ann lives in Rome": "Ann,Roma", "Bo lives in Oslo": "Bob,OSL"}


@pytest.mark.parametrize(
    "labels", [["x", "", "x", "", ""], ["1", "1", "", "", ""], ["", "to do", "to do", ""]]
)
def test_a_blank_beside_a_single_mark_means_no(learn, taught, cli, labels):
    assert "--blank skip" in learn(numbered(labels))
    assert cli("correct", "--job", "j", "--input", "Hello", "").status == 0
    assert taught() == {**numbered(labels), "Hello": ""}


@pytest.mark.parametrize("labels", [["a", "", "b", "a", "b", ""], ["billing", "billing", "", "", ""]])
def test_other_blanks_are_still_to_come_until_the_operator_says_otherwise(learn, taught, labels):
    assert "--blank answer" in learn(numbered(labels)) and "" not in taught().values()
    learn(numbered(labels), "--blank", "answer")
    assert taught() == numbered(labels)


@pytest.mark.parametrize(
    ("requests", "are_learned"),
    [(["Thanks a lot", "Nice weather today"], True), (["Gus lives in Pisa", "Hal lives in Cork"], False)],
)
def test_empty_fields_are_learned_from_requests_of_another_kind(learn, taught, requests, are_learned):
    empty = dict.fromkeys(requests, ",")
    learn({**PEOPLE, **empty}, *FIELDS, header="text,name,city")
    assert taught() == {**PEOPLE, **(empty if are_learned else {})}


@pytest.mark.parametrize(
    ("requests", "are_learned"),
    [
        (["Please call me back"], True),
        (["Mail me later", "Ring me"], True),
        (["Call me on 555 2222"], False),
        (["Mail cy@z.net", "Ring 555 1111"], False),
    ],
)
def test_empty_fields_are_learned_from_requests_with_nothing_to_copy(learn, taught, requests, are_learned):
    rows = {"Call me on 555 1234": "555 1234,", "Mail a@x.org": ",a@x.org", "Ring 555 9876.": "555 9876,"}
    empty = dict.fromkeys(requests, ",")
    learn({**rows, **empty}, "--input", "text", "--output", "phone,email", header="text,phone,email")
    assert taught() == {**rows, **(empty if are_learned else {})}


def test_only_rows_give_way_to_rows_even_without_the_database(learn, taught, cli):
    learn(DESK)
    by_hand(NOTEBOOK, "| The tap drips | building |", "| The tap drips | plumbing |")
    by_hand(NOTEBOOK, "| No heat upstairs | building |\n", "")
    NOTEBOOK.write_text(NOTEBOOK.read_text() + "| Typed | access |\n")
    cli("correct", "--job", "j", "--input", "I need the VPN", "access")
    shutil.rmtree(".reflexion")
    said = learn(dict.fromkeys([*DESK, "Typed"], "other"))
    assert "1 row that you deleted" in said and "3 examples from earlier rows" in said
    assert taught() == {
        **dict.fromkeys(["The lift is stuck", "Reset my password", "My login is locked"], "other"),
        "The tap drips": "plumbing",
        "I need the VPN": "access",
        "Typed": "access",
    }


def test_a_deleted_example_stays_out_until_it_is_taught_again(learn, taught, cli):
    learn(DESK)
    shutil.copy(NOTEBOOK, "copy.md")
    cli("notebook", "remove", cli("notebook", "list", "--examples", "--json").json[0]["id"])
    learn(DESK)
    cli("notebook", "import", "copy.md", "--apply")
    assert "The lift is stuck" not in taught()
    cli("correct", "--job", "j", "--input", "The lift is stuck", "building")
    assert taught() == DESK


def test_learning_again_changes_nothing_and_an_undone_one_can_be_repeated(learn, taught, cli):
    learn(DESK)
    first = NOTEBOOK.read_text()
    learn(DESK)
    assert NOTEBOOK.read_text() == first
    cli("notebook", "undo")
    assert not taught()
    learn(DESK)
    assert taught() == DESK


def test_held_out_rows_follow_the_notebook(learn, taught, cli, jobs):
    def held_out():
        return {each.text: each.outputs[0] for each in jobs.held_out(jobs.files.read("j"))}

    Path("jobs").mkdir()
    JOB_FILE.write_text("max_examples = 40\n")
    rows = numbered(["a", "b"] * 40)
    learn(rows)
    held = held_out()
    assert held.items() <= rows.items() and len(held) == pytest.approx(len(rows) / 5, abs=6)
    deleted, muted, edited, *_ = (text for text in held if text in taught())
    spare = next(text for text in held if text not in taught())
    by_hand(NOTEBOOK, f"| {deleted} | {rows[deleted]} |\n", "")
    by_hand(NOTEBOOK, f"| {muted} |", f"| ~~{muted}~~ |")
    by_hand(NOTEBOOK, f"| {edited} | {rows[edited]} |", f"| {edited} | c |")
    cli("correct", "--job", "j", "--input", spare, "d")
    del held[deleted], held[muted]
    assert held_out() == {**held, edited: "c", spare: "d"}
    assert f'"{deleted}"'.encode() not in b"".join(map(Path.read_bytes, Path(".reflexion").glob("jobs.db*")))


def test_a_full_job_keeps_its_examples_and_still_learns_a_new_label(learn, taught):
    learn(DESK)
    JOB_FILE.write_text(JOB_FILE.read_text() + "max_examples = 6\n")
    said = learn({"A door is broken": "building", "Book a train": "travel", "Book a hotel": "travel"})
    assert taught() == {**DESK, "Book a train": "travel", "Book a hotel": "travel"}
    assert "8 examples in the notebook, 2 of them new" in said and "Left out 1 row" in said


def test_a_sample_of_a_long_file_misses_no_label_and_no_relabelled_row(learn, taught, monkeypatch):
    monkeypatch.setattr("reflexion_tui.jobs.rows.MOST_ROWS_CONSIDERED", 5)
    learn({"The tap drips": "building"})
    said = learn({**numbered(["a", "b"] * 100), "The tap drips": "a", "Rare": "c"})
    assert taught().items() >= {"The tap drips": "a", "Rare": "c"}.items()
    assert f"Left out {202 - len(taught())} rows" in said


def test_a_job_whose_notebook_has_fingerprints_opens_whole(learn, taught, jobs, home):
    shutil.copytree(Path(__file__).parent / "formats/jobs-2", home, dirs_exist_ok=True)
    assert jobs.files.read("j").ask_model_below == 0.25 and jobs.files.record_threshold("j", 0.4)
    learn(dict.fromkeys(DESK, "other"))
    expected = {**dict.fromkeys(DESK, "other"), "The tap drips": "plumbing"}
    del expected["No heat upstairs"]
    assert taught() == expected


@pytest.mark.parametrize("has_examples", [True, False])
def test_undo_brings_a_removed_job_back_whole(learn, cli, has_examples):
    cli("notebook", "add", "Be kind.")
    cli("learn", "--job", "j", "--instruction", "Sort it.")
    if has_examples:
        learn(DESK)
        cli("notebook", "add", "Doors are building.", "--tag", "j")
    before = JOB_FILE.read_text(), NOTEBOOK.read_text()
    cli("jobs", "remove", "j")
    assert not JOB_FILE.exists() and "<!--" not in NOTEBOOK.read_text()
    cli("notebook", "undo")
    assert (JOB_FILE.read_text(), NOTEBOOK.read_text()) == before


def test_a_threshold_that_the_operator_set_is_never_replaced(learn, jobs):
    learn(DESK)
    assert jobs.files.record_threshold("j", 0)
    by_hand(JOB_FILE, "\n", " \r\n")
    assert jobs.files.record_threshold("j", 0.25) and jobs.files.read("j").ask_model_below == 0.25
    by_hand(JOB_FILE, "= 0.25", "= 1")
    assert not jobs.files.record_threshold("j", 0.3) and jobs.files.read("j").ask_model_below == 1
    JOB_FILE.write_text("Ask-Model-Below = 0.5\n")
    assert not jobs.files.record_threshold("j", 0.3)


def test_naming_the_columns_afterwards_mends_the_job(learn, taught, cli):
    learn(DESK, "--input", "label", "--output", "text")
    assert "columns were label → text" in learn(DESK, "--input", "text", "--output", "label")
    [job] = cli("jobs", "show", "j", "--json").json
    assert (job["inputs"], job["shape"], taught()) == (["text"], "label", DESK)
    learn(relabelled := {**DESK, "The tap drips": "access"})
    assert taught() == relabelled


def test_an_instruction_given_to_ask_does_not_replace_the_stored_one(cli, server):
    cli("learn", "--job", "j", "--instruction", "Into German.")
    server.script = Script("Salut")
    done = cli("ask", "--job", "j", "--model", "ollama:mock", "--instruction", "Into French.", "Hi")
    assert "Into French." in server.script.prompts[0] and "this command only" in done.err
    assert "Into German." in JOB_FILE.read_text()


def test_a_general_lesson_reaches_the_requests_that_it_is_about_and_counts_its_uses(learn, cli, server):
    learn(DESK)
    server.script = Script('{"answer": "access"}')
    cli("notebook", "add", "A stuck lift goes to security.")
    cli("notebook", "add", "Sort dates before you compare them.")
    for request in ("The lift is stuck again", "Our lift is stuck", "A stuck lift"):
        assert cli("ask", "--job", "j", request, "--json").json[0]["lessons"] == [
            "A stuck lift goes to security."
        ]
    assert [each["uses"] for each in cli("notebook", "list", "--json").json] == [3, 0]


def test_a_job_keeps_to_the_limits_on_lessons_and_says_so(cli, server):
    server.script = Script("Hallo")
    cli("learn", "--job", "j", "--instruction", "Translate.")
    for text in ("Greet warmly. " * 200, "Be brief.", "Be formal.", "Avoid slang.", "Keep names."):
        cli("notebook", "add", text, "--tag", "j")
    done = cli("ask", "--job", "j", "--model", "ollama:mock", "Greet warmly", "--json")
    assert len(done.json[0]["lessons"]) == 3 and "warmly." not in json.dumps(done.json[0]["lessons"])
    assert "longer than lessons.max_tokens" in done.err and "Not all of your lessons" in done.err


@pytest.mark.filterwarnings("ignore:Examples are being matched")
def test_a_program_chooses_what_a_blank_means_and_keeps_fields(taught):
    rows = [{"input": "Ann in Rome", "name": "Ann", "city": "Rome"}, {"input": "Hi", "name": None}]
    with api.Agent() as agent:
        agent.learn("j", rows, output="name,city", blank="answer", max_seconds=0)
        agent.correct("j", "Ann in Rome", {"city": "Roma"})
    assert taught() == {"Ann in Rome": "Ann,Roma", "Hi": ","}
