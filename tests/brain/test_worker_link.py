"""The gateway in front of a stand-in worker, whose supervised state the test sets."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from aiohttp import web

from tests.brain.provider import replying
from tests.brain.served import error_of
from tests.support.waiting import wait_for


def test_a_model_that_loads_on_first_use_is_not_called_healthy_before_it(serve, worker):
    brain = serve(worker.link, server_only=False)
    wait_for(lambda: brain.status()["threads"] == 3)
    assert [brain.route(name)["health"] for name in ("local-main", "local-aux")] == ["healthy", "untried"]
    brain.who_answers(model="aux")
    assert brain.route("local-aux")["health"] == "healthy"


def test_local_names_and_aliases(serve, worker):
    brain = serve(worker.link, server_only=False, main={"aliases": ["gpt-4"]})
    for asked, sent in {"gpt-4": "main", "aux": "aux"}.items():
        brain.who_answers(model=asked)
        assert worker.last["model"] == sent
    assert worker.posts[0].headers["Authorization"] == "Bearer worker-token"
    brain.client().embeddings.create(model="text-embedding-ada-002", input="a")
    assert worker.last["model"] == "embed"
    assert "gpt-4" in error_of(brain.chat(model="gpt-9"), 404)["message"]
    error_of(brain.chat(model="embed"), 400)
    wait_for(lambda: brain.status()["threads"] == 3)
    assert [model["state"] for model in brain.status()["models"]] == ["loaded", "unloaded", "unloaded"]


def test_remote_is_first_for_chat_but_embeds_only_when_told_to(serve, worker, remote):
    brain = serve(worker.link, server_only=False, remote={"url": remote.url})
    assert brain.who_answers() == "remote"
    assert brain.client().embeddings.create(model="text-embedding-ada-002", input="a").model == "embed-v2"
    remote.stop()
    assert brain.who_answers() == "local"
    brain.configure(server_only=False, remote={"url": remote.url, "embed_model": "large"}, retries=0)
    error_of(brain.post("embeddings", {"model": "text-embedding-ada-002", "input": "a"}), 502)


def test_requests_wait_for_a_worker_on_its_way_up(serve, worker):
    worker.stop()
    worker.state = ("backoff", "killed")
    brain = serve(worker.link, server_only=False)
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(brain.who_answers)
        wait_for(lambda: brain.status()["queue"]["active"])
        assert (brain.status()["ready"], brain.status()["loading"]) == (False, True)
        worker.state = ("starting", "")
        worker.start()
    assert answer.result() == "local"


def test_the_wait_has_its_limit_and_another_route_spares_it(serve, worker, remote):
    worker.state = ("backoff", "It was killed.")
    brain = serve(worker.link, server_only=False, load_wait=0.2)
    assert "It was killed." in error_of(brain.chat(), 503)["message"]
    brain.configure(server_only=False, local_rank=0, remote={"url": remote.url})
    remote.script = [replying(500)]
    assert brain.who_answers() == "remote"


@pytest.mark.parametrize(("state", "told"), [("stopped", "Start the component"), ("blocked", "Install the extra")])
def test_a_stopped_or_blocked_worker_is_not_waited_for(serve, worker, state, told):
    worker.state = (state, "Install the extra local.")
    brain = serve(worker.link, server_only=False)
    assert told in error_of(brain.chat(), 503)["message"]
    status = brain.status()
    assert (status["ready"], status["loading"]) == (False, False) and told in status["detail"]


def test_a_request_that_the_worker_died_on_is_not_sent_again(serve, worker):
    async def die(request):
        request.transport.close()
        return web.Response()

    brain = serve(worker.link, server_only=False)
    worker.script = [die]
    error_of(brain.chat(), 502)
    assert brain.who_answers() == "local"
    assert len(worker.posts) == 2


def test_a_failed_model_shows_its_reason(serve, worker):
    worker.main = worker.main.model_copy(update={"state": "failed", "error": "The file is corrupt."})
    brain = serve(worker.link, server_only=False)
    wait_for(lambda: brain.status()["detail"] == "The file is corrupt.")
    assert not brain.status()["ready"]


def test_load_and_unload_reach_the_worker_except_in_server_only_mode(serve, worker):
    brain = serve(worker.link, server_only=False)
    assert requests.post(f"{brain.root}/models/aux/load").status_code == 202
    assert requests.post(f"{brain.root}/models/main/unload").status_code == 202
    assert [post.path for post in worker.posts] == ["/v1/models/aux/load", "/v1/models/main/unload"]
    assert "main, aux, embed" in error_of(requests.post(f"{brain.root}/models/nope/load"), 404)["message"]
    brain.configure()
    assert "server-only" in error_of(requests.post(f"{brain.root}/models/aux/load"), 400)["message"]
    assert brain.status()["models"] == brain.status()["routes"] == []
