"""Keys typed into the page. They are stored encrypted, each with the one address that it may be sent to."""

import base64
import functools
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from common.files import load_json, save_json
from panel.settings.model import KeyPath, PanelSettings, Settings
from panel.settings.words import label

FORMAT = 1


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
    def __init__(self, file: Path, settings: PanelSettings) -> None:
        self.file = file
        # The first encrypts. The password still decrypts, so that CRAFTDECK_SECRET can be added later.
        self._secrets = [one.get_secret_value() for one in (settings.secret, settings.password) if one]
        self._salt = secrets.token_hex(16)
        self._keys: dict[KeyPath, TypedKey] = {}
        self._locked: dict[KeyPath, str] = {}  # sealed with another secret, and kept in case that comes back

    def load(self) -> dict[KeyPath, TypedKey]:
        stored = load_json(self.file, FORMAT)
        self._salt = stored.get("salt", self._salt)
        sealed = {tuple(entry["path"]): entry["sealed"] for entry in stored.get("keys", ())}
        opened = {path: key for path, text in sealed.items() if (key := self._open(path, text))}
        self._keys = opened if self._secrets else self._keys
        self._locked = {path: text for path, text in sealed.items() if path not in self._keys}
        return self._keys

    def save(self, keys: Mapping[KeyPath, TypedKey]) -> None:
        if keys == self._keys:
            return
        locked = {path: text for path, text in self._locked.items() if path not in keys}
        if self._secrets:
            sealed = {**locked, **{path: self._seal(path, key) for path, key in keys.items()}}
            entries = [{"path": path, "sealed": text} for path, text in sealed.items()]
            save_json(self.file, FORMAT, {"salt": self._salt, "keys": entries})
        self._keys, self._locked = dict(keys), locked

    def warnings(self, settings: Settings) -> list[str]:
        found = []
        if locked := [label(path) for path in self._locked if address_of(settings, path) is not None]:
            found.append(
                f"These stored keys were encrypted with another CRAFTDECK_SECRET or password: {', '.join(locked)}. "
                "Type them again, or set CRAFTDECK_SECRET to the earlier value."
            )
        if self._keys and not self._secrets:
            found.append(
                "The keys typed into the page will be forgotten when the panel stops. "
                "To have them stored, set CRAFTDECK_SECRET or PANEL_PASSWORD."
            )
        return found

    def _seal(self, path: KeyPath, key: TypedKey) -> str:
        return self._cipher().encrypt(json.dumps([path, key.address, key.value]).encode()).decode()

    def _open(self, path: KeyPath, sealed: str) -> TypedKey | None:
        try:
            sealed_for, address, value = json.loads(self._cipher().decrypt(sealed))
        except (InvalidToken, ValueError):  # a ValueError also where there is no secret
            return None
        return TypedKey(value, address) if tuple(sealed_for) == path else None

    def _cipher(self) -> MultiFernet:
        return MultiFernet([_fernet(secret, self._salt) for secret in self._secrets])


@functools.lru_cache(4)
def _fernet(secret: str, salt: str) -> Fernet:
    key = hashlib.scrypt(secret.encode(errors="replace"), salt=salt.encode(), n=1 << 14, r=8, p=5, dklen=32)
    return Fernet(base64.urlsafe_b64encode(key))
