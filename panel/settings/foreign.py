"""Variables that are not ours but were probably meant for us: misspellings, itzg's image's and the predecessor's."""

import difflib
import re
from collections.abc import Collection, Iterator, Mapping

from panel.settings import schema
from panel.settings.model import VARIABLES

_OUR_PREFIXES = (
    *("CRAFTDECK_", "MINECRAFT_", "PANEL_", "BRAIN_", "RELAY_", "BACKUP_", "CHECKPOINT_", "ALERT_", "MODRINTH_"),
    *("VOYAGER_", "MINDCRAFT_", "ALTOCLEF_", "GEMINI_BOT_", "OPENCODE_BOT_", "VIAPROXY_", "GEYSER_", "FRIENDS_"),
    *("MODEL_", "AUX_MODEL_", "AUX_CPU_", "EMBED_", "PLAYER_", "SCOUT_"),
)
# Kubernetes sets such names for each service, and Xfce's panel sets one.
_SET_BY_HOSTS = re.compile(r".*_SERVICE_(HOST|PORT.*)|.*_PORT_\d+_(TCP|UDP).*|PANEL_GDK_.*")

_PROPERTY = "Set that under Properties on the server's Options tab."
_PLAYERS = "Use the players' lists on the server's Console tab."
_JAVA_OPTIONS = "Give Java's options as `java_arguments` under `minecraft` in the YAML file."
# The names of itzg/docker-minecraft-server and others, by our variable for the same thing or by advice.
_MEANINGS = {
    "MINECRAFT_FLAVOUR": "TYPE SERVER_TYPE",
    "MINECRAFT_VERSION": "VERSION",
    "MINECRAFT_EULA": "EULA ACCEPT_EULA",
    "MINECRAFT_SEED": "SEED LEVEL_SEED",
    "MINECRAFT_PORT": "SERVER_PORT",
    "MINECRAFT_HEAP_MB": "MEMORY INIT_MEMORY MAX_MEMORY",
    "CHECKPOINT_EVERY": "BACKUP_INTERVAL",
    "MODRINTH_PROJECTS": "PLUGINS PLUGINS_FILE MODS MODS_FILE SPIGET_RESOURCES CURSEFORGE_FILES",
    "PORT": "PANEL_PORT CRAFTDECK_PORT",
    "Remove it: the page and every route share one port.": "GRADIO_PORT",
    _PROPERTY: """MOTD DIFFICULTY MODE LEVEL LEVEL_TYPE HARDCORE PVP MAX_PLAYERS MAX_WORLD_SIZE MAX_BUILD_HEIGHT
        MAX_TICK_TIME VIEW_DISTANCE SIMULATION_DISTANCE ALLOW_FLIGHT ALLOW_NETHER FORCE_GAMEMODE GENERATE_STRUCTURES
        GENERATOR_SETTINGS SPAWN_ANIMALS SPAWN_MONSTERS SPAWN_NPCS SPAWN_PROTECTION ENABLE_COMMAND_BLOCK ENABLE_QUERY
        QUERY_PORT ENABLE_STATUS ENABLE_RCON RCON_PORT RCON_PASSWORD RESOURCE_PACK RESOURCE_PACK_SHA1 RESOURCE_PACK_ID
        RESOURCE_PACK_PROMPT RESOURCE_PACK_ENFORCE ENFORCE_SECURE_PROFILE OP_PERMISSION_LEVEL FUNCTION_PERMISSION_LEVEL
        PLAYER_IDLE_TIMEOUT PAUSE_WHEN_EMPTY_SECONDS HIDE_ONLINE_PLAYERS NETWORK_COMPRESSION_THRESHOLD SNOOPER_ENABLED
        SYNC_CHUNK_WRITES ENTITY_BROADCAST_RANGE_PERCENTAGE ANNOUNCE_PLAYER_ACHIEVEMENTS PREVENT_PROXY_CONNECTIONS
        BROADCAST_CONSOLE_TO_OPS BROADCAST_RCON_TO_OPS REGION_FILE_COMPRESSION USE_NATIVE_TRANSPORT
        INITIAL_ENABLED_PACKS INITIAL_DISABLED_PACKS CUSTOM_SERVER_PROPERTIES OVERRIDE_SERVER_PROPERTIES""",
    _PLAYERS: "OPS OPS_FILE WHITELIST WHITELIST_FILE ENABLE_WHITELIST ENFORCE_WHITELIST OVERRIDE_WHITELIST",
    _JAVA_OPTIONS: "JVM_OPTS JVM_XX_OPTS JVM_DD_OPTS USE_AIKAR_FLAGS USE_MEOWICE_FLAGS USE_SIMD_FLAGS ENABLE_JMX",
    "Set “Online mode” for the server on the Settings tab.": "ONLINE_MODE",
    "Import the world on the server's Backups tab.": "WORLD FORCE_WORLD_COPY",
    "Use the flavour jar, with `jar` under `minecraft` in the YAML file.": """CUSTOM_SERVER PAPER_DOWNLOAD_URL
        FORGE_VERSION NEOFORGE_VERSION PURPUR_BUILD QUILT_LOADER_VERSION""",
    "Craftdeck has no such setting, so remove it.": """PAPER_BUILD PAPER_CHANNEL FABRIC_LOADER_VERSION ICON
        FABRIC_LAUNCHER_VERSION OVERRIDE_ICON ENABLE_AUTOPAUSE ENABLE_AUTOSTOP ENABLE_ROLLING_LOGS DATAPACKS MODPACK
        MODPACK_PLATFORM GENERIC_PACK PACKWIZ_URL CF_PAGE_URL CF_SLUG FTB_MODPACK_ID REMOVE_OLD_MODS RCON_CMDS_STARTUP
        RCON_CMDS_ON_CONNECT STOP_SERVER_ANNOUNCE_DELAY VANILLATWEAKS_SHARECODE""",
}
_MEANING_OF = {name: meaning for meaning, names in _MEANINGS.items() for name in names.split()}
# Other software uses these names too, so they count only with a value that itzg's image would take.
_AMBIGUOUS = {
    **dict.fromkeys(
        ("TYPE", "SERVER_TYPE"), r"vanilla|paper|fabric|quilt|(neo)?forge|spigot|bukkit|purpur|folia|custom|modrinth"
    ),
    "VERSION": r"latest|snapshot|1\.([7-9]|[12]\d)(\.\d+)?|(2[6-9]|3\d)\.[1-9](\.\d+)?",
    "MEMORY": r"\d+[MG]",  # a Space sets MEMORY=15Gi
    "MODE": r"survival|creative|adventure|spectator",
    "LEVEL": r".*world.*",
    "WORLD": r".*\.(zip|tgz|gz)|.*/.*",
    "ICON": r"https?://.*",
    "SERVER_PORT": r"255\d\d",
}


def foreign_variables(environment: Mapping[str, str], ours: Collection[str]) -> Iterator[str]:
    """A warning for each, or one for several that have the same advice."""
    by_advice: dict[str, list[str]] = {}
    for name, value in environment.items():
        if name not in ours and (advice := _advice(name, value, ours)):
            by_advice.setdefault(advice, []).append(name)
    for advice, names in by_advice.items():
        yield f"{no_effect(names)}. {advice}"


def no_effect(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last} have no effect" if others else f"{last} has no effect"


def _advice(typed: str, value: str, ours: Collection[str]) -> str | None:
    name = re.sub(r"[-. ]", "_", typed.strip().upper())
    if _SET_BY_HOSTS.fullmatch(name) or value.startswith(("tcp://", "udp://")):
        return None
    if not re.fullmatch(_AMBIGUOUS.get(name, ".*"), value, re.IGNORECASE | re.DOTALL):
        return None
    meaning = (
        next((one for one in ours if sorted(one.replace("_", "")) == sorted(name.replace("_", ""))), None)
        or _MEANING_OF.get(re.sub(r"^(MINECRAFT|MC)_", "", name))
        or next(iter(difflib.get_close_matches(name, ours, n=1, cutoff=0.9)), None)
    )
    if meaning is None and name.endswith("_AUTOSTART"):
        meaning = "It names no component."
    if meaning is None and name.startswith(_OUR_PREFIXES):
        meaning = _setting_named_by(name) or _nearest(name, ours)
    return f"Did you mean {meaning}?" if meaning and " " not in meaning else meaning


def _setting_named_by(name: str) -> str | None:
    section, _, key = name.lower().partition("_")
    section = {"backup": "backups", "alert": "alerts"}.get(section, section)
    if key in schema.keys_at((section,)):
        advice = f"No variable sets that. Set `{key}` under `{section}` in the YAML file or on the Settings tab."
        return next((one for one, target in VARIABLES.items() if target == f"{section}.{key}"), advice)
    return None


def _nearest(name: str, ours: Collection[str]) -> str:
    """Compares what follows the first word, since a long first word in common makes any two names look alike."""
    first, _, rest = name.partition("_")
    family = {one.partition("_")[2]: one for one in ours if one.startswith(f"{first}_")}
    if rest in ours:
        return rest
    if close := difflib.get_close_matches(rest, family, n=1, cutoff=0.5):
        return family[close[0]]
    return "Craftdeck has no such variable. The Settings tab lists those that it reads."
