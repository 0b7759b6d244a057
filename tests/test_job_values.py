"""Values that are converted: dates, times, numbers, units, telephone numbers and names."""

import csv
import json

import pytest
from fakes import Script

from reflexion_tui.core.example import Example
from reflexion_tui.jobs.conversion.converter import Converter

# The last row of each is asked.
CONVERSIONS = {
    "dates in any form": "3 March 2021=2021-03-03|Jan 15, 2020=2020-01-15|25/12/2019=2019-12-25|"
    "1st of July 1999=1999-07-01|14/02/2001=2001-02-14|Oct 9, 2011=2011-10-09|04/05/2018=2018-05-04",
    "the month first": "12/25/19=25 Dec 2019|1/30/98=30 Jan 1998|7/4/21=4 Jul 2021|2/3/05=3 Feb 2005",
    "weekdays": "2024-03-01=Friday|2024-03-04=Monday|2023-12-31=Sunday|2020-02-29=Saturday",
    "quarters": "2021-02-11=Q1 2021|2019-12-01=Q4 2019|2020-05-30=Q2 2020|2022-09-09=Q3 2022",
    "the other clock": "3:05 PM=15:05|12:10 AM=00:10|9:45 AM=09:45|11:59 PM=23:59",
    "spans of time": "10:12=10:00-10:30|14:47=14:30-15:00|08:30=08:30-09:00|"
    "17:29=17:00-17:30|23:41=23:30-00:00",
    "rounding": "12.345=12.35|7.1=7.10|0.999=1.00|1234.5678=1234.57",
    "ranges": "23=20-29|47=40-49|5=0-9|90=90-99|118=110-119",
    "decimal commas": "1.234,50 €=1234.50|7,00 €=7.00|19,9 €=19.90|12.000 €=12000.00",
    "number words": "twelve=12|forty-two=42|one hundred=100|seven=7",
    "units": "5 lb=2.27 kg|12 lb=5.44 kg|1 lb=0.45 kg|300 g=0.30 kg|"
    "1250 g=1.25 kg|40 g=0.04 kg|150 lb=68.04 kg",
    "two units": "1h 5m=65|2h 30m=150|3h 47m=227|4h 12m=252",
    "exponents": "1.5e3=1500|2.25E-1=0.225|7.1e1=71|3.2e-2=0.032",
    "temperatures": "212 F=100 C|32 F=0 C|50 F=10 C|98 F=37 C|-40 F=-40 C",
    "telephones": "(415) 555-0132=+14155550132|212.555.0188=+12125550188|1-646-555-0101=+16465550101|"
    "312 555 0177=+13125550177|(206) 555-0114=+12065550114",
    "a new grouping": "8456277674=845 627 7674|542.499.4099=542 499 4099|639-452-6669=639 452 6669|"
    "663 490 0544=663 490 0544|(246) 705-5157=246 705 5157",
    "names": "ada lovelace=Lovelace, A.|alan turing=Turing, A.|grace hopper=Hopper, G.|kurt gödel=Gödel, K.",
    "slugs": "Hello Big World=hello-big-world|Two Words=two-words|One=one|A B Cd Ef=a-b-cd-ef",
    "a date in prose": "Due on 3 May 2021, thanks=2021-05-03|We shipped 2 boxes on June 7, 2020=2020-06-07|"
    "By 9 Jan 2019 please=2019-01-09|Order 17 left on 21 August 2022 by air=2022-08-21",
}
DATES = [
    (text, answer) for text, answer in (row.split("=") for row in CONVERSIONS["dates in any form"].split("|"))
]
CALLS = [
    ("Ada called on 3 March 2021 from (415) 555-0132", "Ada", "2021-03-03", "+14155550132"),
    ("Ring Alan at 212.555.0188 before Jan 15, 2020", "Alan", "2020-01-15", "+12125550188"),
    ("Grace wrote on 25 Dec 2019", "Grace", "2019-12-25", ""),
    ("Kurt, 646-555-0101, came on July 1, 1999", "Kurt", "1999-07-01", "+16465550101"),
    ("On 14 February 2001 Emmy gave 312 555 0177", "Emmy", "2001-02-14", "+13125550177"),
]


def pairs(rows):
    return [row.split("=") for row in rows.split("|")]


def converted(rows, request):
    return Converter([Example((text,), (answer,)) for text, answer in rows], 0).on(request)


@pytest.mark.parametrize("name", CONVERSIONS)
def test_a_few_examples_teach_a_conversion(name):
    *rows, (request, answer) = pairs(CONVERSIONS[name])
    assert converted(rows, request).answer == answer


@pytest.mark.parametrize(
    ("rows", "request_"),
    [
        ("01/01/2020=1 Jan|02/02/2021=2 Feb|03/03/2022=3 Mar", "04/05/2023"),
        ("5 km=5000 m|2 km=2000 m|7 km=7000 m", "3 mi"),
        ("5 m=5.0 m|2 m=2.0 m|7 m=7.0 m", "3 ft"),
        ("25/12/2019=2019-12-25|14/02/2001=2001-02-14", "13/01/2000"),
        ("25/12/2019=Dec 25|14/02/2001=Feb 14|30/06/1987=Jun 30", "31/02/2000"),
        ("Ada Lovelace=A. Lovelace|Alan Turing=A. Turing|Grace Hopper=G. Hopper", "John von Neumann"),
    ],
)
def test_what_the_examples_leave_open_is_never_sure(rows, request_):
    result = converted(pairs(rows), request_)
    assert result is None or result.trust.confidence < 0.5


@pytest.mark.parametrize(
    "request_", ["", "9" * 500, "٣/٤/٢٠٢٠", "00/00/0000", "1e999 {hour}", "x " * 5000, "²"]
)
def test_no_request_breaks_a_rule(request_):
    for rows in (CONVERSIONS["rounding"], CONVERSIONS["weekdays"], CONVERSIONS["the other clock"]):
        result = converted([*pairs(rows), (request_, "1")], request_ + "0")
        assert result is None or result.trust.confidence < 0.5


@pytest.fixture
def learn(cli, home):
    (home / "reflexion.toml").write_text('model = "ollama:mock"')

    def run(outputs, rows, *flags):
        with (home / "rows.csv").open("w", newline="") as file:
            csv.writer(file).writerows([["text", *outputs.split(",")], *rows])
        names = ("--input", "text", "--output", outputs)
        return cli("learn", "rows.csv", "--job", "j", *names, *flags, "--json").json[0]["shape"]

    return run


@pytest.fixture
def ask(cli):
    return lambda text: cli("ask", "--job", "j", "--json", text).json[-1]


def test_a_job_converts_without_the_model_and_asks_it_about_the_rest(learn, ask, server):
    server.script = Script("2020-12-25")
    assert learn("day", DATES[:-1]) == "value"
    assert ask("21 June 1984").items() >= {"answer": "1984-06-21", "doubtful": False}.items()
    assert not server.script.prompts
    assert ask("Christmas 2020").items() >= {"answer": "2020-12-25", "doubtful": True}.items()


def test_a_correction_teaches_a_new_way_of_writing(learn, ask, cli, server):
    server.script = Script("unknown")
    learn("day", DATES[:-1])
    for text, answer in [("2020-11", "2020-11-01"), ("1999-04", "1999-04-01"), ("2005-08", "2005-08-01")]:
        cli("correct", "--job", "j", "--input", text, answer)
    assert [ask(text)["answer"] for text in ("2013-06", "21 June 1984")] == ["2013-06-01", "1984-06-21"]


@pytest.mark.parametrize(
    ("request_", "phone"),
    [("Ada wrote on 1965-12-22", ""), ("Ring +1 590 646 8443 before 1965-12-22", "+15906468443")],
)
def test_neither_a_date_nor_a_second_country_code_gets_into_a_telephone_number(request_, phone):
    assert converted([(text, phone) for text, *_, phone in CALLS], request_).answer == phone


def test_a_value_may_be_missing(learn, ask, server):
    server.script = Script("(none)")
    rows = [(text, phone) for text, *_, phone in CALLS]
    assert learn("phone", rows, "--blank", "answer") == "value"
    assert ask("Nobody called").items() >= {"answer": "", "problem": ""}.items()


@pytest.mark.parametrize(("lesson", "phone"), [("", "+12065550114"), ("- Leave phones out. (pinned)", "")])
def test_converted_fields_stand_beside_the_models_unless_a_lesson_applies(
    learn, ask, server, home, lesson, phone
):
    server.script = Script(json.dumps({"name": "Mary", "day": "2011-10-09", "phone": ""}))
    assert learn("name,day,phone", CALLS, "--max-seconds", 0) == "fields"
    notebook = home / "notebook.md"
    notebook.write_text(notebook.read_text().replace("## Tag: j\n", f"## Tag: j\n\n{lesson}\n"))
    answer = ask("Mary called on 9 October 2011 from (206) 555-0114")
    assert answer["outputs"] == {"name": "Mary", "day": "2011-10-09", "phone": phone}


@pytest.mark.parametrize(
    ("rows", "shape"),
    [
        ("3=low|12=low|7=low|80=high|95=high|61=high", "label"),
        ("Add 2 and 5=7|What is 3 times 4?=12|Halve 18=9|Take 6 from 50=44|Square 11=121", "text"),
    ],
)
def test_rules_that_fit_by_chance_make_no_job_of_values(learn, rows, shape):
    assert learn("answer", pairs(rows), "--max-seconds", 0) == shape
