"""Change what the brain serves."""

from typing import Literal

from brain.routing.joined import Registration
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.brain import NAME


@action(Role.OPERATOR)
def act_on_model(deck: Deck, caller: Caller, name: str, what: Literal["load", "unload"]) -> None:
    deck.brain.act_on_model(name, what)
    deck.supervisor.record(NAME, f"The model {name} was told to {what}.", actor=caller.name)


@action(Role.OWNER)
async def join(deck: Deck, caller: Caller, name: str, registration: Registration) -> bool:
    """True if the route is new, and False for a heartbeat."""
    if is_new := await deck.brain.join(name, registration):
        deck.supervisor.record(NAME, f"A machine joined as the route {name}.", actor=caller.name)
    return is_new


@action(Role.OWNER)
async def leave(deck: Deck, caller: Caller, name: str) -> None:
    await deck.brain.leave(name)
    deck.supervisor.record(NAME, f"The route {name} left.", actor=caller.name)
