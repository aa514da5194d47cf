"""Reads what a jar says about itself."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from common.units import MB
from stacks.install.plugins.lock import PluginError

# The loader that reads each of these files. Of the first two, Paper prefers the first.
_DESCRIPTIONS = {"paper-plugin.yml": "paper", "plugin.yml": "bukkit", "fabric.mod.json": "fabric"}
_MAX_DESCRIPTION_BYTES = 1 * MB


@dataclass(frozen=True)
class Jar:
    name: str
    version: str


def describe(jar: Path, shown: str, loaders: Sequence[str]) -> Jar:
    """Raises PluginError unless one of `loaders` would load it on a server. `shown` is its name in messages."""
    try:
        with zipfile.ZipFile(jar) as archive:
            present = [name for name in _DESCRIPTIONS if name in archive.namelist()]
            if not (name := next((each for each in present if _DESCRIPTIONS[each] in loaders), None)):
                made_for = f"is made for {_DESCRIPTIONS[present[0]].title()}" if present else "is no plugin or mod"
                raise PluginError(f"{shown} {made_for}. Get the file that is meant for {loaders[0].title()}.")
            with archive.open(name) as file:
                text = file.read(_MAX_DESCRIPTION_BYTES).decode("utf-8-sig", errors="replace")
        # BaseLoader keeps a version such as 1.10 as it is written.
        found = json.loads(text, strict=False) if name.endswith(".json") else yaml.load(text, yaml.BaseLoader)
        title, version = found["id" if name.endswith(".json") else "name"], found.get("version", "")
        if not isinstance(title, str) or not isinstance(version, str):
            raise TypeError
    except (zipfile.BadZipFile, zlib.error, yaml.YAMLError, ValueError, KeyError, TypeError, RuntimeError):
        raise PluginError(f"{shown} is not a jar, or is damaged. Download it again.") from None
    if found.get("environment") == "client":
        raise PluginError(f"{shown} is a mod for the players' own game, and does nothing on a server.")
    return Jar(title[:100], version[:100])
