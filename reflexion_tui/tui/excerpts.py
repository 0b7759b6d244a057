"""The part of a long text that tells it from others like it, for a list that has no room for the whole."""

import functools

from reflexion_tui.core.text import one_line, shorten

_LONGEST_READ = 4000  # characters


@functools.lru_cache(2**15)
def telling_part(text: str, others: tuple[str, ...], length: int) -> str:
    """The stretch with most words that the others lack, or the opening if that has half as many."""
    words = one_line(shorten(text, _LONGEST_READ)).split()
    if len(whole := " ".join(words)) <= length or not others:
        return shorten(whole, length)
    theirs = {word for other in others for word in shorten(other, _LONGEST_READ).split()}
    worth = [word not in theirs for word in words]
    stretches, end, size, total = [], 0, 0, 0  # for each first word: the worth of what fits from there
    for start in range(len(words)):
        while end < len(words) and (end == start or size + len(words[end]) <= length - 2):
            size, total, end = size + len(words[end]) + 1, total + worth[end], end + 1
        stretches.append((total, start, end))
        size, total = size - len(words[start]) - 1, total - worth[start]
    best = max(stretches, key=lambda stretch: stretch[0])
    if stretches[0][0] * 2 >= best[0]:
        best = stretches[0]
    _, start, end = best
    return shorten("…" * (start > 0) + " ".join(words[start:end]) + "…" * (end < len(words)), length)
