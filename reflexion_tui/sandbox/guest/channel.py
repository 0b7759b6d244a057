"""The pipe between the tests and the candidate. Plain data is copied; any other object stays at home."""

from __future__ import annotations

import builtins
import contextlib
import json
import os
import select
import time
import traceback
import types
from typing import Any, Callable

from . import plain
from .proxy import FOR_COMPARING, OPERATIONS, Proxy

CANDIDATE_FILE = "solution.py"
_LARGEST_MESSAGE = 2**26


class Gone(BaseException):
    """The other side stopped, hung or spoke nonsense."""


class Channel:
    def __init__(self, incoming: int, outgoing: int, operations: dict[str, Callable[..., Any]]) -> None:
        self._incoming, self._outgoing = incoming, os.fdopen(outgoing, "wb")
        self._operations = {**OPERATIONS, "call": _call, **operations}
        self.subjects: list[Any] | None = None  # on the tests' side, what they took from the code by name
        self._exported: dict[int, Any] = {}
        self._imported: dict[int, Any] = {}
        self._owner = os.getpid()
        self.deadline: float | None = None
        self.broken = ""
        self.questions = 0
        self.awaits = False  # whether the caller of an async function expects a coroutine, or its result
        self.last_call: tuple[Any, tuple[Any, ...], dict[str, Any]] | None = None

    def call(self, function: Proxy, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        self.last_call = (function, self._decode(self._encode(args), ours=True), keywords)
        result, was_async, after = self.ask("call", function, args, keywords)
        for argument, changed in zip(args, after):
            if isinstance(argument, (list, dict, set)) and type(changed) is type(argument):
                argument.clear()
                argument.extend(changed) if isinstance(argument, list) else argument.update(changed)
        return _ready(result) if was_async and self.awaits else result

    def ask(self, operation: str, *args: Any) -> Any:
        self.questions += operation not in FOR_COMPARING
        self._send([operation, self._encode(args)])
        return self.listen()

    def dismiss(self) -> None:
        with contextlib.suppress(Gone):
            self._send(["quit", None])

    def listen(self) -> Any:
        """Serve the other side's questions until it answers ours."""
        while True:
            kind, body = self._receive()
            if kind == "return":
                return body
            if kind == "raise":
                raise body
            if kind == "quit":
                raise self._break(str(body))
            try:
                reply = ["return", self._encode(self._operations[kind](*body))]
            except Exception as error:
                reply = ["raise", self._encode(error)]
            except (SystemExit, KeyboardInterrupt, GeneratorExit):
                reply = ["quit", "exited instead of returning"]
            self._send(reply)

    def _break(self, reason: str) -> Gone:
        self.broken = self.broken or reason
        return Gone(self.broken)

    def _send(self, message: Any) -> None:
        if os.getpid() != self._owner:  # a forked child that returned would answer a second time
            os._exit(0)
        if self.broken:
            raise Gone(self.broken)
        try:
            self._outgoing.write(json.dumps(message).encode() + b"\n")
            self._outgoing.flush()
        except OSError:
            raise self._break("exited instead of returning") from None

    def _receive(self) -> tuple[str, Any]:
        data = bytearray()
        while not data.endswith(b"\n"):
            left = None if self.deadline is None else self.deadline - time.monotonic()
            if (left is not None and left <= 0) or not select.select([self._incoming], [], [], left)[0]:
                raise self._break("timed out")
            block = os.read(self._incoming, 2**20)
            data += block
            if not block or len(data) > _LARGEST_MESSAGE:
                raise self._break("returned too much data" if block else "exited instead of returning")
        try:
            kind, body = json.loads(data)
            return kind, self._decode(body)
        except Exception:
            raise self._break("sent something that is not a result") from None

    def _encode(self, value: Any) -> Any:
        return plain.encode(value, self._export)

    def _decode(self, data: Any, ours: bool = False) -> Any:
        if ours:
            return plain.decode(data, lambda tag, body: "…")
        return plain.decode(data, self._import)

    def _export(self, value: Any) -> Any:
        if isinstance(value, Proxy):
            return ["yours", vars(value)["_handle"]]
        if isinstance(value, (types.FrameType, types.CodeType, types.TracebackType)):
            return None  # each leads to the tests' own variables
        if isinstance(value, Exception):
            frames = traceback.extract_tb(value.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == CANDIDATE_FILE]
            if isinstance(value, SyntaxError) and value.filename == CANDIDATE_FILE:
                lines.append(value.lineno)
            line = lines[-1] if lines else 0
            # An OSError keeps its file's name out of `args`.
            args = value.__reduce__()[1] if type(value).__module__ == "builtins" else value.args
            return ["error", [self._export(type(value)), self._encode(args), str(value)[:500], line]]
        self._exported[id(value)] = value
        if isinstance(value, type) and issubclass(value, Exception):
            base = next(each for each in value.__mro__ if each.__module__ == "builtins")
            return ["error_class", [id(value), value.__name__, base.__name__]]
        return ["mine", id(value)]

    def _import(self, tag: str, body: Any) -> Any:
        if tag == "yours":
            return self._exported[body]
        if tag == "mine":
            return self._imported.setdefault(body, Proxy(self, body))
        if tag == "error":
            kind, args = self._import(*body[0]), self._decode(body[1])
            # A built-in class words its own message. Any other has its constructor on the far side.
            error = kind(*args) if kind.__module__ == "builtins" else kind.__new__(kind, *args)
            error.candidate_message, error.candidate_line = body[2:]
            return error
        handle, name, base_name = body
        base = getattr(builtins, base_name)
        if not issubclass(base, Exception):
            raise TypeError(base_name)
        if name == base_name:
            return base
        return self._imported.setdefault(handle, type(name, (base,), {"__str__": _message}))


async def _ready(result: Any) -> Any:
    return result


def _message(error: Exception) -> str:
    return getattr(error, "candidate_message", None) or Exception.__str__(error)


def _call(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, bool, list[Any]]:
    """The result, whether it had to be awaited, and the arguments that the call may have changed."""
    result = function(*args, **keywords)
    if was_async := isinstance(result, types.CoroutineType):
        import asyncio

        result = asyncio.run(result)
    return result, was_async, [each if isinstance(each, (list, dict, set)) else None for each in args]
