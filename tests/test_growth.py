"""Ten times the lessons take about ten times the work. It is counted, since a clock would be unsteady."""

import pytest
from fakes import ScriptedModel
from markdown_it import MarkdownIt

from reflexion_tui import search
from reflexion_tui.memory.notebook import edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.recall.catalogue import Catalogue
from reflexion_tui.memory.recall.word_index import WordIndex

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


@pytest.mark.parametrize("tags", ["", 'tags = "all"\n'])
async def test_a_task_reads_and_indexes_no_other_tasks_lessons(play, home, monkeypatch, tags):
    others = (f"## Task: t{n}\n\n- Rule {n}.\n  - From: t{n}, trial 1\n\n" for n in range(200))
    (home / "notebook.md").write_text(
        "## Tag: all\n\n" + "".join(f"- Old {n}.\n" for n in range(200)) + "".join(others)
    )
    parsed, indexed = [], []
    parse, add = MarkdownIt.parse, WordIndex.add
    monkeypatch.setattr(MarkdownIt, "parse", lambda parser, text: parsed.append(text) or parse(parser, text))
    monkeypatch.setattr(WordIndex, "add", lambda index, text: indexed.append(text) or add(index, text))

    def model(prompt):
        if "A failed attempt" in prompt:
            return f"Next time, take way {len(parsed)}."
        return "Answer: x" if "take way" in prompt else "Answer: y"

    tasks = tags + "".join(f'[[task]]\nprompt = "Say {n}."\nanswer = "x"\n' for n in range(3))
    assert (await play(ScriptedModel(model), tasks, strategy="reflexion")).summary.solved == 3
    assert len(parsed) > 1 and max(map(len, parsed[1:])) < 400 and len(indexed) < 2 * 420


def test_the_growing_index_scores_as_the_library_does():
    texts = [
        "round the total",
        "an empty list gives none",
        "",
        "sort the list, the list of totals",
        "gone list",
    ]
    index = WordIndex()
    for text in texts:
        index.add(text)
    index.drop(4)
    wanted = search.Index(texts[:4]).scores("an empty total list", as_shares=True)
    assert list(index.shares("an empty total list", [3, 0, 2, 1])) == pytest.approx(
        [wanted[place] for place in (3, 0, 2, 1)]
    )
