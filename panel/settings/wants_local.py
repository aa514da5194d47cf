"""For `make run`: exits with 0 if the settings call for llama-cpp-python."""

import os
import sys
from pathlib import Path

from common.files import NewerFormat
from panel.settings.configuration import Configuration
from panel.settings.environment import read_environment
from panel.settings.model import SettingsError


def wants_local() -> bool:
    try:
        return (
            Configuration.load(read_environment(os.environ, Path(".env")))
            .with_stored_overlay()
            .settings.needs_llama_cpp
        )
    except (SettingsError, NewerFormat, OSError):
        return False  # the panel reports it in a moment


if __name__ == "__main__":
    sys.exit(not wants_local())
