"""Reaching a model's server over HTTP, and naming what goes wrong on the way."""

import asyncio
import contextlib
import email.utils
import json
import ssl
import time
from collections.abc import Iterator, Mapping

import httpx

from reflexion_tui.core.errors import ModelFault, PassingFault

CONNECT_SECONDS = 5
USER_AGENT = "reflexion"  # by which `reflexion serve` knows that it has been named as a back end
_SHORTEST_PAUSE = 1.0  # second


def client(url: str, timeout: float, headers: Mapping[str, str] | None = None) -> httpx.AsyncClient:
    """No proxy and no redirect: a prompt goes to the named server or nowhere."""
    return httpx.AsyncClient(
        base_url=url,
        headers={"User-Agent": USER_AGENT, **(headers or {})},
        trust_env=False,
        verify=authorities(url),
        timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
    )


def authorities(url: str) -> ssl.SSLContext:
    """The public ones and the system's, with those that SSL_CERT_FILE and SSL_CERT_DIR name."""
    if httpx.URL(url).scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it trusts none, since they take a while to load
    context = httpx.create_ssl_context(trust_env=False)
    context.load_default_certs()
    return context


def without_login(url: str) -> str:
    """The address as it may be shown."""
    return str(httpx.URL(url).copy_with(userinfo=b""))


@contextlib.contextmanager
def named_faults(url: str, how_to_start: str) -> Iterator[None]:
    url = without_login(url)
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout, ConnectionError) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise ModelFault(
                f"the certificate of {url} is not trusted ({error}); "
                "set SSL_CERT_FILE to the certificate of the authority that signed it"
            ) from None
        raise PassingFault(f"no model server answers at {url}; {how_to_start}") from None
    except httpx.TimeoutException:
        raise PassingFault(f"the server at {url} hangs; restart it, or raise engine.timeout") from None
    except httpx.HTTPError as error:
        raise PassingFault(f"the server at {url} broke off its reply ({error}); check its log") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ModelFault(f"{url} does not answer as a model server would; check the address") from None


async def send(http: httpx.AsyncClient, path: str, body: object, patience: float) -> httpx.Response:
    """A POST, or without a body a GET. A server that is loading or busy is waited for.

    A success is left unread, to be streamed.
    """
    request = http.build_request(
        "GET" if body is None else "POST",
        path,
        content=None if body is None else json.dumps(body),
        headers={"Content-Type": "application/json"},
    )
    deadline = time.monotonic() + patience
    while (response := await http.send(request, stream=True)).status_code != httpx.codes.OK:
        await response.aread()
        pause = _retry_after(response)
        if pause is None and not _is_loading(response):
            break
        if time.monotonic() + (pause or 0) > deadline:
            state = "is still loading its model" if pause is None else f"is busy for {pause:.0f} seconds more"
            raise ModelFault(
                f"the server at {without_login(str(http.base_url))} {state}; wait, or raise engine.timeout"
            )
        await asyncio.sleep(max(pause or 0, _SHORTEST_PAUSE))
    return response


def _is_loading(response: httpx.Response) -> bool:
    return response.status_code == httpx.codes.SERVICE_UNAVAILABLE and "loading" in response.text.lower()


def _retry_after(response: httpx.Response) -> float | None:
    """The seconds that a busy server asks us to wait. It gives a number or a date."""
    if response.status_code != httpx.codes.TOO_MANY_REQUESTS and not response.is_server_error:
        return None
    given = response.headers.get("Retry-After", "")
    if date := email.utils.parsedate_tz(given):
        return max(email.utils.mktime_tz(date) - time.time(), 0)
    return float(given) if given.replace(".", "", 1).isdecimal() else None
