"""Set up where alerts go."""

from pydantic import SecretStr

from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from supervisor.core import SELF


@action(Role.OWNER)
def send_to(deck: Deck, caller: Caller, addresses: str) -> None:
    """Stores the addresses as a key, since each holds a token, and sends them a first alert."""
    deck.change("alerts.urls", SecretStr(addresses), actor=caller.name)
    deck.supervisor.record(
        SELF, "This is a test. Alerts from this panel will arrive here.", alert=True, actor=caller.name
    )
