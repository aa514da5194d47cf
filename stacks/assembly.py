"""Gathers every stack's components, and applies the settings that all components share."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from common.backoff import Backoff
from stacks.bots.stack import BotStack
from stacks.context import Context, Notice
from stacks.install.programs import Installer, Programs
from stacks.install.setup import Setup, Steps, with_setup
from stacks.kinds import Demands, Server
from stacks.minecraft.planned import PlannedServer
from stacks.minecraft.stack import MinecraftStack
from stacks.options import ComponentSettings, RestartSettings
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
    settings: StackSettings
    brain: LocalBrain
    server: PlannedServer
    installers: Mapping[str, Installer]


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
            *server.components,
            *self.relays.plan(settings.relays, server=server, port=port, bot_names=names),
            *self.bots.plan(settings.bots, server=server),
        ]
        statuses = self._context.supervisor.statuses()
        running = {name for name, status in statuses.items() if status.pid or status.state.is_up}
        plan = plan_change(self._applied, self._complete(components, settings, brain, server, installers), running)
        return Draft(plan, settings, brain, server, installers)

    def apply(self, draft: Draft) -> list[Component]:
        """Returns the components for the supervisor."""
        settings, server = draft.settings, draft.server
        port, names = settings.minecraft.port, server.bot_names
        self.minecraft.apply(server)
        components = [
            *server.components,
            *self.relays.configure(settings.relays, server=server, port=port, bot_names=names),
            *self.bots.configure(settings.bots, server=server),
        ]
        self._applied = self._complete(components, settings, draft.brain, server, draft.installers)
        return list(self._applied.components.values())

    def notices(self) -> list[Notice]:
        stacks = self.minecraft, self.relays, self.bots, self.programs
        return [*(notice for stack in stacks for notice in stack.notices()), *self._setup_notices()]

    def close(self) -> None:
        self.bots.close()
        self.relays.close()
        self.minecraft.close()

    def _demands(self, settings: StackSettings, server: Server) -> dict[str, Demands]:
        """An entry that is switched off, as by ALTOCLEF_AUTOSTART=0, must not hold the server back."""
        demands = self.bots.demands(settings.bots) | self.relays.demands(settings.relays, server=server)
        return {name: demands[name] for name, entry in (settings.bots | settings.relays).items() if entry.autostart}

    def _complete(
        self,
        components: list[Component],
        settings: StackSettings,
        brain: LocalBrain,
        server: PlannedServer,
        installers: Mapping[str, Installer],
    ) -> Snapshot:
        """Add the brain, the services and the phones, and apply the settings that every component has."""
        options: dict[str, ComponentSettings] = {"minecraft": settings.minecraft}
        options |= {**settings.relays, **settings.bots, **settings.services, **settings.phones}
        if brain:
            components = [*components, brain[0]]
            options[brain[0].name] = brain[1]
        services = [service_component(name, service, self._home) for name, service in settings.services.items()]
        phones = [phone_component(name, phone, self.phone_key) for name, phone in settings.phones.items()]
        # `needs: [brain]` must not stop the mode from being switched by its flag alone.
        absent = () if brain else ("brain",)
        specs = [
            self._with_options(spec, options[spec.name], settings.restart, absent, installers.get(spec.name))
            for spec in components + services + phones
        ]
        return Snapshot(settings, {spec.name: spec for spec in specs}, list(server.problems()))

    def _with_options(
        self,
        spec: Component,
        options: ComponentSettings,
        restart: RestartSettings,
        absent: tuple[str, ...],
        installer: Installer | None,
    ) -> Component:
        stop = replace(spec.stop, **options.stop.model_dump(exclude_none=True))
        return replace(
            with_setup(spec, options, installer, self._context, self._home),
            needs=tuple(dict.fromkeys(name for name in (*spec.needs, *options.needs) if name not in absent)),
            autostart=options.autostart,
            autostart_explicit="autostart" in options.model_fields_set,
            start_timeout=options.start_timeout or spec.start_timeout,
            memory_limit_mb=options.memory_limit_mb or spec.memory_limit_mb,
            backoff=Backoff(**restart.model_dump() | options.restart.model_dump(exclude_unset=True)),
            stop=stop,
            fingerprint=(spec.fingerprint, options.env, options.setup, options.folders, stop, installer),
        )

    def _setup_notices(self) -> list[Notice]:
        text = "Its setup command has run before. If what that installed is gone, run it again."
        return [
            Notice(name, text, button="Run setup again", action=partial(self._set_up_again, name, setup))
            for name, spec in self._applied.components.items()
            if isinstance(spec.launch, Steps) and (setup := spec.launch.setup) and setup.record.exists()
            if (status := self._context.supervisor.statuses().get(name))
            and status.state in (State.BLOCKED, State.BACKOFF)
        ]

    def _set_up_again(self, name: str, setup: Setup) -> None:
        setup.forget()
        self._context.supervisor.retry(name)
