"""Knowing a task by its content, since an id such as a row's number can pass to another task."""

import hashlib
import json
from collections import defaultdict, deque
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from reflexion_tui.core.task import Task
from reflexion_tui.tasks.judges import JudgedTask

_NOT_CONTENT = {"id", "tags", "suite", "folder"}


class KnownTask(NamedTuple):
    id: str
    digest: str


def known_tasks(tasks: Iterable[Task]) -> tuple[KnownTask, ...]:
    return tuple(KnownTask(task.id, _digest(task)) for task in tasks)


def identified(
    tasks: Sequence[JudgedTask], known: Sequence[KnownTask], editable: Container[str] = ()
) -> list[JudgedTask]:
    """Each known task under the id that it had. No other task gets such an id, unless that is `editable`."""
    if not known:
        return list(tasks)
    present = known_tasks(tasks)
    in_place = set(present) & set(known)
    elsewhere: dict[str, deque[str]] = defaultdict(deque)
    for each in known:
        if each not in in_place:
            elsewhere[each.digest].append(each.id)
    recognised: dict[str, str] = {}  # from the id now to the id then
    for each in present:
        if each in in_place:
            recognised[each.id] = each.id
        elif elsewhere[each.digest]:
            recognised[each.id] = elsewhere[each.digest].popleft()
    taken = {each.id for each in known if each.id not in editable} | set(recognised.values())

    def id_of(task: JudgedTask) -> str:
        if task.id in recognised:
            return recognised[task.id]
        name = task.id
        while name in taken:
            name += " (new)"
        taken.add(name)
        return name

    return [task.but(id=id_of(task)) for task in tasks]


def _digest(task: Task) -> str:
    # Defaults are left out, so that a key added in a later release changes no digest.
    content = task.model_dump(exclude=_NOT_CONTENT, exclude_defaults=True)
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:16]
