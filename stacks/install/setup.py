"""What comes before a component's own launch: the installation of its program, and its `setup:` command."""

from dataclasses import dataclass, replace
from pathlib import Path

from common.files import load_json, save_json
from stacks.bots import kind as bots
from stacks.context import Context
from stacks.install.programs import Installer
from stacks.options import ComponentSettings
from supervisor.spec import Component, Confinement, Launch, Preparation

FORMAT = 1


def with_setup(
    spec: Component, options: ComponentSettings, installer: Installer | None, context: Context, home: Path
) -> Component:
    """With the `setup`, `env` and `folders` of its options. The operator's commands run in `home`."""
    confinement = spec.confinement or (installer.confinement if installer else None)
    if confinement:
        confinement = replace(confinement, writes=(*confinement.writes, *options.folders))
    setup = None
    if options.setup:
        cwd = spec.launch.cwd if isinstance(spec.launch, Launch) else None
        # The folder that the component runs in may be what its setup makes.
        launch = Launch(options.setup, cwd if cwd and cwd.is_dir() else home, options.env)
        launch = replace(launch, confinement=confinement and _for_setup(spec, confinement, options, context))
        setup = Setup(launch, context.workdir(spec.name) / "setup.json")
    if installer or setup or callable(spec.launch):
        return replace(spec, launch=Steps(spec, installer, setup, options.env), confinement=confinement)
    return replace(spec, launch=replace(spec.launch, env={**spec.launch.env, **options.env}), confinement=confinement)


def _for_setup(spec: Component, own: Confinement, options: ComponentSettings, context: Context) -> Confinement:
    """That of a runner makes its installation, which the runner itself only reads."""
    if spec.stack == bots.STACK and (installation := getattr(options, "path", None)):
        return replace(context.confinement(f"{spec.name}.setup", installation, *options.folders), links=True)
    return own


@dataclass(frozen=True)
class Setup:
    launch: Launch
    record: Path

    def run_once(self, preparation: Preparation) -> None:
        """Once for each command that succeeds, so a changed one runs too."""
        command = list(self.launch.command)
        if load_json(self.record, FORMAT).get("command") != command:
            preparation.progress("Running its setup command. Its log shows the output.")
            preparation.run(self.launch)
            save_json(self.record, FORMAT, {"command": command})

    def forget(self) -> None:
        self.record.unlink(missing_ok=True)


@dataclass(frozen=True)
class Steps:
    spec: Component
    installer: Installer | None
    setup: Setup | None
    env: dict[str, str]

    def __call__(self, preparation: Preparation) -> Launch | None:
        env = self.installer.run(preparation) if self.installer else {}
        if self.setup:
            self.setup.run_once(preparation)
        launch = self.spec.launch(preparation) if callable(self.spec.launch) else self.spec.launch
        return launch and replace(launch, env={**env, **launch.env, **self.env})
