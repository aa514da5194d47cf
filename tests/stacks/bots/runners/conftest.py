import dataclasses

import pytest

from tests.stacks.bots.runners.rig import Brain, Rig


@pytest.fixture
def brain():
    with Brain() as brain:
        yield brain


@pytest.fixture
def rig(context, brain, tmp_path):
    return Rig(dataclasses.replace(context, cache=tmp_path / "cache", brain_url=brain.url))
