"""Turns JSON into a call of an action, and what the action returns into JSON."""

import inspect
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, ValidationError, create_model
from pydantic_core import to_jsonable_python

from common.errors import Invalid
from panel.actions import Action
from panel.callers import Caller
from panel.deck import Deck

_STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)


class Arguments:
    """An action's parameters. A `Path` is left out of `model`, so that no caller can name a file of this machine."""

    def __init__(self, action: Action[..., Any]) -> None:
        self.action = action
        self.file: str | None = None  # the parameter that takes an upload
        self._signature = inspect.Signature(parameters := [*inspect.signature(action.function).parameters.values()][2:])
        hints = get_type_hints(action.function, include_extras=True)
        described: dict[str, Any] = {}
        for parameter in parameters:
            kind, default = hints[parameter.name], ... if parameter.default is parameter.empty else parameter.default
            if kind is Path:
                self.file = parameter.name
            elif kind == str | Path:
                self.file, described[parameter.name] = parameter.name, (str, "")
            elif parameter.kind is parameter.VAR_POSITIONAL:
                described[parameter.name] = list[kind], default  # type: ignore[valid-type]
            elif Path in get_args(kind):
                raise TypeError(f"{action.area}.{action.name} takes an upload as Path, or as str | Path.")
            else:
                described[parameter.name] = kind, default
        title = f"{action.area}_{action.name}"
        self.model: type[BaseModel] = create_model(title, __config__=_STRICT, **described)

    @property
    def needs_file(self) -> bool:
        return self.file is not None and self.file not in self.model.model_fields

    def check(self, given: Mapping[str, Any] | bytes) -> dict[str, Any]:
        """Of a mapping, or of JSON text."""
        try:
            checked = self.model.model_validate_json(given) if isinstance(given, bytes) else self.model(**given)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, one['loc'])) or 'The body'}: {one['msg']}." for one in error.errors()[:5])
            takes = ", ".join(self.model.model_fields) or "no arguments"
            raise Invalid(f"{' '.join(problems)} This action takes {takes}.") from None
        return dict(checked)

    async def call(self, deck: Deck, caller: Caller, values: Mapping[str, Any]) -> Any:
        bound = inspect.BoundArguments(self._signature, OrderedDict(values))
        result = await run_in_threadpool(self.action, deck, caller, *bound.args, **bound.kwargs)
        return await result if inspect.isawaitable(result) else result


def as_json(value: Any) -> Any:
    """An object with a method `as_json` says for itself what it shows."""
    if hasattr(value, "as_json"):
        return value.as_json()
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): as_json(inner) for key, inner in value.items()}
    return [as_json(inner) for inner in value] if isinstance(value, list | tuple) else to_jsonable_python(value)
