"""Acts on the sandbox server of a running panel."""

from tests.support.sandbox import Client
from tests.support.waiting import wait_for

DEFAULT_COMPONENTS = ("minecraft", "relay", "scout")
SKY = 200  # a height that no bot reaches


def command(panel, line, answer, timeout=60):
    """Type a console line, and wait for a new log line that holds `answer`."""
    cursor = panel.get("/minecraft/log", params={"lines": 0}).json()["cursor"]
    panel.post("/minecraft/console", json={"line": line}).raise_for_status()
    query = {"after": cursor, "find": answer}
    wait_for(lambda: panel.get("/minecraft/log", params=query).json()["log"], timeout, f"`{line}` gives `{answer}`")


def spawn_column(panel):
    with Client(panel.game_port, "Witness") as witness:
        x, _, z = witness.position()
    return x, z


def set_block(panel, place, block, timeout=60):
    command(panel, "setblock {} {} {} {}".format(*place, block), "Changed the block", timeout)


def blocks_at(panel, places):
    """As a player who comes through the gate sees them."""
    with Client(panel.game_port, "Inspector") as inspector:
        return [inspector.block(*place) for place in places]


def wait_for_wood(panel, bot="scout"):
    def has_wood():
        return any(item.endswith(("_log", "_planks")) for item in panel.status(bot)["player"]["inventory"])

    wait_for(has_wood, 180, lambda: f"{panel.status(bot)}\n{panel.log(bot)}")
