"""The page in Chromium, through a real nginx and over a network that fails."""

import copy
import json
import signal

import pytest
from playwright.sync_api import expect

from stacks.minecraft.files import MAX_FILE_BYTES
from tests.panel.services import SERVICES
from tests.support.browser import await_refreshes, card, log_in, open_tab, select_tab
from tests.support.nginx import USUAL_HEADERS, nginx
from tests.support.panel import Panel

pytestmark = pytest.mark.slow
LIKE_CADDY = f"{USUAL_HEADERS} proxy_set_header X-Forwarded-Host $http_host;"


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    config = {"services": SERVICES["services"], "minecraft": {"flavour": "sandbox", "autostart": False}}
    with Panel(tmp_path_factory.mktemp("proxied"), config, env={"PANEL_PASSWORD": "the owner's"}) as panel:
        yield panel


@pytest.mark.parametrize(
    ("directives", "path"),
    [(USUAL_HEADERS, "/"), ("", "/deck/"), (LIKE_CADDY, "/a/deck/")],
    ids=["root", "bare", "deep"],
)
def test_the_page_works_through_nginx(page, panel, directives, path):
    panel.post("/echo/start")
    with nginx(panel, directives, path) as url:
        url = url.replace("127.0.0.1", "deck.localhost")  # so that an address guessed from `Host` is a wrong one
        answers = []
        page.context.on("response", lambda answer: answers.append((answer.url, answer.status)))
        page.goto(url)
        log_in(page, panel)
        page.get_by_role("button", name="Stop echo").click()
        expect(card(page, "echo")).to_have_attribute("data-state", "stopped")

        *_, login = json.loads((panel.data / "state" / "logins.json").read_text())["logins"].values()
        assert login["page"] == f"{url}/"

        select_tab(page, "Logs and probes")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the log of").click()
        assert download.value.failure() is None

        select_tab(page, "Files")
        name = f"through-{len(path)}.txt"
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Upload files here").click()
        chooser.value.set_files({"name": name, "mimeType": "text/plain", "buffer": b"uploaded"})
        expect(page.get_by_text(name).first).to_be_visible()

        links = page.locator("a[href]").evaluate_all("links => links.map((link) => link.href)")
        assert [link for link in links if "localhost" in link and not link.startswith(url)] == []
        with page.context.expect_page() as watch:
            page.get_by_role("link", name="Watch", exact=True).click()
        watch.value.wait_for_load_state()
        page.get_by_role("link", name="Log out").click()
        expect(page.get_by_label("Username")).to_be_visible()
        strays = [one for one in answers if not one[0].startswith((url, "blob:", "data:"))]
        assert [one for one in strays if not one[0].endswith(("/manifest.json", "/favicon.ico"))] == []
        assert (f"{url}/watch/static/main.js", 200) in answers


def test_typing_outlasts_a_lost_network_and_the_page_says_when_the_panel_is_silent(page, panel):
    with nginx(panel) as url:
        proxied = copy.copy(panel)
        proxied.url = url
        open_tab(page, proxied, "Accounts")
        silence, name = page.locator("#deck-silence"), page.locator("#add-token").get_by_label("Name")
        name.fill("half-typed")
        for fail, mend in [
            (lambda: page.context.set_offline(True), lambda: page.context.set_offline(False)),
            (lambda: panel.process.send_signal(signal.SIGSTOP), lambda: panel.process.send_signal(signal.SIGCONT)),
            (panel.kill, panel.start),
        ]:
            fail()
            expect(silence).to_contain_text("The panel has not answered since")
            expect(page.locator(".deck-counts")).to_be_hidden()
            mend()
            expect(silence).to_have_count(0)
            expect(name).to_have_value("half-typed")
        page.get_by_role("button", name="Make the token").click()
        expect(page.locator('[data-account="half-typed"]')).to_be_visible()


def test_a_page_of_another_layout_reloads_before_it_acts(page, panel):
    open_tab(page, panel)
    with page.expect_event("load"):
        page.route(
            "**/gradio_api/run/*",
            lambda route: route.continue_(headers={**route.request.headers, "x-page-layout": "earlier"}),
            times=1,
        )


def test_a_file_past_its_buttons_limit_is_not_sent(page, panel, tmp_path):
    with (large := tmp_path / "large.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    open_tab(page, panel, "Files")
    told, sent = [], []
    page.on("dialog", lambda dialog: (told.append(dialog.message), dialog.accept()))
    page.on("request", lambda request: sent.append(request.url))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Upload files here").click()
    chooser.value.set_files(large)
    await_refreshes(page)
    assert told == ["large.txt is too large. A file here may have 512 MB."]
    assert [url for url in sent if "upload" in url] == []
