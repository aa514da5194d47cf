"""`craftdeck doctor`: finds what would keep a panel from working here. It starts and changes nothing."""

import importlib.util
import os
import shutil
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from brain.doctor import check_routes
from brain.resources import memory_limit
from common.files import NewerFormat
from common.units import GB, MB
from panel.access.identity import Access, Mode
from panel.settings.configuration import Configuration, configuration_here
from panel.settings.model import Settings, SettingsError
from stacks.java import java_version
from stacks.minecraft.flavours import flavour_of
from stacks.node import OLDEST_MAJOR, node_version
from stacks.relays.listeners import GateSettings
from storage.errors import StoreError
from storage.store import Store
from supervisor.boundary import exposure
from supervisor.folder import is_claimed
from supervisor.ports import holder_of, is_free

_BYTES_OF_PANEL = 300 * MB
_BYTES_OF_BOT = 200 * MB


class Level(StrEnum):
    OK = "ok"
    WARN = "warn"
    FAIL = "fail"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str


def examine() -> list[Finding]:
    try:
        configuration = configuration_here().with_stored_overlay()
    except (SettingsError, NewerFormat, OSError) as error:
        return [Finding(Level.FAIL, "settings", line) for line in str(error).splitlines()]
    settings = configuration.settings
    return [
        Finding(Level.OK, "settings", f"valid; the mode is {settings.mode}"),
        *(Finding(Level.WARN, "settings", warning) for warning in configuration.warnings),
        _access(configuration),
        Finding(Level.WARN if exposure() else Level.OK, "children", exposure() or "confined by Landlock"),
        *_runtimes(settings),
        *_ports(configuration),
        *_disks(configuration),
        _memory(settings),
        *_brain(settings),
    ]


def _access(configuration: Configuration) -> Finding:
    settings = configuration.settings.panel
    access = Access(settings, configuration.sources.environment)
    access.watch_space()
    if access.why_closed and (access.mode is Mode.STATES_ONLY or settings.allowed_hosts):
        level = Level.FAIL if settings.password or settings.open else Level.WARN
        return Finding(level, "access", f"other machines will be shown states only. {access.why_closed}")
    if access.mode is Mode.PASSWORD:
        return Finding(Level.OK, "access", "a password is set")
    if settings.open:
        return Finding(Level.WARN, "access", "PANEL_OPEN gives full control to everyone who can reach the port")
    return Finding(Level.OK, "access", "no password, so only your own programs on this machine are let in")


def _runtimes(settings: Settings) -> Iterator[Finding]:
    server = settings.minecraft
    if settings.bots or (server.enabled and flavour_of(server.flavour).built_in):
        node = shutil.which("node")
        if node and shutil.which("npm") and (version := node_version(Path(node))) >= OLDEST_MAJOR:
            yield Finding(Level.OK, "node", f"version {version} at {node}")
        else:
            yield Finding(
                Level.WARN, "node", f"no Node {OLDEST_MAJOR} or newer with npm on PATH; it will be downloaded"
            )
    if server.enabled and flavour_of(server.flavour).java:
        java = shutil.which(server.java or "java")
        if java and (major := java_version(Path(java))):
            yield Finding(Level.OK, "java", f"version {major} at {java}")
        elif server.java:
            yield Finding(Level.FAIL, "java", f"{server.java} is no working Java; correct minecraft.java")
        else:
            yield Finding(Level.WARN, "java", "none on PATH; a Temurin runtime will be downloaded")
    if settings.needs_llama_cpp:
        if importlib.util.find_spec("llama_cpp"):
            yield Finding(Level.OK, "llama.cpp", "llama-cpp-python is installed")
        else:
            yield Finding(Level.FAIL, "llama.cpp", "not installed; run `make install`, or install the extra `local`")
    for name, service in settings.services.items():
        program = service.command[0]
        path = (service.cwd or Path()) / program if os.sep in program else program
        if not service.setup and not shutil.which(path, path=service.env.get("PATH")):
            yield Finding(Level.FAIL, name, f"the program {program} was not found; install it, or correct the command")


def _ports(configuration: Configuration) -> Iterator[Finding]:
    settings = configuration.settings
    if is_claimed(configuration.data / "state"):
        yield Finding(Level.OK, "ports", "a panel is running on this data folder; `craftdeck status` shows its state")
        return
    listeners = [("PORT", settings.panel.host, settings.panel.port)] + [
        ("MINECRAFT_PORT", relay.host, relay.port or settings.minecraft.port)
        for relay in settings.relays.values()
        if isinstance(relay, GateSettings)
    ]
    for variable, host, port in listeners:
        if is_free(port, host):
            yield Finding(Level.OK, "ports", f"{port} is free")
        elif holder := holder_of(port):
            yield Finding(Level.FAIL, "ports", f"{port} is in use by {holder}; stop it, or change {variable}")
        else:
            yield Finding(Level.FAIL, "ports", f"cannot listen on {host}, port {port}; check the address")


def _disks(configuration: Configuration) -> Iterator[Finding]:
    folders = {
        "CRAFTDECK_DATA": configuration.data,
        "CRAFTDECK_CACHE": configuration.cache,
    }
    if location := configuration.settings.backups.folder:
        yield _store(Store(location))
    for variable, folder in folders.items():
        existing = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
        free = shutil.disk_usage(existing).free
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            yield Finding(Level.FAIL, "disk", f"cannot write to {folder}; allow that, or change {variable}")
        else:
            level = Level.OK if free > 2 * GB else Level.WARN if free > GB // 10 else Level.FAIL
            advice = "" if level is Level.OK else "; free some space"
            yield Finding(level, "disk", f"{free / GB:.1f} GB free for {folder}{advice}")


def _store(store: Store) -> Finding:
    try:
        store.write(name := f".doctor-{os.getpid()}", b"")
        store.delete(name)
        store.require_private()
        free = store.free_bytes()
    except StoreError as error:
        return Finding(Level.FAIL, "disk", str(error))
    if free < 2 * GB:
        return Finding(Level.WARN, "disk", f"{free / GB:.1f} GB free for {store.location}; free some space")
    return Finding(Level.OK, "disk", f"backups can be written to {store.location}")


def _memory(settings: Settings) -> Finding:
    server = GB if flavour_of(settings.minecraft.flavour).java else _BYTES_OF_BOT
    needed = _BYTES_OF_PANEL + server + len(settings.bots) * _BYTES_OF_BOT + settings.brain.reserved_memory()
    limit = memory_limit()
    text = f"about {needed / GB:.1f} GB needed, of {limit / GB:.1f} GB"
    if needed > limit:
        return Finding(Level.FAIL, "memory", f"{text}; run fewer bots or a smaller model")
    return Finding(Level.OK, "memory", text)


def _brain(settings: Settings) -> Iterator[Finding]:
    checks = check_routes(settings.brain)
    if not checks and not settings.phones:
        yield Finding(
            Level.OK, "brain", "none; bots play without one. BRAIN_BASE_URL or MINECRAFT_SERVER_ONLY=0 adds one"
        )
    for check in checks:
        yield Finding(Level.OK if check.ok else Level.FAIL, f"route {check.name}", check.detail)
