"""Calls to the panel's OpenAI-compatible /v1, with the standard library alone to keep the process small."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

TIMEOUT = 300
MOST_ANSWER_BYTES = 8 << 20
# Far more than an answer needs, because a reasoning model thinks first. The panel raises it for one that needs more.
MOST_TOKENS = 2048


class BrainUnavailable(Exception):
    """No usable answer came. The message says why."""


class NoBrain(BrainUnavailable):
    """The panel has no model, which is a normal way to run."""


@dataclass(frozen=True)
class Answer:
    content: Any  # parsed JSON, or None if the model wrote none
    tokens: int
    seconds: float
    is_local: bool  # one of the panel's own models gave it, so asking costs no money


def record(**properties: Any) -> dict[str, Any]:
    """The JSON schema of an object with just these properties."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


@dataclass(frozen=True)
class BrainClient:
    url: str
    token: str

    def ask(
        self,
        model: str,
        system: str,
        prompt: str,
        schema: Mapping[str, Any],
        examples: Sequence[tuple[str, object]] = (),
        purpose: Literal["play", "chat"] = "play",
        **options: object,
    ) -> Answer:
        """`chat` is for players whom the bot does not obey, and has a small budget of its own."""
        started = time.monotonic()
        turns = [("system", system)]
        for question, answer in examples:  # spaced as a local model must write, or it wanders and cannot be guessed
            turns += [("user", question), ("assistant", json.dumps(answer))]
        reply = self._post(
            "chat/completions",
            purpose,
            model=model,
            messages=[{"role": role, "content": text} for role, text in (*turns, ("user", prompt))],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": schema},
            },
            max_tokens=MOST_TOKENS,
            **options,
        )
        try:
            text = str(reply["choices"][0]["message"]["content"])
            tokens = int((reply.get("usage") or {}).get("total_tokens") or 0)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise BrainUnavailable("the answer is not a chat completion") from error
        return Answer(_parsed(text), tokens, time.monotonic() - started, "program_metrics" in reply)

    def embed(self, model: str, texts: Sequence[str]) -> tuple[str, list[list[float]]]:
        """The name of the model that really answered, and a vector for each text."""
        reply = self._post("embeddings", "play", model=model, input=texts, encoding_format="float")
        try:
            vectors = [[float(part) for part in reply["data"][index]["embedding"]] for index in range(len(texts))]
            return str(reply["model"]), vectors
        except (LookupError, TypeError, ValueError) as error:
            raise BrainUnavailable("the answer holds no embeddings") from error

    def _post(self, path: str, purpose: str, **body: object) -> Any:
        # Imported here because it takes longer than all the rest of the mind's start.
        import http.client
        import urllib.error
        import urllib.request

        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "X-Craftdeck-Timeout": str(TIMEOUT),  # so that the panel turns to another route before we give up
            "X-Craftdeck-Purpose": purpose,
        }
        request = urllib.request.Request(f"{self.url.rstrip('/')}/{path}", json.dumps(body).encode(), headers)
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with without_proxy.open(request, timeout=TIMEOUT) as response:
                return json.loads(response.read(MOST_ANSWER_BYTES))
        except urllib.error.HTTPError as error:
            raise _refusal(error) from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise BrainUnavailable(f"no answer: {error}") from error


def _refusal(response: Any) -> BrainUnavailable:
    try:
        error = json.loads(response.read(MOST_ANSWER_BYTES))["error"]
        return (NoBrain if error.get("code") == "no_brain" else BrainUnavailable)(error["message"])
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return BrainUnavailable(response.reason)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):  # it was cut short
        return None
