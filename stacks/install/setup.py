"""A component's `setup:` command, which runs once."""

from dataclasses import dataclass
from pathlib import Path

from common.files import load_json, save_json
from supervisor.spec import Launch, Preparation

FORMAT = 1


@dataclass(frozen=True)
class Setup:
    launch: Launch
    record: Path

    def run_once(self, preparation: Preparation) -> None:
        """Once for each command that succeeds, so a changed one runs too."""
        command = list(self.launch.command)
        if load_json(self.record, FORMAT).get("command") != command:
            preparation.progress("Running its setup command. Its log shows the output.")
            preparation.run(self.launch)
            save_json(self.record, FORMAT, {"command": command})

    def forget(self) -> None:
        self.record.unlink(missing_ok=True)
