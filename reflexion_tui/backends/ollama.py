"""A local Ollama server."""

import contextlib
import importlib
import json
import os
import re
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Any, Self

import httpx

from reflexion_tui.backends.schemas import schema_of
from reflexion_tui.backends.server import CONNECT_SECONDS, ServerModel, named_faults
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import BadInput, Fault, ModelFault
from reflexion_tui.core.model import DEFAULT_CONTEXT, Chunk, ModelInfo, Request, Usage

_HOW_TO_START = "start it with `ollama serve`, or correct OLLAMA_HOST"
_PORT = 11434
_REPEAT_LIMIT = 25  # Ollama ends a stream without `done` after about 30 identical tokens


def host() -> str:
    """OLLAMA_HOST, read as Ollama reads it."""
    given = os.environ.get("OLLAMA_HOST", "").strip(" \"'")
    address = f"127.0.0.1{given}" if given.startswith(":") else given or "127.0.0.1"
    try:
        url = httpx.URL(address if "://" in address else f"http://{address}")
        if url.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:-]+", url.host):
            raise ValueError
        if not 0 <= (url.port or 0) < 2**16:
            raise ValueError
    except (httpx.InvalidURL, ValueError):
        raise BadInput(
            f"OLLAMA_HOST is {given!r}, which is no address; set it like 127.0.0.1:{_PORT}"
        ) from None
    if "://" not in address and not re.search(r":\d+(/|$)", address):
        url = url.copy_with(port=_PORT)
    return str(url.copy_with(host="127.0.0.1") if url.host in ("0.0.0.0", "::") else url).rstrip("/")


@contextlib.contextmanager
def _without_variables() -> Iterator[None]:
    """The package crashes on some proxy variables, and sends OLLAMA_API_KEY to any host."""
    hidden = {key: os.environ.pop(key) for key in list(os.environ) if re.search("(?i)proxy|^ollama_", key)}
    try:
        yield
    finally:
        os.environ.update(hidden)


@contextlib.asynccontextmanager
async def _client(name: str = "", timeout: float | None = 30) -> AsyncIterator[Any]:
    if re.search(r":(.*-)?cloud$", name, re.IGNORECASE):
        raise BadInput(f"{name} runs in Ollama's cloud, and prompts stay local; choose a local model")
    url = host()
    with _without_variables():
        package = importlib.import_module("ollama")
        client = package.AsyncClient(
            url,
            trust_env=False,
            follow_redirects=False,
            timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
        )
    try:
        with named_faults(url, _HOW_TO_START):
            yield client
    except package.ResponseError as error:
        if error.status_code == httpx.codes.NOT_FOUND and name:
            raise _missing(name) from None
        raise ModelFault(f"Ollama at {url} refused: {error}; check its log") from None
    finally:
        await client.close()


def _missing(name: str) -> ModelFault:
    return ModelFault(f"Ollama has no model '{name}'; get it with `reflexion models pull ollama:{name}`")


async def _catalogue(timeout: float) -> list[dict[str, Any]]:
    """Asked directly, since the package drops `remote_host`, the only sign of an alias for a cloud model."""
    async with httpx.AsyncClient(trust_env=False, timeout=timeout) as http:
        with named_faults(host(), _HOW_TO_START):
            answer = (await http.get(f"{host()}/api/tags")).raise_for_status().json()
            return [{"model": entry.get("name"), **entry} for entry in answer["models"] or []]


async def local_models() -> list[tuple[str, int]]:
    """The name and size of each chat model that runs on the server itself."""
    return [
        (entry["model"], entry.get("size") or 0)
        for entry in await _catalogue(2)
        if not entry.get("remote_host")
        and not re.search(r"embed|minilm|\bbge\b|cloud$", entry["model"] or "")
    ]


async def pull(name: str, progress: Callable[[str, int, int], None]) -> None:
    async with _client(name, timeout=600) as client:
        async for update in await client.pull(name, stream=True):
            progress(update.status or name, update.completed or 0, update.total or 0)
            if update.status == "success":
                return
    raise ModelFault(f"the download of {name} stopped early; run the command again to resume")


class OllamaModel(ServerModel):
    how_to_start = _HOW_TO_START
    _load_options: dict[str, int]
    _closed_template = ""  # the server's, if it ends every turn that it is given

    @classmethod
    async def open(cls, name: str, label: str, settings: EngineSettings) -> Self:
        async with _client(name, min(settings.timeout, 30)) as client:
            catalogue = await _catalogue(min(settings.timeout, 30))
            names = (name.lower(), f"{name.lower()}:latest")
            entry = next((entry for entry in catalogue if str(entry["model"]).lower() in names), {})
            if entry.get("remote_host"):
                raise BadInput(
                    f"{name} is an alias for a cloud model, and prompts stay local; choose another"
                )
            shown = await client.show(name)
        trained = [size for key, size in (shown.modelinfo or {}).items() if key.endswith(".context_length")]
        template = shown.template or ""
        continues = bool(re.search(r"\$last|\.Response", template))
        info = ModelInfo(
            name=label,
            context=min([settings.context or DEFAULT_CONTEXT, *trained]),
            digest=entry.get("digest", "")[:16],
            thinks="thinking" in (shown.capabilities or ()),
            prefills=continues or "range .Messages" in template,
            details=f"Ollama at {host()}",
        )
        model = cls(host(), name, info, settings.timeout, {})
        model._closed_template = "" if continues else template
        # The same in every request, since any change reloads the model.
        model._load_options = {"num_ctx": info.context}
        if settings.threads:
            model._load_options["num_thread"] = settings.threads
        return model

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        options = {
            **self._load_options,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
            "top_k": 40,
            "top_p": 0.95,
            "repeat_penalty": 1.0,  # code repeats itself
        }
        path, conversation = self._conversation(request)
        body = {
            "model": self._name,
            **conversation,
            "stream": True,
            "truncate": False,
            "shift": False,
            "keep_alive": "30m",
            "options": options,
        }
        if request.constraint:
            body["format"] = schema_of(request.constraint)
        elif request.stop:
            body["options"] = {**options, "stop": request.stop}
        recent: deque[str] = deque(maxlen=_REPEAT_LIMIT)
        async with contextlib.aclosing(self._lines(path, body)) as lines:
            async for line in lines:
                part = json.loads(line)
                if "error" in part:
                    raise self._refusal(500, part["error"])
                message = part.get("message") or {"content": part.get("response")}
                recent.append(str(message.get("content") or message.get("thinking") or "").strip())
                yield Chunk(message.get("thinking") or "", thinking=True)
                yield Chunk(message.get("content") or "")
                if part.get("done"):
                    cut_short = part.get("done_reason") == "length"
                    yield Usage(part.get("prompt_eval_count", 0), part.get("eval_count", 0), cut_short)
        if len(recent) == _REPEAT_LIMIT and len(set(recent)) == 1:
            # The server is well, so the other tasks go on; and the same request would end the same way.
            raise Fault(f"{self.info.name} repeated one token until Ollama broke off its reply")

    def _conversation(self, request: Request) -> tuple[str, dict[str, Any]]:
        """The route, and the prompt in its form."""
        turns = self._messages(request)
        if not self._closed_template or turns[-1]["role"] != "assistant":
            return "/api/chat", {"messages": turns}
        *earlier, opening = (turn["content"] for turn in turns)
        if [turn["role"] for turn in turns[:-1]] != ["system", "user"]:
            return "/api/chat", {"messages": turns[:-1]}
        # Only this route takes a template, and so a reply's opening after it; but it takes just one turn.
        literal = json.dumps(opening, ensure_ascii=False)
        template = self._closed_template + "{{ " + literal + " }}"
        return "/api/generate", {"system": earlier[0], "prompt": earlier[1], "template": template}

    def _refusal(self, status: int, reason: object) -> Exception:
        return _missing(self._name) if status == httpx.codes.NOT_FOUND else super()._refusal(status, reason)
