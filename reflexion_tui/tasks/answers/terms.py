"""An answer as the terms that carry its meaning: words, numbers with their units, and symbols that count."""

import dataclasses
import itertools
import re
import unicodedata
from fractions import Fraction

from reflexion_tui.tasks.answers import notation
from reflexion_tui.tasks.answers.markup import closing_bracket, plain


@dataclasses.dataclass(frozen=True)
class Number:
    value: Fraction
    unit: str = ""
    written: str = dataclasses.field(default="", compare=False)
    scale: str = dataclasses.field(default="", compare=False)  # the word that multiplied it
    in_a_name: bool = dataclasses.field(default=False, compare=False)  # B-17, H2O, the 1980s


Term = Number | str

_SAME_CHARACTER = str.maketrans(
    {
        **dict.fromkeys("‐‑‒–—―−", "-"),
        **dict.fromkeys("‘’ʼ", "'"),
        **dict.fromkeys("×·⋅", "*"),
        **dict.fromkeys("÷⁄∕", "/"),
        "♯": "#",
        "π": " pi ",
        "&": " and ",
    }
)
_SAME_SYMBOL = {"<=": "≤", ">=": "≥", "!=": "≠", "=/=": "≠", "+/-": "±", "+-": "±", "**": "^", "sqrt": "√"}
_ARROW = re.compile("[-=]>")
_SPELT_SYMBOL = re.compile(r"[<>!]=|=/=|\+/?-|(?<=\w)\*\*(?=\w)|\bsqrt\b")
_POWER_OF_A_UNIT = re.compile(r"(?:(?<=[a-z]{2})|(?<=[\d ]m))\^([23])\b")
_SHORT_SCALES = {"k": "thousand", "m": "million", "mn": "million", "b": "billion", "bn": "billion"}
_CURRENCY = f"[{''.join(sorted(notation.CURRENCIES))}]"
_LETTER = r"[^\W\d_]"
_PIECE = re.compile(
    rf"""(?x)
      (?P<number>
        (?P<sign> (?<![\w)\]%°+\-])[-+] | ^-\  | (?<==\ )-\  | (?<!\d\ )\b(?i:minus|negative)\  )?
        (?: (?P<currency>{_CURRENCY})\ ?(?P<inner_sign>-)? )?
        (?: (?P<digits>{notation.IN_DIGITS}) | (?P<words>{notation.IN_WORDS}) )
        (?P<scale> (?i:\ ?(?:{"|".join(notation.SCALES)})s?\b){{1,2}} | (?:[kK]|\ ?(?:M|mn|bn))\b
                 | (?(currency)[mbB]\b|(?!)) )? )                        # $3m is millions, and 3m is metres
    | (?P<figures> \d+(?:[.:/]\d+)* )                                    # a time, a date or a version
    | (?P<word> [A-Z]{{1,2}}[-*](?=$|[ ,.)](?![\d(]|[A-Za-z]\b))         # A-, A*
              | {_LETTER}+(?:'{_LETTER}+)* (?:\+\+|[+\#](?![\w(]|\ [\d(]))? )  # also C++ and C sharp
    | \S
    """
)
# Where a mark is an operator, and not punctuation between words. The line break stands for the mark.
_BETWEEN_OPERANDS = rf"(?<!{_LETTER})\S ?\n ?(?!{_LETTER}{{2}})\S|[\d)] ?\n ?(?!{_LETTER}{{2}})\S"
_OPERATORS = {
    "-": re.compile(rf"(?![A-Z]\n\w)(?:{_BETWEEN_OPERANDS})|^\n(?!{_LETTER}{{3}})| \n \d"),  # but not B-17
    "*": re.compile(_BETWEEN_OPERANDS),
    "/": re.compile(rf"{_BETWEEN_OPERANDS}|\d ?{_LETTER}+ ?\n"),  # also 60 km/h
    ":": re.compile(r"\d ?\n ?\d"),
}
_QUOTES = "\"'“”«»_ "


def normal_form(text: str) -> str:
    """One spelling for characters that mean the same, and no quotes or brackets around the whole."""
    # Left to NFKC, 2² would become 22 and 1½ would become 11/2.
    text = re.sub("[⁰¹²³⁴-⁹⁻]+", r"^\g<0>", plain(text))
    text = re.sub(r"(?<=\d)[¼-¾⅐-⅞]", r" \g<0>", text)
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_SAME_CHARACTER).split())
    text = _SPELT_SYMBOL.sub(lambda found: _SAME_SYMBOL[found[0]], _ARROW.sub("→", text))
    text = re.sub(r"√ ?\((\w+)\)", r"√\1", text)
    text = _POWER_OF_A_UNIT.sub(lambda found: " ²" if found[1] == "2" else " ³", text)
    bare = text.rstrip(".! ").strip(_QUOTES) or text
    if bare[:1] in ("(", "[", "{") and closing_bracket(bare, 0) == len(bare) - 1 and bare[1:-1].strip():
        return re.sub(r",(?=\d\d?\b)", ", ", bare[1:-1].strip())  # (1,2) is a pair, and not 1.2
    return bare


def terms(text: str, closed_up: bool = False) -> list[Term]:
    """The text is in normal form. If `closed_up`, `U.S.` and `right-hand` are one word each, and not two."""
    # Brackets group the parts of a formula or end an interval. In a name they are only punctuation.
    brackets_count = bool(re.search(r"[+^*/√=]", text)) or not re.search(_LETTER, text)
    found: list[Term] = []
    word_ended: int | None = None  # where, if the last term is a word
    for piece in _PIECE.finditer(text):
        is_a_mark = unicodedata.category(piece[0][0])[0] == "M"  # an accent or a vowel sign, which \w lacks
        if piece["word"] or is_a_mark:
            word = piece[0].casefold().replace("'", "")
            gap = " " if word_ended is None else text[word_ended : piece.start()]
            if not gap or (closed_up and " " not in gap):
                word = f"{found.pop()}{word}"
            found.append(word)
            word_ended = piece.end()
        elif piece["number"]:
            found.append(_number(piece))
            word_ended = None
        elif piece["figures"] or _symbol_counts(text, piece.start(), brackets_count):
            found.append(piece[0])
            word_ended = None
    return _without_articles(_with_units(found))


def _number(piece: re.Match[str]) -> Term:
    written = piece["digits"] or piece["words"]
    try:
        value = notation.value_of_digits(written) if piece["digits"] else notation.value_of_words(written)
    except ValueError:  # such as "five hundred hundred"
        return piece[0].casefold()
    scale = (piece["scale"] or "").strip().casefold()
    scale = _SHORT_SCALES.get(scale, scale)
    for word in re.findall("|".join(notation.SCALES), scale):
        value *= notation.SCALES[word]
    if piece["inner_sign"] or piece["sign"] not in (None, "+"):
        value = -value
    before = piece.string[max(0, piece.start() - 2) : piece.start()]
    after_letter = not piece["currency"] and re.search(rf"{_LETTER}[-(]?$", before)
    decade = re.fullmatch(r"\d{3}0", written) and piece.string.startswith("s", piece.end())
    return Number(value, piece["currency"] or "", written, scale, bool(after_letter or decade))


def _symbol_counts(text: str, place: int, brackets_count: bool) -> bool:
    symbol = text[place]
    if symbol in _OPERATORS:
        surroundings = f"{text[max(0, place - 16) : place]}\n{text[place + 1 : place + 4]}"
        return bool(_OPERATORS[symbol].search(surroundings))
    if symbol in "()[]{}":
        return brackets_count
    return symbol in "%‰@\\" or unicodedata.category(symbol)[0] not in "PC"


def _with_units(found: list[Term]) -> list[Term]:
    result: list[Term] = []
    place = 0
    while place < len(found):
        term, place = found[place], place + 1
        if isinstance(term, Number):
            following = [each if isinstance(each, str) else "" for each in found[place : place + 6]]
            unit, length = notation.leading_unit(following)
            if unit and not term.in_a_name and term.unit in ("", unit):
                term, place = dataclasses.replace(term, unit=unit), place + length
        result.append(term)
    return result


def _without_articles(found: list[Term]) -> list[Term]:
    return [term for term, after in itertools.pairwise([*found, ""]) if not _is_article(term, after)]


def _is_article(term: Term, after: Term) -> bool:
    """The A of `vitamin A`, `A, B` or `A41` is none."""
    if term == "a":
        return not after.in_a_name if isinstance(after, Number) else len(after) > 1
    return term in ("an", "the") and after != ""
