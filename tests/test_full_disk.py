"""Whenever the disk fills, a command's exit status says whether its change was made."""

import contextlib
import functools
import itertools
import shutil
import sqlite3
from pathlib import Path

import pytest
from fakes import Script

pytestmark = pytest.mark.slow

PEOPLE = "text,name,city\nAnn lives in Rome,Ann,Rome\nBo lives in Oslo,Bo,Oslo\nCy lives in Bern,Cy,Bern\n"
LEARN = ("learn", "--job", "j", "--input", "text", "--output", "name,city", "--max-seconds", 0)


@contextlib.contextmanager
def room_for(writes):
    """So many writes to the databases succeed, and no more."""
    count = itertools.count()

    class Filling(sqlite3.Connection):
        def execute(self, query, *values):
            if query.startswith(("INSERT", "UPDATE", "DELETE")) and next(count) >= writes:
                raise sqlite3.OperationalError("database or disk is full")
            return super().execute(query, *values)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=Filling))
        yield


@pytest.mark.parametrize(
    "words",
    [
        ("notebook", "add", "Be kind."),
        ("notebook", "mute", "Be brief."),
        ("notebook", "undo"),
        ("correct", "--job", "j", "--input", "Ann lives in Rome", "city: Roma"),
        (*LEARN, "more.csv"),
        ("jobs", "remove", "j"),
    ],
    ids=lambda words: " ".join(words[:2]),
)
def test_the_notebook_has_changed_just_if_the_command_succeeds(cli, home, tmp_path, words):
    Path("rows.csv").write_text(PEOPLE)
    Path("more.csv").write_text(f"{PEOPLE}Di lives in Lima,Di,Lima\n")
    cli(*LEARN, "rows.csv")
    cli("notebook", "add", "Be brief.")
    start, before = shutil.copytree(home, tmp_path / "start"), Path("notebook.md").read_text()
    statuses = set()
    for writes in range(12):
        shutil.copytree(start, home, dirs_exist_ok=True)
        with room_for(writes):
            statuses.add(status := cli(*words).status)
        assert (Path("notebook.md").read_text() != before) == (status == 0)
        assert status == 0 or Path("jobs/j.toml").exists()
    assert statuses == {0, 3}


def test_a_command_that_fails_after_a_change_says_that_the_change_stands(cli, server):
    Path("rows.csv").write_text("text,label\n" + "".join(f"row {n},{'ab'[n % 2]}\n" for n in range(30)))
    server.script = Script(500)
    done = cli("learn", "rows.csv", "--job", "j", "--model", "ollama:mock")
    assert (
        done.status == 3 and "until then is saved" in done.err and "row 7" in Path("notebook.md").read_text()
    )
