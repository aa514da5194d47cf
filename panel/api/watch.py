"""The watch page, its live feed and its map."""

import functools
import gzip
import hashlib
import mimetypes
import re
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse

from panel.callers import Role, open_to
from panel.deck import Deck
from panel.watch.broadcast import Broadcast
from panel.watch.story import story, watched_bots
from stacks.node import installed_package

MAX_VIEWERS = 100

_STATIC = {file.name: file for file in (Path(__file__).parents[1] / "watch" / "static").iterdir()}
_THREE = ("three.module.min.js", "three.core.min.js")
_MAP_FILE = re.compile(r"(the_nether\.|the_end\.)?(marks|-?\d{1,7}_-?\d{1,7})")
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"


def router(deck: Deck) -> APIRouter:
    routes, settings = APIRouter(), deck.settings.panel
    audience = open_to(Role.VISITOR if settings.watch else Role.VIEWER)
    broadcasts: dict[str, Broadcast] = {}

    def known(bot: str) -> str:
        if bot not in watched_bots(deck):
            raise HTTPException(404, "There is no such bot to watch.")
        return bot

    def map_folder(bot: str) -> Path:
        return deck.context.bot_memory / known(bot) / "map"

    @routes.get("/watch")
    @audience
    def page(request: Request) -> Response:
        return _send(request, *_packed(_STATIC["index.html"]), "text/html")

    @routes.get("/watch/static/{name}")
    @audience
    def static(request: Request, name: str) -> Response:
        file = installed_package(deck.context.cache, "three") / "build" / name if name in _THREE else _STATIC.get(name)
        if not file or not file.is_file():
            raise HTTPException(404, "There is no such file. three.js comes when a bot first starts.")
        return _send(request, *_packed(file), mimetypes.guess_type(name)[0])

    @routes.get("/watch/state")
    @audience
    async def state() -> dict[str, Any]:
        return {"bots": [story(deck, name) for name in watched_bots(deck)], "viewers": viewers()}

    def viewers() -> int:
        return sum(len(broadcast.viewers) for broadcast in broadcasts.values())

    @routes.get("/watch/feed/{bot}")
    @audience
    async def feed(bot: str) -> Response:
        if viewers() >= MAX_VIEWERS:
            text = f"{MAX_VIEWERS} people are watching, which is all that there is room for. Please come back soon."
            raise HTTPException(503, text, {"Retry-After": "30"})
        if known(bot) not in broadcasts:
            tell = functools.partial(story, deck, bot)
            broadcasts[bot] = Broadcast(deck.context.workdir(bot), tell, with_chat=settings.watch_chat)
        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(broadcasts[bot].add_viewer(), headers=headers, media_type="text/event-stream")

    @routes.get("/watch/map/{bot}")
    @audience
    def map_index(request: Request, bot: str) -> Response:
        """A line for each file of the map, with the time of its last change."""
        files = map_folder(bot).glob("*.json.gz")
        lines = (f"{file.name.removesuffix('.json.gz')} {file.stat().st_mtime:.1f}\n" for file in files)
        return _send(request, *_pack("".join(lines).encode()), "text/plain")

    @routes.get("/watch/map/{bot}/{name}")
    @audience
    def map_file(request: Request, bot: str, name: str) -> Response:
        file = map_folder(bot) / f"{name}.json.gz"
        if not (_MAP_FILE.fullmatch(name) and file.is_file()):
            raise HTTPException(404, "That part of the map has not been explored.")
        return _send(request, packed := file.read_bytes(), _tag(packed), "application/json")

    return routes


def _tag(data: bytes) -> str:
    return f'"{hashlib.blake2s(data, digest_size=8).hexdigest()}"'


def _pack(data: bytes) -> tuple[bytes, str]:
    return gzip.compress(data, 6), _tag(data)


@functools.cache
def _packed(file: Path) -> tuple[bytes, str]:
    return _pack(file.read_bytes())


def _send(request: Request, packed: bytes, tag: str, media_type: str | None) -> Response:
    headers = {"ETag": tag, "Cache-Control": "no-cache", "Content-Security-Policy": _POLICY, "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        return Response(packed, headers={**headers, "Content-Encoding": "gzip"}, media_type=media_type)
    return Response(gzip.decompress(packed), headers=headers, media_type=media_type)
