"""Guessing, weak secrets, and PANEL_OPEN in a Space."""

import asyncio
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from starlette.requests import HTTPConnection

from panel import doctor
from panel.access import guesses
from panel.access.exposure import is_weak
from panel.access.guesses import Client, TooManyGuesses
from panel.access.identity import Access, Mode
from panel.callers import ADMIN, Role
from panel.settings.configuration import Configuration
from panel.settings.model import PanelSettings
from tests.support.panel import NO_GAME, ROOT
from tests.support.waiting import wait_for

PASSWORD = "the owner's word"


def request_from(address, *, leaves=False):
    async def receive():
        return {"type": "http.disconnect"} if leaves else await asyncio.Future()

    request = HTTPConnection({"type": "http", "http_version": "1.1", "client": (address, 1), "headers": []})
    request.scope["server"] = ("192.0.2.100", 7860)
    return request, Client(request, receive)


@pytest.fixture
def access(tmp_path, monkeypatch):
    """After strangers have used up their guesses for the next hour. The owner has been here from 192.0.2.1."""
    monkeypatch.setattr(guesses, "PAUSE_SECONDS", 3600)
    access = Access(PanelSettings(password=PASSWORD, host="0.0.0.0", data=tmp_path), {})
    assert asyncio.run(access.holder_of(PASSWORD, *request_from("192.0.2.1"))) is ADMIN
    for number in range(guesses.FREE_GUESSES):
        assert not asyncio.run(access.holder_of(f"guess {number}", *request_from(f"192.0.2.{number + 10}")))
    monkeypatch.setattr(guesses, "MAX_WAIT_SECONDS", 0.5)
    return access


@pytest.mark.parametrize("guess", [PASSWORD, "another guess"])
@pytest.mark.parametrize("leaves", [False, True])
def test_past_the_bound_a_right_guess_looks_like_a_wrong_one(access, guess, leaves):
    request, client = request_from("192.0.2.99", leaves=leaves)
    with pytest.raises(TooManyGuesses):
        asyncio.run(access.holder_of(guess, request, client))
    with pytest.raises(TooManyGuesses):
        asyncio.run(access.log_in("admin", guess, client))


def test_guessers_hold_up_no_known_address_and_no_token_of_ours(access):
    access.keep_only_bots(["a", "a-b"])
    token, stranger = access.accounts.add_token("cron", "operator"), request_from("192.0.2.99")
    assert asyncio.run(access.holder_of(PASSWORD, *request_from("192.0.2.1"))) is ADMIN
    assert asyncio.run(access.holder_of(token, *stranger)).role is Role.OPERATOR
    assert asyncio.run(access.holder_of(access.bot_token("a-b"), *stranger)).name == "a-b"
    assert asyncio.run(access.holder_of("guess 0", *stranger)) is None  # as from a script with an old token


def test_a_bots_token_names_that_bot_while_it_exists():
    access, request = Access(PanelSettings(), {}), request_from("192.0.2.1")
    token = access.bot_token("a-b")
    access.keep_only_bots(["a"])
    assert [asyncio.run(access.holder_of(one, *request)) for one in (token, token.replace("a-b", "a", 1))] == [None] * 2


def test_weak_secrets_are_told_from_good_ones():
    weak = ["1234", "hunter2", "12345678", "19870412", "Password1!", "minecraft2026", "qwertyuiop", "abababababab"]
    good = ["open sesame", "space-password", "kq3-Vx9p", "8302758193047561", "minecraft with friends", "пароль от мира"]
    assert [one for one in weak + good if is_weak(one)] == weak


def test_weak_secrets_open_nothing_on_a_public_address_and_are_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {"CRAFTDECK_HOST": "0.0.0.0", "PANEL_PASSWORD": "1234", "API_KEY": "secret", "VIEWER_KEY": "viewer"}
    configuration = Configuration.load(variables)
    access = Access(configuration.settings.panel, {})
    for secret in ("1234", "secret", "viewer"):
        assert asyncio.run(access.holder_of(secret, *request_from("192.0.2.1"))) is None
    assert (access.mode, "too easy to guess" in access.why_closed) == (Mode.STATES_ONLY, True)
    assert [text.split()[0] for text in configuration.warnings if "too easy" in text] == ["API_KEY", "VIEWER_KEY"]


@pytest.fixture
def hub(monkeypatch):
    """The Hub's answer about one Space, whose `visibility` a test sets."""

    class Spaces(BaseHTTPRequestHandler):
        def do_GET(self):
            visibility, is_owner = server.visibility, self.headers["Authorization"] == "Bearer hf_owner"
            is_shown = self.path == "/api/spaces/me/deck" and (visibility == "public" or is_owner)
            self.send_response(503 if visibility == "down" else 200 if is_shown else 401)
            self.end_headers()
            space = {"id": "me/deck", "private": visibility != "public", "visibility": visibility}
            self.wfile.write(json.dumps(space if is_shown else {"error": "Invalid username or password."}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Spaces) as server:
        server.env = {"SPACE_ID": "me/deck", "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "PANEL_OPEN": "1"}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("visibility", "token", "level"),
    [
        ("public", None, "fail"),
        ("public", "hf_revoked", "fail"),
        ("protected", "hf_owner", "fail"),
        ("private", "hf_owner", "warn"),
        ("private", None, "warn"),
        ("down", None, "warn"),
    ],
)
def test_panel_open_is_refused_where_the_hub_says_that_anyone_can_open_the_space(
    hub, tmp_path, monkeypatch, visibility, token, level
):
    monkeypatch.chdir(tmp_path)
    hub.visibility = visibility
    for name, value in {**hub.env, "HF_TOKEN": token or "", "MINECRAFT_SERVER_ONLY": "1"}.items():
        monkeypatch.setenv(name, value)
    (finding,) = [one for one in doctor.examine() if one.subject == "access"]
    assert (finding.level, "PANEL_OPEN is refused" in finding.text) == (level, level == "fail")


@pytest.mark.slow
def test_a_space_that_is_made_public_closes_while_it_runs(hub, start_panel):
    hub.visibility = "private"
    soon = "import app, panel.access.identity as identity; identity.SPACE_CHECK_SECONDS = 0.2; app.main()"
    env = {**hub.env, "CRAFTDECK_HOST": "127.1", "PYTHONPATH": ROOT, "no_proxy": "127.0.0.1"}
    panel = start_panel(NO_GAME, env=env, command=[sys.executable, "-c", soon])
    assert panel.get("/status").ok
    hub.visibility = "public"
    wait_for(lambda: panel.get("/status").status_code == 401)
    assert "PANEL_OPEN is refused" in panel.get("/").text
