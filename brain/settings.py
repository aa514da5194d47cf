"""The YAML section `brain`: the local worker's keys, and those of the routes in front of it."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from brain.local import settings as local
from brain.local.settings import Aliases, LocalSettings
from brain.protocol.request import MAIN as MAIN
from common.settings import Section

CHAT_PATH = "/chat/completions"
LOCAL_PREFIX = "local-"
# A bot that asks a question of 1,000 tokens every 20 s, all day, stays just within it.
KEYED_DAILY_TOKENS = 5_000_000
ROUTE_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"

Preset = Literal["generic", "openai", "gemini"]

PRESET_URLS: dict[Preset, str] = {
    "openai": "https://api.openai.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
}

_PLAYER_PROMPT = (
    "You are an experienced Minecraft player in survival mode. Stay alive first: mind your health, food and the "
    "night. Gather and craft what you need, without commands or cheats, and rely only on what you are told about "
    "your surroundings. Choose one concrete next step. Unless you are given tools or another format, answer with "
    "one JSON object."
)


def base_url(text: str) -> str:
    """The address to which `/chat/completions` is added, from one typed with or without `/v1`."""
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"\s", text.strip()):
        raise ValueError("write a full address, such as http://192.168.1.20:8080/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError("the address may hold no password or query; give a key as the API key")
    path = parts.path.rstrip("/").removesuffix(CHAT_PATH)
    if not path and (preset := _preset_of(text)) != "generic":
        path = urlsplit(PRESET_URLS[preset]).path
    if not re.search(r"/v\d+[a-z0-9]*(/|$)", path):
        path += "/v1"
    return f"{parts.scheme}://{parts.netloc}{path}"


def _kept_address(text: str) -> str:
    """A whole path with no version in it stays as typed, so that it can be asked as it is."""
    base, typed = base_url(text), text.strip().rstrip("/")
    return typed if typed.endswith(CHAT_PATH) and urlsplit(base + CHAT_PATH).path != urlsplit(typed).path else base


def _preset_of(url: str) -> Preset:
    host = urlsplit(url).hostname
    return next((name for name, known in PRESET_URLS.items() if urlsplit(known).hostname == host), "generic")


def _fits_a_header(key: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]{1,8192}", key.get_secret_value()):
        raise ValueError("an API key is printable ASCII without spaces; copy it again")
    return key


BaseUrl = Annotated[str, Field(max_length=2000), AfterValidator(_kept_address)]
ApiKey = Annotated[SecretStr, AfterValidator(_fits_a_header)]
ModelId = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,500}$")]
RouteName = Annotated[str, Field(pattern=ROUTE_NAME)]
Price = Annotated[float, Field(ge=0, le=100_000)]
Budget = Annotated[int, Field(ge=0, le=10**15)]


class RouteSettings(Section):
    """One OpenAI-compatible endpoint."""

    url: BaseUrl | None = Field(None, description="Its address, with or without `/v1`; a preset has its own.")
    preset: Preset | None = Field(None, description="`openai`, `gemini` or `generic`; told from the address if unset.")
    api_key: ApiKey | None = Field(None, description="The key that it is sent.")
    model: ModelId | None = Field(None, description="The endpoint's name for its chat model; `main` if unset.")
    embed_model: ModelId | None = Field(None, description="The endpoint's name for its embedding model.")
    aliases: Aliases = Field([MAIN], description="The model names that it answers, besides the route's own name.")
    rank: int = Field(10, ge=0, le=1000, description="Lower ranks are tried first, and equal ones share the load.")
    images: bool = Field(True, description="Its chat model takes images.")
    concurrency: int = Field(64, ge=1, le=1024, description="Requests that it is sent at once; more wait in the queue.")
    timeout: float | None = Field(
        None, gt=0, le=86_400, description="Seconds it may stay silent: 60 if another route could answer, else 600."
    )
    input_price: Price = Field(0, description="Dollars for a million prompt tokens, to show usage in money.")
    cached_price: Price | None = Field(None, description="The same for cached prompt tokens; `input_price` if unset.")
    output_price: Price = Field(0, description="The same for the tokens of answers.")

    def cost(self, *, prompt: int, cached: int, completion: int) -> float:
        saving = 0 if self.cached_price is None else min(cached, prompt) * (self.input_price - self.cached_price)
        return (prompt * self.input_price - saving + completion * self.output_price) / 1e6

    @property
    def dialect(self) -> Preset:
        return self.preset or _preset_of(self.url or "")

    @property
    def address(self) -> str | None:
        return next(iter(self.addresses()), None)

    def addresses(self) -> list[str]:
        """The addresses to which `/chat/completions` may have to be added, the likelier first."""
        if not (url := self.url or PRESET_URLS.get(self.dialect)):
            return []
        if url.endswith(CHAT_PATH):
            return [url.removesuffix(CHAT_PATH), base_url(url)]
        return [url, url.removesuffix("/v1")] if url.endswith("/v1") and self.dialect == "generic" else [url]


class GeminiSettings(RouteSettings):
    preset: Preset | None = Field("gemini", description="The dialect that it is sent.")
    model: ModelId | None = Field(None, description="The Gemini model; `craftdeck doctor` lists those on offer.")
    aliases: Aliases = Field([], description="The model names that it answers, besides `gemini`.")


class BrainSettings(LocalSettings):
    remote: RouteSettings = Field(RouteSettings(), description="The remote endpoint, which also gets unknown names.")
    gemini: GeminiSettings = Field(GeminiSettings(), description="The route `gemini`, which exists once it has a key.")
    routes: dict[RouteName, RouteSettings] = Field({}, max_length=100, description="Further endpoints, by name.")
    local_rank: int = Field(100, ge=0, le=1000, description="The rank of the local models among the routes.")
    vision: ModelId | None = Field(None, description="The model that describes images for models that take none.")
    retries: int = Field(2, ge=0, le=10, description="Further rounds through the routes after all of them failed.")
    retry_wait: float = Field(20, ge=0, le=600, description="The most seconds that a request spends between rounds.")
    queue_size: int = Field(128, ge=0, le=10_000, description="Requests that may wait for each route.")
    queue_wait: float = Field(600, gt=0, le=86_400, description="Seconds that a request may wait in a queue.")
    daily_tokens: Budget | None = Field(
        None, description=f"Tokens that each bot may use in a day (UTC); {KEYED_DAILY_TOKENS:,} on routes with a key."
    )
    chat_tokens: Budget = Field(
        100_000, description="Of those, on routes with a key, for chat with players whom the bot does not obey."
    )
    budgets: dict[str, Budget] = Field(
        {}, max_length=1000, description="Daily tokens by bot (or `api-key`), over `daily_tokens`."
    )
    player_mode: bool = Field(False, description="Put `player_prompt` first in each chat, and ask for JSON.")
    player_prompt: str = Field(
        _PLAYER_PROMPT, min_length=1, max_length=100_000, description="The system prompt of `player_mode`."
    )

    @model_validator(mode="after")
    def _check_routes(self) -> Self:
        for name, route in self.routes.items():
            if self.is_reserved(name):
                raise ValueError(f"the route name {name} is reserved; choose another")
            if not route.address:
                raise ValueError(f"the route {name} needs a url, or the preset openai or gemini")
        return self

    def is_reserved(self, route_name: str) -> bool:
        taken = {"remote", "gemini", MAIN, "aux", "embed", *self.models}
        return route_name in taken or route_name.startswith(LOCAL_PREFIX)

    def remote_routes(self) -> dict[str, RouteSettings]:
        routes = {"remote": self.remote} if self.remote.address else {}
        if self.gemini.api_key:
            routes["gemini"] = self.gemini
        return routes | self.routes


# Of two variables for one key, the later wins.
VARIABLES: dict[str, str] = {
    "VOYAGER_BRAIN_BASE_URL": "brain.remote.url",
    "BRAIN_BASE_URL": "brain.remote.url",
    "BRAIN_API_KEY": "brain.remote.api_key",
    "BRAIN_MODEL": "brain.remote.model",
    "BRAIN_EMBED_MODEL": "brain.remote.embed_model",
    "BRAIN_TIMEOUT": "brain.remote.timeout",
    "BRAIN_DAILY_TOKENS": "brain.daily_tokens",
    "GEMINI_API_KEY": "brain.gemini.api_key",
    "GEMINI_MODEL": "brain.gemini.model",
    "PLAYER_MODE": "brain.player_mode",
    "PLAYER_SYSTEM_PROMPT": "brain.player_prompt",
    **local.VARIABLES,
}
