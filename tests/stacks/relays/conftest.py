import dataclasses

import pytest

from tests.stacks.relays.rig import Rig
from tests.support.releases import ReleaseHost, install_fake_java


@pytest.fixture
def make_rig(context, tmp_path):
    rigs = []

    def make(**changes):
        rigs.append(Rig(dataclasses.replace(context, cache=tmp_path / "cache", **changes)))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.stack.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def host(tmp_path, monkeypatch):
    install_fake_java(tmp_path / "cache", monkeypatch)
    with ReleaseHost() as host:
        yield host
