"""A local Ollama server: its address, the models that it has, and getting more."""

import contextlib
import os
import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import httpx

from reflexion_tui.backends import connection
from reflexion_tui.core.concurrency import Progress
from reflexion_tui.core.errors import BadInput, ModelFault, PassingFault
from reflexion_tui.core.text import shorten

HOW_TO_START = "start it with `ollama serve`, or correct OLLAMA_HOST"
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


def shown_host() -> str:
    return connection.without_login(host())


def _refuse_cloud_tag(name: str) -> None:
    if re.search(r":(.*-)?cloud\b", name, re.IGNORECASE):
        raise BadInput(f"{name} runs in Ollama's cloud, and prompts stay local; choose a local model")


def missing(name: str) -> ModelFault:
    return ModelFault(f"Ollama has no model '{name}'; get it with `reflexion models pull ollama:{name}`")


@contextlib.asynccontextmanager
async def _response_to(path: str, body: object, timeout: float) -> AsyncIterator[httpx.Response]:
    async with connection.client(host(), timeout) as http:
        with connection.named_faults(host(), HOW_TO_START):
            response = await connection.send(http, path, body, timeout)
            await response.aread()
            yield response


async def _catalogue(timeout: float) -> list[dict[str, Any]]:
    """Asked directly, since the package drops `remote_host`, the only sign of an alias for a cloud model."""
    async with _response_to("/api/tags", None, timeout) as response:
        if not response.is_success:
            raise PassingFault(
                f"Ollama at {shown_host()} answered {response.status_code} "
                f"({shorten(response.text, 200)}); check the address"
            )
        return [{"model": entry.get("name"), **entry} for entry in response.json()["models"] or []]


def _short_name(name: str) -> str:
    """As Ollama lists it: without the default registry, namespace and tag."""
    return re.sub(
        r"^(\w+://)?(registry\.ollama\.ai/)?(library/)?|(:latest)?(:local)?$", "", name.strip().lower()
    )


def entry_for(name: str, entries: list[dict[str, Any]]) -> dict[str, Any]:
    return next((each for each in entries if _short_name(str(each["model"])) == _short_name(name)), {})


async def _show(name: str, timeout: float) -> dict[str, Any]:
    """Asked directly, for `remote_host`. The server resolves the name, so no spelling slips by."""
    async with _response_to("/api/show", {"model": name}, timeout) as response:
        if response.status_code == httpx.codes.NOT_FOUND:
            raise missing(name)
        if not response.is_success:
            raise ModelFault(
                f"Ollama at {shown_host()} refused '{name}': {shorten(response.text, 200)}; check the name"
            )
        return dict(response.json())


def _refuse_alias(name: str, description: dict[str, Any]) -> None:
    if description.get("remote_host") or description.get("remote_model"):
        raise BadInput(f"{name} is an alias for a cloud model, and prompts stay local; choose another")


async def describe(name: str, timeout: float) -> dict[str, Any]:
    """What the server shows of a model, with its digest. One that runs in the cloud is refused."""
    _refuse_cloud_tag(name)
    listed = entry_for(name, await _catalogue(timeout))
    _refuse_alias(name, listed)
    shown = await _show(name, timeout)
    _refuse_alias(name, shown)
    return {**shown, "digest": listed.get("digest", "")}


async def local_models() -> list[tuple[str, int]]:
    """The name and size of each chat model that runs on the server itself."""
    return [
        (entry["model"], entry.get("size") or 0)
        for entry in await _catalogue(2)
        if not entry.get("remote_host")
        and not re.search(r"embed|minilm|\bbge\b|cloud$", entry["model"] or "")
    ]


@contextlib.contextmanager
def _without_variables() -> Iterator[None]:
    """The package crashes on some proxy variables, and sends OLLAMA_API_KEY to any host."""
    hidden = {key: os.environ.pop(key) for key in list(os.environ) if re.search("(?i)proxy|^ollama_", key)}
    try:
        yield
    finally:
        os.environ.update(hidden)


async def pull(name: str, progress: Progress) -> None:
    _refuse_cloud_tag(name)
    url = host()
    with _without_variables():
        import ollama

        client = ollama.AsyncClient(
            url,
            trust_env=False,
            follow_redirects=False,
            verify=connection.authorities(url),
            timeout=httpx.Timeout(600, connect=connection.CONNECT_SECONDS),
        )
    try:
        with connection.named_faults(url, HOW_TO_START):
            async for update in await client.pull(name, stream=True):
                progress(update.status or name, update.completed or 0, update.total or 0)
                if update.status == "success":
                    return
    except ollama.ResponseError as error:
        if error.status_code == httpx.codes.NOT_FOUND and name:
            raise missing(name) from None
        raise ModelFault(f"Ollama at {shown_host()} refused: {error}; check its log") from None
    finally:
        await client.close()  # type: ignore[no-untyped-call]
    raise ModelFault(f"the download of {name} stopped early; run the command again to resume")
