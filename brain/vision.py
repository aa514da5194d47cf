"""Words in place of images, for models that take none."""

import asyncio
import hashlib
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from weakref import WeakValueDictionary

from brain.protocol.bodies import Json

_REMEMBERED = 1024
_MAX_TOKENS = 1024
_INSTRUCTION = (
    "Describe this image for someone who cannot see it: what is in it, where, and any text that it shows. "
    "Be specific and brief."
)


class Descriptions:
    """Each image is described once, however often a conversation repeats it and however many ask at a time."""

    def __init__(self) -> None:
        self._known: OrderedDict[bytes, str] = OrderedDict()
        self._turns: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def replace_images(self, request: Json, model: str, complete: Callable[[Json], Awaitable[Json]]) -> Json:
        messages = []
        for message in request["messages"]:
            if isinstance(message.get("content"), list):
                content = [
                    await self._describe(part, model, complete) if part["type"] == "image_url" else part
                    for part in message["content"]
                ]
                message = {**message, "content": content}
            messages.append(message)
        return {**request, "messages": messages}

    async def _describe(self, image: Json, model: str, complete: Callable[[Json], Awaitable[Json]]) -> Json:
        key = hashlib.sha256(f"{model}\n{image['image_url']['url']}".encode()).digest()
        async with self._turns.setdefault(key, asyncio.Lock()):
            if not (description := self._known.get(key)):
                question = {"role": "user", "content": [{"type": "text", "text": _INSTRUCTION}, image]}
                answer = await complete({"model": model, "messages": [question], "max_tokens": _MAX_TOKENS})
                description = self._known[key] = answer["choices"][0]["delta"].get("content") or ""
            self._known.move_to_end(key)
            if len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        return {"type": "text", "text": f"[An image: {description or 'it could not be described'}]"}
