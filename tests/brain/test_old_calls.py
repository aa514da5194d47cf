"""Calls written against the first release, with its names and keywords."""

import asyncio

from brain.protocol.leaks import LeakMender

from brain.protocol.answers import ChunkTidier, tidy_completion
from brain.routing.route import Route
from brain.routing.upstream import Exchange, new_session
from brain.settings import RouteSettings
from tests.brain.provider import chunk, completion


def test_answers_are_tidied():
    whole = tidy_completion(completion({"content": "<think>Hm.</think>Ok"}), "m", mender=LeakMender({}))
    assert whole["choices"][0]["message"]["reasoning_content"] == "Hm."
    assert ChunkTidier("m", mender=None).tidy(chunk({}))["choices"][0]["delta"] == {"role": "assistant"}


def test_a_route_is_asked(remote):
    async def ask():
        route = Route("remote", "remote", RouteSettings(url=remote.url))
        route.chat_breaker.trying(patience=5)
        async with new_session() as session, route.queue.slot("scout", 1, patience=5), route.patience(60):
            return await Exchange(session, route, {}, patience=60).models()

    assert [model["id"] for model in asyncio.run(ask())] == remote.models
