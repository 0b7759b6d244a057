"""The reflector: the model, asked to put a failure into words."""

from collections.abc import Callable, Sequence

from reflexion_tui.agent.client import ModelClient, Sampling
from reflexion_tui.agent.prompts import Prompt
from reflexion_tui.core.model import Message
from reflexion_tui.core.prompt_spec import PromptSpec
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trial import Trial
from reflexion_tui.memory.failures import telling_failure
from reflexion_tui.memory.leaks import leaks
from reflexion_tui.memory.rules import as_rule, is_repeat, is_vague

_INSTRUCTIONS = "You study a failed attempt and say briefly how to do better."
_REDRAFT_TEMPERATURE = 0.8
_DRAFTS = 2  # rules asked for in turn, until one is worth a trial


def lessons_tried(trials: Sequence[Trial]) -> list[str]:
    return list(dict.fromkeys(lesson.text for trial in trials for lesson in trial.lessons))


class Reflector:
    def __init__(self, task_spec: Callable[[], PromptSpec], client: ModelClient) -> None:
        self._task_spec, self._client, self._progress = task_spec, client, client.progress

    def subject(self, trials: Sequence[Trial]) -> Trial:
        """The failure that a rule is to be about."""
        return telling_failure(trials, self._task_spec().statement)

    async def draft(self, trials: Sequence[Trial]) -> str:
        """A lesson for the last failure, or nothing. A kind of task may have a better way to find one."""
        return await self.rule(trials, _DRAFTS)

    async def rule(self, trials: Sequence[Trial], drafts: int) -> str:
        """One sentence for the notebook about a failure, or nothing if every draft has a flaw."""
        failure, tried = self.subject(trials), lessons_tried(trials)
        opening = self._task_spec().rule_opening
        spec = PromptSpec(_INSTRUCTIONS, "", prefill=opening, closing="\n", max_tokens=60)
        for number in range(drafts):
            prompt = self._prompt("reflector", failure, failure.verdict.feedback, tried[-3:], opening)
            temperature = (
                _REDRAFT_TEMPERATURE if number or tried else self._client.first_temperature("reflector")
            )
            sampling = Sampling(temperature, self._progress.seed("rule", number))
            draft = as_rule(await self._client.call("reflector", prompt, spec, sampling), opening)
            if not draft:
                self._progress.notify("The reflector wrote no whole rule.")
                continue
            if not (flaw := "vague" if is_vague(draft) else self.flaw(draft, trials)):
                return draft
            self._progress.notify(f"Set a draft aside as {flaw}: {draft}")
        return ""

    async def reflection(self, trial: Trial, feedback: str) -> str:
        """Free-form, as in the paper."""
        sampling = Sampling(self._client.first_temperature("reflector"), self._progress.seed("free"))
        spec = PromptSpec(_INSTRUCTIONS, "", stop=("```",), max_tokens=120)
        prompt = self._prompt("reflection", trial, feedback)
        return one_line(await self._client.call("reflector", prompt, spec, sampling))

    async def critique(self, conversation: Prompt) -> str:
        sampling = Sampling(_REDRAFT_TEMPERATURE, self._progress.seed("critique"))
        spec = PromptSpec("", "", stop=("```",), max_tokens=120)
        return (await self._client.call("reflector", conversation, spec, sampling)).strip()

    def flaw(self, draft: str, trials: Sequence[Trial]) -> str:
        """Why a draft, whoever wrote it, is not worth a trial; empty if it is."""
        tried = lessons_tried(trials)
        if is_repeat(draft, tried):
            return "a repeat"
        if leaks(draft, tried, trials):
            return "giving away the tests"
        if self._client.run.drafts.has_failed(self._progress.task, draft):
            return "one that has failed before"
        return "a lesson that was deleted or muted" if self._client.run.memory.refuses(draft) else ""

    def _prompt(
        self, template: str, trial: Trial, feedback: str, tried: Sequence[str] = (), opening: str = ""
    ) -> Prompt:
        # The actor's instructions would keep the task cached, but the rules come out worse under them.
        parts = {
            "lessons": tried,
            "attempt": shorten(trial.trajectory.transcript, 2400),
            "feedback": feedback,
            "statement": self._task_spec().statement,
        }
        return Prompt(
            parts,
            lambda parts: [
                Message("system", _INSTRUCTIONS),
                Message("user", self._client.run.templates.render(template, opening=opening, **parts)),
            ],
        )
