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
from reflexion_tui.core.text import shorten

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


def _refuse_cloud_tag(name: str) -> None:
    if re.search(r":(.*-)?cloud\b", name, re.IGNORECASE):
        raise BadInput(f"{name} runs in Ollama's cloud, and prompts stay local; choose a local model")


@contextlib.asynccontextmanager
async def _client(name: str = "", timeout: float | None = 30) -> AsyncIterator[Any]:
    _refuse_cloud_tag(name)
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


def _short_name(name: str) -> str:
    """As Ollama lists it: without the default registry, namespace and tag."""
    return re.sub(
        r"^(\w+://)?(registry\.ollama\.ai/)?(library/)?|(:latest)?(:local)?$", "", name.strip().lower()
    )


def _entry_for(name: str, entries: list[dict[str, Any]]) -> dict[str, Any]:
    return next((each for each in entries if _short_name(str(each["model"])) == _short_name(name)), {})


async def _show(name: str, timeout: float) -> dict[str, Any]:
    """Asked directly, for `remote_host`. The server resolves the name, so no spelling slips by."""
    async with httpx.AsyncClient(trust_env=False, timeout=timeout) as http:
        with named_faults(host(), _HOW_TO_START):
            response = await http.post(f"{host()}/api/show", json={"model": name})
            if response.status_code == httpx.codes.NOT_FOUND:
                raise _missing(name)
            if not response.is_success:
                raise ModelFault(
                    f"Ollama at {host()} refused '{name}': {shorten(response.text, 200)}; check the name"
                )
            return dict(response.json())


def _refuse_alias(name: str, description: dict[str, Any]) -> None:
    if description.get("remote_host") or description.get("remote_model"):
        raise BadInput(f"{name} is an alias for a cloud model, and prompts stay local; choose another")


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
    _options: dict[str, float]
    _think_off: bool | str = False
    _think_on: bool | str = True
    _closed_template = ""  # the server's, if it ends every turn that it is given

    @classmethod
    async def open(cls, name: str, label: str, settings: EngineSettings) -> Self:
        _refuse_cloud_tag(name)
        listed = _entry_for(name, await _catalogue(min(settings.timeout, 30)))
        _refuse_alias(name, listed)
        shown = await _show(name, min(settings.timeout, 30))
        _refuse_alias(name, shown)
        facts, template = shown.get("model_info") or {}, shown.get("template") or ""
        trained = [size for key, size in facts.items() if key.endswith(".context_length")]
        parameters = dict(re.findall(r"(?m)^(\w+)\s+(\S+)", shown.get("parameters") or ""))
        continues = bool(re.search(r"\$last|\.Response", template))
        can_think = "thinking" in (shown.get("capabilities") or ())
        info = ModelInfo(
            name=label,
            context=min([settings.context or DEFAULT_CONTEXT, *trained]),
            digest=listed.get("digest", "")[:16],
            thinks=None if "<think>" in template and not can_think else False,
            can_think=can_think,
            prefills=continues or "range .Messages" in template,
            temperature=float(parameters["temperature"]) if "temperature" in parameters else None,
            details=f"Ollama at {host()}",
        )
        if template.strip() == "{{ .Prompt }}" and "RENDERER" not in shown.get("modelfile", ""):
            info.details += (
                "; it shows no chat template, so if replies are poor, add a TEMPLATE to its Modelfile"
            )
        model = cls(host(), name, info, settings.timeout, {})
        model._closed_template = "" if continues else template
        # The same in every request, since any change reloads the model.
        model._options = {"num_ctx": info.context}
        if settings.threads:
            model._options["num_thread"] = settings.threads
        if "repeat_penalty" not in parameters:
            model._options["repeat_penalty"] = 1.0  # Ollama's own default harms code, which repeats itself
        if facts.get("general.architecture") in ("gptoss", "gpt-oss"):  # it takes only levels
            info.thinks, model._think_off, model._think_on = True, "low", "medium"
        return model

    async def _reply(self, request: Request) -> AsyncGenerator[Chunk | Usage, None]:
        options = {
            **self._options,
            "num_predict": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed,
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
        if self.info.can_think:
            body["think"] = self._think_on if request.thinking else self._think_off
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
                    self.info.device = self.info.device or await self._device()
                    cut_short = part.get("done_reason") == "length"
                    yield Usage(part.get("prompt_eval_count", 0), part.get("eval_count", 0), cut_short)
        if len(recent) == _REPEAT_LIMIT and len(set(recent)) == 1:
            # The server is well, so the other tasks go on; and the same request would end the same way.
            raise Fault(f"{self.info.name} repeated one token until Ollama broke off its reply")

    async def _device(self) -> str:
        """Known only once the model is loaded."""
        with contextlib.suppress(httpx.HTTPError, ValueError, LookupError, TypeError, ArithmeticError):
            loaded = (await self._http.get("/api/ps", timeout=CONNECT_SECONDS)).json()["models"]
            entry = _entry_for(self._name, loaded)
            share = entry["size_vram"] / entry["size"]
            return "CPU" if share == 0 else "GPU" if share == 1 else f"GPU ({share:.0%} of the model)"
        return "unknown device"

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
