"""The base of every settings model, and the field types that several of them use."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from common.units import DAY

Port = Annotated[int, Field(ge=1, le=65535)]
Seconds = Annotated[float, Field(gt=0, le=DAY)]

# Marks a setting that can run code or reach files, so only the file on disk or a variable may set it.
# Settings of type Path are treated so without the mark.
FILE_ONLY: dict[str, Any] = {"file_only": True}
# A relative Path is made absolute from the YAML file's folder, unless it has this mark.
AS_TYPED: dict[str, Any] = {"as_typed": True}


class Section(BaseModel):
    """A part of the configuration. Every scalar arrives as text, so a version such as 1.20 stays as typed."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def split_at_commas(value: object) -> object:
    """Lets a list be typed as one line, as a variable must be."""
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value
