import os
import time

from panel.api.uploads import KEEP_SECONDS, sweep


def test_the_sweep_takes_what_has_lain_still_and_leaves_an_upload_that_is_still_arriving(tmp_path):
    for name in ("slow/world.zip", "left/world.zip", "loose", "new"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    long_ago = time.time() - 2 * KEEP_SECONDS
    for name in ("slow", "left", "left/world.zip", "loose"):
        os.utime(tmp_path / name, (long_ago, long_ago))
    sweep(tmp_path)
    assert {entry.name for entry in tmp_path.iterdir()} == {"slow", "new"}
