"""No command replaces or strips a file without being told to."""

import codecs
import csv
import gzip
import json
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
from fakes import Script
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table

from reflexion_tui.core.text import rounded_down
from reflexion_tui.tables import open_table, write_table

ROWS = "message,team\nThe lift is stuck,building\nThe tap drips,building\nReset my password,access\n"
ADDED = ["team", "confidence", "doubtful"]


@pytest.fixture(autouse=True)
def job(cli, home):
    (home / "reflexion.toml").write_text('model = "ollama:mock"')
    Path("rows.csv").write_text(ROWS)
    assert cli("learn", "rows.csv", "--job", "j", "--shape", "label", "--max-seconds", 0).status == 0


@pytest.fixture
def in_place(cli):
    def answer(name, content=None):
        if content:
            Path(name).write_bytes(content)
        done = cli("ask", "--job", "j", "--from", name, "--to", name, "--overwrite")
        assert done.status == 0, done.err
        return Path(name).read_bytes()

    return answer


@pytest.fixture
def free_text(cli, server):
    cli("learn", "--job", "t", "--instruction", "Translate into German.")
    Path("new.csv").write_text("input,answer\nGood morning,\nGood night,\n")
    return ("ask", "--job", "t", "--from", "new.csv", "--to")


def read(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (("ask", "--job", "j", "--from", "rows.csv", "--to"), "old.csv"),
        (("ask", "--job", "j", "--from", "rows.csv", "--to"), "old.xlsx"),
        (("runs", "export", "--output"), "old.csv"),
        (("notebook", "export", "--tag", "j", "--output"), "old.md"),
        (("jobs", "report", "j", "--from", "more.csv", "--export"), "old.html"),
        (("compare", "tasks.toml", "--strategy", "feedback", "--limit", 1, "--export"), "old.md"),
    ],
)
def test_a_file_that_exists_is_replaced_only_when_told(cli, server, words, name):
    if words[0] == "runs":
        cli("run", "tasks.toml", "--limit", 1, "--max-trials", 1)
    server.script = Script("building")
    Path("more.csv").write_text("message,team\nThe door is stuck,building\n")
    Path(name).write_text("mine")
    asked = len(server.script.prompts)
    refused = cli(*words, name)
    assert refused.status == 2 and "--overwrite" in refused.err
    assert Path(name).read_text() == "mine" and len(server.script.prompts) == asked
    cli(*words, name, "--overwrite")
    assert Path(name).read_bytes() != b"mine"


def test_a_file_that_appears_during_the_work_stays(cli, server, free_text):
    server.script = Script(lambda _: str(Path("out.csv").write_text("mine")))
    assert "created meanwhile" in cli(*free_text, "out.csv").err
    assert Path("out.csv").read_text() == "mine"


def test_a_cell_that_is_filled_during_the_work_stays(cli, server, free_text):
    def typing(_):
        Path("new.csv").write_text("input,answer\nGood morning,Moin\nGood night,\n")
        os.utime("new.csv", (1, 1))
        return "Hallo"

    server.script = Script(typing)
    assert cli(*free_text, "new.csv", "--overwrite").status == 0
    assert [(row["answer"], row["answer (2)"]) for row in read("new.csv")] == [
        ("Moin", "Hallo"),
        ("", "Hallo"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_csv_answered_in_place_differs_only_in_its_new_cells(in_place, encoding, end):
    def text(*new):
        lines = ["Café tickets", "", "id;message{}", '"007";The lift is stuck{}', ";", "=A1;The tap drips{}"]
        return end.join(lines).format(*new).encode(encoding)

    answered = text(";team;confidence;doubtful", ";building;1.00;", ";building;1.00;")
    assert in_place("in.csv", text("", "", "")) == answered


@pytest.mark.parametrize(
    "text",
    [
        '{"count": 1, "tags": ["a"], "page": {"data": [{"message": "The tap drips", "n": 2.50%s}]}}\n',
        '[{"message": "The tap drips"%s}, {}]\n',
        '{"message": "The tap drips", "seen": [{"by": "\\u00e9"}]%s}\r\n\r\n',
    ],
)
def test_json_answered_in_place_differs_only_in_its_new_members(in_place, text):
    new = ', "team": "building", "confidence": "1.00", "doubtful": ""'
    assert gzip.decompress(in_place("in.json.gz", gzip.compress((text % "").encode()))).decode() == text % new


def test_an_answer_that_a_code_page_lacks_leaves_the_file_as_it_was(cli):
    cli("correct", "--job", "j", "--input", "Où est le café", "здание")
    Path("in.csv").write_bytes(before := codecs.encode("message\nOù est le café\n", "cp1252"))
    assert "UTF-8" in cli("ask", "--job", "j", "--from", "in.csv", "--to", "in.csv", "--overwrite").err
    assert Path("in.csv").read_bytes() == before


def test_a_workbook_answered_in_place_keeps_all_else(in_place):
    book = openpyxl.Workbook()
    inbox, april, budget = book.active, book.create_sheet("April"), book.create_sheet("Budget")
    for row in (["Inbox"], [], ["id", "message"], [1, "The lift is stuck"], [], [2, "Reset my password"]):
        inbox.append(row)
    inbox["A4"].hyperlink, inbox["B4"].comment = "https://example.org/1", Comment("urgent", "Ann")
    inbox.add_table(Table(displayName="Tickets", ref="A3:B6"))
    april.append(["Message"]), april.append(["The tap drips"])
    budget.append([3, "=A1*2"])
    (chart := BarChart()).add_data(Reference(budget, 1, 1))
    budget.add_chart(chart)
    book.save("in.xlsx")

    def parts():
        with zipfile.ZipFile("in.xlsx") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    before = parts()
    in_place("in.xlsx")
    changed = {Path(name).stem for name, data in before.items() if parts()[name] != data}
    assert changed == {"sheet1", "sheet2", "table1", "styles"}
    inbox, april, _ = openpyxl.load_workbook("in.xlsx")
    assert [[value for value in row if value] for row in inbox.values] == [
        ["Inbox"],
        [],
        ["id", "message", *ADDED],
        [1, "The lift is stuck", "building", 1],
        [],
        [2, "Reset my password", "access", 1],
    ]
    assert (inbox["A4"].hyperlink.target, inbox["B4"].comment.text) == ("https://example.org/1", "urgent")
    assert inbox.tables["Tickets"].ref == "A3:E6" and april["B2"].value == "building"


def test_a_cut_answer_shows_in_the_file_the_count_and_the_exit(cli, server, free_text):
    server.script = Script(lambda prompt: {"text": "Guten", "cut_short": "night" in prompt})
    done = cli(*free_text, "out.csv")
    assert done.status == 1 and "line 3" in done.err and "1 are cut off" in done.err
    assert (read("out.csv")[1]["confidence"], read("out.csv")[1]["doubtful"]) == ("0.00", "yes")
    alone = cli("ask", "--job", "t", "--json", "Good night")
    assert alone.status == 1 and alone.json[0]["doubtful"] and "cut off" in alone.json[0]["doubt"]


def test_a_guess_that_stands_in_says_why_and_is_no_failure(cli, server):
    server.script = Script("I cannot tell")
    Path("jobs/j.toml").write_text(
        'inputs = "message"\noutputs = "team"\nshape = "label"\nask_model_below = 1'
    )
    done = cli("ask", "--job", "j", "The lift is slow")
    assert (done.status, done.out) == (0, "building\n") and "the model's answer failed" in done.err


def test_confidence_is_rounded_down():
    assert [rounded_down(each) for each in (0.4999, 0.5, 0.29, 0.57, 1)] == [0.49, 0.5, 0.29, 0.57, 1]


def test_an_interrupted_ask_does_not_advise_resuming_a_run(cli, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("sqlite3.connect", interrupted)
    assert cli("ask", "--job", "j", "x").err == "reflexion: interrupted\n"
    assert "the same command" in cli("ask", "--job", "j", "--from", "a.csv", "--to", "b.csv").err


def test_what_a_killed_writer_left_is_removed_and_a_live_writers_draft_is_not(home):
    (folder := home / "out").mkdir()
    killed = (
        "import os; from pathlib import Path; from reflexion_tui.tables import open_table, write_table\n"
        "write_table(Path('out/a.csv'), open_table(Path('rows.csv')), [], map(os.kill, [os.getpid()], [9]))"
    )
    assert subprocess.run([sys.executable, "-c", killed], check=False).returncode == -signal.SIGKILL
    assert len(list(folder.iterdir())) == 1
    source = open_table(home / "rows.csv")

    def rows_after_another_write():
        write_table(folder / "c.csv", source, [], ((row, []) for row in source.rows()))
        yield from ((row, []) for row in source.rows())

    write_table(folder / "b.csv", source, [], rows_after_another_write())
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"b.csv": ROWS, "c.csv": ROWS}


def test_json_lines_of_a_file_name_their_rows(cli):
    done = cli("ask", "--job", "j", "--from", "rows.csv", "--to", "out.json", "--json")
    assert [each.get("line") for each in done.json] == [2, 3, 4, None]
    assert [row["team (2)"] for row in json.loads(Path("out.json").read_text())][-1] == "access"


def test_an_uncalculated_formula_matters_only_where_its_value_is_needed(cli, in_place):
    book = openpyxl.Workbook()
    for row in (["message", "length"], ["The tap drips", "=LEN(A2)"]):
        book.active.append(row)
    book.save("b.xlsx")
    copied = cli("ask", "--job", "j", "--from", "b.xlsx", "--to", "copy.csv")
    assert copied.status == 2 and "never been calculated" in copied.err
    in_place("b.xlsx")
    row = [cell.value for cell in openpyxl.load_workbook("b.xlsx").active[2]]
    assert row[:3] == ["The tap drips", "=LEN(A2)", "building"]
