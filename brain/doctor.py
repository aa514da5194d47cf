"""Checking each route of a configuration, with no panel running and no token spent."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from brain.errors import BrainError
from brain.local.hub import size_on_disk
from brain.local.settings import HubFile, LocalModel
from brain.providers import list_models
from brain.routing.negotiation import chat_models, must_be_chosen
from brain.routing.route import Route
from brain.settings import LOCAL_PREFIX, MAIN, BrainSettings
from common.errors import Refused
from common.units import MB

_NAMES_SHOWN = 20


@dataclass(frozen=True)
class RouteCheck:
    name: str
    ok: bool
    detail: str


def check_routes(settings: BrainSettings) -> list[RouteCheck]:
    """Empty when no brain is configured. Blocks for as long as the slowest route takes to list its models."""
    routes = [Route(name, "remote", each) for name, each in settings.remote_routes().items()]
    with ThreadPoolExecutor() as pool:
        return [*pool.map(_check_remote, routes), *map(_check_local, settings.local_models())]


def _check_remote(route: Route) -> RouteCheck:
    try:
        offered = list_models(route.name, route.settings)
    except BrainError as error:
        return RouteCheck(route.name, False, f"{route.url}: {error.message}")
    shown = ", ".join(offered[:_NAMES_SHOWN]) + (", ..." if len(offered) > _NAMES_SHOWN else "") or "nothing"
    own = route.settings
    missing = [name for name in (own.model, own.embed_model) if name and name.removeprefix("models/") not in offered]
    if not own.model and MAIN not in offered:
        choices = chat_models(offered)
        if route.name != "gemini" and choices and not must_be_chosen(choices, has_key=route.is_billed):
            shown += f". No model is set, so if it refuses the name main it is asked for {choices[0]}"
        else:
            missing.insert(0, MAIN)
    # A server with one model, such as llama-server, answers to any name.
    if missing and len(offered) != 1:
        setting = {"remote": "BRAIN_MODEL or BRAIN_EMBED_MODEL", "gemini": "GEMINI_MODEL"}.get(route.name, "its model")
        return RouteCheck(
            route.name, False, f"{route.url} has no model {missing[0]}. Set {setting}. It offers {shown}."
        )
    return RouteCheck(route.name, True, f"{route.url} answers, and offers {shown}.")


def _check_local(model: LocalModel) -> RouteCheck:
    name = LOCAL_PREFIX + model.name
    if isinstance(model.source, HubFile):
        return RouteCheck(name, True, f"{model.source} comes from the hub when it is first needed; not checked.")
    try:
        return RouteCheck(name, True, f"{model.source} is a GGUF file of {size_on_disk(model.source) // MB} MB.")
    except Refused as error:
        return RouteCheck(name, False, str(error))
