"""Change what the brain serves."""

import itertools
import re
from typing import Any, Literal
from urllib.parse import urlsplit

from brain import providers
from brain.exchanges import Exchange
from brain.hub_search import GgufFile
from brain.local.api import Loan
from brain.protocol.bodies import without_nulls
from brain.routing.joined import Registration, checked_name
from brain.routing.route import Route
from brain.settings import RouteSettings
from common.errors import Invalid, Question, Refused
from panel.actions import action, settings
from panel.callers import Caller, Role
from panel.deck import Deck
from stacks.brain import NAME

_FALLBACK_RANK = 20
# None of these may follow a route to another address.
_OF_AN_ADDRESS = {"url", "preset", "api_key", "model", "embed_model", "input_price", "cached_price", "output_price"}


@action(Role.VIEWER, reads=True)
def status(deck: Deck, caller: Caller) -> dict[str, Any]:
    """The brain's routes with their health, its local models, and each caller's usage and budgets."""
    return deck.brain.status(addresses=caller.role >= Role.OPERATOR)


@action(Role.OWNER, reads=True)
def latest_requests(deck: Deck, caller: Caller, name: str) -> list[Exchange]:
    """The last 20 chats of a bot or another caller, with their answers, the newest first. Long texts are shortened."""
    return deck.brain.exchanges.of(name)


@action(Role.OPERATOR)
def try_now(deck: Deck, caller: Caller, name: str) -> str:
    """Try a route that has failed at once, as after a top-up, whatever wait its provider asked for."""
    route = next((route for route in deck.brain.table.routes if route.name == name and not route.link), None)
    if not route:
        raise Refused(f"There is no remote route {name}.")
    deck.supervisor.record(NAME, f"The route {name} was tried by hand.", actor=caller.name)
    for breaker in (route.chat_breaker, route.embed_breaker):
        breaker.forgive()
    if trouble := providers.check_route(route):
        raise Refused(trouble)
    return f"The route {name} answers."


@action(Role.OPERATOR)
def act_on_model(deck: Deck, caller: Caller, name: str, what: Literal["load", "unload"]) -> None:
    """Load or unload a local model."""
    deck.brain.act_on_model(name, what)
    deck.supervisor.record(NAME, f"The model {name} was told to {what}.", actor=caller.name)


@action(Role.OWNER, heartbeat=True)
def lend(deck: Deck, caller: Caller, name: str, loan: Loan | None) -> bool:
    """Take a machine's loan of memory, or end it with null. True if it is new, and false for a heartbeat."""
    if (is_new := deck.brain.lend(checked_name(name), loan)) or not loan:
        deck.supervisor.record(
            NAME, f"The machine {name} {'lends' if loan else 'took back'} memory.", actor=caller.name
        )
    return is_new


@action(Role.OWNER, heartbeat=True)
async def join(deck: Deck, caller: Caller, name: str, registration: Registration) -> bool:
    """Take a machine as a route. True if it is new, and false for a heartbeat."""
    if is_new := await deck.brain.join(checked_name(name), registration):
        deck.supervisor.record(NAME, f"A machine joined as the route {name}.", actor=caller.name)
    return is_new


@action(Role.OWNER)
async def leave(deck: Deck, caller: Caller, name: str) -> None:
    """Drop the route of a machine that joined."""
    deck.brain.joined.leave(name)
    deck.supervisor.record(NAME, f"The route {name} left.", actor=caller.name)


@action(Role.OWNER, reads=True)
def list_models(deck: Deck, caller: Caller, endpoint: RouteSettings) -> list[str]:
    """The models that an endpoint offers."""
    return providers.list_models(_name_for(endpoint), _with_known_key(deck, endpoint))


@action(Role.OWNER)
def try_endpoint(deck: Deck, caller: Caller, endpoint: RouteSettings) -> providers.TrialAnswer:
    """Ask an endpoint one question, without saving it."""
    return providers.try_route(_name_for(endpoint), _with_known_key(deck, endpoint))


@action(Role.OWNER)
def use_endpoint(
    deck: Deck, caller: Caller, endpoint: RouteSettings, *, as_fallback: bool = False, confirmed: bool = False
) -> dict[str, str]:
    """Make an endpoint the main route or a fallback. At an address that the route has already, what is not given stays.

    It asks first if the endpoint does not answer.
    """
    routes, shown_as = deck.settings.brain.remote_routes(), _name_for(endpoint)
    name = _fallback_name(routes, endpoint) if as_fallback else "remote"
    current = routes.get(name, RouteSettings())
    given = {key: value for key in endpoint.model_fields_set if (value := getattr(endpoint, key)) is not None}
    if current.address == endpoint.address:
        changes = {key: value for key, value in given.items() if key != "url" and value != getattr(current, key)}
    else:
        changes = dict.fromkeys(_OF_AN_ADDRESS & current.model_fields_set)
        changes |= {"rank": _FALLBACK_RANK} if as_fallback else {}
        changes |= {**given, "api_key": _with_known_key(deck, endpoint).api_key}
    if not confirmed:
        fields = {key: getattr(current, key) for key in current.model_fields_set} | changes
        wanted = Route(shown_as, "remote", RouteSettings(**without_nulls(fields)))
        if trouble := providers.check_route(wanted):
            raise Question(f"{trouble} Save it anyway?")
    settings.change_many(deck, caller, {(*_section(name), key): value for key, value in changes.items()})
    return {"route": name}


@action(Role.OWNER, destroys=True)
def remove_route(deck: Deck, caller: Caller, name: str) -> None:
    """Remove a route, with its key."""
    if name not in deck.settings.brain.remote_routes():
        raise Refused("That route has already been removed.")
    deciding = (*_section(name), "api_key" if name == "gemini" else "url")
    if variable := deck.configuration.variables.get(deciding):
        raise Refused(f"This route comes from the variable {variable}. Remove that instead.")
    settings.change_many(deck, caller, {_section(name): None})


@action(Role.OWNER)
def use_hub_model(deck: Deck, caller: Caller, file: GgufFile) -> None:
    """Make a GGUF file on the Hub the local model `main`, which is then downloaded."""
    wanted = {"repo": file.repo, "file": file.name, "revision": file.revision, "path": None}
    changes: dict[str, object] = {f"brain.main.{key}": value for key, value in wanted.items()}
    if deck.settings.brain.server_only:
        if variable := deck.configuration.variables.get(("brain", "server_only")):
            raise Refused(f"{variable} forbids local models. Set it to 0, or remove it, to run one here.")
        changes["brain.server_only"] = False
    settings.change_many(deck, caller, changes)


@action(Role.OWNER)
def stop_using_local_models(deck: Deck, caller: Caller) -> None:
    """Stop the local worker, and use only remote routes."""
    settings.change_many(deck, caller, {"brain.server_only": True})


def _with_known_key(deck: Deck, endpoint: RouteSettings) -> RouteSettings:
    """With no key typed, the one that a route already has for this very address is used."""
    routes = deck.settings.brain.remote_routes().values()
    known = (route.api_key for route in routes if route.address == endpoint.address and route.api_key)
    return endpoint.model_copy(update={"api_key": endpoint.api_key or next(known, None)})


def _name_for(endpoint: RouteSettings) -> str:
    if not endpoint.address:
        raise Invalid("Pick a provider, or give an address.")
    host = re.sub(r"[^a-z0-9]+", "-", urlsplit(endpoint.address).netloc.lower()).strip("-")
    return f"at-{host}"[:60]


def _fallback_name(routes: dict[str, RouteSettings], endpoint: RouteSettings) -> str:
    """That of the fallback which this repeats, or gives no more than a new key; otherwise a free one."""
    for name, route in routes.items():
        is_repeat = endpoint.model == route.model and endpoint.api_key in (None, route.api_key)
        if name != "remote" and route.address == endpoint.address and (is_repeat or not endpoint.model):
            return name
    first = _name_for(endpoint)
    return next(
        name for name in itertools.chain([first], (f"{first}-{n}" for n in itertools.count(2))) if name not in routes
    )


def _section(route: str) -> tuple[str, ...]:
    return ("brain", route) if route in ("remote", "gemini") else ("brain", "routes", route)
