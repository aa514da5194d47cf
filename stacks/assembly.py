"""Gathers every stack's components, and applies the settings that all components share."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from common.backoff import Backoff
from stacks.bots.stack import BotStack
from stacks.context import Context, Notice
from stacks.install.programs import Installer, Programs
from stacks.install.setup import setup_record, with_setup
from stacks.kinds import Demands, Server
from stacks.minecraft.planned import PlannedServer
from stacks.minecraft.stack import MinecraftStack
from stacks.options import ComponentSettings
from stacks.phone.component import phone_component
from stacks.plan import Plan, Snapshot, plan_change
from stacks.relays.stack import RelayStack
from stacks.services import service_component
from stacks.settings import StackSettings
from supervisor.spec import Component
from supervisor.status import State

STACKS = ("minecraft", "relays", "bots", "brain", "services")

LocalBrain = tuple[Component, ComponentSettings] | None


@dataclass(frozen=True)
class Draft:
    """Settings that have been planned, with what applying them takes."""

    plan: Plan
    server: PlannedServer
    complete: Callable[[list[Component]], Snapshot]  # given the relays and bots


class Stacks:
    def __init__(self, context: Context, home: Path) -> None:
        """`home` is where the operator's own commands run unless they say otherwise."""
        self.minecraft = MinecraftStack(context, home)
        self.relays = RelayStack(context)
        self.bots = BotStack(context)
        self.plugins = self.minecraft.plugins
        self.programs = Programs(context)
        self.phone_key = secrets.token_urlsafe(32)
        self._context = context
        self._home = home
        self._applied = Snapshot(StackSettings(), {})

    def draft(self, settings: StackSettings, brain: LocalBrain, reserved_memory: int) -> Draft:
        """Raises ValueError to refuse, and changes nothing."""
        settings, installers = self.programs.completed(settings)
        server = self.minecraft.plan(settings, reserved_memory, partial(self._demands, settings))
        port, names = settings.minecraft.port, server.bot_names
        components = [
            *self.relays.plan(settings.relays, server=server, port=port, bot_names=names),
            *self.bots.plan(settings.bots, server=server),
        ]
        statuses = self._context.supervisor.statuses()
        running = {name for name, status in statuses.items() if status.pid or status.state.is_up}
        complete = partial(self._complete, server, brain, installers)
        return Draft(plan_change(self._applied, complete(components), running), server, complete)

    def apply(self, draft: Draft) -> list[Component]:
        """Returns the components for the supervisor."""
        settings, server = draft.server.sections, draft.server
        port, names = settings.minecraft.port, server.bot_names
        self.minecraft.apply(server)
        components = [
            *self.relays.configure(settings.relays, server=server, port=port, bot_names=names),
            *self.bots.configure(settings.bots, server=server),
        ]
        self._applied = draft.complete(components)
        return list(self._applied.components.values())

    def notices(self) -> list[Notice]:
        stacks = self.minecraft, self.relays, self.bots, self.programs
        return [*(notice for stack in stacks for notice in stack.notices()), *self._setup_notices()]

    def close(self) -> None:
        self.relays.close()
        self.minecraft.close()

    def _demands(self, settings: StackSettings, server: Server) -> dict[str, Demands]:
        """An entry that is switched off, as by ALTOCLEF_AUTOSTART=0, must not hold the server back."""
        demands = self.bots.demands(settings.bots) | self.relays.demands(settings.relays, server=server)
        return {name: demands[name] for name, entry in (settings.bots | settings.relays).items() if entry.autostart}

    def _complete(
        self, server: PlannedServer, brain: LocalBrain, installers: Mapping[str, Installer], kinds: list[Component]
    ) -> Snapshot:
        """Add the other components to the relays and bots, and apply the settings that every component has."""
        settings, components = server.sections, [*server.components, *kinds]
        options: dict[str, ComponentSettings] = {"minecraft": settings.minecraft}
        options |= {**settings.relays, **settings.bots, **settings.services, **settings.phones}
        if brain:
            components.append(brain[0])
            options[brain[0].name] = brain[1]
        components += [service_component(name, service, self._home) for name, service in settings.services.items()]
        components += [phone_component(name, phone, self.phone_key) for name, phone in settings.phones.items()]

        def with_options(spec: Component) -> Component:
            own, installer = options[spec.name], installers.get(spec.name)
            stop = replace(spec.stop, **own.stop.model_dump(exclude_none=True))
            return replace(
                with_setup(spec, own, installer, self._context, self._home),
                # `needs: [brain]` must not stop the mode from being switched by its flag alone.
                needs=tuple(dict.fromkeys(name for name in (*spec.needs, *own.needs) if brain or name != "brain")),
                autostart=own.autostart,
                autostart_explicit="autostart" in own.model_fields_set,
                start_timeout=own.start_timeout or spec.start_timeout,
                memory_limit_mb=own.memory_limit_mb or spec.memory_limit_mb,
                backoff=Backoff(**settings.restart.model_dump() | own.restart.model_dump(exclude_unset=True)),
                stop=stop,
                fingerprint=(spec.fingerprint, own.env, own.setup, own.folders, stop, installer and installer.revision),
            )

        specs = {spec.name: with_options(spec) for spec in components}
        return Snapshot(settings, specs, list(server.problems()), [name for name in specs if options[name].setup])

    def _setup_notices(self) -> list[Notice]:
        text = "Its setup command has run before. If what that installed is gone, run it again."
        return [
            Notice(name, text, button="Run setup again", action=partial(self._set_up_again, name))
            for name, status in self._context.supervisor.statuses().items()
            if name in self._applied.with_setup and status.state in (State.BLOCKED, State.BACKOFF)
            if setup_record(self._context, name).exists()
        ]

    def _set_up_again(self, name: str) -> None:
        setup_record(self._context, name).unlink(missing_ok=True)
        self._context.supervisor.retry(name)
