"""A streamed reply, sorted into reasoning and answer, and ended where it should end."""

import re
from collections.abc import Sequence

from reflexion_tui.core.model import Chunk

_OPEN, _CLOSE = "<think>", "</think>"
_LOOP_LENGTH, _LOOP_REPEATS = 120, 5


class Reply:
    def __init__(self, prefill: str, stop: Sequence[str]) -> None:
        self._prefill, self._stop = prefill, stop
        self._raw = self._marked_thinking = ""
        self.text = self.thinking = ""
        self.stopped = False

    def add(self, chunk: Chunk) -> list[Chunk]:
        """Returns what is new to show."""
        piece = chunk.text.encode(errors="replace").decode()  # JSON can carry half a character
        if chunk.thinking:
            self._marked_thinking += piece
        else:
            self._raw += piece
        thinking, text = self._split()
        # Some templates ignore a prefill, and the model starts afresh.
        first_line = self._prefill.partition("\n")[0].strip()
        afresh = first_line in text or (self._prefill[-1:] != "[" and re.match(r"[A-Z]|def ", text))
        if text and not (thinking or afresh):
            text = self._prefill + text
        cuts = [place for stop in self._stop if (place := text.find(stop, _first_word(text))) > 0]
        self.stopped = bool(cuts)
        text = text[: min(cuts, default=len(text))]
        news = [Chunk(thinking[len(self.thinking) :], thinking=True), Chunk(text[len(self.text) :])]
        self.thinking, self.text = thinking, text
        return [each for each in news if each.text]

    @property
    def loops(self) -> bool:
        return len(self.text) > _LOOP_LENGTH and self.text.count(self.text[-_LOOP_LENGTH:]) >= _LOOP_REPEATS

    def _split(self) -> tuple[str, str]:
        start = self._raw.lstrip()
        # Some templates open the thought themselves, so only the closing tag arrives.
        if closing := re.search(_CLOSE if start.startswith(_OPEN) else rf"{_CLOSE}(?![\"'`])", start):
            return self._marked_thinking + start[: closing.start()].removeprefix(_OPEN), start[
                closing.end() :
            ].lstrip()
        if start.startswith(_OPEN):
            return self._marked_thinking + start.removeprefix(_OPEN), ""
        return self._marked_thinking, "" if _OPEN.startswith(start) else self._raw


def _first_word(text: str) -> int:
    return len(text) - len(text.lstrip())
