"""Which of a job's answers are sure, and how the replies of a model that ignores its schema are read."""

import json
from types import SimpleNamespace

import numpy
import pytest
from fakes import Script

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
    return lambda request, *flags: cli("ask", "--job", "j", "--json", *flags, "--", request)


@pytest.fixture
def teach(cli, ask, home):
    def learn(rows=ROWS, *flags, settings=""):
        (home / "rows.csv").write_text(rows)
        assert cli("learn", "rows.csv", "--job", "j", "--max-seconds", 0, *flags).status == 0
        (home / "jobs/j.toml").write_text((home / "jobs/j.toml").read_text() + settings)

    return learn


LABEL_REPLIES = [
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
    ('{"result": {"team": "access"}}', "access"),
    ("Since the door does not open, the team is: access", "access"),
    ("I think access is the right team.", "access"),
    ("答案是access。", "access"),
    ('{"answer": 1.0}', "1"),
    ("Anything but access.", None),
    ("access: no", None),
    ("mw", None),
    ("access or building", None),
    ('{"answer": ["access", "building"]}', None),
    ('{"answer": "weather", "not": "access"}', None),
    ("This is not access.", None),
    ("I need access to more details.", None),
    ("inaccessible", None),
    ("1.5", None),
]


def test_a_reply_that_plainly_gives_one_label_is_read(teach, ask, server):
    teach(settings='ask_model_below = 1\nlabels = ["card", "card_arrival", "1", "-1", "mW", "MW"]\n')
    for reply, label in LABEL_REPLIES:
        server.script = Script(reply)
        [answer] = ask("The door reader is dead", "--max-trials", 1).json
        assert (answer["answer"] if answer["source"] == "model" else None) == label, reply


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
    "form",
    [
        "{} Jo Park Accounts Acme Ltd please consider the environment before printing this",
        "Hello team, I hope you are well and sorry to bother you but {}",
        "{}。此致敬礼。王小明，财务部，北京某某科技有限公司。",
    ],
)
def test_a_shared_passage_needs_no_sentence_of_its_own(teach, ask, cli, form):
    teach(settings="ask_model_below = 0\n")
    cli("correct", "--job", "j", "--input", form.format("my payslip is wrong"), "pay")
    answers = [ask(form.format(text)).json[0] for text in ("the lift is stuck", "this payslip looks wrong")]
    assert [each["answer"] for each in answers] == ["building", "pay"]


def test_a_correction_is_not_sure_of_its_own_denial(teach, ask, cli):
    teach(settings="ask_model_below = 0\n")
    cli("correct", "--job", "j", "--input", "Please cancel my hotel booking for Friday", "travel")
    assert not ask("Please do cancel my hotel booking for Friday").json[0]["doubtful"]
    assert ask("Please do not cancel my hotel booking for Friday").json[0]["doubtful"]


async def test_in_a_language_that_the_embedder_blurs_a_sure_label_needs_shared_words(
    launch, runtime, home, monkeypatch
):
    def vector(text):
        side = 0.5 if "Aufzug" in text or "Katze" in text else -0.5 if "Passwort" in text else 0
        return numpy.array([(1 - side**2) ** 0.5, side], numpy.float32)

    rows = "Der Aufzug steckt fest|a\nAufzug kaputt|a\nPasswort weg|b\nNeues Passwort|b\n"
    (home / "notebook.md").write_text(f"## Tag: j\n<!-- examples -->\n\ninput|answer\n-|-\n{rows}")
    (home / "jobs").mkdir()
    (home / "jobs/j.toml").write_text('shape = "label"\nask_model_below = 0')
    monkeypatch.setattr(type(runtime.jobs), "embedder", SimpleNamespace(name="blurring", vector=vector))
    async with launch(job="j") as ui:
        await ui.ask("Aufzug steckt wieder")
        assert "doubtful" not in ui.text and "by words alone" not in ui.text
        await ui.press("escape")
        await ui.ask("Die Katze schläft", then="doubtful (")


FIELD_REPLIES = [
    ('Here:\n```json\n{"name": "Flo Ray", "people": "14"}\n```', ["Flo Ray", "14"]),
    ('{"Name": "flo ray", "People": 14}', ["Flo Ray", "14"]),
    ('{"answer": {"name": "Flo Ray", "people": null}}', ["Flo Ray", ""]),
    ('{"name": "Flo Ray"}', ["Flo Ray", ""]),
    ("- name: Flo Ray\n- people: N/A", ["Flo Ray", ""]),
    ("{'name': 'Flo Ray', 'people': 14.0,}", ["Flo Ray", "14"]),
    ('{"name": ["Flo Ray"], "people": []}', ["Flo Ray", ""]),
    ("Sure!\nName: Flo Ray\nPeople: 14\nAnything else?", ["Flo Ray", "14"]),
    ("name: Flo\nname: Ray", None),
    ('{"name": "Flo Ray", "people": 1400}', ["Flo Ray", "1,400"]),
    ('{"name": "Flo Ray", "people": 400}', None),
    ('{"name": "Flo Ray", "people": "4"}', None),
    ('{"name": "Invented", "people": ""}', None),
    ('{"name": "Flo Ray", "guests": "14"}', None),
]


def test_fields_are_read_whatever_their_wrapping(teach, ask, server):
    names = ["Ada Lee", "Bo Kim", "Cy Oh", "Di Wu", "Ed Ng"]
    rows = "".join(f"Table for {n} under {name},{name},{n}\n" for n, name in enumerate(names))
    flags = ("--input", "text", "--output", "name,people")
    teach(f"text,name,people\n{rows}", *flags, settings="ask_model_below = 1\n")
    for reply, outputs in FIELD_REPLIES:
        server.script = Script(reply)
        answer = ask("Table for 14 under Flo Ray, or a hall for 1,400").json[0]
        assert (list(answer["outputs"].values()) if answer["source"] == "model" else None) == outputs, reply


def test_a_few_examples_vouch_for_fields_only_in_their_own_wording(teach, ask, server):
    names = ["Ada Lee", "Bo Kim", "Cy Oh", "Di Wu", "Ed Ng", "Fay Orr", "Gus Poe", "Hal Roy"]
    rows = "".join(f"Table for {n} under {name},{name},{n}\n" for n, name in enumerate(names))
    teach(f"text,name,people\n{rows}", "--input", "text", "--output", "name,people")
    server.script = Script('{"name": "Flo Ray", "people": "9"}')
    assert not ask("Table for 9 under Flo Ray").json[0]["doubtful"]
    assert ask("No table for 9 under Flo Ray").json[0]["doubtful"]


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
GERMAN = [("Good morning", "Guten Morgen"), ("It rains", "Es regnet"), ("Thanks", "Danke")]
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
        (WEIGHTS, "7.5 kg", "7500", True),
        (WEIGHTS, "7.5 kg", "750", False),
        (WEIGHTS, "7 lb", "7000", False),
        (GERMAN, "It weighs 2.5 kg", "Es wiegt 2,5 kg", True),
        (GERMAN, "The dog barks", "The dog barks", False),
        (GERMAN[:1], "The dog barks", "The dog barks", False),
        (GERMAN, "The dog barks", "The dog barks loudly", False),
        ([], "020 7111 2222", "020 2222 7111", False),
        ([], "020 7111 2222", "020 7111", False),
        ([], "1 500 g", "500 g", False),
        ([], "7,5 kg", "75", False),
        ([], "-timeout = 10\n+timeout = 30", "Raise the timeout (#1030)", False),
        ([], "Sales rose to 2 million", "Sales rose to 2 billion", False),
        ([], "Mail ann@x.org about AB-12", "Mail ann@x.org: AB-12", True),
        ([], "Mail ann@x.org about AB-12", "Mail anne@x.org", False),
        ([], "Mail ann@x.org about AB-12", "See AC-12", False),
        ([], "Meet on Monday", "Meet on Friday", False),
        ([], "Wash and dry", "1. Wash\n2. Dry", True),
        ([], "It is −20 outside", "20 degrees", False),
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
    rows = "".join(f"item {n},{'right' if n % 7 < 3 else 'left'}\n" for n in range(100, 160))
    teach(f"text,side\n{rows}")
    server.script = Script({"text": "", "thinking": "Let me see."})
    assert ask("item 501").status == 3
    assert cli("learn", "rows.csv", "--job", "j").status == 3
    assert "ask_model_below" not in (home / "jobs/j.toml").read_text()
