"""SQL as text: its tokens, its literals, and the one query that a reply holds."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

from reflexion_tui.jobs.shapes.replies import json_objects
from reflexion_tui.tasks.fences import blocks
from reflexion_tui.tasks.syntax import UNKNOWN

TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
    | '(?P<text>(?:[^']|'')*+)'
    | "(?P<quoted>(?:[^"]|"")*+)"
    | `[^`]*` | \[[^\]]*\]
    | (?P<number>[0-9]+(?:\.[0-9]+)?)(?![\w.])
    | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_COMPARED = re.compile(
    r"""(?P<column>\w+) ["`\]]? \)? \s* (?:not\s+)?
    (?P<operator> [=!<>]+ | like | glob | between (?:\s+\S+\s+and)? | in\s*\((?:[^()]*,)? ) \s*-?\Z
    | \b(?P<clause>limit|offset)\s*\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_QUERY = r"select\b|with\s+(?:recursive\s+)?\S+?\s*(?:\([^()]*\))?\s*\bas\s*(?:(?:not\s+)?materialized\s*)?\("
_OTHER_STATEMENT = r"(?:insert|replace)\s+(?:or\s+\w+\s+)?into\b|update\s+\S+\s+set\b|delete\s+from\b|" + (
    r"(?:create|drop|alter)\s+(?:temp\s+)?(?:table|view|index|trigger)\b|(?:attach|pragma|vacuum)\b"
)
_STATEMENT = re.compile(rf"\b(?:(?P<query>{_QUERY})|{_OTHER_STATEMENT})", re.IGNORECASE)
_CLAUSE_WORDS = (
    "from|where|and|or|not|on|using|join|inner|left|right|full|cross|natural|group|having|order|limit|offset"
    "|union|intersect|except|window|as|asc|desc|in|between|like|is|case|when|then|else|end|select"
)
_GOES_ON = re.compile(rf"\s*(?:(?P<word>{_CLAUSE_WORDS})\b(?!:)|[,)=<>!+]|--)", re.IGNORECASE)
# No SQL has these outside its texts: a closing tag, an arrow, a table's rule, or a sentence's end.
_NOT_SQL = re.compile(r"</|<\||\[/|=>|\+--|[。”»]|(?<=\S)\. +[A-Z][a-z]* ")
_SYNTAX_ERRORS = ("syntax error", "incomplete input", "unrecognized token")
_MOST_ENDS = 200  # that are tried for one query


class Literal(NamedTuple):
    """A value that a query spells out."""

    start: int
    end: int
    value: str  # without quotes, and without the wildcards at the ends of a pattern
    is_number: bool
    column: str  # that it is compared with, or "limit" or "offset"; empty if that is not plain to see
    operator: str


def literals(query: str) -> list[Literal]:
    found = []
    for token in TOKEN.finditer(query):
        if token.lastgroup in ("text", "number"):
            value = token["number"] or token["text"].replace("''", "'").strip("%")
            found.append(Literal(*token.span(), value, bool(token["number"]), *_comparison(query, token)))
    return found


def _comparison(query: str, value: re.Match[str]) -> tuple[str, str]:
    """The column and the operator that stand before a value."""
    compared = _COMPARED.search(query[max(value.start() - 200, 0) : value.start()])
    if not compared:
        return "", ""
    return (compared["column"] or compared["clause"]).lower(), (compared["operator"] or "").lower()


def without_values(query: str) -> str:
    return " ".join(
        "?" if token.lastgroup in ("text", "number") else token[0].lower() for token in _code_tokens(query)
    )


def sorts_its_rows(query: str) -> bool:
    """An ORDER BY within brackets belongs to a subquery or a window."""
    depth = 0
    for token in _code_tokens(query):
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth and token[0].lower() == "order":
            return True
    return False


def with_strict_names(query: str) -> str:
    """SQLite takes a double-quoted name that it does not know for a text, but never one in backticks."""

    def strict(token: re.Match[str]) -> str:
        name = token["quoted"]
        if name is None or not re.fullmatch(r"[^\W\d][\w ]*", name) or _stands_as_a_value(query, token):
            return token[0]
        return f"`{name}`"

    return TOKEN.sub(strict, query)


def _stands_as_a_value(query: str, token: re.Match[str]) -> bool:
    """Many people write `city = "York"`, and mean a text."""
    operator = _comparison(query, token)[1]
    return operator in ("=", "==", "!=", "<>", "like", "glob") or operator.startswith("in")


def without_ending(query: str) -> str:
    """Without the semicolons and comments at its end."""
    code = [token for token in _code_tokens(query) if token[0] != ";"]
    return query[: code[-1].end()] if code else ""


def _code_tokens(query: str) -> list[re.Match[str]]:
    tokens = [token for token in TOKEN.finditer(query) if not token["comment"]]
    return tokens[:-1] if tokens and tokens[-1][0] == ";" else tokens


def query_in(reply: str) -> str:
    """The first query, whole and alone. A faulty one stays whole too, since a part of it might run."""
    texts = [block.code for block in blocks(reply, UNKNOWN)]
    values = [value for each in json_objects(reply) for value in each.values() if isinstance(value, str)]
    in_json = [value for value in values if _STATEMENT.match(value.lstrip())]
    statements = [next(_statements(text), None) for text in (*in_json, *texts, reply)]
    found = [statement for statement in statements if statement]
    queries = [each for each in found if (start := _STATEMENT.match(each)) and start["query"]]
    return next(iter([*queries, *found]), texts[0].strip())


def _statements(text: str) -> Iterator[str]:
    for start in _STATEMENT.finditer(text):
        before, rest = text[: start.start()].rpartition("\n")[2], text[start.start() :]
        if not before.lstrip().startswith("--") and not _is_prose(before, rest.partition("\n")[0].strip()):
            if before.startswith(">"):
                rest = re.sub(r"(?m)^> ?", "", rest)
            wrapping = re.search(r"[`*_\"']+(?=(?:sql )?$)", before)
            yield _up_to_its_end(rest, wrapping[0] if wrapping else "")


def _is_prose(before: str, line: str) -> bool:
    """As in "To select the mean, use:"."""
    first_word = line.split()[0]
    if before.rstrip()[-1:] in ("`", '"'):
        return bool(re.match(r"\w+[`\"]", line))
    opens_a_clause = not re.search(r"\w\s*$", before)
    is_sentence = line.rstrip("*").endswith((":", ".", "!")) or bool(
        _STATEMENT.search(line.partition(": ")[2])
    )
    if re.search(r"(?i)\bfrom\b", line) and _parses(_NOT_SQL.split(line)[0].rstrip(".")):
        return False
    return is_sentence or not (opens_a_clause or first_word.isupper())


def _up_to_its_end(text: str, wrapping: str) -> str:
    """`wrapping` is the Markdown or the quote that was opened just before it."""
    for token in TOKEN.finditer(text):
        if token[0] == ";" and _parses(text[: token.end()]):
            rest = text[token.end() :].partition("\n")[0].strip()
            is_one_of_several = _STATEMENT.match(rest) and not _is_prose("", rest)
            return text.strip() if is_one_of_several else text[: token.end()]
        if _NOT_SQL.match(text, token.start()):
            text = text[: token.start()]
            break
    closing = f"|(?={re.escape(wrapping[::-1])})" if wrapping else ""
    ends = [end.start() for end in re.finditer(rf"(?m)(?<=\S)(?:(?=\.?[ \t]*$){closing})", text)]
    whole = [end for end in ends[:_MOST_ENDS] if _parses(text[:end]) and not _ends_in_prose(text[:end])]
    if not whole or _goes_on(text, text[whole[-1] :]):
        return text.strip()
    return text[: whole[-1]]


def _ends_in_prose(query: str) -> bool:
    """SQLite takes a lone word such as "Done" for an alias, and "- Enjoy" for a subtraction."""
    before, _, last_line = query.rpartition("\n")
    remark = r"[-* ]*[A-Z][a-z]+|As \w+|[^\W\d]+"
    is_keyword = last_line.strip().lower() in ("asc", "desc", "isnull", "notnull")
    return bool(re.fullmatch(remark, last_line)) and not is_keyword and _parses(before)


def _goes_on(query: str, rest: str) -> bool:
    """Whether what follows is more of the query. A sentence may begin with "And" too, but in its own case."""
    following = _GOES_ON.match(rest)
    if not following or not following["word"]:
        return bool(following)
    is_repeat = following["word"].lower() == "select"
    is_sentence = re.fullmatch(r"[\w ,'’]+[.!]", rest.strip().partition("\n")[0])
    return not (is_repeat or is_sentence) and (not following["word"].istitle() or query.split()[0].istitle())


def _parses(statement: str) -> bool:
    with contextlib.closing(sqlite3.connect(":memory:")) as empty:
        empty.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_PRAGMA else 0)
        try:
            empty.execute(f"EXPLAIN {statement}")
        except (sqlite3.Error, ValueError) as error:
            return isinstance(error, sqlite3.DatabaseError) and not any(
                kind in str(error) for kind in (*_SYNTAX_ERRORS, "one statement")
            )
    return True
