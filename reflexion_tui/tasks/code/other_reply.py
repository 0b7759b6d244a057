"""Taking a program from a reply in a language other than Python."""

import re

from reflexion_tui.tasks.code.extraction import Names, Sought, Statement, joined, solution
from reflexion_tui.tasks.syntax import (
    JAVASCRIPT,
    UNKNOWN,
    Piece,
    Syntax,
    bracket_balance,
    masked,
    top_level,
    words,
)

PRINTS = re.compile(
    r"\b(?:console\.(?!assert)|(?:e?print(?:ln)?|dbg)!|f?printf|puts|cout|cerr|stdout|stderr)"
)
_HEADINGS = re.compile(r"(?:\s*+(?:#\[.*\]|template\s*+<[^>]*+>+))*+\s*+")
_MODIFIERS = r"(?:(?:pub(?:\(\w+\))?|export|default|async|unsafe|const|static|local|public|private)\s++){0,4}"
_KEYWORD = r"(?:fn|func|fun|function|def|sub|class|struct|enum|trait|type|mod|macro_rules!|#\s*define)"
_NOT_A_TYPE = r"(?!(?:return|await|new|else|throw|typeof|delete|if|for|while|switch|catch|using namespace)\b)"
_TYPE = rf"{_NOT_A_TYPE}(?:[\w:>,*&\s]|<(?!<)){{1,200}}?(?<=[\s*&])"
_DEFINITIONS = (
    re.compile(rf"{_MODIFIERS}{_KEYWORD}[\s*]++(\w++)"),
    re.compile(r"impl\b(?:<[^>]*+>+)?\s*+(?:[\w:<>]++\s++for\s++)?(\w++)"),
    # A function that is given a name: add = (a, b) => …
    re.compile(
        rf"(?:{_TYPE})?(\w++)\s*+=\s*+(?:async\s*+)?"
        r"(?:function\b|class\b|(?:\w++|\([^()]*+\))\s*+=>|(?:move\s++)?\||\[[&=]?\]\s*+[({])"
    ),
    # C's and the shell's functions, and C's prototypes.
    re.compile(rf"(?:{_TYPE})?{_NOT_A_TYPE}(\w++)\s*+\((?:[^()]|\([^()]*+\))*+\)[\w\s:<>&*,-]*+\{{"),
    re.compile(rf"{_TYPE}(\w++)\s*+\((?:[^()]|\([^()]*+\))*+\)\s*+;"),
)
_VARIABLES = (
    re.compile(rf"{_MODIFIERS}(?:const|static|let|var)\s++(?:mut\s++)?(\w++|[{{\[(][\w\s,:]*+)"),
    re.compile(rf"{_TYPE}(\w++)\s*+[=\[;{{]"),
    re.compile(r"(\w++)\s*+=(?!=)"),
)
_IMPORT = re.compile(r"(?:pub )?use \w|import |#\s*include|using namespace ")
_HEADER = re.compile(r"(?m)^(?:#\s*include.*|using namespace .*|use .*\*;)")
_STANDARD_HEADER = re.compile(r"(?m)^#include ?<(?:bits/)?[\w.+]+>|^using namespace std;")
_EMPTY = re.compile(r"[\s.;]*+(?:(?:todo|unimplemented)!\(\);?\s*+)?(?:\}[\s;]*+)?")
_LOOKS_LIKE_CODE = re.compile(r"#|[\w$.]++(?:[(\[]|\s*+[-+*]?=)|(?:const|let|var|if|for|while|try)\b")


def extract(reply: str, prompt: str, syntax: Syntax, sought: Sought) -> str:
    """`prompt` is empty unless it is code that ends with the function's opening brace."""
    reader = _OtherReader(prompt, syntax)
    offered = reader.statements(prompt)[:-1]
    # The prompt's functions that the tests call are the tests' own, and the reply's versions give way.
    checking = {name for each in offered if _is_function(each) for name in each.defines} & sought.tested
    checking.discard(sought.entry_point)
    statements = [each for each in solution(reply, reader, sought) if not each.defines & checking]
    defined = frozenset().union(*(each.defines for each in statements))
    given = [each for each in offered if each.defines and not each.defines & defined]
    code = joined([*given, *statements])
    # A header brings in names that we cannot know, so those of the prompt and of every block are kept.
    headers = dict.fromkeys([*_HEADER.findall(prompt), *_STANDARD_HEADER.findall(reply)])
    present = set(_HEADER.findall(code))
    return "".join(f"{header}\n" for header in headers if header not in present) + code


def defined_names(mask: str) -> Names:
    """The name of the function or type that a masked statement defines, if it does."""
    return _first_match(_DEFINITIONS, _without_headings(mask))


def _is_function(statement: Statement) -> bool:
    """With a body. A type is not one, since the reply may have to add to it."""
    is_called = any(re.search(rf"\b{name}\s*+(?:[(=]|<.*>\()", statement.text) for name in statement.defines)
    is_type = re.search(r"(?m)^(?:pub )?(?:class|struct|enum|impl|trait|type)\b", statement.text)
    return statement.is_definition and is_called and not (is_type or statement.is_placeholder)


def _without_headings(mask: str) -> str:
    headings = _HEADINGS.match(mask)
    return mask[headings.end() if headings else 0 :].rstrip()


def _first_match(patterns: tuple[re.Pattern[str], ...], code: str) -> Names:
    return next((words(found[1]) for pattern in patterns if (found := pattern.match(code))), frozenset())


class _OtherReader:
    def __init__(self, prompt: str, syntax: Syntax) -> None:
        self._prompt, self.syntax = prompt, syntax
        self._open_function = defined_names(prompt.rstrip().rpartition("\n")[2])

    def statements(self, code: str) -> list[Statement]:
        return [self._statement(piece) for piece in top_level(code, self.syntax)]

    def completed(self, body: str) -> str:
        if not self._prompt:
            return body
        code = f"{self._prompt.rstrip()}\n{body.rstrip()}"
        return code + "\n}" * (bracket_balance(masked(code, self.syntax)) > 0)

    def _statement(self, piece: Piece) -> Statement:
        if self.syntax is JAVASCRIPT:
            piece = _without_export(piece)
        text, code = piece.text, _without_headings(piece.mask)
        if _IMPORT.match(code):
            return Statement(text, _imported(code), is_definition=True)
        functions = _first_match(_DEFINITIONS, code)
        if "main" in functions:
            return Statement(text, uses=words(code), is_display=True)
        if self.syntax is UNKNOWN:  # nothing else can be told to be an example
            return Statement(text, functions, words(code), is_definition=True)
        if functions:
            return Statement(
                text,
                functions,
                words(code) - _own_variables(code),
                is_definition=True,
                is_broken=bracket_balance(code) != 0,
                is_placeholder="=" not in code and bool(_EMPTY.fullmatch(code.partition("{")[2])),
            )
        if code and not (code.endswith((";", "}")) or _LOOKS_LIKE_CODE.match(code)):
            return Statement(text, is_broken=True)  # prose
        return Statement(
            text,
            _first_match(_VARIABLES, code) - self._open_function,  # a body's variable may share its name
            words(code),
            calls=frozenset(re.findall(r"\b(\w++)\s*+\(", code)),
            is_display=bool(PRINTS.search(code)) or code.startswith(("assert", "console")),
            is_broken=bracket_balance(code) != 0,
        )


def _without_export(piece: Piece) -> Piece:
    """The program is a script, which cannot export."""
    if not (export := re.match(r"\s*+(export\b(?: default)? ?)", piece.mask)):
        return piece
    return Piece(*(each[: export.start(1)] + each[export.end(1) :] for each in piece))


def _own_variables(function: str) -> Names:
    """Its arguments and what it declares, which an example elsewhere may name alike."""
    arguments = function.partition("(")[2].partition(")")[0]
    declared = re.findall(r"\b(?:let|const|var|auto|int|for)\s++(?:mut\s++)?(\w++)", function)
    # Neither a type, which has a capital, nor a default value.
    return frozenset([*declared, *re.findall(r"(?<!= )\b[a-z]\w*+(?=\s*+(?:[:,=]|$))", arguments)])


def _imported(code: str) -> Names:
    """Rust refuses a name that is imported twice, so its names are worth knowing."""
    names = re.findall(r"\b(\w++)(?=\s*+[,;}])", code) if code.startswith(("use ", "pub ")) else ()
    return frozenset(names) - {"self"}
