"""Start, stop and talk to components."""

import time

from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import ACTIONS, Deck
from stacks.bots.player.component import Player
from supervisor.core import UnknownComponent
from supervisor.status import State

_POLL_SECONDS = 0.01


@action(Role.OPERATOR)
def control(deck: Deck, caller: Caller, verb: str, *names: str, wait: float = 0) -> dict[str, str]:
    """`verb` is one of ACTIONS. Returns why each start failed, of those that fail within `wait` seconds."""
    if verb not in ACTIONS:
        raise UnknownComponent(f"There is no action {verb}. The actions are: {', '.join(ACTIONS)}.")
    supervisor = deck.supervisor
    for status in [supervisor.status(name) for name in names]:
        supervisor.record(status.name, f"{verb.capitalize()} was asked for.", actor=caller.name)
    deck.act(verb, *names)
    deadline = time.monotonic() + wait
    while True:
        statuses = [status for name, status in supervisor.statuses().items() if name in names]
        if time.monotonic() >= deadline or not any(one.state is State.STARTING and not one.pid for one in statuses):
            return {one.name: one.detail for one in statuses if one.state in (State.BLOCKED, State.BACKOFF)}
        time.sleep(_POLL_SECONDS)


@action(Role.OPERATOR)
def console(deck: Deck, caller: Caller, name: str, line: str) -> None:
    if isinstance(bot := deck.stacks.bots.bots.get(name), Player):
        bot.order(line)  # raises its refusal
    else:
        deck.supervisor.console(name, line)
    # Only the first word, since viewers read the events and the rest may be a password.
    deck.supervisor.record(name, f"Console command: {line.strip().partition(' ')[0][:40]}", actor=caller.name)


@action(Role.OWNER)
def press_notice(deck: Deck, caller: Caller, component: str, button: str) -> None:
    """Does nothing if the notice has gone, as after a second click."""
    for notice in deck.notices():
        if notice.action and (notice.component, notice.button) == (component, button):
            deck.supervisor.record(component, f"“{button}” was pressed.", actor=caller.name)
            notice.action()
            return
