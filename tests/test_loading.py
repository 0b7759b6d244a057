import gzip
import json

import pytest
import tomli_w
from fakes import EXAMPLES, TASKS, ScriptedModel, refused

QUESTIONS = [("Où, exactly?", "Café"), ("How many?", "12")]
TABLE = 'question,answer\n"Où, exactly?",Café\nHow many?,12\n'
LINES = '{"question": "Où, exactly?", "answer": "Café"}\n{"question": "How many?", "answer": 12}\n'


@pytest.fixture
def saved(home, load):
    def tasks_of(name, content):
        (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(name)

    return tasks_of


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", TABLE),
        ("q.CSV", TABLE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("q.csv", TABLE.replace("\n", "\r").encode("cp1252")),
        ("q.txt", "Question\tAnswer\nOù, exactly?\tCafé\nHow many?\t12".encode("utf-16")),
        (
            "q.csv",
            'sep=;\nMy quiz;;\n;;\nNotes; ANSWER ;Questions\nx;Café;Où, exactly?\n;;\n\n;12;"How many?";;\n',
        ),
        ("q.jsonl", LINES),
        ("q.jsonl", ("\n" + LINES.replace('"q', '"Q').replace("\n", "\r\n\r\n")).encode("utf-8-sig")),
        ("q.jsonl.gz", gzip.compress(LINES.encode())),
        ("q.json", json.dumps({"data": [{"question": q, "answer": a} for q, a in QUESTIONS]}, indent=2)),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "",
)
def test_questions_as_people_save_them(saved, name, content):
    assert [(task.prompt, *task.answer) for task in saved(name, content)] == QUESTIONS


def test_toml_as_people_type_it(saved):
    clean = saved("tasks.toml", TASKS)
    typed = (
        TASKS.replace("[[task]]", "[[Tasks]]")
        .replace("hidden_tests", "Hidden-Tests")
        .replace('"code"', '"Code"')
        .replace('"assert', '"\\n  assert')
    )
    assert saved("tasks.toml", typed.replace("\n", "\r\n").encode("utf-8-sig")) == clean


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        (
            "t.toml",
            'prompt = "x"\ntets = ["assert f()"]',
            r"t\.toml: unknown key 'tets'; did you mean 'tests'",
        ),
        ("t.toml", 'kind = "code"\npromt = "x"', "did you mean 'prompt'"),
        ("t.toml", 'kind = "cod"\nprompt = "x"', "did you mean 'code'"),
        ("t.toml", 'tests = ["assert f()"]', "'prompt' is missing"),
        ("t.toml", 'prompt = "x"\ntests = ["f() == 1"]', "can never fail"),
        ("t.toml", 'prompt = "x"\ntests = ["assert f("]', "not valid Python"),
        ("t.toml", "prompt = ", "not valid TOML"),
        ("t.toml", "", "holds no task"),
        ("t.toml", TASKS.replace('"youngest"', '"Oldest"'), "used twice"),
        ("t.toml", "a = " + "[" * 5000, "nested"),
        ("t.toml", 'question = "?"\nanswer = 1\ndocumnets = "a"', "did you mean 'documents'"),
        ("t.toml", 'question = "?"\nanswer = 1\nprompt = "?"', "both 'question' and 'prompt'"),
        ("t.jsonl", '{"question": "?", "answer": 1, "mode": "fast"}', "mode"),
        ("t.jsonl", LINES + "{oops", "line 3"),
        ("t.json", "[" * 100_000, "nested"),
        ("t.json", "[1]", "item 1 is not a task"),
        ("t.jsonl", '{"question": "?"}', "'answer' is missing"),
        ("t.jsonl", '{"question": " ", "answer": 1}', "prompt: it is empty"),
        ("t.csv", "question,answer\n,x", "line 2: 'question' is missing"),
        ("t.csv", "qestion,answer\nx,y", "did you mean 'question'"),
        ("t.csv", "question,answer\nWhere, then?,Here", "line 2 has more cells"),
        ("t.csv", 'question,answer\n"Open,x\ny,z', "quote"),
        ("t.csv", "question;answer\nHow much?;1,234", "thousands or a decimal"),
        ("t.csv", "question,answer\nx,", "line 2"),
        ("t.jsonl.gz", gzip.compress(LINES.encode())[:30], "cannot read"),
        ("t.xlsx", b"PK", "not a whole Excel workbook"),
        ("t.pdf", b"%PDF", "save it as"),
        ("t.tar.gz", b"no", "not a whole tar"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_wrong_file_is_named_with_its_cause(saved, name, content, said):
    with refused(said):
        saved(name, content)


@pytest.mark.parametrize("kind", [{}, {"kind": "qa"}])
@pytest.mark.parametrize(("name", "written"), [("q.toml", tomli_w.dumps), ("q.json", json.dumps)])
def test_a_tasks_keys_work_beside_question_as_beside_prompt(saved, name, written, kind):
    keys = {"answer": True, "Mode": "react", "pages": {"A": "B"}, "max_steps": 2, "rubric": "Kind.", **kind}
    (task,) = saved(name, written({"question": "?", **keys}))
    assert [task] == saved(name, written({"prompt": "?", **keys})) and task.mode == "react"


async def test_a_question_with_missing_documents_is_refused(play):
    task = 'question = "?"\nanswer = "x"\nmode = "react"\ndocuments = "missing"'
    with refused("documents folder"):
        await play(ScriptedModel("Answer: x"), task)


def test_a_data_sets_own_fields_are_ignored(saved):
    assert saved("q.jsonl", LINES.replace("}", ', "level": 1, "prompt": "Q:"}')) == saved("q.jsonl", LINES)


def test_a_file_past_the_limit_is_refused_unread(cli, home):
    (home / "big.md.gz").write_bytes(gzip.compress(bytes(2**20)) * 17 + b"the end is never reached")
    done = cli("notebook", "import", "big.md.gz")
    assert done.status == 2 and "limit of 16 MB" in done.err


async def test_every_example_loads(runtime, load):
    tasks = load(*(f"example:{file.stem}" for file in EXAMPLES.glob("*.toml")))
    assert {evaluator.task.kind for evaluator in runtime.evaluators(tasks)} == {
        "code",
        "qa",
        "game",
        "open",
        "repo",
        "tools",
    }


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("mbpp/mbpp.jsonl", 600),
        ("mbpp/sanitized-mbpp.json", 427),
        ("multipl-e", 322),
        ("reflexion-paper", 1168),
        ("leetcode-hard", 80),
        ("hotpotqa/hotpot_dev_distractor_400.json.gz", 400),
        ("hotpotqa/hotpot-qa-distractor-sample.csv", 100),
        ("gsm8k/test.jsonl", 1119),
        ("alfworld/alfworld_valid_unseen.tar.gz", 134),
    ],
)
@pytest.mark.slow
async def test_public_sets_load_unconverted(runtime, load, data, name, count):
    assert len(runtime.evaluators(load(data / name))) == count


@pytest.mark.slow
async def test_humaneval_references_pass_and_empty_bodies_fail(play, data):
    path = data / "humaneval/HumanEval.jsonl.gz"
    bodies = [
        json.loads(line)["canonical_solution"] for line in gzip.decompress(path.read_bytes()).splitlines()
    ]
    for replies, status in ((bodies, "pass"), (["    pass"], "fail")):
        run = await play(ScriptedModel(*replies), file=path, strategy="retry", max_trials=1)
        assert [each.status for each in run.verdict] == [status] * 164


def test_a_note_of_ones_own_beside_a_question_still_loads(saved):
    assert saved("t.toml", 'question = "?"\nanswer = 1\nsource = "page 3"\nlevel = "hard"')[0].answer == (
        "1",
    )
