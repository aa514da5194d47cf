"""Set up where alerts go, and try them."""

from pydantic import SecretStr

from common.errors import Question, Refused
from panel.actions import action
from panel.callers import Caller, Role
from panel.deck import Deck
from supervisor.alerts import TEST_TEXT
from supervisor.core import SELF


@action(Role.OWNER)
def send_to(deck: Deck, caller: Caller, addresses: str, *, confirmed: bool = False) -> str:
    """Send alerts to these addresses, if a test reaches them. They are stored as a key, since each holds a token."""
    proposed = deck.configuration.with_change("alerts.urls", SecretStr(addresses))
    urls = [url.get_secret_value() for url in proposed.settings.alerts.urls]
    if not confirmed and (failed := deck.supervisor.alerts.test(urls)):
        raise Question(f"{' '.join(failed)} Save it all the same?")
    deck.change("alerts.urls", SecretStr(addresses), actor=caller.name)
    if confirmed:  # so that a notice stays until the address works
        deck.supervisor.alerts.announce("test", TEST_TEXT)
    return "Saved." if confirmed or not urls else "Saved, and the test was delivered."


@action(Role.OPERATOR)
def send_test(deck: Deck, caller: Caller) -> str:
    """Send a test to each address of the alerts, and say whether it was delivered."""
    if not (urls := [url.get_secret_value() for url in deck.settings.alerts.urls]):
        raise Refused("Alerts go nowhere yet. Give an address in alerts.urls.")
    failed = " ".join(deck.supervisor.alerts.test(urls))
    deck.supervisor.record(SELF, failed or "A test of the alerts was delivered.", actor=caller.name)
    if failed:
        raise Refused(failed)
    return "The test was delivered."
