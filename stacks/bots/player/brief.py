"""What the panel tells a player's process."""

import json
from dataclasses import asdict, dataclass

BRIEF_VARIABLE = "CRAFTDECK_BOT_BRIEF"
TOKEN_VARIABLE = "CRAFTDECK_BOT_TOKEN"
# A console line that begins so carries a new Brief.
BRIEF_PREFIX = "brief "


@dataclass(frozen=True)
class Brief:
    """The settings that can change while the bot plays."""

    goal: str
    model: str
    embedding_model: str
    think_every: float
    obeys: list[str]

    def encode(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, text: str) -> "Brief":
        return cls(**json.loads(text))
