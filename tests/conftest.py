import os

import pytest
from hypothesis import settings

from stacks.context import Context
from supervisor.core import Supervisor
from tests.support.panel import TEST_CACHE, Panel
from tests.support.waiting import NOWHERE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def supervisor(tmp_path):
    supervisor = Supervisor(tmp_path / "data", os.environ, lambda number: f"https://panel.example/?incident={number}")
    yield supervisor
    supervisor.close()


@pytest.fixture
def context(supervisor, tmp_path):
    return Context(
        supervisor=supervisor,
        data=tmp_path / "data",
        cache=TEST_CACHE,
        memory_limit=8 << 30,
        in_space=False,
        brain_url=f"http://{NOWHERE}/v1",
        brain_token=lambda name: f"token-of-{name}",
    )


@pytest.fixture
def start_panel(tmp_path):
    """Starts real panels, with the arguments of `Panel`, and stops them after the test."""
    panels = []

    def start(config=None, *, folder=None, **options):
        panels.append(Panel(folder or tmp_path / f"panel{len(panels)}", config, **options))
        return panels[-1].start()

    yield start
    for panel in panels:
        panel.stop()


@pytest.fixture
def browser():
    """One for each test: while Playwright is open, its event loop runs on this thread and `asyncio.run` fails."""
    from tests.support.browser import chromium

    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()
