"""How the first trial of each task went. It is the one that the notebook can spare."""

from typing import NamedTuple

from reflexion_tui.store.database import Database


class FirstTry(NamedTuple):
    task: str
    passed: bool
    had_notebook: bool  # a lesson or an example was in its prompt


def first_tries(database: Database, run: int) -> list[FirstTry]:
    """In the order of their verdicts. A trial that ended in an error is left out."""
    helped = dict(
        database.rows(
            "SELECT task, json_array_length(json, '$.lessons') OR json_array_length(json, '$.examples')"
            " OR json_extract(json, '$.worked_examples')"
            " FROM events WHERE run = ? AND kind = 'trial_started' AND json_extract(json, '$.trial') = 1",
            run,
        )
    )
    verdicts = database.rows(
        "SELECT task, json_extract(json, '$.status') FROM events"
        " WHERE run = ? AND kind = 'verdict' AND json_extract(json, '$.trial') = 1 ORDER BY id",
        run,
    )
    graded = database.rows(
        "SELECT task FROM events"
        " WHERE run = ? AND kind = 'task_finished' AND json_extract(json, '$.hidden_passed') = 0",
        run,
    )
    refuted = {task for [task] in graded}
    return [
        FirstTry(task, status == "pass" and task not in refuted, bool(helped.get(task)))
        for task, status in verdicts
        if status != "error"
    ]
