"""The small local model that turns text into vectors, so that like requests can be found."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self

from reflexion_tui.backends.cache import download_folder
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import ModelFault

if TYPE_CHECKING:
    from reflexion_tui.core.vectors import Vectors

NAME = "minilm"
DOWNLOAD_MB = 24
WORDS_ONLY = (
    f"Examples are being matched by their words alone. `reflexion models pull {NAME}` ({DOWNLOAD_MB} MB) "
    "matches them by meaning, which is more often right."
)
_REPO = "Xenova/all-MiniLM-L6-v2"
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_MOST_TOKENS = 254  # it was trained on no longer texts
_MOST_CHARACTERS = 4000


def is_ready() -> bool:
    return all((download_folder(_REPO) / name).exists() for name in (_WEIGHTS, _TOKENIZER))


async def pull(progress: Progress) -> None:
    from reflexion_tui.backends import hub  # slow to import

    for name in (_WEIGHTS, _TOKENIZER):
        await hub.fetch(_REPO, name, progress)


class MiniLM:
    name = NAME

    def __init__(self, folder: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the language model needs the cores
        options.log_severity_level = 3
        self._folder = folder
        # ONNX Runtime lets other threads run while it loads, so the examples are indexed meanwhile.
        self._session = ThreadPoolExecutor(1).submit(
            onnxruntime.InferenceSession, folder / _WEIGHTS, options, ["CPUExecutionProvider"]
        )
        with self._loading():
            tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        self.vector = functools.lru_cache(256)(self._vector)  # one request is compared with several indexes
        self._start, self._end = self._tokenizer.encode("").ids

    @classmethod
    def if_ready(cls) -> Self | None:
        return cls(download_folder(_REPO)) if is_ready() else None

    @contextlib.contextmanager
    def _loading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # neither library has a class for a damaged file
            advice = f"delete {self._folder} and pull it again"
            raise ModelFault(f"cannot load {NAME} ({error}); {advice}") from None

    def _vector(self, text: str) -> "Vectors":
        return _unit(self._states(self._tokens(text[:_MOST_CHARACTERS])[:_MOST_TOKENS]).mean(axis=0))

    def word_vectors(self, words: Sequence[str]) -> "Vectors":
        import numpy

        vectors = []
        for window in self._windows(words):
            states = self._states([token for word in window for token in word])
            # Without most of what the whole text shares, a vector says more about its own word.
            states = states - 0.7 * states.mean(axis=0)
            place = 1
            for word in window:
                vectors.append(_unit(states[place : place + len(word)].mean(axis=0)))
                place += len(word)
        return numpy.array(vectors)

    def _tokens(self, text: str) -> list[int]:
        well_formed = text.encode(errors="replace").decode()
        return list(self._tokenizer.encode(well_formed, add_special_tokens=False).ids)

    def _windows(self, words: Sequence[str]) -> list[list[list[int]]]:
        """The tokens of each word, in groups that the model can read at once."""
        windows: list[list[list[int]]] = []
        room = 0
        for word in words:
            tokens = self._tokens(word)[:16] or self._tokens("?")
            if len(tokens) > room:
                windows.append([])
                room = _MOST_TOKENS
            windows[-1].append(tokens)
            room -= len(tokens)
        return windows

    def _states(self, tokens: Sequence[int]) -> "Vectors":
        """One text at a time: in a batch, a quantised model's results depend on the other texts."""
        import numpy

        ids = numpy.array([[self._start, *tokens, self._end]], dtype=numpy.int64)
        feed = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "token_type_ids": numpy.zeros_like(ids),
        }
        with self._loading():
            session = self._session.result()
        states: Vectors = session.run(None, feed)[0][0]
        return states


def _unit(vector: "Vectors") -> "Vectors":
    return vector / (float(vector @ vector) ** 0.5 or 1.0)
