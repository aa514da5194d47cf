import psutil
import pytest

from brain.local.cores import thread_limits
from brain.local.settings import LocalSettings
from brain.resources import cpu_budget, memory_limit


def fake_root(folder, files, membership="0::/\n"):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16))


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "290000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, 16),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "6400000 100000\n"}, 16),
        ({"cpu/cpu.cfs_quota_us": "300000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_cores_follow_the_quota_and_the_affinity(tmp_path, files, cores):
    assert cpu_budget(fake_root(tmp_path, files)) == cores


def test_a_limit_on_a_parent_group_binds(tmp_path):
    files = {"a/cpu.max": "400000 100000", "a/b/cpu.max": "max 100000", "memory/c/memory.limit_in_bytes": "1000"}
    root = fake_root(tmp_path, files, "0::/a/b\n5:memory:/c/d\n")
    assert (cpu_budget(root), memory_limit(root)) == (4, 1000)


@pytest.mark.parametrize(("text", "limit"), [("5000\n", 5000), ("max\n", None), ("9223372036854771712\n", None)])
def test_memory_follows_the_cgroup_and_the_machine(tmp_path, text, limit):
    assert memory_limit(fake_root(tmp_path, {"memory.max": text})) == (limit or psutil.virtual_memory().total)


def test_both_kinds_of_thread_follow_the_budget(monkeypatch):
    monkeypatch.setattr("brain.local.cores.cpu_budget", lambda: 2)
    assert thread_limits(LocalSettings()) == (2, 2)
    assert thread_limits(LocalSettings(threads_batch=5)) == (2, 5)
