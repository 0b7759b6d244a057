"""One model's drafts for one task: a conversion that the sandbox has checked, or else a rule in words."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence

from reflexion_tui.core.brief import Brief
from reflexion_tui.core.lesson import Scope, chosen_tag
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.caller import Caller
from reflexion_tui.learning.conversions import CANDIDATES, ConversionSearch, Row, rows_of
from reflexion_tui.learning.reflector import Reflector

_DRAFTS = 2  # rules in words, asked for in turn until one is worth a trial
_MOST_SEARCHES = 2  # on one task
_SEARCH_TOKENS = 150 * CANDIDATES  # roughly


class _Unexplained:
    """The rows of this run's failures that no conversion has explained yet."""

    def __init__(self) -> None:
        self.by_tag: dict[Scope, list[Row]] = defaultdict(list)


class Drafter:
    def __init__(self, task_brief: Callable[[], Brief], caller: Caller) -> None:
        self._task_brief, self._caller = task_brief, caller
        self.reflector = Reflector(task_brief, caller)
        self._searches = 0

    async def draft(self, trials: Sequence[Trial]) -> str:
        return await self._conversion(trials) or await self.reflector.rule(trials, _DRAFTS)

    async def _conversion(self, trials: Sequence[Trial]) -> str:
        # With a lesson, a result may be half converted already.
        plain = (rows_of(trial) for trial in trials if not any(lesson.learned for lesson in trial.lessons))
        rows = next(filter(None, plain), [])
        if not rows or not self._may_search():
            return ""
        tag = chosen_tag(self._caller.progress.task)
        hints = self._caller.run.shared(_Unexplained).by_tag[tag] if tag else []
        search = ConversionSearch(self._caller).lessons(rows, hints, self._searches * CANDIDATES)
        self._searches += 1
        async with contextlib.aclosing(search) as lessons:
            async for lesson in lessons:
                if not self.reflector.flaw(lesson, trials):
                    hints.clear()
                    return lesson
        hints[:0] = rows
        return ""

    def _may_search(self) -> bool:
        """A search may take at most half of the tokens that are left."""
        budget = self._caller.run.settings.max_tokens
        affordable = not budget or budget - self._caller.progress.tokens >= 2 * _SEARCH_TOKENS
        return affordable and self._task_brief().language == "python" and self._searches < _MOST_SEARCHES
