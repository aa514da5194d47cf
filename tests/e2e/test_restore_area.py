"""On a phone, a hut that was dug away comes back by taps alone."""

import pytest
from playwright.sync_api import expect

from tests.compatibility.test_released_data import finish
from tests.support.browser import open_tab
from tests.support.game import SKY, blocks_at, command, set_block
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def phone(browser):
    with browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def test_a_hut_comes_back_by_taps_and_a_later_building_stays(start_panel, phone):
    panel = start_panel({"bots": {"scout": {"goal": "wait"}}}, env={"MINECRAFT_SEED": 1})
    panel.wait_for_state("scout", "running", timeout=300)
    position = wait_for(lambda: panel.status("scout")["player"]["position"])
    x, z = round(position["x"]), round(position["z"])
    hut = [(x + dx, SKY, z + dz) for dx in (-2, 2) for dz in (-2, 2)]
    later = (x + 70, SKY, z)
    fill = "fill {} {} {} {} {} {}".format(*hut[0], *hut[-1])  # at once, or a checkpoint could catch half a hut
    command(panel, f"{fill} oak_planks", "Successfully")
    backup = finish(panel, panel.post("/backups"))["backup"]["id"]
    command(panel, f"{fill} air", "Successfully")
    set_block(panel, later, "gold_block")

    open_tab(phone, panel, "Backups").on("dialog", lambda dialog: dialog.accept())
    phone.get_by_role("button", name="An area").tap()
    canvas = phone.frame_locator("#part-map").locator("canvas:visible")
    expect(phone.frame_locator("#part-map").locator("body")).to_contain_text("scout")
    box = canvas.bounding_box()
    for offset in (-40, 40):
        canvas.tap(position={"x": box["width"] / 2 + offset, "y": box["height"] / 2 + offset})
    phone.get_by_role("button", name="Find what changed").tap()
    moments = phone.locator("#backup-moments")
    moments.get_by_role("button", name="Show on the map").first.tap()
    moments.get_by_role("button", name="Restore this").first.tap()
    expect(moments.get_by_role("button", name="Undo")).to_be_visible()
    panel.wait_for_state("scout", "running")
    assert blocks_at(panel, [*hut, later]) == [*["oak_planks"] * 4, "gold_block"]

    for query in ("aera=0,0,1,1", "area=", "area=1,2,3", "dimension=nether", "player=@a", "area=0,0,1,1&whole=1"):
        assert panel.post(f"/backups/{backup}/restore?{query}").status_code == 400, query
    finish(panel, panel.post(f"/backups/{backup}/restore?player=scout"))
    job = panel.post("/api/backups/find_moments", json={"around": "scout"}).json()["job"]
    found = wait_for(lambda: (job_now := panel.get(f"/api/jobs/{job}").json())["state"] != "running" and job_now)
    assert found["result"]["corners"][0] < x < found["result"]["corners"][2]
