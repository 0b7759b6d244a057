"""A request's messages as tokens."""

import re
from collections.abc import Sequence

from reflexion_tui.backends.embedded.native import Weights
from reflexion_tui.backends.embedded.template import ChatTemplate, Turn


class ChatFormat:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._start, end, self._needs_start = weights.edge_texts()
        self.template = ChatTemplate(weights.template, self._start, end)
        controls = [re.escape(text) for text in weights.control_texts() if len(text) > 1]
        self._controls = re.compile("|".join(controls) or "(?!)")

    def for_answer(self, turns: Sequence[Turn], prefill: str = "", thought: str | None = None) -> list[int]:
        if thought is None:
            text = self.template.for_answer(self._defused(turns))
        else:
            text = self.template.after_thought(self._defused(turns), self._defuse(thought))
        return self._tokens(text + self._defuse(prefill))

    def for_thought(self, turns: Sequence[Turn]) -> list[int]:
        return self._tokens(self.template.for_thought(self._defused(turns)))

    def _tokens(self, text: str) -> list[int]:
        if self._needs_start and not text.startswith(self._start):
            text = self._start + text
        return self._weights.tokenize(text)

    def _defused(self, turns: Sequence[Turn]) -> list[Turn]:
        return [{**turn, "content": self._defuse(turn["content"])} for turn in turns]

    def _defuse(self, text: str) -> str:
        """A zero-width space keeps a control token's spelling from becoming the token."""
        return self._controls.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)
