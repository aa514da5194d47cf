"""`craftdeck join`: offer an endpoint to a panel as a route, for as long as the command runs."""

import contextlib
import re
import signal
import socket
import threading
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

import requests
import typer

from brain.routing.failures import error_message, error_object
from brain.settings import MAIN, ROUTE_NAME, base_url
from common.network import is_loopback
from panel.client import REFUSED, PanelClient, fail

_BEATS_TO_LIVE = 3
_REQUEST_SECONDS = 10
_WILL_NOT_CLEAR = (400, 401, 403, 405, 413)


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
) -> None:
    """Lend a model server to a panel. It is dropped when this command ends or misses three heartbeats."""
    panel = PanelClient(panel_url)
    url = _reachable_url(endpoint or PanelClient().url, panel.url)
    name = name or re.sub(r"[^A-Za-z0-9.]+", "-", urlsplit(url).netloc).strip("-")[-64:].lstrip(".-")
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
        "ttl": every * _BEATS_TO_LIVE,
    }
    _Membership(panel, name, registration).keep(every)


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


@dataclass
class _Membership:
    panel: PanelClient
    name: str
    registration: dict[str, Any]
    has_joined: bool = False

    def keep(self, every: float) -> None:
        leaving = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: leaving.set())
        said = None
        while not leaving.is_set():
            if (news := self._beat(every)) and news != said:
                typer.echo(news)
            said = news
            leaving.wait(every)
        self._leave()
        typer.echo(f"Left {self.panel.url}.")

    def _beat(self, every: float) -> str | None:
        """One heartbeat, and what there is to tell about it."""
        try:
            self._check_endpoint(every if self.has_joined else _REQUEST_SECONDS)
        except _Unwell as trouble:
            # One slow answer from a busy server is no reason to leave, so the panel is left to count the misses.
            return f"Waiting: {self.registration['url']} {trouble}."
        try:
            response = self._request("PUT", self.registration)
        except requests.RequestException:
            return f"Waiting: no panel answers at {self.panel.url}."
        if response.status_code in _WILL_NOT_CLEAR:
            fail(f"The panel refused: {_reason(response)}", REFUSED)
        self.has_joined = response.status_code in (200, 201)
        if not self.has_joined:
            return f"Waiting: {_reason(response)}"
        return f"Joined {self.panel.url} as {self.name}." if response.status_code == 201 else None

    def _check_endpoint(self, patience: float) -> None:
        url, key = self.registration["url"], self.registration["api_key"]
        try:
            response = requests.get(
                f"{url}/models", headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=patience
            )
        except requests.RequestException:
            raise _Unwell("does not answer; it must listen on that address") from None
        if response.status_code in (401, 403):
            fail(f"{url} wants a key, or refused this one. Give it as API_KEY or --api-key.", REFUSED)
        try:
            offered = [entry["id"] for entry in response.json()["data"]]
            self.registration["model"] = self.registration["model"] or (MAIN if MAIN in offered else offered[0])
        except (ValueError, LookupError, TypeError):
            raise _Unwell(f"lists no model yet (status {response.status_code})") from None

    def _leave(self) -> None:
        if self.has_joined:
            with contextlib.suppress(requests.RequestException):
                self._request("DELETE")

    def _request(self, method: str, body: dict[str, Any] | None = None) -> requests.Response:
        url = f"{self.panel.url.removesuffix('/v1')}/routes/{self.name}"
        return self.panel.session.request(method, url, json=body, timeout=_REQUEST_SECONDS, allow_redirects=False)


class _Unwell(Exception):
    """The endpoint cannot serve just now."""


def _reason(response: requests.Response) -> str:
    error = error_object(response.text)
    return error_message(error) if error else f"the panel answered {response.status_code} {response.reason}."
