"""The pages for those who are not let in. The login is ours: Gradio's knows no roles and ends with the process."""

from collections.abc import Mapping

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse

from panel.access.identity import Access
from panel.tabs.render import render
from supervisor.status import Status


def login_page(access: Access, name: str = "", refusal: str | None = None) -> HTMLResponse:
    direct = f"https://{access.space_hosts[0]}/" if access.space_hosts else "./"
    page = render("login.html", direct=direct, name=name, refusal=refusal)
    return HTMLResponse(page, 400 if refusal else 200, {"Cache-Control": "no-store"})


def states_page(access: Access, statuses: Mapping[str, Status]) -> HTMLResponse:
    page = render("states_only.html", statuses=statuses.values(), why=access.why_closed, in_space=access.space_hosts)
    return HTMLResponse(page, 200, {"Cache-Control": "no-store"})


def root_of(request: HTTPConnection) -> str:
    """The page's address from that of the request. It is relative, so it holds behind a proxy that adds a prefix."""
    return "../" * (request.scope["path"].count("/") - 1) or "./"
