import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


def chromium_path():
    """The system's Chromium, or None for the one that Playwright installs."""
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextlib.contextmanager
def chromium(*arguments):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path(), args=["--disable-gpu", *arguments])
        try:
            yield browser
        finally:
            browser.close()


def open_tab(page, panel, title=None):
    """Load the panel, logging in if it has a password, and select a tab."""
    page.goto(panel.url, wait_until="domcontentloaded")
    if password := panel.env.get("PANEL_PASSWORD"):
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
    expect(page.locator(".deck-summary")).to_be_visible()
    if title:
        page.get_by_role("tab", name=title).click()
    return page
