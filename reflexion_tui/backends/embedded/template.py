"""A model's chat template, and what it shows about the model's reasoning."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reflexion_tui.core.errors import ModelFault
from reflexion_tui.core.model import KNOWN_MARKERS, Markers

Turn = dict[str, str]

_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n{{ '' }}"
)
# With this in the system message, SmolLM3's template leaves out a long header that holds today's date.
_NO_HEADER = "/system_override"
# A made-up conversation, to see what the template puts around each part.
_QUESTION, _THOUGHT, _ANSWER = "QUESTION-TEXT", "THOUGHT-TEXT", "ANSWER-TEXT"
_ASKING = {"role": "user", "content": _QUESTION}
_ANSWERING = {"role": "assistant", "content": _ANSWER}
_SYSTEM = "SYSTEM-TEXT"
# Apriel reasons in plain words until this heading.
_IN_WORDS = Markers("Here are my reasoning steps:\n", "\n[BEGIN FINAL RESPONSE]\n")


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


def _with_system(turns: Sequence[Turn], before: str = "", after: str = "") -> list[Turn]:
    system, *rest = turns if turns[0]["role"] == "system" else [{"role": "system", "content": ""}, *turns]
    return [{**system, "content": before + system["content"] + after}, *rest]


class ChatTemplate:
    def __init__(self, source: str, start_text: str = "", end_text: str = "") -> None:
        self._source = source or _CHATML
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.globals.update(
            bos_token=start_text,
            eos_token=end_text,
            raise_exception=_refuse,
            strftime_now=datetime.now().strftime,
        )
        # A `generation` block only marks text for training.
        plain = re.sub(r"({%-?\s*)generation\b", r"\1if true", self._source)
        try:
            self._template = jinja.from_string(re.sub(r"({%-?\s*)endgeneration\b", r"\1endif", plain))
        except TemplateError as error:
            raise ModelFault(f"the model's chat template is broken: {error}") from None
        self.markers = self._markers_shown() or self._markers_mentioned()
        self._answer_header = self._header_of_answers()
        self._how_to_think = self._instruction_to_think()

    @property
    def can_think(self) -> bool:
        """Few templates show whether their model reasons, so a place for a thought is enough."""
        return self.markers is not None

    def for_answer(self, turns: Sequence[Turn]) -> str:
        """The prompt after which the model answers without reasoning."""
        text = self._render(self._without_header(turns), thinking=False)
        if self.markers and self._opens_thought(text):
            return text + self.markers.closing
        return text + self._answer_header

    def for_thought(self, turns: Sequence[Turn]) -> str:
        """The prompt that ends within an open thought."""
        return self._opened(_with_system(turns, before=self._how_to_think) if self._how_to_think else turns)

    def after_thought(self, turns: Sequence[Turn], thought: str) -> str:
        if not self.markers:
            return self.for_answer(turns)
        return self._opened(turns) + thought + self.markers.closing

    def _opened(self, turns: Sequence[Turn]) -> str:
        assert self.markers
        text = self._render(turns, thinking=True)
        # A template whose switch we do not know may have closed an empty thought.
        unclosed = text.rstrip().removesuffix(self.markers.closing.strip())
        if self._opens_thought(text):
            return text
        return unclosed if self._opens_thought(unclosed) else text + self.markers.opening

    def _opens_thought(self, prompt: str) -> bool:
        return bool(self.markers and prompt.rstrip().endswith(self.markers.opening.strip()))

    def _without_header(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        return _with_system(turns, after=_NO_HEADER) if _NO_HEADER in self._source else turns

    def _instruction_to_think(self) -> str:
        """Some templates ask for reasoning only in a default system prompt, which ours would replace."""
        turns = _with_system([_ASKING], before=_SYSTEM)
        on, off = (self._render(turns, thinking=each) for each in (True, False))
        if not self.markers or on != off:  # a switch is enough
            return ""
        before, _, after = on.partition(_SYSTEM)
        default = self._render([_ASKING], thinking=True).removeprefix(before).removesuffix(after)
        asks = self.markers.opening.strip() in default and _QUESTION not in default
        return f"{default}\n\n" if asks else ""

    def _markers_shown(self) -> Markers | None:
        """Most templates can write out an earlier turn's reasoning."""
        reasoned = _ANSWERING | dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
        turn = self._after_question([_ASKING, reasoned], thinking=True)
        if not (found := re.search(f"(?s)(.*){_THOUGHT}(.*\\S.*){_ANSWER}", turn)):
            return None
        before, closing = found.groups()
        prompt = self._after_question([_ASKING], thinking=True)
        shared = os.path.commonprefix([before, prompt])
        # Either the turn or the prompt goes on to open the thought, or both do, with their last tags.
        last_tags = reversed(re.findall(r"(?s)(?=(<.*>\s*)\Z)", before))
        for opening in (before.removeprefix(shared), prompt.removeprefix(shared), *last_tags):
            if opening.strip() not in closing and closing.strip() not in opening:
                return Markers(opening, closing)
        return None

    def _markers_mentioned(self) -> Markers | None:
        for markers in (*KNOWN_MARKERS, _IN_WORDS):
            if markers.opening.strip() in self._source or markers.closing.strip() in self._source:
                return markers
        return None

    def _header_of_answers(self) -> str:
        """What earlier answers begin with, beyond the usual prompt: for gpt-oss, the name of a channel."""
        if not self.markers:
            return ""
        prompt = self._after_question([_ASKING], thinking=False)
        earlier = self._after_question(
            [_ASKING, _ANSWERING, {"role": "user", "content": "?"}], thinking=False
        )
        before, found, _ = earlier.partition(_ANSWER)
        header = before.removeprefix(prompt) if found and before.startswith(prompt) else ""
        return header if header.strip() else ""

    def _after_question(self, turns: Sequence[Turn], thinking: bool) -> str:
        try:
            return self._render(turns, thinking).partition(_QUESTION)[2]
        except ModelFault:
            return ""

    def _render(self, turns: Sequence[Turn], thinking: bool) -> str:
        try:
            return self._template.render(
                messages=turns,
                add_generation_prompt=turns[-1]["role"] != "assistant",
                enable_thinking=thinking,
                thinking=thinking,
                thinking_budget=-1 if thinking else 0,
            )
        except (TemplateError, TypeError) as error:
            if turns[0]["role"] != "system" or len(turns) == 1:
                raise ModelFault(f"the model's chat template refused the prompt: {error}") from None
            # Some templates have no system role.
            system, first, *rest = turns
            merged = {**first, "content": f"{system['content']}\n\n{first['content']}"}
            return self._render([merged, *rest], thinking)
