"""HTML from the templates in the folders below this one. Every value is escaped, so text from outside stays text."""

from contextvars import ContextVar
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from common.units import duration
from panel.settings.words import for_the_page
from supervisor.status import State

reader_zone: ContextVar[tzinfo | None] = ContextVar("reader_zone", default=None)  # None is the panel's own

# A shape for each state, so that none is told by colour alone.
_SYMBOLS = {
    State.RUNNING: "●",
    State.DEGRADED: "◒",
    State.STARTING: "◔",
    State.INSTALLING: "↓",
    State.WAITING: "◌",
    State.STOPPING: "◕",
    State.STOPPED: "■",
    State.BACKOFF: "↻",
    State.BLOCKED: "✖",
}


def clock(moment: float, pattern: str = "%H:%M:%S") -> str:
    return datetime.fromtimestamp(moment).astimezone(reader_zone.get()).strftime(pattern)


def set_reader_zone(name: object) -> None:
    """Times are shown in the zone that the browser names, for the rest of this request."""
    try:
        reader_zone.set(ZoneInfo(str(name)) if name else None)
    except (LookupError, ValueError, OSError):
        reader_zone.set(None)


_environment = Environment(
    loader=FileSystemLoader(sorted({file.parent for file in Path(__file__).parent.rglob("*.html")})),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(duration=duration, clock=clock, symbol=_SYMBOLS.get, for_the_page=for_the_page)


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(values)
