"""Reading a rule from the reflector's reply, and telling whether it says anything new."""

import re
from collections.abc import Iterable

from reflexion_tui.core.wording import LITERAL, lesson_line, wording
from reflexion_tui.search import terms

_LONGEST_RULE = 600  # characters
_LONGEST_REPLY = 8000  # characters that are searched for the rule
_EMPTY_WORDS = """
    accurate all answer appropriately attempt better bug careful carefully case check code correct correctly
    double edge ensure error every fail fix given handle harder implement input issue logic make mistake next
    output pass problem properly right rule sure task test time try valid work write written wrong
"""
_BULLET = r"(?:[-*+>]|\d+[.)])\s+"
_LABEL = re.compile(
    r"(?i)^[*_]{0,2}(?:(?:the|a|general|new) ){0,2}(?:rule|lesson)(?: is)?[*_ ]{0,3}:[*_]*\s*"
)
_WRAPPED = re.compile(r'"([^"]*)"\.?|“(.*)”\.?|\*\*(.*)\*\*\.?')
_DUTY = re.compile(r"(?i)\b(?:must|should(?! have)|needs? to|ha(?:s|ve) to|next time|in (?:the )?future)\b")
# How an account of the failure, or a courtesy, begins. An order begins with a verb or a condition instead.
_TELLING = re.compile(
    r"(?i)(?:the|an?|this|that|these|it|its|i|my|we|our|you|your|they|there|here|sorry|sure|okay|ok|certainly"
    r"|of course|unfortunately|because|since|however|expected|got|tests? \w+ed)\b"
)
_PAST = re.compile(r"(?i)\b(?:was|were|did|didn't|had|forgot|gave|failed|returned|raised)\b")
_ABBREVIATION = re.compile(r"\b[^\W\d]\.[^\W\d]\.$")
_GOES_ON = re.compile(r"(?i)(?:otherwise|else|if not|then|except|unless|but|and|or)\b")


def as_rule(reply: str, opening: str) -> str:
    """The sentence that states the rule, whole, without a label, a bullet or quotes around it."""
    sentences = [each for line in _lines(reply[:_LONGEST_REPLY], opening) for each in _sentences(line)]
    bare = (_bare(each, opening) for each in sentences)
    rule = max(bare, key=lambda sentence: _likeness_to_a_rule(sentence, opening), default="")
    # A part of a rule may say the opposite of the whole.
    return lesson_line(rule) if len(rule) <= _LONGEST_RULE else ""


def is_vague(text: str, beyond: str = "") -> bool:
    """Whether it says nothing, or nothing that `beyond` does not."""
    return not set(terms(text)) - set(terms(f"{_EMPTY_WORDS} {beyond}"))


def _lines(reply: str, opening: str) -> list[str]:
    """The reply's prose. A sentence that runs over several lines is put on one."""
    prose = re.sub(r"(?s)```.*?(```|$)", "", re.sub(r"```([^`\n]+)```", r"`\1`", reply))
    lines: list[str] = []
    for source in prose.splitlines():
        if not source.strip() or source.lstrip().startswith("#"):
            continue
        line = re.sub(rf"(?i)^(?:{_BULLET})+| ?\(pinned\)|~~", "", lesson_line(source))
        last = lines[-1] if lines else ""
        wraps = last and not last.endswith(tuple(".!?:。")) and source.lstrip()[0].islower()
        leads_in = last.endswith(":") and _DUTY.search(last) and opening.lower() not in line.lower()
        if wraps or leads_in:
            lines[-1] = f"{last} {line}"
        else:
            lines.append(line)
    return [_bare(line, opening) for line in lines]


def _sentences(line: str) -> list[str]:
    """Where it is in doubt whether a sentence has ended, it goes on."""
    from sentencex import segment  # type: ignore[import-untyped]

    sentences: list[str] = []
    for piece in filter(None, map(str.strip, segment("en", line))):
        may_go_on = sentences and (_ABBREVIATION.search(sentences[-1]) or " " not in piece)
        if sentences and (_GOES_ON.match(piece) or (may_go_on and not _TELLING.match(piece))):
            sentences[-1] += f" {piece}"
        else:
            sentences.append(piece)
    return sentences


def _bare(text: str, opening: str) -> str:
    text = _LABEL.sub("", text.strip())
    wrapped = re.search(rf'["“]({re.escape(opening)}.*)["”]\.?$', text) or _WRAPPED.fullmatch(text)
    return wrapped[wrapped.lastindex or 0].strip() if wrapped else text


def _likeness_to_a_rule(sentence: str, opening: str) -> tuple[bool, ...]:
    """The strongest sign comes first."""
    return (
        not sentence.endswith(":"),
        sentence.lower().startswith(opening.lower()),
        bool(_DUTY.search(sentence)),
        not _TELLING.match(sentence),
        not is_vague(sentence),
        not _PAST.search(sentence),
    )


_PREAMBLE = re.compile(
    r"(?:next time,? |please |(?:the function|you) (?:must|should) "
    r"|(?:make sure|be sure|remember) to |always )*"
)
_MUST = r"\b(?:must|should)(?: always)? "
_ARTICLE = r"(?<!\S)the (?!and |or )(?=\w)"
_FILLER = re.compile(rf"(?P<literal>{LITERAL.pattern})|(?P<duty>{_MUST})|{_ARTICLE}")
_EXCLAMATION = re.compile(r"(?<=[a-z]{4})!$")  # after a short name, it may be a factorial


def gist(text: str) -> str:
    """Equal for repeats."""
    words = _EXCLAMATION.sub("", wording(text))
    rule = _PREAMBLE.sub("", words, count=1)
    return _FILLER.sub(lambda found: found["literal"] or ("must " if found["duty"] else ""), rule)


def is_repeat(text: str, earlier: Iterable[str]) -> bool:
    return gist(text) in map(gist, earlier)
