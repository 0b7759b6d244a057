"""Reading a reply's final answer, and comparing it with the right one."""

import json
import re
from fractions import Fraction

import pytest
from fakes import ScriptedModel
from hypothesis import given
from hypothesis import strategies as st

from reflexion_tui.agent.actors.step_reply import parse_step
from reflexion_tui.core.trial import Trajectory
from reflexion_tui.tasks.answers.final_answer import final_answer
from reflexion_tui.tasks.answers.matching import RightAnswer
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.qa.library import parse_action

MATCHES = ("exact", "number", "f1")
# The right answer, answers that pass, and answers that fail, under every way of matching.
ANSWERS = [
    (
        "18",
        "18 eggs ¦ $18.00 ¦ **18** ¦ 18! ¦ (18) ¦ x = 18 ¦ 9 * 2 = 18 ¦ 18 = 9 * 2 ¦ eighteen ¦ +18"
        " ¦ 36/2 ¦ 1.8e1 ¦ B) 18 ¦ => 18 ¦ 18 p.m. ¦ 9 + 9 = 18 points in two games"
        " ¦ Twice as many, or 2 * 9 = 18 ¦ 20 minus 2 equals 18 ¦ 2 * 9 = $18"
        " ¦ She makes $18 a day. ¦ 18 (9 * 2) ¦ 18, because 9 + 9 is 18 ¦ 18. She sells 9 eggs at $2. ¦ `18`"
        " ¦ $\\$18$ ¦ \\(18\\) ¦ 18\\text{ eggs} ¦ １８ ¦ 18 did not pass ¦ about 18 ¦ 18 km/h ¦ $18/day"
        " ¦ Each one costs 18 dollars ¦ 3 * 3 = 9 eggs. So she makes $18. ¦ 18 more apples ¦ 18%",
        "<18 ¦ >=18 ¦ ≤ 18 ¦ x > 18 ¦ x != 18 ¦ more than 18 ¦ at least $18 ¦ up to 18 ¦ under 18 ¦ 18+ ¦ ±18"
        " ¦ 17 or 18 ¦ 18 or 19 ¦ 18 or more ¦ 17-18 ¦ 17 to 18 ¦ 17, 18 ¦ between 17 and 18 ¦ 18 (or 19)"
        " ¦ x = 17 or x = 18 ¦ x = 17, y = 18 ¦ not 18 ¦ It isn't 18 ¦ -18 ¦ minus 18 ¦ 1.8 ¦ 18.5"
        " ¦ 1/18 ¦ 18/5 ¦ 3:18 ¦ 18/x ¦ f(18) ¦ 18 lakh ¦ a minimum of 18 ¦ more than about 18 ¦ 18\nor 19"
        " ¦ 17, or 2 * 9 = 18 ¦ x = 18, 19 ¦ x = 18 at most"
        " ¦ 18 million ¦ 18k ¦ 18² ¦ 2^18 ¦ √18 ¦ 18π ¦ 18x ¦ 2 + 18 ¦ 18 and a half ¦ 18½ ¦ half of 18"
        " ¦ 18M ¦ 17 (9 * 2 = 18) ¦ 9 * 2 = 18. So she has 20."
        " ¦ A18 ¦ 9 * 2 = 17 ¦ \\leq 18 ¦ 18.\\overline{3} ¦ 17 (18) ¦ 18. Or maybe 19. ¦ 18 below zero",
    ),
    ("2", "two ¦ 2.0 ¦ 4/2", "1/2 ¦ \\frac{1}{2} ¦ ½ ¦ 0.2 ¦ .2 ¦ 1,2 ¦ two thirds ¦ twenty-two ¦ H2O"),
    ("1", "one ¦ one egg", "No one knows that ¦ one hundred ¦ one half"),
    ("0", "zero ¦ 0.00 ¦ -0", "1e-10 ¦ I cannot say ¦ 0/0"),
    ("4", "4.", "–4 ¦ −4 ¦ —4 ¦ -$4 ¦ $-4 ¦ - 4 ¦ negative four"),
    ("-4", "–4 ¦ −4 ¦ -$4 ¦ $-4$ ¦ x = -4 ¦ negative four ¦ minus 4 ¦ (-4)", "4 ¦ 8-4 ¦ 8 - 4 ¦ --4"),
    ("-4 C", "−4 °C ¦ -4 degrees Celsius ¦ $-4^\\circ\\text{C}$", "4 C ¦ -4 F ¦ -40 C"),
    ("-5 degrees", "-5° ¦ minus five degrees ¦ -5 °C", "5 degrees"),
    ("2.5 kg", "(2.5 kg) ¦ 2.50kg ¦ 2,5 kilograms ¦ It weighs 2.5 kg", "25 kg ¦ 2.5 g ¦ 2-5 kg ¦ <2.5 kg"),
    ("60 km/h", "60 kilometres per hour ¦ 60 kph", "60 km ¦ 60 mph"),
    ("9 m²", "9 square metres ¦ 9 m^2", "9 m ¦ 9 m³"),
    (
        "1/2",
        "0.5 ¦ ½ ¦ \\dfrac12 ¦ 2/4 ¦ 50% ¦ one half ¦ 1 / 2",
        "12 ¦ 1.2 ¦ 2 ¦ 1 ¦ 2/1 ¦ -1/2 ¦ 0.5% ¦ 1:2",
    ),
    ("1.5", "1 1/2 ¦ 1½ ¦ 1\\frac{1}{2} ¦ 3/2", "11/2 ¦ 15 ¦ 1.5.1"),
    ("1/3", "2/6 ¦ a third ¦ 0.3333333333333333", "0.33"),
    ("25%", "25 percent ¦ 25\\% ¦ 0.25 ¦ 25", "0.25% ¦ 2.5% ¦ $25"),
    ("$18", "18 ¦ 18 dollars a day ¦ US$18", "€18 ¦ 18 cents"),
    ("3.5 million", "3,500,000 ¦ 3.5M ¦ $3.5m ¦ 3.5 × 10^6 ¦ 3 500 000", "35 million ¦ 3.5 ¦ 3.5 billion"),
    ("1,205", "1205 ¦ 1{,}205 ¦ 1.205,00 ¦ one thousand two hundred and five", "1.205 ¦ 205 ¦ 1, 205"),
    ("10000000000000001", "10,000,000,000,000,001", "10000000000000000"),
    ("24", "two dozen ¦ twenty four", "a dozen ¦ twenty-four hundred hundred"),
    ("100", "a hundred ¦ 1e2", "a hundred thousand ¦ 100 × 10^3 ¦ 10^100"),
    ("1980", "in 1980", "the 1980s ¦ before 1980 ¦ 1980–1985"),
    ("six", "6 ¦ Six.", "sixty"),
    (
        "yes",
        "Yes! ¦ True ¦ Yes, both are French.",
        "no ¦ yes or no ¦ yes and no ¦ Yes/No ¦ not true ¦ Yes, no",
    ),
    ("False", "no ¦ No, it is not.", "true ¦ No one knows ¦ No. 5 ¦ not false"),
    (
        "C",
        "c ¦ (C) ¦ C) Paris ¦ C. Paris ¦ Option C ¦ C (Paris)",
        "C++ ¦ C# ¦ B or C ¦ B, C ¦ C) or D) ¦ C. D.",
    ),
    ("A", "a ¦ A) a dog", "A dog ¦ the ¦ A+ ¦ A- ¦ A* ¦ A and B"),
    ("C++", "c++ ¦ **C++**.", "C ¦ C# ¦ C+"),
    ("the C# language", "C♯ language", "the C language ¦ the C++ language"),
    ("Paris", 'paris. ¦ "Paris" ¦ _Paris_ ¦ Paris. It is the capital.', "not Paris ¦ Paris or Lyon"),
    ("J. R. R. Tolkien", "J.R.R. Tolkien", "C. S. Lewis"),
    ("U.S. right-hand B-17", "US righthand B17 ¦ U.S. right hand B 17", "U.S. right-hand B-18"),
    ("Python 3.10", "python 3.10", "Python 310"),
    ("3:30", "3:30.", "330 ¦ 3.30 ¦ 30"),
    ("over 600 stores", "Over 600 stores", "under 600 stores ¦ over 60 stores"),
    ("[0, 1]", "[0,1] ¦ 0, 1", "(0, 1)"),
]


async def verdicts(play, cases, **keys):
    """Runs each (right answer, reply) as a task of its own."""
    records = [{"prompt": "?", "answer": right, **keys} for right, _ in cases]
    model = ScriptedModel(*(reply for _, reply in cases))
    run = await play(model, "\n".join(map(json.dumps, records)), "q.jsonl", max_trials=1, strategy="retry")
    return [each.status == "pass" for each in run.verdict]


@pytest.mark.parametrize("match", [None, *MATCHES])
@pytest.mark.parametrize(("right", "passing", "failing"), ANSWERS, ids=[each[0] for each in ANSWERS])
async def test_answers_pass_in_any_dress_and_others_fail(play, right, passing, failing, match):
    expected = dict.fromkeys(passing.split(" ¦ "), True) | dict.fromkeys(failing.split(" ¦ "), False)
    results = await verdicts(play, [(right, f"Answer: {each}") for each in expected], match=match)
    assert [each for each, passed in zip(expected, results, strict=True) if passed != expected[each]] == []


@pytest.mark.parametrize(
    ("right", "same", "other"),
    [
        ("Python 3.10", "Python 3.10", "Python 3.1"),
        ("vitamin A", "Vitamin A", "vitamin"),
        ("(x+1)/2", "\\frac{x + 1}{2}", "x+1/2"),
        ("x - y", "x-y", "x/y"),
        ("-x", "$-x$", "x"),
        ("2√3", "2\\sqrt{3}", "23"),
        ("1947–91", "1947-91", "194791"),
        ("2.5 kg", "2.5 kg", "2.5"),
        ("One", "1", "One Direction"),
        ("दिल", "दिल।", "दाल"),
        ("?", "?", "!"),
    ],
)
def test_an_exact_match_keeps_what_changes_the_meaning(right, same, other):
    assert [RightAnswer(right, "exact", "").credit(each) for each in (same, other)] == [1, 0]


CAPITALS = "Which is the capital of France?\nA) Lyon\nB) Nice\nC) Paris"


@pytest.mark.parametrize(
    ("question", "right", "same", "other"),
    [
        (CAPITALS, "C", "Paris", "C) Lyon"),
        (CAPITALS, "C", "Paris. It is the capital.", "C) Lyon. It is the capital."),
        (CAPITALS, "Paris", "(C)", "A) Paris"),
        (CAPITALS, "C) Paris", "c", "Nice"),
        ("How many boxes hold 96 eggs?", "8", "8 boxes hold the 96 eggs", "96 or 8"),
        ("How many boxes hold 8 dozen eggs?", "8", "8 boxes", "12 boxes hold 8 dozen"),
        ("How many dozens?", "7", "7 dozen", "7 thousand"),
        ("What percentage?", "0.5", "0.5%", "5%"),
    ],
)
def test_the_question_says_what_an_answer_means(question, right, same, other):
    assert [RightAnswer(right, "exact", question).credit(each) for each in (same, other)] == [1, 0]


@pytest.mark.parametrize(
    ("reply", "answer", "misreading"),
    [
        ("So $\\boxed{8}$ boxes hold the 96 eggs.", "8", "96"),
        ("The answer is $\\boxed{C}$.", "C", "A"),
        ("\\boxed{\\text{C}}", "C", "text"),
        ("\\boxed{\\frac{3}{4}}", "3/4", "4"),
        ("$\\boxed{\\text{Paris}}$", "Paris", "text"),
        ("\\[\n\\boxed{\\textbf{(B) } 1{,}200}\n\\]", "(B) 1,200", "200"),
        ("$\\boxed{17}$ or $\\boxed{18}$", "17 or 18", "18"),
        ("It is more than $\\boxed{18}$.", "more than 18", "18"),
        ("$\\boxed{3.5}$ million", "3.5 million", "3.5"),
        ("Answer: Paris\nThis answer is certain.", "Paris", "certain"),
        ("Answer: Paris\nSo the answer is clearly correct.", "Paris", "clearly correct"),
        ("Answer: Paris\nThe answer is in the text.", "Paris", "in the text"),
        ("Answer: 14\nSo the answer is in dollars.", "14", "in dollars"),
        ("Answer: Paris\nConfidence in the answer: high", "Paris", "high"),
        ("Answer: The sky scatters the shortest waves most.\nSo the answer is blue.", "blue", "sky"),
        ("Answer: 14\nMy previous answer: 12", "14", "12"),
        ("Answer: 14\n\nQ: And 3 more?\nAnswer: 17", "14", "17"),
        ("Answer: 14\n\n**Question:** And 3 more?\nAnswer: 17", "14", "17"),
        ("Answer: 14\n### Problem 2\nAdd 3.\n\\boxed{17}", "14", "17"),
        ("Answer: 14 Q: And 3 more? Answer: 17", "14", "17"),
        ("Answer: 14\n\nAnd 3 more?\nAnswer: 17", "14", "17"),
        ("It is 14.\n\nQ: And 3 more?\nAnswer: 17", "It is 14", "17"),
        ("Q: What is 7 + 7?\nAnswer: 14", "14", "7"),
        ("Answer: 14\nWait, is that right? I forgot 3.\nAnswer: 17", "17", "14"),
        ("Answer: 14\nIs that correct?\nAnswer: 17", "17", "14"),
        ("Answer: red\nActually, the answer is blue.", "blue", "red"),
        ("Answer: 14\nWait, no, it's 17.", "17", "14"),
        ("Answer: Let us add 7 and 7. The answer is 14.", "14", "7"),
        ("Answer: The answer is Paris.", "Paris", "answer"),
        ("**Final Answer:**\n\n$$\n14\n$$\nThat took 2 steps.", "14", "2"),
        ("## Answer\n- 14\n\n#### Why\nIt is 2 sevens.", "14", "-14"),
        ("Answer:\n- 17\n- 18", "17, 18", "17"),
        ("Answer:\n```text\nParis\n```", "Paris", "text"),
        ("7 + 7\n#### 14\nDone in 1 step.", "14", "1"),
        ("<answer>14</answer> of 20", "14", "20"),
        ("Answer: [1, 2]", "[1, 2]", "2"),
        ("Answer: 14\r\n\r\nQ: And 3 more?\r\nAnswer: 17", "14", "17"),
    ],
)
async def test_the_answer_that_a_reply_settles_on_is_graded(play, reply, answer, misreading):
    assert final_answer(reply) == answer
    assert await verdicts(play, [(answer, reply), (misreading, reply)]) == [True, False]


@pytest.mark.parametrize(
    "step",
    [
        "Thought: My next action: give the answer.\nAction: Finish[Paris]",
        "Thought: My next Action: give the answer. Action: Finish[Paris]",
        "Thought: My next action: give the answer.\nFinish[Paris]",
        "Thought: The best\naction: is to answer.\nAction: Finish[Paris]",
        "**Thought 2:** Easy.\n**Action 2:** `Finish[Paris]`",
        "Thought: Easy. action: finish('Paris')",
        "Thought: Easy.\nAction:\n```text\nFinish[Paris]\n```",
        "Thought: Easy.\nAction: Finish\nAction Input: Paris",
        "Thought: Easy.\nAction: Finish[Paris] since [1] says so\nAction: Search[Lyon]",
        "Thought: Easy.\nAction: Finish[$\\boxed{\\text{Paris}}$]",
    ],
)
async def test_the_action_line_wins(play, step):
    run = await play(ScriptedModel(step), 'prompt = "?"\nanswer = "Paris"\nmode = "react"', max_trials=1)
    assert (run.summary.solved, len(run.step)) == (1, 1)


def test_an_action_keeps_its_inner_brackets_and_its_alternatives():
    assert parse_action("Finish[[1, 2]].") == ("finish", "[1, 2]")
    assert parse_action("Finish: (a) or (b)") == ("finish", "(a) or (b)")
    assert parse_action("Finish[17] or Finish[18]") == ("finish", "17 or [18]")


def test_a_label_alone_is_no_answer():
    assert final_answer("Reasoning: 3 + 4 = 7.\nAnswer:") == ""


async def test_toml_answers_may_be_booleans_and_dates(play):
    tasks = '[[task]]\nprompt = "?"\nanswer = true\n[[task]]\nprompt = "When?"\nanswer = 2024-03-01'
    assert (await play(ScriptedModel("Answer: Yes", "Answer: 2024-03-01"), tasks)).summary.solved == 2


FRAMES = st.sampled_from(
    ["Answer: @", "**Answer:** @.", "So the answer is @.", "#### @", "Thus $\\boxed{@}$ is it.", "Answer:\n@"]
)
BEFORE = st.sampled_from(["", "Reasoning: 3 + 4 = 7.\n", "Answer: 99\nWait, that is wrong.\n"])
AFTER = st.sampled_from(["", "\nThis answer is certain.", "\n\nQ: And 3 more?\nAnswer: 3"])
CENTS = st.integers(-(10**12), 10**12)
DRESSES = st.sampled_from(["{:.2f}", "{:,.2f}", "{:.2f} eggs", "x = {:,.3f}", "({:.2f})", "**{:.2f}**"])


@given(CENTS, CENTS, DRESSES, FRAMES, BEFORE, AFTER, st.sampled_from(MATCHES))
def test_a_number_passes_for_itself_alone(cents, other, dress, frame, before, after, match):
    answer = final_answer(before + frame.replace("@", dress.format(cents / 100)) + after)
    for right in (cents, other, -cents, cents + 1, cents * 10):
        assert RightAnswer(str(Fraction(right, 100)), match, "").credit(answer) == (right == cents)


@given(
    st.integers(0, 10**6), st.sampled_from(["<@", "at most @", "@ or 5", "5 or @", "not @", "1/@7"]), FRAMES
)
def test_a_bound_or_a_choice_never_passes(number, hedge, frame):
    answer = final_answer(frame.replace("@", hedge.replace("@", str(number))))
    assert not any(RightAnswer(str(number), match, "").credit(answer) for match in MATCHES)


PIECES = [
    *"0123456789 \n.,/-^*$%(){}[]=?eA½²ſİ",
    "Answer:",
    "\\boxed{",
    "\\frac",
    "Action:",
    "one ",
    "10^",
    "Q:",
]
NOISE = st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text()


@given(NOISE, NOISE, st.sampled_from(MATCHES))
def test_any_text_is_read_and_matches_itself(reply, right, match):
    parse_action(parse_step(reply)[1])
    assert 0 <= RightAnswer(right, match, reply).credit(final_answer(reply)) <= 1
    assert RightAnswer(right, match, "").credit(right) == 1


def perturbed(answer):
    other_digit = re.sub(r"\d", lambda digit: str(int(digit[0]) % 9 + 1), answer, count=1)
    changed = other_digit if other_digit != answer else f"Z{answer}"
    return [changed, f"not {answer}", f"{answer} or 7"]


@pytest.mark.parametrize("name", ["gsm8k/test.jsonl", "hotpotqa"])
@pytest.mark.slow
async def test_public_answers_pass_as_given_and_fail_when_changed(runtime, data, name):
    misjudged = []
    for evaluator in runtime.evaluators(load_tasks([str(data / name)])):
        (right,) = evaluator.task.answer
        for answer in (right, *perturbed(right)):
            for reply in (
                f"Answer: {answer}",
                f"So $\\boxed{{{answer}}}$.",
                f"\\boxed{{\\text{{{answer}}}}}",
            ):
                verdict = await evaluator.evaluate(Trajectory(answer=evaluator.extract(reply)), None)
                if verdict.passed != (answer == right):
                    misjudged.append((right, reply))
    assert misjudged == []
