"""What stands above every tab: the verdict in a line, and whatever needs the operator."""

from collections.abc import Mapping

from panel.access import Mode
from panel.actions import components
from panel.callers import Role
from panel.deck import Deck
from panel.tabs.page import Page
from panel.tabs.render import render
from supervisor.machine import CRASH_LOOP_FAILURES
from supervisor.status import State, Status


def build(deck: Deck, page: Page) -> None:
    def act(button: Mapping[str, str]) -> None:
        if button["action"] == "retry":
            components.control(deck, page.caller, "start", button["name"])
        else:
            components.press_notice(deck, page.caller, button["name"], button["label"])

    def read() -> str:
        statuses, notices = list(deck.supervisor.statuses().values()), deck.notices()
        explained = {notice.component for notice in notices if notice.button}
        return render(
            "header.html",
            statuses=statuses,
            mode=deck.settings.mode,
            who=page.caller,
            can_log_out=deck.access.mode is Mode.PASSWORD,
            blocked=[status for status in statuses if status.state is State.BLOCKED and status.name not in explained],
            looping=[status for status in statuses if _is_in_crash_loop(status)],
            notices=notices,
        )

    page.live(read, [page.board(act, role=Role.OPERATOR, refusals=(ValueError, OSError))], role=Role.VIEWER)
    # On a board of its own, since it changes each second, and a button that is redrawn can lose a click.
    backups = deck.stacks.minecraft.backups
    page.live(lambda: render("safety.html", safety=backups.safety()), [page.board(elem_id="safety")], role=Role.VIEWER)


def _is_in_crash_loop(status: Status) -> bool:
    """True through its restarts too, or the page would jump at each. A single crash heals before it can be read."""
    return status.wanted and status.failures_in_a_row >= CRASH_LOOP_FAILURES and status.state is not State.BLOCKED
