"""Puts the header and the tabs together."""

from panel.deck import Deck
from panel.tabs import header
from panel.tabs.accounts import tab as accounts
from panel.tabs.backups import tab as backups
from panel.tabs.bots import tab as bots
from panel.tabs.brain import tab as brain
from panel.tabs.console import tab as console
from panel.tabs.files import tab as files
from panel.tabs.history import tab as history
from panel.tabs.logs import tab as logs
from panel.tabs.options import tab as options
from panel.tabs.overview import tab as overview
from panel.tabs.page import Page, Tabs
from panel.tabs.plugins import tab as plugins
from panel.tabs.programs import tab as programs
from panel.tabs.settings import tab as settings

# Six entries at the top are as many as a phone shows.
TABS: Tabs = {
    "Overview": overview.build,
    "Server": {
        "Console": console.build,
        "Backups": backups.build,
        "Plugins": plugins.build,
        "Files": files.build,
        "Options": options.build,
    },
    "Bots": bots.build,
    "Brain": brain.build,
    "Logs": {"Logs and probes": logs.build, "History": history.build},
    "Settings": {"Configuration": settings.build, "Programs": programs.build, "Accounts": accounts.build},
}


def build(deck: Deck, page: Page) -> None:
    header.build(deck, page)
    page.add_tabs(deck, TABS)
    page.finish()
