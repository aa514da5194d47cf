"""Craftdeck's own version."""

import functools
import importlib.metadata
import tomllib
from pathlib import Path

_PROJECT = Path(__file__).resolve().parents[1] / "pyproject.toml"


@functools.cache
def version() -> str:
    """A Space runs the checkout without installing it, so the project's file comes first."""
    project = tomllib.loads(_PROJECT.read_text()).get("project", {}) if _PROJECT.exists() else {}
    return str(project["version"]) if project.get("name") == "craftdeck" else importlib.metadata.version("craftdeck")
