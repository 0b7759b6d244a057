"""What the app says of work that is under way, and how it lays out trials, edits and examples."""

import asyncio

import pytest
from fakes import HANG, RULE, ScriptedModel, Unending, code, learner
from repositories import BASIC, UNITTEST, task, write

from reflexion_tui.core.model import Chunk
from reflexion_tui.tui import drawing
from reflexion_tui.tui.excerpts import telling_part

ROOM = (
    "You are in the middle of a room. Looking quickly around you, you see a desk, a shelf, a lamp and a safe."
)


class HalfRead(ScriptedModel):
    async def stream(self, request):
        yield Chunk("", read=0.25)
        yield Chunk("", read=0.5)
        await asyncio.Event().wait()


async def test_it_says_how_much_of_the_prompt_is_read(launch, runtime):
    async with launch(size=(80, 24)) as ui:
        runtime.models.loaded["scripted"] = HalfRead()
        await ui.press("r", then=" tokens, 50%, ")
        await ui.until("0/2 reading the prompt")


async def test_a_job_says_so_too(launch, home):
    (home / "jobs").mkdir()
    (home / "jobs/notes.toml").write_text('instruction = "Reply."')
    async with launch(HANG, job="notes") as ui:
        await ui.ask("Hello", then="… reading the prompt of")


async def test_a_repair_shows_its_files_and_its_edit_while_it_is_written(launch, runtime, home):
    write(home / "r", BASIC)
    (home / "tasks.toml").write_text(task(UNITTEST))
    async with launch(size=(80, 24)) as ui:
        written = "def add(a, b):\n    return a + b\n\n\ndef mul(a, b):\n    ret"
        runtime.models.loaded["scripted"] = Unending(f"```python\n{written}")
        await ui.press("r", then="… writing, ")
        await ui.until("ret▌")
        assert "May change: calc.py" in ui.text
        assert "-    return a - b" in ui.text and "+    return a + b" in ui.text
        assert "-    return a * b" not in ui.text


def test_a_function_that_an_unfinished_edit_passes_over_is_not_shown_as_removed():
    one, two, three = (f"def {name}():\n    return {name!r}\n\n" for name in ("one", "two", "three"))
    shown = drawing.unfinished_edit(f"```python\n{one}{three}", one + two + three).plain
    assert "def three" in shown and "\n-" not in shown and "\n+" not in shown


async def test_trials_stand_side_by_side_with_the_lesson_between_them(launch):
    async with launch(learner) as ui:
        await ui.press("R", then="Solved 1 of 1")
        await ui.until("New lesson")
        columns = [
            next(line.index(words) for line in ui.text.split("\n") if words in line)
            for words in ("raised ValueError", "New lesson", "default=-1")
        ]
        assert columns == sorted(columns) and columns[0] < 70 < columns[1]
        await ui.press("down", "down", then=f"Using: {RULE}")
        assert "New lesson" not in ui.text


async def test_with_no_lesson_nothing_stands_between_them(launch, runtime):
    runtime.settings = runtime.settings.but(strategy="retry", max_trials=3)
    async with launch(code("def oldest(ages):\n    return 0")) as ui:
        await ui.press("R", then="Solved 0 of 1")
        await ui.until("Trial 2: ✗ fail")
        assert "Trial 1: ✗ fail" in ui.text and "─▶" not in ui.text


async def test_examples_are_listed_by_what_tells_them_apart(launch, home):
    goals = ["heat an egg", "find two pens", "clean a plate"]
    rows = "".join(f"| {ROOM} Your task is to {goal}. {ROOM} | done |\n" for goal in goals)
    table = f"<!-- examples -->\n| request | answer |\n|---|---|\n{rows}"
    (home / "notebook.md").write_text(f"## Tag: census\n\n{table}")
    async with launch() as ui:
        await ui.until(lambda: all(goal in ui.text for goal in goals))


@pytest.mark.parametrize("text", ["short", "x" * 500, ROOM * 3, f"{ROOM} {'y' * 200}", " " * 200])
@pytest.mark.parametrize("others", [(), (ROOM,), ("something else",)])
def test_a_telling_part_fits_its_place(text, others):
    part = telling_part(text, others, 60)
    assert len(part) <= 60 and all(piece in text for piece in part.split("…"))


def test_an_opening_that_tells_is_kept():
    assert telling_part(f"Dear Kim, {ROOM}", ("Hello there",), 60).startswith("Dear Kim, You are")


@pytest.mark.parametrize(
    ("patch", "marked"),
    [
        ("-due: 2024-05-09, out\n+due: 2024-05-16, out", ["09", "16"]),
        ("-return a\n+return a + 1", [" + 1"]),
        ("-one thing\n+quite another", []),
        ("-a long line, 1\n+a long line, 2\n+a long line, 3", []),
    ],
)
def test_a_diff_marks_the_words_that_change(patch, marked):
    shown = drawing.diff(patch)
    assert [shown.plain[span.start : span.end] for span in shown.spans if "reverse" in span.style] == marked
