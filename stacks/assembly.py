"""Gathers every stack's components, and applies the settings that all components share."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from common.backoff import Backoff
from stacks.bots.settings import game_names
from stacks.bots.stack import BotStack
from stacks.context import Context, Notice
from stacks.minecraft.stack import MinecraftStack
from stacks.options import ComponentSettings, RestartSettings
from stacks.relays.stack import RelayStack
from stacks.services import service_component
from stacks.settings import StackSettings
from stacks.setup import Setup
from supervisor.spec import Component, Launch, Preparation
from supervisor.status import State

STACKS = ("minecraft", "relays", "bots", "brain", "services")


class Stacks:
    def __init__(self, context: Context, home: Path) -> None:
        """`home` is where the operator's own commands run unless they say otherwise."""
        self.minecraft = MinecraftStack(context)
        self.relays = RelayStack(context)
        self.bots = BotStack(context)
        self._context = context
        self._home = home
        self._setups: dict[str, Setup] = {}

    def configure(
        self, settings: StackSettings, brain: tuple[Component, ComponentSettings] | None, reserved_memory: int
    ) -> list[Component]:
        names = game_names(settings.bots)
        components = [
            *self.minecraft.configure(
                settings.minecraft,
                settings.backups,
                settings.schedules,
                bot_names=names,
                reserved_memory=reserved_memory,
            ),
            *self.relays.configure(
                settings.relays, server=self.minecraft, port=settings.minecraft.port, bot_names=names
            ),
            *self.bots.configure(settings.bots, server=self.minecraft),
            *(brain[:1] if brain else ()),
            *(service_component(name, service, self._home) for name, service in settings.services.items()),
        ]
        options: dict[str, ComponentSettings] = {"minecraft": settings.minecraft}
        options |= {**settings.relays, **settings.bots, **settings.services}
        if brain:
            options[brain[0].name] = brain[1]
        # `needs: [brain]` must not stop the mode from being switched by its flag alone.
        absent = () if brain else ("brain",)
        self._setups = {}
        return [self._with_options(spec, options[spec.name], settings.restart, absent) for spec in components]

    def notices(self) -> list[Notice]:
        return [*self.minecraft.notices(), *self.relays.notices(), *self.bots.notices(), *self._setup_notices()]

    def close(self) -> None:
        self.bots.close()
        self.relays.close()
        self.minecraft.close()

    def _with_options(
        self, spec: Component, options: ComponentSettings, restart: RestartSettings, absent: tuple[str, ...]
    ) -> Component:
        setup = self._setup_of(spec, options)
        stop = replace(spec.stop, **options.stop.model_dump(exclude_none=True))
        launch = spec.launch
        if setup or (options.env and callable(launch)):
            launch = partial(_prepare, spec, setup, options.env)
        elif isinstance(launch, Launch):
            launch = replace(launch, env={**launch.env, **options.env})
        return replace(
            spec,
            launch=launch,
            needs=tuple(dict.fromkeys(name for name in (*spec.needs, *options.needs) if name not in absent)),
            autostart=options.autostart,
            autostart_explicit="autostart" in options.model_fields_set,
            start_timeout=options.start_timeout or spec.start_timeout,
            memory_limit_mb=options.memory_limit_mb or spec.memory_limit_mb,
            backoff=Backoff(**restart.model_dump() | options.restart.model_dump(exclude_unset=True)),
            stop=stop,
            fingerprint=(spec.fingerprint, options.env, options.setup, stop),
        )

    def _setup_of(self, spec: Component, options: ComponentSettings) -> Setup | None:
        if not options.setup:
            return None
        cwd = spec.launch.cwd if isinstance(spec.launch, Launch) else None
        # The folder that the component runs in may be what its setup makes.
        launch = Launch(options.setup, cwd if cwd and cwd.is_dir() else self._home, options.env)
        self._setups[spec.name] = Setup(launch, self._context.workdir(spec.name) / "setup.json")
        return self._setups[spec.name]

    def _setup_notices(self) -> list[Notice]:
        statuses = self._context.supervisor.statuses() if self._setups else {}
        text = "Its setup command has run before. If what that installed is gone, run it again."
        return [
            Notice(name, text, button="Run setup again", action=partial(self._set_up_again, name))
            for name, setup in self._setups.items()
            if name in statuses and statuses[name].state in (State.BLOCKED, State.BACKOFF) and setup.record.exists()
        ]

    def _set_up_again(self, name: str) -> None:
        self._setups[name].forget()
        self._context.supervisor.retry(name)


def _prepare(spec: Component, setup: Setup | None, env: dict[str, str], preparation: Preparation) -> Launch | None:
    if setup:
        setup.run_once(preparation)
    launch = spec.launch(preparation) if callable(spec.launch) else spec.launch
    return launch and replace(launch, env={**launch.env, **env})
