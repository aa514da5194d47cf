"""Ready-made checks of readiness and health."""

import socket
import urllib.request
from collections.abc import Mapping

from supervisor.spec import Check, Launch, Run


class CheckFailed(Exception):
    pass


def http(url: str, headers: Mapping[str, str] | None = None) -> Check:
    """Passes on a status below 400."""

    def check(_: Run, timeout: float) -> None:
        # With no handlers for proxies, redirects or errors, only the named address is asked.
        opener = urllib.request.OpenerDirector()
        opener.add_handler(urllib.request.HTTPSHandler() if url.startswith("https:") else urllib.request.HTTPHandler())
        with opener.open(urllib.request.Request(url, headers=dict(headers or {})), timeout=timeout) as response:
            if response.status >= 400:
                raise CheckFailed(f"HTTP {response.status} {response.read(200).decode(errors='replace')}".strip())

    return check


def tcp(port: int, host: str = "127.0.0.1") -> Check:
    def check(_: Run, timeout: float) -> None:
        socket.create_connection((host, port), timeout).close()

    return check


def command(launch: Launch) -> Check:
    """Passes when the command ends with code 0."""
    return lambda run, timeout: run.execute(launch, timeout)


def heartbeat(max_silence: float) -> Check:
    """Passes while `Run.beat` has been called within the last `max_silence` seconds."""

    def check(run: Run, _: float) -> None:
        if (silence := run.seconds_since_beat()) > max_silence:
            raise CheckFailed(f"no heartbeat for {silence:.0f} s")

    return check
