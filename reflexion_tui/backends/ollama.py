"""A local Ollama server."""

import contextlib
import importlib
import json
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from typing import Any, Self

import httpx

from reflexion_tui.backends.server import CONNECT_SECONDS, ServerModel, action_schema, named_faults
from reflexion_tui.config import EngineSettings
from reflexion_tui.core.errors import BadInput, ModelFault
from reflexion_tui.core.model import DEFAULT_CONTEXT, Chunk, ModelInfo, Request, Usage

_HOW_TO_START = "start it with `ollama serve`, or correct OLLAMA_HOST"
_PORT = 11434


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
    remote = {entry["model"] for entry in await _catalogue(2) if entry.get("remote_host")}
    async with _client() as client:
        models = (await client.list()).models
    return [
        (model.model, int(model.size or 0))
        for model in models
        if model.model not in remote and not re.search(r"embed|minilm|\bbge\b|cloud$", model.model)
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
        info = ModelInfo(
            name=label,
            context=min([settings.context or DEFAULT_CONTEXT, *trained]),
            digest=entry.get("digest", "")[:16],
            thinks="thinking" in (shown.capabilities or ()),
            # Only a template that leaves the last turn open lets the model continue it.
            prefills=bool(re.search(r"\$last|\.Response", shown.template or "")),
            details=f"Ollama at {host()}",
        )
        model = cls(host(), name, info, settings.timeout, {})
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
        body = {
            "model": self._name,
            "messages": self._messages(request),
            "stream": True,
            "truncate": False,
            "shift": False,
            "keep_alive": "30m",
            "options": {**options, "stop": request.stop} if request.stop and not request.actions else options,
        }
        if request.actions:
            body["format"] = action_schema(request.actions)
        async with contextlib.aclosing(self._lines("/api/chat", body)) as lines:
            async for line in lines:
                part = json.loads(line)
                if "error" in part:
                    raise self._refusal(500, part["error"])
                message = part.get("message") or {}
                yield Chunk(message.get("thinking") or "", thinking=True)
                yield Chunk(message.get("content") or "")
                if part.get("done"):
                    cut_short = part.get("done_reason") == "length"
                    yield Usage(part.get("prompt_eval_count", 0), part.get("eval_count", 0), cut_short)

    def _refusal(self, status: int, reason: object) -> Exception:
        return _missing(self._name) if status == httpx.codes.NOT_FOUND else super()._refusal(status, reason)
