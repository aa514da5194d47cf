"""Incidents, the report, uptime, the supervisor log and the support bundle. A component may be named `history` too."""

import io
from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request
from fastapi.responses import Response, StreamingResponse
from pydantic import BaseModel, Field
from starlette.responses import JSONResponse

from common.units import seconds_of
from panel.actions import history as history_actions
from panel.callers import Role, open_to
from panel.deck import Deck
from panel.support import write_bundle
from supervisor.events import Kind, key_of
from supervisor.history.database import DAYS_KEPT

MAX_ID = 2**62
_DOWNLOAD_PAGE = 5000


class Search(BaseModel):
    find: str = Field("", max_length=1000)
    component: str = Field("", max_length=100)
    since: datetime | None = None
    until: datetime | None = None
    before: int = Field(MAX_ID, ge=0, le=MAX_ID)  # the id of the last one on the previous page

    @property
    def span(self) -> tuple[float, int]:
        before = min(self.before, key_of(seconds_of(self.until))) if self.until else self.before
        return seconds_of(self.since) if self.since else 0, before


class IncidentSearch(Search):
    limit: int = Field(50, ge=1, le=200)


class EventSearch(Search):
    kind: Kind | Literal[""] = ""
    limit: int = Field(1000, ge=1, le=10_000)


def router(deck: Deck) -> APIRouter:
    history = deck.supervisor.history
    routes = APIRouter(prefix="/history", dependencies=[Depends(lambda: history.flush())])

    @routes.get("/incidents")
    @open_to(Role.VIEWER)
    def incidents(search: Annotated[IncidentSearch, Query()]) -> Response:
        found = history.incidents(search.find, search.component, *search.span, search.limit)
        return JSONResponse({"incidents": [asdict(incident) for incident in found]})

    @routes.get("/incidents/{number}")
    @open_to(Role.VIEWER)
    def incident(number: Annotated[int, Path(ge=0, le=MAX_ID)]) -> Response:
        if not (found := history.incident(number)):
            raise HTTPException(404, f"There is no incident {number}. Incidents are kept for {DAYS_KEPT} days.")
        return JSONResponse(asdict(found))

    @routes.get("/report")
    @open_to(Role.VIEWER)
    def report(request: Request, since: datetime | None = None) -> Response:
        return JSONResponse(asdict(history_actions.report(deck, request.user, since)))

    @routes.get("/uptime")
    @open_to(Role.VIEWER)
    def uptime(days: Annotated[int, Query(ge=1, le=DAYS_KEPT)] = DAYS_KEPT) -> Response:
        return JSONResponse({"components": history.uptime(days)})

    @routes.get("/events")
    @open_to(Role.VIEWER)
    def events(search: Annotated[EventSearch, Query()]) -> Response:
        found = history.events(search.find, search.component, search.kind, *search.span, search.limit)
        return JSONResponse({"events": [asdict(event) for event in found]})

    @routes.get("/events.txt")
    @open_to(Role.VIEWER)
    def download_events(search: Annotated[EventSearch, Query()]) -> Response:
        """All that match, newest first, a page at a time."""

        def pages(since: float, before: int) -> Iterator[str]:
            while page := history.events(search.find, search.component, search.kind, since, before, _DOWNLOAD_PAGE):
                yield "".join(f"{event.as_line(UTC)}\n" for event in page)
                before = page[-1].id

        return StreamingResponse(pages(*search.span), media_type="text/plain", headers=_attachment("supervisor.log"))

    @routes.get("/support.zip")
    def support_bundle() -> Response:
        write_bundle(deck, file := io.BytesIO())
        return Response(file.getvalue(), media_type="application/zip", headers=_attachment("craftdeck-support.zip"))

    return routes


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"', "X-Content-Type-Options": "nosniff"}
