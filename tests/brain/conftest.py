import pytest

from tests.brain.provider import Provider
from tests.brain.served import Served
from tests.brain.worker_stand_in import StandInWorker


@pytest.fixture
def provider():
    """Makes stand-in providers, by name."""
    made = []
    yield lambda name: made.append(Provider(name)) or made[-1]
    for each in made:
        each.close()


@pytest.fixture
def serve(tmp_path, caplog):
    """Serves gateways with the given brain settings. An exception that escapes a route fails the test."""
    made = []
    yield lambda worker=None, **settings: made.append(Served(tmp_path, worker, **settings)) or made[-1]
    for each in made:
        each.close()
    assert not [record for record in caplog.get_records("call") if record.exc_info], caplog.text


@pytest.fixture
def remote(provider):
    return provider("remote")


@pytest.fixture
def forwarding(serve, remote):
    return serve(remote={"url": remote.url, "model": "remote-large", "api_key": "sk-secret-key"})


@pytest.fixture
def worker():
    worker = StandInWorker()
    yield worker
    worker.close()
