"""`craftdeck join`: offer a panel an endpoint as a route, or this machine's memory, for as long as the command runs."""

import contextlib
import re
import signal
import socket
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

import requests
import typer

from brain.protocol.bodies import Json
from brain.routing.failures import error_message, error_object
from brain.settings import MAIN, ROUTE_NAME, base_url
from common.network import is_loopback
from panel.api.client import REFUSED, PanelClient, fail
from panel.lending import Lender

_BEATS_TO_LIVE = 3
_REQUEST_SECONDS = 10
_WILL_NOT_CLEAR = (400, 401, 403, 405, 413)


class _Offer(NamedTuple):
    path: str
    joined: str  # the words that tell of its acceptance
    body: Callable[[bool], Json]  # for the next heartbeat, given whether the last was accepted
    accepted: Callable[[], None] = lambda: None


def join(
    panel_url: Annotated[str, typer.Argument(help="The panel to join. Its password is read from PANEL_PASSWORD.")],
    endpoint: Annotated[
        str | None,
        typer.Option(help="The OpenAI-compatible server, as the panel reaches it; by default, this folder's panel."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The route's name; by default, its host and port.")] = None,
    api_key: Annotated[str | None, typer.Option(envvar="API_KEY", help="The key that the endpoint wants.")] = None,
    model: Annotated[str | None, typer.Option(help="Its chat model; by default main, or the first it lists.")] = None,
    embed_model: Annotated[str | None, typer.Option(help="Its embedding model, if it should embed.")] = None,
    alias: Annotated[
        list[str] | None, typer.Option(help="A name that it answers, in place of main. Repeatable.")
    ] = None,
    rank: Annotated[int, typer.Option(min=0, max=1000, help="Lower is tried first; local models are 100.")] = 10,
    concurrency: Annotated[int, typer.Option(min=1, max=1024, help="Requests that it is sent at once.")] = 4,
    images: Annotated[bool, typer.Option(help="Its model takes images.")] = False,
    timeout: Annotated[float, typer.Option(min=1, max=86_400, help="Seconds that an answer may be silent.")] = 600,
    every: Annotated[float, typer.Option(min=0.2, max=1200, help="Seconds between heartbeats.")] = 5,
    memory: Annotated[
        int | None,
        typer.Option(min=64, metavar="MB", help="Lend memory to the panel's split model; a server only if named too."),
    ] = None,
    listen: Annotated[
        str, typer.Option(help="Where the panel reaches that memory. It has no password: use a private network.")
    ] = "127.0.0.1:50052",
) -> None:
    """Lend a model server, or memory, to a panel. It is dropped when this command ends or misses three heartbeats."""
    panel, ttl = PanelClient(panel_url), every * _BEATS_TO_LIVE
    lender = Lender(memory, listen, ttl, panel.url) if memory else None
    url = _reachable_url(endpoint or PanelClient().url, panel.url) if endpoint or not lender else None
    name = name or re.sub(r"[^A-Za-z0-9.]+", "-", urlsplit(url).netloc if url else listen).strip("-")[-64:].lstrip(".-")
    if not re.fullmatch(ROUTE_NAME, name):
        fail("--name is up to 64 letters, digits, dots, dashes and underscores.", REFUSED)
    registration = {
        "url": url,
        "api_key": api_key or None,
        "model": model,
        "embed_model": embed_model,
        "aliases": alias or [MAIN],
        "rank": rank,
        "concurrency": concurrency,
        "images": images,
        "timeout": timeout,
        "ttl": ttl,
    }
    offers = [_Offer(f"routes/{name}", "Joined", partial(_as_route, registration, every))] if url else []
    if lender:
        offers.append(_Offer(f"routes/{name}/memory", "Lending memory to", lambda _: lender.offer(), lender.renew))
    leaving = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: leaving.set())
    with ThreadPoolExecutor() as pool:  # a thread for each, so that a slow endpoint cannot cost the panel its layers
        list(pool.map(lambda offer: _keep(offer, panel, name, every, leaving), offers))
    typer.echo(f"Left {panel.url}.")


def _reachable_url(endpoint: str, panel_url: str) -> str:
    """A loopback address means nothing to another machine, so give it the address that it would see."""
    try:
        parts, panel_host = urlsplit(base_url(endpoint)), urlsplit(panel_url).hostname or ""
    except ValueError as error:
        fail(f"An address is wrong: {error}.", REFUSED)
    if not is_loopback(parts.hostname or "") or is_loopback(panel_host):
        return parts.geturl()
    try:
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.connect((panel_host, 9))  # sends nothing: it only makes the system choose an interface
            host = probe.getsockname()[0]
    except OSError as error:
        fail(f"Cannot tell how {panel_host} would reach this machine ({error.strerror}). Give --endpoint.", REFUSED)
    return parts._replace(netloc=f"{host}:{parts.port}" if parts.port else host).geturl()


def _keep(offer: _Offer, panel: PanelClient, name: str, every: float, leaving: threading.Event) -> None:
    url = f"{panel.url.removesuffix('/v1')}/{offer.path}"
    send = partial(panel.session.request, url=url, timeout=_REQUEST_SECONDS, allow_redirects=False)
    said, has_joined = "", False

    def beat() -> str:
        """What there is to tell about this heartbeat."""
        nonlocal has_joined
        try:
            response = send("PUT", json=offer.body(has_joined))
        except _Unwell as trouble:
            # One slow answer from a busy server is no reason to leave, so the panel is left to count the misses.
            return f"Waiting: {trouble}."
        except requests.RequestException:
            return f"Waiting: no panel answers at {panel.url}."
        if response.status_code in _WILL_NOT_CLEAR:
            fail(f"The panel refused: {_reason(response)}", REFUSED)
        if not (has_joined := response.status_code in (200, 201)):
            return f"Waiting: {_reason(response)}"
        offer.accepted()
        return f"{offer.joined} {panel.url} as {name}." if response.status_code == 201 else ""

    try:
        while not leaving.is_set():
            if (news := beat()) and news != said:
                typer.echo(news)
            said = news
            leaving.wait(every)
    finally:
        leaving.set()
        if has_joined:
            with contextlib.suppress(requests.RequestException):
                send("DELETE")


def _as_route(registration: Json, every: float, has_joined: bool) -> Json:
    from brain.routing.negotiation import chat_models, must_be_chosen  # slow to import

    url, key = registration["url"], registration["api_key"]
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        response = requests.get(f"{url}/models", headers=headers, timeout=every if has_joined else _REQUEST_SECONDS)
    except requests.RequestException:
        raise _Unwell(f"{url} does not answer; it must listen on that address") from None
    if response.status_code in (401, 403):
        fail(f"{url} wants a key, or refused this one. Give it as API_KEY or --api-key.", REFUSED)
    try:
        offered = [entry["id"] for entry in response.json()["data"]]
        first = (chatting := chat_models(offered) or offered)[0]
    except (ValueError, LookupError, TypeError):
        raise _Unwell(f"{url} lists no model yet (status {response.status_code})") from None
    if not registration["model"] and must_be_chosen(chatting, has_key=bool(key)):
        fail(f"{url} offers {len(chatting)} models, such as {', '.join(chatting[:5])}. Choose with --model.", REFUSED)
    registration["model"] = registration["model"] or first
    return registration


class _Unwell(Exception):
    """The endpoint cannot serve just now."""


def _reason(response: requests.Response) -> str:
    error = error_object(response.text)
    return error_message(error) if error else f"the panel answered {response.status_code} {response.reason}."
