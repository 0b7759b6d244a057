"""The manual's commands and examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from fakes import EXAMPLES, Script, learner

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def having(language):
    return pytest.mark.parametrize(
        "page", [each for each in PAGES if blocks(each, language)], ids=lambda p: p.name
    )


@having("sh")
@pytest.mark.slow
def test_commands(page, cli, server, home):
    server.script = Script(lambda prompt: learner(prompt) if "(ages)" in prompt else "I do not know.")
    shutil.copytree(EXAMPLES / "almanac", home, dirs_exist_ok=True)
    (home / "desk").mkdir()
    cli("run", "tasks.toml")
    with (home / "reflexion.toml").open("a") as settings:
        settings.write("max_trials = 1\n")  # this model would fail the later ones too
    text = re.sub(r"scripts/start (?=\w)", "reflexion ", "".join(blocks(page, "sh")))
    # A download needs the hub, so `.ci/run` makes that one. A server never ends, and has its own tests.
    lines = [line for line in text.splitlines() if re.match("reflexion(?! serve|.* pull )", line)]
    assert lines
    for line in lines:
        done = cli(*shlex.split(line, comments=True)[1:])
        assert done.status in (0, 1), f"{line}: {done.err}{done.out}"
        if promised := line.partition("# prints: ")[2]:
            assert done.out == f"{promised}\n", line


@having("toml")
async def test_files(page, home, runtime, load):
    defaults = runtime.workspace.settings()
    for text in blocks(page, "toml"):
        if text.startswith("# reflexion.toml"):
            (home / "reflexion.toml").write_text(text)
            assert runtime.workspace.settings() != defaults
        else:
            (home / "example.toml").write_text(text)
            assert len(load("example.toml")) == 1


def test_the_python_examples(server, cli, home, capsys):
    server.script = Script("pear", "The answer must be in capitals.", "PEAR", "pull")
    (home / "reflexion.toml").write_text('model = "ollama:mock"')
    exec(blocks(CHECKOUT / "docs/tasks/open.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("True PEAR")
    with pytest.warns(match="words alone"):
        exec(blocks(CHECKOUT / "docs/jobs.md", "python")[0], {})
    assert capsys.readouterr().out == "building\n"
    (home / "door.py").write_text(blocks(CHECKOUT / "docs/tasks/game.md", "python")[0])
    (home / "door.toml").write_text('game = "door.Door"')
    assert cli("run", "door.toml", "--trust").status == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
