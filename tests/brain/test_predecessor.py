"""Operators who move in from the old app: its brain as our endpoint, its model names and its status fields."""

import pytest
from aiohttp import web

from brain.doctor import check_routes
from brain.predecessor import health_fields, status_fields
from brain.predecessor_names import AUX_NAMES, MAIN_NAMES
from tests.brain.provider import replying
from tests.brain.served import HELLO, error_of
from tests.support.waiting import wait_for

ADA = "text-embedding-ada-002"
OLD_NAMES = MAIN_NAMES + AUX_NAMES
BOTH_MODES = {
    *("backend", "cpu_only", "gpu_offload_supported", "gpu_enabled", "n_gpu_layers", "threads", "threads_batch"),
    *("effective_cpus", "cgroup_cpu_quota", "player_mode", "memory_limit_gib", "system_memory_total_gib"),
    *("system_memory_available_gib", "process_rss_gib"),
}


def knowing_only_its_list(provider, refuse):
    async def behave(request):
        if (
            request.path.endswith("/chat/completions")
            and (name := (await request.json())["model"]) not in provider.models
        ):
            return refuse(name)
        return await provider.answer(request)

    provider.behave = behave


@pytest.fixture
def old_app(remote):
    remote.models = [*sorted(OLD_NAMES), ADA]
    knowing_only_its_list(remote, lambda name: web.json_response({"detail": f"Unknown model: {name}"}, status=404))
    return remote


def test_the_old_app_serves_as_the_brain_with_no_model_set(serve, old_app):
    brain = serve(remote={"url": old_app.url})
    assert [brain.who_answers("scout", stream=stream) for stream in (True, False)] == ["remote", "remote"]
    assert [post.body["model"] for post in old_app.posts] == ["main", *["qwen3-coder-30b-a3b-instruct"] * 2]
    route = brain.route("remote")
    assert (route["model"], route["health"], route["errors"]) == ("qwen3-coder-30b-a3b-instruct", "healthy", 0)
    assert "qwen3-coder-30b-a3b-instruct" in brain.status()["detail"]
    assert brain.client().embeddings.create(model=ADA, input="a").data[0].embedding
    [check] = check_routes(brain.gateway.settings)
    assert check.ok and "asked for qwen3-coder-30b-a3b-instruct" in check.detail

    old_app.models = ["aux", "main"]  # that Space has moved too
    brain.who_answers()
    assert (old_app.last["model"], brain.route("remote")["model"]) == ("main", None)


@pytest.mark.parametrize("words", ["Model Not Exist", "main is not a valid model ID", "Invalid model: main"])
def test_a_400_for_an_unknown_model_also_leads_to_a_listed_chat_model(serve, remote, words):
    remote.models = ["text-embedding-3-small", "whisper-1", "talker"]
    knowing_only_its_list(remote, lambda _: web.json_response({"error": {"message": words}}, status=400))
    serve(remote={"url": remote.url}).who_answers()
    assert remote.last["model"] == "talker"


def test_a_provider_with_a_key_and_several_models_is_never_guessed_at(serve, remote):
    knowing_only_its_list(remote, lambda name: web.json_response({"detail": f"Unknown model: {name}"}, status=404))
    brain = serve(remote={"url": remote.url, "api_key": "sk-secret-key"})
    assert "remote-large, remote-small, and none is chosen" in error_of(brain.chat("scout"), 404)["message"]
    assert [post.body["model"] for post in remote.posts] == ["main"]
    assert "Choose its model" in brain.gateway.troubles()[0] and not check_routes(brain.gateway.settings)[0].ok
    remote.models = ["remote-small", ADA]
    assert brain.who_answers() == "remote"


def test_an_endpoint_that_takes_main_keeps_getting_it_and_a_model_that_is_set_is_never_replaced(serve, remote):
    serve(remote={"url": remote.url}).who_answers()
    remote.script = [replying(404, {"detail": "Unknown model: gone"})]
    assert "BRAIN_MODEL" in error_of(serve(remote={"url": remote.url, "model": "gone"}).chat(), 404)["message"]
    assert [post.body["model"] for post in remote.posts] == ["main", "gone"]


def test_an_endpoint_that_lists_no_chat_model_names_the_variable(serve, old_app):
    old_app.models = [ADA]
    assert "BRAIN_MODEL" in error_of(serve(remote={"url": old_app.url}).chat(), 404)["message"]


def test_each_old_name_gets_a_404_that_names_the_fix_and_the_ready_lines_are_that_fix(serve, worker):
    brain = serve(worker.link, server_only=False)
    assert len(set(OLD_NAMES)) == 16
    for name in OLD_NAMES:
        variable = "AUX_MODEL_ALIAS" if name in AUX_NAMES else "MODEL_ALIAS"
        assert f"add it to {variable}" in error_of(brain.chat(model=name), 404)["message"]
    main, aux = ({"aliases": ",".join(names)} for names in (MAIN_NAMES, AUX_NAMES))
    brain.configure(server_only=False, main=main, aux=aux)
    for name in OLD_NAMES:
        assert brain.chat(model=name).json()["model"] != name
        assert worker.last["model"] == ("aux" if name in AUX_NAMES else "main")


def test_the_fix_is_named_when_a_remote_endpoint_refuses_an_old_name(forwarding, remote):
    remote.behave = replying(404)
    assert "MODEL_ALIAS" in error_of(forwarding.chat(model="voyager-qwen3-4b"), 404)["message"]


@pytest.mark.parametrize("content", ["Be brief.", [{"type": "text", "text": "Be brief."}]])
def test_player_mode_joins_the_first_system_message_once(serve, remote, content):
    player = {"player_mode": True, "player_prompt": "Survive."}
    behind = serve(remote={"url": remote.url}, **player)
    serve(remote={"url": behind.url}, **player).who_answers(messages=[{"role": "system", "content": content}, *HELLO])
    assert remote.last["messages"] == [{"role": "system", "content": "Survive.\n\nBe brief."}, *HELLO]


def test_the_status_fields_in_server_only_mode(forwarding, remote):
    public = {"backend": "cpu-only", "n_gpu_layers": 0, "local_models": False}
    roles = {"chat": f"{remote.url}/chat/completions", "embeddings": f"{remote.url}/embeddings"}
    private = {**public, "brain_base_url": remote.url, "roles": roles}
    assert health_fields(forwarding.gateway, private=False) == public
    assert health_fields(forwarding.gateway, private=True) == private
    status = status_fields(forwarding.gateway)
    assert status.keys() == BOTH_MODES | private.keys()
    assert status["threads"] >= 1 and 0 < status["process_rss_gib"] < status["system_memory_total_gib"]


def test_the_status_fields_with_local_models(serve, worker):
    worker.main = worker.main.model_copy(update={"state": "failed", "error": "It is corrupt.", "context": 512})
    brain = serve(worker.link, server_only=False, main={"repo": "a/b", "file": "chat.gguf", "revision": "v2"})
    wait_for(lambda: health_fields(brain.gateway, private=True)["error"] == "It is corrupt.")
    public = health_fields(brain.gateway, private=False)
    others = {f"{role}_{key}" for role in ("aux", "embedding") for key in ("model", "ready", "loading")}
    assert public.keys() == {"backend", "n_gpu_layers", "local_models", "model", *others}
    assert (public["model"], public["aux_model"], public["aux_ready"]) == ("chat", "granite-4.0-h-tiny-Q4_K_M", False)
    status = status_fields(brain.gateway)
    assert status.keys() > BOTH_MODES | {"aux_error", "embedding_error", "model_load_seconds", "ubatch", "flash_attn"}
    told = ("model_repo", "model_file", "model_revision", "model_error", "context", "threads", "max_tokens_cap")
    assert [status[key] for key in told] == ["a/b", "chat.gguf", "v2", "It is corrupt.", 512, 3, 2048]
