"""Messages to tokens, by the template in the GGUF."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from reflexion_tui.backends.embedded.native import Weights
from reflexion_tui.core.errors import ModelFault

_CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}<|im_start|>assistant\n{{ '' }}"
)


def _refuse(reason: str) -> NoReturn:
    raise TemplateError(reason)


class ChatFormat:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._start, end, self._needs_start = weights.edge_texts()
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        jinja.globals.update(
            bos_token=self._start,
            eos_token=end,
            raise_exception=_refuse,
            strftime_now=datetime.now().strftime,
        )
        source = re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", weights.template or _CHATML)
        try:
            self._template = jinja.from_string(source)
        except TemplateError as error:
            raise ModelFault(f"the model's chat template is broken: {error}") from None
        controls = [re.escape(text) for text in weights.control_texts() if len(text) > 1]
        self._controls = re.compile("|".join(controls) or "(?!)")
        opening = self._render([{"role": "user", "content": ""}]).rstrip()
        self.opens_thought = opening.endswith("<think>")
        self.thinks = self.opens_thought or ("enable_thinking" in source and not opening.endswith("</think>"))

    def tokens(self, messages: Sequence[dict[str, str]], prefill: str = "") -> list[int]:
        text = self._render([{**turn, "content": self._defuse(turn["content"])} for turn in messages])
        if self._needs_start and not text.startswith(self._start):
            text = self._start + text
        return self._weights.tokenize(text + self._defuse(prefill))

    def _defuse(self, text: str) -> str:
        """A zero-width space keeps a control token's spelling from becoming the token."""
        return self._controls.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

    def _render(self, messages: list[dict[str, str]]) -> str:
        try:
            return self._template.render(messages=messages, add_generation_prompt=True)
        except TemplateError as error:
            if messages[0]["role"] != "system":
                raise ModelFault(f"the model's chat template refused the prompt: {error}") from None
            # Some templates have no system role.
            system, first, *rest = messages
            return self._render([{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest])
