"""Finds every secret in the configuration, so that logs can mask them."""

import re
from collections.abc import Iterator, Mapping

from pydantic import BaseModel, SecretStr

from panel.settings.configuration import Configuration

_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|KEY|TOKEN|AUTHTOKEN|SECRET|PASSWORD|PASSWD|PASS)(_|$)", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SHORTEST_GUESSED = 6  # a variable that only looks secret by its name may hold `true` or a number


def secrets_of(configuration: Configuration) -> Iterator[str]:
    yield from _within(configuration.settings)
    yield from _within(configuration.sources.environment)


def _within(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, str):
        yield from _PASSWORD_IN_ADDRESS.findall(value)
        if _SECRET_NAME.search(name) and len(value) >= _SHORTEST_GUESSED:
            yield value
    elif isinstance(value, BaseModel | list):
        for item in vars(value).values() if isinstance(value, BaseModel) else value:
            yield from _within(item)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from _within(item, key)
