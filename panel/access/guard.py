"""Stands before every route, Gradio's too. It finds the caller, and closes to all but the owner what is not marked."""

import re
from collections.abc import Sequence

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brain.errors import BrainError
from panel.access.identity import ANONYMOUS, OPERATOR, Access, Mode
from panel.access.login import login_page, root_of
from panel.access.sign_in_codes import without_codes
from panel.callers import ADMIN, VISITOR, Caller, NotAllowed, Role, role_for

MAX_BODY_BYTES = 4 << 20

# What the page needs of Gradio's routes. Each event has a role of its own besides.
_FRAME = re.compile(
    r"/|/(assets|static|svelte)/.*|/theme\.css|/favicon\.ico|/manifest\.json|/robots\.txt|/gradio_api/startup-events"
)
_EVENTS = re.compile(r"/config/?|/gradio_api/(info/?|run/predict/?)")
_STREAMS = re.compile(r"/gradio_api/(app_id/?|queue/(join|data)|cancel|heartbeat/[^/]+)")
_UPLOADS = re.compile(r"/gradio_api/(upload|upload_progress|file=.*)")
_BRAIN = re.compile(r"/v1(/.*)?")
_OWN_BODY_LIMIT = re.compile(r"/v1/.*|/api/[^/]+/[^/]+|/backups/import|/server/files/.*|/gradio_api/upload")


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Guard:
    def __init__(self, app: ASGIApp, access: Access, routes: Sequence[BaseRoute] = ()) -> None:
        """`routes` are ours, whose endpoints may be marked with `open_to`."""
        self._app = app
        self._access = access
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, path = HTTPConnection(scope), scope["path"]
        try:
            caller, usage_name = await self._admit(request, path)
        except Refusal as refusal:
            return await self._response(refusal, request)(scope, receive, send)
        scope["user"], scope.setdefault("state", {})["caller"] = caller, usage_name
        if path == "/" and caller.role is Role.VISITOR:
            if self._access.anyone_may_watch and "login" not in request.query_params:
                return await RedirectResponse("watch", 302)(scope, receive, send)
            if self._access.mode is Mode.PASSWORD:
                return await login_page(self._access)(scope, receive, send)
        if not _OWN_BODY_LIMIT.fullmatch(path):
            receive = _limited(receive)
        if caller.role is Role.VIEWER and not _FRAME.fullmatch(path):
            send = without_codes(send)
        return await self._app(scope, receive, self._unframeable(send) if path == "/" else send)

    async def _admit(self, request: HTTPConnection, path: str) -> tuple[Caller, str]:
        """The caller, and the name under which the brain counts their use."""
        access, tokens = self._access, _tokens(request)
        holders = [holder for token in tokens if (holder := access.holder_of(token))]
        clients = [name for token in tokens if (name := access.caller_with(token))]
        for_brain = bool(_BRAIN.fullmatch(path))
        if for_brain and clients and ADMIN not in holders:
            return Caller(clients[0], Role.VISITOR), clients[0]
        needed = Role.OPERATOR if for_brain else self._role_for(request.scope)
        try:
            caller = max(holders, key=lambda holder: holder.role) if holders else self._without_token(request)
        except Refusal:
            if needed > Role.VISITOR or (access.mode is Mode.OPEN and path == "/"):
                raise
            caller = VISITOR
        if for_brain and access.mode is Mode.OPEN and not holders:
            if access.brain_is_open:
                return VISITOR, ANONYMOUS
            caller = VISITOR
        if caller is VISITOR and tokens and not clients:
            await access.delay_wrong_guess()
        if caller is VISITOR and needed > Role.VISITOR:
            raise Refusal(401, _advice(access.mode, for_brain))
        try:
            caller.require(needed)
        except NotAllowed as error:
            raise Refusal(403, str(error)) from None
        return caller, OPERATOR if caller.role >= Role.OPERATOR else ANONYMOUS

    def _without_token(self, request: HTTPConnection) -> Caller:
        is_open = self._access.mode is Mode.OPEN
        caller = ADMIN if is_open else self._access.logged_in(request.cookies)
        if caller:
            self._require_own_site(request, check_host=is_open)
        return caller or VISITOR

    def _role_for(self, scope: Scope) -> Role:
        path = scope["path"]
        if _FRAME.fullmatch(path):
            return Role.VISITOR
        if _EVENTS.fullmatch(path):
            # With no password off loopback, Gradio serves a page whose only event lists the states.
            return Role.VISITOR if self._access.mode is Mode.STATES_ONLY else Role.VIEWER
        if _STREAMS.fullmatch(path):
            return Role.VIEWER
        if _UPLOADS.fullmatch(path):
            return Role.OPERATOR
        route = next((route for route in self._routes if route.matches(scope)[0] is Match.FULL), None)
        return role_for(getattr(route, "endpoint", None))

    def _response(self, refusal: Refusal, request: HTTPConnection) -> Response:
        body = {"detail": refusal.message}
        if _BRAIN.fullmatch(request.scope["path"]):
            code = "invalid_api_key" if refusal.status == 401 else None
            body = BrainError(refusal.status, refusal.message, code=code).body()
        elif refusal.status == 401 and self._access.mode is Mode.PASSWORD and _is_browsing(request):
            return RedirectResponse(f"{root_of(request)}?login", 303)
        return JSONResponse(body, refusal.status, {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None)

    def _require_own_site(self, request: HTTPConnection, *, check_host: bool) -> None:
        """A browser acts for whichever site asks, so what needs no token must come from our own page."""
        headers = request.headers
        host = headers.get("host", "")
        if check_host and not self._access.knows_host(host):
            raise Refusal(
                403,
                "The panel has no password and does not know this host name. "
                "Add it to CRAFTDECK_ALLOWED_HOSTS, or set PANEL_PASSWORD.",
            )
        if "origin" in headers:
            is_foreign = not self._access.is_own_origin(headers["origin"], (host, headers.get("x-forwarded-host", "")))
        else:  # an image or script tag sends no Origin; following a link to the page is fine
            is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.url.path != "/"
        if is_foreign:
            raise Refusal(
                403,
                "Another site may not drive the panel. If this is your proxy, add its name to CRAFTDECK_ALLOWED_HOSTS.",
            )

    def _unframeable(self, send: Send) -> Send:
        """With no password, a site that framed the page could trick the operator into clicking it."""
        if self._access.mode is not Mode.OPEN:
            return send
        policy = b"frame-ancestors 'self'" + (b" https://huggingface.co" if self._access.space_hosts else b"")

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", policy)]
            await send(message)

        return send_with_policy


def _tokens(request: HTTPConnection) -> list[str]:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    given = (request.headers.get("x-api-key", ""), bearer if scheme.lower() == "bearer" else "")
    # Headers arrive as Latin-1, and clients send other letters either so or as UTF-8.
    spellings = {spelling for token in given for spelling in (token, token.encode("latin-1").decode(errors="replace"))}
    return [token.strip() for token in sorted(spellings) if token.strip()]


def _advice(mode: Mode, for_brain: bool) -> str:
    how = "as `Authorization: Bearer` or `X-API-Key`"
    if for_brain:
        return f"A token is missing or wrong. Send API_KEY or PANEL_PASSWORD {how}; set one if there is none."
    if mode is Mode.STATES_ONLY:
        return "This panel is open to other machines and has no password, so it shows states only. Set PANEL_PASSWORD."
    return f"A token is missing or wrong. Send PANEL_PASSWORD, VIEWER_KEY or a token made on the page {how}."


def _is_browsing(request: HTTPConnection) -> bool:
    return request.scope["method"] == "GET" and request.headers.get("accept", "").startswith("text/html")


def _limited(receive: Receive) -> Receive:
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, f"A request here may have at most {MAX_BODY_BYTES >> 20} MB.")
        return message

    return receive_within_limit
