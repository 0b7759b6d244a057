"""A llama.cpp model and context, through the low-level API. Only the child process imports this."""

import ctypes
import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import llama_cpp as llama

from reflexion_tui.backends.embedded.cores import ThreadCount
from reflexion_tui.core.errors import ModelFault

_LOG_ERROR_LEVELS = (3, 4)
_complaints: deque[str] = deque(maxlen=3)


def _log(level: int, text: bytes, _: object) -> None:
    if level in _LOG_ERROR_LEVELS and (b"error" in text or b"failed" in text):
        _complaints.append(text.decode(errors="replace").strip())


_log_callback = llama.llama_log_callback(_log)


def start() -> None:
    llama.llama_log_set(_log_callback, None)
    llama.llama_backend_init()


def _complaint() -> str:
    return _complaints[0] if _complaints else "no reason given"


def has_gpu() -> bool:
    return bool(llama.llama_supports_gpu_offload())


def quantise(source: str, target: str, quantisation: str) -> None:
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{quantisation}")
    if llama.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(params)):
        raise ModelFault(f"quantising failed: {_complaint()}")


class Weights:
    def __init__(self, path: str, gpu_layers: int, vocabulary_only: bool = False) -> None:
        _complaints.clear()
        params = llama.llama_model_default_params()
        params.n_gpu_layers = gpu_layers
        params.vocab_only = vocabulary_only
        # The CPU kernels repack the weights, so mapping the file as well would hold them twice.
        params.load_mode = llama.LLAMA_LOAD_MODE_NONE
        self.model = llama.llama_model_load_from_file(path.encode(), params)
        if not self.model:
            raise ModelFault(f"cannot load {path} ({_complaint()})")
        self.vocabulary = llama.llama_model_get_vocab(self.model)
        self.layers: int = llama.llama_model_n_layer(self.model)
        self.trained_context: int = llama.llama_model_n_ctx_train(self.model)
        # A recurrent state cannot be cut back to an earlier token.
        self.rewinds = not (
            llama.llama_model_is_recurrent(self.model) or llama.llama_model_is_hybrid(self.model)
        )
        self.template: str = (llama.llama_model_chat_template(self.model, None) or b"").decode()

    def free(self) -> None:
        llama.llama_model_free(self.model)

    def tokenize(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (len(data) + 2))()
        length = llama.llama_tokenize(self.vocabulary, data, len(data), tokens, len(tokens), False, True)
        return list(tokens[:length])

    def piece(self, token: int, special: bool = False) -> bytes:
        buffer = ctypes.create_string_buffer(256)
        length = llama.llama_token_to_piece(self.vocabulary, token, buffer, len(buffer), 0, special)
        return buffer.raw[: max(length, 0)]

    def ends_reply(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self.vocabulary, token))

    def control_texts(self) -> list[str]:
        tokens = range(llama.llama_vocab_n_tokens(self.vocabulary))
        return [self._text(token) for token in tokens if llama.llama_vocab_is_control(self.vocabulary, token)]

    def edge_texts(self) -> tuple[str, str, bool]:
        """The start and end tokens, and whether a prompt must begin with the first."""
        start, end = llama.llama_vocab_bos(self.vocabulary), llama.llama_vocab_eos(self.vocabulary)
        return self._text(start), self._text(end), bool(llama.llama_vocab_get_add_bos(self.vocabulary))

    def _text(self, token: int) -> str:
        return self.piece(token, special=True).decode(errors="replace") if token >= 0 else ""


class Sampler:
    def __init__(self, weights: Weights, temperature: float, seed: int, grammar: str) -> None:
        self._grammar = None
        if grammar:
            self._grammar = llama.llama_sampler_init_grammar(weights.vocabulary, grammar.encode(), b"root")
        if temperature > 0:
            steps = [
                llama.llama_sampler_init_top_k(40),
                llama.llama_sampler_init_top_p(0.95, 1),
                llama.llama_sampler_init_temp(temperature),
                llama.llama_sampler_init_dist(seed),
            ]
        else:
            steps = [llama.llama_sampler_init_greedy()]
        self._free = _chain(steps)
        self._held = _chain([self._grammar, llama.llama_sampler_clone(self._free)]) if self._grammar else None

    def sample(self, context: Any, row: int) -> int:
        token = int(llama.llama_sampler_sample(self._free, context, row))
        if not self._held:
            return token
        # Filtering the whole vocabulary costs a third of a decode, so the free choice is checked first.
        choice = llama.llama_token_data(token, 0, 0)
        alone = llama.llama_token_data_array(ctypes.pointer(choice), 1, -1, False)
        llama.llama_sampler_apply(self._grammar, ctypes.byref(alone))
        if math.isinf(choice.logit):
            return int(llama.llama_sampler_sample(self._held, context, row))
        llama.llama_sampler_accept(self._held, token)
        return token

    def free(self) -> None:
        for chain in filter(None, (self._free, self._held)):
            llama.llama_sampler_free(chain)


def _chain(steps: Sequence[Any]) -> Any:
    chain = llama.llama_sampler_chain_init(llama.llama_sampler_chain_default_params())
    for step in steps:
        llama.llama_sampler_chain_add(chain, step)
    return chain


class Context:
    """One pool of KV cells that all sequences share, so that copying a prefix copies no data."""

    def __init__(
        self, weights: Weights, cells: int, sequences: int, batch_size: int, threads: int | None
    ) -> None:
        params = llama.llama_context_default_params()
        params.n_ctx = cells
        params.n_seq_max = sequences
        params.kv_unified = True
        params.n_batch = batch_size
        params.n_ubatch = min(batch_size, 512)
        self.threads = ThreadCount(threads)
        params.n_threads = params.n_threads_batch = self.threads.most
        self._context = llama.llama_init_from_model(weights.model, params)
        if not self._context:
            raise ModelFault(f"no memory for a context of {cells} tokens ({_complaint()})")
        self._memory = llama.llama_get_memory(self._context)
        self._batch: Any = llama.llama_batch_init(batch_size, 0, 1)
        self.cells, self.sequences, self.batch_size = cells, sequences, batch_size

    def decode(self, rows: Sequence[tuple[int, int, int, bool]]) -> None:
        """Each row is a sequence, a position, a token, and whether it will be sampled from."""
        batch = self._batch
        batch.n_tokens = len(rows)
        for row, (sequence, position, token, sampled) in enumerate(rows):
            batch.token[row], batch.pos[row], batch.logits[row] = token, position, sampled
            batch.n_seq_id[row] = 1
            batch.seq_id[row][0] = sequence
        threads = self.threads.current()
        llama.llama_set_n_threads(self._context, threads, threads)
        if status := llama.llama_decode(self._context, batch):
            raise ModelFault(f"llama.cpp could not decode (status {status}: {_complaint()})")

    def sample(self, sampler: Sampler, row: int) -> int:
        return sampler.sample(self._context, row)

    def cut(self, sequence: int, length: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, length, -1)

    def copy(self, source: int, target: int, length: int) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, 0, length)
