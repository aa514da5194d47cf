"""Start, stop, watch and talk to components."""

import time
from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field

from common.errors import Refused
from panel import summary
from panel.access.sign_in_codes import holds_code
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import ACTIONS, Deck
from stacks.bots.player.component import Player
from supervisor.core import UnknownComponent
from supervisor.events import EVENTS_IN_MEMORY
from supervisor.logs import MAX_LINES
from supervisor.probe import MAX_SECONDS, MIN_SECONDS
from supervisor.status import State

AT_ONCE_SECONDS = 1  # a start that fails within this time is answered with its failure
PROBE_SECONDS = 2
_POLL_SECONDS = 0.01

Name = Annotated[str, Field(description="A component, such as minecraft, as `status` lists it.")]
Lines = Annotated[int, Field(ge=0, le=MAX_LINES, description="How many of the latest lines.")]
Find = Annotated[str, Field(max_length=1000, description="Only lines that hold this text.")]
Limit = Annotated[int, Field(ge=1, le=EVENTS_IN_MEMORY)]
Seconds = Annotated[float, Field(ge=MIN_SECONDS, le=MAX_SECONDS)]
Cursor = Annotated[int | None, Field(ge=0, description="Only what is newer than this, from an earlier answer.")]


@action(Role.VIEWER, reads=True, tool="status")
def status(deck: Deck, caller: Caller) -> dict[str, Any]:
    """Each component's state and why it is in it, whether the world is safe, and whatever needs the operator."""
    return summary.overview(deck)


@action(Role.VIEWER, reads=True, tool="logs")
def logs(
    deck: Deck,
    caller: Caller,
    name: Name,
    lines: Lines = 200,
    find: Find = "",
    after: Cursor = None,
    times: bool = False,
) -> dict[str, Any]:
    """The latest output of a component, and a cursor from which to go on. With `times`, each line has its own."""
    found, cursor = deck.supervisor.log_of(name).follow(lines, find, after, times=times)
    text = "\n".join(line for line in found if caller.role > Role.VIEWER or not holds_code(line))
    return {"log": text, "cursor": cursor}


@action(Role.VIEWER, reads=True, tool="events")
def events(deck: Deck, caller: Caller, after: Cursor = None, limit: Limit = 100) -> dict[str, Any]:
    """The end of the supervisor log, oldest first: starts, crashes, backups, and who asked for what."""
    return {"events": [asdict(event) for event in deck.supervisor.events.after(after or 0, limit)]}


@action(Role.VIEWER, reads=True, tool="probe")
def probe(
    deck: Deck, caller: Caller, name: Name, seconds: Seconds = PROBE_SECONDS, stacks: bool = True
) -> dict[str, Any]:
    """Watch a component for some seconds, and tell whether it is busy, idle, frozen or dead."""
    return asdict(deck.supervisor.probe(name, seconds, stacks))


@action(Role.OPERATOR, tool="start")
def start(deck: Deck, caller: Caller, name: Name) -> None:
    """Start a component, and keep it alive."""
    _control_one(deck, caller, "start", name)


@action(Role.OPERATOR, tool="stop", destroys=True)
def stop(deck: Deck, caller: Caller, name: Name) -> None:
    """Stop a component gracefully, and leave it stopped. Stopping the server disconnects its players."""
    _control_one(deck, caller, "stop", name)


@action(Role.OPERATOR, tool="restart", destroys=True)
def restart(deck: Deck, caller: Caller, name: Name) -> None:
    """Stop a component gracefully, and start it again. Restarting the server disconnects its players."""
    _control_one(deck, caller, "restart", name)


@action(Role.OPERATOR, destroys=True)
def control(
    deck: Deck, caller: Caller, verb: str, *names: str, wait: Annotated[float, Field(ge=0, le=60)] = 0
) -> dict[str, str]:
    """Do start, stop, restart or kill to several components. Gives the cause of each start that fails within `wait`."""
    if verb not in ACTIONS:
        raise UnknownComponent(f"There is no action {verb}. The actions are: {', '.join(ACTIONS)}.")
    supervisor = deck.supervisor
    for each in [supervisor.status(name) for name in names]:
        supervisor.record(each.name, f"{verb.capitalize()} was asked for.", actor=caller.name)
    deck.act(verb, *names)
    deadline = time.monotonic() + wait
    while True:
        statuses = [each for name, each in supervisor.statuses().items() if name in names]
        if time.monotonic() >= deadline or not any(one.state is State.STARTING and not one.pid for one in statuses):
            return {one.name: one.detail for one in statuses if one.state in (State.BLOCKED, State.BACKOFF)}
        time.sleep(_POLL_SECONDS)


@action(Role.OPERATOR, tool="console", destroys=True)
def console(deck: Deck, caller: Caller, name: Name, line: str) -> None:
    """Send one line to a component's console, such as a command to the server. The answer is in its log."""
    if isinstance(bot := deck.stacks.bots.bots.get(name), Player):
        bot.order(line)  # raises its refusal
    else:
        deck.supervisor.console(name, line)
    # Only the first word, since viewers read the events and the rest may be a password.
    deck.supervisor.record(name, f"Console command: {line.strip().partition(' ')[0][:40]}", actor=caller.name)


@action(Role.OWNER, destroys=True)
def press_notice(deck: Deck, caller: Caller, component: str, button: str) -> None:
    """Press the button of a notice. Nothing happens if the notice has gone, as after a second click."""
    for notice in deck.notices():
        if notice.action and (notice.component, notice.button) == (component, button):
            deck.supervisor.record(component, f"“{button}” was pressed.", actor=caller.name)
            notice.action()
            return


def _control_one(deck: Deck, caller: Caller, verb: str, name: str) -> None:
    if failed := control(deck, caller, verb, name, wait=AT_ONCE_SECONDS):
        raise Refused(f"{name} did not start. {failed[name]}")
