"""The entries of `bots` that run other people's programs."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from common.settings import FILE_ONLY, Seconds
from stacks.options import ComponentSettings, GoalText
from stacks.releases import GITHUB_API, Release, Url

VARIABLES = {
    "VOYAGER_PATH": "bots.*voyager.path",
    "VOYAGER_PYTHON": "bots.*voyager.python",
    "MINDCRAFT_PATH": "bots.*mindcraft.path",
}

Model = Annotated[str, Field(min_length=1, max_length=200)]
PlayerName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,16}$")]


class VoyagerSettings(ComponentSettings):
    kind: Literal["voyager"] = Field("voyager", description="Voyager, which has a model write its skills as code.")
    path: Path | None = Field(None, description="The folder of your Voyager installation.")
    python: Path | None = Field(None, description="Its interpreter, if not in `.venv` or `venv` of that folder.")
    model: Model = Field("main", description="The model for each role that has none of its own.")
    action_model: Model | None = Field(None, description="The model that writes code.")
    curriculum_model: Model | None = Field(None, description="The model that proposes tasks.")
    qa_model: Model | None = Field(None, description="The model that answers questions about the game.")
    critic_model: Model | None = Field(None, description="The model that judges whether a task is done.")
    skill_model: Model | None = Field(None, description="The model that describes new skills.")
    max_iterations: int = Field(160, ge=1, le=1_000_000, description="It finishes past this many, over all its runs.")
    request_timeout: Seconds = Field(600, description="Seconds it waits for one answer of a model.")
    stall_after: Seconds = Field(1800, description="Seconds without progress after which it is restarted.")


class AltoClefSettings(ComponentSettings):
    kind: Literal["altoclef"] = Field("altoclef", description="AltoClef, a mod for the full client; it uses no model.")
    task: str = Field(
        "@gamer", pattern=r"^@[a-zA-Z][ -~]*$", max_length=250, description="The AltoClef command that it carries out."
    )
    obeys: list[PlayerName] = Field([], max_length=200, description="The players whose whispered commands it obeys.")
    account: PlayerName | None = Field(None, description="Its account's player name, which the gate then reserves.")
    release: Release = Field("0.19", description="The tag of the AltoClef release.")
    launcher_release: Release = Field("2.8.0", description="The tag of the HeadlessMC release.")
    heap_mb: int = Field(2048, ge=512, le=65_536, description="The game's Java heap, in MB.")
    download_api: Url = Field(GITHUB_API, description="Where releases are looked up.", json_schema_extra=FILE_ONLY)


def _not_local(model: str) -> str:
    if "local" in model:
        raise ValueError("Mindcraft sends any model whose name contains 'local' to Ollama; use another of its names")
    return model


MindcraftModel = Annotated[Model, AfterValidator(_not_local)]


class MindcraftSettings(ComponentSettings):
    kind: Literal["mindcraft"] = Field("mindcraft", description="Mindcraft, in which a model chats and gives commands.")
    path: Path | None = Field(None, description="The folder of your Mindcraft installation.")
    goal: GoalText | None = Field(None, description="What it works towards; else ever better tools.")
    default_goal: GoalText | None = Field(None, description="The goal to use when `goal` is not set.")
    model: MindcraftModel = Field("main", description="The model that it talks to.")
    embedding_model: MindcraftModel = Field("text-embedding-ada-002", description="The model that picks its examples.")
    obeys: list[PlayerName] = Field([], max_length=200, description="The only players that it listens to.")
    allow_code: bool = Field(
        False, description="Let the model write code, which runs with the panel's rights.", json_schema_extra=FILE_ONLY
    )
    stall_after: Seconds = Field(1800, description="Seconds without progress after which it is restarted.")
