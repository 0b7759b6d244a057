"""Whether the notebook is paying: how first tries have gone, and what each lesson has done."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from textual.content import Content

from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.store.runs import FirstTry
from reflexion_tui.tasks.judges import JudgedTask
from reflexion_tui.tasks.repo.evaluator import RepoTask
from reflexion_tui.tui.drawing import lines, plain
from reflexion_tui.tui.lessons import what_it_did

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 12  # marks
_MOST_LESSONS = 200


def tags_of(task: JudgedTask) -> list[Scope]:
    """A repository's name is a tag of its tasks."""
    names = [*task.tags, task.root.name or "repo"] if isinstance(task, RepoTask) else task.tags
    return list(dict.fromkeys(Scope("tag", name) for name in names))


def by_tag(tries: Iterable[FirstTry], tasks: Mapping[str, JudgedTask]) -> dict[Scope, list[FirstTry]]:
    """Tasks with no tag stand together, under the scope that is everywhere."""
    tags = {name: tags_of(task) or [Scope()] for name, task in tasks.items()}
    found = defaultdict(list)
    for first_try in tries:
        for tag in tags[first_try.task]:
            found[tag].append(first_try)
    return found


def over_time(passes: Sequence[bool]) -> str:
    """Oldest first: a mark for each, or when there are many, a bar for the share in each stretch."""
    if len(passes) <= _WIDTH:
        marks = ["✓" if passed else "✗" for passed in passes]
    else:
        edges = [len(passes) * number // _WIDTH for number in range(_WIDTH + 1)]
        shares = [sum(passes[start:end]) / (end - start) for start, end in itertools.pairwise(edges)]
        marks = [_BARS[round(share * (len(_BARS) - 1))] for share in shares]
    return f"{''.join(marks)} {sum(passes)} of {len(passes)}"


def first_tries(tries: Mapping[Scope, Sequence[FirstTry]]) -> Content:
    parts = []
    for tag, own in tries.items():
        marks = over_time([each.passed for each in own])
        parts.append(plain(f"{tag.name or 'no tag'} ", "bold") + plain(marks))
        aided = [each.passed for each in own if each.had_notebook]
        alone = [each.passed for each in own if not each.had_notebook]
        shares = [
            f"{sum(passes)}/{len(passes)} {label}"
            for label, passes in (("with the notebook", aided), ("without it", alone))
            if passes
        ]
        parts.append(plain(f"  {', '.join(shares)}", "dim"))
    return lines(parts) if parts else plain("No task has had a first try yet.", "dim")


def in_full(
    tries: Mapping[Scope, Sequence[FirstTry]], lessons: Sequence[Lesson], evidence: Mapping[str, Evidence]
) -> Content:
    parts = [plain("Passes at the first try, oldest first", "bold"), first_tries(tries)]
    used = sorted((each for each in lessons if each.id in evidence), key=lambda each: -evidence[each.id].uses)
    if used:
        parts.append(plain("\nWhat each lesson has done", "bold"))
    for lesson in used[:_MOST_LESSONS]:
        parts += [plain(lesson.text), plain(f"  {lesson.scope} · {what_it_did(evidence[lesson.id])}", "dim")]
    caution = (
        "\nA pass is no proof: the task may be easy, or be the one that taught the lesson. In the notebook, "
        "w measures a lesson by running tasks with and without it. c compares with blind retry."
    )
    return lines([*parts, plain(caution)])
