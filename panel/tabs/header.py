"""What stands above every tab: whether all is well and the world is safe, and whatever needs the operator."""

from collections.abc import Mapping

from panel.access.identity import Mode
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

    def read() -> tuple[str, ...]:
        deck.reporter.visit(page.caller.name)  # whichever tab is open
        statuses, notices = list(deck.supervisor.statuses().values()), deck.notices()
        explained = {notice.component for notice in notices if notice.button}
        troubles = render(
            "header.html",
            blocked=[status for status in statuses if status.state is State.BLOCKED and status.name not in explained],
            looping=[status for status in statuses if _is_in_crash_loop(status)],
            notices=notices,
        )
        summary = render(
            "summary.html",
            statuses=statuses,
            notices=notices,
            safety=deck.stacks.minecraft.backups.safety(),
            in_space=deck.context.in_space,
            has_world=deck.settings.minecraft.enabled,
            who=page.caller,
            can_log_out=deck.access.mode is Mode.PASSWORD,
        )
        return summary, troubles

    boards = [page.board(), page.board(act, role=Role.OPERATOR)]
    page.live(read, boards, role=Role.VIEWER)


def _is_in_crash_loop(status: Status) -> bool:
    """True through its restarts too, or the page would jump at each. A single crash heals before it can be read."""
    return status.wanted and status.failures_in_a_row >= CRASH_LOOP_FAILURES and status.state is not State.BLOCKED
