from dataclasses import replace

import pytest

from tests.stacks.minecraft.mirror import NEWEST, Mirror, stand_in_jar
from tests.stacks.minecraft.rig import Rig, level_dat, write

QUICK_JAVA = {"heap_mb": 32, "java_arguments": ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]}


@pytest.fixture
def mirror():
    mirror = Mirror()
    mirror.serve_releases()
    yield mirror
    mirror.close()


@pytest.fixture
def java_rig(context, mirror, tmp_path):
    """Its cache is empty, and all its downloads come from the mirror."""
    rig = Rig(replace(context, cache=tmp_path / "cache"), eula=True, sources=mirror.sources, **QUICK_JAVA)
    yield rig
    rig.close()


@pytest.fixture
def rig(context, mirror, tmp_path):
    """Runs the stand-in as the operator's own jar."""
    write(tmp_path, {"own.jar": stand_in_jar("jar", NEWEST)})
    rig = Rig(context, flavour="jar", jar=tmp_path / "own.jar", eula=True, sources=mirror.sources, **QUICK_JAVA)
    yield rig
    rig.close()


@pytest.fixture
def stopped(rig):
    """A server that is not running, with a world and a bot's memory of it."""
    rig.configure(run=False)
    write(rig.world, {"level.dat": level_dat(NEWEST), "region/r.0.0.mca": "first", "playerdata/a.dat": "first"})
    write(rig.context.bot_memory, {"scout/memory.json": "first"})
    return rig


@pytest.fixture
def sandbox_rig(context):
    rig = Rig(context, seed="1")
    yield rig
    rig.close()
