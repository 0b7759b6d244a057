"""A loaded model, and the orders that it carries out. Only the child process imports this."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reflexion_tui.backends.embedded import loading
from reflexion_tui.backends.embedded.grammar import grammar_of
from reflexion_tui.backends.embedded.job import Job, Order, Send
from reflexion_tui.backends.embedded.native import Weights
from reflexion_tui.backends.embedded.prefixes import shared_length
from reflexion_tui.backends.embedded.sampler import Sampler
from reflexion_tui.backends.embedded.saved_prefixes import SavedPrefixes
from reflexion_tui.backends.embedded.scheduler import Scheduler
from reflexion_tui.backends.embedded.template import ChatTemplate, Turn
from reflexion_tui.core.errors import Fault, ModelFault


class Engine:
    def __init__(self, order: dict[str, Any], send: Send) -> None:
        loaded = loading.load(order)
        self._weights, self._send = loaded.weights, send
        self._chat = ChatFormat(loaded.weights)
        self._markers = self._chat.template.markers
        self._length = min(order["context"], loaded.weights.trained_context, loaded.context.cells)
        self._sampling = loading.sampling_of(loaded.weights) | order["sampling"]
        saved = SavedPrefixes(Path(order["prefixes"]), Path(order["path"]), loaded.context)
        self.scheduler = Scheduler(
            loaded.weights, loaded.context, saved, order["parallel"], order["speculate"]
        )
        self.facts = {
            "context": self._length,
            "can_think": self._chat.template.can_think,
            "markers": dataclasses.asdict(self._markers) if self._markers else None,
            "temperature": self._sampling.get("temperature"),
            "device": loaded.device,
            "details": loaded.details,
        }

    def carry_out(self, order: dict[str, Any]) -> None:
        if order["do"] == "cancel":
            self.scheduler.cancel(order["id"])
        elif order["do"] == "count":
            self._send({"id": order["id"], "tokens": len(self._chat.for_answer(order["messages"]))})
        else:
            try:
                self._generate(order)
            except Fault as fault:  # other requests go on
                refusal = {"refused": str(fault), "by_the_model": isinstance(fault, ModelFault)}
                self._send({"id": order["id"], **refusal})

    def _generate(self, request: dict[str, Any]) -> None:
        prompt = self._prompt(request, request["messages"])
        if len(prompt) >= self._length:
            self._send({"id": request["id"], "overflow": len(prompt)})
            return
        if self._markers and self._is_for_thought(request):
            # The answer comes in a request of its own, where it can be opened and constrained.
            self._send({"id": request["id"], "text": self._markers.opening})
            stop, grammar = [self._markers.closing.strip()], ""
        else:
            stop, grammar = request["stop"], grammar_of(request["constraint"])
        order = Order(
            request["id"],
            prompt,
            max_tokens=min(request["max_tokens"] or self._length, self._length - len(prompt)),
            stop=stop,
            likely=self._weights.tokenize(request["likely"]),
            lasting_length=0 if self._weights.rewinds else self._lasting_length(request, prompt),
            saved_length=self._saved_length(request, prompt),
            markers=self._markers.opening + self._markers.closing if self._markers else "",
        )
        sampling = self._sampling | dict(request["sampling"])
        sampler = Sampler(self._weights, request["temperature"], request["seed"], sampling, grammar)
        self.scheduler.submit(Job(order, self._weights, sampler, self._send))

    def _is_for_thought(self, request: dict[str, Any]) -> bool:
        return bool(request["thinking"] and self._chat.template.can_think)

    def _prompt(self, request: dict[str, Any], turns: list[dict[str, str]]) -> list[int]:
        if self._is_for_thought(request):
            return self._chat.for_thought(turns)
        return self._chat.for_answer(turns, request["prefill"], request["thought"])

    def _saved_length(self, request: dict[str, Any], prompt: list[int]) -> int:
        """That of the instructions alone. No request, example or lesson is written to the disk."""
        first, *_ = request["messages"]
        can_be_cut = self._weights.rewinds and not self._weights.window
        if not (request["saves_instructions"] and first["role"] == "system" and can_be_cut):
            return 0
        return shared_length(prompt, self._prompt(request, [first, {"role": "user", "content": "\u200b"}]))

    def _lasting_length(self, request: dict[str, Any], prompt: list[int]) -> int:
        """A retry adds its lessons to the end of the last message."""
        *earlier, last = request["messages"]
        longer = [*earlier, {**last, "content": f"{last['content']}\n\nMore."}]
        return shared_length(prompt, self._prompt(request, longer))


class ChatFormat:
    """A request's messages as tokens."""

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
