"""Which of a job's answers are sure, and how the replies of a model that ignores its schema are read."""

import json

import pytest
from fakes import Script

from reflexion_tui.jobs.shapes.replies import label_in
from reflexion_tui.jobs.shapes.support import Support

ROWS = """message,team
The lift is stuck,building
No heat upstairs,building
The tap drips,building
Reset my password,access
My login is locked,access
I need the VPN,access
"""
SIGNATURE = "Kind regards, Mira Holt, Senior Clerk, Northern Office, Canal Street, extension 4471"


@pytest.fixture
def ask(cli, server, home):
    (home / "reflexion.toml").write_text('model = "ollama:mock"')
    return lambda request, job="j": cli("ask", "--job", job, "--json", request)


@pytest.fixture
def teach(cli, ask, home):
    def learn(rows=ROWS, *flags, settings=""):
        (home / "rows.csv").write_text(rows)
        assert cli("learn", "rows.csv", "--job", "j", "--max-seconds", 0, *flags).status == 0
        (home / "jobs/j.toml").write_text((home / "jobs/j.toml").read_text() + settings)

    return learn


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ('```json\n{"answer":"access"}\n```', "access"),
        ("Access", "access"),
        ('"access"', "access"),
        ("**Access**.", "access"),
        ('{"team":"ACCESS", "reason": "not building"}', "access"),
        ('{"category": "access"}', "access"),
        ("{'team': 'access'}", "access"),
        ("Sure! The team is: access", "access"),
        ("This is one for the access team.", "access"),
        ("Card Arrival", "card_arrival"),
        ("I would say card arrival, as it is late.", "card_arrival"),
        ('{"answer": -1}', "-1"),
        ("The score is 1.", "1"),
        ("mW", "mW"),
        ("mw", None),
        ("access or building", None),
        ('{"answer": ["access", "building"]}', None),
        ('{"answer": "weather", "not": "access"}', None),
        ("This is not access.", None),
        ("I need access to more details.", None),
        ("inaccessible", None),
        ("1.5", None),
    ],
)
def test_a_reply_that_plainly_gives_one_label_is_read(reply, label):
    labels = ["access", "building", "card", "card_arrival", "1", "-1", "mW", "MW"]
    assert label_in(reply, labels, "team") == label


def test_a_wrapped_label_costs_one_request(teach, ask, server):
    teach(settings="ask_model_below = 1\n")
    server.script = Script("Sure! The team is: Access")
    assert ask("The door reader is dead").json[0]["answer"] == "access" and len(server.script.prompts) == 1


def test_a_guess_that_stands_in_for_the_model_says_so(teach, ask, server):
    teach(settings="ask_model_below = 1\n")
    server.script = Script("access or building")
    answer = ask("The lift is stuck again").json[0]
    assert (answer["answer"], answer["source"], answer["doubtful"]) == ("building", "guess", True)
    assert "just one of" in answer["problem"]


def test_the_models_agreement_does_not_make_a_faint_guess_sure(teach, ask, server):
    teach(settings="ask_model_below = 1\n")
    server.script = Script("building")
    faint, clear = (ask(text).json[0] for text in ("Heat the soup for my lunch", "The lift is stuck again"))
    assert faint["doubtful"] and not clear["doubtful"]


def test_a_signature_does_not_carry_a_correction_to_other_requests(teach, ask, cli):
    teach(settings="ask_model_below = 0\n")
    cli("correct", "--job", "j", "--input", f"My payslip is wrong. {SIGNATURE}", "pay")
    answers = [
        ask(f"{text} {SIGNATURE}").json[0]
        for text in ("The VPN does not connect.", "This payslip looks wrong.", "Happy new year.")
    ]
    assert [each["answer"] for each in answers[:2]] == ["access", "pay"] and answers[2]["doubtful"]


@pytest.mark.parametrize(
    ("reply", "outputs"),
    [
        ('Here:\n```json\n{"name": "Flo Ray", "people": "14"}\n```', ["Flo Ray", "14"]),
        ('{"Name": "flo ray", "People": 14}', ["Flo Ray", "14"]),
        ('{"answer": {"name": "Flo Ray", "people": null}}', ["Flo Ray", ""]),
        ('{"name": "Flo Ray"}', ["Flo Ray", ""]),
        ("- name: Flo Ray\n- people: N/A", ["Flo Ray", ""]),
        ('{"name": "Flo Ray", "people": "4"}', None),
        ('{"name": "Invented", "people": ""}', None),
        ('{"name": "Flo Ray", "guests": "14"}', None),
    ],
)
def test_fields_are_read_whatever_their_wrapping(teach, ask, server, reply, outputs):
    names = ["Ada Lee", "Bo Kim", "Cy Oh", "Di Wu", "Ed Ng"]
    rows = "".join(f"Table for {n} under {name},{name},{n}\n" for n, name in enumerate(names))
    flags = ("--input", "text", "--output", "name,people")
    teach(f"text,name,people\n{rows}", *flags, settings="ask_model_below = 1\n")
    server.script = Script(reply)
    answer = ask("Table for 14 under Flo Ray").json[0]
    assert (list(answer["outputs"].values()) if answer["source"] == "model" else None) == outputs


def test_a_cut_reply_gets_more_room_and_is_never_sound(ask, cli, server, home):
    cli("learn", "--job", "j", "--instruction", "Translate into German.")
    request = "The cat sleeps. " * 150

    def translator(_):
        has_room = server.seen[-1][2]["options"]["num_predict"] > 1500
        return {"text": "Die Katze schläft, ganz." if has_room else "Die Katze", "cut_short": not has_room}

    server.script = Script(translator)
    assert ask(request).json[0]["answer"] == "Die Katze schläft, ganz."
    server.script = Script({"text": "Die Katze", "cut_short": True})
    (home / "new.jsonl").write_text(json.dumps({"input": request}))
    done = cli("ask", "--job", "j", "--from", "new.jsonl", "--to", "out.jsonl", "--json")
    assert done.status == 1 and done.json[0]["doubtful"] and "cut off" in done.json[0]["problem"]


def test_an_answer_to_a_part_of_the_request_is_never_sound(ask, cli, server):
    cli("learn", "--job", "j", "--instruction", "Summarise.")
    server.script = Script("A cat sleeps.")
    done = ask("The cat sleeps. " * 3000)
    assert done.status == 1 and done.json[0]["doubtful"] and "part of the request" in done.json[0]["problem"]


def test_free_text_is_sure_only_if_the_request_has_its_numbers(ask, cli, server):
    cli("learn", "--job", "j", "--instruction", "Describe the diff.")
    server.script = Script("Raise the timeout to 30", "Raise the timeout (#412)")
    sure, invented = (ask("-timeout = 10\n+timeout = 30").json[0] for _ in range(2))
    assert not sure["doubtful"] and invented["doubtful"]


PHONES = [
    ("020 7946 0018", "+44 20 7946 0018"),
    ("(0121) 496-0754", "+44 121 496 0754"),
    ("02079460321", "+44 20 7946 0321"),
    ("0113.496.0222", "+44 113 496 0222"),
]
DATES = [("3/14/2031", "2031-03-14"), ("12/25/2030", "2030-12-25"), ("7 May 2029", "2029-05-07")]
WEIGHTS = [("2 kg", "2000"), ("1.25 kg", "1250"), ("300 g", "300")]
NAMES = [("ada lee", "Lee, A."), ("bo kim", "Kim, B."), ("cy oh", "Oh, C.")]


@pytest.mark.parametrize(
    ("taught", "given", "answer", "is_sure"),
    [
        (PHONES, "020 7111 2222", "+44 20 7111 2222", True),
        (PHONES, "02071112222", "+44 20 7111 2222", True),
        (PHONES, "020 7111 2222", "+44 20 7111 2223", False),
        (PHONES, "020 7111 2222", "+44 20 2222 7111", False),
        (PHONES, "020 7111 2222", "+44 20 7111 7111", False),
        (PHONES, "020 7111 2222", "+44 20 7111", False),
        (PHONES, "020 7111 2222", "020 7111 2222", False),
        (DATES, "4/5/2032", "2032-04-05", True),
        (DATES, "4/5/2032", "2032-05-04", False),
        (DATES, "9 June 2032", "2032-06-09", True),
        (DATES, "9 June 2032", "2032-07-09", False),
        (WEIGHTS, "7500 g", "750", False),
        (WEIGHTS, "7 kg", "7", False),
        (NAMES, "di wu", "Wu, D.", True),
        (NAMES, "di wu", "Di, W.", False),
        (NAMES, "di wu", "Wo, D.", False),
        ([], "It weighs 7.5 kg", "75", False),
        ([], "It costs 1,500", "It costs 500", False),
        ([], "It costs 1,500", "Es kostet 1500", True),
        ([], "It is -20 outside", "20 degrees", False),
        ([], "twelve apples", "12 Äpfel", True),
    ],
)
def test_the_evidence_for_a_text(taught, given, answer, is_sure):
    trust = Support(taught, "").trust(given, answer)
    assert (trust.confidence >= 0.5, not trust.doubt) == (is_sure, is_sure)


def test_a_servers_fault_is_neither_hidden_by_the_guess_nor_scored(teach, ask, cli, server, home):
    rows = "".join(f"item {n},{'right' if n % 2 else 'left'}\n" for n in range(100, 160))
    teach(f"text,side\n{rows}")
    server.script = Script({"text": "", "thinking": "Let me see."})
    assert ask("item 501").status == 3
    assert cli("learn", "rows.csv", "--job", "j").status == 3
    assert "ask_model_below" not in (home / "jobs/j.toml").read_text()
