import gzip
import json

import pytest

from common.files import NewerFormat, write_atomically
from stacks.bots.player.forgetting import forget_area
from stacks.bots.player.memory import OUTCOMES_KEPT, SAMPLES_KEPT, Memory


def test_it_outlives_a_restart(tmp_path):
    memory = Memory(tmp_path)
    memory.progress.deaths = 2
    memory.add_station("furnace", [1, 2, 3])
    memory.add_outcome("obtain torch: succeeded")
    memory.outcomes[0].embed("small.gguf", [3, 4])
    memory.save()
    again = Memory(tmp_path)
    assert again.progress == memory.progress
    assert again.outcomes[0].likeness("small.gguf", [0, 1]) == pytest.approx(0.8, abs=0.001)


@pytest.mark.parametrize(("model", "vector"), [("other.gguf", [3, 4]), ("small.gguf", [3, 4, 0])])
def test_vectors_of_another_model_or_width_are_never_compared(tmp_path, model, vector):
    memory = Memory(tmp_path)
    memory.add_outcome("obtain torch: succeeded")
    memory.outcomes[0].embed("small.gguf", [3, 4])
    assert memory.outcomes[0].likeness(model, vector) == float("-inf")


def test_it_stays_small_and_keeps_the_whole_span_of_play(tmp_path):
    memory = Memory(tmp_path)
    for number in range(5000):
        memory.add_outcome(f"outcome {number}")
        memory.add_sample({"seconds": number})
    seconds = [sample["seconds"] for sample in memory.progress.history]
    assert len(memory.outcomes) == OUTCOMES_KEPT
    assert len(seconds) <= SAMPLES_KEPT
    assert (seconds[0], seconds[-1]) == (0, 4999)


def test_a_damaged_file_is_set_aside(tmp_path):
    (tmp_path / "progress.json").write_text('{"format": 1, "dea')
    assert Memory(tmp_path).progress.deaths == 0
    assert (tmp_path / "progress.json.damaged").exists()


def test_a_later_releases_memory_is_refused_and_left_alone(tmp_path):
    (tmp_path / "progress.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(NewerFormat, match="Upgrade"):
        Memory(tmp_path)
    assert json.loads((tmp_path / "progress.json").read_text()) == {"format": 2}


def test_it_forgets_only_what_a_restored_area_held(tmp_path):
    memory = Memory(tmp_path / "scout")
    for dimension in ("overworld", "the_nether"):
        memory.enter(dimension)
        memory.add_station("chest", [-16, 64, 15])
        memory.add_station("furnace", [-17, 64, 15])
        memory.add_finished("hut", [-3, 64, 3])
        for name in ("hut", "camp"):
            memory.add_place(name, [-0.5, 64, 0.5])
    memory.progress.projects = {"home": {"site": {"corner": [-3, 64, 3]}, "done": 9}, "farm": {"done": 9}}
    memory.save()
    tile = tmp_path / "scout" / "map" / "-1_0.json.gz"
    beyond = tile.with_name("the_nether.-1_0.json.gz")
    for file in (tile, beyond):
        write_atomically(file, gzip.compress(json.dumps({"format": 1, "blocks": [1] * 128**2}).encode()))

    forget_area(tmp_path, "minecraft:overworld", -1, 0, -16, 15)

    progress = Memory(tmp_path / "scout").progress
    overworld = progress.elsewhere["overworld"]
    assert ([station["name"] for station in overworld["stations"]], list(overworld["places"])) == (
        ["furnace"],
        ["camp"],
    )
    assert (progress.dimension, len(progress.stations), len(progress.places)) == ("the_nether", 2, 2)
    assert [building["dimension"] for building in progress.finished] == ["the_nether"]
    assert ["done" in project for project in progress.projects.values()] == [False, True]
    blocks = json.loads(gzip.decompress(tile.read_bytes()))["blocks"]
    assert (blocks.count(0), blocks[111:113]) == (256, [1, 0])
    assert all(json.loads(gzip.decompress(beyond.read_bytes()))["blocks"])
    forget_area(tmp_path, "minecraft:the_nether", -1, 0, -1, 0)
    assert json.loads(gzip.decompress(beyond.read_bytes()))["blocks"].count(0) == 1
