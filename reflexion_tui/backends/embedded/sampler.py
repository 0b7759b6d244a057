"""Choosing a reply's tokens, freely or within a grammar. Only the child process imports this."""

import ctypes
from collections.abc import Mapping
from typing import Any

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from reflexion_tui.backends.embedded.native import Context, Weights
from reflexion_tui.core.errors import Fault

_DEFAULTS = {"top_k": 40, "top_p": 0.95, "min_p": 0.0, "repeat_penalty": 1.0, "presence_penalty": 0.0}
_PENALISED_TOKENS = 64
_FIRST_CANDIDATES = 256
_MOST_FORCED_BYTES = 128  # at one time
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])  # llama_token_data


class Sampler:
    def __init__(
        self, weights: Weights, temperature: float, seed: int, options: Mapping[str, float], grammar: str = ""
    ) -> None:
        self._weights, self._grammar = weights, None
        if grammar:
            text = grammar.encode(errors="replace")
            self._grammar = llama.llama_sampler_init_grammar(weights.vocabulary, text, b"root")
            if not self._grammar:
                raise Fault("llama.cpp cannot enforce the reply's constraint; simplify its schema")
        self._chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
        for step in self._steps(temperature, seed, {**_DEFAULTS, **options}):
            llama.llama_sampler_chain_add(self._chain, step)

    def _steps(self, temperature: float, seed: int, options: Mapping[str, float]) -> list[Any]:
        if temperature == 0:
            return [llama.llama_sampler_init_greedy()]
        return [
            llama.llama_sampler_init_top_k(int(options["top_k"])),
            llama.llama_sampler_init_penalties(
                self._weights.vocabulary_size,
                _PENALISED_TOKENS,
                options["repeat_penalty"],
                options.get("frequency_penalty", 0.0),
                options["presence_penalty"],
            ),
            llama.llama_sampler_init_top_p(options["top_p"], 1),
            llama.llama_sampler_init_min_p(options["min_p"], 1),
            llama.llama_sampler_init_temp(temperature),
            llama.llama_sampler_init_dist(seed),
        ]

    def sample(self, context: Context, row: int) -> int:
        if not self._grammar:
            return int(llama.llama_sampler_sample(self._chain, context.handle, row))
        logits = context.logits(row)
        tokens = self._likeliest_allowed(logits)
        candidates = _Candidates(tokens, logits[tokens])
        token = candidates.chosen_by(self._chain)
        self.accept(token)
        return token

    def _likeliest_allowed(self, logits: NDArray[np.float32]) -> NDArray[np.intp]:
        """The best are tried first, since checking every token can take longer than the model does."""
        count = _FIRST_CANDIDATES
        while True:
            count = min(count, len(logits))
            tokens = np.argpartition(logits, -count)[-count:]
            allowed = tokens[_Candidates(tokens).allowed_by(self._grammar)]
            if len(allowed):
                return allowed
            if count == len(logits):
                raise Fault("the model has no token with which to fit the reply's constraint; loosen it")
            count *= 8

    def accept(self, token: int) -> None:
        llama.llama_sampler_accept(self._grammar, token)
        llama.llama_sampler_accept(self._chain, token)

    def forced(self) -> tuple[bytes, bool]:
        """The text that the grammar leaves no choice about from here, and whether it ends the reply."""
        byte_tokens = self._weights.byte_tokens if self._grammar else {}
        if not byte_tokens:
            return b"", False
        end = self._weights.end_token
        probes, text = np.array([*byte_tokens, end]), b""
        ahead = self._grammar
        try:
            while len(text) < _MOST_FORCED_BYTES:
                allowed = probes[_Candidates(probes).allowed_by(ahead)].tolist()
                if len(allowed) != 1 or allowed == [end]:
                    return text, allowed == [end]
                if ahead is self._grammar:
                    ahead = llama.llama_sampler_clone(self._grammar)
                llama.llama_sampler_accept(ahead, allowed[0])
                text += byte_tokens[allowed[0]]
            return text, False
        finally:
            if ahead is not self._grammar:
                llama.llama_sampler_free(ahead)

    def free(self) -> None:
        for sampler in filter(None, (self._chain, self._grammar)):
            llama.llama_sampler_free(sampler)


class _Candidates:
    """Some tokens, in the form that llama.cpp's samplers work on."""

    def __init__(self, tokens: NDArray[Any], logits: NDArray[np.float32] | float = 0) -> None:
        self._rows = np.zeros(len(tokens), _CANDIDATE)
        self._rows["id"], self._rows["logit"] = tokens, logits
        first_row = self._rows.ctypes.data_as(ctypes.POINTER(llama.llama_token_data))
        self._array = llama.llama_token_data_array(first_row, len(tokens), -1, False)

    def allowed_by(self, grammar: Any) -> NDArray[np.bool_]:
        llama.llama_sampler_apply(grammar, ctypes.byref(self._array))
        allowed: NDArray[np.bool_] = np.isfinite(self._rows["logit"])
        return allowed

    def chosen_by(self, chain: Any) -> int:
        llama.llama_sampler_apply(chain, ctypes.byref(self._array))
        return int(self._array.data[self._array.selected].id)
