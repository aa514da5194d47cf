"""For `make run`: exits with 0 if the settings call for llama-cpp-python."""

import contextlib
import sys

from common.files import NewerFormat
from panel.settings.configuration import configuration_here
from panel.settings.model import SettingsError

if __name__ == "__main__":
    with contextlib.suppress(SettingsError, NewerFormat, OSError):  # the panel reports it in a moment
        sys.exit(not configuration_here().with_stored_overlay().settings.needs_llama_cpp)
    sys.exit(1)
