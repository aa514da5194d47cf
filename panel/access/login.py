"""The login page. It is ours and not Gradio's, whose logins know no roles and end with the process."""

from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse

from panel.access.identity import Access
from panel.tabs.render import render


def login_page(access: Access, refused_name: str | None = None) -> HTMLResponse:
    direct = f"https://{access.space_hosts[0]}/" if access.space_hosts else "./"
    page = render("login.html", direct=direct, refused_name=refused_name)
    return HTMLResponse(page, 200 if refused_name is None else 400, {"Cache-Control": "no-store"})


def root_of(request: HTTPConnection) -> str:
    """The page's address from that of the request. It is relative, so it holds behind a proxy that adds a prefix."""
    return "../" * (request.scope["path"].count("/") - 1) or "./"
