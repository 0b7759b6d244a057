import gzip
import json

import pytest
import tomli_w
from fakes import TASKS, ScriptedModel

from reflexion_tui import files
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.tasks.loading import records
from reflexion_tui.tasks.loading.load import EXAMPLES, load_tasks

QUESTIONS = [("Où, exactly?", "Café"), ("How many?", "12")]
TABLE = 'question,answer\n"Où, exactly?",Café\nHow many?,12\n'
LINES = '{"question": "Où, exactly?", "answer": "Café"}\n{"question": "How many?", "answer": 12}\n'


def load(home, name, content):
    (home / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_tasks([name])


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
def test_questions_as_people_save_them(home, name, content):
    assert [(task.prompt, *task.answer) for task in load(home, name, content)] == QUESTIONS


def test_toml_as_people_type_it(home):
    clean = load_tasks(["tasks.toml"])
    typed = (
        TASKS.replace("[[task]]", "[[Tasks]]")
        .replace("hidden_tests", "Hidden-Tests")
        .replace('"code"', '"Code"')
        .replace('"assert', '"\\n  assert')
    )
    assert load(home, "tasks.toml", typed.replace("\n", "\r\n").encode("utf-8-sig")) == clean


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
def test_a_wrong_file_is_named_with_its_cause(home, name, content, said):
    with pytest.raises(BadInput, match=said):
        load(home, name, content)


@pytest.mark.parametrize("kind", [{}, {"kind": "qa"}])
@pytest.mark.parametrize(("name", "written"), [("q.toml", tomli_w.dumps), ("q.json", json.dumps)])
def test_a_tasks_keys_work_beside_question_as_beside_prompt(home, name, written, kind):
    keys = {"answer": True, "Mode": "react", "pages": {"A": "B"}, "max_steps": 2, "rubric": "Kind.", **kind}
    (task,) = load(home, name, written({"question": "?", **keys}))
    assert [task] == load(home, name, written({"prompt": "?", **keys})) and task.mode == "react"


async def test_a_question_with_missing_documents_is_refused(play):
    task = 'question = "?"\nanswer = "x"\nmode = "react"\ndocuments = "missing"'
    with pytest.raises(BadInput, match="documents folder"):
        await play(ScriptedModel("Answer: x"), task)


def test_a_data_sets_own_fields_are_ignored(home):
    assert load(home, "q.jsonl", LINES.replace("}", ', "level": 1, "prompt": "Q:"}')) == load(
        home, "q.jsonl", LINES
    )


def test_a_file_past_the_limit_is_refused_unread(home):
    (home / "big.gz").write_bytes(gzip.compress(bytes(2**21)))
    with pytest.raises(BadInput, match="limit of 1 MB"):
        files.read_bytes(home / "big.gz", max_mb=1)


async def test_every_example_loads(runtime):
    tasks = load_tasks([f"example:{file.stem}" for file in EXAMPLES.glob("*.toml")])
    assert {evaluator.task.kind for evaluator in runtime.evaluators(tasks)} == {
        "code",
        "qa",
        "game",
        "open",
        "repo",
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
async def test_public_sets_load_unconverted(runtime, data, name, count):
    assert len(runtime.evaluators(load_tasks([str(data / name)]))) == count


async def test_humaneval_references_pass_and_empty_bodies_fail(runtime, data):
    path, verdicts = data / "humaneval/HumanEval.jsonl.gz", []
    for evaluator, (_, record) in zip(
        runtime.evaluators(load_tasks([str(path)])), records.from_json(path), strict=True
    ):
        for reply in (record["canonical_solution"], "    pass"):
            verdicts.append(
                (await evaluator.evaluate(Trajectory(answer=evaluator.extract(reply)), None)).status
            )
    assert verdicts == ["pass", "fail"] * 164


def test_a_note_of_ones_own_beside_a_question_still_loads(home):
    (home / "t.toml").write_text('question = "?"\nanswer = 1\nsource = "page 3"\nlevel = "hard"')
    assert load_tasks(["t.toml"])[0].answer == ("1",)
