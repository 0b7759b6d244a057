import pytest
from fakes import HANG, RULE, TASKS, Reviewer, ScriptedModel, WithoutFirstLines, code, fault, learner, refused

WRONG = code("def oldest(ages):\n    return 0")
HALF = code("def oldest(ages):\n    return max(ages)")
RIGHT = code("def oldest(ages):\n    return max(ages, default=-1)")
ECHO = code("def f(x): return x")


def lessons(runtime):
    return [(str(lesson.scope), lesson.text) for lesson in runtime.notebook.read().lessons]


@pytest.mark.parametrize("strategy", ["auto", "reflexion"])
async def test_a_lesson_cures_its_task_and_then_a_sibling(play, runtime, strategy):
    model = ScriptedModel(learner)
    run = await play(model, strategy=strategy)
    assert [(each.solved, each.trials) for each in run.task_finished] == [(True, 2), (True, 1)]
    assert lessons(runtime) == [("Tag: census", RULE)]
    assert "return max" not in model.prompts[2], "a retry starts afresh"
    assert run.summary.tokens == sum(each.prompt_tokens + each.reply_tokens for each in run.reply)


async def test_every_event_but_tokens_is_stored(play, runtime):
    run = await play(ScriptedModel(learner))
    assert list(runtime.runs.events(run.id)) == [each for each in run.events if each.event != "token"]


async def test_an_untagged_lesson_reaches_the_suite_after_a_second_task(play, runtime):
    untagged = TASKS.replace('tags = ["census"]', "")
    await play(ScriptedModel(learner), untagged, limit=1)
    assert lessons(runtime) == [("Task: oldest", RULE)]
    await play(ScriptedModel(learner))
    assert lessons(runtime) == [("Tag: tasks", RULE)]


async def test_a_lesson_that_memorises_a_test_never_leaves_its_task(play, runtime):
    await play(WithoutFirstLines(WRONG, "The function must return 7 for [3, 7].", RIGHT), limit=1)
    assert lessons(runtime) == [("Task: oldest", "The function must return 7 for [3, 7].")]


async def test_vague_and_repeated_drafts_are_redrafted(play, runtime):
    heap = "The function must use a heap."
    script = [WRONG, "The function must work correctly.", heap, WRONG, heap, RULE, RIGHT]
    run = await play(ScriptedModel(*script), limit=1, strategy="reflexion")
    assert [each.text for each in run.lesson] == [heap, RULE]
    assert sum("aside" in each.text for each in run.notice) == 2


async def test_auto_falls_back_on_the_evaluators_rule(play):
    run = await play(ScriptedModel(HALF, "The function must use a heap.", HALF, RIGHT), limit=1)
    assert run.lesson[-1].text == "For an empty list the function must return -1."


async def test_a_draft_that_makes_things_worse_is_dropped_for_the_first_diagnosis(play):
    task = 'prompt = "def f(x):"\ntests = ["assert f(1) == (1,)", "assert f(2) == (2,)"]'
    script = [code("def f(x): return [x]"), "The function must use a heap.", code("def f(x): return None")]
    run = await play(ScriptedModel(*script), task, max_trials=3)
    assert [each.text for each in run.trial_started[2].lessons] == [
        "The function must return a tuple, not a list."
    ]


async def test_auto_mostly_resamples_where_tasks_have_no_tag(play):
    tasks = "".join(f'[[task]]\nprompt = "Say {n}."\nanswer = "x"\n' for n in range(8))
    model = ScriptedModel(
        lambda prompt: f"Next time, try way {len(model.prompts)}." if "A failed" in prompt else "no"
    )
    run = await play(model, tasks)
    assert 0 < len(run.lesson) < 8 * 3 / 2


async def test_auto_stops_asking_a_reflector_that_only_restates_the_diagnosis(play):
    tasks = "".join(
        f'[[task]]\nprompt = "def f{n}(ages):"\ntags = ["t{n}"]\n'
        f'tests = ["assert f{n}([3]) == 3", "assert f{n}([]) == -1"]\n'
        for n in range(3)
    )
    run = await play(ScriptedModel(learner), tasks)
    assert run.summary.solved == 3 and [each.role for each in run.reply].count("reflector") == 1


async def test_auto_resamples_when_the_budget_could_not_test_a_lesson(play):
    task = f'prompt = "{"Say it. " * 100}"\nanswer = "x"'
    run = await play(ScriptedModel("no"), task, max_tokens=700)
    assert [each.role for each in run.reply] == ["actor", "actor"]


async def test_auto_alternates_failed_examples_with_resampling_and_stores_neither(play, runtime):
    task = """
        prompt = "def f(x):"
        tests = ["assert f(1) == 1", "assert f(2) == 17", "assert f('a') == [5]", "assert f(4) == 90"]
        hidden_tests = ["assert f(5) == 123"]
    """
    model = ScriptedModel(lambda prompt: "The function must work." if "A failed" in prompt else ECHO)
    run = await play(model, task, max_trials=4)
    shown = ("f(2) must return 17.", "f('a') must return [5].")
    assert [each.examples for each in run.trial_started] == [(), (), shown, ()]
    assert model.prompts[-2].endswith(f"def f(x):\n\nImportant: {shown[0]}\nImportant: {shown[1]}")
    assert not lessons(runtime) and "123" not in "".join(model.prompts)


async def test_examples_never_share_a_trial_with_a_draft(play):
    task = 'prompt = "def f(x):"\ntests = ["assert f(1) == 1", "assert f(2) == 17", "assert f(3) == 4"]'
    script = [code("def f(x): return 0"), "The function must use a heap.", ECHO]
    run = await play(WithoutFirstLines(*script), task, max_trials=4)
    assert run.trial_started[2].lessons, "the draft raised the score, so it stays"
    assert not any(each.lessons and each.examples for each in run.trial_started)


async def test_no_learn_uses_a_lesson_within_its_task_and_writes_nothing(play, home):
    run = await play(ScriptedModel(learner), learn=False)
    assert [each.trials for each in run.task_finished] == [2, 2]
    assert not (home / "notebook.md").exists()


async def test_a_read_only_notebook_does_not_stop_the_run(play, home):
    (home / "notebook.md").write_text("# Mine\n")
    (home / "notebook.md").chmod(0o444)
    run = await play(ScriptedModel(learner))
    assert run.summary.solved == 2
    assert "read-only" in run.notice[0].text
    assert (home / "notebook.md").read_text() == "# Mine\n"


async def test_an_outside_edit_reaches_the_very_next_trial(play, home):
    def edit_then_fail(prompt):
        (home / "notebook.md").write_text("## Tag: census\n\n- Give -1 for no ages.\n")
        return HALF

    run = await play(ScriptedModel(edit_then_fail, learner), limit=1)
    assert [each.text for each in run.trial_started[1].lessons] == ["Give -1 for no ages."]
    assert not run.lesson


async def test_a_deleted_lesson_is_not_learned_again(play, runtime, home):
    await play(ScriptedModel(learner), strategy="reflexion")
    (home / "notebook.md").write_text("# Nothing here\n")
    await play(ScriptedModel(learner), strategy="reflexion")
    assert lessons(runtime) == []


async def test_retry_is_blind_and_varies_its_seed(play, home):
    (home / "notebook.md").write_text("- Give -1 for no ages. (pinned)\n")
    model = ScriptedModel(learner)
    await play(model, strategy="retry", limit=1)
    assert len(set(model.prompts)) == 1 and "-1" not in model.prompts[0]
    assert [each.temperature for each in model.requests] == [0, 0.8, 0.8, 0.8]
    assert len({each.seed for each in model.requests}) == 4


@pytest.mark.parametrize(
    ("strategy", "attempt", "feedback", "reflection"),
    [
        ("feedback", True, True, False),
        ("paper", True, True, True),
        ("reflect-only", True, False, True),
        ("self-refine", True, False, True),
    ],
)
async def test_what_each_strategy_shows_a_retry(play, home, strategy, attempt, feedback, reflection):
    model = ScriptedModel(learner)
    await play(model, strategy=strategy, limit=1, max_trials=2)
    retry = model.prompts[-1]
    assert ("return max" in retry, "ValueError" in retry, RULE in retry) == (attempt, feedback, reflection)
    assert feedback or not any("ValueError" in prompt for prompt in model.prompts)
    assert not (home / "notebook.md").exists()


async def test_the_paper_keeps_a_window(play):
    script = [WRONG, "First.", WRONG, "Second.", WRONG, "Third.", WRONG]
    run = await play(ScriptedModel(*script), strategy="paper", limit=1, lessons={"window": 2})
    assert [each.text for each in run.trial_started[-1].lessons] == ["Second.", "Third."]


async def test_reflect_only_keeps_its_last_attempt_even_after_a_pass(play):
    run = await play(ScriptedModel(RIGHT, "Hmm.", WRONG), strategy="reflect-only", limit=1, max_trials=2)
    assert not run.task_finished[0].solved


async def test_the_best_attempt_is_kept(play):
    run = await play(ScriptedModel(WRONG, HALF, WRONG), strategy="retry", limit=1)
    assert (run.task_finished[0].kept_trial, run.task_finished[0].solved) == (2, False)


async def test_hidden_tests_have_the_last_word(play):
    run = await play(ScriptedModel(code("def oldest(ages):\n    return 7 if ages else -1")), limit=1)
    assert (run.verdict[0].status, run.summary.solved, run.summary.false_passes) == ("pass", 0, 1)


async def test_the_token_budget_holds(play):
    run = await play(ScriptedModel(WRONG), strategy="retry", limit=1, max_trials=50, max_tokens=200)
    assert run.task_finished[0].ended_by == "tokens"
    assert 100 < run.task_finished[0].tokens <= 200


async def test_the_time_budget_ends_a_reply_that_hangs(play):
    run = await play(ScriptedModel(HANG), max_seconds=0.05)
    assert [each.ended_by for each in run.task_finished] == ["seconds", "seconds"]


@pytest.mark.parametrize(("passing", "requests"), [(False, 1), (True, 4)])
async def test_a_lost_model_halts_the_run_and_teaches_nothing(play, runtime, passing, requests):
    model = ScriptedModel(fault("gone", passing))
    run = await play(model)
    assert [(each.status, each.feedback) for each in run.verdict] == [("error", "gone")]
    assert (len(model.requests), run.summary.halted, lessons(runtime)) == (requests, True, [])


@pytest.mark.parametrize("opening", ["<think>", ""])
async def test_reasoning_is_never_tested_or_saved(play, runtime, opening):
    model = ScriptedModel(lambda prompt: f"{opening}MUSING {RIGHT}</think>\n{learner(prompt)}")
    model.info.thinks = True
    run = await play(model, limit=1)
    assert [each.status for each in run.verdict] == ["fail", "pass"]
    assert "MUSING" in run.reply[0].thinking
    assert "MUSING" not in "".join(model.prompts) + runtime.notebook.path.read_text()


async def test_a_long_prompt_is_trimmed_with_the_task_last(play):
    model = ScriptedModel("Answer: x", context=512)
    run = await play(model, f'prompt = "Which letter?"\nanswer = "x"\ncontext = "{"filler " * 2000}"')
    assert "Which letter?" in model.prompts[0] and len(model.prompts[0]) < 1100
    assert run.notice[0].text.endswith("context")


async def test_a_reply_that_loops_is_cut_off(play):
    run = await play(ScriptedModel("round and round " * 2000), limit=1, max_trials=1)
    assert len(run.reply[0].text) < 2000


async def test_a_workspace_overrides_a_template(play, home):
    (home / "prompts").mkdir()
    (home / "prompts/actor.j2").write_text("Ahoy! {{ statement }}")
    await play(model := ScriptedModel(learner), max_trials=1)
    assert "Ahoy! " in model.prompts[0]
    (home / "prompts/actor.j2").write_text("{{ statement.__class__.__mro__ }}")
    with refused(r"actor\.j2"):
        await play(model)


async def test_in_parallel_a_lesson_still_reaches_a_sibling(play):
    run = await play(ScriptedModel(learner), parallel=4)
    assert [each.trials for each in run.task_finished] == [2, 1]


async def test_the_operator_can_reword_a_lesson(play, runtime):
    await play(ScriptedModel(learner), hooks=Reviewer("Give -1 for no ages."), max_seconds=60)
    assert lessons(runtime) == [("Tag: census", "Give -1 for no ages.")]


async def first_lesson(play, *drafts):
    model = ScriptedModel(WRONG, *drafts, WRONG)
    return (await play(model, strategy="reflexion", limit=1, max_trials=2, learn=False)).lesson[0].text


async def test_one_rule_is_taken_from_a_reply(play):
    for reply in [
        "The function must sort.",
        'Sure! Here is a rule:\n\n"The function must sort."',
        "**Rule:** The function must sort. It failed before.",
        "## Tag: x\n- The function must sort. (pinned)\n- Another lesson.",
        "```python\nx = 1\n```\n1. The function must sort.",
    ]:
        assert await first_lesson(play, reply) == "The function must sort.", reply


async def test_a_rule_that_says_nothing_gives_way_to_one_that_says_little(play):
    drafts = ("Next time, be more careful and handle all edge cases.", "The function must return 0.")
    assert await first_lesson(play, *drafts) == drafts[1]


@pytest.mark.parametrize(
    "reply",
    [
        "\n    return max(ages, default=-1)\n```\nSo \ud800",
        RIGHT,
        "def oldest(ages): return max(ages, default=-1)",
        f"Sure \ud800\n{RIGHT}",
    ],
    ids=ascii,
)
async def test_a_prefill_may_be_continued_repeated_or_ignored(play, reply):
    model = ScriptedModel(reply)
    model.info.prefills = True
    assert (await play(model, limit=1, max_trials=1)).summary.solved == 1
    assert model.requests[0].prefill == "```python\ndef oldest(ages):"
