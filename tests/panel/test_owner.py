"""What the owner sets up from the page, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.panel.services import SERVICES
from tests.support.browser import await_refreshes, card, open_tab, select_tab
from tests.support.panel import Panel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    with Panel(tmp_path_factory.mktemp("owner"), SERVICES, env={"PANEL_PASSWORD": "the owner's"}) as panel:
        yield panel


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def open_form(page, title):
    page.get_by_label("What to set up").click()
    page.get_by_role("option", name=title, exact=True).click()
    form = page.locator(f'form:has([name="part"][value="{title}"])')
    expect(form).to_be_visible()
    return form


def test_a_form_shows_its_plan_first_and_can_be_undone(page, panel):
    open_tab(page, panel, "Settings")
    outcome, form = page.locator(".deck-outcome"), open_form(page, "Service echo")
    pid = panel.wait_for_state("echo", "running")["pid"]
    form.get_by_text("Stop", exact=True).click()
    timeout = form.locator('details:has(> summary:text-is("Stop"))').get_by_label("Timeout")
    timeout.fill("soon")
    press(page, "Review the change")
    expect(outcome).to_contain_text("Timeout: 'soon' will not do: write a number")
    press(page, "Close")
    timeout.fill("7")
    press(page, "Review the change")
    expect(outcome).to_contain_text("Restarts echo, follower.")
    assert panel.status("echo")["pid"] == pid
    press(page, "Apply")
    panel.wait_for_state("echo", "running", other_than_pid=pid)
    expect(form).to_contain_text("Changed here")
    press(page, "Undo")
    expect(outcome).to_contain_text("Restarts echo")
    press(page, "Apply")
    expect(timeout).to_have_value("")

    form = open_form(page, "Brain \u203a Remote")
    form.get_by_label("Address").fill("http://127.0.0.1:9")
    form.get_by_label("API key").fill("sk-typed-key")
    answers = []
    page.on("response", lambda answer: answers.append(answer))
    press(page, "Review the change")
    press(page, "Apply")
    expect(form.get_by_label("API key")).to_have_attribute("placeholder", "Set; type here to replace it")
    expect(form.get_by_label("API key")).to_have_value("")
    assert "sk-typed" not in page.content() + "".join(answer.text() for answer in list(answers))


def test_the_editor_asks_before_it_removes_or_discards_and_a_removed_service_comes_back(page, panel):
    open_tab(page, panel, "Settings")
    page.get_by_role("button", name="As YAML").click()
    editor, outcome = page.locator(".cm-content"), page.locator(".deck-outcome")
    expect(editor).to_contain_text("follower")
    press(page, "Read the file again")
    expect(outcome).to_contain_text("Apply this change?")
    expect(outcome).not_to_contain_text("discarded")
    press(page, "Cancel")
    editor.click()
    page.keyboard.press("Control+a")
    page.keyboard.insert_text("minecraft: {enabled: false}\nrestart: {factor: 3}\n")
    press(page, "Read the file again")
    expect(outcome).to_contain_text("typed in the editor will be discarded")
    press(page, "Cancel")
    expect(editor).to_contain_text("factor: 3")
    press(page, "Check and apply")
    expect(outcome).to_contain_text("Removes echo, follower, broken.")
    assert panel.get("/echo/status").ok
    press(page, "Apply")
    expect(outcome).to_contain_text("Applied")
    press(page, "Revert Services")
    expect(outcome).to_contain_text("Adds echo, follower, broken.")
    press(page, "Apply")
    panel.wait_for_state("follower", "running")
    expect(editor).to_contain_text("follower")


def test_in_a_space_with_no_store_the_review_of_a_real_server_says_that_its_world_would_be_lost(page, start_panel):
    env = {"SPACE_ID": "me/deck", "CRAFTDECK_HOST": "127.0.0.1"}
    open_tab(page, start_panel({"minecraft": {"autostart": False}, "bots": {}}, env=env), "Settings")
    open_form(page, "Server").get_by_label("Flavour").select_option("paper")
    press(page, "Review the change")
    expect(page.locator(".deck-outcome")).to_contain_text("will be lost when this Space restarts")
    press(page, "Apply")
    expect(page.locator(".deck-outcome")).to_contain_text("Applied")


def test_a_token_is_in_view_on_a_phone_and_copied_with_an_assistants_settings(browser, panel):
    with browser.new_context(viewport={"width": 360, "height": 640}, permissions=["clipboard-read"]) as context:
        page = open_tab(context.new_page(), panel, "Accounts")
        page.locator("#add-token").get_by_label("Name").fill("Assistant")
        page.get_by_role("button", name="Make the token").dblclick()
        expect(token := page.locator(".deck-token")).to_be_in_viewport(ratio=1)
        await_refreshes(page)
        expect(page.get_by_role("alert")).to_have_count(0)
        press(page, "Copy the token")
        assert page.evaluate("navigator.clipboard.readText()") == token.inner_text()
        press(page, "Copy the MCP settings")
        server = json.loads(page.evaluate("navigator.clipboard.readText()"))["mcpServers"]["craftdeck"]
        assert (server["url"], panel.get("/status", headers=server["headers"]).ok) == (f"{panel.url}/mcp", True)


def test_a_first_step_refuses_a_bad_address_in_plain_words(page, panel):
    open_tab(page, panel)
    page.get_by_label("Address for alerts").fill("nonsense")
    press(page, "Save and send a test")
    expect(page.get_by_role("alert")).to_contain_text("Alerts \u203a Addresses: address 1")


def test_a_viewer_is_added_sees_no_controls_outlasts_a_restart_and_is_shut_out(browser, page, panel):
    open_tab(page, panel, "Accounts")
    page.locator("#add-user").get_by_label("Name").fill("Vera")
    page.locator("#add-user").get_by_label("Password").fill("vera's word")
    press(page, "Add the account")
    expect(page.locator('[data-account="vera"]')).to_contain_text("Viewer")
    page.locator("#add-token").get_by_label("Name").fill("monitor")
    press(page, "Make the token")
    token = {"X-API-Key": page.locator(".deck-token").inner_text()}
    press(page, "Hide it")

    vera = browser.new_context().new_page()
    vera.goto(panel.url)
    for password in ("wrong", "vera's word"):
        vera.get_by_label("Username").fill("vera")
        vera.get_by_label("Password").fill(password)
        press(vera, "Login")
    expect(card(vera, "echo")).to_contain_text("running")
    expect(vera.get_by_role("button", name="Stop echo")).to_be_hidden()
    expect(vera.get_by_role("tab", name="Settings")).to_be_hidden()
    expect(vera.get_by_role("tab", name="Bots")).to_be_visible()

    panel.post("/echo/stop")
    panel.kill()
    panel.start().post("/echo/start")
    panel.post("/follower/stop")
    expect(card(vera, "follower")).to_have_attribute("data-state", "stopped")
    expect(vera.get_by_text("Reconnecting")).to_have_count(0)
    assert panel.get("/status", headers=token).ok

    select_tab(page, "Accounts")
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Revoke monitor")
    press(page, "Remove vera")
    expect(vera.get_by_label("Username")).to_be_visible()
    assert panel.get("/status", headers=token).status_code == 401
    page.get_by_role("link", name="Log out").click()
    expect(page.get_by_label("Username")).to_be_visible()
