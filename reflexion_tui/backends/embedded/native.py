"""A llama.cpp model and context, through the low-level API. Only the child process imports this."""

import ctypes
import functools
import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp as llama
import numpy as np
from numpy.typing import NDArray

from reflexion_tui.backends.embedded.cores import ThreadCount
from reflexion_tui.core.errors import ModelFault

_LOG_ERROR_LEVELS = (3, 4)
_GPU, _INTEGRATED_GPU = 1, 2  # of ggml's kinds of device
_BYTES_COME_WITHIN = 2048  # tokens of a vocabulary's start
_complaints: deque[str] = deque(maxlen=3)
# llama.cpp tells the size of a context's memory only in its log, and through C++.
_MEMORY_SIZE = re.compile(rb"^(llama_\w+):(?:.*,)? size = *([\d.]+) MiB")
_logged_bytes: Counter[bytes] = Counter()


def _log(level: int, text: bytes, _: object) -> None:
    if size := _MEMORY_SIZE.match(text):
        _logged_bytes[size[1]] += int(float(size[2]) * 2**20)
    if level in _LOG_ERROR_LEVELS and (b"error" in text or b"failed" in text):
        _complaints.append(text.decode(errors="replace").strip())


_log_callback = llama.llama_log_callback(_log)


def start() -> None:
    llama.llama_log_set(_log_callback, None)
    llama.llama_backend_init()


def _complaint() -> str:
    return _complaints[0] if _complaints else "no reason given"


class OutOfMemory(ModelFault):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"there is no memory for {what} ({_complaint()}); close other programs, lower engine.context, "
            "or choose a smaller model"
        )


class Gpu(NamedTuple):
    name: str
    free_bytes: int
    shares_memory: bool = False  # its memory is the machine's own


def gpus() -> list[Gpu]:
    """Those that this build can use. llama.cpp leaves an integrated one alone where there is a card."""
    ggml = ctypes.CDLL(llama.llama_cpp._lib._name)  # the bindings lack these functions
    ggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    ggml.ggml_backend_dev_description.restype = ctypes.c_char_p
    by_kind: dict[int, list[Gpu]] = defaultdict(list)
    for number in range(ggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(ggml.ggml_backend_dev_get(ctypes.c_size_t(number)))
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        ggml.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        name = ggml.ggml_backend_dev_description(device).decode(errors="replace")
        kind = ggml.ggml_backend_dev_type(device)
        by_kind[kind].append(Gpu(name, free.value, kind == _INTEGRATED_GPU or name.startswith("Apple")))
    return by_kind[_GPU] or by_kind[_INTEGRATED_GPU]


def quantise(source: str, target: str, quantisation: str) -> None:
    params = llama.llama_model_quantize_default_params()
    params.ftype = getattr(llama, f"LLAMA_FTYPE_MOSTLY_{quantisation}")
    if llama.llama_model_quantize(source.encode(), target.encode(), ctypes.byref(params)):
        raise ModelFault(f"quantising failed: {_complaint()}")


class Weights:
    def __init__(
        self, path: str, gpu_layers: int, vocabulary_only: bool = False, simulated: bool = False
    ) -> None:
        _complaints.clear()
        params = llama.llama_model_default_params()
        params.n_gpu_layers = gpu_layers
        params.vocab_only = vocabulary_only
        params.no_alloc = simulated  # it and its contexts are laid out, but take no memory
        # The CPU kernels repack the weights, so mapping the file as well would hold them twice.
        params.load_mode = llama.LLAMA_LOAD_MODE_NONE
        self.model = llama.llama_model_load_from_file(path.encode(), params)
        if not self.model:
            if any("alloc" in complaint for complaint in _complaints):
                raise OutOfMemory(path)
            if "unknown" in _complaint():
                raise ModelFault(
                    f"{path} is too new for this llama.cpp ({_complaint()}); use it through Ollama"
                )
            raise ModelFault(f"cannot load {path} ({_complaint()}); if it is cut short, download it again")
        self.vocabulary = llama.llama_model_get_vocab(self.model)
        self.vocabulary_size: int = llama.llama_vocab_n_tokens(self.vocabulary)
        self.end_token: int = llama.llama_vocab_eos(self.vocabulary)
        self.layers: int = llama.llama_model_n_layer(self.model)
        self.trained_context: int = llama.llama_model_n_ctx_train(self.model)
        self.window: int = llama.llama_model_n_swa(self.model)  # 0 unless some layers see only so many tokens
        # A recurrent state cannot be cut back to an earlier token.
        self.rewinds = not (
            llama.llama_model_is_recurrent(self.model) or llama.llama_model_is_hybrid(self.model)
        )
        self.template: str = (llama.llama_model_chat_template(self.model, None) or b"").decode()

    def _metadata(self, key: str) -> str:
        buffer = ctypes.create_string_buffer(256)
        llama.llama_model_meta_val_str(self.model, key.encode(), buffer, len(buffer))
        return buffer.value.decode(errors="replace")

    def number(self, key: str) -> float | None:
        try:
            return float(self._metadata(key))
        except ValueError:
            return None

    def free(self) -> None:
        llama.llama_model_free(self.model)

    def tokenize(self, text: str, special: bool = True) -> list[int]:
        data = text.encode(errors="replace")
        tokens = (llama.llama_token * (len(data) + 2))()
        length = llama.llama_tokenize(self.vocabulary, data, len(data), tokens, len(tokens), False, special)
        return list(tokens[:length])

    def spell(self, text: bytes) -> list[int]:
        """Tokens for exactly this text; none if it splits a character, or the tokenizer adds a space."""
        tokens = self.tokenize(text.decode(errors="ignore"), special=False)
        return tokens if b"".join(map(self.piece, tokens)) == text else []

    @functools.cached_property
    def byte_tokens(self) -> dict[int, bytes]:
        """The tokens that are one byte each; none unless they can spell any ASCII text."""
        pieces = {token: self.piece(token) for token in range(min(self.vocabulary_size, _BYTES_COME_WITHIN))}
        tokens = {piece: token for token, piece in pieces.items() if len(piece) == 1}
        is_whole = all(bytes([byte]) in tokens for byte in b"\n" + bytes(range(32, 127)))
        return {token: piece for piece, token in tokens.items()} if is_whole and self.end_token >= 0 else {}

    def piece(self, token: int, special: bool = False) -> bytes:
        buffer = ctypes.create_string_buffer(256)
        length = llama.llama_token_to_piece(self.vocabulary, token, buffer, len(buffer), 0, special)
        return buffer.raw[: max(length, 0)]

    def ends_reply(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self.vocabulary, token))

    def control_texts(self) -> list[str]:
        tokens = range(self.vocabulary_size)
        return [self.text(token) for token in tokens if llama.llama_vocab_is_control(self.vocabulary, token)]

    def edge_texts(self) -> tuple[str, str, bool]:
        """The start and end tokens, and whether a prompt must begin with the first."""
        start, end = llama.llama_vocab_bos(self.vocabulary), self.end_token
        return self.text(start), self.text(end), bool(llama.llama_vocab_get_add_bos(self.vocabulary))

    def text(self, token: int) -> str:
        return self.piece(token, special=True).decode(errors="replace") if token >= 0 else ""


class BatchToken(NamedTuple):
    sequence: int
    position: int
    token: int
    is_sampled_from: bool


class Context:
    """One pool of KV cells that all sequences share, so that copying a prefix copies no data."""

    def __init__(
        self, weights: Weights, cells: int, sequences: int, batch_size: int, threads: int | None
    ) -> None:
        params = llama.llama_context_default_params()
        params.n_ctx = cells
        params.n_seq_max = sequences
        params.kv_unified = True
        params.n_batch = params.n_ubatch = batch_size
        self.threads = ThreadCount(threads)
        params.n_threads = params.n_threads_batch = self.threads.most
        _logged_bytes.clear()
        self.handle = llama.llama_init_from_model(weights.model, params)
        if not self.handle:
            raise OutOfMemory(f"a context of {cells} tokens")
        self.cache_bytes = _logged_bytes.pop(b"llama_kv_cache", 0)
        self.state_bytes = _logged_bytes.total()  # recurrent layers keep a state for each sequence
        self._memory = llama.llama_get_memory(self.handle)
        self._batch: Any = llama.llama_batch_init(batch_size, 0, 1)
        self._vocabulary_size = weights.vocabulary_size
        self.cells, self.sequences, self.batch_size = cells, sequences, batch_size

    def free(self) -> None:
        llama.llama_batch_free(self._batch)
        llama.llama_free(self.handle)

    def decode(self, rows: Sequence[BatchToken]) -> None:
        batch = self._batch
        batch.n_tokens = len(rows)
        for row, (sequence, position, token, sampled) in enumerate(rows):
            batch.token[row], batch.pos[row], batch.logits[row] = token, position, sampled
            batch.n_seq_id[row] = 1
            batch.seq_id[row][0] = sequence
        threads = self.threads.current()
        llama.llama_set_n_threads(self.handle, threads, threads)
        if status := llama.llama_decode(self.handle, batch):
            raise ModelFault(f"llama.cpp could not decode (status {status}: {_complaint()})")

    def logits(self, row: int) -> NDArray[np.float32]:
        return np.ctypeslib.as_array(llama.llama_get_logits_ith(self.handle, row), (self._vocabulary_size,))

    def first_position(self, sequence: int) -> int:
        """The earliest that every layer still holds; -1 if the sequence is empty."""
        return int(llama.llama_memory_seq_pos_min(self._memory, sequence))

    def cut(self, sequence: int, length: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, length, -1)

    def save(self, sequence: int, path: Path, tokens: Sequence[int]) -> bool:
        array = (llama.llama_token * len(tokens))(*tokens)
        return bool(llama.llama_state_seq_save_file(self.handle, bytes(path), sequence, array, len(tokens)))

    def load(self, sequence: int, path: Path, most_tokens: int) -> list[int]:
        """The tokens that the sequence now holds; none if there is no room for them."""
        array, count = (llama.llama_token * most_tokens)(), ctypes.c_size_t()
        size = llama.llama_state_seq_load_file(
            self.handle, bytes(path), sequence, array, most_tokens, ctypes.byref(count)
        )
        return list(array[: count.value]) if size else []

    def copy(self, source: int, target: int, length: int) -> None:
        llama.llama_memory_seq_cp(self._memory, source, target, 0, length)
