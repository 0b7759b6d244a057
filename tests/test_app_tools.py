"""Tasks and jobs with tools in the app."""

import pytest
from fakes import HANG, code
from toolboxes import RETURN, TODAY, board, library, returned, task

from reflexion_tui.tools.calls import Tool
from reflexion_tui.tui.tools.arguments import typed_value

pytestmark = pytest.mark.slow

SMALL = (80, 24)
HOSTILE = "[/INST] ['a=b'] \x1b[2J"
SPELLED_OUT = r"[/INST] ['a=b'] \x1b[2J"
TOOLS = {"tools": ["library/tools.py"], "folder": "library/records"}
REQUEST = "Dracula has come back."


@pytest.fixture
def loans(home):
    path = library(home)
    (home / "tasks.toml").write_text(task(prompt=REQUEST, tags=["library"], **TOOLS))
    define(
        home, "library", f'instruction = "{TODAY}"\ntools = "library/tools.py"\nfolder = "library/records"'
    )
    return path


def define(home, name, keys):
    (home / "jobs").mkdir(exist_ok=True)
    (home / f"jobs/{name}.toml").write_text(keys)


def waiting(runtime):
    return [each for each in runtime.evaluator_context.proposals.recent() if each.state != "applied"]


async def step(ui, label, then=None):
    await ui.until(lambda: "Show how" in ui.text and ui.app.screen.focused)
    rows = ui.app.screen.focused
    await ui.press("home")
    while label not in rows._rows[rows._cursor].text:
        await ui.press("down")
    await ui.press("enter", then=then)


async def return_dracula(ui):
    await step(ui, "search_loans")
    await ui.fill("Dracula", then="title: Dracula")
    await step(ui, "return_book", then="ctrl+r pick")
    await ui.press("ctrl+r")
    await ui.choose("L-1264", then="Which part is loan_id?")
    await ui.choose("loan_id: L-1264", then="ctrl+r pick")
    await ui.fill(then="Proposed · loans.json")


async def test_a_tasks_changes_wait_until_they_are_accepted(launch, loans):
    async with launch(code(RETURN), running=True) as ui:
        await ui.until("ctrl+s shows the changes")
        assert '> return_book(loan_id="L-1264")' in ui.text and "Proposed · loans.json" in ui.text
        await ui.press("ctrl+s", "enter", then="a accept · r reject · c correct")
        assert returned(loans) == []
        await ui.press("a", then="Applied.")
        await ui.press("ctrl+s", then="applied already")
    assert returned(loans) == ["Dracula"]


async def test_a_task_is_rejected_and_then_shown(launch, runtime, home, loans):
    async with launch(code('return_book("L-4417")'), size=SMALL, running=True) as ui:
        await ui.until("ctrl+s shows the changes")
        await ui.press("ctrl+s", then="r reject")
        await ui.press("r", then=lambda: not waiting(runtime))
        await ui.press("G")
        await return_dracula(ui)
        await step(ui, "Finish", then="Kept as an example")
        assert RETURN in (home / "notebook.md").read_text() and returned(loans) == []
        await ui.press("a", then="Applied.")
    assert returned(loans) == ["Dracula"]


async def test_the_example_opens_and_has_nothing_to_accept(launch):
    async with launch(code(RETURN), size=SMALL) as ui:
        await ui.press("ctrl+o")
        await ui.choose("Example: tools", then="one-return")
        await ui.press("R", then="ctrl+s shows the changes")
        await ui.press("ctrl+s", then="never change")
        assert "accept ·" not in ui.text


async def test_a_job_is_started_shown_once_and_then_asked(launch, runtime, home):
    loans = home / "library/records/loans.json"
    async with launch(code(RETURN.replace("Dracula", "Persuasion")), size=SMALL) as ui:
        await ui.press("ctrl+n")
        await ui.choose("Teach a job with tools")
        await ui.choose("An example")
        await ui.fill("library", TODAY, "library/absent.py", then="does not exist")
        await ui.fill("library", TODAY, "library/tools.py", then="ctrl+g lets you")
        ui.app.screen.focused.text = REQUEST
        await ui.press("ctrl+g")
        await step(ui, "return_book")
        await ui.fill("L-0", then="no loan has the id")
        await ui.fill("L-4417", then="Moby-Dick")
        await step(ui, "Take the last call back", then="Do it yourself")
        await return_dracula(ui)
        await step(ui, "Finish", then="y accepts")
        assert RETURN in (home / "notebook.md").read_text() and returned(loans) == []
        await ui.press("y", "enter", then="Apply these changes?")
        await ui.press("y", then="✓ applied")
        await ui.ask("Persuasion has come back.")
        assert returned(loans) == ["Dracula"] and "Proposed · loans.json" in ui.text
        await ui.press("y", then="Apply these changes?")
        await ui.press("y", then="2 examples")
    assert returned(loans) == ["Dracula", "Persuasion"]
    assert RETURN in runtime.models.loaded["scripted"].prompts[0]


async def test_typed_calls_take_the_place_of_a_wrong_answer(launch, runtime, home, loans):
    async with launch(code('return_book("L-4417")'), job="library") as ui:
        await ui.ask(REQUEST)
        await ui.press("e")
        await ui.fill("give it back", then="not Python")
        await ui.fill(
            'return_book("L-1264")', then=lambda: "✗ rejected" in ui.text and "y accepts" in ui.text
        )
        [proposal] = waiting(runtime)
        assert '+{"loan_id": "L-1264"' in proposal.diff and RETURN in (home / "notebook.md").read_text()
        await ui.press("x")
        await ui.choose("Leave it", then=lambda: not waiting(runtime))
        await ui.press("ctrl+r", then="ask one at a time")
    assert returned(loans) == []


async def test_calls_show_live_and_stay_text(launch, home):
    (home / "echo.py").write_text(f"def echo():\n    {HOSTILE!r}\n    return {HOSTILE!r}\n")
    define(home, "echo", 'tools = "echo.py"')
    async with launch(code("print(echo())"), HANG, job="echo") as ui:
        await ui.ask("Say it", then=SPELLED_OUT)
        assert "> echo()" in ui.text and "y accepts" not in ui.text
        await ui.press("escape", then="not answered")
        await ui.press("ctrl+g")
        await step(ui, "echo", then="Finish")
        assert f"echo: {SPELLED_OUT}" in ui.text and "\x1b" not in ui.text


@pytest.fixture
def posts(home):
    define(home, "board", 'tools = "mcp:board"')
    return board(home)


async def test_a_server_and_a_held_call_each_need_a_yes(posts, launch, runtime):
    runtime._servers._settings = runtime.workspace.settings().mcp
    async with launch(code("post(f\"after {post('one') + 0}\")"), job="board") as ui:
        await ui.ask("Post twice", then="Outside the sandbox")
        await ui.press("enter", "escape", then="nothing was run")
        assert not runtime.models.loaded["scripted"].prompts
        await ui.ask("Post twice", then="Outside the sandbox")
        await ui.press("a", then="Send now?")
        await ui.press("enter")
        assert 'post(text="one")' in ui.text and posts() == []
        await ui.press("s", then="y accepts")
        assert posts() == ["one"]
        await ui.press("y", then="a call to send")
        await ui.press("y", then="✓ applied")
    assert posts() == ["one", "after 1"]


@pytest.mark.parametrize(
    ("signature", "text", "value"),
    [
        ("(x: str)", "7", "7"),
        ("(a: int, x: 'str | None' = None)", "[1]", "[1]"),
        ("(x='')", "7", "7"),
        ("(max: str, x: int)", "7", 7),
        ("(x)", "00027", "00027"),
        ("(x: bool = False)", "true", True),
        ("(x: list[str])", "a b, c", ["a b", "c"]),
        ("(x: list[int])", "1, 2", [1, 2]),
    ],
)
def test_what_is_typed_takes_the_parameters_type(signature, text, value):
    tool = Tool(name="f", signature=signature, about="", parameters=("x",), required=())
    assert typed_value(tool, "x", text) == value
