"""A model's chat template, and what it shows about the model's reasoning."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reflexion_tui.core.errors import ModelFault
from reflexion_tui.core.thought import KNOWN_MARKERS, Markers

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


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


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
        on, off = (self._render([_ASKING], thinking=each) for each in (True, False))
        # Templates of models that never reason may still have a place for it, so markers alone prove nothing.
        self.can_think = bool(self.markers and (on != off or self._opens_thought(on) or self._answer_header))

    def for_answer(self, turns: Sequence[Turn]) -> str:
        """The prompt after which the model answers without reasoning."""
        text = self._render(self._without_header(turns), thinking=False)
        if self.markers and self._opens_thought(text):
            return text + self.markers.closing
        return text + self._answer_header

    def for_thought(self, turns: Sequence[Turn]) -> str:
        """The prompt that ends within an open thought."""
        assert self.markers
        text = self._render(turns, thinking=True)
        return text if self._opens_thought(text) else text + self.markers.opening

    def after_thought(self, turns: Sequence[Turn], thought: str) -> str:
        if not self.markers:
            return self.for_answer(turns)
        return self.for_thought(turns) + thought + self.markers.closing

    def _opens_thought(self, prompt: str) -> bool:
        return bool(self.markers and prompt.rstrip().endswith(self.markers.opening.strip()))

    def _without_header(self, turns: Sequence[Turn]) -> Sequence[Turn]:
        if _NO_HEADER not in self._source:
            return turns
        system, *rest = turns if turns[0]["role"] == "system" else [{"role": "system", "content": ""}, *turns]
        return [{**system, "content": system["content"] + _NO_HEADER}, *rest]

    def _markers_shown(self) -> Markers | None:
        """Most templates can write out an earlier turn's reasoning."""
        reasoned = _ANSWERING | dict.fromkeys(("reasoning_content", "reasoning", "thinking"), _THOUGHT)
        turn = self._after_question([_ASKING, reasoned], thinking=True)
        if not (found := re.search(f"(?s)(.*){_THOUGHT}(.*\\S.*){_ANSWER}", turn)):
            return None
        before, closing = found.groups()
        opening = before.removeprefix(
            os.path.commonprefix([before, self._after_question([_ASKING], thinking=True)])
        )
        if opening.strip():
            return Markers(opening, closing)
        # The prompt opens the thought itself, with its last tag.
        last_tag = re.search(r"<[^<>]+>\s*$", before)
        return Markers(last_tag[0], closing) if last_tag else None

    def _markers_mentioned(self) -> Markers | None:
        return next((each for each in KNOWN_MARKERS if each.opening.strip() in self._source), None)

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
            )
        except (TemplateError, TypeError) as error:
            if turns[0]["role"] != "system" or len(turns) == 1:
                raise ModelFault(f"the model's chat template refused the prompt: {error}") from None
            # Some templates have no system role.
            system, first, *rest = turns
            merged = {**first, "content": f"{system['content']}\n\n{first['content']}"}
            return self._render([merged, *rest], thinking)
