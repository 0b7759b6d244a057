"""Choosing lessons, measuring them, and tidying."""

import pytest
from fakes import RULE, Script, ScriptedModel, code, learner

from reflexion_tui.config import LessonSettings
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.task import Task
from reflexion_tui.memory import tidy
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.recall.catalogue import Catalogue
from reflexion_tui.memory.recall.selection import Query, Selection, is_proven

NOISE = "".join(
    f"- Water the {plant} at {hour}.\n"
    for plant in ("ferns", "roses", "figs")
    for hour in ("dawn", "noon", "dusk")
)
LEARNED = "\n  - From: x, trial 1\n"


def picks(text, evidence=None, prompt="Parse a date string.", **limits):
    task = Task(id="t", prompt=prompt, tags=["dates"], suite="suite")
    proven = [name for name, record in (evidence or {}).items() if is_proven(record)]
    selection = Selection(Catalogue(Document(text.encode()).lessons), evidence or {}, Query.of(task), proven)
    return [pick.lesson.text for pick in selection.picks([], LessonSettings(**limits))]


def test_scope_decides_first():
    text = (
        "## Tag: other\n- Parse dates. (pinned)\n## TASK: T\n- Mine.\n- ~~Muted.~~\n## tag: Suite\n"
        "- Ours.\n## Task: u\n- Parse a date."
    )
    assert picks(text) == ["Mine.", "Ours."]


def test_an_unscoped_lesson_goes_only_where_it_is_relevant_or_pinned():
    assert picks(NOISE) == picks(f"## Tag: dates\n{NOISE}") == []
    assert picks(f"{NOISE}- When parsing dates, assume UTC.\n- Be brief. (pinned)") == [
        "Be brief.",
        "When parsing dates, assume UTC.",
    ]
    assert picks(f"{NOISE}- 日付は協定世界時。", prompt="日付の時を読む") == ["日付は協定世界時。"]


def test_the_caps_hold():
    assert picks(f"## Task: t\n- {'Long. ' * 150}\n- Short.") == ["Short."]
    assert len(picks("## Task: t\n- A.\n- B.\n## Tag: dates\n- C.\n- D.", max_count=2)) == 2


def test_evidence_decides_between_learned_lessons():
    text = f"## Tag: dates\n- Good.{LEARNED}- Poor.{LEARNED}"
    good, poor = (each.id for each in Document(text.encode()).lessons)
    assert picks(text) == ["Poor."], "the more recent, with nothing else to go by"
    assert picks(text, {good: Evidence(uses=3, passes=3), poor: Evidence(uses=3, passes=1)}) == ["Good."]
    assert picks(text, dict.fromkeys((good, poor), Evidence(pairs=8, passes_without=8))) == []


@pytest.mark.parametrize(
    "unproven",
    [
        Evidence(uses=1, passes=1, tasks_passed=1),
        Evidence(uses=5, passes=5, tasks_passed=1),
        Evidence(pairs=1, passes_with=1),
    ],
)
def test_an_unproven_lesson_does_not_displace_one_that_passed_on_several_tasks(unproven):
    text = f"## Tag: dates\n- Proven.{LEARNED}- Newer.{LEARNED}"
    proven, newer = (each.id for each in Document(text.encode()).lessons)
    assert picks(text, {proven: Evidence(uses=4, passes=3, tasks_passed=3), newer: unproven}) == ["Proven."]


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


def test_a_relevant_unscoped_lesson_goes_beside_scoped_ones():
    assert picks("- Dates are UTC.\n## Task: t\n- Mine.") == ["Mine.", "Dates are UTC."]


@pytest.mark.parametrize(
    ("counts", "effect"),
    [
        ((4, 4, 0), "helps"),
        ((4, 0, 4), "hurts"),
        ((4, 3, 1), "unclear"),
        ((3, 3, 0), "unclear"),
        ((0, 0, 0), "unmeasured"),
    ],
)
def test_the_plain_word(counts, effect):
    assert Evidence(99, 99, pairs=counts[0], passes_with=counts[1], passes_without=counts[2]).effect == effect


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


async def test_tidy_merges_repeats_but_not_lookalikes_and_holds_the_cap(runtime):
    texts = [
        "Round the total to 2 places.",
        "Always round the total to 2 places!",
        "Round the total to 3 places.",
        "Never round the total to 2 places.",
    ]
    document = Document(f"- {texts[0]}\n{''.join(f'- {text}{LEARNED}' for text in texts[1:])}".encode())
    assert [each.lesson.text for each in tidy.propose(document, runtime.ledger(), LessonSettings())] == texts[
        1:2
    ]
    capped = tidy.propose(document, runtime.ledger(), LessonSettings(scope_cap=1))
    assert [each.text for each in tidy.apply(document, capped).lessons] == texts[:1]


async def test_lessons_that_do_not_help_grow_stale_and_are_muted(play, runtime, home):
    (home / "notebook.md").write_text(
        f"## Tag: census\n- Ages are whole.{LEARNED}## Task: youngest\n- Mine.\n"
    )
    for _ in range(2):
        await play(ScriptedModel("no"), max_trials=1, lessons={"mute_after_runs": 2})
    stale = tidy.propose(runtime.notebook.read(), runtime.ledger(), LessonSettings(stale_after_runs=2))
    assert [each.lesson.text for each in stale] == ["Ages are whole."]
    await play(ScriptedModel("no"), max_trials=1, lessons={"mute_after_runs": 2})
    assert [each.muted for each in runtime.notebook.read().lessons] == [True, False]


FOUR = ["Water the ferns.", "Feed the cat.", "Lock the shed.", "Wind the clock."]


def listed(texts):
    return "".join(f"- {text}\n" for text in texts)


@pytest.mark.parametrize("heading", ["Tag: dates", "Tag: suite", "Task: t"])
def test_one_lesson_too_many_does_not_withhold_the_rest(heading):
    assert len(picks(f"## {heading}\n{listed(FOUR)}")) == 3


def test_the_relevant_one_of_too_many_lessons_has_the_last_word():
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
