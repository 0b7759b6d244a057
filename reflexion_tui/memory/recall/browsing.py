"""Lessons in the order, and with the words, that the operator asks for."""

from collections.abc import Mapping, Sequence

from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.lesson import Lesson
from reflexion_tui.core.wording import normalise


def browse(
    lessons: Sequence[Lesson], evidence: Mapping[str, Evidence], search: str, by_evidence: bool
) -> list[Lesson]:
    words, nothing = normalise(search).split(), Evidence()

    def matches(lesson: Lesson) -> bool:
        text = normalise(" ".join([lesson.text, str(lesson.scope), *lesson.notes]))
        return all(word in text for word in words)

    found = list(filter(matches, lessons) if words else lessons)
    return (
        sorted(found, key=lambda each: evidence.get(each.id, nothing).worth, reverse=True)
        if by_evidence
        else found
    )
