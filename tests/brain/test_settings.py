import pytest
from pydantic import ValidationError

from brain.doctor import check_routes
from brain.settings import BrainSettings, base_url
from tests.brain.provider import replying

GEMINI = "https://generativelanguage.googleapis.com"


@pytest.mark.parametrize(
    ("typed", "used"),
    [
        ("http://box:8080", "http://box:8080/v1"),
        (" http://box:8080/v1/ ", "http://box:8080/v1"),
        ("http://[::1]:8080/v1/chat/completions", "http://[::1]:8080/v1"),
        ("https://example.com/api", "https://example.com/api/v1"),
        ("https://example.com/api/paas/v4", "https://example.com/api/paas/v4"),
        (f"{GEMINI}/v1beta/openai/", f"{GEMINI}/v1beta/openai"),
        (GEMINI, f"{GEMINI}/v1beta/openai"),
    ],
)
def test_base_urls_as_people_type_them(typed, used):
    assert base_url(typed) == used == base_url(used)


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"remote": {"url": "box:8080"}}, "full address"),
        ({"remote": {"url": "http://box:99999"}}, "out of range"),
        ({"remote": {"url": "http://me:pw@box"}}, "no password"),
        ({"remote": {"api_key": "two words"}}, "without spaces"),
        ({"routes": {"lab": {"model": "m"}}}, "needs a url"),
        ({"routes": {"local-main": {"url": "http://box"}}}, "reserved"),
    ],
)
def test_mistakes_are_named(settings, told):
    with pytest.raises(ValidationError, match=told):
        BrainSettings(**settings)


def test_presets_have_addresses_and_are_told_from_them():
    routes = BrainSettings(
        remote={"url": GEMINI}, gemini={"api_key": "key"}, routes={"openai": {"preset": "openai"}}
    ).remote_routes()
    assert [route.dialect for route in routes.values()] == ["gemini", "gemini", "openai"]
    assert routes["openai"].address == "https://api.openai.com/v1"


def test_the_doctor_checks_each_route(provider, tmp_path):
    good, down, locked = provider("good"), provider("down"), provider("locked")
    down.stop()
    locked.behave = replying(401)
    (tmp_path / "page.gguf").write_text("<html>")
    routes = {
        "good": {"url": good.url, "model": "good-small"},
        "down": {"url": down.url},
        "locked": {"url": locked.url},
    }
    settings = BrainSettings(
        server_only=False,
        remote={"url": good.url, "model": "gone"},
        routes=routes,
        main={"path": tmp_path / "page.gguf"},
    )
    faults = {check.name: check.detail for check in check_routes(settings) if not check.ok}
    assert faults.keys() == {"remote", "down", "locked", "local-main"}
    assert "BRAIN_MODEL" in faults["remote"] and "good-large, good-small" in faults["remote"]
    assert "refused its API key" in faults["locked"] and "not a GGUF" in faults["local-main"]
    assert check_routes(BrainSettings()) == []
