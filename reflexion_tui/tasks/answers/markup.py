"""An answer without its Markdown and LaTeX."""

import re

_EMPHASIS = re.compile(
    r"(?<![\w*)])(\*{1,3})(?=[^\s*])((?:[^*\n]| \* |(?<=\w)\*(?=\w)){1,300}?)(?<=\S)\1(?![\d*])"
)
# As in Pandoc, two dollar signs hold mathematics only if neither could belong to a price.
_MATHEMATICS = re.compile(r"(?<!\\)\$(?=\S)((?:\\.|[^$\\])++)(?<=\S)\$(?!\d)|^\$ ([^$]+) \$$")
_ARGUMENT = r" ?(\{[^{}]*\}|\w)"
_FRACTION = re.compile(rf"\\[dtc]?frac{_ARGUMENT}{_ARGUMENT}")
_ROOT_OR_SCRIPT = re.compile(r"(\\sqrt|[\^_])\{([^{}]*)\}")
_STYLE = re.compile(r"\\(?:text[a-z]{0,6}|math[a-z]{2,4}|boxed|[fm]box|operatorname|emph|bm) ?\{([^{}]*)\}")
_MACRO = re.compile(r"\\(?:[A-Za-z]+|[^A-Za-z])")
_DEEPEST = 12  # braces within braces
_MACROS = {
    **dict.fromkeys(("left", "right", "displaystyle", "!", "(", ")", "[", "]"), ""),
    **dict.fromkeys((",", ";", ":", " ", "quad", "qquad"), " "),
    **{character: character for character in "$%&#_{}"},
    **dict.fromkeys(("le", "leq", "leqslant"), "≤"),
    **dict.fromkeys(("ge", "geq", "geqslant"), "≥"),
    **dict.fromkeys(("ne", "neq"), "≠"),
    **dict.fromkeys(("times", "cdot"), "×"),
    "lt": "<",
    "gt": ">",
    "approx": "≈",
    "pm": "±",
    "div": "÷",
    "sqrt": "√",
    "infty": "∞",
    "pi": "π",
    "degree": "°",
    "circ": "°",
    "euro": "€",
    "pounds": "£",
}


def without_emphasis(text: str) -> str:
    return _EMPHASIS.sub(r"\2", text).replace("`", "")


def plain(text: str) -> str:
    """`**$\\frac{3}{4}$**` becomes `3/4`. A macro that we do not know stays as it is."""
    text = without_emphasis(text).replace("$$", "").strip()
    text = _MATHEMATICS.sub(lambda found: found[1] or found[2], text).replace("{,}", ",")
    text = re.sub(r"\\[A-Za-z]+(?=\\)", r"\g<0> ", text)  # so that a macro's name does not run into text
    for _ in range(_DEEPEST):  # from the innermost braces outwards
        if "{" not in text and "frac" not in text:
            break
        text = _STYLE.sub(r"\1", text)
        text = _ROOT_OR_SCRIPT.sub(lambda found: found[1] + _operand(found[2]), text)
        text = _FRACTION.sub(_fraction, text)
    text = _MACRO.sub(lambda found: _MACROS.get(found[0][1:], found[0]), text)
    return " ".join(text.replace("^°", "°").split())


def _fraction(found: re.Match[str]) -> str:
    gap = " " if found.string[found.start() - 1 : found.start()].isdigit() else ""  # a mixed number
    return f"{gap}{_operand(found[1].strip('{}'))}/{_operand(found[2].strip('{}'))}"


def _operand(text: str) -> str:
    text = text.strip()
    return text if re.fullmatch(r"-?(?:\\sqrt)?(?:[\d.,]+|\\?[A-Za-z]+)", text) else f"({text})"


def closing_bracket(text: str, opening: int) -> int | None:
    """The place of the bracket that closes the one at `opening`."""
    pair = next(pair for pair in ("()", "[]", "{}") if pair[0] == text[opening])
    depth = 0
    for found in re.compile(f"[{re.escape(pair)}]").finditer(text, opening):
        depth += 1 if found[0] == pair[0] else -1
        if not depth:
            return found.start()
    return None
