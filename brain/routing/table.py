"""Which routes a model's name stands for."""

from collections.abc import Iterable, Mapping

from pydantic import SecretStr

from brain.errors import BrainError
from brain.local.settings import ADA, LocalModel
from brain.predecessor_names import alias_advice
from brain.routing.route import Device, Origin, Route, Target
from brain.routing.worker import Worker
from brain.settings import LOCAL_PREFIX, MAIN, BrainSettings, RouteSettings

_NO_BRAIN = (
    "No brain is configured. Set one up on the Brain tab, or set BRAIN_BASE_URL (with BRAIN_API_KEY and BRAIN_MODEL) "
    "to use a remote model, or MINECRAFT_SERVER_ONLY=0 to run one here."
)

_NO_EMBEDDING = (
    "No embedding model is configured. Set BRAIN_BASE_URL and BRAIN_EMBED_MODEL to use a remote one, "
    "or MINECRAFT_SERVER_ONLY=0 to run one here."
)
_NO_GEMINI = "The route gemini needs GEMINI_API_KEY and GEMINI_MODEL."
_LOCAL_ANSWER_SECONDS = 3600  # the supervisor replaces a stalled worker long before this


def configured_routes(
    settings: BrainSettings,
    link: Worker | None,
    earlier: Iterable[Route],
    devices: Mapping[str, Device],
) -> list[Route]:
    """A route that has not changed is kept, with its queue and health."""
    kept = {route.name: route for route in earlier}

    def route(name: str, origin: Origin, wanted: RouteSettings, link: Worker | None = None) -> Route:
        old = kept.get(name)
        return old if old and old.settings == wanted and old.link is link else Route(name, origin, wanted, link)

    routes = [route(name, "remote", each) for name, each in settings.remote_routes().items()]
    for name, device in devices.items():
        routes.append(route(name, "device", device.settings))
        routes[-1].device = device
    if link:
        routes += [
            route(LOCAL_PREFIX + model.name, "local", _as_route(model, settings, link), link)
            for model in settings.local_models()
        ]
    return routes


def _as_route(model: LocalModel, settings: BrainSettings, link: Worker) -> RouteSettings:
    chats = model.kind == "chat"
    return RouteSettings.model_construct(
        url=link.url,
        api_key=SecretStr(link.token),
        model=model.name if chats else None,
        embed_model=None if chats else model.name,
        aliases=[model.name, *model.aliases],
        rank=settings.local_rank,
        images=bool(model.mmproj),
        concurrency=settings.slots,
        timeout=settings.load_wait + _LOCAL_ANSWER_SECONDS,
    )


class Table:
    """Never changed once made: a new configuration or a machine that joins makes another."""

    def __init__(self, settings: BrainSettings, routes: Iterable[Route]) -> None:
        self.routes = sorted(routes, key=lambda route: route.settings.rank)
        self.remote = next((route for route in self.routes if route.name == "remote"), None)
        self._settings = settings
        self._chat: dict[str, list[Target]] = {}
        self._embed: dict[str, list[Target]] = {}
        for route in self.routes:
            self._add_chat(route)
            self._add_embedding(route)
        if default := self._default_embedding():
            self._embed |= dict.fromkeys([ADA, *settings.embed.aliases], default)

    def chat(self, name: str) -> list[Target]:
        if name in self._chat:
            return self._chat[name]
        if name == "gemini" and (self._settings.gemini.api_key or not self.remote):
            raise self.no_brain(name)
        if name in self._embed:
            raise BrainError(400, f"The model {name} makes embeddings and cannot chat.", param="model")
        if self.remote and name != MAIN:
            return [Target(self.remote, name, self.remote.chat_breaker, named_by_caller=True)]
        if name == MAIN or not self.routes:
            raise self.no_brain(name)
        raise self.unknown(name)

    def embedding(self, name: str) -> list[Target]:
        """Routes to one and the same model: another's vectors would corrupt what a bot has stored."""
        name = ADA if name in ("", MAIN) else name
        if name in self._embed:
            return self._embed[name]
        if name == ADA or name in self._settings.embed.aliases:
            wanted = self._settings.remote.embed_model
            unserved = f"BRAIN_EMBED_MODEL is {wanted}, and no route serves it. Set BRAIN_BASE_URL, or join a machine."
            raise BrainError(503, unserved if wanted else _NO_EMBEDDING, code="no_brain")
        if self.remote:
            return [Target(self.remote, name, self.remote.embed_breaker, named_by_caller=True)]
        if name in self._chat:
            raise BrainError(400, f"The model {name} chats and makes no embeddings. Ask for {ADA}.", param="model")
        raise self.unknown(name)

    def chat_names(self) -> list[str]:
        return sorted(self._chat, key=lambda name: name != MAIN)

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.chat_names(), *self._embed]))

    def names_of(self, route: Route) -> list[str]:
        served = [*self._chat.items(), *self._embed.items()]
        return [name for name, targets in served if name != route.name and any(t.route is route for t in targets)]

    def no_brain(self, name: object) -> BrainError:
        others = f"No route serves main, only {', '.join(self.names())}. " if self.routes else ""
        return BrainError(503, _NO_GEMINI if name == "gemini" else others + _NO_BRAIN, code="no_brain")

    def unknown(self, name: str, said: str = "") -> BrainError:
        advice = alias_advice(name, has_aux="aux" in self._chat) or said
        message = f"The model {name!r} does not exist. Known models: {', '.join(self.names())}. {advice}"
        return BrainError(404, message.strip(), code="model_not_found", param="model")

    def _add_chat(self, route: Route) -> None:
        own = route.settings
        if not own.model and (route.link or route.name == "gemini"):
            return
        names = [*own.aliases, route.name]
        if MAIN in names:
            names += self._settings.main.aliases
        for name in dict.fromkeys(names):
            self._chat.setdefault(name, []).append(Target(route, own.model or MAIN, route.chat_breaker))

    def _add_embedding(self, route: Route) -> None:
        if not (model := route.settings.embed_model):
            return
        target = Target(route, model, route.embed_breaker)
        if route.link:
            self._embed |= {name: [target] for name in route.settings.aliases if name != ADA}
        elif not any(other.route.link for other in self._embed.get(model, ())):
            self._embed.setdefault(model, []).append(target)

    def _default_embedding(self) -> list[Target]:
        """Decided by the configuration alone, so that it never changes with who is up or has joined."""
        if chosen := self._settings.remote.embed_model:
            return self._embed.get(chosen, [])
        if not self._settings.server_only and "embed" in self._embed:
            return self._embed["embed"]
        if named := next(
            (route.embed_model for route in self._settings.remote_routes().values() if route.embed_model), None
        ):
            return self._embed[named]
        return [Target(self.remote, ADA, self.remote.embed_breaker)] if self.remote else []
