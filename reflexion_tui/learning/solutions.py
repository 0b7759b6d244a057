"""A Python function that passed only after a failure, as a worked example for the other tasks of its tag."""

from collections.abc import Callable, Sequence

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.example import Example, likeness, request_key
from reflexion_tui.core.lesson import chosen_tag
from reflexion_tui.core.python import parse
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.caller import Caller
from reflexion_tui.learning.slips import is_slip

_MOST_EXAMPLES = 3  # for one task's scopes; the notebook must stay short enough to read
_LONGEST_EXAMPLE = 1500  # characters, which every prompt of the tag will have to read


class Solutions:
    def __init__(self, task_brief: Callable[[], Brief], caller: Caller) -> None:
        self._task_brief, self._examples, self._progress = task_brief, caller.run.examples, caller.progress

    def nearest(self) -> tuple[tuple[str, str], ...]:
        """One request with its reply, or none. A task never sees its own solution."""
        statement = self._task_brief().statement
        others = [each for each in self._known() if request_key(each.inputs) != request_key([statement])]
        if not others:
            return ()
        example = max(others, key=lambda each: likeness(statement, each.text))
        return ((example.text, f"```python\n{example.outputs[0]}\n```"),)

    def keep(self, trials: Sequence[Trial]) -> None:
        """A pass at once, or after mere slips, shows nothing that the model did not know."""
        *failures, last = trials
        brief, tag = self._task_brief(), chosen_tag(self._progress.task)
        is_verified = last.verdict.passed and not last.verdict.opinion
        if not (tag and is_verified and brief.language == "python"):
            return
        if all(is_slip(each, brief.statement) for each in failures) or len(self._known()) >= _MOST_EXAMPLES:
            return
        solution = last.trajectory.answer
        is_short = len(brief.statement + solution) <= _LONGEST_EXAMPLE
        if is_short and self._examples.keep(tag, brief.statement, solution):
            self._progress.notify(f"The solution is kept as an example under {tag}.")

    def _known(self) -> list[Example]:
        if self._task_brief().language != "python":
            return []
        return [each for each in self._examples.of(self._progress.task) if parse(each.outputs[0])]
