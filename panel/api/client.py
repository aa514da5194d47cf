"""Talks to a running panel, for the command line."""

from typing import Annotated, Any, NoReturn

import requests
import typer

from panel.access.identity import local_url
from panel.settings.configuration import configuration_here
from panel.settings.model import SettingsError

# Exit codes. 2 is also what a wrong use of the command gives.
NOT_AS_WANTED, REFUSED, UNREACHABLE = 1, 2, 3

UrlOption = Annotated[
    str | None, typer.Option("--url", envvar="CRAFTDECK_URL", help="The panel's address; by default, this folder's.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def fail(message: str, exit_code: int) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(exit_code)


class PanelClient:
    """Finds the address and PANEL_PASSWORD as the panel itself does. A failed request ends the command."""

    def __init__(self, url: str | None = None) -> None:
        try:
            settings = configuration_here().settings.panel
        except SettingsError as error:
            fail(str(error), REFUSED)
        self.url = (url if "://" in url else f"http://{url}").rstrip("/") if url else local_url(settings)
        self.session = requests.Session()
        self.session.trust_env = url is not None  # a proxy cannot reach this machine's panel
        if settings.password:
            self.session.headers["X-API-Key"] = settings.password.get_secret_value().encode()

    def request(self, method: str, path: str, *, timeout: float = 60, **options: Any) -> requests.Response:
        try:
            response = self.session.request(method, self.url + path, timeout=timeout, allow_redirects=False, **options)
        except requests.RequestException:
            fail(f"No panel answers at {self.url}. Start it with `craftdeck`, or give --url.", UNREACHABLE)
        if response.status_code >= 300 and not _is_failed_start(response):
            fail(_explain(response), REFUSED)
        return response

    def get(self, path: str, **parameters: Any) -> Any:
        return self._json(self.request("GET", path, params=parameters))

    def post(self, path: str, body: Any = None) -> Any:
        return self._json(self.request("POST", path, json=body))

    def _json(self, response: requests.Response) -> Any:
        try:
            return response.json()
        except ValueError:
            fail(f"What answers at {self.url} is not a Craftdeck panel. Check PORT or --url.", UNREACHABLE)


def _is_failed_start(response: requests.Response) -> bool:
    """The command goes on to show the component's state, and exits with NOT_AS_WANTED."""
    return response.status_code == 409 and response.url.endswith(("/start", "/restart"))


def _explain(response: requests.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"The panel answered {response.status_code} {response.reason}."
