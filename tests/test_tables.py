import csv
import datetime
import gzip
import io
import json
import tracemalloc

import openpyxl
import pytest
from fakes import ScriptedModel, refused
from hypothesis import given, settings
from hypothesis import strategies as st

from reflexion_tui.tables import open_table, write_table

ROWS = [{"Text": "Où, exactly?", "Label": "café"}, {"Text": "How many?", "Label": "12"}]
CSV = 'Text,Label\n"Où, exactly?",café\nHow many?,12\n'
JSONL = '{"Text": "Où, exactly?", "Label": "café"}\n{"Text": "How many?", "Label": 12}\n'
REVIEWS = ['"Best lamp ever→praise', "Broke in a day→complaint", 'The shade is 12"→neutral', "Fine→praise"]


def workbook(*sheets, looks=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for place, number_format in (looks or {}).items():
        sheet[place].number_format = number_format
    book.save(packed := io.BytesIO())
    return packed.getvalue()


SHEET = [["Text", "Label"], ["Où, exactly?", "café"], ["How many?", 12]]


@pytest.fixture
def table(home):
    def save(name, content, wanted=()):
        (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return open_table(home / name, wanted)

    return save


def cells(table):
    return [row.cells for row in table.rows()]


def values(table):
    return [list(row.cells.values()) for row in table.rows()]


def short_id(value):
    return value[:24] if isinstance(value, str) else ""


@pytest.mark.parametrize("wanted", [(), ("text",), ("LABEL", "te_xt")])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CSV),
        ("t.CSV", CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("t.csv", CSV.replace("\n", "\r").encode("cp1252")),
        ("t.csv.gz", gzip.compress(CSV.encode())),
        ("t.csv", "Text\nMarch\n\n" + CSV + "\n,\n\ufefftext,label\n"),
        ("t.csv", "Tickets, March\n;\nText;Label\nOù, exactly?;café\nHow many?;12;;"),
        ("t.txt", "Text|Label\n---|:--\nOù, exactly?|café\nHow many?|12"),
        ("t.csv", f"```csv\n{CSV}```\n"),
        ("t.csv", "sep=|\nText|Label\nOù, exactly?|café\nHow many?|12"),
        ("t.tsv", "Text\tLabel\nOù, exactly?\tcafé\nHow many?\t12\n".encode("utf-16")),
        ("t.jsonl", JSONL),
        ("t.jsonl.gz", gzip.compress(JSONL.replace("\n", "\r\n\r\n").encode("utf-8-sig"))),
        ("t.json", json.dumps(ROWS, indent=2)),
        ("t.json", json.dumps({"data": ROWS})),
        ("t.xlsx", workbook(SHEET)),
        ("t.xlsx.gz", gzip.compress(workbook([], [["Tickets"], [], *SHEET, [], SHEET[0]]))),
    ],
    ids=short_id,
)
def test_tables_as_people_save_them(table, name, content, wanted):
    opened = table(name, content, wanted)
    assert (opened.columns, opened.column("text")) == (["Text", "Label"], "Text")
    assert cells(opened) == cells(opened) == ROWS


@pytest.mark.parametrize("wanted", [(), ("text",)])
def test_a_single_column_keeps_its_punctuation(table, wanted):
    opened = table("t.csv", 'text\nHello, world\n"Yes, quoted"\nCall, text, or write\n a;b \n', wanted)
    assert values(opened) == [["Hello, world"], ["Yes, quoted"], ["Call, text, or write"], [" a;b "]]


def test_wanted_names_find_the_header_below_notes_and_on_another_sheet(table):
    assert cells(table("t.csv", "Made by,Ann\nOn,Monday\n" + CSV, ["label"])) == ROWS
    assert cells(table("t.xlsx", workbook([["Read", "me"]], SHEET), ["label"])) == ROWS


def test_rows_know_their_lines_and_short_ones_are_filled(table):
    rows = list(table("t.csv", 'a,b\n\n"one\r\ntwo", x \nshort\n').rows())
    assert [(row.line, row.cells) for row in rows] == [
        (3, {"a": "one\ntwo", "b": " x "}),
        (5, {"a": "short", "b": ""}),
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", ",a,a,a (2),\n1,2,3,4,5"),
        ("t.xlsx", workbook([[None, "a", "a", "a (2)"], [1, 2, 3, 4, 5]])),
        ("t.jsonl", '{"": 1, "a": 2, "a": 3, "a (2)": 4, " ": 5}'),
    ],
    ids=short_id,
)
def test_blank_and_repeated_names_lose_nothing(table, home, name, content):
    source = table(name, content)
    assert source.columns == ["column 1", "a", "a (3)", "a (2)", "column 5"]
    for out in ("out.csv", "out.json", "out.xlsx"):
        assert write_table(home / out, source, ["a"], ((row, ["6"]) for row in source.rows())) == ["a (4)"]
        assert values(open_table(home / out)) == [list("123456")]


def test_an_accent_far_into_a_file_decides_its_encoding(table):
    start = "a,b\n" + "x,y\n" * 11_000
    for encoding in ("cp1252", "utf-8", "utf-16"):
        assert values(table("t.csv", (start + "café,€").encode(encoding)))[-1] == ["café", "€"]
    with refused("one encoding"):
        values(table("t.csv", start.replace("x", "é").encode() + "é,x".encode("cp1252")))


@pytest.mark.parametrize(
    ("name", "content", "wanted", "said"),
    [
        ("t.csv", "Title\n" + CSV, ["lable"], "no column 'lable'; did you mean 'Label'.*Text, Label"),
        ("t.jsonl", JSONL, ["zzz"], "its columns are: Text, Label"),
        ("t.xlsx", workbook(SHEET), ["txt"], "did you mean 'Text'"),
        ("t.csv", "a,A\n1,2", ["a"], "two 'a' columns"),
        ("t.csv", "a,b\n1,2,3", [], "line 2 has more cells"),
        ("t.csv", 'a,b\n1,"cut off\nhere', [], "line 2: a quote is never closed"),
        ("t.csv", "\n \n", [], "is empty"),
        ("t.csv", b"a\0b", [], "not a text file"),
        ("t.csv", b"a,b\n" + "1,2".encode("utf-16-le"), [], "not a text file"),
        ("t.json", "[]", [], "is empty"),
        ("t.json", '[{"a": 1},\n{"a": 2}', [], "line 2: not valid JSON"),
        ("t.json", '[{"a": 1},\n2]', [], "line 2: a row must be an object"),
        ("t.json", '{"a": ' + "[" * 100_000, [], "nested too deeply"),
        ("t.jsonl", JSONL + "{oops", [], "line 3"),
        ("t.xlsx", workbook(SHEET)[:900], [], "not a whole Excel workbook"),
        ("t.xlsx", workbook([["a"], ["=1+1"]]), ["a"], "line 2: a formula has never been calculated"),
        ("t.csv.gz", gzip.compress(CSV.encode())[:30], [], "cannot read"),
        ("t.xls", "", [], "not a kind of table"),
    ],
    ids=short_id,
)
def test_a_wrong_table_is_named_with_its_cause(table, name, content, wanted, said):
    with refused(said):
        cells(table(name, content, wanted))


def test_a_table_past_the_limit_is_refused(table):
    with refused("limit of 256 MB"):
        table("t.csv.gz", gzip.compress(b"a\n" * 2**20) * 129)


@pytest.mark.parametrize("separator", "\t,;|")
@pytest.mark.parametrize(
    "rows",
    [
        REVIEWS,
        [REVIEWS[0], REVIEWS[2]],
        [REVIEWS[0], "", REVIEWS[1], "→", REVIEWS[2]],
        ['Size?→"big', REVIEWS[1], 'Width?→12"'],
        [REVIEWS[0], 'Width?→12"'],
    ],
)
@pytest.mark.parametrize("header", ["question→answer", "question→answer→tags"])
def test_stray_quotes_never_swallow_rows(home, load, separator, rows, header):
    (home / "q.csv").write_text("\n".join([header, *rows]).replace("→", separator))
    with refused("line 2: a quote that opens here closes on line"):
        load("q.csv")


@pytest.mark.parametrize("separator", "\t,;|")
async def test_quotes_that_are_text_and_quotes_that_are_quoting(play, separator):
    rows = [
        '"Superb" is the word→a',
        '12" wide→a',
        '"Dear Bob,\nthanks"→a',
        '"Hi, you\n""two"""→a',
        ' "b→c" →a',
    ]
    text = "\n".join(["question→answer", *rows]).replace("→", separator)
    run = await play(model := ScriptedModel("Answer: a"), text, "q.csv")
    asked = ['"Superb" is the word', '12" wide', "Dear Bob,\nthanks", 'Hi, you\n"two"', f"b{separator}c"]
    assert run.summary.solved == 5
    assert all(f"Question: {each}" in prompt for each, prompt in zip(asked, model.prompts, strict=True))


@pytest.mark.parametrize(
    "cell", ["def f(a,b):\n    return a", "It costs 1,200.\nHow much?", "Hi, you\nthere"]
)
def test_commas_in_code_numbers_and_prose_do_not_look_like_rows(table, cell):
    assert values(table("t.csv", f'a,b\n"{cell}",x\n')) == [[cell, "x"]]


def test_a_quoted_cell_may_be_longer_than_what_is_read_at_once(table):
    cell = 'a "b"\n' * 30_000
    assert values(table("t.csv", 'a,b\n"{}",x\ny,z'.format(cell.replace('"', '""')))) == [
        [cell, "x"],
        ["y", "z"],
    ]


def test_a_tsv_may_know_no_quoting(table):
    opened = table("t.tsv", 'a\tb\n"Best\tx\nHe said "hi"\ty\nCode\t"if a:\n\treturn"\n')
    assert values(opened) == [['"Best', "x"], ['He said "hi"', "y"], ["Code", "if a:\n\treturn"]]


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (12.0, "General", "12"),
        (0.1 + 0.2, "General", "0.3"),
        (1e-7, "General", "0.0000001"),
        (0.125, "0.0%", "12.5%"),
        (2.675, "0.00", "2.68"),
        (2.5, "0.0##", "2.5"),
        (501, "00000", "00501"),
        (5011234, "00000-0000", "00501-1234"),
        (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        (1234, "000,000", "001,234"),
        (1500000, '#,##0,"K"', "1500000"),
        (-5, "+0;-0;0", "-5"),
        (2125550100, "[<=9999999]###-####;(###) ###-####", "(212) 555-0100"),
        (-1200, '"$"#,##0.00;[Red]-"$"#,##0.00', "-$1,200.00"),
        (3, "#,##0.00\\ [$€-407]", "3.00 €"),
        (1500, "0.00E+00", "1500"),
        (True, "General", "TRUE"),
        (datetime.date(2024, 3, 1), "dd/mm/yyyy", "2024-03-01"),
        (datetime.datetime(2024, 3, 1, 9, 30), "m/d/yy h:mm", "2024-03-01 09:30"),
        (datetime.time(9, 30), "h:mm:ss", "09:30:00"),
        (datetime.timedelta(hours=26), "[h]:mm:ss", "26:00:00"),
    ],
)
def test_excel_values_are_read_as_shown_and_written_as_stored(table, home, value, number_format, text):
    source = table("t.xlsx", workbook([["a"], [value]], looks={"A2": number_format}))
    assert values(source) == [[text]]
    write_table(home / "out.xlsx", source, ["b"], ((row, ["x"]) for row in source.rows()))
    before, after = (openpyxl.load_workbook(home / name).active["A2"] for name in ("t.xlsx", "out.xlsx"))
    assert (after.value, after.number_format) == (before.value, number_format)


def test_json_values_are_read_as_shown_and_written_as_stored(table, home):
    line = '{"a": 2.50, "b": true, "c": null, "d": [1, {"e": "é"}], "f": 0.12345678901234567890123'
    source = table("t.jsonl", line + '}\n{"g": "x"}')
    assert values(source)[0] == ["2.50", "true", "", '[1, {"e": "é"}]', "0.12345678901234567890123", ""]
    write_table(home / "t.jsonl", source, ["new"], ((row, ["=1"]) for row in source.rows()))
    assert (home / "t.jsonl").read_text() == line + ', "new": "=1"}\n{"g": "x", "new": "=1"}\n'


def test_added_cells_never_become_formulas(table, home):
    source = table("t.csv", "a;b\n=A1;007\n")
    new = ["=1+1", " @SUM(A1)", "+1+1", "-1+1", "\t=1", "-5", "-2.50", "#N/A"]
    for name in ("out.csv", "out.xlsx"):
        write_table(home / name, source, list("cdefghij"), ((row, new) for row in source.rows()))
    written = list(csv.reader((home / "out.csv").read_text().splitlines(), delimiter=";"))[1]
    assert written == ["=A1", "007", *(f"'{cell}" for cell in new[:5]), *new[5:]]
    row = openpyxl.load_workbook(home / "out.xlsx").active[2]
    assert [cell.value for cell in row] == ["=A1", "007", *new[:5], -5, -2.5, "#N/A"]
    assert "".join(cell.data_type for cell in row) == "sssssssnns"


@pytest.mark.parametrize("name", ["out.csv", "out.json.gz", "out.xlsx"])
def test_an_interrupted_write_leaves_the_old_file(table, home, name):
    source = table("t.csv", CSV)
    (home / name).write_text("old")
    before = set(home.iterdir())

    def interrupted():
        yield next(source.rows()), ["x"]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_table(home / name, source, ["new"], interrupted())
    assert (home / name).read_text() == "old" and set(home.iterdir()) == before


def test_a_cell_too_long_for_excel_is_refused_and_not_cut(table, home):
    source = table("t.csv", CSV)
    with refused(r"line 2: Excel holds"):
        write_table(home / "out.xlsx", source, ["new"], ((row, ["x" * 40_000]) for row in source.rows()))


@settings(max_examples=40)
@given(
    rows=st.lists(st.lists(st.text('xé ,;|\t\n"\x1b1', max_size=8), min_size=2, max_size=2), max_size=5),
    name=st.sampled_from(["o.csv", "o.tsv.gz", "o.json", "o.jsonl", "o.xlsx", "o.xlsx.gz"]),
)
def test_what_is_written_is_read_back(table, home, rows, name):
    source = table("t.json", json.dumps([{"a": a, "b": b} for a, b in [("x", "x"), *rows]]))
    write_table(home / name, source, ["c"], ((row, ["new"]) for row in source.rows()))
    assert values(open_table(home / name, ["a"])) == [[*row, "new"] for row in [("x", "x"), *rows]]


@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_rows_stream(table, home, name):
    rows = [{"a": "x" * 2000, "b": str(number)} for number in range(2000)]
    text = json.dumps(rows) if name == "t.json" else "a,b\n" + "".join(f"{r['a']},{r['b']}\n" for r in rows)
    source = table(name, text)
    tracemalloc.start()
    write_table(home / f"out-{name}", source, ["c"], ((row, ["y"]) for row in source.rows()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(text) / 4 < (home / f"out-{name}").stat().st_size


async def test_questions_run_from_a_workbook(play, home):
    (home / "quiz").mkdir()
    (home / "quiz/~$q.xlsx").write_bytes(b"the lock of an open workbook")
    (home / "quiz/q.xlsx").write_bytes(workbook([["My quiz"], ["Questions", "Answer"], ["6 * 2?", 12.0]]))
    assert (await play(ScriptedModel("Answer: 12"), file="quiz")).summary.solved == 1
