from collections.abc import Sequence

from reflexion_tui.agent.client import ModelClient
from reflexion_tui.agent.strategies.auto import Auto
from reflexion_tui.core.errors import Fault
from reflexion_tui.core.evaluator import Evaluator, Services
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import counted
from reflexion_tui.core.trial import Check, Trajectory, Verdict
from reflexion_tui.tasks.code import own_tests
from reflexion_tui.tasks.code.dialect import Dialect, verdict_of
from reflexion_tui.tasks.code.other_language import OtherLanguage
from reflexion_tui.tasks.code.python import Python
from reflexion_tui.tasks.code.remedies.auto import PythonAuto
from reflexion_tui.tasks.code.task import PYTHON, CodeTask
from reflexion_tui.tasks.evaluator_context import EvaluatorContext

SELF_WRITTEN = "self-written tests"
_END_OF_BLOCK = "\n```\n\n"


class CodeEvaluator(Evaluator):
    task: CodeTask

    def __init__(self, task: CodeTask, context: EvaluatorContext) -> None:
        self.task, self._context = task, context
        python = task.language in PYTHON
        self._dialect: Dialect = (
            Python(task, context.sandbox)
            if python
            else OtherLanguage(task, context.sandbox, context.settings)
        )
        # Only then is it safe to stop a reply at the end of its first block, which could be an example.
        self._function_comes_first = bool(self._dialect.opening)
        self._tests: Sequence[str] = task.tests
        self._hidden = task.hidden_tests
        self._results: list[list[Check]] = []

    def auto(self, client: ModelClient) -> Auto:
        """This kind's version of the strategy."""
        if isinstance(self._dialect, Python):
            return PythonAuto(self.prompt_spec, client, self._context.sandbox)
        return Auto(self.prompt_spec, client)

    async def prepare(self, services: Services) -> None:
        task, wanted = self.task, self._context.settings.signal
        self._results, self._function_comes_first = [], bool(self._dialect.opening)
        if wanted == "tests" and (
            task.tests or task.command or task.evaluator or task.rubric or task.operator
        ):
            return
        self._hidden, self.stand_in = (*task.tests, *task.hidden_tests), True
        self._tests = await own_tests.examples(task, self._dialect) if wanted == "examples" else []
        self.signal = "the prompt's examples" if self._tests else SELF_WRITTEN
        if not self._tests:
            self._tests = await own_tests.self_written(task, self._dialect, self._context, services)
        if not self._tests and not self._hidden:
            raise Fault(f"{task.id} has no tests, and the model wrote no usable one; add some")

    def prompt_spec(self) -> PromptSpec:
        dialect, prompt = self._dialect, self.task.prompt.strip()
        named = "" if dialect.entry_point in prompt else f"\nName it {dialect.entry_point}."
        return PromptSpec(
            instructions=f"You write {dialect.name} code. Reply with one code block and nothing else.",
            statement=f"Complete this function:\n{prompt}" if dialect.opening else prompt + named,
            prefill=f"```{dialect.name}\n{dialect.opening}".rstrip(),
            closing=_END_OF_BLOCK if self._function_comes_first else "",
            rule_opening="The function must",
        )

    def extract(self, reply: str) -> str:
        rest = reply.removeprefix(self.prompt_spec().prefill)
        if rest[:1].strip() or rest == reply:
            # The model has started afresh, and its first word may have been joined to our opening.
            self._function_comes_first, reply = False, rest
        return self._dialect.extract(reply)

    async def evaluate(self, trajectory: Trajectory, services: Services) -> Verdict:
        if not self._tests:
            return Verdict.of(not self.stand_in, "The model wrote no usable test." * self.stand_in)
        checks = await self._dialect.check(trajectory.answer, self._tests)
        if self.signal == SELF_WRITTEN:
            self._results.append(checks)
        if doubted := own_tests.doubted(self._results):
            services.notify(
                f"Discounted {counted(len(doubted), 'self-written test')} that the candidates agree against"
            )
            checks = [check for place, check in enumerate(checks) if place not in doubted]
        return verdict_of(checks, self._context.settings.diagnose)

    async def grade(self, trajectory: Trajectory) -> Verdict | None:
        if not self._hidden:
            return None
        return verdict_of(await self._dialect.check(trajectory.answer, self._hidden))
