"""Finding the answer that a reply settles on. The right answer plays no part in this."""

import re

from reflexion_tui.tasks.answers.markup import closing_bracket, plain, without_emphasis

_STATEMENT = re.compile(
    r"""(?imx)
      (?P<bracketed> \\(?:boxed|fbox)\ ?\{ | \bfinish\[ )
    | (?P<mention> \b(?:wrong|incorrect|previous|earlier|old)\ answer\b
        | \b(?:in|of|for|on|about|behind)\ (?:(?:the|this|that|my)\ )?answer(?=[*_]{0,2}:)
        | \b(?:this|that)\ answer\b(?!\ ?:) )
    | (?P<label>
          (?<![a-z])answer[*_"\ ]{0,4}(?:[:：=]|[-–—]\ ) | <answer>
        | ^[\#*_\ ]{0,8}(?:final\ )?answer[*_\ ]{0,4}$
        | \#\#\#\#(?=\ ?(?:[a-z]\ ?=\ ?|\()?[-$]?\d(?!\d{0,2}[.)]\ )|\ ?[^\#\n]{1,200}\Z) )
    | (?P<prose> \banswer(?:\ to\ [^.:\n]{1,60}?)?\ (?:is|would\ be|should\ be|must\ be)\b:? )
    | (?P<correction> \bcorrection: | \b(?:wait|actually|oops|sorry)\b[,.!\ no]{1,8}
          (?:it\ is|it['’]s|it\ should\ be|i\ meant?|make\ that)\b(?=\ (?!an?\ |the\ |right|correct)) )
    """
)
_LABELLED_QUESTION = re.compile(
    r"""(?mx)
      ^[\#*_>\-\d.)\ \t]{0,10}
        (?i:(?:(?:next|new|another|bonus|follow[-\ ]?up)\ )?(?:q|question|problem|exercise|user|human)
            \ ?\#?\d{0,3}[*_\ ]{0,3}(?::|(?<=\d)[.)]|$))
    | (?<=\ )(?:Q|Question):
    """
)
_BARE_QUESTION = re.compile(r"(?m)^.*\?[ \t]*$")
_SECOND_THOUGHTS = re.compile(
    r"(?i)\b(?:wait|actually|hm+|oops|sorry|mistake|wrong|correct(?:ion|ed)?|right|sure|really|(?:re)?check"
    r"|miss|missed|forget|forgot|however|final|no(?=[,.]))\b"
)
# What may follow "the answer is" when the sentence is about the answer, and does not give one.
_REMARK = re.compile(
    r"(?i)\W{0,3}(?:(?:\w+ly|very|quite|indeed|also|100%) )?(?:correct|right|certain|clear|final|obvious"
    r"|accurate|valid|based|derived|supported|confirmed|verified|consistent|found|given|stated|obtained)\b"
)
# Words just outside a box that change what it says.
_BEFORE_BOX = re.compile(
    r"(?i)(?:\b(?:\w+ than|at least|at most|up to|not)|\S+ or|[<>≤≥]=?|\\[lgn]eq?|(?<=[$ ])-(?! ))"
    r"[ $]*(?:\\\()?\Z"
)
_AFTER_BOX = re.compile(r"(?i)(?:\$|\\\))?(?:,? or [^\s.]+| (?:thousand|[mb]illion|trillion)\b|\\?%)")
_BETWEEN_BOXES = re.compile(r"(?i)(?:[\s$,;]|\\[()]|\\text\{|\}|\\quad|\bor\b|\band\b){1,16}")
_SHORT_ANSWER_WORDS = 6
_NEARBY = 200  # characters
_FENCE = re.compile(r"(?m)^```[a-z]* *$")
_LIST_ITEM = re.compile(r"[-*•] +(.*)")


def final_answer(reply: str, question: str = "") -> str:
    """The last answer that the reply states, or else its last line, as plain text."""
    reply = without_emphasis(_FENCE.sub("", reply.replace("\r\n", "\n"))).strip()
    reply = _before_next_question(reply, question).strip()
    statements = _statements(reply)
    if not statements:
        lines = _lines_with_text(reply) or [""]
        answer = lines[-1].removeprefix("Reasoning:").removeprefix("Answer:")  # a label with nothing
    elif statements[-1].lastgroup == "bracketed":
        answer = _in_brackets(reply, statements)
    else:
        answer = _after_label(reply[statements[-1].end() :])
    return plain(answer.strip(" \t").removeprefix("**").removesuffix("**")).rstrip(". ")


def _before_next_question(reply: str, question: str) -> str:
    """A model that has answered may go on to set itself another question."""
    statements = _statements(reply)
    answered_at = statements[0].end() if statements else len(reply)
    early = _LABELLED_QUESTION.search(reply, 0, answered_at)
    if early and _opens_a_new_question(early, question):
        return reply[: early.start()]
    # The answer may stand on the line below its label, and may itself look like a question.
    answer_line = reply[answered_at:].lstrip().partition("\n")[0]
    start = reply.index(answer_line, answered_at) + 1
    labelled = _LABELLED_QUESTION.search(reply, start)
    end = labelled.start() if labelled else len(reply)
    if _is_short(answer_line):
        for line in _BARE_QUESTION.finditer(reply, start, end):
            if not _SECOND_THOUGHTS.search(line[0]) and not _STATEMENT.search(line[0]):
                return reply[: line.start()]
    return reply[:end]


def _opens_a_new_question(label: re.Match[str], question: str) -> bool:
    """Before any answer is stated, a question is more often the task's own, or a step towards it."""
    before = label.string[: label.start()]
    asked = label.string[label.end() :].partition("\n")[0].strip()
    follows_a_paragraph = before.endswith("\n\n") and not before.rstrip().endswith(":")
    return follows_a_paragraph and asked.endswith("?") and asked.lower()[-30:] not in question.lower()


def _statements(reply: str) -> list[re.Match[str]]:
    """Where the reply gives an answer, in order."""
    statements: list[re.Match[str]] = []
    for found in _STATEMENT.finditer(reply):
        following = reply[found.end() : found.end() + _NEARBY].lstrip()
        if not following or found.lastgroup == "mention":
            continue
        if found.lastgroup == "correction" and not statements:
            continue
        if found.lastgroup == "prose" and statements and not _replaces(statements[-1], found, following):
            continue
        statements.append(found)
    return statements


def _replaces(earlier: re.Match[str], prose: re.Match[str], following: str) -> bool:
    """Whether "the answer is" gives a new answer, and does not just describe the earlier one."""
    if _REMARK.match(following):
        return False
    if not following[0].islower():  # a number, a name or a formula
        return True
    reply = prose.string
    leading_up = reply[max(earlier.end(), prose.start() - _NEARBY) : prose.start()]
    earlier_answer = reply[earlier.end() : min(prose.start(), earlier.end() + _NEARBY)]
    return bool(_SECOND_THOUGHTS.search(leading_up)) or not _is_short(earlier_answer)


def _is_short(answer: str) -> bool:
    """A model may also write `Answer:` and then begin to reason."""
    first_line = answer.lstrip().partition("\n")[0]
    return len(first_line.split()) <= _SHORT_ANSWER_WORDS


def _in_brackets(reply: str, statements: list[re.Match[str]]) -> str:
    last = statements[-1]
    closing = closing_bracket(reply, last.end() - 1)
    if closing is None:  # the reply was cut off
        return reply[last.end() :].partition("\n")[0]
    inside = reply[last.end() : closing]
    if len(statements) > 1 and (previous := statements[-2]).lastgroup == "bracketed":
        previous_closing = closing_bracket(reply, previous.end() - 1) or last.start()
        other, between = reply[previous.end() : previous_closing], reply[previous_closing + 1 : last.start()]
        if other != inside and between.strip() and _BETWEEN_BOXES.fullmatch(between):
            return f"{other} {'or' if 'or' in between else 'and'} {inside}"
    before = _BEFORE_BOX.search(reply, max(0, last.start() - 30), last.start())
    after = _AFTER_BOX.match(reply, closing + 1)
    lead, tail = (found[0].replace("$", "") if found else "" for found in (before, after))
    return lead + inside + tail


def _after_label(rest: str) -> str:
    rest = rest.partition("</answer>")[0].lstrip("*_")
    rest = re.sub(r"\n\n?(?=or )", " ", rest)  # a choice may go on in the next line
    if (same_line := rest.partition("\n")[0]).strip(" \t*_$\\["):
        return same_line
    lines = _lines_with_text(rest) or [""]
    items = []
    for line in lines:
        if not (item := _LIST_ITEM.fullmatch(line)):
            break
        items.append(item[1])
    return ", ".join(items) or lines[0]


def _lines_with_text(text: str) -> list[str]:
    """Without those that only open or close a block of mathematics."""
    return [line.strip() for line in text.splitlines() if line.strip() not in ("", "$$", "\\[", "\\]", "**")]
