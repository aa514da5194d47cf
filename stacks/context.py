"""What the stacks are given, and what they tell each other and the operator."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from storage.service import Storage
from supervisor.core import Supervisor
from supervisor.spec import Confinement, Launch

OVERLAY_FILE = "overlay.yaml"

_RUN_MODULE = Path(__file__).resolve().with_name("run_module.py")


@dataclass(frozen=True)
class Context:
    """Fixed for the life of a panel."""

    supervisor: Supervisor
    data: Path
    cache: Path  # shared between panels: lock, build beside, then rename
    memory_limit: int  # bytes that this container or machine may use
    in_space: bool
    brain_url: str  # the panel's own /v1
    brain_token: Callable[[str], str]  # a bot's name -> its token for brain_url
    storage: Storage = field(default_factory=Storage)  # keeps files through a wipe of the disk
    change_setting: Callable[[str, object], object] = lambda key, value: None  # by its dotted key, as on the page
    load_settings: Callable[[], object] = lambda: None  # applies them again, after a file that they rest on came back
    retention_doubt: Callable[[], str | None] = lambda: None  # why the settings that prune backups cannot be trusted

    @property
    def overlay_file(self) -> Path:
        """Configuration changes made in the panel. They hold no credentials, and go into backups."""
        return self.data / OVERLAY_FILE

    @property
    def bot_memory(self) -> Path:
        """A folder for each bot. All of it goes into backups, so no credential or installation belongs here."""
        return self.data / "bots"

    def workdir(self, component: str) -> Path:
        """For generated configuration, sign-in tokens and the like. Never backed up."""
        return self.data / "work" / component

    def confinement(self, name: str, *folders: Path) -> Confinement:
        """For a command that may write these folders, and a home of its own."""
        return Confinement(self.workdir(".homes") / name, folders)


@dataclass(frozen=True)
class ServerAccess:
    """How bots and relays reach the server, bypassing the gate."""

    host: str
    port: int
    flavour: str
    component: str = "minecraft"


@dataclass(frozen=True)
class Notice:
    """Something that the operator should see at the top of the page. Visitors never see it."""

    component: str
    text: str  # the cause and the fix, as plain text
    link: str | None = None
    button: str | None = None
    action: Callable[[], object] | None = None  # what the button does; must return promptly
    confirm: str | None = None  # a question to ask before the action


def python_module(module: str, *arguments: str, env: Mapping[str, str] | None = None) -> Launch:
    """Run one of our modules, whether the project is installed or a bare checkout."""
    # -P keeps the script's folder off the import path, where stacks/brain.py would hide the package `brain`.
    return Launch((sys.executable, "-P", str(_RUN_MODULE), module, *arguments), env=env or {})
