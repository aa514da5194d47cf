"""Who a request comes from, and which names and sites may reach the panel."""

import asyncio
import hmac
import re
import secrets
from collections import deque
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from functools import partial
from unicodedata import normalize

from starlette.requests import HTTPConnection

from common.network import is_loopback
from common.threads import Chore
from panel.access.accounts import Accounts, Logins, as_stored
from panel.access.exposure import WEAK_ADVICE, is_direct, is_weak, name_in, space_is_public
from panel.access.guesses import Client, Guesses
from panel.callers import ADMIN, VIEWER_KEY, Caller, Role
from panel.settings.model import PanelSettings

# The names under which the brain counts its use by others than bots.
OPERATOR, API_KEY, ANONYMOUS = CALLERS = ("operator", "api-key", "anonymous")

SPACE_CHECK_SECONDS = 300
_KEY_HOLDER = Caller(API_KEY, Role.VISITOR)
_PRIVATE_NAME = re.compile(r"[^.]+|.+\.(local|internal)|[\d.]+")  # or an address, which no other site can have


class Mode(Enum):
    PASSWORD = auto()
    OPEN = auto()
    STATES_ONLY = auto()


class Access:
    def __init__(self, settings: PanelSettings, environment: Mapping[str, str]) -> None:
        self.anyone_may_watch = settings.watch
        self.accounts = Accounts(settings.data.absolute() / "state" / "accounts.json")
        self.logins = Logins(settings.data.absolute() / "state" / "logins.json")
        # Browsers send a host's cookies to all its ports. The first name works in a frame, and the second without TLS.
        self.cookie_names = (f"craftdeck-{settings.port}", f"craftdeck-{settings.port}-plain")
        self.space_hosts = environment.get("SPACE_HOST", "").replace(",", " ").lower().split()
        self.named_hosts = {name_in(host) for host in (*settings.allowed_hosts, *self.space_hosts)}
        self._settings, self._environment = settings, environment
        # The secrets that people chose, and that others may therefore guess. A visitor's opens /v1 alone.
        chosen = {ADMIN: settings.password, VIEWER_KEY: settings.viewer_key, _KEY_HOLDER: settings.api_key}
        self._chosen = {holder: secret.get_secret_value() for holder, secret in chosen.items() if secret}
        self._in_public_space = False
        self._hashing = ThreadPoolExecutor(1, "passwords")  # one at a time, since each takes 19 MB
        self._guesses = Guesses()
        self._wrong_tokens: deque[bytes] = deque(maxlen=1000)  # digests; a script that repeats one is not guessing
        self._seed = secrets.token_bytes(32)
        self._bots: frozenset[str] = frozenset()

    @property
    def why_closed(self) -> str | None:
        """Why other machines are shown states only, if they are."""
        if ADMIN in self._chosen:
            return f"PANEL_PASSWORD is too easy to guess. {WEAK_ADVICE}" if is_weak(self._chosen[ADMIN]) else None
        if self._in_public_space:
            return "PANEL_OPEN is refused, since anyone can open this Space. Set PANEL_PASSWORD, or make it private."
        return None if self._settings.open else "The panel has no password. Set PANEL_PASSWORD."

    @property
    def mode(self) -> Mode:
        """For a request that is made on this machine."""
        if self.why_closed and not is_loopback(self._settings.host):
            return Mode.STATES_ONLY
        return Mode.PASSWORD if ADMIN in self._chosen else Mode.OPEN

    def mode_for(self, request: HTTPConnection) -> Mode:
        return Mode.STATES_ONLY if self.why_closed and not is_direct(request) else self.mode

    @property
    def address(self) -> str:
        """Of the page, for links in alerts. Behind a proxy, only the owner's browser knows it."""
        if self.space_hosts:
            return f"https://{self.space_hosts[0]}/"
        return self.logins.last_page(ADMIN.name) or f"{local_url(self._settings)}/"

    @property
    def has_api_key(self) -> bool:
        return _KEY_HOLDER in self._chosen

    def watch_space(self) -> None:
        """With PANEL_OPEN, ask the Hub who can open this Space: now, and for as long as the process lives."""

        def ask() -> None:
            if (is_public := space_is_public(self._environment)) is not None:
                self._in_public_space = is_public

        if self._settings.open and ADMIN not in self._chosen and "SPACE_ID" in self._environment:
            ask()
            Chore("space-visibility", ask, SPACE_CHECK_SECONDS).start()

    def keep_only_bots(self, names: Iterable[str]) -> None:
        """Only the tokens of these bots are valid."""
        self._bots = frozenset(names)

    def bot_token(self, name: str) -> str:
        return f"bot-{name}-{hmac.digest(self._seed, name.encode(), 'sha256').hex()[:40]}"

    async def holder_of(self, token: str, request: HTTPConnection, client: Client) -> Caller | None:
        """Tokens that we made are too long to guess, so they never wait."""
        bot = token.removeprefix("bot-").rpartition("-")[0]
        if bot in self._bots and _matches(token, self.bot_token(bot)):
            return Caller(bot, Role.VISITOR)
        digest = hmac.digest(self._seed, token.encode(), "sha256")
        if (holder := self.accounts.with_token(token)) or not self._chosen or digest in self._wrong_tokens:
            return holder
        holder = next((holder for holder, secret in self._chosen.items() if _matches(token, secret)), None)

        async def is_right() -> bool:
            if holder is ADMIN:
                return self.mode_for(request) is Mode.PASSWORD
            return holder is not None and (not is_weak(token) or is_direct(request))

        if await self._guesses.check(client, is_right):
            return holder
        if not holder:
            self._wrong_tokens.append(digest)
        return None

    async def log_in(self, user: str, password: str, client: Client) -> bool:
        return await self._guesses.check(client, partial(self._has_password, as_stored(user), password))

    async def _has_password(self, name: str, password: str) -> bool:
        if name == ADMIN.name:
            return ADMIN in self._chosen and _matches(password.strip(), self._chosen[ADMIN])
        return await asyncio.wrap_future(self._hashing.submit(self.accounts.has_password, name, password))

    def start_login(self, user: str, page: str | None) -> str:
        """The cookie for a user whom `log_in` has accepted, on the page at the address `page`."""
        name = as_stored(user)
        return self.logins.start(name, self._user(name)[1], page)

    def logged_in(self, cookies: Mapping[str, str]) -> tuple[Caller | None, str | None]:
        """With the address of the page on which they logged in."""
        for cookie in filter(None, map(cookies.get, self.cookie_names)):
            caller, credential = self._user(cookie.partition(":")[0])
            if caller and (login := self.logins.find(cookie, credential)):
                return caller, login.get("page")
        return None, None

    def log_out(self, cookies: Mapping[str, str]) -> None:
        for cookie in filter(None, map(cookies.get, self.cookie_names)):
            self.logins.end(cookie, self._user(cookie.partition(":")[0])[1])

    def _user(self, name: str) -> tuple[Caller | None, str]:
        return (ADMIN, self._chosen.get(ADMIN, "")) if name == ADMIN.name else self.accounts.user(name) or (None, "")

    def knows_host(self, host: str) -> bool:
        """False for a name that another site could have pointed at this machine (DNS rebinding)."""
        name = name_in(host)
        if name in self.named_hosts or is_loopback(name):
            return True
        return not is_loopback(self._settings.host) and (":" in name or bool(_PRIVATE_NAME.fullmatch(name)))


def local_url(settings: PanelSettings) -> str:
    """Where a program on this machine reaches the panel."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def _matches(given: str, secret: str) -> bool:
    """An accent or a space is the same however the keyboard or the editor wrote it."""
    return hmac.compare_digest(*(normalize("NFKC", text).encode(errors="replace") for text in (given, secret)))
