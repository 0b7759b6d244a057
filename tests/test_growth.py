"""Ten times the lessons take about ten times the work. It is counted, since a clock would be unsteady."""

import pytest
from fakes import ScriptedModel

from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.recall.catalogue import Catalogue

NOTE = "  - From: t, trial 1\n"


@pytest.fixture
def versions(monkeypatch):
    """The size of each version of a notebook that is made."""
    sizes, make = [], Document.__init__

    def counting(self, content, *rest):
        sizes.append(len(content))
        make(self, content, *rest)

    monkeypatch.setattr(Document, "__init__", counting)
    return sizes


@pytest.mark.parametrize(
    ("item", "words", "left"),
    [
        ("- Rule {0}.\n" + NOTE, ("notebook", "tidy", "--apply"), 50),
        ("## Tag: t{0}\n\n" + ("- Rule {0}.\n" + NOTE) * 2, ("notebook", "tidy", "--apply"), 500),
        (
            "- Rule {0}.\n\n<!-- examples -->\n| input | answer |\n|-|-|\n| {0} | x |\n\n",
            ("jobs", "remove", "j"),
            0,
        ),
    ],
)
def test_many_lessons_are_removed_in_one_pass(cli, home, versions, item, words, left):
    cli("learn", "--job", "j", "--instruction", "Sort.")
    (path := home / "notebook.md").write_text("## Tag: j\n\n" + "".join(map(item.format, range(500))))
    size = path.stat().st_size
    assert cli(*words).status == 0 and sum(versions) < 4 * size
    assert path.read_text().count("Rule") == left and "| x |" not in path.read_text()


def test_many_lessons_are_muted_in_one_pass(versions):
    document = Document("".join(f"- Rule {number}.\n{NOTE}" for number in range(500)).encode())
    muted = edits.mute_all(document, document.lessons[::2])
    assert [lesson.muted for lesson in muted.lessons] == [True, False] * 250 and len(versions) == 2


async def test_a_trial_scores_no_more_lessons_as_its_tag_fills(play, home, monkeypatch):
    scored, relevance = [], Catalogue.relevance

    def counting(self, task, places):
        scored.append(len(places))
        return relevance(self, task, places)

    monkeypatch.setattr(Catalogue, "relevance", counting)
    for size in (300, 3000):
        lessons = "".join(f"- Rule about w{number}x.\n{NOTE}" for number in range(size))
        (home / "notebook.md").write_text(f"## Tag: all\n\n{lessons}")
        await play(ScriptedModel("no"), 'prompt = "Which rule?"\nanswer = "yes"\ntags = "all"', max_trials=1)
    assert scored[0] == scored[1]
