"""`craftdeck check`."""

import json
import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
import yaml

from panel.api.client import NOT_AS_WANTED, REFUSED, JsonOption, PanelClient, UrlOption, fail
from panel.check.report import CheckReport, StepResult, read_report
from panel.settings.configuration import Configuration, configuration_here
from panel.settings.model import SettingsError
from stacks.minecraft.flavours import FLAVOURS
from stacks.minecraft.log_rules import EULA_URL
from supervisor.environment import child_environment
from supervisor.ports import stable_port
from supervisor.spec import Launch

_POLL_SECONDS = 0.2


def check(
    fresh: Annotated[
        list[str] | None,
        typer.Option(metavar="FLAVOUR", help="Check a new, throwaway server of this flavour instead. May be repeated."),
    ] = None,
    accept_eula: Annotated[bool, typer.Option("--accept-eula", help=f"For --fresh: {EULA_URL}.")] = False,
    as_json: JsonOption = False,
    url: UrlOption = None,
) -> None:
    """Try the server, a player, the backups, the brain and alerts for real. Exits with 1 if a step fails."""
    possible = [name for name, flavour in FLAVOURS.items() if flavour.maker or flavour.built_in]
    if set(fresh or ()) - set(possible):
        fail(f"--fresh takes one of {', '.join(possible)}.", REFUSED)
    if any(FLAVOURS[name].java for name in fresh or ()) and not accept_eula:
        fail(f"Running that server needs you to accept Minecraft's EULA, {EULA_URL}. Add --accept-eula.", REFUSED)
    reports = [_of_fresh(name, as_json) for name in fresh] if fresh else [_of_running(PanelClient(url), as_json)]
    if any(report.failed for report in reports):
        raise typer.Exit(NOT_AS_WANTED)


def _of_running(client: PanelClient, as_json: bool) -> CheckReport:
    job = client.post("/api/check/run", {})["job"]

    def look() -> CheckReport:
        if (answer := client.get(f"/api/jobs/{job}"))["state"] == "failed":
            fail(answer["detail"], NOT_AS_WANTED)
        return read_report(answer.get("result") or client.post("/api/check/show", {})["result"])

    return _follow(look, as_json)


def _of_fresh(flavour: str, as_json: bool) -> CheckReport:
    """Of this machine's settings it takes only the cache, the download sites and what Java needs."""
    from panel.deck import Deck  # slow to import

    try:
        here = configuration_here()
    except SettingsError as error:
        fail(str(error), REFUSED)
    kept = here.settings.minecraft.model_dump(mode="json", include={"sources", "java_arguments", "env"})
    with tempfile.TemporaryDirectory(prefix="craftdeck-check-") as scratch:
        file, port = Path(scratch, "craftdeck.yaml"), stable_port(Path(scratch, "port.json"))
        server = {**kept, "flavour": flavour, "eula": True, "port": port}
        panel = {"data": "data", "cache": str(here.cache)}
        file.write_text(yaml.safe_dump({"panel": panel, "minecraft": server, "backups": {"at_shutdown": False}}))
        variables = child_environment(os.environ, Launch((), env={"CRAFTDECK_CONFIG": str(file)}, downloads=True))
        with closing(Deck(Configuration.load(variables))) as deck:
            job = deck.checker.run()
            return _follow(lambda: deck.checker.report() or job.result(), as_json)


def _follow(look: Callable[[], CheckReport], as_json: bool) -> CheckReport:
    """Prints each line once. Progress goes to stderr."""
    printed: set[StepResult] = set()
    while True:
        report = look()
        for line in () if as_json else report.lines:
            if line not in printed:
                printed.add(line)
                typer.echo(line, err=line.outcome == "running")
        if report.ended:
            typer.echo(json.dumps({"ok": not report.failed, **asdict(report)}) if as_json else report.versions)
            return report
        time.sleep(_POLL_SECONDS)
