"""The `craftdeck backup` commands."""

import json
import os
import time
from pathlib import Path
from typing import Annotated, BinaryIO
from urllib.parse import quote, urlencode

import requests
import typer
from jinja2.filters import do_filesizeformat as spoken_size

from common.errors import Refused
from panel.api.client import NOT_AS_WANTED, REFUSED, UNREACHABLE, JsonOption, PanelClient, UrlOption, fail
from panel.settings.environment import read_environment
from storage.errors import explain

_POLL_SECONDS = 0.2

app = typer.Typer(help="Take, list, check, restore, download and import backups. With no command, takes one.")

BackupId = Annotated[str, typer.Argument(help="An id from `craftdeck backup list`.")]


@app.callback(invoke_without_command=True)
def _by_default(context: typer.Context, as_json: JsonOption = False, url: UrlOption = None) -> None:
    if context.invoked_subcommand is None:
        _run(url, "/backups", as_json)
    else:  # options given before the command count for it too
        context.default_map = {context.invoked_subcommand: {"as_json": as_json, "url": url}}


def _add_job(name: str, path: str, description: str) -> None:
    @app.command(name, help=description)
    def command(as_json: JsonOption = False, url: UrlOption = None) -> None:
        _run(url, path, as_json)


_add_job("create", "/backups", "Take a backup, and print its id.")
_add_job("checkpoint", "/backups", "The same as `create`.")
_add_job("verify", "/backups/verify", "Read the newest backup back, and store again what is missing or damaged.")
_add_job("mend", "/backups/mend", "Bring back the chunks that the server has reported as damaged.")


@app.command("list")
def listing(
    as_json: JsonOption = False,
    url: UrlOption = None,
    checkpoints: Annotated[bool, typer.Option("--checkpoints", help="Also those of each minute.")] = False,
) -> None:
    """List the backups, newest first."""
    backups = PanelClient(url).get("/backups/checkpoints" if checkpoints else "/backups")
    if as_json:
        typer.echo(json.dumps(backups, indent=2))
        return
    width = max((len(backup["id"]) for backup in backups), default=0)
    for backup in backups:
        typer.echo(f"{backup['id']:<{width}}  {spoken_size(backup['size']):>10}  {backup['version'] or '-'}")


@app.command()
def extract(
    store: Annotated[str, typer.Argument(help="What BACKUP_DIR names, or `backups` in the data folder.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    backup: Annotated[str | None, typer.Option("--id", help="By default, the newest of the world played last.")] = None,
) -> None:
    """Write a backup out as an ordinary server's folder. It needs no running panel, and only reads the store."""
    from stacks.backups.extracting import extract  # slow to import

    try:
        os.environ.update(read_environment(os.environ, Path(".env")))  # which may have the bucket's keys
        written, losses = extract(store, folder, backup)
    except (Refused, OSError) as error:
        fail(explain(error), REFUSED)
    typer.echo(written.id)
    if losses:
        fail("\n".join(["Parts of it were damaged:", *losses]), NOT_AS_WANTED)


@app.command()
def settings(
    backup: BackupId,
    restore: Annotated[bool, typer.Option("--restore", help="Restore them too.")] = False,
    url: UrlOption = None,
) -> None:
    """Show how a backup's settings differ from today's."""
    path = f"/backups/{quote(backup, safe='')}/settings"
    typer.echo(PanelClient(url).get(path)["difference"] or "There is no difference.")
    if restore:
        _run(url, path, as_json=False)


@app.command()
def restore(
    backup: BackupId,
    as_json: JsonOption = False,
    url: UrlOption = None,
    whole: Annotated[bool, typer.Option("--whole", help="Also its plugins, mods and their data.")] = False,
    area: Annotated[str | None, typer.Option(help="Only the chunks that x1,z1,x2,z2 touches.")] = None,
    dimension: Annotated[str | None, typer.Option(help="Of the area: nether, end, or a world's folder.")] = None,
    player: Annotated[str | None, typer.Option(help="Only this player's data.")] = None,
    path: Annotated[str | None, typer.Option(help="Only this file or folder of the server.")] = None,
) -> None:
    """Replace the worlds and the bots' memory, or one part, after a safety copy. Does not ask first."""
    given = {"whole": whole, "area": area, "dimension": dimension, "player": player, "path": path}
    query = urlencode({key: value for key, value in given.items() if value is not None})
    _run(url, f"/backups/{quote(backup, safe='')}/restore?{query}", as_json)


@app.command()
def download(
    backup: BackupId,
    file: Annotated[Path | None, typer.Argument(help="A new file; by default, ID.zip in this folder.")] = None,
    url: UrlOption = None,
) -> None:
    """Save a backup as a zip file."""
    response = PanelClient(url).request("GET", f"/backups/{quote(backup, safe='')}/download", stream=True)
    file = file or Path(f"{backup}.zip")
    try:
        _save(response, file)
    except requests.RequestException:
        fail("The download was cut short. Try again.", UNREACHABLE)
    except OSError as error:
        fail(f"Cannot write {file}: {error.strerror}.", REFUSED)
    typer.echo(file)


@app.command("import")
def import_world(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A zipped world, or a downloaded backup.")],
    as_json: JsonOption = False,
    url: UrlOption = None,
) -> None:
    """Add a world to the list of backups, and print the id to restore it by."""
    with file.open("rb") as body:
        _run(url, f"/backups/import?name={quote(file.name)}", as_json, body)


def _save(response: requests.Response, file: Path) -> None:
    with response, file.open("xb") as target:
        try:
            target.writelines(response.iter_content(1 << 20))
        except BaseException:
            file.unlink()
            raise


def _run(url: str | None, path: str, as_json: bool, body: BinaryIO | None = None) -> None:
    """Begin a job, wait for it, and print its backup."""
    client = PanelClient(url)
    accepted = client.request("POST", path, data=body).json() if body else client.post(path)
    while (job := client.get(f"/backups/jobs/{accepted['job']}"))["state"] == "running":
        time.sleep(_POLL_SECONDS)
    if job["state"] == "failed":
        fail(job["detail"], NOT_AS_WANTED)
    typer.echo(json.dumps(job["backup"], indent=2) if as_json else job["backup"]["id"])
