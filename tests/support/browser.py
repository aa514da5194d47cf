import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)

GROUPS = {
    "Server": ("Console", "Backups", "Plugins", "Files", "Options"),
    "Logs": ("Logs and probes", "History"),
    "Settings": ("Configuration", "Programs", "Accounts"),
}


def chromium_path():
    """The system's Chromium, or None for the one that Playwright installs."""
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=["--disable-gpu"])
        try:
            yield browser
        finally:
            browser.close()


def log_in(page, panel):
    page.get_by_label("username").fill("admin")
    page.get_by_label("password").fill(panel.env["PANEL_PASSWORD"])
    page.get_by_role("button", name="Login").click()


def card(page, name):
    return page.locator(f'.deck-card[data-component="{name}"]')


def await_refreshes(page, count=4):
    """The answers to the page's next few requests."""
    answers = []
    for _ in range(count):
        with page.expect_response("**/gradio_api/run/predict*") as answer:
            pass
        answers.append(answer.value)
    return answers


def select_tab(page, title):
    """Selects its group first, if it has one."""
    for name in [*(group for group, titles in GROUPS.items() if title in titles), title]:
        page.get_by_role("tab", name=name, exact=True).click()
    return page


def open_tab(page, panel, title=None):
    """Load the panel, logging in if it has a password, and select a tab."""
    page.goto(panel.url, wait_until="domcontentloaded")
    if "PANEL_PASSWORD" in panel.env and not page.context.cookies(panel.url):
        log_in(page, panel)
    expect(page.locator(".deck-summary")).to_be_visible()
    return select_tab(page, title) if title else page
