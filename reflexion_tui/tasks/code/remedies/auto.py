"""`auto` for a Python function. One that passed only after a failure is a worked example for its tag."""

from collections.abc import Callable, Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.auto import RESAMPLE, Auto
from reflexion_tui.core.example import Example, likeness, request_key
from reflexion_tui.core.lesson import chosen_tag
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.python_parsing import parse
from reflexion_tui.core.strategy import TrialInput
from reflexion_tui.core.trial import Trial
from reflexion_tui.sandbox.box import Sandbox
from reflexion_tui.tasks.code.remedies.reflector import PythonReflector

_MOST_EXAMPLES = 3  # for one task's scopes; the notebook must stay short enough to read
_LONGEST_EXAMPLE = 1500  # characters, which every prompt of the tag will have to read


class PythonAuto(Auto):
    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient, sandbox: Sandbox) -> None:
        super().__init__(task_spec, client)
        self.reflector = PythonReflector(task_spec, client, sandbox)
        self._worked: tuple[tuple[str, str], ...] = ()

    async def first(self) -> TrialInput:
        # Chosen once, so that an example that arrives later cannot prove a draft.
        self._worked = self._nearest_solution()
        return (await super().first()).but(worked=self._worked)

    async def reflect(self, trials: Sequence[Trial]) -> TrialInput:
        trial_input = await super().reflect(trials)
        if self.remedy == RESAMPLE:
            return trial_input  # without the worked example, which may be what misleads
        return trial_input.but(worked=self._worked)

    def settle(self, refuted: bool) -> None:
        super().settle(refuted)
        if not refuted:
            self._keep_solution()

    def _nearest_solution(self) -> tuple[tuple[str, str], ...]:
        """One request with its reply, or none. A task never sees its own solution."""
        statement = self.task_spec().statement
        others = [each for each in self._solutions() if request_key(each.inputs) != request_key([statement])]
        if not others:
            return ()
        example = max(others, key=lambda each: likeness(statement, each.text))
        return ((example.text, f"```python\n{example.outputs[0]}\n```"),)

    def _keep_solution(self) -> None:
        """A pass at once, or after mere slips, shows nothing that the model did not know."""
        *failures, last = self._observed
        statement, tag = self.task_spec().statement, chosen_tag(self.progress.task)
        is_verified = last.verdict.passed and not last.verdict.opinion
        if not (tag and is_verified) or all(map(self.is_malformed_reply, failures)):
            return
        solution = last.trajectory.answer
        has_room = len(self._solutions()) < _MOST_EXAMPLES and len(statement + solution) <= _LONGEST_EXAMPLE
        if has_room and self.run.memory.keep_solution(tag, statement, solution):
            self.progress.notify(f"The solution is kept as an example under {tag}.")

    def _solutions(self) -> list[Example]:
        return [each for each in self.run.memory.examples(self.progress.task) if parse(each.outputs[0])]
