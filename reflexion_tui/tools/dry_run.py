"""One trial's use of its tools. They work on a copy of the folder, and calls to the outside are held."""

import asyncio
import contextlib
import dataclasses
import json
import os
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.schema import nearest
from reflexion_tui.sandbox.box import scratch
from reflexion_tui.sandbox.conversation import Conversation, Ended
from reflexion_tui.sandbox.guest.tools import decode, encode
from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.changes import Change, changes_between
from reflexion_tui.tools.toolbox import SHELL, SQL, Toolbox

MOST_CALLS = 1000  # of one program
_NOT_SENT = "This call is held until the operator accepts it, so its result cannot be used."


class Output(NamedTuple):
    """Of one program."""

    calls: list[Call]
    printed: str
    error: str


class DryRun:
    """Make it with `dry_run`."""

    def __init__(self, toolbox: Toolbox, stack: contextlib.AsyncExitStack) -> None:
        self.toolbox, self._stack = toolbox, stack
        self.copy = stack.enter_context(scratch())
        self._original = stack.enter_context(scratch())
        self.tools: dict[str, Tool] = {}
        self.calls: list[Call] = []
        self.has_sent = False  # a held call has gone out, and cannot be taken back
        self.on_call: Callable[[Call], None] = lambda _: None
        self.may_send: Callable[[Sequence[Call]], Awaitable[bool]] | None = None
        self._functions: Conversation | None = None
        self._programs: Conversation | None = None
        self._program_stack = stack.push_async_exit(contextlib.AsyncExitStack())
        self._seconds = toolbox.sandbox.limits.tool_seconds

    @property
    def held(self) -> list[Call]:
        return [call for call in self.calls if call.held]

    def stamp(self) -> object:
        """It differs after a file has been written or a call has been held."""
        tree = Tree(self.copy)
        files = [(name, os.lstat(self.copy / name)) for name in tree.files if not name.endswith("-shm")]
        return len(self.held), tree.folders, [(name, it.st_size, it.st_mtime_ns) for name, it in files]

    async def changes(self) -> list[Change]:
        if not self.toolbox.folder:
            return []
        try:
            return await asyncio.to_thread(
                changes_between, self._original, self.copy, self.toolbox.hidden_names
            )
        except OSError as error:
            raise Fault(f"cannot read what the trial has changed: {error}") from None

    async def call(self, name: str, /, *arguments: Any, **keywords: Any) -> Call:
        """A call that is wrong comes back with its error. A tool that breaks raises a `Fault`."""
        if name not in self.tools:
            raise BadInput(f"no tool is named '{name}'; {nearest(name, self.tools)}")
        tool = self.tools[name]
        named = dict(zip(tool.parameters, arguments, strict=False))
        call = Call(name, {**named, **keywords}, extra=arguments[len(named) :])
        if not (tool.server or tool.takes_code) or (name == SQL and self.toolbox.database):
            call = await self._call_function(call, arguments, keywords)
        elif error := _misfit(tool, call, named.keys() & keywords.keys()):
            call = dataclasses.replace(call, error=error)
        elif tool.held:
            call = dataclasses.replace(call, held=True)
        elif tool.server:
            call = await self.toolbox.servers.send(tool.server, call)
        else:
            call = await self._call_command(call)
        self.calls.append(call)
        self.on_call(call)
        return call

    async def run(self, program: str, today: date) -> Output:
        """It has the variables of the last program."""
        first = len(self.calls)
        self._programs = self._programs or await self._start_programs(today)
        try:
            reply = await self._programs.ask({"program": program}, self._seconds)
            for _ in range(MOST_CALLS):
                if "printed" in reply:
                    return Output(self.calls[first:], str(reply["printed"]), str(reply.get("error", "")))
                reply = await self._programs.ask(await self._serve(reply), self._seconds)
            cause = f"made more than {MOST_CALLS:,} calls"
        except Ended as ended:
            cause = str(ended)
        self._programs = None
        await self._program_stack.aclose()
        return Output(self.calls[first:], "", f"The program {cause}.")

    async def _start(self) -> None:
        toolbox = self.toolbox
        try:
            await asyncio.to_thread(toolbox.copy_folder, self._original)
            await asyncio.to_thread(Tree(self._original).copy_to, self.copy)
        except OSError as error:
            raise Fault(f"cannot copy {toolbox.folder}: {error}") from None
        tools = toolbox.built_in(self._original)
        if toolbox.files or toolbox.database:
            tools = [*await self._start_functions(), *tools]
        for name in toolbox.server_names:
            tools += await toolbox.servers.tools(name)
        for name, count in Counter(tool.name for tool in tools).most_common(1):
            if count > 1:
                raise BadInput(f"two tools are named {name}; leave one of them out")
        self.tools = {tool.name: tool for tool in tools}

    async def _start_functions(self) -> list[Tool]:
        toolbox, beside = self.toolbox, self._stack.enter_context(scratch())
        files = [toolbox.place_file(file, self.copy, beside / str(n)) for n, file in enumerate(toolbox.files)]
        conversing = toolbox.sandbox.converse("serve_functions", self.copy, [beside])
        self._functions = await self._stack.enter_async_context(conversing)
        order = {"files": [*map(str, files)], "database": toolbox.database, "seconds": self._seconds * 0.8}
        try:
            reply = await self._functions.ask(order, toolbox.sandbox.limits.command_seconds)
        except Ended as ended:
            reply = {"error": f"it {ended}"}
        names = ", ".join(file.name for file in toolbox.files)
        if "error" in reply:
            raise BadInput(f"cannot load the tools of {names}: {reply['error']}")
        if files and not reply["tools"]:
            raise BadInput(f"{names} has no public function; write one")
        return [Tool(**each) for each in reply["tools"]]

    async def _start_programs(self, today: date) -> Conversation:
        """Without a shell, the tools are a program's only way to the folder."""
        folder = self.copy if self.toolbox.has_shell else self._program_stack.enter_context(scratch())
        conversing = self.toolbox.sandbox.converse("serve_programs", folder)
        programs = await self._program_stack.enter_async_context(conversing)
        try:
            await programs.ask(
                {"tools": list(self.tools), "today": str(today)}, self.toolbox.sandbox.limits.command_seconds
            )
        except Ended as ended:
            raise Fault(f"the sandbox cannot run a program: it {ended}") from None
        return programs

    async def _serve(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """Whatever a program sends may be anything."""
        try:
            number = int(request.get("need", len(self.calls) + 1))
            if "need" in request:
                number = range(1, len(self.calls) + 1).index(number) + 1
            else:
                name, arguments = self.tools[request["tool"]].name, tuple(decode(request["arguments"]))
                keywords = {str(key): value for key, value in decode(request["keywords"]).items()}
        except Exception as error:
            raise Ended(f"made a call that cannot be read ({error})") from None
        if "need" not in request:
            await self.call(name, *arguments, **keywords)
        elif self.calls[number - 1].held and self.may_send and await self.may_send(self.held):
            await self._send_held()
        call = self.calls[number - 1]
        if call.held:
            return {"error": _NOT_SENT} if "need" in request else {"held": number}
        return {"error": call.error} if call.error else {"result": encode(call.result)}

    async def _send_held(self) -> None:
        for place, call in enumerate(self.calls):
            if call.held:
                self.has_sent = True
                self.calls[place] = await self.toolbox.servers.send(self.tools[call.tool].server, call)
                self.on_call(self.calls[place])
                if self.calls[place].error:
                    return

    async def _call_function(self, call: Call, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Call:
        assert self._functions
        order = {"tool": call.tool, "arguments": encode(tuple(arguments)), "keywords": encode(keywords)}
        try:
            reply = await self._functions.ask(order, self._seconds)
            if "fault" in reply:
                raise Ended(f"failed for a cause outside the call: {reply['fault']}")
            return dataclasses.replace(call, result=decode(reply.get("result")), error=reply.get("error", ""))
        except (Ended, ImportError) as cause:
            raise Fault(f"the tool {call.tool} {cause}") from None

    async def _call_command(self, call: Call) -> Call:
        [text] = map(str, call.arguments.values())
        if command := self.toolbox.commands.get(call.tool):
            done = await command(text, self.copy)
        else:
            done = await self.toolbox.sandbox.command(
                text, self.copy, seconds=self._seconds, starts=("python3", "python", "node")
            )
        if done.succeeded:
            return dataclasses.replace(call, result=done.text if command else done.output or done.errors)
        failure = "" if done.broken_limit else f"It failed with status {done.status}."
        return dataclasses.replace(call, error=f"{done.text}\n{failure}".strip("\n"))


@contextlib.asynccontextmanager
async def dry_run(toolbox: Toolbox) -> AsyncIterator[DryRun]:
    async with contextlib.AsyncExitStack() as stack:
        run = DryRun(toolbox, stack)
        await run._start()
        yield run


def _misfit(tool: Tool, call: Call, repeated: set[str]) -> str:
    """What Python would say of a function's call. A held call must be found wrong before it is held."""
    unknown = [name for name in call.arguments if name not in tool.parameters]
    missing = [name for name in tool.required if name not in call.arguments]
    if call.extra or repeated or unknown or missing:
        return f"TypeError: the parameters are {tool.name}{tool.signature}"
    try:
        json.dumps(dict(call.arguments), allow_nan=False)
    except (TypeError, ValueError) as error:
        return f"TypeError: {error}"
    if tool.name == SHELL and any("\0" in str(each) for each in call.arguments.values()):
        return "ValueError: a command cannot hold a null byte"
    return ""
