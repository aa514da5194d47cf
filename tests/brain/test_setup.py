"""Trying an endpoint before it is a route, and finding files on the Hub."""

import pytest

from brain.errors import BrainError
from brain.hub_search import gguf_files, search
from brain.providers import PROVIDERS, try_route
from brain.settings import RouteSettings
from common.errors import Refused
from common.units import GB
from tests.brain import quirky
from tests.brain.local.fake_hub import REPO, FakeHub
from tests.brain.provider import completion, replying


def test_a_trial_meets_the_refusals_that_a_bot_would(remote):
    remote.behave = quirky.provider_that(quirky.deepseek, decides={"count": 4})
    trial = try_route("new", RouteSettings(url=remote.url, model="chat"))
    assert trial.answer == '{"count": 4}' and "no JSON schema" in trial.learnt[0]


def test_a_trial_tells_prose_from_a_decision_and_tries_the_embedding_model(remote):
    endpoint = RouteSettings(url=remote.url, embed_model="vectors")
    trial = try_route("new", endpoint)
    assert trial.dimensions == 8
    remote.script = [replying(200, completion({"content": "Four."}))] * 2
    with pytest.raises(BrainError, match="it is not JSON"):
        try_route("new", endpoint)
    remote.script = [None, replying(501)]
    with pytest.raises(BrainError, match="It chats, but made no embedding"):
        try_route("new", endpoint)


def test_each_providers_address_is_used_as_it_stands():
    assert [RouteSettings(url=url).address for url in PROVIDERS.values()] == list(PROVIDERS.values())


def test_files_are_listed_whole_with_their_fit():
    with FakeHub({}) as hub:
        url = hub.env["HF_ENDPOINT"]
        with pytest.raises(Refused, match="holds no GGUF"):
            gguf_files(url, REPO)
        parts = {f"Q8/big-0000{number}-of-00002.gguf": 5 * GB for number in (1, 2)}
        hub.only_listed = {**parts, "mid.gguf": 6 * GB, "small.gguf": GB, "mmproj-f16.gguf": 1, "README.md": 1}
        assert [(file.name, file.size // GB, file.fit(8 * GB)) for file in gguf_files(url, REPO)] == [
            ("small.gguf", 1, "fits"),
            ("mid.gguf", 6, "tight"),
            ("Q8/big-00001-of-00002.gguf", 10, "too large"),
        ]
        for typed in ("tiny", f" {REPO} ", f"https://huggingface.co/{REPO}/blob/main/small.gguf", f"hf.co/{REPO}:Q4"):
            assert search(url, typed) == [REPO]
        assert search(url, "nothing like it") == []
        for wrong, told in (("maker/typo", "only public ones"), ("../../x", "owner/name")):
            with pytest.raises(Refused, match=told):
                gguf_files(url, wrong)
