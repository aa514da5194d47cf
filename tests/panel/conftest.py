import pytest

from panel.access.accounts import Accounts
from panel.callers import Role
from tests.panel.services import SERVICES
from tests.support.panel import Panel


def with_every_role(folder, config, **variables):
    environment = {"PANEL_PASSWORD": "pässword-1", "API_KEY": "api-key-1", "VIEWER_KEY": "viewer-key-1", **variables}
    panel = Panel(folder, config, env=environment)
    accounts = Accounts(panel.data / "state" / "accounts.json")
    accounts.add_user("vera", "viewer", "vera's word")
    panel.tokens = {
        Role.VISITOR: "",
        Role.VIEWER: "viewer-key-1",
        Role.OPERATOR: accounts.add_token("cron", "operator"),
        Role.OWNER: environment["PANEL_PASSWORD"],
    }
    return panel


@pytest.fixture(scope="package")
def shared_panel(tmp_path_factory):
    with with_every_role(tmp_path_factory.mktemp("guarded"), SERVICES) as panel:
        yield panel


@pytest.fixture
def guarded(shared_panel):
    """A panel with a password and the services of SERVICES, in their first states."""
    for path in ("/echo/start", "/follower/start", "/broken/stop"):
        shared_panel.post(path)
    shared_panel.wait_for_state("follower", "running")
    return shared_panel
