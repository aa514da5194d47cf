"""The HTTP routes."""

from fastapi import APIRouter

from panel.api import actions, backups, brain, components, files, history, login, mcp, overview, watch
from panel.api.jobs import Jobs
from panel.api.uploads import Uploads
from panel.deck import Deck


def routers(deck: Deck) -> list[APIRouter]:
    jobs, uploads = Jobs(deck.supervisor.masked), Uploads(deck)
    return [
        actions.router(deck, jobs, uploads),
        backups.router(deck, jobs, uploads),
        *(module.router(deck) for module in (login, mcp, brain, overview, files, history, watch, components)),
    ]
