"""A file as people save it is learned rightly, or refused with its cause."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from reflexion_tui.api import Agent
from reflexion_tui.tables import open_table, write_table

DESK = [
    ["The lift is stuck", "building"],
    ["No heat upstairs", "building"],
    ["The tap drips", "building"],
    ["Reset my password", "access"],
    ["My login is locked", "access"],
    ["I need the VPN", "access"],
]
HEADER = ["message", "team"]
RUSSIAN = "Лифт застрял,здание\nНет отопления,здание\nЗабыл пароль,доступ"
FRENCH = "Le café est fermé,bâtiment\nMot de passe oublié,accès"


@pytest.fixture
def learn(cli):
    def run(name, content, *words):
        if content:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = cli("learn", name, "--job", "j", "--max-seconds", 0, *words)
        listed = cli("notebook", "list", "--examples", "--json").json
        done.examples = [each["example"] for each in listed]
        done.rows = [list(example.values()) for example in done.examples]
        return done

    return run


def as_csv(*rows):
    return "".join(",".join(row) + "\n" for row in rows)


def workbook(*sheets, merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    for area in merged:
        sheet.merge_cells(area)
    book.save("rows.xlsx")
    return "rows.xlsx", None


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", RUSSIAN),
        ("cp866", RUSSIAN),
        ("cp1250", "Winda się zacięła,budynek\nZapomniałem hasła,dostęp"),
        ("cp1254", "Asansör çalışmıyor,bina\nŞifremi unuttum,erişim"),
        ("mac-roman", FRENCH),
        ("cp1252", FRENCH),
        ("cp1252", "Ask Müller,x\nCall Ann,y"),
        ("cp1252", "It costs £5 at the café,x\nCall Ann,y"),
        ("gbk", "电梯坏了,楼宇\n忘记密码,账户"),
        ("cp949", "엘리베이터가 멈췄어요,건물\n비밀번호를 잊었어요,접근"),
        ("cp932", "エレベーターが止まった,建物\nパスワードを忘れた,アクセス"),
    ],
)
def test_a_code_page_is_read_as_typed(learn, encoding, text):
    assert as_csv(*learn("rows.csv", f"message,team\n{text}\n".encode(encoding)).rows) == f"{text}\n"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (RUSSIAN.encode() + b"\nIt\x92s cold,x", "not all in one encoding"),
        ("A café,x".encode() + b"\nIt\x92s cold,x", "not all in one encoding"),
        ("Лифт,да".encode("cp1251"), 'encoding is unclear: cp1251 gives "Лифт,да"'),
    ],
)
def test_an_encoding_that_cannot_be_told_is_refused(learn, content, said):
    done = learn("rows.csv", b"message,team\n" + content)
    assert (done.status, done.rows) == (2, []) and said in done.err


@pytest.mark.parametrize(
    "rows", [DESK, [["1", "word " * 600], ["2", "Oil is up again today"], ["1", "Rain is due at noon"]]]
)
@pytest.mark.parametrize("words", [(), ("--input", "message", "--output", "team")])
def test_a_missing_header_is_named(learn, rows, words):
    for done in (learn("rows.csv", as_csv(*rows), *words), learn(*workbook(rows), *words)):
        assert done.status == 2 and "no header" in done.err and len(done.err) < 400


@pytest.mark.parametrize(
    "header",
    [["Text of the customer message", "Team"], ["What is wrong?", "Who took it"], ["text", "access"]],
)
def test_an_unusual_header_is_still_one(learn, header):
    assert learn("rows.csv", as_csv(header, *DESK)).rows == DESK


@pytest.mark.parametrize("title", ["Report for March, week 2\n", "Exported,2024-03-01\n\n"])
def test_a_title_as_wide_as_the_table_is_no_header(learn, title):
    assert learn("rows.csv", title + as_csv(HEADER, *DESK)).rows == DESK


def test_two_columns_are_told_apart_by_their_rows(learn):
    done = learn("rows.csv", as_csv(*(row[::-1] for row in [HEADER, *DESK])))
    assert done.rows == DESK and "Took message as the request, and team as its answer" in done.out


@pytest.mark.filterwarnings("ignore:.*words alone")
def test_a_program_is_told_which_column_was_taken_for_the_request():
    Path("rows.csv").write_text(as_csv(HEADER, *DESK))
    with Agent() as agent:
        assert "Took message as the request" in agent.learn("j", "rows.csv", max_seconds=0).notices[0]


def test_naming_the_columns_mends_a_job_that_was_learned_backwards(learn, cli):
    learn("rows.csv", as_csv(HEADER, *DESK), "--input", "team", "--output", "message")
    done = learn("rows.csv", None, "--input", "message", "--output", "team")
    assert sorted([each[name] for name in HEADER] for each in done.examples) == sorted(DESK)
    assert cli("ask", "--job", "j", "The tap drips").out == "building\n"


def test_rows_are_found_inside_a_wrapper(learn):
    rows = [dict(zip(HEADER, row, strict=True)) for row in DESK]
    assert "each of new, old" in learn("rows.json", json.dumps({"new": rows, "old": rows})).err
    assert learn("rows.json", json.dumps({"count": 6, "page": {"rows": rows}})).rows == DESK


def test_rows_that_contradict_each_other_are_named_with_their_sheets(learn):
    done = learn(*workbook([HEADER, *DESK], [HEADER, ["The lift is stuck", "access"]]))
    assert "sheet Sheet, line 2 says building, but sheet Sheet1, line 2 says access" in done.out


def test_every_sheet_with_the_columns_is_read(learn):
    turned = [row[::-1] for row in [["Message", "Team"], *DESK[3:]]]
    done = learn(
        *workbook(
            [["Notes"]], [["By", "Ann"], ["On", "Monday"]], [HEADER, *DESK[:3]], [["a", "b"], [1, 2]], turned
        )
    )
    assert done.rows == DESK and "Read the sheets" in done.out


def test_a_merged_cell_holds_for_each_of_its_rows(learn):
    rows = [["Tickets"], HEADER, *DESK]
    assert learn(*workbook(rows, merged=["A1:B1", "B3:B5", "B6:B8"])).rows == DESK


def test_a_cell_merged_across_holds_for_each_column_unless_it_is_a_heading(learn):
    rows = [["message", "first team", "team"], ["January"], *([*row, row[1]] for row in DESK)]
    saved = workbook(rows, merged=["A2:C2", "B3:C5", "B6:C6"])
    assert learn(*saved, "--input", "message", "--output", "team").rows == DESK


def test_nan_in_json_is_no_label(learn):
    rows = [dict(zip(HEADER, row, strict=True)) for row in [*DESK, ["The door is stuck", float("nan")]]]
    assert learn("rows.json", json.dumps(rows)).rows == DESK


@pytest.mark.parametrize("error", ["#NV", "#WERT!", "#¡DIV/0!", "#ИМЯ?", "Err:502", "########", " #N/A"])
def test_a_spreadsheets_error_is_known_in_other_languages_and_in_json(learn, error):
    rows = [*DESK, ["The door is stuck", error]]
    objects = json.dumps([dict(zip(HEADER, row, strict=True)) for row in rows])
    for done in (learn("rows.csv", as_csv(HEADER, *rows)), learn("rows.json", objects)):
        assert done.status == 2 and "team holds the spreadsheet error" in done.err


@pytest.mark.parametrize("error", ["#N/A", "#REF!"])
def test_a_spreadsheets_error_is_no_label(learn, error):
    rows = [HEADER, *DESK, ["The door is stuck", error]]
    for done in (learn(*workbook(rows)), learn("rows.csv", as_csv(*rows))):
        assert (done.status, done.rows) == (2, []) and "line 8: team holds the spreadsheet error" in done.err


def test_text_goes_through_csv_unchanged_and_never_as_a_formula():
    guarded = ["=1+1", "+1+1", "@home", "- it's fine", "'=1", "+44-20"]
    plain = ["+44 20 7111 2222", "-5", "'-v' is a flag", "'tis"]
    Path("in.json").write_text(json.dumps([{"a": text} for text in guarded + plain]))
    source = open_table(Path("in.json"))
    write_table(Path("out.csv"), source, ["b"], ((row, [row.cells["a"]]) for row in source.rows()))
    written = list(csv.reader(Path("out.csv").read_text().splitlines()))[1:]
    assert written == [[text] * 2 for text in [*(f"'{text}" for text in guarded), *plain]]
    read = [list(row.cells.values()) for row in open_table(Path("out.csv")).rows()]
    assert read == [[text] * 2 for text in guarded + plain]
