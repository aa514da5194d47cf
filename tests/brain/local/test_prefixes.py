import numpy as np
import pytest

from brain.local.drafts import Drafter, StepTimes
from brain.local.known_prompts import MAX_TOKENS, KnownPrompts
from brain.local.prefixes import PrefixCache
from tests.support.waiting import wait_for


def open_cache(folder, *, rewindable=True, memory=10_000, disk=10_000):
    return PrefixCache(folder, "model", rewindable=rewindable, memory_bytes=memory, disk_bytes=disk)


def tokens(start, count=100):
    return np.arange(start, start + count, dtype=np.int32)


def add(cache, held, *, lasting):
    cache.add(held, 1, np.full(1000, held[0], np.uint8), lasting=lasting)


def test_memory_is_bounded_and_the_least_recently_used_goes(tmp_path):
    cache = open_cache(tmp_path, memory=2500)
    for start in (1, 2):
        add(cache, tokens(start), lasting=False)
    cache.state(*cache.best(tokens(1), 1))
    add(cache, tokens(3), lasting=False)
    assert [cache.best(tokens(start), 1)[1] for start in (1, 2, 3)] == [100, 0, 100]
    assert not list(tmp_path.iterdir())


def test_disk_is_bounded_and_read_back(tmp_path):
    cache = open_cache(tmp_path, disk=2500)
    for start in (1, 2, 3):
        add(cache, tokens(start), lasting=True)
    cache.close()
    (tmp_path / "left-over.partial").write_bytes(b"half")
    cache = open_cache(tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    assert cache.state(*cache.best(tokens(3), 1)).tolist() == [3] * 1000


def test_a_near_copy_is_written_only_when_it_returns(tmp_path):
    cache = open_cache(tmp_path)
    add(cache, tokens(1), lasting=True)
    wait_for(lambda: cache.best(tokens(1), 1)[0].file)
    returning, passing = (np.concatenate([tokens(1, 90), tokens(start, 10)]) for start in (500, 600))
    add(cache, returning, lasting=True)
    add(cache, passing, lasting=True)
    cache.state(*cache.best(returning, 1))
    cache.close()
    assert [open_cache(tmp_path).best(prompt, 1)[1] for prompt in (returning, passing)] == [100, 90]


def test_a_state_that_cannot_be_cut_back_is_used_whole_or_not_at_all(tmp_path):
    cache = open_cache(tmp_path, rewindable=False)
    add(cache, tokens(1), lasting=False)
    assert [cache.best(tokens(1, count), 1)[1] for count in (99, 101)] == [0, 100]


def test_a_folder_that_cannot_be_written_leaves_the_state_in_memory(tmp_path):
    (tmp_path / "file").touch()
    cache = open_cache(tmp_path / "file" / "folder")
    add(cache, tokens(1), lasting=True)
    wait_for(lambda: cache.state(*cache.best(tokens(1), 1)) is not None)
    cache.close()
    assert cache.state(*cache.best(tokens(1, 50), 1)).size == 1000


def draft(drafter, histories, limit):
    return [row[1:] for row in drafter.rows(histories, [history[-1:] for history in histories], 1, 1 + limit)]


def test_drafts_repeat_what_has_followed_before():
    drafter, answer = Drafter(), list(range(30))
    assert draft(drafter, [answer[:15]], 4) == [[]]
    for end in [*range(1, 30)] * 3:
        drafter.learn(answer[:end], answer[end])
    assert draft(drafter, [answer[:15], answer[:20]], 3) == [[15, 16, 17], [20, 21, 22]]


def test_drafts_quote_the_prompt_and_follow_what_is_forced():
    drafter, prompt = Drafter(), list(range(40))
    drafter.read(prompt)
    assert drafter.rows([prompt[:20], prompt[:30]], [[19], [27, 28, 29]], 1, 4) == [[19, 20, 21, 22], [27, 28, 29, 30]]


def test_known_prompts_are_bounded_and_belong_to_one_model(tmp_path):
    known = KnownPrompts(tmp_path / "main.json", "a.gguf", 100)
    for prompt in [*([token] for token in range(20)), [19], [100]]:
        known.add(prompt)
    assert known.read() == [[token] for token in range(19, 4, -1)]
    assert KnownPrompts(tmp_path / "main.json", "b.gguf", 100).read() == []
    known.add([1] * MAX_TOKENS)
    assert len(known.read()) == 1
    (tmp_path / "main.json").write_text("{")
    assert known.read() == []


def test_drafts_are_as_long_as_the_measured_steps_make_worthwhile():
    drafter, answer = Drafter(), list(range(30))
    for end in [*range(1, 30)] * 3:
        drafter.learn(answer[:end], answer[end])
    for width, seconds in {1: 1.0, 2: 1.1, 3: 1.2, 4: 9.0}.items():
        drafter.times[1].record(width, seconds)
        drafter.times[2].record(width, 2.0**width)
    assert draft(drafter, [answer[:15]], 7) == [[15, 16]]
    assert draft(drafter, [answer[:15], answer[:20]], 7) == [[], []]
    for _ in range(5000):  # the 9 s were a bad moment
        width = 1 + len(draft(drafter, [answer[:15]], 3)[0])
        drafter.times[1].record(width, 0.9 + 0.1 * width)
    assert width == 4


def test_wide_steps_are_not_tried_on_a_cpu_where_a_narrow_one_saved_nothing():
    linear, flat = StepTimes(), StepTimes()
    for width in (1, 2):
        linear.record(width, width)
        flat.record(width, 1)
    assert (linear.expected(8), flat.expected(8)) == (pytest.approx(8, rel=0.01), pytest.approx(2, rel=0.01))
