"""A Space's owner has no shell: clicks alone set everything up, and all of it is back after a wipe."""

import contextlib
import io
import zipfile
from pathlib import Path

import pytest
import requests
from playwright.sync_api import Error, expect

from storage import versions
from tests.brain.provider import Provider, replying
from tests.brain.served import HELLO
from tests.stacks.minecraft.mirror import Mirror
from tests.support.browser import card, open_tab, select_tab
from tests.support.folders import contents_under
from tests.support.modrinth import Modrinth
from tests.support.node_packages import lend_packages
from tests.support.panel import Panel
from tests.support.waiting import wait_for
from tests.support.wiping import kill_and_wipe

pytestmark = pytest.mark.slow

PLAYABLE = "1.21.4"  # the newest that the stand-in Paper serves
GAME = Path(__file__).with_name("paper_game.js")
KEY, PASSWORD, VERAS_PASSWORD = "sk-typed-into-the-page", "the owner's password", "vera's password"


@pytest.fixture
def provider():
    provider = Provider("keyed")

    async def behave(request):
        has_key = request.headers.get("Authorization") == f"Bearer {KEY}"
        return await (provider.answer if has_key else replying(401))(request)

    provider.behave = behave
    yield provider
    provider.close()


@pytest.fixture
def modrinth():
    with Modrinth(PLAYABLE) as site:
        site.publish("Bank")
        site.publish("Shop", needs=["bank"])
        yield site


@pytest.fixture
def panel(tmp_path, modrinth):
    mirror = Mirror()
    mirror.serve_paper({"26.3": 25, PLAYABLE: 21}, game=GAME)
    mirror.serve_runtime(21)
    packages = lend_packages(tmp_path / "cache")
    # A confined server may read what its command and its variables name.
    server = {"sources": mirror.sources, "java_arguments": [f"-Dgame={GAME}"], "env": {"NODE_PATH": str(packages)}}
    space = {"SPACE_ID": "someone/deck", "SPACE_HOST": "someone-deck.hf.space", "SYSTEM": "spaces"}
    owners = {"PANEL_PASSWORD": PASSWORD, "BACKUP_DIR": tmp_path / "bucket", "PANEL_INSTALLS": 1}
    on_loopback = {"CRAFTDECK_HOST": "127.0.0.1", "MODRINTH_BASE_URL": modrinth.url}
    env = {**space, **owners, **on_loopback, "CRAFTDECK_CACHE": tmp_path / "cache"}
    with Panel(tmp_path, {"minecraft": server}, env=env) as panel:
        yield panel
    mirror.close()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def first_step(page, name, after=""):
    """The tab first shows what it last held, and the step `after` then leaves the list."""
    steps = select_tab(page, "Overview").get_by_role("region", name="First steps")
    expect(steps.get_by_role("heading")).to_contain_text(after)
    steps.get_by_role("button", name=name).click()


def choose_paper_with_a_plugin(page, panel):
    expect(page.get_by_text("/bucket, which would be lost")).to_be_visible()
    first_step(page, "Choose a server")
    press(page, "Paper")
    page.get_by_label("Version", exact=True).select_option(PLAYABLE)
    page.get_by_label("I accept").check()
    page.get_by_label("Go on without a store").check()
    press(page, "Use this server")
    sandbox = panel.wait_for_state("minecraft", "running")["pid"]
    press(page, "Apply")
    # The bot may have played on the sandbox before, so neither the console's text nor the players alone would tell.
    panel.wait_for_state("minecraft", "running", other_than_pid=sandbox)
    wait_for(lambda: panel.status("minecraft")["players"], 300, panel.output)

    select_tab(page, "Plugins").get_by_label("Find on Modrinth").fill("shop")
    page.get_by_label("Find on Modrinth").press("Enter")
    page.locator("#plugins-found").get_by_role("button", name="Install").click()
    press(page, "Restart now")
    # Until then the header grows and shrinks, which can move a button from under a click.
    expect(page.get_by_role("button", name="Restart now")).to_have_count(0)
    expect(page.locator(".deck-summary")).to_contain_text("3 running", timeout=120_000)


def choose_a_brain(page, provider):
    first_step(page, "Set up a brain", after="a real server")
    page.get_by_label("Address", exact=True).fill(provider.url)
    page.get_by_label("API key", exact=True).fill(KEY)
    press(page, "List its models")
    expect(page.locator(".brain-trial")).to_contain_text("Pick one")
    page.get_by_label("Chat model", exact=True).click()
    page.get_by_role("option", name="keyed-large").click()
    press(page, "Use it as the brain")
    expect(page.locator("[data-route=remote]")).to_contain_text("keyed-large")


def add_a_bot_and_a_viewer(page):
    first_step(page, "Direct a bot", after="a brain")
    page.get_by_role("button", name="Add a bot").click()
    page.get_by_label("Name", exact=True).locator("visible=true").fill("miner")
    page.get_by_label("First goal").fill("2 dirt")
    press(page, "Add bot")
    expect(page.locator(".bot-roster")).to_contain_text("miner")

    form = select_tab(page, "Accounts").locator("#add-user")
    form.get_by_label("Name").fill("vera")
    form.get_by_label("Password").fill(VERAS_PASSWORD)
    press(page, "Add the account")
    expect(page.locator('[data-account="vera"]')).to_contain_text("Viewer")


def assert_all_is_in_place(panel):
    def plugins():
        return sorted(jar.name for jar in panel.data.glob("servers/paper/plugins/*.jar"))

    wait_for(lambda: plugins() == ["Bank-1.0.jar", "Shop-1.0.jar"], 180, lambda: panel.log("minecraft"))
    wait_for(lambda: sorted(panel.status("minecraft").get("players", ())) == ["miner", "scout"], 300, panel.output)
    server = panel.status("minecraft")
    assert (server["flavour"], server["version"]) == ("paper", PLAYABLE)
    assert "I am keyed" in panel.post("/v1/chat/completions", json={"messages": HELLO}).text
    vera = requests.Session()
    assert vera.post(f"{panel.url}/login", {"username": "vera", "password": VERAS_PASSWORD}).ok
    assert (vera.get(f"{panel.url}/status").ok, vera.post(f"{panel.url}/miner/stop").status_code) == (True, 403)


def unpacked(data):
    """The bytes, and those of each member if they are a zip file."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return data
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return data + b"".join(unpacked(archive.read(name)) for name in archive.namelist())


def all_in(folder):
    return b"".join(map(unpacked, contents_under(folder).values()))


def test_clicks_alone_set_up_a_space_and_all_is_back_after_a_wipe(panel, page, provider, modrinth):
    bucket, answers = panel.folder / "bucket", []
    page.on("dialog", lambda dialog: dialog.accept())

    def overhear(request):
        with contextlib.suppress(Error):  # the page has been closed
            answers.append(request.response().text() if "/gradio_api/" in request.url else "")

    page.on("requestfinished", overhear)
    open_tab(page, panel)
    choose_paper_with_a_plugin(page, panel)
    choose_a_brain(page, provider)
    add_a_bot_and_a_viewer(page)
    assert_all_is_in_place(panel)
    expect(select_tab(page, "Overview").locator(".deck-steps")).to_contain_text("a real server, a brain, a bot")
    wait_for(lambda: b"vera" in all_in(bucket / versions.FOLDER))

    kill_and_wipe(panel)
    modrinth.down = True
    panel.start()
    assert_all_is_in_place(panel)
    expect(card(page, "miner")).to_have_attribute("data-state", "running")  # with no reload, and no new login

    job = f"/backups/jobs/{panel.post('/backups').json()['job']}"
    backup = wait_for(lambda: panel.get(job).json().get("backup"))["id"]
    paths = ["/", "/config", "/status", "/routes", "/events", "/metrics", "/history/support.zip", "/miner/log.txt"]
    downloads = [panel.get(path) for path in (*paths, f"/backups/{backup}/download")]
    assert [answer.url for answer in downloads if not answer.ok] == []
    page.close()
    panel.stop()
    seen = {answer.url: unpacked(answer.content) for answer in downloads}
    seen |= {"the store": all_in(bucket), "the disk": all_in(panel.data), "the output": panel.output().encode()}
    seen["the page"] = "".join(answers).encode()
    assert b"keyed-large" in seen["the page"]
    for secret in (KEY, PASSWORD, VERAS_PASSWORD):
        assert [place for place, data in seen.items() if secret.encode() in data] == [], secret
