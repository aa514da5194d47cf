"""Settings of ours that are set and have no effect, because the flavour, the mode or another setting ignores them."""

from collections.abc import Iterator, Mapping

from brain.local.settings import LocalSettings, ModelSettings
from common.network import is_loopback
from panel.access.exposure import WEAK_ADVICE, is_weak
from panel.settings.foreign import no_effect
from panel.settings.model import VARIABLES, KeyPath, Settings
from stacks.minecraft.flavours import flavour_of

_JAVA_KEYS = ("heap_mb", "java", "java_version", "java_arguments", "folder", "jar")


def unused_settings(
    settings: Settings, environment: Mapping[str, str], variables: Mapping[KeyPath, str], written: Mapping[KeyPath, str]
) -> Iterator[str]:
    """`variables` are those that set a key, and `written` names each key of the file and of the panel's changes."""
    named = {**written, **variables}
    for keys, reason in _ignored(settings):
        paths = [tuple(key.split(".")) for key in keys]
        found = [path for path in named if any(path[: len(start)] == start for start in paths)]
        if found:
            yield f"{no_effect([named.pop(path) for path in found])}, because {reason}"
    for name in VARIABLES:
        if name in environment and name not in variables.values() and (why := _why_no_key(name, environment)):
            yield f"{name} has no effect, because {why}"


def _why_no_key(name: str, environment: Mapping[str, str]) -> str | None:
    section, second, *_ = VARIABLES[name].split(".")
    if second.startswith("*"):
        kinds = second[1:].replace("|", " or ")
        return f"there is no {section.removesuffix('s')} of the kind {kinds}. Add one, or remove the variable."
    winner = [other for other in VARIABLES if VARIABLES[other] == VARIABLES[name] and other in environment][-1]
    return f"{winner} is set too, and wins." if environment[winner] != environment[name] else None


def _ignored(settings: Settings) -> Iterator[tuple[list[str], str]]:
    """Keys that would have no effect, with the reason and the fix."""
    yield from _ignored_by_server(settings)
    brain, panel = settings.brain, settings.panel
    if brain.server_only:
        # The aliases of these two models are also further names for whichever route stands in for them.
        keys = [f"{name}.{key}" for name in ("main", "embed") for key in ModelSettings.model_fields if key != "aliases"]
        keys += [
            key for key in (*LocalSettings.model_fields, "autostart") if key not in ("server_only", "main", "embed")
        ]
        local = [f"brain.{key}" for key in keys]
        yield local, "the mode is server-only, which loads no local model. MINECRAFT_SERVER_ONLY=0 loads them."
    for name in ("main", "aux", "embed"):
        if getattr(brain, name).path:
            yield [f"brain.{name}.{key}" for key in ("repo", "file", "revision")], "that model has a path, which wins."
    if not brain.remote.address:
        yield ["brain.remote"], "the remote endpoint has no address. Set BRAIN_BASE_URL."
    if not brain.gemini.api_key:
        yield ["brain.gemini"], "Gemini has no key. Set GEMINI_API_KEY."
    if not brain.player_mode:
        yield ["brain.player_prompt"], "the player mode is off. PLAYER_MODE=1 turns it on."
    for key, secret in (("api_key", panel.api_key), ("viewer_key", panel.viewer_key)):
        if secret and is_weak(secret.get_secret_value()) and (panel.allowed_hosts or not is_loopback(panel.host)):
            yield [f"panel.{key}"], f"it is too easy to guess to be taken from other machines. {WEAK_ADVICE}"
    if panel.password and panel.open:
        yield ["panel.open"], "PANEL_PASSWORD is set, and wins."


def _ignored_by_server(settings: Settings) -> Iterator[tuple[list[str], str]]:
    server = settings.minecraft
    gates = [relay for relay in settings.relays.values() if relay.kind == "gate"]
    if gates and all(getattr(gate, "port", None) for gate in gates):
        yield ["minecraft.port"], "each gate has a port of its own."
    if not server.enabled:
        keys = [f"minecraft.{key}" for key in type(server).model_fields if key not in ("enabled", "port")]
        yield keys, "this panel runs no server."
        return
    flavour = flavour_of(server.flavour)
    keys = ["address"] if flavour.java else [*_JAVA_KEYS, "seed" if flavour.external else "address"]
    keys += ["jar"] if flavour.maker else []
    keys += ["eula"] if server.eula and not flavour.java else []
    reason = f"the flavour is {flavour.name}."
    if fixed := flavour.fixed_version:
        keys += ["version"] if server.version not in (None, fixed) else []
        reason = f"the flavour is the sandbox, which is always {fixed}. For Paper, set MINECRAFT_FLAVOUR=paper."
    yield [f"minecraft.{key}" for key in keys], reason
