"""What is left to do on a new panel, each step with its button."""

from collections.abc import Mapping

from common.files import load_json, save_json
from panel.actions import alerts
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render

FORMAT = 1


def build(deck: Deck, page: Page) -> None:
    file = deck.context.data / "state" / "first-steps.json"
    deck.storage.keep(file)

    def read() -> str:
        done = steps_done(deck)
        if all(done.values()) or load_json(file, FORMAT).get("hidden"):
            return ""
        return render("first_steps.html", done=done, space=deck.configuration.sources.environment.get("SPACE_ID"))

    def press(click: Mapping[str, str]) -> None:
        if click.get("action") == "alerts":
            alerts.send_to(deck, page.caller, click["address"])
        elif click.get("action") == "hide":
            save_json(file, FORMAT, {"hidden": True})

    board = page.board(press, refusals=(OSError,))
    page.live(read, [board])
    page.follow_links_of(board)


def steps_done(deck: Deck) -> dict[str, bool]:
    """Leaves out the steps that this panel has no use for."""
    settings, safety = deck.settings, deck.stacks.minecraft.backups.safety()
    steps = {
        "storage": safety.lasting if safety else bool(settings.backups.folder),
        "server": not deck.stacks.minecraft.flavour.built_in,
        "brain": not settings.brain.server_only or bool(settings.brain.remote_routes()),
        "bot": any(getattr(bot, "goal", True) or getattr(bot, "default_goal", None) for bot in settings.bots.values()),
        "alerts": bool(settings.alerts.urls),
    }
    applies = {
        "storage": deck.context.in_space,
        "server": settings.minecraft.enabled,
        "bot": settings.minecraft.enabled,
    }
    return {name: done for name, done in steps.items() if applies.get(name, True)}
