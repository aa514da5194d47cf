"""Works out what a change of settings would do, without doing any of it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from stacks.settings import StackSettings
from supervisor.graph import dependency_order
from supervisor.spec import Component

_COMPONENT_SECTIONS = ("relays", "bots", "services", "phones")


@dataclass(frozen=True)
class Snapshot:
    """Settings, with the components that they describe."""

    values: StackSettings
    components: Mapping[str, Component]
    problems: Sequence[str] = ()  # why a bot or relay cannot run
    with_setup: Collection[str] = ()  # the components that have a setup command


@dataclass(frozen=True)
class Plan:
    """The fields hold names of components. `live` also names sections that are no component, such as `alerts`."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    started: tuple[str, ...] = ()
    stopped: tuple[str, ...] = ()
    restarted: tuple[str, ...] = ()
    live: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # sentences that name each bot or relay that could no longer run, and why

    def sentences(self) -> list[str]:
        parts = {
            "Adds {}.": self.added,
            "Removes {}.": self.removed,
            "Starts {}.": self.started,
            "Stops {}.": self.stopped,
            "Restarts {}.": self.restarted,
            "Changes {} without a restart.": self.live,
        }
        changes = [text.format(", ".join(names)) for text, names in parts.items() if names]
        return [*changes, *self.problems] or ["Changes nothing."]


def plan_change(current: Snapshot, proposed: Snapshot, running: Collection[str]) -> Plan:
    """`running` names the components that have a process now. Raises ValueError for needs that cannot be met."""
    before, after = current.components, proposed.components
    order = dependency_order({name: spec.needs for name, spec in after.items()})
    kept = [name for name in order if name in before]
    switched = [name for name in kept if before[name].autostart != after[name].autostart]
    started = [name for name in switched if after[name].autostart and name not in running]
    stopped = [name for name in switched if not after[name].autostart and name in running]
    restarted: list[str] = []
    for name in kept:  # a component comes after those that it needs, and goes down with them
        old, new = before[name], after[name]
        if name not in running or name in stopped:
            continue
        if any(needed in stopped for needed in new.needs):
            stopped.append(name)
        elif (old.fingerprint, old.needs) != (new.fingerprint, new.needs) or set(new.needs) & set(restarted):
            restarted.append(name)
    added, removed = [name for name in after if name not in before], [name for name in before if name not in after]
    named = {*added, *removed, *started, *stopped, *restarted}
    live = [name for name in _changed(current.values, proposed.values) if name not in named]
    problems = [text for text in proposed.problems if text not in current.problems]
    return Plan(*map(tuple, (added, removed, started, stopped, restarted, live, problems)))


def _changed(before: StackSettings, after: StackSettings) -> Iterator[str]:
    for section, new in after:
        old: Any = getattr(before, section, new)
        if section in _COMPONENT_SECTIONS:
            yield from (name for name in new if new[name] != old.get(name))
        elif new != old:
            yield section
