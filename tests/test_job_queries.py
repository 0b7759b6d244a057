"""SQL jobs: which questions take an example's query, how a reply is read, and what a database may hold."""

import contextlib
import csv
import json
import re
import sqlite3

import pytest
from fakes import Script

from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.shapes.sql import _foreign_values

pytestmark = pytest.mark.slow

ORDERS = """CREATE TABLE orders(id, city, total, status, year);
INSERT INTO orders VALUES (1, 'Leeds', 40, 'open', 2030), (2, 'York', 250, 'paid', 2031),
(3, 'Leeds', 1500, 'paid', 2032);"""
TAUGHT = {
    "Which orders have a total above 100?": "SELECT id FROM orders WHERE total > 100",
    "How many orders are from Leeds?": "SELECT count(*) FROM orders WHERE city = 'Leeds'",
    "Count the orders from Leeds": "SELECT count(*) FROM orders WHERE city = 'Leeds'",
    "Count the orders from York that are paid": (
        "SELECT count(*) FROM orders WHERE city = 'York' AND status = 'paid'"
    ),
    "Count the purchases from York that are open": (
        "SELECT count(*) FROM orders WHERE city = 'York' AND status = 'open'"
    ),
    "The newest order": "SELECT id FROM orders ORDER BY year DESC LIMIT 1",
    "Orders of the year 2030": "SELECT id FROM orders WHERE year >= 2030 AND year < 2031",
    "The first order over 1": "SELECT id FROM orders WHERE total > 1 LIMIT 1",
    "Orders dated 2030": "SELECT id FROM orders WHERE CAST(year AS TEXT) LIKE '2030%'",
    "Rank 2 by total": "SELECT id, total FROM orders ORDER BY 2 DESC LIMIT 1 OFFSET 1",
    "Ids in york": "SELECT id FROM orders WHERE lower(city) = 'york'",
}
FROM_THE_MODEL = "SELECT id FROM orders"


def database(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.fixture
def teach(cli, server, home):
    def learn(script=ORDERS, taught=TAUGHT):
        database(home / "shop.db", script)
        (home / "reflexion.toml").write_text('model = "ollama:mock"')
        with (home / "q.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("question", "sql"), *taught.items()])
        assert cli("learn", "q.csv", "--job", "j", "--database", "shop.db", "--max-seconds", 0).status == 0
        definition = home / "jobs/j.toml"
        definition.write_text(definition.read_text() + "ask_model_below = 0\n")
        server.script = Script(FROM_THE_MODEL)
        return lambda question, *flags: cli("ask", "--job", "j", "--json", *flags, "--", question).json[0]

    return learn


def test_a_question_that_differs_in_values_or_in_known_rewordings_is_guessed(teach, server):
    ask = teach()
    for question, ending in {
        "which orders have a total above 2.5": "total > 2.5",
        "Show me the orders that have a total above 200.": "total > 200",
        "Orders dated 2031": "'2031%'",
        "How many orders are from York?": "city = 'York'",
        "How many purchases are from York?": "city = 'York'",
    }.items():
        answer = ask(question)
        assert answer["answer"].endswith(ending) and not answer["doubtful"], question
    assert not server.script.prompts


def test_a_value_may_end_in_a_sign_or_stand_among_unspaced_words(teach):
    script = """CREATE TABLE staff(city, skill, pay);
    INSERT INTO staff VALUES ('北京', 'Go', 9), ('上海', 'C', 5), ('上海', 'C++', 1);"""
    ask = teach(
        script,
        {
            "Who writes Go?": "SELECT pay FROM staff WHERE skill = 'Go'",
            "北京工资高于2的员工": "SELECT skill FROM staff WHERE city = '北京' AND pay > 2",
        },
    )
    assert ask("Who writes C++?")["answer"].endswith("'C++'")
    assert ask("上海工资高于3的员工")["answer"].endswith("'上海' AND pay > 3")
    for question in ("Who writes C#?", "上海工资低于3的员工", "上海工资高于3万的员工"):
        assert ask(question)["source"] == "model", question


def test_any_other_difference_goes_to_the_model(teach):
    ask = teach()
    quantities = "1,000|1.000|1 000|-20|−20|.5|2k|2 million|1e3|50%|1/2|1_000|٣|10²|100 or 200|minus 5"
    for question in [
        *(f"Which orders have a total above {each}?" for each in quantities.split("|")),
        *(f"Which orders have a total {each} 100?" for each in ("below", "at least", "not above", "<", "of")),
        "Which orders don't have a total above 100?",
        "How many orders are not from York?",
        "How many open orders are from York?",
        "How many orders are from Leeds or York?",
        "The oldest order",
        "The newest orders",
        "The second newest order",
        "Orders of the year 2032",
        "The first order over 2",
        "Ids in Leeds",
        "Orders dated 31",
        "Rank 1 by total",
    ]:
        answer = ask(question)
        assert (answer["answer"], answer["source"]) == (FROM_THE_MODEL, "model"), question


def test_a_model_that_copies_the_opposite_query_is_doubted(teach, server):
    ask = teach()
    server.script = Script("SELECT id FROM orders WHERE total > 500")
    assert ask("Which orders have a total below 500?")["doubtful"]


@pytest.mark.parametrize("reply", ["SELECT id FROM orders WHERE total < 10", "SELECT nothing FROM orders"])
def test_the_opposite_query_never_stands_in_for_one_that_failed(teach, server, reply):
    ask = teach()
    server.script = Script(reply)
    answer = ask("Which orders have a total below 10?")
    assert answer["answer"] == reply and answer["doubtful"] and answer["problem"]


@pytest.mark.parametrize("value", ["50", "100"])
def test_a_value_that_is_only_a_part_or_only_an_examples_is_named(teach, server, value):
    ask = teach()
    server.script = Script(f"SELECT id FROM orders WHERE total < {value}")
    assert f"the value {value}." in ask("Which orders have a total below 1,500?")["doubt"]


def test_an_offset_is_no_value_that_the_question_must_have():
    query = "SELECT id FROM orders ORDER BY total DESC LIMIT 1 OFFSET 1"
    assert _foreign_values("the second largest order", query, ()) == []


@pytest.mark.parametrize(
    ("right", "count"),
    [
        ("SELECT id FROM orders ORDER BY total", 0),
        ("SELECT id FROM orders ORDER BY year DESC", 1),
        ("SELECT id FROM (SELECT id FROM orders ORDER BY total)", 1),
    ],
)
def test_order_counts_where_the_right_query_sorts(teach, server, cli, home, right, count):
    teach()
    server.script = Script("SELECT id FROM orders ORDER BY total DESC")
    (home / "more.csv").write_text(f"question,sql\nRank them,{right}\n")
    assert cli("jobs", "report", "j", "--from", "more.csv", "--json").json[-1]["right"] == count


@pytest.mark.parametrize(
    ("right", "mistake"),
    [
        ("SELECT count(id) FROM orders", "COUNT is left out"),
        ("SELECT MAX (id) FROM orders", "MAX is left out"),
        ("SELECT id FROM orders WHERE id IN (SELECT 1)", "a subquery is left out"),
        ("SELECT total FROM orders", "the wrong columns are selected"),
    ],
)
def test_a_mistake_is_named_by_what_the_query_lacks(runtime, home, right, mistake):
    job = Job(name="j", database=str(database(home / "shop.db", ORDERS)))
    assert runtime.jobs.predictor(job).shape.mistake((FROM_THE_MODEL,), (right,)) == mistake


def test_a_correction_governs_only_its_own_wording(teach, cli):
    ask = teach()
    for word, sign in (("below", "<"), ("above", ">=")):
        question = f"Which orders have a total {word} 300?"
        cli("correct", "--job", "j", "--input", question, f"SELECT id FROM orders WHERE total {sign} 300")
    assert ask("Which orders have a total above 200?")["answer"].endswith("total >= 200")
    assert ask("Which orders have a total below 200?")["answer"].endswith("total < 200")


def test_a_word_that_only_moves_is_not_learned_to_be_harmless(teach):
    query = "SELECT id FROM orders WHERE city != 'York'"
    ask = teach(taught={"Orders not sent from York": query, "Orders sent not from York": query})
    assert ask("Orders sent from Leeds")["source"] == "model"


MEAN = "SELECT avg(total) FROM orders"
SPACED = "SELECT id\nFROM orders\n\nWHERE total > 1000"


REPLIES = [
    (f"Sure, here it is:\n\n```sql\n{MEAN};\n```\nIt takes the mean.", f"{MEAN};"),
    (f"{MEAN};\nResult: 596", f"{MEAN};"),
    (f"{MEAN}\nResult: 596", MEAN),
    (f"{MEAN}\n\nDone", MEAN),
    (f"{MEAN}\n\nAnd that's the mean.", MEAN),
    (f"{MEAN}\n| mean |\n|---|", MEAN),
    (f"SQL: {MEAN}", MEAN),
    (f"**Query:** `{MEAN}`, which gives `596`.", MEAN),
    (f"**{MEAN}**", MEAN),
    (f'"{MEAN}"', MEAN),
    (f"```sql {MEAN}```", MEAN),
    (f"The query is {MEAN}.", MEAN),
    (f"To select the mean, use a SELECT statement:\n{MEAN}", MEAN),
    (f"Select the mean like this: {MEAN}", MEAN),
    (f"With this query you get it:\n{MEAN}", MEAN),
    (f"-- select the mean\n{MEAN}", MEAN),
    (f"```\nmean\n596\n```\n```sql\n{MEAN}\n```", MEAN),
    (SPACED, SPACED),
    (f"Here:\n{SPACED}\n\nThis finds them.", SPACED),
    (f"{SPACED}\nUNION\n\nSELECT 1", f"{SPACED}\nUNION\n\nSELECT 1"),
    ("SELECT * FROM `orders`", "SELECT * FROM `orders`"),
    ("SELECT id FROM orders WHERE city = 'a;\n\nb'", "SELECT id FROM orders WHERE city = 'a;\n\nb'"),
    (f"WITH m AS (\n{MEAN}\n)\n\nSELECT * FROM m", f"WITH m AS (\n{MEAN}\n)\n\nSELECT * FROM m"),
    (f"<sql>{MEAN}</sql>", MEAN),
    (f"[SQL] {MEAN} [/SQL]", MEAN),
    (f"查询如下：{MEAN}。", MEAN),
    (f"{MEAN}. This gives the mean.", MEAN),
    (f"{MEAN}; Select is used here.", f"{MEAN};"),
    (f"{MEAN}\n\nthanks", MEAN),
    (f"{MEAN}\n\nwhere total is the amount.", MEAN),
    (f"{MEAN}\n\n=> 596", MEAN),
    (f"{MEAN} ORDER BY 1\ndesc", f"{MEAN} ORDER BY 1\ndesc"),
    (f"{MEAN} WHERE city = '</b>. A '", f"{MEAN} WHERE city = '</b>. A '"),
    (json.dumps({"sql": SPACED}), SPACED),
    ("> SELECT id\n> FROM orders", "SELECT id\nFROM orders"),
    # A faulty statement stays whole, since a part of it would run.
    (f"{MEAN}\nWHERE total >< 1", f"{MEAN}\nWHERE total >< 1"),
    (f"INSERT INTO means {MEAN}", f"INSERT INTO means {MEAN}"),
]


def test_the_query_in_a_reply_is_read_whole_and_alone(teach, server):
    ask = teach()
    for reply, query in REPLIES:
        server.script = Script(reply)
        assert ask("big spenders", "--max-trials", 1)["answer"] == query, reply


def test_the_needed_table_of_many_reaches_the_prompt(teach, server):
    columns = ", ".join(f"attribute_number_{n}" for n in range(9))
    filler = "".join(f"CREATE TABLE ledger_{n}({columns});" for n in range(120))
    needed = (
        "CREATE TABLE zoneKeepers(id PRIMARY KEY, surname);"
        "CREATE TABLE WarehouseShelves(height, keeper REFERENCES zoneKeepers);"
        "CREATE TABLE t77(c); INSERT INTO t77 VALUES ('Quito'), ('Lima');"
        f"CREATE TABLE wide({', '.join(f'reading_{n}' for n in range(900))}, humidity);"
    )
    ask = teach(ORDERS + filler + needed)
    for question, names in {
        "Who looks after the tallest warehouse shelf?": ("WarehouseShelves(height", "zoneKeepers(id"),
        "Anything on Quito?": ("t77(c)",),
        "The highest humidity": ("humidity)",),
    }.items():
        ask(question)
        assert (
            all(name in server.script.prompts[-1] for name in names) and len(server.script.prompts[-1]) < 6500
        )


def test_a_database_is_read_as_sqlite_itself_reads_it(teach, server, cli, home):
    script = """CREATE TABLE docs(tags, size, twice AS (size * 2), body);
    INSERT INTO docs VALUES ('["a", "b"]', 2, zeroblob(2000000));
    CREATE VIRTUAL TABLE notes USING fts5(words); INSERT INTO notes VALUES ('red fox');
    CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (7, 0, 1);"""
    ask = teach(script, {"Sizes": "SELECT size FROM docs"})

    def problem(query):
        server.script = Script(query)
        return ask("docs, notes and boxes", "--max-trials", 1)["problem"]

    assert "found nothing" in problem("SELECT words FROM notes WHERE notes MATCH 'dog'")
    for query in (
        "SELECT value FROM docs, json_each(tags) WHERE value = 'b'; -- all",
        "SELECT words FROM notes WHERE notes MATCH 'fox'",
        "SELECT id FROM boxes WHERE low < 1",
        "SELECT body FROM docs",
        'SELECT "words" FROM notes WHERE words = "red fox"',
    ):
        assert not problem(query), query
    tables = set(re.findall(r"\b(?:docs|notes|boxes)\w*\(.*?\)", server.script.prompts[0]))
    assert tables == {"docs(tags, size, twice, body)", "notes(words)", "boxes(id, low, high)"}
    for query in ('SELECT "sise" FROM docs', 'SELECT 1 FROM docs WHERE "sise" > 1'):
        assert "no such column: sise" in problem(query)
    assert cli("correct", "--job", "j", "WITH a AS (SELECT 1) DELETE FROM docs").status == 2
    (home / "shop.db").unlink()
    done = cli("ask", "--job", "j", "Any notes?")
    assert done.status == 2 and "does not exist" in done.err
