"""The one table of what a server's log lines mean. `console` applies it, and the first rule that fits a line counts.

A pattern starts where the message does. What a player types always follows `<name> `, `* name ` or `[name`, and no
pattern but chat's can begin so. A pattern's groups fill the rule's text, and so do `port`, and `jar` and `pack`, which
an earlier line may have named.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

PLAYER_NAME = r"[.*]?[A-Za-z0-9_-]{1,32}"  # Floodgate puts a dot or a star before Bedrock names
EULA_URL = "https://aka.ms/MinecraftEULA"


class LineKind(Enum):
    CHAT = auto()
    VERSION = auto()
    READY = auto()
    PROGRESS = auto()
    JOINED = auto()
    LEFT = auto()
    DIED = auto()
    SAVING_OFF = auto()
    SAVING_ON = auto()
    SAVING = auto()
    SAVE_DETAIL = auto()
    SAVED = auto()
    SAVE_FAILED = auto()
    PLAYER_COUNT = auto()
    UNKNOWN_COMMAND = auto()
    ALLOWLIST = auto()
    TURNED_AWAY = auto()
    DAMAGE = auto()
    WRITE_FAILED = auto()
    TPS = auto()
    TICK_TARGET = auto()
    TICK_TIME = auto()
    TICK_DETAIL = auto()


class Origin(Enum):
    """Who may have written a line, for a rule to fit it."""

    SERVER = auto()  # the server's own logger
    ANNOUNCEMENT = auto()  # or a broadcast or a reply, which from 26.3 begins with `System chat: `
    ANY = auto()  # or a plugin's logger, or Java, whose lines have no prefix


class Outcome(Enum):
    SURVIVES = auto()
    ENDS = auto()  # and another try may succeed
    BLOCKS = auto()  # it ends, and would end again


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
    """A line is an event if its rule has a `kind`, and a problem if it has a `text`."""

    pattern: re.Pattern[str]
    origin: Origin
    kind: LineKind | None = None
    text: str = ""  # the cause and the fix
    outcome: Outcome = Outcome.SURVIVES
    remedy: Remedy | None = None
    subject: str = ""  # a later problem with the same subject says more, and replaces this one


def _event(kind: LineKind, pattern: str, origin: Origin = Origin.ANNOUNCEMENT) -> Rule:
    return Rule(re.compile(rf"(?:{pattern})\Z"), origin, kind)


def _damage(
    pattern: str, text: str = "", outcome: Outcome = Outcome.SURVIVES, remedy: Remedy | None = None, subject: str = ""
) -> Rule:
    return Rule(
        re.compile(f"(?P<text>(?:{pattern}).*)"), Origin.SERVER, LineKind.DAMAGE, text, outcome, remedy, subject
    )


def _problem(outcome: Outcome, pattern: str, text: str, remedy: Remedy | None = None, subject: str = "") -> Rule:
    return Rule(re.compile(f"{_THROWN}(?:{pattern})"), Origin.ANY, None, text, outcome, remedy, subject)


_survived = partial(_problem, Outcome.SURVIVES)
_ends = partial(_problem, Outcome.ENDS)
_blocks = partial(_problem, Outcome.BLOCKS)


def _plugin(pattern: str, text: str, remedy: Remedy = Remedy.DISABLE_PLUGIN) -> Rule:
    """For the exception that follows `Could not load 'plugins/x.jar'`."""
    return _survived(rf"^org\.bukkit\.plugin\.{pattern}", "The plugin {jar} " + text, remedy, "{jar}")


def _mod(pattern: str, text: str) -> Rule:
    return _blocks(pattern, text, Remedy.DISABLE_MOD, "{mod}")


_THROWN = r'(?:Exception in thread "[^"]*" |Caused by: |Terminating due to )?(?:[\w.$]+(?:Exception|Error|Crash): )*'
_NAME = rf"(?P<player>{PLAYER_NAME})"
_NUMBER = r"(?P<text>\d{1,6}(?:[.,]\d+)?)"
_JAR = r"(?:[^']*/)?(?P<jar>[^'/]+)'"
_FABRIC_MOD = r"- Mod '(?P<name>.+?)' \((?P<mod>[\w-]+)\)(?: \S+)? "
_RESTORE = "Restore a backup on the Backups tab."

_EVENTS = (
    _event(LineKind.CHAT, rf"(?:\[Not Secure\] )?(?:<|\* ){_NAME}>? (?P<text>.*)", Origin.SERVER),
    _event(LineKind.VERSION, r"Starting minecraft server version (?P<text>[\w.+ -]{1,40})", Origin.SERVER),
    _event(LineKind.READY, r'Done \([\d.,]+n?s\)! For help, type "help"(?: or "\?")?', Origin.SERVER),
    _event(
        LineKind.PROGRESS, r"(?P<text>Preparing spawn area: \d+%|\d+% completed \(\d+ / \d+ chunks\)\.*)", Origin.SERVER
    ),
    _event(LineKind.JOINED, rf"{_NAME} ?\[[^<>]{{1,100}}\] logged in with entity id \d+ at \(.*\)", Origin.SERVER),
    _event(LineKind.JOINED, rf"{_NAME}(?: \(formerly known as \w+\))? joined the game\.?"),
    # Disconnecting Steve (/127.0.0.1:9864): You are not white-listed on this server!
    _event(
        LineKind.TURNED_AWAY,
        rf"(?:Disconnecting )?(?:com\.mojang\.\S*?name=)?{_NAME}(?:,\S*)? \(\S+\)(?: lost connection)?: "
        r"You are not white-?listed.*",
        Origin.SERVER,
    ),
    _event(LineKind.LEFT, rf"{_NAME} lost connection: .*", Origin.SERVER),
    _event(LineKind.LEFT, rf"{_NAME} left the game\.?"),
    # The words that follow the name in each `death.*` text of the game's language file.
    _event(
        LineKind.DIED,
        rf"(?P<text>{_NAME} (?:was (?:\w+ed|blown|burnt|frozen|shot|slain|struck|stung)|fell|died|drowned|blew up"
        r"|burned to|didn't want to live|discovered (?:the )?floor|experienced kinetic|froze to|hit the ground"
        r"|left the confines|starved to|suffocated in|tried to swim|walked into|went (?:off|up)|withered away)\b.*)",
    ),
    _event(
        LineKind.SAVING_OFF,
        r"Automatic saving is now disabled|Saving is already turned off\.?|Turned off world auto-saving",
    ),
    _event(
        LineKind.SAVING_ON,
        r"Automatic saving is now enabled|Saving is already turned on\.?|Turned on world auto-saving",
    ),
    _event(LineKind.SAVING, r"Saving the game \(this may take a moment!\)|Saving\.\.\."),
    _event(
        LineKind.SAVE_DETAIL,
        r"ThreadedAnvilChunkStorage(?: \(.*\))?: All \w+ are saved|Saving chunks for level '.*",
        Origin.SERVER,
    ),
    _event(LineKind.SAVED, r"Saved the (?:game|world)"),
    _event(LineKind.SAVE_FAILED, r"(?P<text>Unable to save the game.*|Saving failed: .*)"),
    _event(
        LineKind.WRITE_FAILED,
        r"(?P<text>(?:Cannot save the world|Serialization task for chunk data failed|Exception when flushing regions"
        r"|Failed to (?:save|store|write|flush|serialize) (?:chunk|level|poi|(?:player|entity) data)\b).*)",
        Origin.SERVER,
    ),
    _event(LineKind.PLAYER_COUNT, r"There are \d+(?:/\d+| (?:out )?of .{1,30}) players online.*"),
    _event(LineKind.UNKNOWN_COMMAND, r"Unknown (?:or incomplete )?command.*"),
    # Paper's `tps`. The decimal mark follows the locale.
    _event(LineKind.TPS, rf"TPS from last [\w, ]+: \*?{_NUMBER}(?:, .*)?"),
    # Vanilla's `tick query`. The time continues the target's message, so it has no prefix of its own.
    _event(LineKind.TICK_TARGET, rf"Target tick rate: {_NUMBER} per second\."),
    _event(LineKind.TICK_TIME, rf"Average time per tick: {_NUMBER} ?ms.*", Origin.ANY),
    # The last is the second line of a server's complaint at a command that it lacks.
    _event(
        LineKind.TICK_DETAIL,
        r"The game is (?:running|frozen|sprinting).*|Percentiles: P50.*|(?:tick query|tps)<--\[HERE\]",
    ),
    # In the game: [Steve: Whitelist is now turned on]. What `say` prints has its bracket straight after the name.
    _event(
        LineKind.ALLOWLIST,
        rf"(?:\[{PLAYER_NAME}: )?(?:Whitelist is (?:now|already) turned|Turned) (?P<text>on|off)(?: the whitelist)?\]?",
    ),
)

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
    _blocks(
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
    _blocks(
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
    _blocks(
        r"(?:Mod|The mod) (?P<name>\S+) (?:\(.+\) )?requires (?:mods )?(?P<needs>\[.+\]|\S+ \S+ or above)",
        "The mod {name} needs {needs}, which is missing.",
    ),
    _blocks(
        r"(?:Mod File|The mod) (?P<name>\w\S*) (?:needs language provider|does not wish to run in)",
        "The mod {name} is made for another version of Minecraft or Forge. Install a build for this one.",
    ),
    _blocks(
        r"(?:Failed to create mod instance\. ModID:|Caught exception from) (?P<name>[^,]+)",
        "The mod {name} crashed while it started. Install a build for this version.",
    ),
    _blocks(
        "Incompatible mod(?:s found| set)!|Mod resolution (?:failed|encountered an incompatible mod set)",
        "The mods do not fit each other or this version. The log names them; change the mods folder.",
    ),
)

_WORLD = (
    # java.lang.IllegalStateException: Failed to parse minecraft:the_end from pack file/far-end.zip
    _survived(r"Failed to parse \S+ from pack file/(?P<pack>.+)", ""),
    _blocks(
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
    _blocks(
        "Server attempted to load chunk saved with newer version|ChunkNibbleArrays should be 2048 bytes"
        "|This world was created by an incompatible version",
        "The world was saved by a newer version of Minecraft. Choose that one on the Options tab, or restore a backup.",
        Remedy.RESTORE,
    ),
    # Failed to load world data from ./world/level.dat and ./world/level.dat_old. World files may be corrupted. …
    _damage(
        r"Failed to load world data(?: from .*level\.dat_old|\. World files may be corrupted)"
        r"|World files may be corrupted\. Shutting down",
        f"The server cannot read its world, since level.dat and its old copy are both damaged. {_RESTORE}",
        Outcome.BLOCKS,
        Remedy.RESTORE,
        "level.dat",
    ),
    # The sandbox: Failed to load world data from world/level.dat: it is damaged (unexpected end of file). Restore …
    _damage(
        r"Failed to load world data from \S+: it is (?P<how>missing|damaged)",
        f"The server cannot read its world, since level.dat is {{how}}. {_RESTORE}",
        Outcome.BLOCKS,
        Remedy.RESTORE,
    ),
    _damage(
        r"Failed to load world data from \S+: (?P<why>(?:it has format|the sandbox did not) .*)",
        "The server cannot read its world, since {why}",
        Outcome.BLOCKS,
    ),
    _damage(
        "Attempting to use fallback",
        "The world's level.dat was damaged, so the server used its old copy. Check the time of day and the spawn.",
        subject="level.dat",
    ),
    # These have no text, since the backups tell of them, and offer what they hold.
    _damage("Failed to load world data from"),
    # Failed to decompress chunk data for task: Task for world: 'world_the_end' at (-135,4) type: CHUNK_DATA, hash: 9
    # Failed to parse chunk data for task: GenericDataLoadTask{class: a.B, world: world, chunk: (14,-19), hashcode: …
    _damage(
        r"(?:Couldn't|Failed to) (?:load|read|(?:run )?parse|decompress|deserialize|run converters for) "
        r"(?:(?:aikar )?oversized|chunk|poi|entity (?:data for task|chunk))\b"
        r"|Deserialized chunk for task: .* produced null|Unhandled (?:entity data|poi) load exception"
        r"|Error reading chunk .* data from disk|Chunk file at .* is (?:in the wrong location|missing level data)"
    ),
    _damage(
        r"Chunk \S+(?: -?\d+\])? (?:in .* is damaged|(?:header|stream) is truncated|is allocated, but stream is missing"
        r"|has invalid chunk stream version)|Declared size \S+ of chunk|External chunk path .* is not file"
        r"|Region file .* has (?:(?:an )?invalid sector|truncated header)|Corrupt regionfile header detected"
        r"|Detected invalid header for regionfile|Overlapping allocation by local chunk"
        r"|Data for local chunk \S+ could not be recovered|Attempting to read chunk data at .* but got chunk data for"
    ),
    _survived(
        r"World (?P<name>\S+) is a duplicate of another world",
        "The world {name} is a copy of another, so it was not loaded. Delete uid.dat in its folder.",
    ),
    _survived(
        r"The world '(?P<name>.+)' could NOT be loaded because it contains errors",
        f"The world {{name}} is damaged, so it was not loaded. {_RESTORE}",
    ),
    _blocks(
        r"\*{4} DETECTED OLD PLAYER DIRECTORY",
        "The world has a players folder from before Minecraft 1.7.6, which the server cannot convert. Move it away.",
        Remedy.SET_ASIDE_PLAYERS,
    ),
)

_SETTINGS = (
    # The sandbox: max-players in server.properties is "ten". Set it to a whole number from 0 to 20.
    _blocks(r'(?P<key>[\w-]+) in server\.properties (?P<fault>is ".*"\. Set it to .+)', "The property {key} {fault}"),
    _blocks(
        "Code of Conduct folder does not exist",
        "enable-code-of-conduct is on, and the server has no codeofconduct folder. Add it, or turn the property off.",
        Remedy.NO_CODE_OF_CONDUCT,
    ),
    _blocks(
        r"Malformed \\uxxxx encoding",
        r"server.properties has a broken \u escape, probably in motd. Correct it, or write a backslash as \\.",
    ),
    _survived(
        "Failed to request yggdrasil public key|Couldn't verify username because servers are unavailable",
        "The server cannot reach Mojang's authentication servers, so it cannot check players' accounts. "
        "Check the network, or wait.",
    ),
)

_MACHINE = (
    _blocks(
        "You need to agree to the EULA",
        f"The server wants its EULA accepted. Read {EULA_URL} and set MINECRAFT_EULA=1.",
    ),
    # Not after "Caused by", which is how a server that runs on reports a plugin that is too new.
    _blocks(
        r'(?:^|(?<=" ))java\.lang\.UnsupportedClassVersionError: '
        r".*?(?:class file|major\.minor) version (?P<class_file>\d{2,3})\.",
        "The server needs Java {java}, and got an older one. Use Java {java}.",
        Remedy.USE_JAVA,
    ),
    _blocks(
        r"Unsupported Java detected .*Only up to Java (?P<java>\d{1,2})\b",
        "This Java is too new for the server. Use Java {java}.",
        Remedy.USE_JAVA,
    ),
    _blocks(
        "You are using a headless JRE distribution",
        "Paper needs Java's AWT library, which this Java lacks. Set minecraft.java to a full runtime.",
    ),
    _blocks(
        r"Cannot run server in a directory with ! or \+|Paperclip may not run in a directory containing",
        "Paper cannot run from a path that has ! or + in it. Move the data and cache folders.",
    ),
    _blocks(
        "Error: (?:Invalid or corrupt jarfile|Unable to access jarfile|Could not find or load main class)"
        "|no main manifest attribute",
        "Java cannot run the server's jar. Check that minecraft.jar is a whole server jar.",
    ),
    _blocks(
        r"Unrecognized (?:VM )?option:? (?P<option>.+)",
        "Java does not know the option {option}. Remove it from minecraft.java_arguments.",
    ),
    _blocks(
        r"# +SIGILL \(",
        "Java crashed on an instruction that this processor lacks. Set minecraft.java_version to another version.",
    ),
    _ends(r"\*{4} FAILED TO BIND TO PORT", "The server's own port {port} is taken by another program. Stop that one."),
    _ends(
        r"[/.][^<]*session\.lock: already locked",
        "Another server has this world open. Stop that one, and do not delete session.lock.",
    ),
    _ends(
        "Could not reserve enough space for|There is insufficient memory for the Java Runtime",
        "Java cannot get the memory for its heap. Lower minecraft.heap_mb.",
    ),
    _ends(
        r"java\.[\w.]+Exception: .*No space left on device",
        "The disk is full. Free some space, for example by deleting old backups.",
    ),
)

# Of several causes that another try may cure, the first that is listed is told.
_CRASHES = (
    _ends(
        r"java\.lang\.OutOfMemoryError",
        "The server ran out of memory. Raise minecraft.heap_mb, or lower view-distance on the Options tab.",
    ),
    _ends(
        r"# C +\[(?:libasyncProfiler|spark-)",
        "The spark profiler crashed Java, as it does on a Java newer than the server was made for. Let the panel "
        "choose the Java, or set spark.enabled to false in config/paper-global.yml.",
    ),
    _ends(
        "# A fatal error has been detected by the Java Runtime",
        "Java itself crashed. Use the Java version that the server was made for, and remove any plugin with native "
        "code. Its report is the newest hs_err_pid file in the server's folder.",
    ),
    _ends(
        r"A single server tick took|Considering it to be crashed|The server has stopped responding!",
        "The server hung, and its own watchdog ended it.",
    ),
    _ends(r"This crash report has been saved to: (?P<report>.+)", "Its report is {report}"),
    _ends(
        r"(?<=: )Ticking (?P<what>(?:block )?entity)$",
        "The server crashed while ticking one {what} in the world. If it recurs, restore a backup.",
    ),
)

RULES = (*_EVENTS, *_PLUGINS, *_MODS, *_WORLD, *_SETTINGS, *_MACHINE, *_CRASHES)
NOT_FROM_PLUGINS = frozenset((*_SETTINGS, *_MACHINE))  # what no change of plugins can have caused
