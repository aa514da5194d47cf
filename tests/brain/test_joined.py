from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.brain.served import error_of
from tests.support.waiting import wait_for


def register(brain, name, machine, **fields):
    return requests.put(f"{brain.root}/routes/{name}", json={"url": machine.url, "ttl": 600, **fields}, timeout=60)


def test_a_machine_serves_from_when_it_joins_until_it_leaves(serve, provider):
    brain, phone = serve(), provider("phone")
    assert register(brain, "phone", phone, model="tiny", api_key="phone-key").status_code == 201
    assert brain.who_answers() == "phone"
    assert (phone.last["model"], phone.posts[0].headers["Authorization"]) == ("tiny", "Bearer phone-key")
    assert register(brain, "phone", phone, model="tiny", api_key="phone-key").status_code == 200
    brain.configure(daily_tokens=100)
    [route] = requests.get(f"{brain.root}/routes").json()["routes"]
    assert (route["origin"], route["url"], route["health"]) == ("joined", phone.url, "healthy")
    assert route["tokens_per_second"] > 0 and "phone-key" not in str(route)
    assert requests.delete(f"{brain.root}/routes/phone").status_code == 204
    error_of(brain.chat(), 503)
    error_of(requests.delete(f"{brain.root}/routes/phone"), 404)


@pytest.mark.slow
def test_a_silent_machine_is_dropped_and_its_requests_move_on(serve, provider, remote):
    brain, phone = serve(remote={"url": remote.url, "rank": 20}), provider("phone")
    phone.gate.clear()
    with ThreadPoolExecutor(2) as pool:
        register(brain, "phone", phone, concurrency=1, timeout=3000, ttl=3)
        answers = [pool.submit(brain.who_answers) for _ in range(2)]
        wait_for(
            lambda: (
                register(brain, "phone", phone, concurrency=1, timeout=3000, ttl=3) and brain.route("phone")["waiting"]
            )
        )
    assert [answer.result() for answer in answers] == ["remote", "remote"]
    assert [route["name"] for route in brain.status()["routes"]] == ["remote"]


def test_a_joined_machine_never_changes_the_default_embedding_model(serve, provider):
    brain, phone = serve(), provider("phone")
    register(brain, "phone", phone, embed_model="minilm")
    assert "BRAIN_EMBED_MODEL" in error_of(brain.post("embeddings", {"input": "a"}), 503)["message"]
    brain.configure(remote={"embed_model": "minilm"})
    assert brain.post("embeddings", {"input": "a"}).json()["model"] == "minilm-v2"


def test_what_cannot_join_is_told_why(serve, provider):
    phone, other = provider("phone"), provider("other")
    brain = serve(routes={"lab": {"url": other.url}})
    register(brain, "phone", phone)
    error_of(register(brain, "phone", other), 409)
    for name in ("lab", "remote", "local-main", "two words"):
        error_of(register(brain, name, phone), 400)
    assert error_of(register(brain, "new", phone, url="phone"), 400)["param"] == "url"
    assert "loop" in error_of(register(brain, "itself", brain), 508)["message"]
    other.stop()
    assert "cannot be reached" in error_of(register(brain, "new", other), 502)["message"]
