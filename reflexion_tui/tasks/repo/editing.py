"""Showing files to a small model, and reading its edits: whole functions, whole files, or replacements."""

import ast
import re
import textwrap
from collections.abc import Mapping

from reflexion_tui.search import Index
from reflexion_tui.tasks.code.python_source import Function, parse
from reflexion_tui.tasks.fences import blocks

WHOLE_FILE_LIMIT = 2500  # characters
_REPLACEMENT = re.compile(r"(?ms)^<{5,} SEARCH\n(.*?)^={5,}\n(.*?)^>{5,} REPLACE")


def _functions(source: str) -> list[tuple[str, Function]]:
    """Top-level functions and methods, each with its class's name."""
    body = tree.body if (tree := parse(source.removeprefix("\ufeff"))) else []
    owners = [("", body), *((node.name, node.body) for node in body if isinstance(node, ast.ClassDef))]
    return [(owner, node) for owner, nodes in owners for node in nodes if isinstance(node, Function)]


def _source_of(function: Function, lines: list[str]) -> str:
    return "\n".join(lines[function.lineno - 1 : function.end_lineno])


def _docstring(function: Function, lines: list[str]) -> str:
    """Its source, if it has lines of its own."""
    first = function.body[0]
    stands_alone = ast.get_docstring(function) and not lines[first.lineno - 1][: first.col_offset].strip()
    return "\n".join(lines[first.lineno - 1 : first.end_lineno]) if stands_alone else ""


def _abridged(function: Function, lines: list[str]) -> str:
    """A model copies out a docstring, so it is shown only the first paragraph."""
    source, docstring = _source_of(function, lines), _docstring(function, lines)
    summary, cut, _ = docstring.partition("\n\n")
    return source.replace(docstring, summary + docstring.rstrip()[-3:], 1) if cut else source


def _with_docstring(new: Function, new_lines: list[str], old: Function, old_lines: list[str]) -> str:
    """Indented for the old one's place, and with its docstring, which may hold tests."""
    source = textwrap.dedent(_source_of(new, new_lines))
    lines = textwrap.indent(source, old_lines[old.lineno - 1][: old.col_offset]).split("\n")
    docstring, start = _docstring(old, old_lines), new.body[0].lineno - new.lineno
    same_indent = new.body[0].col_offset - new.col_offset == old.body[0].col_offset - old.col_offset
    if docstring and start and same_indent:
        copied = _docstring(new, new_lines)
        lines[start : start + copied.count("\n") + bool(copied)] = [docstring]
    return "\n".join(lines)


def excerpt(name: str, text: str, query: str) -> str:
    """A long file is cut down to the parts that bear most on the goal."""
    if len(text) <= WHOLE_FILE_LIMIT:
        return text.rstrip()
    lines = text.split("\n")
    functions = _functions(text) if name.endswith(".py") else []
    parts = [_abridged(node, lines) for _, node in functions] or re.split(r"\n\n(?=\S)", text)
    scores = Index([f"{part.partition('(')[0]} " * 3 + part for part in parts]).scores(query)
    shown: list[int] = []
    room = WHOLE_FILE_LIMIT
    for place in sorted(range(len(parts)), key=lambda place: -scores[place]):
        if not shown or (len(parts[place]) <= room and scores[place] * 2 >= max(scores)):
            shown.append(place)
            room -= len(parts[place])
    return "\n\n".join(parts[place] for place in sorted(shown))


def edited(files: Mapping[str, str], reply: str) -> dict[str, str]:
    """The files after the reply's edits. No other file can be touched."""
    result = dict(files)
    for before, code in blocks(reply):
        if not before and "\n" not in code.strip():
            continue  # a remark, not a file
        heading = before[-200:] + code.partition("\n")[0]
        names = sorted(files, key=lambda name: name not in heading)
        for name in names:
            if (new := _edit(name, result[name], code, alone=name in heading or len(names) == 1)) is not None:
                result[name] = new
                break
    return result


def _edit(name: str, text: str, code: str, alone: bool) -> str | None:
    if replacements := _REPLACEMENT.findall(code):
        for old, new in replacements:
            if text.count(old) != 1:
                return None
            text = text.replace(old, new)
        return text
    code = re.sub(rf"\A(#|//) *{re.escape(name)}\n", "", textwrap.dedent(code)).strip("\n") + "\n"
    if name.endswith(".py") and (spliced := _splice(text, code)) is not None:
        return spliced
    # Part of a long file was not shown, so a reply cannot stand for the whole.
    return code if alone and len(text) <= WHOLE_FILE_LIMIT and code.strip() and "```" not in text else None


def _splice(text: str, code: str) -> str | None:
    """Put each definition in place of the one with its name; new ones go before the first function."""
    tree, old, lines, new_lines = parse(code), _functions(text), text.split("\n"), code.split("\n")
    swaps: dict[Function, str] = {}
    additions = []
    for owner, function in _functions(code):
        same = [node for other, node in old if node.name == function.name and owner in ("", other)]
        if same:
            swaps[same[0]] = _with_docstring(function, new_lines, same[0], lines)
        elif not owner and not function.name.startswith("test"):
            additions.append(f"{_source_of(function, new_lines)}\n\n")
    whole_file = (
        len(text) <= WHOLE_FILE_LIMIT
        and len(swaps) == len(old)
        and code.partition("\n")[0] == lines[0]
        and not code.startswith("def ")
    )
    if not tree or not swaps or whole_file:
        return None
    for function in sorted(swaps, key=lambda node: -node.lineno):
        lines[function.lineno - 1 : function.end_lineno] = [swaps[function]]
    imports = [ast.unparse(node) for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    first = next(n for n, line in enumerate(lines) if re.match(r"(async def|def|class) |@", line))
    lines[first:first] = [*(f"{line}\n\n" for line in imports if line not in lines), *additions]
    return "\n".join(lines)
