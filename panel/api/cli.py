"""The `craftdeck` commands."""

import json
import time
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import quote

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from panel.api import backup_commands
from panel.api.action_command import action
from panel.api.client import NOT_AS_WANTED, JsonOption, PanelClient, UrlOption
from panel.check.command import check
from panel.join import join
from panel.version import version
from supervisor.events import EVENTS_IN_MEMORY, Event
from supervisor.logs import LINES_IN_MEMORY, MAX_LINES
from supervisor.probe import MAX_SECONDS, MIN_SECONDS
from supervisor.status import State

_POLL_SECONDS = 0.2

commands = typer.Typer(
    help="With no command, serves the panel. The commands act on a running one, with PANEL_PASSWORD if it is set.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
commands.add_typer(backup_commands.app, name="backup")
commands.command()(check)
commands.command()(join)
commands.command()(action)

Name = Annotated[str, typer.Argument(help="A component.")]
Json = dict[str, Any]


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"craftdeck {version()}")
        raise typer.Exit


@commands.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@commands.command()
def status(
    name: Annotated[str | None, typer.Argument(help="A component; by default, all.")] = None,
    as_json: JsonOption = False,
    url: UrlOption = None,
) -> None:
    """Show states. Exits with 1 if the named component is not up, or else if one that should be running is not."""
    client = PanelClient(url)
    answer = client.get(_path(name, "status") if name else "/status")
    statuses = [answer] if name else list(answer["components"].values())
    if as_json:
        _print_json(answer)
    else:
        _print_statuses(statuses)
    if any((name or one["wanted"]) and not State(one["state"]).is_up for one in statuses):
        raise typer.Exit(NOT_AS_WANTED)


def _control(verb: str) -> Callable[..., None]:
    def command(
        name: Annotated[str, typer.Argument(help="A component, or a stack with --stack.")],
        stack: Annotated[bool, typer.Option("--stack", help="Act on a whole stack.")] = False,
        wait: Annotated[bool, typer.Option(help="Wait for the outcome, and exit with 1 if it is bad.")] = True,
        timeout: Annotated[float, typer.Option(min=0, help="Seconds to wait.")] = 300,
        as_json: JsonOption = False,
        url: UrlOption = None,
    ) -> None:
        client = PanelClient(url)
        names = client.post(("/stacks" if stack else "") + _path(name, verb))["components"]
        wants_up = verb in ("start", "restart")
        statuses = _await_outcome(client, names, wants_up, timeout if wait else 0)
        if as_json:
            _print_json(statuses if stack else statuses[0])
        else:
            _print_statuses(statuses)
        if wait and not all(_is_reached(one, wants_up) for one in statuses):
            raise typer.Exit(NOT_AS_WANTED)

    return command


commands.command("start", help="Start a component, and keep it alive.")(_control("start"))
commands.command("stop", help="Stop a component gracefully, and leave it stopped.")(_control("stop"))
commands.command("restart", help="Stop a component gracefully, and start it again.")(_control("restart"))
commands.command("kill", help="End a component at once. What it has not saved is lost.")(_control("kill"))


@commands.command()
def logs(
    name: Annotated[str | None, typer.Argument(help="A component; by default, the supervisor log.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing new lines.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=1, max=MAX_LINES, help="Lines to begin with.")] = 100,
    find: Annotated[str, typer.Option(help="Only lines that hold this text.")] = "",
    as_json: JsonOption = False,
    url: UrlOption = None,
) -> None:
    """Print a log. With --json, each batch of lines is one JSON object on a line."""
    client, cursor = PanelClient(url), None
    while True:
        count = lines if cursor is None else LINES_IN_MEMORY
        if name:
            answer = client.get(_path(name, "log"), lines=count, find=find, after=cursor)
        else:
            answer = _events(client, count, find, cursor)
        if answer["log"] or (as_json and cursor is None):
            typer.echo(json.dumps(answer) if as_json else answer["log"])
        if not follow:
            return
        cursor = answer["cursor"]
        time.sleep(_POLL_SECONDS)


@commands.command()
def probe(
    name: Name,
    seconds: Annotated[float, typer.Option(min=MIN_SECONDS, max=MAX_SECONDS, help="How long to sample.")] = 2,
    as_json: JsonOption = False,
    url: UrlOption = None,
) -> None:
    """Tell whether a component is busy, idle, frozen or dead. Exits with 1 for the last two."""
    answer = PanelClient(url).get(_path(name, "probe"), seconds=seconds)
    if as_json:
        _print_json(answer)
    else:
        typer.echo(f"{name} is {answer['verdict']}. {answer['summary']}")
        if processes := answer["processes"]:
            _print_table(list(processes[0]), [list(process.values()) for process in processes])
    if answer["verdict"] in ("frozen", "dead"):
        raise typer.Exit(NOT_AS_WANTED)


@commands.command()
def console(name: Name, words: list[str], url: UrlOption = None) -> None:
    """Send a line to a component's console. The answer is in its log."""
    PanelClient(url).post(_path(name, "console"), {"line": " ".join(words)})


@commands.command()
def doctor(as_json: JsonOption = False) -> None:
    """Check settings, runtimes, ports, disk, memory and the brain's routes. Exits with 1 if any check fails."""
    from panel.doctor import Level, examine  # slow to import

    findings = examine()
    healthy = all(finding.level is not Level.FAIL for finding in findings)
    if as_json:
        _print_json({"ok": healthy, "checks": [finding._asdict() for finding in findings]})
    else:
        for finding in findings:
            typer.echo(f"{finding.level:<5} {finding.subject}: {finding.text}")
    if not healthy:
        raise typer.Exit(NOT_AS_WANTED)


def _path(name: str, route: str) -> str:
    return f"/{quote(name, safe='')}/{route}"


def _is_reached(status: Json, wants_up: bool) -> bool:
    return State(status["state"]).is_up if wants_up else status["state"] == State.STOPPED


def _await_outcome(client: PanelClient, names: list[str], wants_up: bool, timeout: float) -> list[Json]:
    deadline = time.monotonic() + timeout
    while True:
        everything = client.get("/status")["components"]
        statuses = [everything[name] for name in names]
        settled = all(_is_reached(one, wants_up) or (wants_up and _is_stuck(one, everything)) for one in statuses)
        if settled or time.monotonic() >= deadline:
            return statuses
        time.sleep(_POLL_SECONDS)


def _is_stuck(status: Json, everything: dict[str, Json]) -> bool:
    if status["state"] == State.WAITING:
        return any(_is_stuck(everything[name], everything) for name in status["needs"])
    return status["state"] in (State.BLOCKED, State.BACKOFF, State.STOPPED)


def _events(client: PanelClient, count: int, find: str, cursor: int | None) -> Json:
    events = [Event(**row) for row in client.get("/events", after=cursor, limit=EVENTS_IN_MEMORY)["events"]]
    lines = [str(event) for event in events if find.casefold() in str(event).casefold()]
    return {"log": "\n".join(lines[-count:]), "cursor": events[-1].id if events else cursor or 0}


def _print_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def _print_statuses(statuses: list[Json]) -> None:
    columns = ["name", "state", "pid", "restarts", "detail"]
    _print_table(columns, [[status[column] for column in columns] for status in statuses])


def _print_table(columns: list[str], rows: list[list[object]]) -> None:
    table = Table(*(column.replace("_", " ") for column in columns), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("-" if cell is None else str(cell)) for cell in row))  # Text, so nothing is markup
    screen = Console()
    (screen if screen.is_terminal else Console(width=10_000)).print(table)
