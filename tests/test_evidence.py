"""Choosing lessons, measuring them, and tidying."""

from pathlib import Path

import pytest
from fakes import RULE, Script, ScriptedModel, code, learner

NOISE = "".join(
    f"- Water the {plant} at {hour}.\n"
    for plant in ("ferns", "roses", "figs")
    for hour in ("dawn", "noon", "dusk")
)
LEARNED = "\n  - From: x, trial 1\n"


MODEL = ("--model", "ollama:mock")
NOTEBOOK = Path("notebook.md")


@pytest.fixture
def picks(cli, server):
    """The lessons of this notebook that a first trial is sent."""

    def first_trial(text, prompt="Parse a date string.", settings=""):
        NOTEBOOK.write_text(text)
        Path("reflexion.toml").write_text(settings)
        Path("suite.toml").write_text(f'id = "t"\nprompt = "{prompt}"\ntags = "dates"\nanswer = "x"')
        server.script = Script("x")
        lines = cli("run", "suite.toml", *MODEL, "--no-learn", "--json").json
        [trial] = (line for line in lines if line["event"] == "trial_started")
        return [lesson["text"] for lesson in trial["lessons"]]

    return first_trial


@pytest.fixture
def use(cli, server):
    """Sends a lesson with one trial of each task, which passes for an x. `repeats` are runs of them all."""

    def run(lesson, replies, repeats=1):
        NOTEBOOK.write_text(f"- {lesson} (pinned)\n")
        Path("used.toml").write_text('[[task]]\nprompt = "?"\nanswer = "x"\n' * len(replies))
        for _ in range(repeats):
            server.script = Script(*replies)
            cli("run", "used.toml", *MODEL, "--max-trials", 1)

    return run


@pytest.fixture
def measure(cli, server):
    """Measures a lesson by the replies with it and without it, of which an x passes."""

    def run(lesson, replies_with, replies_without):
        NOTEBOOK.write_text(f"## Tag: dates\n- {lesson}\n")
        Path("measured.toml").write_text('prompt = "?"\ntags = "dates"\nanswer = "x"')
        sides = Script(*replies_without), Script(*replies_with)
        server.script = Script(lambda prompt: sides[lesson in prompt].next(prompt))
        words = ("measured.toml", *MODEL, "--pairs", len(replies_with), "--json")
        return cli("notebook", "measure", *words).json[0]

    return run


def test_scope_decides_first(picks):
    text = (
        "## Tag: other\n- Parse dates. (pinned)\n## TASK: T\n- Mine.\n- ~~Muted.~~\n## tag: Suite\n"
        "- Ours.\n## Task: u\n- Parse a date."
    )
    assert picks(text) == ["Mine.", "Ours."]


def test_an_unscoped_lesson_goes_only_where_it_is_relevant_or_pinned(picks):
    assert picks(NOISE) == picks(f"## Tag: dates\n{NOISE}") == []
    assert picks(f"{NOISE}- When parsing dates, assume UTC.\n- Be brief. (pinned)") == [
        "Be brief.",
        "When parsing dates, assume UTC.",
    ]
    assert picks(f"{NOISE}- 日付は協定世界時。", prompt="日付の時を読む") == ["日付は協定世界時。"]


def test_the_caps_hold(picks):
    assert picks(f"## Task: t\n- {'Long. ' * 150}\n- Short.") == ["Short."]
    assert (
        len(picks("## Task: t\n- A.\n- B.\n## Tag: dates\n- C.\n- D.", settings="lessons.max_count = 2")) == 2
    )


def test_evidence_decides_between_learned_lessons(picks, use, measure):
    text = f"## Tag: dates\n- Good.{LEARNED}- Poor.{LEARNED}"
    assert picks(text) == ["Poor."], "the more recent, with nothing else to go by"
    use("Good.", "x", repeats=3)
    use("Poor.", "yy")
    assert picks(text) == ["Good."]
    for lesson in ("Good.", "Poor."):
        measure(lesson, "yyyy", "xxxx")
    assert picks(text) == []


@pytest.mark.parametrize("passes_on_one_task", [0, 1, 5])
def test_an_unproven_lesson_does_not_displace_one_that_passed_on_several_tasks(
    picks, use, measure, passes_on_one_task
):
    use("Proven.", "xxxy")
    if passes_on_one_task:
        use("Newer.", "x", repeats=passes_on_one_task)
    else:
        measure("Newer.", "x", "y")
    assert picks(f"## Tag: dates\n- Proven.{LEARNED}- Newer.{LEARNED}") == ["Proven."]


async def test_the_failure_finds_its_lesson_in_a_crowd(play, home):
    (home / "notebook.md").write_text(f"## Tag: census\n{NOISE}- An empty list gives -1.\n")
    run = await play(ScriptedModel(learner), learn=False, limit=1)
    assert [[each.text for each in trial.lessons] for trial in run.trial_started] == [
        [],
        ["An empty list gives -1."],
    ]
    assert "fits the failure" in run.trial_started[1].lessons[0].why


async def test_a_lesson_that_went_unheeded_is_sent_alone(play, home):
    (home / "notebook.md").write_text("## Tag: census\n- An empty list gives -1.\n- Water the ferns.\n")
    run = await play(ScriptedModel(code("def oldest(ages): return max(ages)"), learner), limit=1)
    assert [len(trial.lessons) for trial in run.trial_started] == [2, 1] and run.summary.solved == 1


def test_a_relevant_unscoped_lesson_goes_beside_scoped_ones(picks):
    assert picks("- Dates are UTC.\n## Task: t\n- Mine.") == ["Mine.", "Dates are UTC."]


@pytest.mark.parametrize(
    ("replies_with", "replies_without", "effect"),
    [
        ("xxxx", "yyyy", "helps"),
        ("yyyy", "xxxx", "hurts"),
        ("xxxy", "yyyx", "unclear"),
        ("xxx", "yyy", "unclear"),
    ],
)
def test_the_plain_word(cli, use, measure, replies_with, replies_without, effect):
    use("Be brief.", "x" * 8)
    [lesson] = cli("notebook", "list", "--json").json
    assert (lesson["passes"], lesson["effect"]) == (8, "unmeasured"), "use is no proof"
    assert measure("Be brief.", replies_with, replies_without)["effect"] == effect


def test_a_lesson_that_the_evidence_is_against_is_not_exported(cli, use, measure):
    use("Never passed.", "yyy")
    use("Passed once.", "xyy")
    use("Typed.", "yyy")
    measure("Typed and hurts.", "yyyy", "xxxx")
    NOTEBOOK.write_text(
        f"## Tag: dates\n- Never passed.{LEARNED}- Passed once.{LEARNED}- Typed.\n- Typed and hurts.\n"
    )
    assert cli("notebook", "export", "--tag", "dates").out == "## Tag: dates\n\n- Passed once.\n- Typed.\n"


def test_measure_tells_lessons_apart_and_tidy_acts_on_it(cli, server, home):
    def model(prompt):
        if "def one" in prompt:
            return code(f"def one(): return {2 if 'Double' in prompt else 1}")
        return learner(prompt)

    server.script = Script(model)
    (home / "easy.toml").write_text('prompt = "def one():"\ntags = "easy"\ntests = "assert one() == 1"')
    text = f"## Tag: census\n- {RULE}\n- Water the ferns.\n## Tag: easy\n- Double it.\n"
    (home / "notebook.md").write_text(text)
    for _ in range(2):  # a repeat adds no evidence
        lines = cli(
            "notebook", "measure", "tasks.toml", "easy.toml", "--model", "ollama:mock", "--pairs", 4, "--json"
        ).json
        assert [(each["effect"], each["passes_with"], each["passes_without"]) for each in lines] == [
            ("helps", 4, 0),
            ("unclear", 0, 0),
            ("hurts", 0, 4),
        ]
    assert "4/4 with, 0/4 without" in cli("notebook", "list").out
    assert "with" not in cli("notebook", "list", "--model", "ollama:other").out
    assert "-- Double it." in cli("notebook", "tidy", "--apply").out
    assert (home / "notebook.md").read_text() == text, "a hand-written lesson needs its own yes"
    cli("notebook", "tidy", "--apply", "--mine-too")
    assert (home / "notebook.md").read_text() == text.replace("- Double it.\n", "")


def test_tidy_merges_repeats_but_not_lookalikes_and_holds_the_cap(cli):
    texts = [
        "Round the total to 2 places.",
        "Always round the total to 2 places!",
        "Round the total to 3 places.",
        "Never round the total to 2 places.",
    ]
    NOTEBOOK.write_text(f"- {texts[0]}\n" + "".join(f"- {text}{LEARNED}" for text in texts[1:]))
    assert [each["text"] for each in cli("notebook", "tidy", "--json").json] == texts[1:2]
    Path("reflexion.toml").write_text("lessons.scope_cap = 1")
    cli("notebook", "tidy", "--apply")
    assert NOTEBOOK.read_text() == f"- {texts[0]}\n"


def test_lessons_that_do_not_help_grow_stale_and_are_muted(cli, server):
    NOTEBOOK.write_text(f"## Tag: census\n- Ages are whole.{LEARNED}## Task: youngest\n- Mine.\n")
    Path("reflexion.toml").write_text("[lessons]\nmute_after_runs = 2\nstale_after_runs = 2")
    tasks = (f'[[task]]\nid = "{name}"\nprompt = "?"\nanswer = "x"\n' for name in ("oldest", "youngest"))
    Path("ages.toml").write_text('tags = "census"\n' + "".join(tasks))
    server.script, run = Script("no"), ("run", "ages.toml", *MODEL, "--max-trials", 1)
    for _ in range(2):
        cli(*run)
    assert [each["text"] for each in cli("notebook", "tidy", "--json").json] == ["Ages are whole."]
    cli(*run)
    assert [each["muted"] for each in cli("notebook", "list", "--json").json] == [True, False]


FOUR = ["Water the ferns.", "Feed the cat.", "Lock the shed.", "Wind the clock."]


def listed(texts):
    return "".join(f"- {text}\n" for text in texts)


@pytest.mark.parametrize("heading", ["Tag: dates", "Tag: suite", "Task: t"])
def test_one_lesson_too_many_does_not_withhold_the_rest(picks, heading):
    assert len(picks(f"## {heading}\n{listed(FOUR)}")) == 3


def test_the_relevant_one_of_too_many_lessons_has_the_last_word(picks):
    assert picks(f"## Tag: dates\n{listed(FOUR)}- A date is UTC.") == [*FOUR[:2], "A date is UTC."]


async def test_the_lesson_that_had_no_room_gets_the_next_trial(play, home):
    (home / "notebook.md").write_text(f"## Tag: census\n{listed(FOUR)}")
    run = await play(ScriptedModel(code("def oldest(ages): return 0")), max_trials=2, limit=1)
    assert FOUR[3] in [each.text for each in run.trial_started[1].lessons]


@pytest.mark.parametrize(
    ("text", "is_told"),
    [
        (f"## Tag: census\n{NOISE}", True),
        (f"## Task: oldest\n{listed(FOUR[:3])}## Tag: census\n{listed(FOUR[3:])}", True),
        (f"## Tag: census\n- {'One. ' * 100}\n- {'Two. ' * 100}\n", True),
        (f"## Tag: census\n{listed(FOUR[:3])}## Tag: other\n{NOISE}", False),
    ],
)
async def test_a_run_says_once_that_a_prompt_has_no_room_for_all(play, home, text, is_told):
    (home / "notebook.md").write_text(text)
    run = await play(ScriptedModel("no"), max_trials=1)
    assert sum("Not all of your lessons" in each.text for each in run.notice) == is_told
