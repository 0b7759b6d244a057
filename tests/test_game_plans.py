"""Playing by a plan: the account of the state, the worked example, and what the next trial is told."""

import pytest
from fakes import ScriptedModel

from reflexion_tui.core.trial import Step
from reflexion_tui.tasks.game.plan import fulfils, read_subgoals
from reflexion_tui.tasks.game.walkthrough import Walkthrough

# Fifteen shut lockers, so that there are too many actions to list. A thing is won by handing it in.
DEPOT = """
class Depot:
    def __init__(self, things, wanted):
        self.things, self.wanted = dict(things), wanted
        self.at, self.opened, self.held, self.filed = "hall", set(), "", 0

    def reset(self):
        return self.tell("A hall of lockers, and a tray.")

    def step(self, action):
        verb, _, rest = action.partition(" ")
        if verb == "visit":
            self.at = rest
            return self.tell(f"You are at the {rest}.")
        if verb == "unlatch":
            self.opened.add(rest)
            return self.tell(f"Inside: {', '.join(self.here()) or 'dust'}.")
        if verb == "grab":
            self.held = rest.partition(" off ")[0]
            del self.things[self.held]
        if verb == "file":
            self.things[self.held], self.held = "tray", ""
        return self.tell("Done.")

    def here(self):
        is_open = self.at in {*self.opened, "tray"}
        return [thing for thing, place in self.things.items() if place == self.at and is_open]

    def tell(self, text):
        places = [*(f"locker {number}" for number in range(1, 16)), "tray"]
        actions = [f"visit {place}" for place in places if place != self.at]
        if self.at.startswith("locker") and self.at not in self.opened:
            actions.insert(0, f"unlatch {self.at}")
        if not self.held:
            actions[:0] = [f"grab {thing} off {self.at}" for thing in self.here()]
        elif self.at == "tray":
            actions.append(f"file {self.held} in tray")
        won = all(self.things.get(thing) == "tray" for thing in self.wanted)
        return {"text": text, "actions": actions, "won": won}
"""
EXAMPLE = """## Tag: filing

<!-- example -->
**task:**
```
Put the deed in the tray.
```
**solution:**
```
Plan: grab deed; file deed in tray
> visit locker 9
You are at the locker 9.
> unlatch locker 9
Inside: deed 1.
> grab deed 1 off locker 9
Done.
> visit tray
You are at the tray.
> file deed 1 in tray
Done.
```
"""
PLAN = "Plan: grab map; file map in tray"


def depot(things='"pen 1" = "locker 1", "map 1" = "locker 2"', wanted='["map 1"]', steps=30):
    return (
        'prompt = "Put the map in the tray."\ngame = "depot_game.Depot"\ntags = ["filing"]\n'
        f"max_steps = {steps}\noptions = {{ things = {{ {things} }}, wanted = {wanted} }}"
    )


class Searcher(ScriptedModel):
    """Takes the first choice that it is offered, but goes to the tray when its plan says so."""

    def __init__(self, *plans):
        super().__init__(self._reply)
        self._plans = list(plans)

    def _reply(self, prompt):
        constraint = self.requests[-1].constraint
        if prompt.startswith("You study"):
            return "Next time, grab the map and not the globe."
        if not constraint:
            return self._plans.pop(0) if len(self._plans) > 1 else self._plans[0]
        choices = getattr(constraint, "choices", None) or constraint.actions
        if "Next: file" in prompt.splitlines()[-1]:
            return "visit tray"
        return choices[0]


@pytest.fixture(autouse=True)
def game(runtime, home):
    (home / "depot_game.py").write_text(DEPOT)
    (home / "notebook.md").write_text(EXAMPLE)
    runtime.consent.trusting = True


def actions(run, trial=1):
    return [each.step.action for each in run.step if each.trial == trial]


async def test_the_plan_is_followed_and_the_state_is_told(play):
    run = await play(model := Searcher(PLAN), depot())
    assert actions(run) == [
        *("visit locker 1", "unlatch locker 1", "visit locker 2", "unlatch locker 2"),
        *("grab map 1 off locker 2", "visit tray", "file map 1 in tray"),
    ]
    assert model.prompts[-1].endswith("Done: grab map 1 off locker 2. Next: file map in tray.")
    assert len(model.prompts) == 6, "a subgoal that one action fulfils needs no request"
    assert all(map(str.startswith, model.prompts[1:], model.prompts)), (
        "each extends the last, so it is cached"
    )


async def test_a_repeated_subgoal_means_another_thing(play):
    task = depot('"map 1" = "locker 2", "map 2" = "locker 2"', '["map 1", "map 2"]')
    run = await play(model := Searcher(f"{PLAN}; grab map; file map in tray"), task)
    assert run.summary.solved == 1 and "grab map 1 off tray" not in actions(run)
    assert "Next: grab map. It was possible after: visit locker 2" in model.prompts[-1]


@pytest.mark.parametrize(("strategy", "solved"), [("auto", 1), ("reflexion", 1), ("retry", 0)])
async def test_only_a_learner_goes_on_with_its_search(play, strategy, solved):
    model = Searcher(PLAN)
    run = await play(model, depot('"map 1" = "locker 6"', steps=8), strategy=strategy, max_trials=2)
    assert "Step 1, 'grab map', was never done" in run.verdict[0].feedback
    assert actions(run, 2)[0] == ("visit locker 5" if solved else "visit locker 1")
    assert run.summary.solved == solved and not run.lesson
    assert all("Plan: grab deed; file deed in tray" in prompt for prompt in model.prompts)


async def test_the_next_trial_is_told_where_a_subgoal_was_possible(play):
    run = await play(model := Searcher(PLAN), depot('"map 1" = "locker 4"', steps=9))
    assert "It was possible after: visit locker 4, unlatch locker 4." in model.prompts[-1]
    assert actions(run, 2)[0] == "visit locker 4" and run.summary.solved == 1


async def test_a_wrong_plan_is_reflected_on_and_written_again(play):
    model = Searcher("Plan: grab globe; file globe in tray", PLAN)
    run = await play(model, depot(steps=8))
    reflection = next(prompt for prompt in model.prompts if prompt.startswith("You study"))
    assert "Step 1, 'grab globe', was never done" in reflection
    assert "Important: Next time, grab the map" in model.prompts[-1]
    assert [each.status for each in run.verdict] == ["fail", "pass"]


async def test_a_failed_plan_that_strayed_from_the_example_is_written_in_its_form(play):
    model = Searcher(" find old map", " old map", " old map in tray")
    model.info.prefills = True
    run = await play(model, depot('"map 1" = "locker 6"', steps=8), max_trials=2)
    openings = [request.prefill for request in model.requests if request.prefill]
    assert openings == ["Plan:", "Plan: grab", "Plan: grab old map; file"]
    assert actions(run, 2)[0] == "visit locker 5", "the search goes on"
    assert run.summary.solved == 1 and not run.lesson


async def test_a_plan_is_held_to_the_examples_form_only_once(play):
    model = Searcher(" find globe", " globe", " globe in tray", " find globe")
    model.info.prefills = True
    await play(model, depot(steps=4), max_trials=4)
    assert [request.prefill for request in model.requests].count("Plan: grab") == 1


@pytest.mark.parametrize(
    ("changes", "is_kept"), [({}, True), ({"strategy": "retry"}, False), ({"learn": False}, False)]
)
async def test_the_first_win_of_a_kind_becomes_its_example(play, home, changes, is_kept):
    (home / "notebook.md").write_text("")
    await play(Searcher(PLAN), depot('"map 1" = "locker 6"'), **changes)
    await play(Searcher(PLAN), depot('"map 1" = "locker 1"').replace("Put the", "File the"), **changes)
    notebook = (home / "notebook.md").read_text()
    assert notebook.count(f"{PLAN}\n> visit locker 4\n") == notebook.count("Plan:") == is_kept


async def test_a_subgoal_that_the_game_has_no_action_for_is_passed_over(play, home):
    (home / "notebook.md").write_text("")
    run = await play(Searcher("Plan: find map; grab map; file map"), depot('"map 1" = "locker 1"'))
    assert run.summary.solved == 1 and len(run.step) == 5


@pytest.mark.parametrize(
    "text",
    [
        "Plan: take key; unlock door.",
        "Here is my **plan:** take key; unlock door",
        "Plan:\r\n1. take key\r\n2) unlock door\r\n",
        "- `take key`\n- **unlock door**",
        "These are the steps:\nStep 1: take key\nStep 2: unlock door",
    ],
)
def test_a_plan_is_read_as_people_and_models_write_it(text):
    assert read_subgoals(text) == ("take key", "unlock door")


@pytest.mark.parametrize(
    ("action", "subgoal", "fulfilled"),
    [
        ("put key 1 in/on box 2", "Put the key on a box", True),
        ("take keyring 1", "take key", False),
        ("put box 1 in key 1", "put key in box", False),
        ("retake key", "take key", False),
        ("take key 1 from box 2", "take rusty key", True),
        ("put key 1 in box 2", "put rusty key in box", True),
        ("take blue key", "take red key", False),
        ("put pen 1 in box 2", "put key in box", False),
        ("add 3 4", "add 2 3 4", False),
        ("3 * 4", "3*4", True),
        ("3 + 4", "3 * 4", False),
        ("look", "", False),
    ],
)
def test_which_action_fulfils_a_subgoal(action, subgoal, fulfilled):
    assert fulfils(action, subgoal) == fulfilled


@pytest.mark.parametrize(
    ("goal", "played", "plan"),
    [
        (
            "Put a key in the box.",
            "open box; walk east; take key 2 off hook; put key 2 in box",
            "take key; put key in box",
        ),
        ("Ring the bell.", "climb stairs; pull rope", "climb stairs; pull rope"),
        ("Light the lamp.", "walk east; fill lamp; strike match", "fill lamp; strike match"),
    ],
)
def test_a_plan_is_proposed_for_a_win(goal, played, plan):
    steps = [Step(thought="", action=action, observation="So.") for action in played.split("; ")]
    won = Walkthrough.of_win("", goal, steps)
    assert "; ".join(won.subgoals) == plan and Walkthrough.read("", won.solution) == won
