"""After a wrong answer in steps, `auto` goes on from what the failed trials read and said."""

import pytest
from fakes import ScriptedModel

QUESTION = 'prompt = "What colour is it?"\nanswer = "green"\npages.Skarn = "A mill."\n'
NO_RULE = ["", ""]  # a run's first failure is reflected on, in two drafts


def step(action):
    return f"Thought: Let me see.\nAction: {action}"


async def test_a_trial_sees_each_earlier_step_and_verdict_once(play):
    later = map(step, ["Search[Skarn]", "Finish[blue]", "Finish[pink]", "Finish[green]"])
    model = ScriptedModel(step("Finish[red]"), *NO_RULE, *later)
    run = await play(model, QUESTION, max_trials=4)
    last = model.prompts[-1]
    assert run.summary.solved == 1 and "green" not in last
    assert [last.count(each) for each in ("[red]", "Observation: A mill.", "[blue]", "[pink]")] == [1] * 4
    assert last.count("The answer is wrong.") == 3
    assert last.startswith(model.prompts[-2]), "each trial extends the last, so it is cached"


@pytest.mark.parametrize(("keys", "strategy"), [("", "retry"), ('tools.echo.command = "cat"', "auto")])
async def test_retry_and_a_task_with_tools_begin_afresh(play, keys, strategy):
    drafts = NO_RULE if strategy == "auto" else []
    model = ScriptedModel(step("Finish[red]"), *drafts, step("Finish[blue]"), step("Finish[green]"))
    run = await play(model, QUESTION + keys, max_trials=3, strategy=strategy)
    assert run.summary.solved == 1 and model.prompts[-1] == model.prompts[0]


async def test_the_thought_begins_with_the_latest_wrong_answer(play):
    model = ScriptedModel(
        step("Finish[red]"), *NO_RULE, *map(step, ["Finish[blue]", "Search[Skarn]", "Finish[green]"])
    )
    model.info.prefills = True
    await play(model, QUESTION, max_trials=3)
    reconsidering, going_on = (request.prefill for request in model.requests[-2:])
    assert reconsidering.startswith('Thought: My answer "blue" was wrong') and going_on == "Thought:"
