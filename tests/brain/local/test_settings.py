import json

import pytest
from pydantic import ValidationError

from brain.local.settings import HubFile, LocalSettings


def models(**settings):
    return {model.name: model for model in LocalSettings(server_only=False, **settings).local_models()}


def test_server_only_mode_has_no_models_and_reserves_nothing():
    assert (LocalSettings().local_models(), LocalSettings().reserved_memory()) == ([], 0)


def test_defaults():
    assert {name: (model.kind, model.preload) for name, model in models().items()} == {
        "main": ("chat", True),
        "aux": ("chat", False),
        "embed": ("embedding", True),
    }
    assert models(embed={"aliases": "a, b"})["embed"].aliases == ("a", "b", "text-embedding-ada-002")


def test_the_pinned_revision_does_not_follow_into_another_repository():
    assert models(aux={"repo": "me/mine", "file": "m.gguf"})["aux"].source == HubFile("me/mine", "m.gguf", None)


def test_the_reserve_covers_the_weights(tmp_path):
    (tmp_path / "m.gguf").write_bytes(bytes(1000))
    own = LocalSettings(server_only=False, main={"path": tmp_path / "m.gguf"}, embed={"enabled": False})
    assert 1000 < own.reserved_memory() < 2500 << 20 < LocalSettings(server_only=False).reserved_memory()


def test_keys_of_a_subclass_do_not_reach_the_worker():
    class WithRemote(LocalSettings):
        api_key: str = "secret"

    assert "api_key" not in json.loads(WithRemote().worker_config())


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"main": {"repo": "me/mine"}}, "both a repo and a file"),
        ({"main": {"aliases": "aux"}}, "given to both main and aux"),
        ({"models": {"main": {"path": "m.gguf"}}}, "brain.main"),
        ({"main": {"mmproj": "p.gguf"}}, "engine: llama-server"),
    ],
)
def test_mistakes_are_explained(settings, says):
    with pytest.raises(ValidationError, match=says):
        LocalSettings(**settings)
