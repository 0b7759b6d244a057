"""A reflector for Python functions: it drafts code that the sandbox has checked, or else a rule in words."""

from collections import Counter
from collections.abc import Callable, Sequence

from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.reflector import Reflector
from reflexion_tui.core.lesson import Scope, chosen_tag
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.trial import Trial
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.tasks.code.remedies.candidates import Search
from reflexion_tui.tasks.code.remedies.conversions import Mismatch, conversion_search, rows_of
from reflexion_tui.tasks.code.remedies.first_lines import FailedFunction, first_line_search

_MOST_SEARCHES = 2  # of each kind, on one task
_CANDIDATES = 8  # in one search
_SEARCH_TOKENS = 150 * _CANDIDATES  # roughly
_TEMPERATURE = 1.0


class _Unexplained(dict[Scope, list[Mismatch]]):
    """By tag, the rows of this run's failures that no conversion has explained yet."""


class PythonReflector(Reflector):
    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient, sandbox: Sandbox) -> None:
        super().__init__(task_spec, client)
        self._sandbox = sandbox
        self._searches: Counter[str] = Counter()

    async def draft(self, trials: Sequence[Trial]) -> str:
        return await self._conversion(trials) or await self._first_line(trials) or await super().draft(trials)

    async def _conversion(self, trials: Sequence[Trial]) -> str:
        rows = next(filter(None, map(rows_of, _unaided(trials))), [])
        tag = chosen_tag(self._progress.task)
        hints = self._client.run.shared(_Unexplained).setdefault(tag, []) if tag else []
        if not rows or not self._may_run(search := conversion_search(rows, hints)):
            return ""
        if lesson := await self._first_sound(search, trials):
            hints.clear()
        else:
            hints[:0] = rows
        return lesson

    async def _first_line(self, trials: Sequence[Trial]) -> str:
        failed = next(filter(None, map(FailedFunction.of, _unaided(trials))), None)
        if not failed or not self._may_run(search := first_line_search(failed)):
            return ""
        return await self._first_sound(search, trials)

    async def _first_sound(self, search: Search, trials: Sequence[Trial]) -> str:
        first = self._searches[search.kind] * _CANDIDATES  # so that a second search does not repeat the first
        self._searches[search.kind] += 1
        tried = set()
        for number in range(first, first + _CANDIDATES):
            temperature = 0.0 if number < search.likeliest else _TEMPERATURE
            sampling = Sampling(temperature, self._progress.seed(search.kind, number))
            lesson, code = search.read(await self._client.ask("reflector", search.request(number), sampling))
            if not lesson or lesson in tried:
                continue
            tried.add(lesson)
            passes = await self._sandbox.passes(code, search.entry_point, search.assertions)
            if passes and not self.flaw(lesson, trials):
                return lesson
        return ""

    def _may_run(self, search: Search) -> bool:
        """A search may take at most half of the tokens that are left."""
        budget = self._client.run.settings.max_tokens
        affordable = not budget or budget - self._progress.tokens >= 2 * _SEARCH_TOKENS
        return affordable and self._searches[search.kind] < _MOST_SEARCHES


def _unaided(trials: Sequence[Trial]) -> list[Trial]:
    """With a learned lesson, an attempt may have made half of the change already."""
    return [trial for trial in trials if not any(lesson.learned for lesson in trial.lessons)]
