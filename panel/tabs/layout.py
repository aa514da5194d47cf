"""Puts the header and the tabs together."""

import contextlib
import itertools

from panel.deck import Deck
from panel.tabs import header
from panel.tabs.accounts import tab as accounts
from panel.tabs.backups import tab as server_backups
from panel.tabs.bots import tab as bots
from panel.tabs.brain import tab as brain
from panel.tabs.console import tab as server
from panel.tabs.files import tab as files
from panel.tabs.history import tab as history
from panel.tabs.logs import tab as logs
from panel.tabs.options import tab as server_options
from panel.tabs.overview import tab as overview
from panel.tabs.page import Page
from panel.tabs.plugins import tab as plugins
from panel.tabs.programs import tab as programs
from panel.tabs.settings import tab as settings

TABS = {
    "Overview": overview.build,
    "Console": server.build,
    "Backups": server_backups.build,
    "Plugins": plugins.build,
    "Files": files.build,
    "Options": server_options.build,
    "Bots": bots.build,
    "Brain": brain.build,
    "Logs and probes": logs.build,
    "History": history.build,
    "Configuration": settings.build,
    "Programs": programs.build,
    "Accounts": accounts.build,
}
# Six entries at the top are as many as a phone shows. Tabs that follow each other above may share one.
GROUPS = {
    **dict.fromkeys(("Console", "Backups", "Plugins", "Files", "Options"), "Server"),
    **dict.fromkeys(("Logs and probes", "History"), "Logs"),
    **dict.fromkeys(("Configuration", "Programs", "Accounts"), "Settings"),
}


def build(deck: Deck, page: Page) -> None:
    header.build(deck, page)
    with page.navigation.bar():
        for group, titles in itertools.groupby(TABS, GROUPS.get):
            with page.navigation.group(group) if group else contextlib.nullcontext():
                for title in titles:
                    with page.tab(title):
                        TABS[title](deck, page)
    page.finish()
