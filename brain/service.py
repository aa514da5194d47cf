"""What /v1 does for one request, from its parsed body to the items of its answer."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass

from brain.errors import BrainError
from brain.exchanges import Exchanges
from brain.protocol import chat
from brain.protocol.bodies import Json, without_nulls
from brain.protocol.embeddings import EmbeddingRequest, embedding_answer
from brain.protocol.functions import functions_to_tools, tools_to_function
from brain.routing import negotiation
from brain.routing.dispatch import Dispatcher, RoutedRequest, UnknownModel
from brain.routing.failures import LOOP_DETECTED, RouteFailure
from brain.routing.route import Route, Target
from brain.routing.table import Table
from brain.routing.upstream import RouteClient
from brain.usage import Meter
from brain.vision import Descriptions

MAX_HOPS = 8

_LISTING_SECONDS = 5
_LOOP = "This request is going round in a loop. BRAIN_BASE_URL, or another route, leads back to its own panel."


@dataclass(frozen=True)
class Service:
    """Made for each request, which so sees one configuration from start to end."""

    table: Table
    dispatcher: Dispatcher
    descriptions: Descriptions
    exchanges: Exchanges

    async def chat(self, body: Json) -> AsyncGenerator[Json, None]:
        """The chunks of the answer: only one unless it is streamed. What can be refused is, before the first item."""
        settings = self.dispatcher.settings
        last: Json = {}
        usage = None
        with self._admitted(body, chat.chat_request) as meter:
            request = functions_to_tools(chat.chat_request(body))
            if settings.player_mode:
                request = chat.as_player(request, settings.player_prompt)
            meter.prompt_length = sum(len(part.get("text") or "") for part in chat.parts(request))
            with self.exchanges.recording(self.dispatcher.sender.caller, request, meter) as turn:
                async with contextlib.aclosing(self._ask(request, meter, settings.vision)) as chunks:
                    async for last in chunks:
                        usage = last.pop("usage", None) or usage
                        for choice in (choice for choice in last["choices"] if choice["index"] == 0):
                            turn.add(choice)
                        if body.get("functions"):
                            tools_to_function(last)
                        if request.get("stream") and last["choices"]:
                            yield last
        usage = meter.as_usage() | without_nulls(usage or {})
        if not request.get("stream"):
            yield {**last, "usage": usage}
        elif request.get("stream_options", {}).get("include_usage"):
            yield {**last, "choices": [], "usage": usage}

    async def whole(self, body: Json) -> Json:
        [chunk] = [item async for item in self.chat(body)]
        return chunk

    async def embeddings(self, body: Json) -> bytes:
        """The answer as JSON, which for a large batch is too slow to write on the event loop."""
        with self._admitted(body, EmbeddingRequest.parse) as meter:
            request = EmbeddingRequest.parse(body)
            targets = self.table.embedding(request.model)
            texts = await asyncio.to_thread(request.texts)
            meter.prompt_length = sum(map(len, texts))

            async def payload(_: Target) -> list[str]:
                return texts

            routed = RoutedRequest(meter, targets, RouteClient.embed, payload)
            [vectors] = [item async for item in self.dispatcher.answer(routed)]
            return await asyncio.to_thread(embedding_answer, request, vectors, meter.tokens["prompt"])

    async def models(self) -> list[Json]:
        """Our own names, then the remote endpoint's, since any of those is forwarded."""
        self._refuse_loop()
        listed: dict[str, Json] = {name: {"id": name} for name in self.table.names()}
        if self.table.remote:
            with contextlib.suppress(BrainError):
                for entry in await self.models_of(self.table.remote):
                    listed.setdefault(entry["id"], entry)
        return [{"object": "model", "created": 0, "owned_by": "craftdeck", **entry} for entry in listed.values()]

    async def models_of(self, route: Route) -> list[Json]:
        return await RouteClient(
            self.dispatcher.session, route, self.dispatcher.sender.headers, _LISTING_SECONDS
        ).models()

    def _ask(self, request: Json, meter: Meter, vision: str | None) -> AsyncGenerator[Json, None]:
        name = request["model"]
        targets = self.table.chat(name)
        has_images = chat.has_images(request)
        if has_images and not vision:
            targets = [target for target in targets if target.route.settings.images]
            if not targets:
                advice = "Ask one that does, or set brain.vision to one, which will then describe them."
                raise BrainError(400, f"The model {name} takes no images. {advice}", param="messages")

        async def payload(target: Target) -> Json:
            if vision and has_images and not target.route.settings.images:
                return await self._described(request, vision, meter)
            return request

        bot = self.dispatcher.sender.bot
        return self.dispatcher.answer(
            RoutedRequest(meter, targets, negotiation.chat, payload, (bot, name) if bot else None)
        )

    async def _described(self, request: Json, vision: str, meter: Meter) -> Json:
        async def complete(question: Json) -> Json:
            [completion] = [item async for item in self._ask(question, meter, None)]
            return completion

        try:
            return await self.descriptions.replace_images(request, vision, complete)
        except BrainError as error:
            message = f"The vision model {vision} could not describe an image. {error.message}"
            raise RouteFailure(error.status, message, code="vision_failed", retry_after=error.retry_after) from None

    @contextlib.contextmanager
    def _admitted(self, body: Json, check: Callable[[Json], object]) -> Iterator[Meter]:
        if not self.table.routes:  # a panel needs no brain, so this is no error to count
            check(body)
            raise self.table.no_brain(body.get("model"))
        with self.dispatcher.usage.request(self.dispatcher.sender.caller) as meter:
            self._refuse_loop()
            try:
                yield meter
            except UnknownModel as error:
                raise self.table.unknown(str(body.get("model")), error.message) from None

    def _refuse_loop(self) -> None:
        *earlier, here = self.dispatcher.sender.via
        if here in earlier or len(earlier) >= MAX_HOPS:
            raise BrainError(LOOP_DETECTED, _LOOP, code="loop_detected")
