"""The two processes of a trial with tools: one holds the user's functions, and one runs the model's program.

Each exchanges lines of JSON with the host, which passes the calls of the second to the first.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import datetime
import enum
import functools
import importlib.util
import inspect
import io
import json
import os
import re
import sqlite3
import sys
import time
import traceback
import types
from collections.abc import Iterable
from typing import Any

from . import dates, plain

_PROGRAM = "<program>"
_MOST_PRINTED = 100_000  # characters
_MOST_ROWS = 1000


class _Host:
    def __init__(self) -> None:
        """Whatever code reads or prints must not touch the channel."""
        self._incoming, self._outgoing = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def hear(self) -> Any:
        return json.loads(self._incoming.readline())

    def ask(self, message: object) -> Any:
        print(json.dumps(message), file=self._outgoing, flush=True)
        return self.hear()


def encode(value: Any) -> Any:
    return plain.encode(value, _encode_other)


def _encode_other(value: Any) -> Any:
    if isinstance(value, _Held):
        return encode(value.result)
    if isinstance(value, enum.Enum):
        return encode(value.value)
    if dataclasses.is_dataclass(value):
        return [
            "object",
            encode({each.name: getattr(value, each.name) for each in dataclasses.fields(value)}),
        ]
    if hasattr(value, "keys"):
        return encode(dict(value))
    if hasattr(value, "model_dump") or isinstance(value, types.SimpleNamespace):
        return ["object", encode(vars(value))]
    if isinstance(value, Iterable):
        return encode(list(value))
    raise TypeError(f"a {type(value).__name__} cannot pass to or from a tool; use plain data")


def decode(data: Any) -> Any:
    return plain.decode(data, lambda _, fields: types.SimpleNamespace(**decode(fields)))


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def serve_functions() -> None:
    """The first message names the files and the database. Each later one is a call."""
    host = _Host()
    order = host.hear()
    try:
        functions = [each for path in order["files"] for each in _functions_of(path)]
    except BaseException as error:
        host.ask({"error": _described(error)})
        return
    by_name = dict(functions)
    if order["database"]:
        by_name["sql"] = functools.partial(_query, order["database"], order["seconds"])
    reply: dict[str, Any] = {"tools": [_description(name, function) for name, function in functions]}
    while True:
        call = host.ask(reply)
        try:
            result = by_name[call["tool"]](*decode(call["arguments"]), **decode(call["keywords"]))
            if inspect.iscoroutine(result):
                result = importlib.import_module("asyncio").run(result)
            reply = {"result": encode(result)}
        except Exception as error:
            is_outside = isinstance(error, (ConnectionError, TimeoutError, ImportError, MemoryError))
            is_outside |= "urlopen error" in str(error) or "No space left" in str(error)
            reply = {"fault" if is_outside else "error": _described(error)}


def _functions_of(path: str) -> list[tuple[str, Any]]:
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location(os.path.basename(path)[:-3], path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    own = [name for name, each in vars(module).items() if getattr(each, "__module__", "") == spec.name]
    public = getattr(module, "__all__", [name for name in own if not name.startswith("_")])
    found = [(name, getattr(module, name)) for name in public]
    return [(name, each) for name, each in found if callable(each) and not inspect.isclass(each)]


def _description(name: str, function: Any) -> dict[str, Any]:
    signature = inspect.signature(function)
    named = [each for each in signature.parameters.values() if not str(each).startswith("*")]
    return {
        "name": name,
        "signature": str(signature),
        "about": inspect.getdoc(function) or "",
        "parameters": [each.name for each in named],
        "required": [each.name for each in named if each.default is each.empty],
    }


def _query(database: str, seconds: float, query: str, parameters: Any = ()) -> Any:
    deadline = time.monotonic() + seconds
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA foreign_keys = ON")
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            cursor = connection.execute(query, parameters)
            rows = cursor.fetchmany(_MOST_ROWS + 1)
        except sqlite3.OperationalError:
            if time.monotonic() > deadline:
                raise ValueError(f"the query took more than {seconds:g} seconds") from None
            raise
        if len(rows) > _MOST_ROWS:
            raise ValueError(f"the query gives more than {_MOST_ROWS} rows; narrow it")
        if connection.in_transaction:
            raise ValueError("each query takes effect at once, so it cannot open a transaction")
        return [dict(row) for row in rows] if cursor.description else max(cursor.rowcount, 0)


class ToolError(Exception):
    pass


def _result_of(reply: dict[str, Any]) -> Any:
    if "error" in reply:
        raise ToolError(reply["error"])
    return decode(reply["result"])


class _Held:
    """Stands for the result of a call that has not been sent. Any use but printing asks for it."""

    def __init__(self, host: _Host, number: int) -> None:
        self._host, self._number = host, number

    @property
    def result(self) -> Any:
        return _result_of(self._host.ask({"need": self._number}))

    def __repr__(self) -> str:
        return f"<result of held call {self._number}>"

    def __getattr__(self, name: str) -> Any:
        return getattr(self.result, name)


def _forward(name: str) -> None:
    setattr(_Held, name, lambda held, *others: getattr(held.result, name)(*others))


for _name in "getitem iter len contains eq ne lt le gt ge add mul sub".split():  # noqa: SIM905
    _forward(f"__{_name}__")
for _kind in (bool, int, float):
    setattr(_Held, f"__{_kind.__name__}__", lambda held, kind=_kind: kind(held.result))


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        if self.tell() + len(text) > _MOST_PRINTED:
            raise OverflowError(f"the program printed more than {_MOST_PRINTED:,} characters")
        return super().write(text)


def _call(host: _Host, tool: str, /, *arguments: Any, **keywords: Any) -> Any:
    def needed(found: re.Match[str]) -> str:
        return json.dumps(str(_Held(host, int(found[1])).result))[1:-1]

    line = json.dumps({"tool": tool, "arguments": encode(arguments), "keywords": encode(keywords)})
    reply = host.ask(json.loads(re.sub(r"<result of held call (\d+)>", needed, line)))
    return _Held(host, reply["held"]) if "held" in reply else _result_of(reply)


def serve_programs() -> None:
    """The first message names the tools. Each later one is a program, which has the last one's variables."""
    host = _Host()
    order = host.hear()
    today = datetime.date.fromisoformat(order["today"])
    tools = {name: functools.partial(_call, host, name) for name in order["tools"]}
    variables = {"__name__": "__main__", **dates.names(today)}
    reply: dict[str, str] = {}
    while True:
        source = host.ask(reply)["program"]
        variables.update(tools)
        with contextlib.redirect_stdout(_Printed()) as printed:
            error = _run(source, variables)
        reply = {"printed": printed.getvalue(), "error": error}


def _run(source: str, variables: dict[str, Any]) -> str:
    """What went wrong, if anything."""
    try:
        exec(compile(ast.parse(source, _PROGRAM), _PROGRAM, "exec"), variables)
    except SystemExit as error:
        return _described(error) if error.code else ""
    except BaseException as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == _PROGRAM]
        number = frames[-1].lineno if frames else None
        lines = source.split("\n")[number - 1 : number] if number else []
        cause = str(error) if isinstance(error, ToolError) else _described(error)
        return f"`{lines[0].strip()}` failed. {cause}" if lines else cause
    return ""
