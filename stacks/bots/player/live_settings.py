"""The settings that the panel passes to a player's process, at its start and while it runs."""

import json
from dataclasses import asdict, dataclass

SETTINGS_VARIABLE = "CRAFTDECK_BOT_BRIEF"
TOKEN_VARIABLE = "CRAFTDECK_BOT_TOKEN"
# A console line with this prefix carries new settings.
SETTINGS_PREFIX = "brief "


@dataclass(frozen=True)
class LiveSettings:
    goal: str
    model: str
    embedding_model: str
    think_every: float
    obeys: list[str]

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> "LiveSettings":
        return cls(**json.loads(text))
