"""Stands the bot on a platform in the sky, changes blocks around it, and reads the watch page's canvas."""

from tests.support.game import command
from tests.support.waiting import wait_for

STAGE = (0, 120, 0)
MAGENTA = "r > 1.6 * g && b > 1.6 * g && r > 60"
SHARE_OF_PIXELS = """id => {
  const copy = new OffscreenCanvas(100, 100).getContext('2d')
  copy.drawImage(document.getElementById(id), 0, 0, 100, 100)
  const { data } = copy.getImageData(0, 0, 100, 100)
  return data.filter((r, at) => at % 4 === 0 && ((g, b) => CONDITION)(data[at + 1], data[at + 2])).length / 10000
}"""


def put_on_stage(panel):
    x, y, z = STAGE
    panel.wait_for_state("scout", "running", timeout=600)
    panel.post("/scout/console", json={"line": "wait"}).raise_for_status()
    wait_for(lambda: "wait" in str(panel.status("scout")["player"]["task"]), 60, lambda: panel.log("scout", 30))
    command(panel, f"fill {x - 3} {y - 1} {z - 3} {x + 3} {y - 1} {z + 3} stone", "Successfully")
    set_marker(panel, "air")
    command(panel, f"tp scout {x} {y} {z}", "Teleported")
    wait_for(lambda: panel.status("scout")["player"]["position"]["y"] == y, 60, lambda: panel.log("scout", 30))


def set_marker(panel, block):
    """A ring, so that it is in sight wherever the bot looks."""
    x, y, z = STAGE
    for west, north, east, south in ((-2, -2, 2, -2), (-2, 2, 2, 2), (-2, -2, -2, 2), (2, -2, 2, 2)):
        command(panel, f"fill {x + west} {y} {z + north} {x + east} {y + 1} {z + south} {block}", "Successfully")


def pixels(page, canvas, condition):
    """The share of a canvas whose `r`, `g` and `b` meet a condition in JavaScript."""
    return page.evaluate(SHARE_OF_PIXELS.replace("CONDITION", condition), canvas)


def wait_for_marker(page, shown):
    wait_for(lambda: (pixels(page, "view", MAGENTA) > 0.01) == shown, 90, f"the marker's being shown is {shown}")
