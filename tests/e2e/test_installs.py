"""Plugins, files and programs from the page and the routes, on one panel with a password."""

import http.client
import sys

import pytest
from playwright.sync_api import expect

from tests.stacks.minecraft.conftest import QUICK_JAVA
from tests.stacks.minecraft.mirror import NEWEST, Mirror
from tests.stacks.minecraft.rig import write, write_zip
from tests.support.browser import open_tab, select_tab
from tests.support.modrinth import Modrinth, jar_of
from tests.support.panel import Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    folder, mirror = tmp_path_factory.mktemp("installs"), Mirror()
    mirror.serve_releases()
    server = {"flavour": "paper", "version": NEWEST, "eula": True, "sources": mirror.sources, **QUICK_JAVA}
    # A component with this name keeps its routes beside /server/files.
    services = {"server": {"command": ["sleep", "600"]}}
    with Modrinth(NEWEST) as site:
        site.publish("Bank")
        site.publish("Shop", needs=["bank"])
        env = {"PANEL_PASSWORD": "a password", "PANEL_INSTALLS": 1, "MINECRAFT_SERVER_ONLY": 1}
        env |= {"MODRINTH_BASE_URL": site.url, "CRAFTDECK_CACHE": folder / "cache"}
        with Panel(folder, {"minecraft": server, "bots": {}, "relays": {}, "services": services}, env=env) as panel:
            panel.wait_for_state("minecraft", "running")
            panel.server = panel.data / "servers" / "paper"
            yield panel
    mirror.close()


def test_the_routes_of_files(panel):
    content, path = bytes(range(256)) * 40_000, "/server/files/plugins/Café shop/%231.dat"
    assert panel.request("PUT", path, data=iter([content[:5], content[5:]])).status_code == 204
    assert (panel.server / "plugins" / "Café shop" / "#1.dat").read_bytes() == content
    answer = panel.get(path)
    assert answer.content == content and answer.headers["content-disposition"].startswith("attachment")
    [entry] = panel.get("/server/files/plugins/Café shop/").json()["entries"]
    assert (entry["name"], entry["type"], entry["size"]) == ("#1.dat", "file", len(content))
    assert "eula.txt" in panel.get("/server/files").text and panel.status("server")["state"] == "running"
    assert panel.request("DELETE", "/server/files/plugins/Café shop").status_code == 204
    assert panel.get(path).status_code == 404
    assert panel.request("PUT", "/server/files/world/level.dat", data=b"x").status_code == 409

    for method in ("GET", "PUT", "DELETE"):
        assert panel.request(method, "/server/files/eula.txt", headers={}).status_code == 401
        for way_out in ("../../../craftdeck.yaml", "%2e%2e/%2e%2e/..%2fcraftdeck.yaml"):
            connection = http.client.HTTPConnection("127.0.0.1", panel.port)  # requests would tidy the path
            connection.request(method, f"/server/files/{way_out}", headers={"Authorization": "Bearer a password"})
            assert connection.getresponse().status == 400
            connection.close()


def row(page, name):
    return page.locator(f'[data-name="{name}"]:not(button):visible')


def choose_file(page, button, path):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path)


def test_clicks_install_a_plugin_edit_its_settings_and_install_a_program(panel, page, tmp_path):
    page.on("dialog", lambda dialog: dialog.accept())
    open_tab(page, panel, "Plugins")
    page.get_by_label("Find on Modrinth").fill("sho")
    page.get_by_label("Find on Modrinth").press("Enter")
    expect(page.locator("#plugins-found")).to_contain_text("<b>Does</b> things.")
    page.locator("#plugins-found").get_by_role("button", name="Install").click()
    expect(row(page, "Bank")).to_contain_text("at the next start")
    write(tmp_path, {"Mine.jar": jar_of("Mine"), "notes.txt": "first"})
    choose_file(page, "Upload a jar", tmp_path / "Mine.jar")
    expect(row(page, "Mine")).to_contain_text("Uploaded.")
    page.get_by_role("button", name="Restart now").click()
    expect(row(page, "Bank")).not_to_contain_text("at the next start")
    wait_for(lambda: len(list(panel.server.glob("plugins/*.jar"))) == 3)

    select_tab(page, "Files")
    page.get_by_role("button", name="plugins/").click()
    expect(row(page, "Shop-1.0.jar")).to_be_visible()
    choose_file(page, "Upload files here", tmp_path / "notes.txt")
    page.get_by_role("button", name="notes.txt").click()
    expect(page.locator("#files-editor textarea")).to_have_value("first")
    page.locator("#files-editor textarea").fill("second")
    page.get_by_role("button", name="Save", exact=True).click()
    with page.expect_download() as download:
        row(page, "notes.txt").get_by_role("link", name="Download").click()
    assert download.value.path().read_text() == "second"
    row(page, "notes.txt").get_by_role("button", name="Delete").click()
    expect(row(page, "notes.txt")).to_have_count(0)

    select_tab(page, "Programs")
    page.get_by_label("Another program").check()
    page.get_by_placeholder("map", exact=True).fill("map")
    page.get_by_label("Start command").fill(f"{sys.executable} -S main.py")
    archive = write_zip(tmp_path / "map.zip", {"main.py": "import signal; signal.pause()"})
    page.locator("#programs-archive input[type=file]").set_input_files(archive)
    expect(page.locator("#programs-archive")).to_contain_text("map")
    page.get_by_label("Setup command").fill("echo No compiler; exit 3")
    page.get_by_role("button", name="Install", exact=True).click()
    expect(row(page, "map").locator(".deck-log")).to_contain_text("No compiler")
    page.get_by_label("Setup command").fill("true")
    page.get_by_role("button", name="Install", exact=True).click()
    panel.wait_for_state("map", "running")
