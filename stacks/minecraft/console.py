"""Turn a server's console lines into events.

The prefix is stripped first, and every pattern must then match the whole message. What a player types always follows
`<name> `, `* name ` or `[name`, and no pattern but chat's can begin so.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto

PREFIX = (
    r"[> \r]*(?:"
    # [12:00:00] [Server thread/INFO]: , with Forge's [logger] before the colon, or Fabric's (logger) in its place
    r"\[[\w:. -]{8,30}\] \[[^\]]{1,100}/[A-Z]{4,7}\](?:(?: \[[^\]]{1,100}\])?:| \([\w.$ -]{1,100}\))"
    r"|\[\d\d:\d\d:\d\d [A-Z]{4,7}\]:"  # Paper
    r"|(?:\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d \[[A-Z]{4,7}\]"  # before 1.7
    r") "
)
PLAYER_NAME = r"[.*]?[A-Za-z0-9_-]{1,32}"  # Floodgate puts a dot or a star before Bedrock names

_LINE = re.compile(PREFIX + r"(?P<system>System chat: )?(?P<message>.*)")
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NAME = rf"(?:§.)?(?P<player>{PLAYER_NAME})"
_NUMBER = r"(?P<text>\d{1,6}(?:[.,]\d+)?)"
# It continues the message about the target tick rate, so it has no prefix of its own.
_TICK_TIME = re.compile(rf"(?:{PREFIX})?Average time per tick: {_NUMBER} ?ms.*")


class Kind(Enum):
    CHAT = auto()
    VERSION = auto()
    READY = auto()
    PROGRESS = auto()
    JOINED = auto()
    LEFT = auto()
    SAVING_OFF = auto()
    SAVING_ON = auto()
    SAVING = auto()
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


@dataclass(frozen=True)
class Event:
    kind: Kind
    player: str = ""
    text: str = ""


# Lines that the server logs itself. From 26.3 they are the ones without `System chat: `.
_LOGGED = {
    Kind.CHAT: rf"(?:\[Not Secure\] )?(?:<|\* ){_NAME}>? (?P<text>.*)",
    Kind.VERSION: r"Starting minecraft server version (?P<text>[\w.+ -]{1,40})",
    Kind.READY: r'Done \([\d.,]+n?s\)! For help, type "help"(?: or "\?")?',
    Kind.PROGRESS: r"(?P<text>Preparing spawn area: \d+%|\d+% completed \(\d+ / \d+ chunks\)\.*)",
    Kind.JOINED: rf"{_NAME} ?\[[^<>]{{1,100}}\] logged in with entity id \d+ at \(.*\)",
    # Disconnecting Steve (/127.0.0.1:9864): You are not white-listed on this server!
    Kind.TURNED_AWAY: rf"(?:Disconnecting )?(?:com\.mojang\.\S*?name=)?{_NAME}(?:,\S*)? \(\S+\)(?: lost connection)?: "
    r"You are not white-?listed.*",
    Kind.LEFT: rf"{_NAME} lost connection: .*",
    Kind.DAMAGE: r"(?P<text>(?:\[ChunkTaskScheduler\] )?(?:"
    r"(?:Couldn't|Failed to) (?:load|read|parse) chunk\b|Failed to load world data from|Attempting to use fallback"
    r"|Chunk file at .* is in the wrong location|Chunk \S+(?: -?\d+\])? (?:in .* is damaged|header is truncated"
    r"|stream is truncated|is allocated, but stream is missing|has invalid chunk stream version)"
    r"|Region file .* has (?:invalid sector|truncated header)|Corrupt regionfile header detected).*)",
    Kind.WRITE_FAILED: r"(?P<text>(?:Cannot save the world|Failed to (?:save|store) (?:chunk|level|player data)\b).*)",
}
# Broadcasts and replies to commands.
_ANNOUNCED = {
    Kind.JOINED: rf"{_NAME}(?: \(formerly known as \w+\))? joined the game\.?",
    Kind.LEFT: rf"{_NAME} left the game\.?",
    Kind.SAVING_OFF: r"Automatic saving is now disabled|Saving is already turned off\.?|Turned off world auto-saving",
    Kind.SAVING_ON: r"Automatic saving is now enabled|Saving is already turned on\.?|Turned on world auto-saving",
    Kind.SAVING: r"Saving the game \(this may take a moment!\)|Saving\.\.\.",
    Kind.SAVED: r"Saved the (?:game|world)",
    Kind.SAVE_FAILED: r"(?P<text>Unable to save the game.*|Saving failed: .*)",
    Kind.PLAYER_COUNT: r"There are \d+(?:/\d+| (?:out )?of .{1,30}) players online.*",
    Kind.UNKNOWN_COMMAND: r"Unknown (?:or incomplete )?command.*",
    # Paper's `tps`. The decimal mark follows the locale.
    Kind.TPS: rf"(?:§.)?TPS from last [\w, ]+: (?:§.)?\*?{_NUMBER}(?:§.)?(?:, .*)?",
    # Vanilla's `tick query`. The last is also the second line of its complaint at that command, if it lacks it.
    Kind.TICK_TARGET: rf"Target tick rate: {_NUMBER} per second\.",
    Kind.TICK_DETAIL: r"The game is (?:running|frozen|sprinting).*|Percentiles: P50.*|(?:tick query|tps)<--\[HERE\]",
    # In the game: [Steve: Whitelist is now turned on]. What `say` prints has its bracket straight after the name.
    Kind.ALLOWLIST: rf"(?:\[{PLAYER_NAME}: )?(?:Whitelist is (?:now|already) turned|Turned) (?P<text>on|off)"
    r"(?: the whitelist)?\]?",
}
_SYSTEM_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _ANNOUNCED.items()]
_ALL_PATTERNS = [(kind, re.compile(pattern)) for kind, pattern in _LOGGED.items()] + _SYSTEM_PATTERNS


def parse(line: str) -> Event | None:
    line = _COLOURS.sub("", line).rstrip("\r\n")
    if found := _TICK_TIME.fullmatch(line):
        return Event(Kind.TICK_TIME, text=found["text"])
    prefixed = _LINE.fullmatch(line)
    if not prefixed:
        return None
    for kind, pattern in _SYSTEM_PATTERNS if prefixed["system"] else _ALL_PATTERNS:
        if found := pattern.fullmatch(prefixed["message"]):
            return Event(kind, **found.groupdict(""))
    return None


def kind_of(line: str) -> Kind | None:
    event = parse(line)
    return event.kind if event else None
