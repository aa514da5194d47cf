"""The support bundle: what somebody who helps the operator would ask for, in one zip file."""

import importlib.metadata
import json
import platform
import time
import zipfile
from collections.abc import Iterator
from dataclasses import asdict
from typing import IO, Any

from panel.deck import Deck
from panel.doctor import examine
from panel.summary import describe, describe_host
from panel.version import version
from supervisor.logs import covered

LOG_LINES = 5000
EVENTS = 10_000
INCIDENTS = 100


def write_bundle(deck: Deck, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, text in _contents(deck):
            safe = covered(deck.supervisor.masked(text))
            bundle.writestr(f"craftdeck-support/{name}", safe.encode(errors="replace"))


def _contents(deck: Deck) -> Iterator[tuple[str, str]]:
    supervisor, configuration = deck.supervisor, deck.configuration
    supervisor.history.flush()
    packages = sorted(f"{package.name} {package.version}" for package in importlib.metadata.distributions())
    ours = f"Craftdeck {version()}", f"Minecraft {deck.stacks.minecraft.version() or 'none'}"
    yield "versions.txt", _lines(*ours, f"Python {platform.python_version()}", platform.platform(), "", *packages)
    settings = [
        f"{'.'.join(path)}: {_json(value, None)}  # {configuration.origin(path)}"
        for path, value in configuration.values_in_force(supervisor.masked)
    ]
    yield "settings.txt", _lines(*settings)
    if check := deck.checker.report():
        yield "check.txt", _lines(f"{time.ctime(check.started)}: {check.versions}", *map(str, check.lines))
    yield "doctor.txt", _lines(*(f"{one.level}  {one.subject}: {one.text}" for one in examine()))
    components = {name: describe(deck, status) for name, status in supervisor.statuses().items()}
    yield "status.json", _json({"host": describe_host(deck), "components": components})
    yield "incidents.json", _json([asdict(incident) for incident in supervisor.history.incidents(limit=INCIDENTS)])
    yield (
        "supervisor.log",
        _lines(*map(str, supervisor.history.events(limit=EVENTS)[::-1] or supervisor.events.after())),
    )
    for name in components:
        yield f"logs/{name}.log", _lines(*supervisor.log_of(name).read(LOG_LINES, times=True))


def _lines(*lines: str) -> str:
    return "\n".join(lines) + "\n"


def _json(value: Any, indent: int | None = 1) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)
