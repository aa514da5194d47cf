"""Shows what a change of settings would do, and applies it once the owner agrees."""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from panel.deck import Deck
from panel.settings.changes import Difference, differences
from panel.settings.configuration import Configuration
from panel.settings.model import SettingsError
from panel.settings.words import for_the_page, label
from panel.tabs.render import render
from supervisor.ports import holder_of

MAX_OPEN = 20


@dataclass(frozen=True)
class Proposal:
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
    """Proposals wait here and not in the browser, since they may hold a key."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._open: dict[str, tuple[Proposal, _Review]] = {}
        self._lock = threading.Lock()

    def show(self, proposal: Proposal) -> str:
        """Raises SettingsError if the change is refused."""
        review, review_id = self._review(proposal), secrets.token_hex(8)
        with self._lock:
            self._open = {**dict(list(self._open.items())[1 - MAX_OPEN :]), review_id: (proposal, review)}
        return outcome(review=review, id=review_id)

    def apply(self, review_id: str) -> tuple[str, bool]:
        """What to show, and whether the editor's text is now out of date whatever was typed in it."""
        with self._lock:
            proposal, shown = self._open.pop(review_id, (None, None))
        if proposal is None or shown is None:
            return outcome(done="That review has been applied or has lapsed. What is in force is shown here."), False
        if self._review(proposal) != shown:  # something changed meanwhile, so this is not what was agreed to
            return self.show(proposal), False
        before = list(self._deck.in_force.undoable)
        addresses = self._deck.settings.alerts.urls
        proposal.apply()
        done = proposal.done
        if (urls := self._deck.settings.alerts.urls) and urls != addresses:
            failed = self._deck.supervisor.alerts.test([url.get_secret_value() for url in urls])
            done += f" ⚠ {' '.join(failed)}" if failed else " A test alert was delivered."
        made = [change.id for change in list(self._deck.in_force.undoable)[-1:] if change not in before]
        return outcome(done=done, id=next(iter(made), None)), proposal.replaces_editor

    def _review(self, proposal: Proposal) -> _Review:
        current, proposed = self._deck.configuration, proposal.preview()
        found = differences(current, proposed, self._deck.supervisor.masked)
        plan = self._deck.plan(proposed)
        warnings = [one for one in (proposal.warning, *proposed.warnings) if one and one not in current.warnings]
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
        return _Review(found, [*map(for_the_page, plan.sentences())], [*map(for_the_page, warnings)])


def refusal(deck: Deck, error: SettingsError) -> str:
    return outcome(problems=for_the_page(deck.supervisor.masked(str(error))).splitlines())


def outcome(**values: object) -> str:
    return render("outcome.html", **{"problems": [], "review": None, "done": None, "id": None, **values}, label=label)
