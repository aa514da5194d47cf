"""Who a request comes from, and which names and sites may reach the panel."""

import asyncio
import hmac
import ipaddress
import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from urllib.parse import urlsplit

from common.network import is_loopback
from panel.access.accounts import Accounts, Logins
from panel.callers import ADMIN, VIEWER_KEY, Caller
from panel.settings.model import PanelSettings

USER = ADMIN.name
# The names under which the brain counts its use by others than bots.
OPERATOR, API_KEY, ANONYMOUS = CALLERS = ("operator", "api-key", "anonymous")

MAX_GUESS_DELAY = 1.0
_GUESS_MEMORY_SECONDS = 60
_MAX_DELAYED_GUESSES = 200  # each holds a connection open


class Mode(Enum):
    PASSWORD = auto()
    OPEN = auto()
    STATES_ONLY = auto()


class Access:
    def __init__(self, settings: PanelSettings, environment: Mapping[str, str]) -> None:
        self.mode = mode_of(settings)
        self.anyone_may_watch = settings.watch
        self.accounts = Accounts(settings.data.absolute() / "state" / "accounts.json")
        self.logins = Logins(settings.data.absolute() / "state" / "logins.json")
        # Browsers send a host's cookies to all its ports. The first name works in a frame, and the second without TLS.
        self.cookie_names = (f"craftdeck-{settings.port}", f"craftdeck-{settings.port}-plain")
        self._viewer_key = settings.viewer_key.get_secret_value() if settings.viewer_key else None
        self._hashing = ThreadPoolExecutor(1, "passwords")  # one at a time, since each takes 19 MB
        self.space_hosts = environment.get("SPACE_HOST", "").replace(",", " ").lower().split()
        self._password = settings.password.get_secret_value() if settings.password else None
        self._api_key = settings.api_key.get_secret_value() if settings.api_key else None
        self._named_hosts = {_name_in(host) for host in (*settings.allowed_hosts, *self.space_hosts)}
        self._on_loopback = is_loopback(settings.host)
        self._seed = secrets.token_bytes(32)
        self._bots: frozenset[str] = frozenset()
        self._wrong_guesses: deque[float] = deque(maxlen=20)
        self._delayed = 0

    @property
    def brain_is_open(self) -> bool:
        return self.mode is Mode.OPEN and not self._api_key

    def keep_only_bots(self, names: Iterable[str]) -> None:
        """Only the tokens of these bots are valid."""
        self._bots = frozenset(names)

    def bot_token(self, name: str) -> str:
        return f"bot-{name}-{hmac.digest(self._seed, name.encode(), 'sha256').hex()[:40]}"

    def holder_of(self, token: str) -> Caller | None:
        """Who has this token, if it gives a role."""
        if _matches(token, self._password):
            return ADMIN
        return VIEWER_KEY if _matches(token, self._viewer_key) else self.accounts.with_token(token)

    def caller_with(self, token: str) -> str | None:
        """The name under which this token may use the brain."""
        if _matches(token, self._password):
            return OPERATOR
        if _matches(token, self._api_key):
            return API_KEY
        bot = token.removeprefix("bot-").rpartition("-")[0]
        return bot if bot in self._bots and _matches(token, self.bot_token(bot)) else None

    async def log_in(self, user: str, password: str) -> bool:
        name = user.strip().lower()
        if name == USER and _matches(password.strip(), self._password):
            return True
        if await asyncio.wrap_future(self._hashing.submit(self.accounts.has_password, name, password)):
            return True
        await self.delay_wrong_guess()
        return False

    def start_login(self, user: str) -> str:
        """The cookie for a user whom `log_in` has accepted."""
        name = user.strip().lower()
        return self.logins.start(name, self._user(name)[1])

    def logged_in(self, cookies: Mapping[str, str]) -> Caller | None:
        return next((caller for caller, *_ in self._logins_in(cookies)), None)

    def log_out(self, cookies: Mapping[str, str]) -> None:
        for _, cookie, credential in self._logins_in(cookies):
            self.logins.end(cookie, credential)

    def _logins_in(self, cookies: Mapping[str, str]) -> Iterator[tuple[Caller, str, str]]:
        for cookie in filter(None, map(cookies.get, self.cookie_names)):
            caller, credential = self._user(cookie.partition(":")[0])
            if caller and self.mode is Mode.PASSWORD and self.logins.is_open(cookie, credential):
                yield caller, cookie, credential

    def _user(self, name: str) -> tuple[Caller | None, str]:
        return (ADMIN, self._password or "") if name == USER else self.accounts.user(name) or (None, "")

    async def delay_wrong_guess(self) -> None:
        """Only the wrong wait. Nobody is locked out, since a Space's visitors may share one address."""
        now = time.monotonic()
        self._wrong_guesses.append(now)
        recent = sum(now - guess < _GUESS_MEMORY_SECONDS for guess in self._wrong_guesses)
        if self._delayed < _MAX_DELAYED_GUESSES:
            self._delayed += 1
            try:
                await asyncio.sleep(min(MAX_GUESS_DELAY, 0.1 * recent))
            finally:
                self._delayed -= 1

    def knows_host(self, host: str) -> bool:
        """False for a name that another site could have pointed at this machine (DNS rebinding)."""
        name = _name_in(host)
        if name in self._named_hosts or is_loopback(name):
            return True
        is_private_name = bool(name) and ("." not in name or name.endswith((".local", ".internal")))
        return not self._on_loopback and (_as_address(name) is not None or is_private_name)

    def is_own_origin(self, origin: str, hosts: Iterable[str]) -> bool:
        """`hosts` are the request's Host and what a proxy says that it was."""
        site = origin.partition("://")[2].lower()
        return bool(site) and (site in (host.lower() for host in hosts) or site in self._named_hosts)


def mode_of(settings: PanelSettings) -> Mode:
    if settings.password:
        return Mode.PASSWORD
    return Mode.OPEN if settings.open or is_loopback(settings.host) else Mode.STATES_ONLY


def local_url(settings: PanelSettings) -> str:
    """Where a program on this machine reaches the panel."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    return f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"


def _matches(given: str, secret: str | None) -> bool:
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), (secret or "").encode(errors="replace"))


def _name_in(host: str) -> str:
    try:
        return urlsplit(host if "://" in host else f"//{host}").hostname or ""
    except ValueError:
        return ""


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
