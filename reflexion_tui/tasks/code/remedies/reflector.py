"""A reflector for Python functions: it drafts code that the sandbox has checked, or else a rule in words."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Callable, Sequence
from typing import Literal

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.reflector import Reflector
from reflexion_tui.core.lesson import Scope, chosen_tag
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Trial
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.tasks.code.remedies.candidates import CANDIDATES
from reflexion_tui.tasks.code.remedies.conversions import Mismatch, conversion_lessons, rows_of
from reflexion_tui.tasks.code.remedies.first_lines import FailedFunction, first_line_lessons

_MOST_SEARCHES = 2  # of each kind, on one task
_SEARCH_TOKENS = 150 * CANDIDATES  # roughly

_Search = Literal["conversion", "first line"]


class _Unexplained:
    """The rows of this run's failures that no conversion has explained yet."""

    def __init__(self) -> None:
        self.by_tag: dict[Scope, list[Mismatch]] = defaultdict(list)


class PythonReflector(Reflector):
    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient, sandbox: Sandbox) -> None:
        super().__init__(task_spec, client)
        self._sandbox = sandbox
        self._searches: Counter[_Search] = Counter()

    async def draft(self, trials: Sequence[Trial]) -> str:
        return await self._conversion(trials) or await self._first_line(trials) or await super().draft(trials)

    async def _conversion(self, trials: Sequence[Trial]) -> str:
        rows = next(filter(None, map(rows_of, _unaided(trials))), [])
        if not rows or not self._may_search("conversion"):
            return ""
        tag = chosen_tag(self._progress.task)
        hints = self._client.run.shared(_Unexplained).by_tag[tag] if tag else []
        search = conversion_lessons(self._client, self._sandbox, rows, hints, self._begin("conversion"))
        if lesson := await self._first_sound(search, trials):
            hints.clear()
        else:
            hints[:0] = rows
        return lesson

    async def _first_line(self, trials: Sequence[Trial]) -> str:
        failed = next(filter(None, map(FailedFunction.of, _unaided(trials))), None)
        if not failed or not self._may_search("first line"):
            return ""
        search = first_line_lessons(self._client, self._sandbox, failed, self._begin("first line"))
        return await self._first_sound(search, trials)

    async def _first_sound(self, search: AsyncGenerator[str, None], trials: Sequence[Trial]) -> str:
        async with contextlib.aclosing(search) as lessons:
            async for lesson in lessons:
                if not self.flaw(lesson, trials):
                    return lesson
        return ""

    def _may_search(self, kind: _Search) -> bool:
        """A search may take at most half of the tokens that are left."""
        budget = self._client.run.settings.max_tokens
        affordable = not budget or budget - self._progress.tokens >= 2 * _SEARCH_TOKENS
        return affordable and self._searches[kind] < _MOST_SEARCHES

    def _begin(self, kind: _Search) -> int:
        """The number of the search's first candidate, so that a second search does not repeat the first."""
        self._searches[kind] += 1
        return (self._searches[kind] - 1) * CANDIDATES


def _unaided(trials: Sequence[Trial]) -> list[Trial]:
    """With a learned lesson, an attempt may have made half of the change already."""
    return [trial for trial in trials if not any(lesson.learned for lesson in trial.lessons)]
