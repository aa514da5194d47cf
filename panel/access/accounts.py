"""The people and tokens that the owner has let in, and the open logins. Only hashes are stored."""

import contextlib
import hashlib
import hmac
import re
import secrets
import threading
import time
from pathlib import Path
from typing import Any

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from common.errors import Invalid
from common.files import load_json, save_json
from common.units import DAY
from panel.access.exposure import WEAK_ADVICE, is_weak
from panel.callers import ADMIN, VIEWER_KEY, VISITOR, Caller, Role

FORMAT = 1
MAX_ACCOUNTS = 200
MAX_PASSWORD = 256
LOGIN_SECONDS = 30 * DAY
MAX_LOGINS_EACH = 20
ROLES = {str(role): role for role in (Role.VIEWER, Role.OPERATOR)}

_NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,39}")
_RESERVED = (ADMIN.name, VIEWER_KEY.name, VISITOR.name, "craftdeck")
# OWASP's settings for Argon2id. The library's own take 64 MB, which is a fifth of the whole panel.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 << 10, parallelism=1)


class Accounts:
    """An account has a name, a role, and either a password for the page or a token for the routes."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._lock = threading.Lock()
        self._entries: dict[str, dict[str, Any]] = {}

    def load(self) -> None:
        with self._lock:
            self._entries = load_json(self.file, FORMAT).get("accounts", {})

    def listing(self) -> list[dict[str, Any]]:
        entries = sorted(self._entries.items())
        return [{"name": name, **{key: one[key] for key in ("role", "kind", "created")}} for name, one in entries]

    def add_user(self, name: str, role: str, password: str) -> str:
        """Returns the name as it is stored."""
        return self._add(name, role, "password", _hashed(password))

    def add_token(self, name: str, role: str) -> str:
        """Returns the token, which cannot be read again. It is random, so a quick hash is enough."""
        token = f"craftdeck_{secrets.token_urlsafe(32)}"
        self._add(name, role, "token", _digest(token))
        return token

    def set_role(self, name: str, role: str) -> None:
        with self._lock:
            self._save({**self._entries, as_stored(name): {**self._find(name), "role": _checked_role(role)}})

    def set_password(self, name: str, password: str) -> None:
        hashed = _hashed(password)
        with self._lock:
            if self._find(name)["kind"] != "password":
                raise Invalid(f"{name} is a token, which has no password. Revoke it and make a new one.")
            self._save({**self._entries, as_stored(name): {**self._find(name), "hash": hashed}})

    def remove(self, name: str) -> None:
        with self._lock:
            self._find(name)
            self._save({other: entry for other, entry in self._entries.items() if other != as_stored(name)})

    def user(self, name: str) -> tuple[Caller, str] | None:
        """With the hash of the password."""
        entry = self._entries.get(name)
        return (Caller(name, ROLES[entry["role"]]), entry["hash"]) if entry and entry["kind"] == "password" else None

    def has_password(self, name: str, password: str) -> bool:
        """Takes about 50 ms."""
        user = self.user(name)
        try:
            return user is not None and _HASHER.verify(user[1], password.strip()[: MAX_PASSWORD + 1].encode())
        except (VerificationError, InvalidHashError, UnicodeError):
            return False

    def with_token(self, token: str) -> Caller | None:
        digest = _digest(token)
        found = (Caller(name, ROLES[one["role"]]) for name, one in self._entries.items() if one["hash"] == digest)
        return next(found, None)

    def _add(self, typed: str, role: str, kind: str, hashed: str) -> str:
        name = as_stored(typed)
        with self._lock:
            if not _NAME.fullmatch(name):
                raise Invalid("Give a name of up to 40 letters and digits. It may also hold - _ . and @.")
            if name in self._entries or name in _RESERVED:
                raise Invalid(f"The name {name} is taken. Choose another.")
            if len(self._entries) >= MAX_ACCOUNTS:
                raise Invalid(f"A panel may have {MAX_ACCOUNTS} accounts and tokens. Remove one first.")
            entry = {"role": _checked_role(role), "kind": kind, "hash": hashed, "created": time.time()}
            self._save({**self._entries, name: entry})
        return name

    def _find(self, name: str) -> dict[str, Any]:
        if as_stored(name) == ADMIN.name:
            raise Invalid("The owner's password is PANEL_PASSWORD, which is set outside the page.")
        if as_stored(name) not in self._entries:
            raise Invalid(f"There is no account or token named {name[:40]}.")
        return self._entries[as_stored(name)]

    def _save(self, entries: dict[str, dict[str, Any]]) -> None:
        save_json(self.file, FORMAT, {"accounts": entries})
        self._entries = entries


class Logins:
    """A login is stored as a digest of its cookie and of the user's password, so a new password ends it."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._lock = threading.Lock()
        self._open: dict[str, dict[str, Any]] = {}

    def load(self) -> None:
        with self._lock:
            self._open = self._open | load_json(self.file, FORMAT).get("logins", {})

    def start(self, name: str, credential: str, page: str | None) -> str:
        """Returns the cookie."""
        cookie, now = f"{name}:{secrets.token_urlsafe(32)}", time.time()
        with self._lock:
            oldest = [key for key, one in self._open.items() if one["name"] == name][: 1 - MAX_LOGINS_EACH]
            kept = {key: one for key, one in self._open.items() if one["ends"] > now and key not in oldest}
            login = {"name": name, "ends": now + LOGIN_SECONDS, "page": page and page[:300]}
            self._save({**kept, _digest(cookie, credential): login})
        return cookie

    def find(self, cookie: str, credential: str) -> dict[str, Any] | None:
        login = self._open.get(_digest(cookie, credential))
        return login if login and login["ends"] > time.time() else None

    def last_page(self, name: str) -> str | None:
        pages = [login.get("page") for login in self._open.values() if login["name"] == name]
        return next(filter(None, reversed(pages)), None)

    def end(self, cookie: str, credential: str) -> None:
        ended = _digest(cookie, credential)
        with self._lock:
            self._save({key: one for key, one in self._open.items() if key != ended})

    def _save(self, logins: dict[str, dict[str, Any]]) -> None:
        self._open = logins
        with contextlib.suppress(OSError):  # the owner must be able to log in to mend a full disk
            save_json(self.file, FORMAT, {"logins": logins})


def as_stored(name: str) -> str:
    return name.strip().lower()


def _checked_role(role: str) -> str:
    if role not in ROLES:
        raise Invalid(f"Choose a role: {' or '.join(ROLES)}.")
    return role


def _hashed(password: str) -> str:
    if is_weak(password.strip()):
        raise Invalid(f"That password is too easy to guess. {WEAK_ADVICE}")
    if len(password.strip()) > MAX_PASSWORD:
        raise Invalid(f"A password may have {MAX_PASSWORD} characters.")
    return _HASHER.hash(password.strip().encode(errors="replace"))


def _digest(secret: str, credential: str = "") -> str:
    return hmac.digest(secret.encode(errors="replace"), credential.encode(errors="replace"), hashlib.sha256).hex()
