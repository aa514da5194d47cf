"""Stands before every route, Gradio's too. What it does not list as open is closed."""

import re

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brain.errors import BrainError
from panel.access import ANONYMOUS, OPERATOR, Access, Mode
from panel.callers import ADMIN, Caller, Role
from panel.gradio_internals import is_logged_in

MAX_BODY_BYTES = 4 << 20

_ALWAYS_OPEN = re.compile(r"/health|/gradio_api/startup-events")
_PAGE_FRAME = re.compile(
    r"/|/login/?|/(assets|static|svelte)/.*|/theme\.css|/favicon\.ico|/manifest\.json|/robots\.txt"
)
# With no password off loopback, Gradio serves a page whose only event lists the states.
_STATES_PAGE = re.compile(r"/config/?|/gradio_api/(info/?|run/predict/?)")
_BRAIN = re.compile(r"/v1(/.*)?")
_OWN_BODY_LIMIT = re.compile(r"/v1/.*|/backups/import|/gradio_api/upload")


class Refusal(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        path = scope["path"]
        try:
            name = scope.setdefault("state", {})["caller"] = await self._admit(HTTPConnection(scope), path)
            scope["user"] = ADMIN if name == OPERATOR else Caller(name, Role.VISITOR)
        except Refusal as refusal:
            return await _response(refusal, path)(scope, receive, send)
        if not _OWN_BODY_LIMIT.fullmatch(path):
            receive = _limited(receive)
        return await self._app(scope, receive, self._unframeable(send) if path == "/" else send)

    async def _admit(self, request: HTTPConnection, path: str) -> str:
        try:
            return await self._identify(request, path)
        except Refusal:
            if _ALWAYS_OPEN.fullmatch(path):
                return ANONYMOUS
            raise

    async def _identify(self, request: HTTPConnection, path: str) -> str:
        access = self._access
        tokens = _tokens(request)
        callers = [caller for token in tokens if (caller := access.caller_with(token))]
        for_brain = bool(_BRAIN.fullmatch(path))
        if OPERATOR in callers:
            return OPERATOR
        if callers and for_brain:
            return callers[0]
        if access.mode is Mode.OPEN:
            self._require_own_site(request, check_host=True)
            if not for_brain:
                return OPERATOR
            if access.brain_is_open:
                return ANONYMOUS
        elif is_logged_in(request):
            self._require_own_site(request, check_host=False)
            return OPERATOR
        elif _PAGE_FRAME.fullmatch(path) or (access.mode is Mode.STATES_ONLY and _STATES_PAGE.fullmatch(path)):
            return ANONYMOUS
        if tokens and not callers:
            await access.delay_wrong_guess()
        raise Refusal(401, _advice(access.mode, for_brain))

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
    return f"A token is missing or wrong. Send PANEL_PASSWORD {how}."


def _response(refusal: Refusal, path: str) -> JSONResponse:
    body = {"detail": refusal.message}
    if _BRAIN.fullmatch(path):
        body = BrainError(
            refusal.status, refusal.message, code="invalid_api_key" if refusal.status == 401 else None
        ).body()
    return JSONResponse(body, refusal.status, {"WWW-Authenticate": "Bearer"} if refusal.status == 401 else None)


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
