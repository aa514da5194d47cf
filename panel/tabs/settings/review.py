"""Shows what a change of settings would do, and applies it once the owner agrees."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from panel.actions import settings
from panel.deck import Deck
from panel.settings.changes import Difference, differences
from panel.settings.configurable import Proposal
from panel.settings.configuration import Configuration
from panel.settings.words import for_the_page, label
from panel.tabs.page import Page
from panel.tabs.render import render
from supervisor.ports import holder_of

MAX_OPEN = 20


@dataclass(frozen=True)
class Change:
    preview: Callable[[], Configuration]
    apply: Callable[[], object]
    replaces_editor: bool = False
    warning: str | None = None
    done: str = "Applied."


@dataclass(frozen=True)
class _Review:
    differences: list[Difference]
    plan: list[str] = field(compare=False)  # it varies by the second while a component crashes in a loop
    warnings: list[str]


class Reviews:
    """Changes wait here and not in the browser, since they may hold a key. Apply answers an action's question too."""

    def __init__(self, deck: Deck, page: Page) -> None:
        self._deck, self._page = deck, page
        self._open: dict[str, tuple[Change, _Review]] = {}

    def change(self, propose: Proposal, **options: Any) -> str:
        deck = self._deck
        adopt = partial(settings.adopt, deck, self._page.caller, propose, confirmed=True)
        return self.show(Change(lambda: propose(deck.configuration), adopt, **options))

    def show(self, change: Change) -> str:
        """Raises SettingsError if the change is refused."""
        review, review_id = self._review(change), secrets.token_hex(8)
        self._open[review_id] = change, review
        for lapsed in list(self._open)[:-MAX_OPEN]:
            self._open.pop(lapsed, None)
        return outcome(review=review, id=review_id)

    def press(self, click: Mapping[str, str]) -> tuple[str, Change | None]:
        """Answers a button of an outcome with the next outcome, and with what it has applied."""
        if click.get("action") == "undo":
            undo = partial(settings.undo, self._deck, self._page.caller, click["id"], confirmed=True)
            return self.show(Change(partial(self._deck.undone, click["id"]), undo, done="Undone.")), None
        if click.get("action") != "apply":
            return outcome(), None
        change, shown = self._open.pop(click["id"], (None, None))
        if change is None:
            return outcome(done="That review has been applied or has lapsed. What is in force is shown here."), None
        if self._review(change) != shown:  # something changed meanwhile, so this is not what was agreed to
            return self.show(change), None
        before = self._deck.configuration
        change.apply()
        done = change.done
        if (urls := self._deck.settings.alerts.urls) and urls != before.settings.alerts.urls:
            failed = self._deck.supervisor.alerts.test([url.get_secret_value() for url in urls])
            done += f" ⚠ {' '.join(failed)}" if failed else " A test alert was delivered."
        last = self._deck.last_change
        return outcome(done=done, id=last.id if last and last.before is before else None), change

    def _review(self, change: Change) -> _Review:
        current, proposed = self._deck.configuration, change.preview()
        found = differences(current, proposed, self._deck.supervisor.masked)
        plan = self._deck.plan(proposed).sentences()
        warnings = [one for one in (change.warning, *proposed.warnings) if one and one not in current.warnings]
        warnings += [
            f"{label(one.path)} stays as {proposed.variables[one.path]} sets it."
            for one in found
            if one.path in proposed.variables
        ]
        for one in found:
            if one.path[-1] == "port" and one.after.isdecimal() and (holder := holder_of(int(one.after))):
                warnings.append(f"Port {one.after} is in use by {holder}.")
        if removed := [label(one.path) for one in found if one.after == "removed"]:
            warnings.append(f"This removes {', '.join(removed[:20])}. You can undo that afterwards.")
        return _Review(found, [*map(for_the_page, plan)], [*map(for_the_page, warnings)])


def outcome(**values: object) -> str:
    return render("outcome.html", **{"problems": [], "review": None, "done": None, "id": None, **values}, label=label)
