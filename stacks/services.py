"""The `services` section: any other program that the operator wants kept alive."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from common.settings import FILE_ONLY, Port, Seconds, Section
from stacks.options import Command, ComponentSettings
from supervisor import checks
from supervisor.spec import Check, Component, Health, Launch, Run, Watcher

STACK = "services"


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("write a full address, such as http://127.0.0.1:8100/")
    return url


def _line_pattern(text: str) -> re.Pattern[str]:
    """Matches the text as written, and as a regular expression if it is one."""
    try:
        return re.compile(f"{re.escape(text)}|{text}")
    except re.error:
        return re.compile(re.escape(text))


class CheckSettings(Section):
    log: str | None = Field(None, min_length=1, max_length=500, description="Text or a pattern that it prints.")
    tcp: Port | None = Field(None, description="A loopback port that takes connections.")
    http: Annotated[str, AfterValidator(_web_address)] | None = Field(
        None, description="An address that answers with a status below 400.", json_schema_extra=FILE_ONLY
    )
    command: Command | None = Field(None, description="A command that ends with code 0.", json_schema_extra=FILE_ONLY)

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(value is not None for value in (self.log, self.tcp, self.http, self.command)) != 1:
            raise ValueError("give exactly one of log, tcp, http and command")
        return self

    @property
    def port(self) -> int | None:
        return urlsplit(self.http).port if self.http else self.tcp


class HealthSettings(CheckSettings):
    log: str | None = Field(
        None, min_length=1, max_length=500, description="A heartbeat: text that it prints at least every `timeout`."
    )
    every: Seconds = Field(5, description="Seconds between checks.")
    failures: int = Field(3, ge=1, le=1000, description="Failures in a row after which it is replaced.")
    timeout: Seconds | None = Field(None, description="Seconds that a check may take; `every` if unset.")


class ServiceSettings(ComponentSettings):
    command: Command = Field(description="The program and its arguments.", json_schema_extra=FILE_ONLY)
    cwd: Path | None = Field(None, description="Its working folder; that of the YAML file if unset.")
    ready: CheckSettings | None = Field(None, description="How to tell that it is ready; if unset, once started.")
    health: HealthSettings | None = Field(None, description="How to tell that it still works.")


def service_component(name: str, settings: ServiceSettings, home: Path) -> Component:
    launch = Launch(settings.command, settings.cwd or home, settings.env)
    ready, health = settings.ready, settings.health
    return Component(
        name,
        STACK,
        launch,
        ready=_readiness(ready, launch) if ready else None,
        health=(_health(health, launch),) if health else (),
        watcher=_heartbeat_watcher(health.log) if health and health.log else None,
        ports=tuple(check.port for check in (ready, health) if check and check.port),
        fingerprint=(launch, ready, health),
    )


def _readiness(settings: CheckSettings, launch: Launch) -> re.Pattern[str] | Check:
    return _line_pattern(settings.log) if settings.log else _request(settings, launch)


def _health(settings: HealthSettings, launch: Launch) -> Health:
    check = checks.heartbeat(settings.timeout or settings.every) if settings.log else _request(settings, launch)
    return Health(check, settings.every, settings.failures, settings.timeout)


def _request(settings: CheckSettings, launch: Launch) -> Check:
    if settings.tcp:
        return checks.tcp(settings.tcp)
    if settings.http:
        return checks.http(settings.http)
    return checks.command(Launch(settings.command or (), launch.cwd, launch.env))


def _heartbeat_watcher(text: str) -> Callable[[Run], Watcher]:
    pattern = _line_pattern(text)

    class Heartbeat(Watcher):
        def line(self, text: str) -> None:
            if pattern.search(text):
                self.run.beat()

    return Heartbeat
