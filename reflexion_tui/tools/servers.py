"""MCP servers. They run outside the sandbox, and each is started once, when it is first needed."""

import asyncio
import contextlib
import json
import keyword
import logging
import os
import re
import shlex
import tempfile
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from reflexion_tui.config import McpServer, SandboxSettings
from reflexion_tui.consent import Consent, is_loopback
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tools.calls import Call, Tool

if TYPE_CHECKING:  # it is slow to import
    from mcp import Client, types

_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
}
_CALLERS_ERRORS = (-32602, -32601)  # JSON-RPC's codes for wrong arguments and an unknown name
_LARGEST_SCRIPT = 2**20  # bytes


class Servers:
    def __init__(
        self, settings: Mapping[str, McpServer], root: Path, consent: Consent, limits: SandboxSettings
    ) -> None:
        self._settings, self._root, self._consent, self._limits = settings, root, consent, limits
        self._connections: dict[str, _Connection] = {}
        self._allowed: set[str] = set()

    def require(self, name: str) -> None:
        """Raises unless the server is defined, and the user allows it."""
        if name not in self._settings:
            raise BadInput(f"reflexion.toml has no [mcp.{name}]; add it, with a command or a url")
        if name in self._allowed:
            return
        server = self._settings[name]
        reads = f", and call {', '.join(server.reads)} there without asking" if server.reads else ""
        if server.command:
            words = _words(server)
            files = [path for word in words if os.path.isfile(path := self._root / word) and path.suffix]
            scripts = [each.read_bytes() for each in files if _is_script(each)]
            variables = [f"{key}=…" for key in server.env]
            deed = f"start `{' '.join([*variables, shlex.join(words)])}` in {self._root}, outside the sandbox"
            self._consent.require(deed + reads, b"".join([json.dumps(server.env).encode(), *scripts]))
        elif reads or server.headers or not is_loopback(server.url):
            self._consent.require(
                f"send calls of tools to {server.url}{reads}", json.dumps(server.headers).encode()
            )
        self._allowed.add(name)

    async def tools(self, name: str) -> list[Tool]:
        listed = await self._connection(name).listed()
        return [_as_tool(name, each, self._settings[name]) for each in listed.values()]

    async def send(self, name: str, call: Call) -> Call:
        """Returns it with its result or error. After a `Fault`, it may or may not have been carried out."""
        return await self._connection(name).send(call)

    async def close(self) -> None:
        while self._connections:
            await self._connections.popitem()[1].close()

    def _connection(self, name: str) -> "_Connection":
        self.require(name)
        if name not in self._connections or self._connections[name].has_ended:
            self._connections[name] = _Connection(name, self._settings[name], self._root, self._limits)
        return self._connections[name]


class _Connection:
    """The client must be opened and closed by one task, so it has its own."""

    def __init__(self, name: str, server: McpServer, root: Path, limits: SandboxSettings) -> None:
        self._name, self._server, self._root, self._limits = name, server, root, limits
        self._opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._tools: dict[str, types.Tool] = {}
        self._cause = "it closed the connection"
        self._task = asyncio.create_task(self._stay_open())

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    async def listed(self) -> dict[str, "types.Tool"]:
        await self._client()
        return self._tools

    async def send(self, call: Call) -> Call:
        from mcp import MCPError

        client, seconds = await self._client(), self._limits.tool_seconds
        if not (tool := self._tools.get(call.tool)):
            raise Fault(f"the MCP server {self._name} no longer has the tool {call.tool}")
        names = {_identifier(name): name for name in tool.input_schema.get("properties", {})}
        arguments = {names.get(name, name): value for name, value in call.arguments.items()}
        try:
            async with asyncio.timeout(seconds):
                reply = await client.call_tool(tool.name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code in _CALLERS_ERRORS:
                return Call(call.tool, call.arguments, error=error.message)
            await self.close()
            cause = (
                f"it took more than {seconds:g} seconds" if isinstance(error, TimeoutError) else _cause(error)
            )
            raise Fault(f"the tool {call.tool} of the MCP server {self._name} failed: {cause}") from None
        text = "\n".join(getattr(each, "text", f"({each.type})") for each in reply.content)
        if max(len(text), len(json.dumps(reply.structured_content))) > self._limits.output_kb * 1024:
            raise Fault(f"the tool {call.tool} gave more than {self._limits.output_kb} KB")
        if reply.is_error:
            return Call(call.tool, call.arguments, error=text or "It failed.")
        value: Any = text if reply.structured_content is None else reply.structured_content
        # The protocol has a value that is no object wrapped in one.
        is_wrapped = isinstance(value, dict) and list(value) == ["result"]
        return Call(call.tool, call.arguments, value["result"] if is_wrapped else value)

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    async def _client(self) -> "Client":
        awaited: list[asyncio.Future[Any]] = [self._opened, self._task]
        seconds = self._limits.command_seconds  # a launcher may first have to install the server
        await asyncio.wait(awaited, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if not self._opened.done() or self.has_ended:
            cause = self._cause if self.has_ended else f"it did not answer within {seconds:g} seconds"
            await self.close()
            raise Fault(f"cannot use the MCP server {self._name}: {cause}")
        return self._opened.result()

    async def _stay_open(self) -> None:
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            try:
                async with self._connected(errors) as client:
                    pages = [await client.list_tools()]
                    while pages[-1].next_cursor:
                        pages.append(await client.list_tools(cursor=pages[-1].next_cursor))
                    self._tools = {_identifier(tool.name): tool for page in pages for tool in page.tools}
                    self._opened.set_result(client)
                    await asyncio.Event().wait()
            except Exception as error:
                errors.seek(0)
                self._cause = f"{_cause(error)}. {one_line(errors.read(100_000))[-200:]}".strip(". ")

    @contextlib.asynccontextmanager
    async def _connected(self, errors: IO[str]) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.stdio import stdio_client
        from mcp.client.streamable_http import streamable_http_client

        for library in ("mcp", "client"):  # their logs would be written over the screen
            logging.getLogger(library).addHandler(logging.NullHandler())
        server = self._server
        async with contextlib.AsyncExitStack() as stack:
            if server.command:
                program, *words = _words(server)
                parameters = StdioServerParameters(
                    command=program, args=words, env=server.env, cwd=self._root
                )
                transport = stdio_client(parameters, errors)  # type: ignore[arg-type]
            else:
                http = httpx2.AsyncClient(
                    headers=server.headers, timeout=None, trust_env=not is_loopback(server.url)
                )
                transport = streamable_http_client(
                    server.url, http_client=await stack.enter_async_context(http)
                )
            yield await stack.enter_async_context(Client(transport, cache=None))


def _words(server: McpServer) -> list[str]:
    try:
        words = shlex.split(server.command) if isinstance(server.command, str) else server.command
    except ValueError as error:
        raise BadInput(f"cannot read the command `{server.command}`: {error}") from None
    return [os.path.expanduser(word) for word in words]


def _is_script(path: Path) -> bool:
    """Consent lapses when one changes. A file of data changes with every use."""
    return (
        path.suffix in (".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb")
        and path.stat().st_size < _LARGEST_SCRIPT
    )


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return shorten(one_line(str(error)), 200) or type(error).__name__


def _identifier(name: str) -> str:
    plain = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{plain}_" if keyword.iskeyword(plain) else plain


def _as_tool(server: str, tool: "types.Tool", settings: McpServer) -> Tool:
    properties, required = tool.input_schema.get("properties", {}), tool.input_schema.get("required", ())
    names = sorted(properties, key=lambda name: name not in required)
    parameters, notes = [], []
    for name in names:
        schema = properties[name] if isinstance(properties[name], dict) else {}
        kind = f": {_TYPES[str(schema['type'])]}" if str(schema.get("type")) in _TYPES else ""
        default = "" if name in required else f" = {schema.get('default')!r}"
        parameters.append(f"{_identifier(name)}{kind}{default}")
        if note := f"one of {schema['enum']}" if "enum" in schema else schema.get("description"):
            notes.append(f"{_identifier(name)}: {shorten(str(note), 120)}")
    is_read = tool.name in settings.reads or bool(tool.annotations and tool.annotations.read_only_hint)
    return Tool(
        name=_identifier(tool.name),
        signature=f"({', '.join(parameters)})",
        about=" ".join([shorten(tool.description or "", 400), *notes]),
        parameters=tuple(map(_identifier, names)),
        required=tuple(_identifier(name) for name in names if name in required),
        server=server,
        held=not is_read,
    )
