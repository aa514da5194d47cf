import shutil

from common.files import files_under


def test_a_folder_that_is_removed_during_a_walk_is_passed_over(tmp_path):
    for name in ("top", "gone/inner/file", "stays/file"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    walk = files_under(tmp_path)
    assert next(walk) == tmp_path / "top"
    shutil.rmtree(tmp_path / "gone")
    assert list(walk) == [tmp_path / "stays/file"]
    assert list(files_under(tmp_path / "gone")) == list(files_under(tmp_path / "top")) == []
