import contextlib
import copy
import http.client
import itertools
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import requests

from panel.access.guesses import FREE_GUESSES, PAUSE_SECONDS
from panel.access.identity import Access
from panel.callers import Role
from panel.settings.model import PanelSettings
from tests.panel.services import SERVICES
from tests.support.nginx import USUAL_HEADERS, nginx
from tests.support.panel import ROOT, Panel
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

# All that may answer without credentials. Adding to these lists is a decision about security.
OPEN_WITH_PASSWORD = {
    *("/", "/login", "/login/", "/logout", "/health", "/gradio_api/startup-events"),
    *("/assets/{path:path}", "/static/{path:path}", "/svelte/{path:path}"),
    *("/theme.css", "/favicon.ico", "/manifest.json", "/robots.txt"),
}
FOR_THE_PAGE = {"/config", "/config/"} | {
    f"/gradio_api/{path}"
    for path in ("info", "info/", "app_id", "app_id/", "queue/join", "queue/data", "cancel", "heartbeat/{session_hash}")
}
FOR_UPLOADS = {f"/gradio_api/{path}" for path in ("upload", "upload_progress", "file={path_or_url:path}")}
SKIPPED = ({"__type__": "update"}, {"__type__": "update", "props": {"__type__": "update"}})

LIST_ROUTES = """
import inspect, json, os
from unittest import mock
from panel import web
from panel.callers import role_for
from panel.deck import Deck
from panel.settings.configuration import Configuration

def walk(routes, prefix=""):
    for route in routes:
        if inner := getattr(route, "original_router", None):
            yield from walk(inner.routes)
        else:
            endpoint = getattr(route, "endpoint", None)
            role = role_for(endpoint) if getattr(endpoint, "__module__", "").startswith("panel.") else None
            yield from ((method, route.path, role) for method in getattr(route, "methods", None) or ["GET"])

def role_of(handler):
    return max(role_for(handler), inspect.getclosurevars(handler).nonlocals.get("role", 0))

deck = Deck(Configuration.load(os.environ))
page = web.build_page(deck)
with mock.patch.object(web, "build_page", return_value=page):
    web.launch(deck)
events = [(number, len(event.inputs), role_of(event.fn)) for number, event in page.fns.items() if event.fn]
print(json.dumps({"routes": list(walk(page.app.routes)), "events": events}), flush=True)
deck.close()
os._exit(0)
"""


@pytest.fixture(scope="module")
def surface(tmp_path_factory):
    """Read from a served application, so that a new route of ours or of Gradio's is walked too."""
    panel = Panel(tmp_path_factory.mktemp("routes"), SERVICES, env={"PYTHONPATH": ROOT})
    listed = subprocess.check_output([sys.executable, "-c", LIST_ROUTES], cwd=panel.folder, env=panel.env)
    return json.loads(listed.splitlines()[-1])


@pytest.fixture(scope="module")
def all_routes(surface):
    routes = [(method, path) for method, path, _ in surface["routes"]]
    assert {("POST", "/v1/embeddings"), ("GET", "/backups"), ("POST", "/gradio_api/queue/join")} <= set(routes)
    return routes


@pytest.fixture(scope="module")
def public(tmp_path_factory):
    """Bound to loopback by its short form, which the panel does not take for loopback."""
    with Panel(
        tmp_path_factory.mktemp("public"), SERVICES, env={"CRAFTDECK_HOST": "127.1", "API_KEY": "key-2"}
    ) as panel:
        yield panel


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    with Panel(tmp_path_factory.mktemp("local"), SERVICES, env={"CRAFTDECK_ALLOWED_HOSTS": "deck.example"}) as panel:
        yield panel


def open_routes(panel, routes, headers):
    def is_open(method, pattern):
        path = re.sub(r"\{[^}]*\}", "echo", pattern)
        with panel.request(method, path, headers=headers, stream=True, allow_redirects=False) as response:
            return response.status_code != 401

    return {pattern for method, pattern in routes if is_open(method, pattern)}


def logged_in(panel):
    session = requests.Session()
    assert session.post(f"{panel.url}/login", {"username": "admin", "password": panel.env["PANEL_PASSWORD"]}).ok
    return session


def test_with_a_password_only_the_listed_routes_are_open(guarded, all_routes):
    assert open_routes(guarded, all_routes, {}) == OPEN_WITH_PASSWORD
    assert "follower" not in guarded.get("/", headers={}).text + guarded.get("/assets/status", headers={}).text


@pytest.mark.parametrize("role", list(Role), ids=str)
def test_each_role_reaches_its_routes_and_events_and_no_others(guarded, surface, role):
    headers = {"X-API-Key": guarded.tokens[role].encode()} if role else {}
    reached = set()
    for method, pattern, marked in surface["routes"]:
        if marked is None and role is Role.OWNER:
            continue  # Gradio's own, some of which never answer
        path = re.sub(r"\{[^}]*\}", "nothing", pattern)
        with guarded.request(method, path, headers=headers, stream=True, allow_redirects=False) as answer:
            is_for_others = answer.status_code == 403 and (method == "HEAD" or "This is for" in answer.text)
            refused = answer.status_code == 401 or is_for_others
        if marked is not None and pattern not in OPEN_WITH_PASSWORD:
            assert refused == (role < (Role.OPERATOR if path.startswith("/v1/") else marked)), (method, pattern)
        if not refused and pattern not in OPEN_WITH_PASSWORD | FOR_THE_PAGE:
            reached.add((method, pattern, marked))
    if role is Role.VIEWER:
        assert {
            (method, marked is None) for method, path, marked in reached if not path.startswith(("/api/", "/mcp"))
        } == {("GET", False)}
        assert [path for _, path, _ in reached if path.startswith(("/backups", "/server/", "/routes"))] == []
    if role is Role.OPERATOR:
        assert [one for one in reached if re.search("restore|import|download|files", one[1])] == []
        assert {path for _, path, marked in reached if marked is None} <= FOR_UPLOADS

    for number, inputs, needed in surface["events"]:
        body = {"fn_index": number, "data": [None] * inputs, "session_hash": str(role)}
        answer = guarded.post("/gradio_api/run/predict", json=body, headers=headers)
        if role is Role.VISITOR:
            assert answer.status_code == 401
        elif role < needed:
            toast, *others = answer.json().get("data") or [answer.text]
            assert re.search("Your role|This is for|join the queue", str(toast)) or toast in SKIPPED, answer.text
            assert [other for other in others if other not in SKIPPED] == []
        else:
            assert "Your role" not in answer.text
        assert role in (Role.VISITOR, Role.OWNER) or "PANEL_PASSWORD" not in answer.text  # as in the settings


def test_a_viewer_is_shown_no_sign_in_code(guarded):
    line = "Authenticate at https://www.microsoft.com/link?otc=ZQ7X9 using the code ZQ7X9."
    guarded.post("/echo/console", json={"line": line})
    wait_for(lambda: "ZQ7X9" in guarded.log("echo"))
    for path in ("/echo/log", "/echo/log.txt"):
        answer = guarded.get(path, headers={"X-API-Key": "viewer-key-1"})
        assert (answer.ok, "ZQ7X9" in answer.text) == (True, False)
    assert guarded.get("/echo/log?find=code Z", headers={"X-API-Key": "viewer-key-1"}).json()["log"] == ""


def test_logging_out_ends_the_login_and_leads_to_the_login_page_each_time(guarded):
    session = logged_in(guarded)
    stolen = session.cookies.get_dict()
    for _ in range(2):
        assert 'name="password"' in session.get(f"{guarded.url}/logout").text
    assert requests.get(f"{guarded.url}/status", cookies=stolen).status_code == 401
    assert 'name="password"' in session.get(f"{guarded.url}/echo/log.txt", headers={"Accept": "text/html"}).text


def test_with_a_password_no_gradio_event_is_open(guarded):
    events = logged_in(guarded).get(f"{guarded.url}/config").json()["dependencies"]
    assert len(events) > 20
    for event in events:
        body = {"fn_index": event["id"], "data": [None] * len(event["inputs"]), "session_hash": "s"}
        for route in ("run/predict", "queue/join", f"call/{event['api_name']}"):
            assert guarded.post(f"/gradio_api/{route}", json=body, headers={}).status_code == 401


def test_an_api_key_opens_v1_alone(guarded, all_routes):
    opened = open_routes(guarded, all_routes, {"X-API-Key": "api-key-1"}) - OPEN_WITH_PASSWORD
    assert opened == {pattern for _, pattern in all_routes if pattern.startswith("/v1/")}


def test_either_header_carries_a_token_and_a_wrong_one_gets_401(guarded):
    password = guarded.env["PANEL_PASSWORD"]
    private_space = {"Authorization": "Bearer hf_other", "X-API-Key": password.encode()}
    assert guarded.get("/status", headers=private_space).ok
    refusal = guarded.get("/v1/models", headers={"Authorization": "Bearer wrong"})
    assert (refusal.status_code, refusal.json()["error"]["code"]) == (401, "invalid_api_key")


def test_a_login_cookie_works_for_our_own_page_only(guarded):
    session = logged_in(guarded)
    assert session.post(f"{guarded.url}/echo/start", headers={"Origin": guarded.url}).status_code == 202
    assert session.post(f"{guarded.url}/echo/stop", headers={"Origin": "http://127.0.0.1:9"}).status_code in (401, 403)
    assert guarded.status("echo")["state"] == "running"


def test_gradios_file_route_serves_no_file_of_ours(guarded):
    session = logged_in(guarded)
    for file in (
        guarded.folder / "craftdeck.yaml",
        guarded.data / "state" / "wishes.json",
        guarded.data / "logs" / "echo.log",
    ):
        assert file.exists()
        assert session.get(f"{guarded.url}/gradio_api/file={file}").status_code == 403


def test_guessers_who_leave_early_shut_out_nobody(start_panel):
    panel = start_panel(SERVICES, env={"PANEL_PASSWORD": "the owner's word"})
    session, done, answered = logged_in(panel), threading.Event(), []

    def guess(number):
        with contextlib.suppress(requests.Timeout):
            answered.append(panel.get("/status", headers={"X-API-Key": f"guess {number}"}, timeout=0.05).status_code)

    def keep_guessing():
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count(FREE_GUESSES)):
            guess(number)

    first = time.monotonic()
    for number in range(FREE_GUESSES):
        assert panel.get("/status", headers={"X-API-Key": f"guess {number}"}).status_code == 401
    guesser = threading.Thread(target=keep_guessing)
    guesser.start()
    try:
        for _ in range(2):
            assert session.get(f"{panel.url}/status").ok
            assert logged_in(panel).get(f"{panel.url}/status").ok
    finally:
        done.set()
        guesser.join()
    assert answered.count(401) <= 1 + (time.monotonic() - first) / PAUSE_SECONDS


def test_off_loopback_with_no_password_only_states_are_shown(public, all_routes):
    assert open_routes(public, all_routes, {}) == OPEN_WITH_PASSWORD
    assert public.get("/v1/models", headers={"Authorization": "Bearer key-2"}).ok
    shown = wait_for(lambda: "2 running" in (text := public.get("/").text) and text)
    assert ("follower" in shown, "PANEL_PASSWORD" in shown) == (True, True)
    assert ("<button" in shown, "autostart" in shown) == (False, False)


@pytest.mark.parametrize(
    "directives",
    ["", USUAL_HEADERS, "proxy_http_version 1.1; proxy_set_header Host deck.example;", "proxy_http_version 1.1;"],
    ids=["bare", "usual", "allowed host", "only its user tells"],
)
def test_with_no_password_a_forwarded_request_is_a_visitors(local, all_routes, directives):
    if directives.endswith("1.1;") and os.geteuid():
        pytest.skip("Only root can run nginx as another user.")
    with nginx(local, directives) as url:
        proxied = copy.copy(local)
        proxied.url = url
        assert open_routes(proxied, all_routes, {}) == OPEN_WITH_PASSWORD
        assert "states only" in proxied.get("/").text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 202),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 202),
        ({"Host": "deck.example", "Origin": "https://deck.example"}, 401),
        ({"X-Forwarded-For": "192.0.2.1"}, 401),
        ({"Forwarded": "for=192.0.2.1"}, 401),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
    ],
)
def test_on_loopback_other_sites_cannot_drive_the_panel(local, headers, status):
    assert local.post("/echo/start", headers=headers).status_code == status
    assert local.get("/v1/models", headers=headers).status_code == (200 if status == 202 else status)


def test_on_loopback_v1_takes_any_key(local):
    assert local.get("/v1/models", headers={"Authorization": "Bearer anything"}).ok


def test_only_named_sites_may_frame_the_page(local, guarded):
    assert local.get("/").headers["Content-Security-Policy"] == "frame-ancestors 'self' deck.example:*"
    for path in ("/", "/watch"):
        assert "frame-ancestors 'self'" in logged_in(guarded).get(guarded.url + path).headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("host", "known"),
    [("192.168.1.5:7860", True), ("nas.local", True), ("me-deck.hf.space", True), ("other.example", False)],
)
def test_an_open_panel_on_any_address_knows_its_own_names(host, known):
    access = Access(PanelSettings(host="0.0.0.0", open=True), {"SPACE_HOST": "me-deck.hf.space"})
    assert access.knows_host(host) == known


@pytest.mark.parametrize("path", ["/gradio_api/upload", "/backups/import", "/api/backups/import_world", "/login"])
def test_a_body_past_its_limit_is_refused_before_any_of_it_has_arrived(guarded, path):
    connection = http.client.HTTPConnection("127.0.0.1", guarded.port, timeout=60)
    with contextlib.closing(connection):
        headers = {"X-API-Key": guarded.env["PANEL_PASSWORD"].encode(), "Content-Length": 1 << 50}
        connection.request("POST", path, headers=headers)
        answer = connection.getresponse()
        assert (answer.status, answer.will_close) == (413, True)


def test_uploads_that_a_killed_panel_left_are_removed(start_panel):
    panel = start_panel(SERVICES)
    (stored,) = panel.post("/gradio_api/upload", files={"files": ("world.zip", b"left")}).json()
    assert Path(stored).read_bytes() == b"left"
    panel.kill()
    panel.start()
    assert not Path(stored).exists()
