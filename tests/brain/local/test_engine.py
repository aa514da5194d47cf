"""However a request is computed, it must give the probabilities of a fresh, lone one."""

import json
import math
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.brain.local.worker import NEVER_END, Worker, conversation
from tests.support.models import chat_model, exact_chat_model
from tests.support.random_models import attention_model, hybrid_model
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

MODELS = {"attention": attention_model, "hybrid": hybrid_model, "real": exact_chat_model}
TINY = ["attention", "hybrid"]
# Quantized weights or keys would hide a small fault: with them, llama.cpp's own log-probabilities move by up to 0.4
# with the size of a batch. So all is F32 here, and one test covers the default types.
EXACT = {"kv_type": "f32"}
ROUNDING = 0.002
QUANTIZED_ROUNDING = 0.1  # of a probability


def words(seed, count):
    return " ".join(random.Random(seed).choices(["mine", "oak", "stone", "craft", "night", "eat", "run"], k=count))


@pytest.fixture(scope="module")
def settings():
    return {"models": {name: {"path": make()} for name, make in MODELS.items()}, "batch": 64, **EXACT}


@pytest.fixture(scope="module")
def worker(tmp_path_factory, settings):
    with Worker(tmp_path_factory.mktemp("worker"), **settings) as worker:
        yield worker


@pytest.fixture(scope="module")
def fresh(tmp_path_factory, settings):
    """Asks a model that was loaded for this one request."""
    with Worker(tmp_path_factory.mktemp("fresh"), **settings, slots=1, prefix_memory_mb=0) as worker:

        def answer(model, messages, **fields):
            result = ask(worker, model, messages, **fields)
            assert cached(result) == 0
            worker.request("POST", f"/v1/models/{model}/unload")
            worker.wait_for_state(model, "unloaded")
            return result

        yield answer


def ask(worker, model, messages, **fields):
    endless = {} if model == "real" else NEVER_END
    return worker.chat(messages, model=model, logprobs=True, top_logprobs=3, **endless, **fields)


def cached(answer):
    return answer["usage"]["prompt_tokens_details"]["cached_tokens"]


def probabilities(answer):
    tokens = answer["choices"][0]["logprobs"]["content"]
    return [option["logprob"] for token in tokens for option in token["top_logprobs"]]


def assert_same(answer, expected):
    assert probabilities(answer) == pytest.approx(probabilities(expected), abs=ROUNDING)
    assert answer["choices"][0]["message"] == expected["choices"][0]["message"]


def prefix_files(worker, model):
    return list((worker.folder / "prefixes" / model).glob("*.prefix"))


@pytest.mark.parametrize("model", MODELS)
def test_a_system_prompt_is_reused_after_another_role_has_spoken(worker, fresh, model):
    first = ask(worker, model, conversation("The secret is apple.", words(1, 60)))
    other = ask(worker, model, conversation("Where now?", words(2, 60)))
    messages = conversation("Where now?", words(1, 60))
    again = ask(worker, model, messages)
    assert cached(first) < 32 and cached(again) > 60
    assert_same(again, fresh(model, messages))
    assert probabilities(again) != pytest.approx(probabilities(other), abs=ROUNDING)  # so the comparison can fail


@pytest.mark.parametrize("model", TINY)
def test_requests_at_the_same_moment_do_not_see_each_other(worker, fresh, model):
    requests = [conversation(f"{index} {words(index, 3 * index)}", words(10 + index % 2, 50)) for index in range(6)]
    with ThreadPoolExecutor(len(requests)) as pool:
        answers = list(pool.map(lambda messages: ask(worker, model, messages, max_tokens=12), requests))
    for messages, answer in zip(requests, answers, strict=True):
        assert_same(answer, fresh(model, messages, max_tokens=12))
    assert sum(cached(answer) < 50 for answer in answers) == 2  # each system prompt was computed once


@pytest.mark.parametrize("model", TINY)
def test_a_repeated_request_is_computed_again_and_guesses_do_not_change_it(worker, fresh, model):
    messages = conversation("List some tools.")
    expected = fresh(model, messages, max_tokens=20)
    for _ in range(3):
        answer = ask(worker, model, messages, max_tokens=20)
        assert cached(answer) < answer["usage"]["prompt_tokens"]
        assert_same(answer, expected)
    sampled = {"temperature": 1.5, "seed": 3, "max_tokens": 20}
    assert_same(ask(worker, model, messages, **sampled), fresh(model, messages, **sampled))


@pytest.mark.parametrize("model", TINY)
def test_system_prompts_that_differ_only_in_their_tails_share_their_heads(worker, fresh, model):
    requests = [conversation("Go.", f"{words(20, 80)} {index} {words(index, 20)}") for index in range(3)]
    for messages in requests:
        ask(worker, model, conversation("Something else."))
        answer = ask(worker, model, messages)
        assert_same(answer, fresh(model, messages))
    assert cached(answer) >= len(words(20, 80))


@pytest.mark.parametrize("model", TINY)
def test_a_conversation_goes_on_from_its_last_turn(worker, fresh, model):
    messages = conversation(words(30, 100), "Be brief.")
    ask(worker, model, messages)
    ask(worker, model, conversation("Something else."))
    messages += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "And then?"}]
    answer = ask(worker, model, messages)
    assert cached(answer) > len(words(30, 100))
    assert_same(answer, fresh(model, messages))


@pytest.mark.parametrize("model", TINY)
def test_an_answer_survives_the_context_growing_under_it(worker, fresh, model):
    messages = conversation(words(40, 100))
    assert_same(ask(worker, model, messages, max_tokens=700), fresh(model, messages, max_tokens=700))


def test_a_killed_worker_comes_back_warm_and_drops_a_damaged_or_stale_file(tmp_path, settings, fresh):
    messages = conversation("What next?", words(50, 60))
    with Worker(tmp_path, **settings) as worker:
        for model in TINY:
            ask(worker, model, conversation("Hello.", words(50, 60)))
        wait_for(lambda: all(prefix_files(worker, model) for model in TINY))
        worker.kill()
        worker.start()
        for model in TINY:
            answer = ask(worker, model, messages)
            assert cached(answer) > 60
            assert_same(answer, fresh(model, messages))
        worker.kill()
        shutil.rmtree(tmp_path / "prompts")  # or the worker would compute this prompt ahead
        (file,) = prefix_files(worker, "hybrid")
        file.write_bytes(file.read_bytes()[:-500] + bytes(500))
        answer = ask(worker.start(), "hybrid", messages)
        assert cached(answer) == 0
        assert_same(answer, fresh("hybrid", messages))
        wait_for(file.exists)
    with Worker(tmp_path, **{**settings, "kv_type": "f16"}) as worker:
        worker.request("POST", "/v1/models/hybrid/load")
        worker.wait_for_state("hybrid", "loaded")
        assert not file.exists()
        assert cached(ask(worker, "hybrid", messages)) == 0


def test_after_a_wipe_a_system_prompt_that_kept_coming_is_computed_before_it_is_asked_for(
    tmp_path, settings, worker, fresh
):
    returning = words(55, 60)
    for model in TINY:
        for system in (returning, words(56, 60), returning):
            ask(worker, model, conversation("Hello.", system))
        known = json.loads((worker.folder / "prompts" / f"{model}.json").read_text())
        texts = [bytes(token for token in tokens if token < 256).decode() for tokens in known["prompts"]]
        assert returning in texts[0] and not any(words(56, 60) in text for text in texts)
    with Worker(tmp_path, **settings) as wiped:
        shutil.copytree(worker.folder / "prompts", tmp_path / "prompts")
        for model in TINY:
            wiped.request("POST", f"/v1/models/{model}/load")
            wait_for(lambda model=model: prefix_files(wiped, model))
            answer = ask(wiped, model, conversation("What next?", returning))
            assert cached(answer) > len(returning)
            assert_same(answer, fresh(model, conversation("What next?", returning)))


def test_the_default_types_agree_too_when_restored_and_batched(tmp_path):
    secrets = ["Alice", "Peter", "George"]  # the model is sure of these, so rounding cannot change a word
    manner = "You are a helpful assistant who answers in one short sentence. " * 4
    requests = [conversation("What is your name?", f"Your name is {secret}. {manner}") for secret in secrets]

    def chances(answer):
        return {token["token"]: math.exp(token["logprob"]) for token in answer["choices"][0]["logprobs"]["content"]}

    with Worker(tmp_path, models={"real": {"path": chat_model()}}) as worker, ThreadPoolExecutor(4) as pool:
        expected = [ask(worker, "real", messages, max_tokens=6) for messages in requests]
        wait_for(lambda: len(prefix_files(worker, "real")) == len(secrets))
        worker.kill()
        worker.start()
        answers = list(pool.map(lambda messages: ask(worker, "real", messages, max_tokens=6), requests))
    for secret, answer, lone in zip(secrets, answers, expected, strict=True):
        assert cached(lone) < 32 and cached(answer) > 40
        assert chances(answer) == pytest.approx(chances(lone), abs=QUANTIZED_ROUNDING)
        assert [word for word in secrets if word in answer["choices"][0]["message"]["content"]] == [secret]


def test_a_request_too_long_to_share_memory_runs_alone(tmp_path, fresh):
    requests = [conversation(words(80, 360)), conversation("Hello."), conversation(words(81, 360))]
    limit = (512 << 20) + 2 * attention_model().stat().st_size
    settings = {"models": {"attention": {"path": attention_model()}}, "batch": 8192, "ubatch": 8192, "slots": 32}
    settings |= EXACT
    with Worker(tmp_path, memory_limit=limit, **settings) as worker, ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda messages: ask(worker, "attention", messages), requests))
        wait_for(lambda: [file for file in prefix_files(worker, "attention") if file.stem.endswith("-1")])
    for messages, answer in zip(requests, answers, strict=True):
        assert_same(answer, fresh("attention", messages))
