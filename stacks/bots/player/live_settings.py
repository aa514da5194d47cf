"""What the panel passes to a player's process, at its start and while it runs."""

from dataclasses import dataclass

SETTINGS_VARIABLE = "CRAFTDECK_BOT_SETTINGS"
TOKEN_VARIABLE = "CRAFTDECK_BOT_TOKEN"
# A line of stdin is an order, unless it begins with this random key. Then the rest is the panel's own message, in JSON.
KEY_VARIABLE = "CRAFTDECK_BOT_CONTROL_KEY"


@dataclass(frozen=True)
class LiveSettings:
    goal: str
    model: str
    embedding_model: str
    think_every: float
    obeys: list[str]
