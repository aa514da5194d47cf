"""`craftdeck action`: any action of a running panel, as that panel describes it."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from panel.api.client import NOT_AS_WANTED, REFUSED, PanelClient, UrlOption, fail

_POLL_SECONDS = 0.2


def action(
    name: Annotated[
        str | None, typer.Argument(help="Such as bots.set_goal. With none, the actions are listed.")
    ] = None,
    arguments: Annotated[list[str] | None, typer.Argument(help="Each as NAME=VALUE. A list is JSON.")] = None,
    file: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="The file to upload.")] = None,
    url: UrlOption = None,
) -> None:
    """Do anything that the page can, and print the result as JSON. Exits with 1 if its job fails."""
    client = PanelClient(url)
    document = client.get("/openapi.json")
    operations = {path: one["post"] for path, one in document["paths"].items() if "post" in one}
    schemas = {path: document["components"]["schemas"][one["operationId"]] for path, one in operations.items()}
    if name is None:
        for path, operation in operations.items():
            takes = [f"{key}=" for key in schemas[path]["properties"]] + ["--file"] * bool(operation["parameters"])
            typer.echo(" ".join([path.removeprefix("/api/").replace("/", "."), *takes]))
            typer.echo(f"    {' '.join(operation['description'].split())}")
        return
    if (path := f"/api/{name.replace('.', '/')}") not in operations:
        fail(f"There is no action {name}. `craftdeck action` lists them.", REFUSED)
    if any("=" not in word for word in arguments or ()):
        fail("Give each argument as NAME=VALUE.", REFUSED)
    given = dict(word.split("=", 1) for word in arguments or ())
    if file:
        with file.open("rb") as content:
            answer = client.request("POST", path, params={"filename": file.name, **given}, data=content).json()
    else:
        kinds = schemas[path]["properties"]
        answer = client.post(path, {key: _value(text, kinds.get(key, {})) for key, text in given.items()})
    if job := answer.get("job"):
        while (answer := client.get(f"/api/jobs/{job}"))["state"] == "running":
            time.sleep(_POLL_SECONDS)
        if answer["state"] == "failed":
            fail(answer["detail"], NOT_AS_WANTED)
    if answer["result"] is not None:
        typer.echo(json.dumps(answer["result"], indent=2))


def _value(text: str, schema: dict[str, Any]) -> Any:
    """A bot may be named 7, and a version is 1.20 and not 1.2, so only what cannot be meant as text is read as JSON."""
    kinds = {one.get("type") for one in schema.get("anyOf", [schema])}
    if text == "null" and kinds & {"null", None}:
        return None
    if text[:1] in ("[", "{") and "string" not in kinds:
        try:
            return json.loads(text)
        except ValueError as error:
            fail(f"{text} is not JSON: {error}.", REFUSED)
    return text
