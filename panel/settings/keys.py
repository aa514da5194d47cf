"""Keys typed into the page. They are stored encrypted, each with the one address that it may be sent to.

They are sealed under a random key. That key stays on the disk, and each entry carries copies of it that are wrapped by
the panel's secrets. So the disk, or any one of those secrets, opens them.
"""

import base64
import contextlib
import functools
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken

from common.files import load_json, save_json
from panel.settings.model import KeyPath, Settings
from panel.settings.words import label

FORMAT = 2  # in format 1, a key derived from the secret sealed the entries itself
_STORE_SECRETS = ("HF_TOKEN", "AWS_SECRET_ACCESS_KEY")


@dataclass(frozen=True)
class TypedKey:
    value: str = field(repr=False)
    address: str


def address_of(settings: Settings, path: KeyPath) -> str | None:
    """Where the key at `path` would be sent: "" if it has no address, and None if its entry does not exist."""
    entry: Any = settings
    for key in path[:-1]:
        entry = entry.get(key) if isinstance(entry, dict) else getattr(entry, key, None)
    return None if entry is None else getattr(entry, "address", None) or ""


class KeyStore:
    def __init__(self, file: Path, settings: Settings, environment: Mapping[str, str]) -> None:
        self.file, self._key_file = file, file.with_suffix(".key")
        own = [one.get_secret_value() for one in (settings.panel.secret, settings.panel.password) if one]
        self._secrets = {*own, *filter(None, map(environment.get, _STORE_SECRETS))}
        self._salt, self._key = secrets.token_hex(16), Fernet.generate_key()
        self._keys: dict[KeyPath, TypedKey] = {}
        self._locked: dict[KeyPath, Any] = {}  # entries that nothing at hand opens, kept in case their secret returns

    def load(self) -> dict[KeyPath, TypedKey]:
        stored, on_disk = load_json(self.file, FORMAT), load_json(self._key_file, 1).get("key", "").encode()
        self._salt = stored.get("salt", self._salt)
        self._key = local = on_disk or self._key
        self._keys, self._locked, is_stale = {}, {}, False
        for entry in stored.get("keys", ()):
            path, wrapped = tuple(entry["path"]), entry.get("wrapped", [])
            unwrapped = [key for wrapper in self._wrappers() for copy in wrapped if (key := _open(wrapper, copy))]
            opened = filter(None, (_open(key, entry["sealed"]) for key in (local, *unwrapped, *self._wrappers())))
            sealed_for, address, value = json.loads(next(opened, "[[], null, null]"))
            if tuple(sealed_for) == path:
                self._keys[path], self._key = TypedKey(value, address), next(iter(unwrapped), self._key)
                is_stale |= bool(self._secrets) and not len(wrapped) == len(unwrapped) == len(self._secrets)
            else:
                self._locked[path] = entry
        with contextlib.suppress(OSError):  # on a full disk, the next start tries again
            if is_stale:
                self._write(self._keys, self._locked)
            elif self._keys and self._key != on_disk:
                self._write_key()
        return self._keys

    def save(self, keys: Mapping[KeyPath, TypedKey]) -> None:
        if keys != self._keys:
            locked = {path: entry for path, entry in self._locked.items() if path not in keys}
            self._write(keys, locked)
            self._keys, self._locked = dict(keys), locked

    def warnings(self, settings: Settings) -> list[str]:
        if locked := [label(path) for path in self._locked if address_of(settings, path) is not None]:
            return [
                f"None of the panel's secrets opens these stored keys: {', '.join(locked)}. "
                "Type them again on the Settings tab, or set CRAFTDECK_SECRET to the earlier password."
            ]
        if self._keys and settings.backups.folder and not self._secrets:
            return ["The keys typed into the page would not outlive a wipe of this disk. Set PANEL_PASSWORD."]
        return []

    def _wrappers(self) -> list[bytes]:
        return [_derived(secret, self._salt) for secret in self._secrets]

    def _write(self, keys: Mapping[KeyPath, TypedKey], locked: Mapping[KeyPath, Any]) -> None:
        wrapped = [_seal(wrapper, self._key) for wrapper in self._wrappers()]
        plain = {path: json.dumps([path, key.address, key.value]).encode() for path, key in keys.items()}
        entries = [{"path": path, "sealed": _seal(self._key, data), "wrapped": wrapped} for path, data in plain.items()]
        self._write_key()
        save_json(self.file, FORMAT, {"salt": self._salt, "keys": [*locked.values(), *entries]})

    def _write_key(self) -> None:
        save_json(self._key_file, 1, {"key": self._key.decode()})


def _seal(key: bytes, data: bytes) -> str:
    return Fernet(key).encrypt(data).decode()


def _open(key: bytes, sealed: str) -> bytes | None:
    try:
        return Fernet(key).decrypt(sealed)
    except InvalidToken:
        return None


@functools.lru_cache(8)
def _derived(secret: str, salt: str) -> bytes:
    key = hashlib.scrypt(secret.encode(errors="replace"), salt=salt.encode(), n=1 << 14, r=8, p=5, dklen=32)
    return base64.urlsafe_b64encode(key)
