import itertools

import pytest

from tests.stacks.sandbox.stage import Stage
from tests.support.sandbox import Client, SandboxServer

_STAGE_XS = itertools.count(8, 32)


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with SandboxServer(tmp_path_factory.mktemp("sandbox")) as server:
        yield server
        assert server.stop() == 0
        assert not [line for line in server.output if "/ERROR]" in line]


@pytest.fixture(scope="module")
def alex(shared_server):
    with Client(shared_server.port, "Alex") as client:
        # Tests ask for the player list to know that the server has caught up, and only operators may do so that often.
        shared_server.command("op Alex", "Made")
        yield client


@pytest.fixture
def stage(shared_server, alex):
    """Alex, with empty hands, on a new floor."""
    shared_server.command("clear Alex", "Removed")
    alex.run("bot.setQuickBarSlot(0); await until(() => bot.inventory.items().length === 0)")
    return Stage(shared_server, alex, next(_STAGE_XS))
