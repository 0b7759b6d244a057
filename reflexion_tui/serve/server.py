"""The HTTP server: who may call it, its routes, its limits, and the status of each error."""

import asyncio
import contextlib
import dataclasses
import ipaddress
import json
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from reflexion_tui.backends import ollama
from reflexion_tui.backends.connection import USER_AGENT
from reflexion_tui.config import Settings
from reflexion_tui.core.errors import BadInput, ModelFault, Overflow, Refusal, explain
from reflexion_tui.core.model import Chunk, Usage
from reflexion_tui.core.text import one_line
from reflexion_tui.debug import log
from reflexion_tui.serve import ollama_api, openai_api
from reflexion_tui.serve.feedback import Feedback
from reflexion_tui.serve.log import NotFound, Served
from reflexion_tui.serve.protocols import Body, Exchange, Json
from reflexion_tui.serve.service import Service

MAX_BODY_MB = 4
MAX_REQUESTS = 100  # at once, whether running or waiting for the model
_BODY_SECONDS = 30
_EXCHANGES: dict[str, Callable[[Json], Exchange]] = {
    "/v1/chat/completions": openai_api.Completion,
    "/api/chat": ollama_api.OllamaChat,
    "/api/generate": ollama_api.OllamaGenerate,
}
# The first that fits gives the status, and OpenAI's code.
_ERRORS: tuple[tuple[type[Exception], int, str], ...] = (
    (NotFound, 404, "model_not_found"),
    (Overflow, 400, "context_length_exceeded"),
    (Refusal, 400, "unsupported_value"),
    (BadInput, 400, "invalid_value"),
    (ModelFault, 502, "model_failed"),
    (Exception, 500, "server_error"),
)


class _FeedbackBody(Body):
    id: str = ""
    model: str = ""  # with `request`, for a client that does not show the id
    request: str = ""
    answer: Any = None
    passed: bool | None = None
    feedback: str = ""


class App:
    """An ASGI application."""

    def __init__(self, service: Service, token: str = "") -> None:
        self._service, self._token, self._requests = service, token, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        self._requests += 1
        try:
            self._admit(request)
            path = scope["path"].rstrip("/")
            data = await _json_of(request) if request.method == "POST" else {}
            if request.method == "POST" and path in _EXCHANGES:
                await _until_hung_up(
                    asyncio.create_task(self._chat(_EXCHANGES[path](data), request, send)), receive
                )
                return
            response = _as_json(await self._route(request, path, data))
        except ClientDisconnect:
            return
        except Exception as error:
            status, body = _described(error, scope["path"])
            response = _as_json(body, status, {"Retry-After": "1"} if status == 429 else {})
        finally:
            self._requests -= 1
        await response(scope, receive, send)

    def _admit(self, request: Request) -> None:
        headers = request.headers
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            raise HTTPException(403, "a web page may not use this server")
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.strip().encode("latin-1"), self._token.encode())
            if scheme.lower() != "bearer" or not is_right:
                raise HTTPException(401, "this server needs its token as the API key")
        elif not is_loopback(_host_of(headers.get("host", ""))):  # a page's own name can be made to lead here
            raise HTTPException(403, "call this server as localhost, or start it with REFLEXION_TOKEN set")
        if headers.get("user-agent") == USER_AGENT:
            raise HTTPException(403, "`reflexion serve` cannot be reflexion's own back end")
        if self._requests > MAX_REQUESTS:
            raise HTTPException(
                429, f"the server has its limit of {MAX_REQUESTS} requests at once; try again"
            )

    async def _route(self, request: Request, path: str, data: Json) -> Json:
        service = self._service
        match request.method.replace("HEAD", "GET"), path.split("/", 3)[1:]:
            case "POST", ["v1", "feedback"]:
                return await self._feedback(_FeedbackBody.read(data), request)
            case "GET", ["v1", "models"]:
                return {"object": "list", "data": [*map(openai_api.model, service.names().values())]}
            case "GET", ["v1", "models", name]:
                return openai_api.model(service.find(name))
            case "GET", ["api", "tags"]:
                return {"models": [*map(ollama_api.model, service.names().values())]}
            case "POST", ["api", "show"]:
                return ollama_api.show(service, data)
            case "GET", ["api", "ps"]:
                return {"models": []}
            case "GET", ["api", "version"] | []:
                return {"version": ollama_api.VERSION}
        raise HTTPException(
            404, f"{request.method} {path[:100]} is not served; try POST {', '.join(_EXCHANGES)}"
        )

    async def _feedback(self, body: _FeedbackBody, request: Request) -> Json:
        service = self._service
        if not service.runtime.settings.learn:
            raise HTTPException(403, "this server was started with learning off")
        if not (body.id or (body.model and body.request)):
            raise BadInput("give a completion's `id`, or else its `model` and the text of its `request`")
        if body.answer is None and body.passed is None:
            raise BadInput("give the right `answer`, or else `passed` with any `feedback`")
        if body.id:
            served = service.log.get(body.id)
        else:
            name = service.find(body.model)
            served = service.log.last_in(name, service.key(name, body.request))
        feedback = Feedback(service, served, f"{_client(request)}, by feedback to the server")
        if body.answer is None:
            return dataclasses.asdict(await feedback.report(bool(body.passed), body.feedback))
        return dataclasses.asdict(await feedback.correct(body.answer))

    async def _chat(self, exchange: Exchange, request: Request, send: Send) -> None:
        if isinstance(exchange, ollama_api.OllamaChat) and not exchange.chat.messages:
            self._service.find(exchange.chat.name)
            await _as_json(exchange.loaded())(request.scope, request.receive, send)
            return
        chunks: list[Chunk] = []
        stream = _Stream(exchange, send)
        try:
            async with contextlib.aclosing(self._service.answer(exchange.chat, _client(request))) as answer:
                async for item in answer:
                    if isinstance(item, Served):
                        exchange.served = item
                    elif isinstance(item, Usage):
                        usage = item
                    elif exchange.streams:
                        await stream.write(exchange.piece(item))
                    else:
                        chunks.append(item)
            if exchange.streams:
                await stream.write(exchange.end(usage), is_last=True)
                return
        except Exception as error:
            if not stream.has_begun:
                raise
            await stream.write(exchange.framed(_described(error, request.scope["path"])[1]), is_last=True)
            return
        text, thinking = (
            "".join(each.text for each in chunks if each.thinking == side) for side in (False, True)
        )
        response = _as_json(
            exchange.whole(text, thinking, usage), headers={"X-Request-Id": exchange.served.id}
        )
        await response(request.scope, request.receive, send)


class _Stream:
    """It begins with its first piece, so that an error before then still gets its status."""

    def __init__(self, exchange: Exchange, send: Send) -> None:
        self._exchange, self._send, self.has_begun = exchange, send, False

    async def write(self, text: str, is_last: bool = False) -> None:
        if not self.has_begun:
            self.has_begun, exchange = True, self._exchange
            headers = {"content-type": exchange.media_type, "x-request-id": exchange.served.id}
            raw = [(name.encode(), value.encode()) for name, value in headers.items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": raw})
        await self._send({"type": "http.response.body", "body": text.encode(), "more_body": not is_last})


async def _until_hung_up(work: asyncio.Task[None], receive: Receive) -> None:
    """Once a request's body is read, all that can still arrive is the end of its connection."""
    hang_up = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hang_up.cancel()
        work.cancel()
        await asyncio.wait([work])
    if not work.cancelled():
        work.result()


async def _json_of(request: Request) -> Json:
    """Whatever type it is said to have, since `curl -d` calls it a form."""
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)))
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for piece in request.stream():
                body += piece
                _check_size(len(body))
        data = json.loads(body)
        # Half of a character, which JSON can spell, could be neither stored nor sent on.
        data = json.loads(json.dumps(data, ensure_ascii=False, allow_nan=False).encode(errors="replace"))
    except TimeoutError:
        raise HTTPException(408, f"the request did not arrive within {_BODY_SECONDS} seconds") from None
    except (ValueError, RecursionError) as error:
        raise BadInput(f"the request is not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise BadInput("the request must be a JSON object")
    return data


def _check_size(size: int) -> None:
    if size > MAX_BODY_MB * 2**20:
        raise HTTPException(413, f"the request is over the limit of {MAX_BODY_MB} MB")


def _as_json(body: Json, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.dumps(body), status, headers, "application/json")


def _described(error: Exception, path: str) -> tuple[int, Json]:
    if isinstance(error, HTTPException):
        message, status, code = error.detail, error.status_code, HTTPStatus(error.status_code).name.lower()
    else:
        log.error("a served request failed", exc_info=True)
        message = explain(error)
        _, status, code = next(each for each in _ERRORS if isinstance(error, each[0]))
    return status, {"error": message} if path.startswith("/api") else openai_api.error(message, status, code)


def _client(request: Request) -> str:
    return one_line(request.headers.get("user-agent", "")[:60]).partition(" ")[0] or "a client"


def _host_of(authority: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(f"//{authority}").hostname or ""
    return ""


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def check_address(settings: Settings, host: str, port: int, token: str) -> None:
    """A back end that leads here under another name is refused at its first request."""
    if not token and not is_loopback(host):
        raise BadInput(
            f"other machines can reach '{host}', so it needs a token; set REFLEXION_TOKEN to a secret"
        )
    for spec in filter(None, (settings.model, settings.reflector_model, settings.judge_model)):
        kind = spec.partition(":")[0].lower()
        address = ollama.shown_host() if kind == "ollama" else settings.url if kind == "openai" else ""
        with contextlib.suppress(ValueError):  # the back end says what is wrong with its address
            url = urlsplit(address or "")
            if url.port == port and (url.hostname == host or is_loopback(url.hostname or "")):
                raise BadInput(f"the server would be its own back end, on port {port}; choose another --port")


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command line handles them, as for any command


@contextlib.asynccontextmanager
async def listening(service: Service, host: str, port: int, token: str = "") -> AsyncIterator[str]:
    """Gives the server's address. Port 0 is any that is free."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise BadInput(f"cannot listen on {host}, port {port}: {error}; choose another --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply waits 40 ms for an ACK
    config = uvicorn.Config(
        App(service, token),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="critical",
        access_log=False,
        timeout_graceful_shutdown=1,
    )
    server = _Uvicorn(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        await serving
        await asyncio.gather(*server.server_state.tasks, return_exceptions=True)
