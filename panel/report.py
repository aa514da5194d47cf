"""What has happened in a span of time, gathered from the history. The page, the route and the daily alert show it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from common.units import DAY, duration
from supervisor.events import Kind, key_of
from supervisor.history.queries import Queries
from supervisor.incidents import Incident

MOST_COUNTED = 10_000  # of each kind of event
MOST_LISTED = 200
MOST_LINES = 5  # of each kind
LONGEST_VISIT_SECONDS = 7 * DAY


@dataclass(frozen=True)
class Happening:
    id: int  # of its event
    time: float
    who: str
    text: str


@dataclass(frozen=True)
class Outage:
    id: int  # of its incident
    component: str
    kind: str
    started: float
    ended: float | None
    count: int
    cause: str


@dataclass
class Player:
    name: str
    id: int  # of the event of their last join
    visits: int = 0
    seconds: float = 0


@dataclass(frozen=True)
class Spent:
    tokens: int
    cost: float  # in dollars, on the routes that have a price


@dataclass(frozen=True)
class World:
    safe: bool
    text: str


@dataclass(frozen=True)
class Line:
    kind: Literal["outage", "players", "bot", "death", "brain", "world"]
    text: str
    time: float | None = None
    link: str | None = None  # to its record, relative to the page


@dataclass(frozen=True)
class Report:
    """The lists are newest first, and may be cut short of their `counts`."""

    since: float
    until: float
    counts: dict[str, int]
    outages: list[Outage]
    players: list[Player]
    goals: list[Happening]
    milestones: list[Happening]
    deaths: list[Happening]
    spent: Spent
    spent_by: dict[str, Spent]
    world: World | None
    lines: list[Line]  # all of it in words


def gather(history: Queries, since: float, until: float, world: World | None) -> Report:
    def happened(kind: Kind, start: float = since) -> list[Happening]:
        events = history.events(kind=kind, since=start, before=key_of(until), limit=MOST_COUNTED)
        return [Happening(each.id, each.time, each.actor or each.component, each.text) for each in events]

    incidents = history.incidents(since=since, before=key_of(until), limit=MOST_COUNTED, stacks=False)
    outages = [
        Outage(one.id, one.component, one.kind, one.started, one.ended, one.count, one.cause) for one in incidents
    ]
    earlier = since - LONGEST_VISIT_SECONDS
    players = _players(happened("join", earlier), happened("leave", earlier), history.gaps(), since, until)
    goals, milestones, deaths = happened("goal"), happened("milestone"), happened("death")
    spent_by = {name: Spent(tokens, round(cost, 8)) for name, (tokens, cost) in history.spending(since, until).items()}
    spent = Spent(sum(one.tokens for one in spent_by.values()), round(sum(one.cost for one in spent_by.values()), 8))
    lines = [
        *_at_most([_outage_line(one) for one in outages], "earlier outages"),
        *_at_most([_player_line(one) for one in players], "more players"),
        *_bot_lines(goals, milestones),
        *_at_most([_death_line(one) for one in deaths], "earlier deaths"),
        *([Line("brain", f"The brain used {_amount(spent)}{_shares(spent_by)}.")] if spent.tokens else []),
        *([Line("world", f"World: {world.text}.")] if world else []),
    ]
    return Report(
        since,
        until,
        {"outages": len(outages), "goals": len(goals), "milestones": len(milestones), "deaths": len(deaths)},
        outages[:MOST_LISTED],
        players[:MOST_LISTED],
        goals[:MOST_LISTED],
        milestones[:MOST_LISTED],
        deaths[:MOST_LISTED],
        spent,
        spent_by,
        world,
        lines,
    )


def _players(
    joins: Sequence[Happening], leaves: Sequence[Happening], gaps: Sequence[Incident], since: float, until: float
) -> list[Player]:
    """Longest first. A visit ends at the player's next event, or where the panel went down and so saw no leave."""
    players: dict[str, Player] = {}
    ends: dict[str, float] = {}
    join_ids = {join.id for join in joins}
    for event in sorted([*joins, *leaves], key=lambda event: -event.id):
        if event.id in join_ids:
            gone = (max(gap.started, event.time) for gap in gaps if gap.ended and gap.ended > event.time)
            end = min(ends.get(event.who, until), next(gone, until))
            if end >= since:
                player = players.setdefault(event.who, Player(event.who, event.id))
                player.visits += 1
                player.seconds = round(player.seconds + end - max(event.time, since), 3)
        ends[event.who] = event.time
    return sorted(players.values(), key=lambda player: -player.seconds)


def _outage_line(outage: Outage) -> Line:
    length = "and is not back" if outage.ended is None else f"for {duration(max(1, outage.ended - outage.started))}"
    times = f", failing {outage.count} times" if outage.count > 1 else ""
    text = f"{outage.component} was down {length}{times}. {outage.cause}"
    if outage.kind == "gap":
        text = f"Everything was down {length}. {outage.cause}"
    return Line("outage", text, outage.started, f"#incident={outage.id}")


def _player_line(player: Player) -> Line:
    visits = f", in {player.visits} visits" if player.visits > 1 else ""
    return Line("players", f"{player.name} played for {duration(player.seconds)}{visits}.", link=f"#event={player.id}")


def _bot_lines(goals: Sequence[Happening], milestones: Sequence[Happening]) -> Iterable[Line]:
    """Each bot's goals come before its milestones."""
    by_bot: defaultdict[str, list[Line]] = defaultdict(list)
    for one in (*goals, *milestones):
        by_bot[one.who].append(Line("bot", f"{one.who}: {one.text}", one.time, f"#event={one.id}"))
    return [line for bot in sorted(by_bot) for line in _at_most(by_bot[bot], f"more of what {bot} achieved")]


def _death_line(death: Happening) -> Line:
    text = death.text if death.text.startswith(f"{death.who} ") else f"{death.who}: {death.text}"
    return Line("death", text, death.time, f"#event={death.id}")


def _at_most(lines: list[Line], rest: str) -> list[Line]:
    if len(lines) <= MOST_LINES:
        return lines
    shown = MOST_LINES - 1
    return [*lines[:shown], Line(lines[shown].kind, f"And {len(lines) - shown} {rest}.", link=lines[shown].link)]


def _amount(spent: Spent) -> str:
    money = f" (${spent.cost:,.2f})" if spent.cost >= 0.005 else " (under a cent)" if spent.cost else ""
    return f"{spent.tokens:,} tokens{money}"


def _shares(spent_by: dict[str, Spent]) -> str:
    if len(spent_by) == 1:
        return f" for {next(iter(spent_by))}"
    return ": " + ", ".join(f"{name} {spent.tokens:,}" for name, spent in list(spent_by.items())[:MOST_LINES])
