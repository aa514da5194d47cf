"""Lays the four sources over each other, and remembers where each value came from."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import SecretStr, TypeAdapter, ValidationError

from panel.settings import schema, yaml_text
from panel.settings.documents import as_text, difference, leaves, nested, patched, value_at, with_value
from panel.settings.environment import autostart_variable, in_space, override, read_environment
from panel.settings.keys import TypedKey, address_of
from panel.settings.model import GAME_DEFAULTS, OVERLAY, Document, KeyPath, Settings, SettingsError
from panel.settings.overlay import check_overlay, read_overlay
from panel.settings.unused import unused_settings
from panel.settings.validation import place_of, validate
from panel.settings.words import label
from stacks.context import OVERLAY_FILE
from supervisor.text import MASK

DEFAULT_FILE = "craftdeck.yaml"

Changes = Mapping[str, object] | Mapping[KeyPath, object]  # by dotted key or by path


@dataclass(frozen=True)
class Sources:
    """What is fixed for the life of a panel."""

    environment: Mapping[str, str]
    home: Path  # the YAML file's folder
    base: Document  # the file, over the default sections
    places: Mapping[KeyPath, str]


@dataclass(frozen=True)
class Configuration:
    sources: Sources
    settings: Settings
    overlay: Document = field(default_factory=dict)
    variables: Mapping[KeyPath, str] = field(default_factory=dict)  # key -> the variable that sets it
    warnings: tuple[str, ...] = ()
    keys: Mapping[KeyPath, TypedKey] = field(default_factory=dict)
    lines: Mapping[KeyPath, str] = field(default_factory=dict)  # where keys were typed, the edited ones first

    @classmethod
    def load(cls, environment: Mapping[str, str]) -> Self:
        """Without the overlay, since the data folder that holds it is itself a setting."""
        return cls(_read_sources(environment), Settings()).with_overlay({})

    @property
    def data(self) -> Path:
        return self.settings.panel.data.absolute()

    @property
    def cache(self) -> Path:
        users = Path(self.sources.environment.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return self.settings.panel.cache or users / "craftdeck"

    @property
    def in_space(self) -> bool:
        return in_space(self.sources.environment)

    def with_overlay(self, overlay: Document, edited_places: Mapping[KeyPath, str] | None = None) -> Self:
        sources = self.sources
        defaults = {"panel": {"host": "0.0.0.0"}} if self.in_space else {}
        document, variables, warnings = override(patched(patched(defaults, sources.base), overlay), sources.environment)
        changed = {path: OVERLAY for path, _ in leaves(overlay)}
        # The panel's changes come first, so that a problem with their section is laid to them and not to the file.
        places = {**(edited_places or {**changed, **sources.places, **changed}), **variables}

        def make_absolute(path: KeyPath, value: Any) -> Any:
            if not isinstance(value, str) or "://" in value or not schema.is_relative_to_config(path):
                return value
            return str((Path.cwd() if path in variables else sources.home) / Path(value).expanduser())

        check_overlay(overlay, document, places)
        document = nested((path, make_absolute(path, value)) for path, value in leaves(document))
        settings = validate(document, places)
        with_keys = document
        for path, key in self.keys.items():
            address = address_of(settings, path)
            if address == key.address and path not in variables:
                with_keys = with_value(with_keys, path, key.value)
            elif address and path not in variables:
                warnings.append(f"{label(path)} was typed for another address, so it is not sent. Type it again.")
        if with_keys is not document:
            settings = validate(with_keys, {**places, **dict.fromkeys(self.keys, OVERLAY)})
        in_file = {
            path: f"`{path[-1]}` ({sources.places[path]})" for path, _ in leaves(document) if path in sources.places
        }
        warnings += unused_settings(settings, sources.environment, variables, in_file)
        lines = edited_places or ({} if overlay else sources.places)
        return replace(
            self, settings=settings, overlay=overlay, variables=variables, warnings=(*warnings,), lines=lines
        )

    def with_line(self, problem: str) -> str:
        """Adds the line that a problem between several sections most likely comes from."""
        place = place_of((), problem, self.lines)
        return f"{place}: {problem}" if place else problem

    def with_stored_overlay(self) -> Self:
        return self.with_overlay(read_overlay(self.data / OVERLAY_FILE))

    def with_change(self, key: str, value: object) -> Self:
        """Set one dotted key, replacing all beneath it. None removes it."""
        return self.with_changes({key: value})

    def with_changes(self, changes: Changes) -> Self:
        """Several at once. A SecretStr goes to the stored keys, bound to the address that its entry then has."""
        wanted, keys = patched(self.sources.base, self.overlay), dict(self.keys)
        typed: dict[KeyPath, str] = {}
        for key, value in changes.items():
            path = tuple(key.split(".")) if isinstance(key, str) else key
            if path in self.variables:
                raise SettingsError(
                    f"{label(path)} is set by the variable {self.variables[path]}, which wins. Change that instead."
                )
            if isinstance(value, SecretStr) and schema.is_typed_key(path):
                typed[path] = value.get_secret_value().strip()
                continue
            if value is None:
                keys = {other: one for other, one in keys.items() if other[: len(path)] != path}
            if value_at(wanted, path) is not None and path not in self.keys:
                wanted = with_value(wanted, path, None)
            if value is not None:
                wanted = with_value(wanted, path, as_text(value))
        changed = replace(self, keys=keys).with_overlay(difference(self.sources.base, wanted))
        for path, secret in typed.items():
            if (address := address_of(changed.settings, path)) is None:
                raise SettingsError(f"There is no {label(path[:-1])} to take that key.")
            keys = {**keys, path: TypedKey(secret, address)}
        return replace(changed, keys=keys).with_overlay(changed.overlay) if typed else changed

    def without_entry(self, path: KeyPath) -> Self:
        changed = self.with_changes({path: None})
        if address_of(changed.settings, (*path, "")) is not None:
            raise SettingsError(f"A variable such as {autostart_variable(path[-1])} creates {path[-1]}. Unset it.")
        return changed

    def without_change(self, path: KeyPath) -> Self:
        """Forget what the panel has changed at and beneath `path`, so that the file or the default holds again."""
        keys = {other: key for other, key in self.keys.items() if other[: len(path)] != path}
        others = ((other, value) for other, value in leaves(self.overlay) if other[: len(path)] != path)
        return replace(self, keys=keys).with_overlay(nested(others))

    def written(self, mask: Callable[[str], str]) -> Document:
        """The file with the panel's changes, and with its secrets hidden."""
        return _masked(patched(self.sources.base, self.overlay), mask)

    def editable_text(self, mask: Callable[[str], str]) -> str:
        return yaml_text.dump(self.written(mask))

    def with_edit(self, original: str, edited: str) -> Self:
        """Only the difference counts, so masked values, and what was changed elsewhere meanwhile, stay as they are."""
        (before, _), (after, places) = (
            yaml_text.parse(text.encode(errors="replace"), "The editor") for text in (original, edited)
        )
        edits = difference(before, after)
        wanted = patched(patched(self.sources.base, self.overlay), edits)
        edited_first = {path: places[path] for path, _ in leaves(edits) if path in places} | places
        return self.with_overlay(difference(self.sources.base, wanted), edited_first)

    def origin(self, path: KeyPath) -> str:
        if path in self.variables:
            return self.variables[path]
        if value_at(self.overlay, path) is not None or path in self.keys:
            return OVERLAY
        is_from_file = value_at(patched(self.sources.base, self.overlay), path) is not None
        return self.sources.places.get(path, "default") if is_from_file else "default"

    def values_in_force(self, mask: Callable[[str], str]) -> list[tuple[KeyPath, Any]]:
        return list(leaves(_masked(self.settings.model_dump(mode="json"), mask)))


def configuration_here() -> Configuration:
    """What a panel would read that was started in this folder, with these variables."""
    return Configuration.load(read_environment(os.environ, Path(".env")))


def _read_sources(environment: Mapping[str, str]) -> Sources:
    file = Path(environment.get("CRAFTDECK_CONFIG", DEFAULT_FILE)).expanduser().absolute()
    try:
        data = file.read_bytes() if "CRAFTDECK_CONFIG" in environment or file.exists() else b""
    except OSError as error:
        raise SettingsError(f"Cannot read {file}: {error.strerror}. Correct CRAFTDECK_CONFIG.") from None
    document, places = yaml_text.parse(data, file.name)
    return Sources(environment, file.parent, _with_defaults(document), places)


def _with_defaults(document: Document) -> Document:
    """A section that is present replaces its default, and with no server there is no default gate or bot."""
    try:
        has_server = TypeAdapter(bool).validate_python(value_at(document, ("minecraft", "enabled")) or True)
    except ValidationError:
        has_server = True  # reported later, with its line
    return {"minecraft": {"flavour": "sandbox"}, **(GAME_DEFAULTS if has_server else {}), **document}


def _masked(document: Document, mask: Callable[[str], str]) -> Document:
    """`mask` hides known secrets wherever else they stand, as in a command."""

    def hide(path: KeyPath, value: Any) -> Any:
        if value and (schema.is_secret(path) or path[-2:-1] == ("env",)):
            return MASK
        if isinstance(value, list):
            return [hide(path, item) for item in value]
        return mask(value) if isinstance(value, str) else value

    return nested((path, hide(path, value)) for path, value in leaves(document))
