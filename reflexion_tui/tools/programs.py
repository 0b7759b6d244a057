"""Reading programs: the model's, the operator's, and the notebook's examples."""

import ast
import math
import re
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import date

from reflexion_tui.core.example import Example
from reflexion_tui.core.python_parsing import names_used, parse
from reflexion_tui.tools.calls import Call

COLUMNS = ("request", "program")
_TODAY = re.compile(r"(?i)\b(?:today|current date)\b[^.\d\n]{0,30}(\d{4})-(\d\d)-(\d\d)")
_WORD = re.compile(r"[^\W\d_]+")


def today_in(text: str) -> date | None:
    """As in "Today is 2024-05-06", with which a task's context or a job's instruction fixes the day."""
    found = _TODAY.search(text)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None


def without_copies_of(tools: Collection[str], program: str) -> str:
    """Small models define or import the tools that they are given."""
    if not (tree := parse(program)):
        return program
    lines: list[str | None] = [*program.split("\n")]
    for node in tree.body:
        is_import = isinstance(node, ast.ImportFrom) and any(each.name in tools for each in node.names)
        if is_import or (isinstance(node, ast.FunctionDef) and node.name in tools):
            start, end = node.lineno - 1, node.end_lineno or node.lineno
            lines[start:end] = [None] * (end - start)
    return "\n".join(line for line in lines if line is not None).strip()


def with_brackets_closed(program: str) -> str:
    """Of three brackets in a row, small models write two, and again when they are told."""
    lines = program.split("\n")
    for place, line in enumerate([] if parse(program) else lines):
        closed = re.sub(r"\)\)(:?)$", r")))\1", line)
        if parse(mended := "\n".join([*lines[:place], closed, *lines[place + 1 :]])):
            return mended
    return program


def plain_calls(program: str) -> list[Call] | None:
    """None unless it is nothing but calls with literal arguments."""
    tree, calls = parse(textwrap.dedent(program)), []
    statements = [each.value if isinstance(each, ast.Expr) else None for each in tree.body] if tree else []
    for node in statements:
        for each in node.elts if isinstance(node, ast.List | ast.Tuple) else [node]:
            if (
                not (isinstance(each, ast.Call) and isinstance(each.func, ast.Name))
                or each.func.id == "print"
            ):
                return None
            try:
                named = {str(word.arg): ast.literal_eval(word.value) for word in each.keywords}
                calls.append(Call(each.func.id, named, extra=tuple(map(ast.literal_eval, each.args))))
            except (ValueError, TypeError):
                return None
    return calls or None


def as_program(code: str) -> str:
    """Calls that only read are the answer to a question."""
    *earlier, last = code.strip().split("\n")
    return "\n".join([*earlier, f"print({last})"]) if plain_calls(code) and plain_calls(last) else code


def literals(program: str) -> list[str]:
    nodes = ast.walk(parse(program) or ast.Pass())
    return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]


def names_in(program: str) -> set[str]:
    return names_used(parse(program) or ast.Pass())


def names_set(program: str) -> set[str]:
    nodes = list(ast.walk(parse(program) or ast.Pass()))
    assigned = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    return assigned | imported | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


def form(program: str, keeping: Collection[str] = ()) -> str:
    """The same for programs that differ only in their texts and amounts, other than those kept."""
    tree = parse(program) or ast.Module([], [])
    slices = [node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)]
    indexes = {id(each) for node in slices for each in ast.walk(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and id(node) not in indexes and str(node.value) not in keeping:
            node.value = ...
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "timedelta":
            node.keywords = []
    return ast.dump(tree)


def frame(request: str, program: str) -> list[str]:
    """The words of a request that say what to do, without those that its program only passes on."""
    text = request.casefold()
    for literal in sorted(literals(program), key=len, reverse=True):
        for part in [literal] if literal.casefold() in text else literal.split():
            text = re.sub(rf"(?<!\w){re.escape(part.casefold())}(?!\w)", " ", text, count=1)
    return _WORD.findall(text)


def share_of_frame(request: str, example: Example) -> float:
    """How many of the words of the example's frame the request has too."""
    theirs = set(frame(example.text, example.outputs[0]))
    return len(theirs & set(_WORD.findall(request.casefold()))) / len(theirs) if theirs else 1


def nearest_examples(request: str, examples: Sequence[Example], count: int) -> list[Example]:
    """By their frames, so that a shared name or title draws in no example of another kind."""
    frames = [set(frame(each.text, each.outputs[0])) for each in examples]
    holders = Counter(word for words in frames for word in words)
    weights = {word: math.log(1 + len(frames) / number) for word, number in holders.items()}
    unquoted = re.sub(r"(?s)(?<!\w)'.*?'(?!\w)|\".*?\"", " ", request.casefold())
    asked = set(_WORD.findall(unquoted)) & weights.keys()

    def likeness(place: int) -> tuple[float, bool, int]:
        shared, theirs, ours = (
            sum(weights[word] for word in each) for each in (frames[place] & asked, frames[place], asked)
        )
        return round(shared / math.sqrt(theirs * ours or 1), 9), examples[place].corrected, place

    return [examples[place] for place in sorted(range(len(examples)), key=likeness, reverse=True)[:count]]
