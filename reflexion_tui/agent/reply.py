"""A streamed reply, sorted into reasoning and answer, and ended where it should end."""

import re
from collections.abc import Sequence

from reflexion_tui.core.model import COMMON_TAGS, KNOWN_MARKERS, Chunk, Markers
from reflexion_tui.core.text import without_start_of

_LOOP_LENGTH, _LOOP_REPEATS, _LOOP_WINDOW = 120, 5, 16_000
# A reply is sorted again whenever it has grown by this share, so the work stays in proportion to its length.
_GROWTH = 1 / 256


class Reply:
    def __init__(self, prefill: str, stop: Sequence[str], own_markers: Markers | None = None) -> None:
        self._prefill, self._stop = prefill, stop
        self._markers = (own_markers, *KNOWN_MARKERS) if own_markers else KNOWN_MARKERS
        self._raw = self._marked_thinking = ""
        self._unsorted: list[Chunk] = []
        self._unsorted_length = 0
        self._is_whole = False
        self.text = self.thinking = ""
        self.stopped = False

    def add(self, chunk: Chunk) -> list[Chunk]:
        """Returns what is new to show. Call `end` after the last chunk."""
        self._unsorted.append(chunk)
        self._unsorted_length += len(chunk.text)
        is_due = self._unsorted_length >= (len(self._raw) + len(self._marked_thinking)) * _GROWTH
        return self.settle() if is_due else []

    def settle(self) -> list[Chunk]:
        """Bring `text` and `thinking` up to date, and return what is new in them."""
        self._marked_thinking += _joined([each for each in self._unsorted if each.thinking])
        self._raw += _joined([each for each in self._unsorted if not each.thinking])
        self._unsorted, self._unsorted_length = [], 0
        inline_thinking, text = self._split()
        thinking = self._marked_thinking + inline_thinking
        prefill = self._prefill if text and not (thinking or self._starts_afresh(text)) else ""
        text = prefill + text
        first_word = len(text) - len(text.lstrip())
        # A stop that lies wholly within the prefill is ours, and ends nothing.
        places = (text.find(stop, max(first_word, len(prefill) - len(stop) + 1)) for stop in self._stop)
        cuts = [place for place in places if place > 0]
        self.stopped = bool(cuts)
        text = text[: min(cuts, default=len(text))]
        news = [Chunk(thinking[len(self.thinking) :], thinking=True), Chunk(text[len(self.text) :])]
        self.thinking, self.text = thinking, text
        return [each for each in news if each.text]

    def end(self) -> list[Chunk]:
        self._is_whole = True
        return self.settle()

    @property
    def loops(self) -> bool:
        recent = self.text[-_LOOP_WINDOW:]
        return len(recent) > _LOOP_LENGTH and recent.count(recent[-_LOOP_LENGTH:]) >= _LOOP_REPEATS

    def _starts_afresh(self, text: str) -> bool:
        """Some templates ignore a prefill."""
        first_line = self._prefill.partition("\n")[0].strip()
        awaits_code = self._prefill.endswith(("[", '"', "=", "\n```python\n"))
        if awaits_code:
            return first_line in text
        # After an opening with code in it, a later fence is only a second block.
        repeats = (
            text.lstrip().startswith(first_line) if "\n" in self._prefill.strip() else first_line in text
        )
        return repeats or bool(re.match(r"[A-Z]|def ", text))

    def _split(self) -> tuple[str, str]:
        """The reasoning that is marked within the text, and the answer."""
        start = self._raw.lstrip()
        for markers in (*self._markers, *COMMON_TAGS):
            opening, closing = markers.opening.strip(), markers.closing.strip()
            if start.startswith(opening):
                thought, closed, answer = start.removeprefix(opening).partition(closing)
                return thought if closed else without_start_of(closing, thought), answer.lstrip()
        # Some templates open the thought themselves, so only its end arrives. A quoted one ends nothing.
        for markers in self._markers:
            closing = markers.closing.strip()
            if closing in start and (found := re.search(rf"{re.escape(closing)}(?![\"'`])", start)):
                return start[: found.start()], start[found.end() :].lstrip()
        may_open = any(markers.opening.startswith(start) for markers in (*self._markers, *COMMON_TAGS))
        return "", "" if not start or (may_open and not self._is_whole) else self._raw


def _joined(chunks: list[Chunk]) -> str:
    # JSON can carry half a character.
    return "".join(each.text for each in chunks).encode(errors="replace").decode()
