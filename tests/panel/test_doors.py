"""Every action, with every role, through every door."""

import asyncio
import itertools
import json
from http.client import HTTPConnection

import httpx
import pytest
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

from panel.api.actions import served
from panel.api.mcp import MAX_RESULT_CHARACTERS, bounded
from panel.callers import Role
from tests.panel.conftest import with_every_role
from tests.panel.services import MARKUP
from tests.panel.test_cli import craftdeck
from tests.support.waiting import NOWHERE, wait_for

pytestmark = pytest.mark.slow

SAMPLES = {"string": "nothing", "boolean": False, "integer": 1, "number": 1, "array": [], "object": {}, "null": None}


def headers_of(panel, role):
    return {"X-API-Key": panel.tokens[role].encode()} if role else {}


def sample(schema, schemas):
    """A value of the right type, which names nothing that exists."""
    if "$ref" in schema:
        return sample(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if "properties" in schema:
        return {key: sample(schema["properties"][key], schemas) for key in schema.get("required", ())}
    if "anyOf" in schema:
        return sample(schema["anyOf"][0], schemas)
    return schema["enum"][0] if "enum" in schema else SAMPLES[schema.get("type", "string")]


def assistant(panel, role, *calls):
    """The tools that the official client is offered, and whether each call failed, with its data."""

    async def talk():
        async with (
            httpx.AsyncClient(headers=headers_of(panel, role), timeout=60, trust_env=False) as http,
            streamable_http_client(f"{panel.url}/mcp", http_client=http) as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            results = [await session.call_tool(*call) for call in calls]
            tools = {tool.name: tool for tool in (await session.list_tools()).tools}
            return tools, *((one.isError, json.loads(one.content[0].text)["data"]) for one in results)

    return asyncio.run(talk())


def test_every_action_answers_its_role_and_refuses_lesser_ones(tmp_path):
    nowhere = f"http://{NOWHERE}"
    with with_every_role(tmp_path, {"relays": {}, "bots": {}}, HF_ENDPOINT=nowhere, PANEL_INSTALLS=1) as panel:
        panel.wait_for_state("minecraft", "running")
        document, faults = panel.get("/openapi.json").json(), []
        schemas = document["components"]["schemas"]
        assert {path for path, one in document["paths"].items() if "post" in one} == set(served())
        for role, (path, arguments) in itertools.product(Role, served().items()):
            operation = document["paths"][path]["post"]
            given = sample(schemas[operation["operationId"]], schemas)
            upload = {"params": {"filename": "nothing.bin", **given}, "data": b"nothing"}
            answer = panel.post(path, headers=headers_of(panel, role), **upload if arguments.file else {"json": given})
            if role < Role[operation["x-role"].upper()]:
                is_right = answer.status_code == (403 if role else 401)
            else:
                is_right = answer.status_code not in (401, 500) and "This is for" not in answer.text
            faults += [] if is_right else [(str(role), path, answer.status_code, answer.text)]
        assert faults == [], panel.output()
        wait_for(lambda: not list((panel.data / "uploads").glob("*")))


@pytest.mark.parametrize(
    ("path", "request_options", "status", "cause"),
    [
        ("components/restart", {"json": {"nmae": "echo"}}, 400, "This action takes name."),
        ("components/restart", {"data": "name=echo"}, 400, "Invalid JSON"),
        ("components/restart", {"json": {"name": "ecko"}}, 404, "echo, follower"),
        ("components/restart", {"json": {"name": "echo"}, "params": {"name": "follower"}}, 400, "not as both"),
        ("components/restart", {"data": b" " * (5 << 20)}, 413, "4 MB"),
        ("components/start", {"params": {"name": "broken"}}, 409, "no-such-program was not found"),
        ("components/logs", {"json": {"name": "echo", "lines": -1}}, 400, "lines: "),
        ("components/reboot", {}, 404, "restart"),
        ("bots/add_schematic", {"json": {"upload": "/etc/passwd"}}, 400, "?filename="),
        ("bots/add_schematic", {"data": b"x", "params": {"filename": "../x.schem"}}, 400, "no folder"),
        ("bots/add_schematic", {"files": {"file": b"x"}, "params": {"filename": "x.schem"}}, 415, "whole body"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(guarded, path, request_options, status, cause):
    answer = guarded.post(f"/api/{path}", **request_options)
    assert (answer.status_code, cause in answer.json()["detail"]) == (status, True), answer.text


def test_an_upload_past_its_limit_is_refused_before_it_has_arrived(guarded):
    connection = HTTPConnection("127.0.0.1", guarded.port, timeout=60)
    headers = {"Content-Length": 10**13, **headers_of(guarded, Role.OWNER)}
    connection.request("POST", "/api/bots/add_schematic?filename=a.schem", headers=headers)
    assert connection.getresponse().status == 413
    connection.close()


def test_the_command_lists_the_actions_and_changes_and_undoes_a_setting(guarded):
    assert "bots.set_goal name= goal=\n    Give a bot" in craftdeck(guarded, "action").stdout
    assert craftdeck(guarded, "action", "settings.change", "key=restart.factor", "value=3").exit_code == 0
    shown = json.loads(craftdeck(guarded, "action", "settings.show").stdout)
    assert "factor: 3" in shown["yaml"].replace("'", "")
    for code in (0, 2):
        assert (
            craftdeck(guarded, "action", "settings.undo", f"change_id={shown['last_change']['id']}").exit_code == code
        )


def test_an_assistant_finds_why_something_is_down_as_a_viewer_and_restarts_as_an_operator(guarded):
    guarded.post("/broken/start")
    guarded.post("/echo/console", json={"line": MARKUP})
    wait_for(lambda: MARKUP in guarded.log("echo"))
    pid, restart = guarded.status("echo")["pid"], ("restart", {"name": "echo"})
    tools, status, logs, refusal = assistant(guarded, Role.VIEWER, ("status",), ("logs", {"name": "echo"}), restart)
    assert "no-such-program was not found" in status[1]["components"]["broken"]["detail"]
    assert MARKUP in logs[1]["log"]
    assert all(tool.annotations.readOnlyHint for tool in tools.values())
    assert (refusal[0], "operators" in refusal[1]["refused"], guarded.status("echo")["pid"]) == (True, True, pid)

    tools, restarted, events = assistant(guarded, Role.OPERATOR, restart, ("events",))
    assert (restarted, tools["restart"].annotations.destructiveHint) == ((False, "Done."), True)
    guarded.wait_for_state("echo", "running", other_than_pid=pid)
    assert [one["actor"] for one in events[1]["events"] if one["text"] == "Restart was asked for."][-1] == "cron"


@pytest.mark.parametrize("role", list(Role)[1:], ids=str)
def test_an_assistant_is_offered_only_what_its_role_may_do(guarded, role):
    actions = [one.action for one in served().values() if one.action.tool]
    forbidden = [(action.tool, {}) for action in actions if action.role > role]
    tools, *answers = assistant(guarded, role, *forbidden)
    assert set(tools) == {action.tool for action in actions if action.role <= role}
    assert all(failed and "This is for" in data["refused"] for failed, data in answers)
    assert len(tools) <= 24


def test_mcp_needs_a_token(guarded):
    assert guarded.post("/mcp", headers={}, json={}).status_code == 401


@pytest.mark.parametrize(
    "data",
    ["x" * 10**6 + "last", {"log": ["line"] * 10**5 + ["last"]}, {"last": 1, **dict.fromkeys(map(str, range(10**5)))}],
    ids=["text", "list", "mapping"],
)
def test_a_long_result_is_cut_and_says_so(data):
    text = bounded(data)
    assert (len(text) <= MAX_RESULT_CHARACTERS, "last" in text, "cut" in json.loads(text)["note"]) == (True,) * 3
