"""What comes before a component's own launch: the installation of its program, and its `setup:` command."""

from dataclasses import replace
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
    record = setup_record(context, spec.name)
    cwd = spec.launch.cwd if isinstance(spec.launch, Launch) else None
    cwd = cwd if cwd and cwd.is_dir() else home  # the folder that the component runs in may be what its setup makes

    def prepare(preparation: Preparation) -> Launch | None:
        env = installer.run(preparation) if installer else {}
        # Once for each command that succeeds, so a changed one runs too.
        if options.setup and load_json(record, FORMAT).get("command") != options.setup:
            preparation.progress("Running its setup command. Its log shows the output.")
            own = confinement and _for_setup(spec, confinement, options, context)
            preparation.run(Launch(options.setup, cwd, options.env, confinement=own))
            save_json(record, FORMAT, {"command": options.setup})
        launch = spec.launch(preparation) if callable(spec.launch) else spec.launch
        return launch and replace(launch, env={**env, **launch.env, **options.env})

    is_plain_service = not (installer or options.setup or callable(spec.launch))  # which has its `env` already
    return replace(spec, launch=spec.launch if is_plain_service else prepare, confinement=confinement)


def setup_record(context: Context, name: str) -> Path:
    return context.workdir(name) / "setup.json"


def _for_setup(spec: Component, own: Confinement, options: ComponentSettings, context: Context) -> Confinement:
    """That of a runner makes its installation, which the runner itself only reads."""
    if spec.stack == bots.STACK and (installation := getattr(options, "path", None)):
        return replace(context.confinement(f"{spec.name}.setup", installation, *options.folders), links=True)
    return own
