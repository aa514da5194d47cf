"""The log lines that show a problem with a plugin, a mod, a data pack or the world, and what to tell the operator.

Each pattern must match at the start of a message, where a player's words cannot stand. Its groups fill the text, and so
do `jar` and `pack`, which an earlier line may have named. The first pattern that matches a line counts.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto


class Remedy(Enum):
    """What a button can do about a problem. The value of a problem's `subject` says to what."""

    DISABLE_PLUGIN = auto()
    DISABLE_MOD = auto()
    DISABLE_PACK = auto()
    SET_ASIDE_PLAYERS = auto()
    NO_CODE_OF_CONDUCT = auto()
    USE_JAVA = auto()
    RESTORE = auto()


@dataclass(frozen=True)
class Rule:
    pattern: re.Pattern[str]
    text: str
    fatal: bool  # the server ends, and would end again
    remedy: Remedy | None = None
    subject: str = ""  # a later problem with the same subject says more, and replaces this one


def _survived(pattern: str, text: str, remedy: Remedy | None = None, subject: str = "") -> Rule:
    return Rule(re.compile(_THROWN + f"(?:{pattern})"), text, False, remedy, subject)


def _fatal(pattern: str, text: str, remedy: Remedy | None = None, subject: str = "") -> Rule:
    return Rule(re.compile(_THROWN + f"(?:{pattern})"), text, True, remedy, subject)


def _plugin(pattern: str, text: str, remedy: Remedy = Remedy.DISABLE_PLUGIN) -> Rule:
    """For the exception that follows `Could not load 'plugins/x.jar'`."""
    return Rule(re.compile(rf"org\.bukkit\.plugin\.{pattern}"), "The plugin {jar} " + text, False, remedy, "{jar}")


def _mod(pattern: str, text: str) -> Rule:
    return _fatal(pattern, text, Remedy.DISABLE_MOD, "{mod}")


_THROWN = r"(?:Caused by: )?(?:[\w.$]+(?:Exception|Error|Crash): )*"
_JAR = r"(?:[^']*/)?(?P<jar>[^'/]+)'"
_FABRIC_MOD = r"- Mod '(?P<name>.+?)' \((?P<mod>[\w-]+)\)(?: \S+)? "
_RESTORE = "Restore a backup on the Backups tab."

# java.lang.IllegalStateException: Failed to parse minecraft:the_end from pack file/far-end.zip
BROKEN_PACK = re.compile(_THROWN + r"Failed to parse \S+ from pack file/(?P<pack>.+)")

_PLUGINS = (
    # Could not load 'plugins/Shop.jar' in folder 'plugins'
    _survived(
        rf"Could not load (?:plugin )?'{_JAR} in ",
        "The plugin {jar} could not be loaded. Replace it with a build for this server.",
        Remedy.DISABLE_PLUGIN,
        "{jar}",
    ),
    _plugin(
        r"UnknownDependencyException: (?:Unknown/missing dependency plugins: \[|Unknown dependency )?"
        r"(?P<needs>[^\]]+?)(?:\]|\. Please|$)",
        "needs {needs}, which the server lacks. Install what it needs.",
    ),
    _plugin(
        r"InvalidPluginException: Unsupported API version (?P<api>\S+)",
        "is made for Minecraft {api}, which is newer than this server. Install a build for this version.",
    ),
    _plugin(
        r"InvalidPluginException: Plugin API version (?P<api>\S+) is lower than",
        "is made for Minecraft {api}, which is older than this server allows. Update it.",
    ),
    _plugin(
        r"InvalidPluginException: .*UnsupportedClassVersionError: .*?class file version (?P<class_file>\d{2,3})\.",
        "needs Java {java}, and the server runs on an older one. Install an older build of it, or use Java {java}.",
        Remedy.USE_JAVA,
    ),
    _plugin(r"InvalidPluginException: .* supporting regionised", "does not support Folia. Replace it."),
    _plugin(r"InvalidDescriptionException", "has no valid plugin.yml, so it may be a mod or a broken download."),
    # Ambiguous plugin name 'WorldEdit' for files 'plugins/a.jar' and 'plugins/b.jar' in 'plugins'
    _survived(
        rf"Ambiguous plugin name [`'](?P<name>[^']+)' for files [`'](?:[^']*/)?(?P<other>[^'/]+)' and [`']{_JAR}",
        "The plugin {name} is installed twice, as {other} and {jar}. Keep only one.",
        Remedy.DISABLE_PLUGIN,
        "{jar}",
    ),
    _survived(
        r"Error occurred while enabling (?P<name>.+?) v\S+ \(Is it up to date",
        "The plugin {name} failed to start. Update it, and check its configuration.",
    ),
    _survived(
        r"(?:Could not pass event \w+ to|Task #\d+ for|Cannot execute command '\S+' in plugin) (?P<name>.+?) v\S",
        "The plugin {name} fails while it runs. Update it; the log has its error.",
    ),
    _fatal(
        "THE SERVER IS GOING TO SHUT DOWN AS DEFINED IN THE CONFIGURATION",
        "The plugin AuthMe failed to start, and stops the server when it does. Correct its configuration.",
    ),
)

_MODS = (
    # - Mod 'Indium' (indium) 1.0 requires any version of fabric-api, which is missing!
    _mod(_FABRIC_MOD + r"requires (?P<needs>.+), which is missing", "The mod {name} needs {needs}, which is missing."),
    _mod(
        _FABRIC_MOD + r"requires (?P<needs>.+), but (?:only the wrong|a different) version is present: (?P<has>.+)!",
        "The mod {name} needs {needs}, and this server has {has}.",
    ),
    _mod(
        _FABRIC_MOD + r"is incompatible with (?P<other>.+?), (?:but|yet) ",
        "The mod {name} cannot run beside {other}. Remove one of them.",
    ),
    _survived(
        _FABRIC_MOD + r"conflicts with (?P<other>.+?), which is present",
        "The mod {name} may misbehave beside {other}. Update or remove one of them.",
    ),
    _mod(
        r"Could not find required mod: (?P<mod>[\w-]+) requires \{(?P<needs>[\w-]+) @ \[(?P<range>.*)\]\}",
        "The mod {mod} needs version {range} of {needs}, which this server lacks.",
    ),
    _fatal(
        r"(?:Duplicate versions for mod ID '|Found a duplicate mod |Mod ID: '(?=\w+' from mod files))(?P<name>[\w-]+)",
        "The mod {name} is installed twice. Keep only one of its files.",
    ),
    _mod(
        r"Could not execute entrypoint stage '\w+' due to errors, provided by '(?P<mod>[\w-]+)'",
        "The mod {mod} crashed while it started. Install a build for this version.",
    ),
    _mod(
        r"(?:Critical injection failure: |Mixin \[).* from mod (?P<mod>[\w-]+)\]? (?:failed injection|from phase)",
        "The mod {mod} could not patch the game. Update it, or remove the mod that it clashes with.",
    ),
    # Forge and NeoForge, which can run as the operator's own jar.
    _fatal(
        r"(?:Mod|The mod) (?P<name>\S+) (?:\(.+\) )?requires (?:mods )?(?P<needs>\[.+\]|\S+ \S+ or above)",
        "The mod {name} needs {needs}, which is missing.",
    ),
    _fatal(
        r"(?:Mod File|The mod) (?P<name>\w\S*) (?:needs language provider|does not wish to run in)",
        "The mod {name} is made for another version of Minecraft or Forge. Install a build for this one.",
    ),
    _fatal(
        r"(?:Failed to create mod instance\. ModID:|Caught exception from) (?P<name>[^,]+)",
        "The mod {name} crashed while it started. Install a build for this version.",
    ),
)

_WORLD = (
    _fatal(
        "Failed to load datapacks, can't proceed with server load",
        "The server cannot load the world's data packs. Remove or update the pack, or put back the mod that it "
        "belongs to; or restore a backup.",
        Remedy.RESTORE,
        "data packs",
    ),
    _survived(
        r"Missing data pack (?:mod:|file/)(?P<name>.+)",
        "The world was made with the data pack or mod {name}, which is missing. Put it back, if the world needs it.",
    ),
    _fatal(
        "Server attempted to load chunk saved with newer version|ChunkNibbleArrays should be 2048 bytes"
        "|This world was created by an incompatible version",
        "The world was saved by a newer version of Minecraft. Set MINECRAFT_VERSION to that one, or restore a backup.",
        Remedy.RESTORE,
    ),
    # Failed to load world data from ./world/level.dat and ./world/level.dat_old. World files may be corrupted. …
    _fatal(
        r"Failed to load world data(?: from .*level\.dat_old|\. World files may be corrupted)"
        r"|World files may be corrupted\. Shutting down",
        f"The server cannot read its world, since level.dat and its old copy are both damaged. {_RESTORE}",
        Remedy.RESTORE,
        "level.dat",
    ),
    # The sandbox: Failed to load world data from world/level.dat: it is damaged (unexpected end of file). Restore …
    _fatal(
        r"Failed to load world data from \S+: it is (?P<how>missing|damaged)",
        f"The server cannot read its world, since level.dat is {{how}}. {_RESTORE}",
        Remedy.RESTORE,
    ),
    _fatal(
        r"Failed to load world data from \S+: (?P<why>(?:it has format|the sandbox did not) .*)",
        "The server cannot read its world, since {why}",
    ),
    _survived(
        "Attempting to use fallback",
        "The world's level.dat was damaged, so the server used its old copy. Check the time of day and the spawn.",
        subject="level.dat",
    ),
    _survived(
        r"(?:Couldn't|Failed to) (?:load|read) chunk\b",
        f"A chunk of the world is damaged, and the server may have made it anew. {_RESTORE}",
    ),
    _survived(
        r"World (?P<name>\S+) is a duplicate of another world",
        "The world {name} is a copy of another, so it was not loaded. Delete uid.dat in its folder.",
    ),
    _survived(
        r"The world '(?P<name>.+)' could NOT be loaded because it contains errors",
        f"The world {{name}} is damaged, so it was not loaded. {_RESTORE}",
    ),
    _fatal(
        r"\*{4} DETECTED OLD PLAYER DIRECTORY",
        "The world has a players folder from before Minecraft 1.7.6, which the server cannot convert. Move it away.",
        Remedy.SET_ASIDE_PLAYERS,
    ),
)

_SETTINGS = (
    _fatal(
        "Code of Conduct folder does not exist",
        "enable-code-of-conduct is on, and the server has no codeofconduct folder. Add it, or turn the property off.",
        Remedy.NO_CODE_OF_CONDUCT,
    ),
    _fatal(
        r"Malformed \\uxxxx encoding",
        r"server.properties has a broken \u escape, probably in motd. Correct it, or write a backslash as \\.",
    ),
    _survived(
        "Failed to request yggdrasil public key|Couldn't verify username because servers are unavailable",
        "The server cannot reach Mojang's authentication servers, so it cannot check players' accounts. "
        "Check the network, or wait.",
    ),
)

RULES = (*_PLUGINS, *_MODS, *_WORLD, *_SETTINGS)
