"""Stands before every route, Gradio's too. It finds the caller, and closes to all but the owner what is not marked."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from brain.errors import BrainError
from common.errors import Refused
from common.units import MB
from panel.access.guesses import Client
from panel.access.identity import ANONYMOUS, OPERATOR, Access, Mode
from panel.access.login import login_page, root_of, states_page
from panel.access.sign_in_codes import without_codes
from panel.callers import ADMIN, VISITOR, Caller, NotAllowed, Role, role_for
from supervisor.status import Status


class Limit(NamedTuple):
    size: int  # of a request's body
    refusal: str


BODY_LIMIT = Limit(4 * MB, "A request here may have at most 4 MB.")
_MAX_DRAINED_BYTES = 64 * MB  # of a refused body; a client that is cut off may not read why

# What the page needs of Gradio's routes. Each event has a role of its own besides.
_FRAME = re.compile(
    r"/|/(assets|static|svelte)/.*|/theme\.css|/favicon\.ico|/manifest\.json|/robots\.txt|/gradio_api/startup-events"
)
_EVENTS = re.compile(r"/config/?|/gradio_api/(info/?|run/predict/?|app_id/?|queue/(join|data)|cancel|heartbeat/[^/]+)")
_UPLOADS = re.compile(r"/gradio_api/(upload|upload_progress|file=.*)")
_HOST = re.compile(r"[a-z0-9.-]+")
_BRAIN = re.compile(r"/v1(/.*)?")
_TAKES_A_FILE = re.compile(r"/api/[^/]+/[^/]+|/backups/import|/server/files/.*|/gradio_api/upload")


class Unknown(Refused):
    status = 401


class TooLarge(Refused):
    status = 413


class Guard:
    def __init__(
        self,
        app: ASGIApp,
        access: Access,
        routes: Sequence[BaseRoute],
        statuses: Callable[[], Mapping[str, Status]],
        upload_limit: Callable[[], Limit],
    ) -> None:
        """`routes` are ours, whose endpoints may be marked with `open_to`."""
        self._app = app
        self._access = access
        self._routes = routes
        self._statuses, self._upload_limit = statuses, upload_limit
        hub = ["https://huggingface.co"] if access.space_hosts else []
        hosts = [f"{host}:*" for host in sorted(access.named_hosts - {*access.space_hosts}) if _HOST.fullmatch(host)]
        self._framing = " ".join(["frame-ancestors 'self'", *hub, *hosts]).encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, path, access = HTTPConnection(scope), scope["path"], self._access
        client, mode = Client(request, receive), access.mode_for(request)
        app, receive = self._app, client.receive
        try:
            caller = scope["user"] = await self._admit(request, client, mode)
            if not _BRAIN.fullmatch(path):  # which has a limit of its own
                receive = _limited(
                    request, receive, self._upload_limit() if _TAKES_A_FILE.fullmatch(path) else BODY_LIMIT
                )
        except Refused as refusal:
            return await _response(refusal, request, mode)(scope, receive, send)
        scope.setdefault("state", {}).update(caller=_usage_name(caller), client=client)
        if path == "/" and caller.role is Role.VISITOR:
            if access.anyone_may_watch and "login" not in request.query_params:
                app = RedirectResponse("watch", 302)
            else:
                app = login_page(access) if mode is Mode.PASSWORD else states_page(access, self._statuses())
        if caller.role is Role.VIEWER and not _FRAME.fullmatch(path):
            send = without_codes(send)
        is_on_show = access.anyone_may_watch and path == "/watch"
        return await app(scope, receive, send if is_on_show else self._unframeable(send))

    async def _admit(self, request: HTTPConnection, client: Client, mode: Mode) -> Caller:
        access, for_brain = self._access, bool(_BRAIN.fullmatch(request.scope["path"]))
        holders = [holder for token in _tokens(request) if (holder := await access.holder_of(token, request, client))]
        brain_users = [holder for holder in holders if holder.role is Role.VISITOR]
        if for_brain and brain_users and ADMIN not in holders:
            return brain_users[0]
        needed = Role.OPERATOR if for_brain else self._role_for(request.scope)
        caller = max(holders, key=lambda holder: holder.role, default=VISITOR)
        if caller.role is Role.VISITOR:
            try:
                caller = self._without_token(request, mode)
            except NotAllowed:
                if needed > Role.VISITOR or (mode is Mode.OPEN and request.scope["path"] == "/"):
                    raise
                return VISITOR
            if for_brain and mode is Mode.OPEN:
                if not access.has_api_key:
                    return VISITOR
                caller = VISITOR
        if caller is VISITOR and needed > Role.VISITOR:
            raise Unknown(self._advice(mode, for_brain))
        caller.require(needed)
        return caller

    def _without_token(self, request: HTTPConnection, mode: Mode) -> Caller:
        """A browser acts for whichever site asks, so what needs no token must come from our own page."""
        access, headers = self._access, request.headers
        caller, page = access.logged_in(request.cookies) if mode is Mode.PASSWORD else (None, None)
        host = headers.get("host", "").lower()
        if access.mode is Mode.OPEN and not access.knows_host(host):
            raise NotAllowed(
                "The panel has no password and does not know this host name. "
                "Set PANEL_PASSWORD. With PANEL_OPEN, add the name to CRAFTDECK_ALLOWED_HOSTS."
            )
        if not caller and mode is not Mode.OPEN:
            return VISITOR
        if (origin := headers.get("origin")) is not None:
            # Behind a proxy that does not pass the host on, only the login knows the page's address.
            own = {host, headers.get("x-forwarded-host"), *access.named_hosts} - {""}
            is_foreign = origin.partition("://")[2].lower() not in own and not (page or "").startswith(f"{origin}/")
        else:  # an image or script tag sends no Origin; following a link to the page is fine
            is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and request.url.path != "/"
        if is_foreign:
            raise NotAllowed(
                "Another site may not drive the panel. If this is your proxy, add its name to CRAFTDECK_ALLOWED_HOSTS."
            )
        return caller or ADMIN

    def _role_for(self, scope: Scope) -> Role:
        path = scope["path"]
        if _FRAME.fullmatch(path):
            return Role.VISITOR
        if _EVENTS.fullmatch(path):
            return Role.VIEWER
        if _UPLOADS.fullmatch(path):
            return Role.OPERATOR
        route = next((route for route in self._routes if route.matches(scope)[0] is Match.FULL), None)
        return role_for(getattr(route, "endpoint", None))

    def _advice(self, mode: Mode, for_brain: bool) -> str:
        if mode is Mode.STATES_ONLY and not for_brain:
            return f"Other machines are shown states only. {self._access.why_closed}"
        keys = "API_KEY" if for_brain else "VIEWER_KEY"
        return (
            f"A token is missing or wrong. Send PANEL_PASSWORD, {keys} or a token made on the Accounts tab, as "
            "`Authorization: Bearer` or `X-API-Key`. One that is easy to guess is refused from other machines."
        )

    def _unframeable(self, send: Send) -> Send:
        """A site that framed the page could trick the operator into clicking it."""

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", self._framing)]
            await send(message)

        return send_with_policy


def _usage_name(caller: Caller) -> str:
    """The name under which the brain counts this caller's use."""
    return {Role.VISITOR: caller.name, Role.VIEWER: ANONYMOUS}.get(caller.role, OPERATOR)


def _response(refusal: Refused, request: HTTPConnection, mode: Mode) -> Response:
    status, body = refusal.status, {"detail": str(refusal)}
    is_browsing = request.scope["method"] == "GET" and request.headers.get("accept", "").startswith("text/html")
    if _BRAIN.fullmatch(request.scope["path"]):
        body = BrainError(status, str(refusal), code="invalid_api_key" if status == 401 else None).body()
    elif status == 401 and mode is Mode.PASSWORD and is_browsing:
        return RedirectResponse(f"{root_of(request)}?login", 303)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}}.get(status, {})
    if int(request.headers.get("content-length", 0)) > _MAX_DRAINED_BYTES:
        headers["Connection"] = "close"
    return JSONResponse(body, status, headers)


def _tokens(request: HTTPConnection) -> list[str]:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    given = (request.headers.get("x-api-key", ""), bearer if scheme.lower() == "bearer" else "")
    # Headers arrive as Latin-1, and clients send other letters either so or as UTF-8.
    spellings = {spelling for token in given for spelling in (token, token.encode("latin-1").decode(errors="replace"))}
    return [token.strip() for token in sorted(spellings) if token.strip()]


def _limited(request: HTTPConnection, receive: Receive, limit: Limit) -> Receive:
    if int(request.headers.get("content-length", 0)) > limit.size:
        raise TooLarge(limit.refusal)
    size = 0

    async def receive_within_limit() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > limit.size:
            raise HTTPException(413, limit.refusal, {"Connection": "close"})  # FastAPI turns any other into a 400
        return message

    return receive_within_limit
