"""Log in and out. These take the place of Gradio's routes of the same paths."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, RedirectResponse, Response

from common.errors import Invalid, Refused
from panel.access.accounts import LOGIN_SECONDS
from panel.access.identity import Mode
from panel.access.login import login_page, root_of
from panel.callers import Role, open_to
from panel.deck import Deck

Field = Annotated[str, Form()]


def router(deck: Deck) -> APIRouter:
    routes, access = APIRouter(), deck.access
    in_frames, plain = access.cookie_names

    @routes.post("/login")
    @routes.post("/login/")
    @open_to(Role.VISITOR)
    async def log_in(request: Request, username: Field = "", password: Field = "") -> Response:
        """A browser's form is answered with a page, and a program with JSON."""
        to_page = RedirectResponse(root_of(request), 303)
        is_browser = request.headers.get("accept", "").startswith("text/html")
        if access.mode_for(request) is not Mode.PASSWORD:
            return to_page if is_browser or not access.why_closed else JSONResponse({"detail": access.why_closed}, 400)
        try:
            if not await access.log_in(username, password, request.state.client):
                raise Invalid("That name or password is wrong.")
        except Refused as refusal:
            if is_browser:
                return login_page(access, username[:100], str(refusal))
            raise
        cookie = await run_in_threadpool(access.start_login, username, _page_of(request))
        answer = to_page if is_browser else JSONResponse({"success": True})
        answer.set_cookie(in_frames, cookie, int(LOGIN_SECONDS), httponly=True, samesite="none", secure=True)
        answer.set_cookie(plain, cookie, int(LOGIN_SECONDS), httponly=True)
        return answer

    @routes.get("/login")
    @routes.get("/logout")
    @open_to(Role.VISITOR)
    def to_the_page(request: Request) -> Response:
        answer = RedirectResponse(f"{root_of(request)}?login", 303)
        if request.url.path.endswith("/logout") and request.user.role > Role.VISITOR:
            access.log_out(request.cookies)
            answer.delete_cookie(in_frames, samesite="none", secure=True)
            answer.delete_cookie(plain)
        return answer

    return routes


def _page_of(request: Request) -> str | None:
    """The address of the page that sent this form. A proxy may have told the browser to send no Referer."""
    origin, referer = request.headers.get("origin", ""), request.headers.get("referer", "")
    if not origin.startswith(("http://", "https://")):
        return None
    return referer.partition("?")[0].rpartition("/")[0] + "/" if referer.startswith(f"{origin}/") else f"{origin}/"
