"""Tests in JavaScript, Rust and C++: refusing those that could not fail, and readying the others."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reflexion_tui.tasks.code.other_reply import PRINTS, defined_names
from reflexion_tui.tasks.syntax import JAVASCRIPT, Piece, Syntax, masked, top_level, words

_CHECK = re.compile(
    r"(?i)assert|\b(?:throw|panic|unreachable|unwrap|expect|abort|terminate|exit|reject|return\s++-?[1-9])"
)
# An assertion that a passing test reaches, unlike `assert.fail()` and `assert(false)`.
_CLAIM = re.compile(r"\bassert(?:\.(?!fail\b)\w++){0,2}\s*+\((?!\s*+(?:false|0)\s*+[,)])")
_COMPARES = re.compile(r"[=!]=|\s[<>]=?\s|^!|\bObject\.is\b|\bmatches!")
_KEEPS_RESULT = re.compile(r"(?<![=!<>])=(?![=>])|\+\+|\.push\b")
_CONTROL = re.compile(r"(?:if|else|for|while|do|match|switch)\b")

# Each pattern, with the refusal that it earns.
_NOT_RUN_WHEN_COMPILED = {
    r"#\[[\w:]*test\b|\bmod\s++\w++\s*+\{": "#[test] functions are not run; give their statements alone",
    r"\bTEST(?:_[A-Z]++)?\s*+\(": "test frameworks are not available; use `assert`",
    r"\b(?:fn|int)\s++main\s*+\(": "the tests are put into a `main`; give its statements alone",
}
_RUNNER = r"\b(?:test|it|describe|suite|t)"
_NO_SKIPS = "every test must run and pass; remove the skip, or the test"
_NOT_RUN_IN_JAVASCRIPT = {
    rf"{_RUNNER}\.(?:skip|todo|only)\s*+\(": _NO_SKIPS,
    rf'{_RUNNER}\(["\s,]*+\{{[^{{}}]{{0,200}}?\b(?:skip|todo)\b': _NO_SKIPS,
    r"(?m)^import\b(?!\()": "tests are a script; use `require` in place of `import`",
    r"\)\s*+\.(?:not\.)?to(?:Be|Equal|StrictEqual|Throw|\.)": "Jest and Chai are not available; use `assert`",
}


class _Statement(NamedTuple):
    mask: str
    outline: str  # without what is inside its brackets


def first_flaw(setup: str, tests: Sequence[str], syntax: Syntax) -> str:
    """The cause and its remedy, with the test; empty if all can run and fail."""
    sources = [setup, *tests]
    masks = [masked(source, syntax) for source in sources]
    statements = [each.mask for source in sources for each in _statements(source, syntax)]
    helpers = Counter(name for mask in statements if _CHECK.search(mask) for name in defined_names(mask))
    mentions = Counter(re.findall(r"\w+", "\n".join(masks)))
    uncalled = {name for name in helpers if mentions[name] == helpers[name]}
    patterns = _NOT_RUN_IN_JAVASCRIPT if syntax is JAVASCRIPT else _NOT_RUN_WHEN_COMPILED
    for source, mask in zip(sources, masks, strict=True):
        flaws = [flaw for pattern, flaw in patterns.items() if re.search(pattern, mask)]
        if source is not setup:  # which may print, and hold helpers for other tasks
            flaws += [f"nothing calls {name}; call it" for name in sorted(uncalled & words(mask))]
            flaws += _never_failing(source, syntax, set(helpers))
        if flaws:
            return f"{flaws[0]}: {source[:200]}"
    return ""


def must_assert(test: str, syntax: Syntax) -> bool:
    """Whether a run of the test that makes no assertion has missed one."""
    return any(_CLAIM.search(each.mask) for each in _statements(test, syntax) if not defined_names(each.mask))


def redeclarable(test: str) -> str:
    """JavaScript tests share a scope, and each may begin `const assert = …`."""
    return "".join(map(_with_var, top_level(test, JAVASCRIPT)))


def _with_var(piece: Piece) -> str:
    keyword = re.match(r"\s*+(const|let)\b", piece.mask)
    return f"{piece.text[: keyword.start(1)]}var{piece.text[keyword.end(1) :]}" if keyword else piece.text


def _never_failing(test: str, syntax: Syntax, helpers: set[str]) -> Iterator[str]:
    def can_fail(mask: str) -> bool:
        return bool(_CHECK.search(mask) or helpers & words(mask))

    whole = masked(test, syntax)
    if not can_fail(whole) and PRINTS.search(whole):
        yield "this test only prints, so it can never fail; use an assertion"
    for mask, outline in _statements(test, syntax):
        if can_fail(mask) or defined_names(mask):
            continue
        is_bare = _COMPARES.search(outline) and not (_KEEPS_RESULT.search(outline) or _CONTROL.match(outline))
        if is_bare or (_COMPARES.search(mask) and not (can_fail(whole) or _KEEPS_RESULT.search(mask))):
            yield "this test only compares, so it can never fail; use an assertion"


def _statements(source: str, syntax: Syntax) -> Iterator[_Statement]:
    """Top-level ones, also where several share a line."""
    for piece in top_level(source, syntax):
        whole, outline, depth = [], [], 0
        for part in re.split(r"([(\[{}\]);])", piece.mask):
            whole.append(part)
            depth += part in ("(", "[", "{")
            if not depth:
                outline.append(part)
            depth -= part in (")", "]", "}")
            if part == ";" and not depth:
                yield _Statement("".join(whole).strip(), "".join(outline).strip())
                whole, outline = [], []
        yield _Statement("".join(whole).strip(), "".join(outline).strip())
