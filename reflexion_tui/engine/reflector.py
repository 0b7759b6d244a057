"""The reflector turns a failure into words."""

import re
from collections.abc import Callable, Sequence

from rapidfuzz import fuzz

from reflexion_tui.core.harness import Brief, Harness
from reflexion_tui.core.lesson import normalise
from reflexion_tui.core.model import Message
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.core.trajectory import Trial
from reflexion_tui.engine.caller import Caller, Sampling
from reflexion_tui.engine.prompts import Prompt, Templates
from reflexion_tui.search import terms

_INSTRUCTIONS = "You study a failed attempt and say briefly how to do better."
_LONGEST_RULE = 300
_REDRAFT_TEMPERATURE = 0.8
_EMPTY_WORDS = """
    accurate all answer appropriately attempt better bug careful carefully case check code correct correctly
    double edge ensure error every fail fix given handle harder implement input issue logic make mistake next
    output pass problem properly right rule sure task test time try valid work write written wrong
"""


class Reflector:
    def __init__(self, harness: Harness, caller: Caller, templates: Templates) -> None:
        self._harness, self._caller, self._templates = harness, caller, templates

    async def rule(
        self, failure: Trial, tried: Sequence[str], refused: Callable[[str], bool], drafts: int
    ) -> str:
        """One sentence for the notebook, or nothing if every draft is vague, a repeat or refused."""
        opening = self._harness.brief().rule_opening
        brief = Brief(_INSTRUCTIONS, "", opening=opening, closing="\n", max_tokens=60)
        for draft in range(drafts):
            prompt = self._prompt("reflector", failure, failure.verdict.feedback, tried[-3:], opening)
            temperature = (
                _REDRAFT_TEMPERATURE if draft or tried else self._caller.first_temperature("reflector")
            )
            sampling = Sampling(temperature, self._caller.seed("rule", draft))
            text = as_rule(await self._caller.call("reflector", prompt, brief, sampling), opening)
            fault = "vague" if is_vague(text) else "a repeat" if is_repeat(text, tried) else ""
            if not (fault := fault or ("a lesson that was deleted or muted" if refused(text) else "")):
                return text
            self._caller.notify(f"Set a draft aside as {fault}: {text}")
        return ""

    async def reflection(self, trial: Trial, feedback: str) -> str:
        """Free-form, as in the paper."""
        sampling = Sampling(self._caller.first_temperature("reflector"), self._caller.seed("free"))
        brief = Brief(_INSTRUCTIONS, "", stop=("```",), max_tokens=120)
        return one_line(
            await self._caller.call("reflector", self._prompt("reflection", trial, feedback), brief, sampling)
        )

    async def critique(self, conversation: Prompt) -> str:
        sampling = Sampling(_REDRAFT_TEMPERATURE, self._caller.seed("critique"))
        brief = Brief("", "", stop=("```",), max_tokens=120)
        return (await self._caller.call("reflector", conversation, brief, sampling)).strip()

    def _prompt(
        self, template: str, trial: Trial, feedback: str, tried: Sequence[str] = (), opening: str = ""
    ) -> Prompt:
        # The actor's instructions would keep the task cached, but the rules come out worse under them.
        parts = {
            "lessons": tried,
            "attempt": shorten(trial.trajectory.transcript, 2400),
            "feedback": feedback,
            "statement": self._harness.brief().statement,
        }
        return Prompt(
            parts,
            lambda parts: [
                Message("system", _INSTRUCTIONS),
                Message("user", self._templates.render(template, opening=opening, **parts)),
            ],
        )


def as_rule(reply: str, opening: str) -> str:
    """The one sentence that states the rule, without a label, a bullet or quotes around it."""
    prose = re.sub(r"(?s)```.*?(```|$)", "", reply)
    lines = [line for line in prose.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    lines.sort(key=lambda line: (opening.lower() not in line.lower(), line.rstrip().endswith(":")))
    line = re.sub(
        r"(?i)^([-*+>]\s+|\d+[.)]\s+)*(\**(rule|lesson)\W*:\**\s*)?", "", one_line(lines[0] if lines else "")
    )
    line = re.sub(r"(?i)\s*\(pinned\)|~~", "", line)
    if quoted := re.search(rf'"({re.escape(opening)}.*)"\.?$|^\*\*(.*)\*\*$', line):
        line = quoted[1] or quoted[2]
    sentences = re.split(r"(?<=[.!?])\s+(?=[A-Z])", line)
    first = next((place for place, each in enumerate(sentences) if opening.lower() in each.lower()), None)
    return shorten(line if first is None else sentences[first], _LONGEST_RULE).strip()


def is_vague(text: str, beyond: str = "") -> bool:
    """Whether it says nothing, or nothing that `beyond` does not."""
    return not set(terms(text)) - set(terms(f"{_EMPTY_WORDS} {beyond}"))


def is_repeat(text: str, earlier: Sequence[str]) -> bool:
    return any(
        terms(text) == terms(other) and fuzz.ratio(normalise(text), normalise(other)) > 80
        for other in earlier
    )
