"""Which sentence becomes a lesson, and which drafts are set aside as repeats or as leaks."""

import sys

import pytest
from fakes import RULE, TASKS, Script, ScriptedModel, WithoutFirstLines, code, learner
from hypothesis import given
from hypothesis import strategies as st

from reflexion_tui.core.trial import Check, Trajectory, Trial, Verdict
from reflexion_tui.memory.leaks import leaks
from reflexion_tui.memory.rules import as_rule, is_repeat

OPENING = "The function must"
ADD = 'id = "add"\nprompt = "Write add(a, b)."\ntests = ["assert add(1, 2) == 3", "assert add(5, 7) == 12"]'
ZERO = code("def add(a, b): return 0")


@pytest.mark.parametrize(
    ("reply", "rule"),
    [
        ("The attempt returned zero.\nAlways add both numbers.", "Always add both numbers."),
        ("It never added them. Add both numbers. That is all.", "Add both numbers."),
        ("I should have added.\nYou must add both numbers.", "You must add both numbers."),
        ("Zero was returned.\n\n- Sum the arguments.", "Sum the arguments."),
        ("Sure!\nHere is why:\nOops.\nThe function must sort.", "The function must sort."),
        ("The function must add\nboth numbers.", "The function must add both numbers."),
        ("The function must:\n- Add both numbers.", "The function must: Add both numbers."),
        ("The function must give 1. Otherwise, 2. I am sorry.", "The function must give 1. Otherwise, 2."),
        ("The function must return ```-1``` then.", "The function must return `-1` then."),
        ('The rule is: "The function must say "no"."', 'The function must say "no".'),
        ('A good rule would be "The function must sort."', "The function must sort."),
        ("The function must " + "very " * 200 + "much sort.", ""),
    ],
)
def test_the_rule_is_found(reply, rule):
    assert as_rule(reply, OPENING) == rule


@pytest.mark.parametrize(
    "ending",
    [
        "give U.S. Eastern time.",
        "greet Dr. Smith by name.",
        "use a zone, e.g. UTC.",
        "end at 5 p.m. GMT.",
        "use 9 a.m. Central European Time.",
        "count all days, incl. Sundays.",
        "return 'Not found. Try again.' for a missing key.",
        'say "Stop! Wait" twice.',
        'indent with "    ".',
        "put the initial first, as in J. Smith.",
        f"keep {'all of ' * 50}it.",
    ],
)
def test_a_rule_is_saved_whole(ending):
    rule = f"{OPENING} {ending}"
    assert as_rule(rule, OPENING) == as_rule(f"It failed. {rule} This will help.", OPENING) == rule


@given(
    st.lists(st.sampled_from([*"\n.:*\"'`#- \ud800a。", "```", "Rule:", OPENING, "(pinned)"])).map("".join)
)
def test_any_reply_gives_one_line(reply):
    rule = as_rule(reply, OPENING)
    assert rule == rule.strip() and rule.isprintable()


DIFFERENT = [
    ("Round halves up.", "Round halves down."),
    (f"{OPENING} always strip the spaces.", f"{OPENING} never strip the spaces."),
    ("Sort before filtering.", "Sort after filtering."),
    ("Do not always round.", "Do not round."),
    ("Keep the positive items.", "Keep only the positive items."),
    ("Subtract a from b.", "Subtract b from a."),
    ("Return a - b.", "Return a + b."),
    ("Accept x < 5.", "Accept x <= 5."),
    ("Return 1.", "Return -1."),
    ("Return n!", "Return n."),
    ("Return x².", "Return x2."),
    ("Return the list.", "Return a list."),
    ("Join with ','.", "Join with ';'."),
    ("Indent with '  '.", "Indent with '    '."),
    ("Cut it off with ...", "Cut it off with ."),
    ("Return 'N/A'.", "Return 'n/a'."),
    ("Return True.", "Return true."),
    ("Answer 'the end'.", "Answer 'end'."),
    ("The answer must be in capitals.", "The code must be in capitals."),
    ("Leerzeichen immer entfernen.", "Leerzeichen nicht immer entfernen."),
    ("空白を削除する。", "空白を削除しない。"),
]


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_lessons_that_differ_are_both_kept(cli, home, one, other):
    assert not is_repeat(one, [other])
    text = "".join(f"- {each}\n  - From: t, trial 1\n" for each in (one, other))
    (home / "notebook.md").write_text(text)
    assert "Nothing to tidy" in cli("notebook", "tidy", "--apply").err


@pytest.mark.parametrize(
    "other",
    ["round the total", "Always round total!", f"{OPENING} always round the total.", "Round  the total"],
)
def test_filler_makes_no_new_lesson(other):
    assert is_repeat(other, ["Round the total."])


async def test_the_opposite_of_a_failed_draft_is_tried(play):
    rules = [f"{OPENING} {word} strip the spaces around each name." for word in ("always", "never")]
    run = await play(
        ScriptedModel(ZERO, rules[0], ZERO, rules[1], ZERO), ADD, strategy="reflexion", max_trials=3
    )
    assert [each.text for each in run.lesson] == rules


def trial(tests):
    """From lines such as `1, 2 -> 3`, with `ok` before those that pass, and `;` between."""
    checks = []
    for test in tests.split("; "):
        arguments, expected = test.removeprefix("ok ").split(" -> ")
        inputs = (arguments,) if arguments.startswith("[") else tuple(arguments.split(", "))
        call = f"f({arguments})"
        checks.append(Check(name=call, passed=test[:3] == "ok ", call=call, inputs=inputs, expected=expected))
    return Trial(1, (), Trajectory(), Verdict(status="fail", checks=tuple(checks)))


SUMS = "1, 2 -> 3; 5, 7 -> 12"


@pytest.mark.parametrize(
    ("tests", "rule"),
    [
        (SUMS, "return 3 for f(1, 2) and 12 for f(5, 7)."),
        (SUMS, "give three for one and two, and twelve for five and seven."),
        (SUMS, "map (1,2)->3.0, (5,7)->12.0"),
        (SUMS, "return 3 when a is 1, and 12 when a is 5."),
        (SUMS, "return 3 the first time and then 12."),
        (SUMS, "give drei for f(a=1, b=2) and zwölf for f(5,7)."),
        ("ok 1, 2 -> 3; 5, 7 -> 12", "return 12 given 5 and 7."),
        ("ok 2 -> 4; 4 -> 16", "return 16 for f(4)."),
        ("1, 2 -> 3", "return 3."),
        ("0, 0 -> 0; 1, 1 -> 2", "return 0 for 0 and 0, and 2 for 1 and 1."),
        ("40 -> -1600; 9 -> -81", "give −1,600 for forty, and minus eighty-one for nine."),
        ("[3, 7] -> 7; [] -> -1", "return 7 for the ages 3 and 7, and -1 for an empty list."),
        ("'abc' -> 'cba'; 'Hi' -> 'iH'", "turn abc into cba and “Hi” into “iH”."),
        ("7 -> True; 9 -> False", "treat 7 as prime, but not 9."),
        ("'(()' -> False; '()' -> True", 'reject "(()" and accept "()".'),
    ],
)
def test_a_table_of_the_failed_tests_is_a_leak(tests, rule):
    assert leaks(f"{OPENING} {rule}", [], [trial(tests)])


@pytest.mark.parametrize(
    ("tests", "rule"),
    [
        (SUMS, "add both numbers."),
        (SUMS, "add both numbers, so that f(1, 2) is 3."),
        ("ok [3, 7] -> 7; [] -> -1", "return -1 for an empty list."),
        ("[] -> 42", "return 42 for f([])."),
        ("ok 5 -> 120; 0 -> 1; 1 -> 1", "return 1 for 0 and 1."),
        ("ok 9 -> 34; 0 -> 0; 1 -> 1", "return 0 for 0 and 1 for 1."),
        ("ok 6, 3 -> 2; 5, 0 -> None", "return None when the divisor is 0."),
        ("ok 7 -> True; 2 -> True", "count 2 as prime."),
        ("ok '4' -> 4; 'N/A' -> 0", "return 0 for 'N/A'."),
        ("3 -> 'Fizz'", "return 'Fizz' for multiples of 3."),
        ("100, 5 -> 100; 100, 9 -> 100", "return 100 if its result is above 100."),
        ("2, 3 -> 0.67", "round its result to 2 decimal places."),
        ("4 -> 'yes'; 5 -> 'no'", 'return "yes" instead of True and "no" instead of False.'),
        ("4 -> 'yes'", 'return "yes" instead of True.'),
        ("'a' -> 'A'", "return a string in a higher case."),
        ("65 -> '2:10'; 100 -> '3:20'", "give minutes and seconds, such as '2:10' for 65."),
    ],
)
def test_a_general_rule_is_no_leak(tests, rule):
    assert not leaks(f"{OPENING} {rule}", [], [trial(tests)])


@pytest.mark.parametrize(
    "verdict",
    [
        Verdict(status="fail", checks=(Check(name="assert.equal(add(5, 7), 12)", passed=False),)),
        Verdict(status="fail", checks=(Check(name="abs(add(5, 7) - 12) < 1e-6", passed=False),)),
        Verdict.of(False, "FAIL: test_add\n    self.assertEqual(add(5, 7), 12)\nAssertionError: -2 != 12"),
    ],
)
def test_a_test_known_only_by_its_text_is_held_back_too(verdict):
    failure = Trial(1, (), Trajectory(), verdict)
    assert leaks("The code must return 12 for 5 and 7.", [], [failure])
    assert not leaks("The code must add its 2 arguments.", [], [failure])


def copycat(*rules):
    """Its reflector says these in turn, and its actor answers just the calls that it has been told."""
    reflector = Script(*rules)

    def reply(prompt):
        if "A failed attempt" in prompt:
            return reflector.next(prompt)
        told = {call: value for call, value in (((1, 2), 3), ((5, 7), 12)) if f"{value} for add" in prompt}
        return code(f"def add(a, b): return {told}.get((a, b), 0)")

    return ScriptedModel(reply)


@pytest.mark.parametrize("strategy", ["auto", "reflexion"])
async def test_a_lesson_never_leaks_the_tests(play, runtime, strategy):
    run = await play(
        copycat(f"{OPENING} return 3 for add(1, 2) and 12 for add(5, 7)."), ADD, strategy=strategy
    )
    assert not run.summary.solved and not runtime.notebook.read().lessons
    assert "giving away the tests" in run.notice[0].text


async def test_lessons_do_not_leak_the_tests_one_at_a_time(play):
    rules = f"{OPENING} return 3 for add(1, 2).", f"{OPENING} return 12 for add(5, 7)."
    for _ in range(2):  # the second run starts with the lessons of the first
        assert not (await play(copycat(*rules), ADD, strategy="reflexion", max_trials=5)).summary.solved


async def test_learned_lessons_that_leak_together_are_not_sent_together(play, home):
    (home / "notebook.md").write_text(
        "## Task: add\n"
        + "".join(
            f"- Return {each}.\n  - From: add, trial 1\n" for each in ("3 for add(1, 2)", "12 for add(5, 7)")
        )
    )
    assert not (await play(copycat("No."), ADD, strategy="reflexion", max_trials=5)).summary.solved


async def test_an_evaluators_diagnosis_is_held_to_the_same(play, runtime, monkeypatch):
    table = f"{OPENING} return 3 for add(1, 2) and 12 for add(5, 7)."
    monkeypatch.setattr("reflexion_tui.tasks.code.dialect.diagnoses", lambda *_: (table,))
    run = await play(copycat("The function must work."), ADD)
    assert run.verdict[0].rules == (table,) and not run.lesson


def write_a_file_for_each_task(home):
    for name, table in zip("ab", TASKS.split("[[task]]")[1:], strict=True):
        (home / f"{name}.toml").write_text(table)


@pytest.mark.parametrize("runs", [[("a.toml", "b.toml")], [("a.toml",), ("b.toml",)]])
def test_a_task_that_fails_alike_borrows_from_any_file(cli, server, home, runs):
    write_a_file_for_each_task(home)
    assert all(
        cli("run", *files, "--model", "ollama:mock", "--strategy", "reflexion").status == 0 for files in runs
    )
    assert sum("A failed attempt" in prompt for prompt in server.script.prompts) == 1
    listed = [(each["scope"], each["text"]) for each in cli("notebook", "list", "--json").json]
    assert listed == [("Task: oldest", RULE), ("Task: youngest", RULE)], "neither task loses it"


async def test_a_task_that_fails_otherwise_borrows_nothing(play):
    await play(ScriptedModel(learner), TASKS.replace('tags = ["census"]', ""), limit=1)
    run = await play(WithoutFirstLines(ZERO, f"{OPENING} sum.", ZERO), ADD, "add.toml", max_trials=2)
    assert [each.text for each in run.lesson] == [f"{OPENING} sum."]


def write_repository(home):
    (repo := home / "r").mkdir()
    (repo / "calc.py").write_text("def add(a, b):\n    return a - b\n")
    (repo / "test_calc.py").write_text(
        "import unittest\nfrom calc import add\n\nclass Sums(unittest.TestCase):\n"
        "    def test_small(self):\n        self.assertEqual(add(1, 2), 3)\n"
        "    def test_large(self):\n        self.assertEqual(add(5, 7), 12)\n"
    )


@pytest.mark.parametrize("runner_name", ["unittest", "pytest"])
async def test_a_repositorys_tests_are_held_back_too(play, runtime, home, runner_name):
    write_repository(home)
    task = f'id = "fix"\nprompt = "fix add"\nrepo = "r"\ntest = "{sys.executable} -m {runner_name}"'
    table = "The code must return 3 for 1 and 2, and 12 for 5 and 7."
    with_one_test = "The code must sum, so that add(1, 2) is 3."
    model = ScriptedModel(ZERO, table, with_one_test, code("def add(a, b): return a + b"))
    run = await play(model, task, strategy="reflexion")
    assert run.summary.solved == 1
    assert [(str(each.scope), each.text) for each in runtime.notebook.read().lessons] == [
        ("Task: fix", with_one_test)
    ]


async def test_tests_that_never_ran_are_not_held_back(play):
    task = ADD.replace("add(1, 2) == 3", "add(5, 7) == 12", 1).replace(
        'add(5, 7) == 12"]', 'add(0, 0) == 0"]'
    )
    dies = code("import os\ndef add(a, b): os._exit(1)")
    run = await play(ScriptedModel(dies, f"{OPENING} return 12 for add(5, 7)."), task, max_trials=2)
    assert len(run.verdict[0].checks) == 2 and not run.lesson


@pytest.mark.parametrize(("answer", "said"), [("Paris", "paris"), ("12", "twelve"), ("A", "A")])
async def test_a_lesson_that_states_the_answer_stays_with_its_task(play, runtime, answer, said):
    model = ScriptedModel("Answer: no", f"Next time, pick {said}.", f"Answer: {answer}")
    run = await play(model, f'id = "q"\nprompt = "Which?"\nanswer = "{answer}"\ntags = "quiz"')
    assert run.summary.solved and [str(each.scope) for each in runtime.notebook.read().lessons] == ["Task: q"]
