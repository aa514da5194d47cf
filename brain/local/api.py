"""The worker's private HTTP API, on 127.0.0.1. Both engines serve it.

Every route needs `Authorization: Bearer <token>`. A model is named by `LocalModel.name`, never by an alias.
Errors have OpenAI's shape (`BrainError.body`).

POST /v1/chat/completions      OpenAI's request and answer. `usage` has `prompt_tokens_details.cached_tokens`,
                               and beside it stand `backend` and `program_metrics`.
                               A stream opens only once the request is known to be good; it ends with `[DONE]`,
                               or with an `{"error": ...}` event. Closing the connection cancels the request.
POST /v1/embeddings            OpenAI's request and answer, with vectors of length 1.
POST /v1/attention             A chat request with one more field, the text `answer`; `Attention`. One at a time.
GET  /v1/status                `WorkerStatus`.
POST /v1/models/<name>/load    202 and its `ModelStatus`, at once. Also tries a failed model again.
POST /v1/models/<name>/unload  202 and its `ModelStatus`. Requests in progress finish first.
PUT  /v1/peers/<name>          A `Loan`, or its heartbeat: 201 if it is new, else 200. DELETE ends it.
GET  /health                   200, or 503 when inference has work and has stopped making progress.

All of them answer while models download or load. A request for such a model waits for up to `load_wait` seconds and
then gets 503 `model_loading`; one for a failed model gets 503 `model_failed` at once.
Each chat model advances `slots` requests together, and the gateway's queue sends it no more than that.
"""

from importlib.metadata import version
from ipaddress import IPv4Address
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, field_validator

from brain.local.settings import HubFile, Kind, LocalModel

SETTINGS_VARIABLE = "CRAFTDECK_WORKER_SETTINGS"
TOKEN_VARIABLE = "CRAFTDECK_WORKER_TOKEN"
MAX_BODY_BYTES = 64 << 20
ATTENTION_SECONDS = 300

ModelState = Literal["unloaded", "downloading", "loading", "loaded", "failed"]


class Attention(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    prompt: list[str]  # its tokens
    answer: list[str]
    layers: list[int]  # those that have attention, counted from 0
    weights: bytes  # float16, by layer, token of the answer, and token of the prompt and the answer

    def of(self, layer: int, token: int) -> NDArray[np.float16]:
        """The weight of each earlier token when this one of the answer was chosen, as the mean of the layer's heads."""
        weights = np.frombuffer(self.weights, np.float16).reshape(len(self.layers), len(self.answer), -1)
        return weights[self.layers.index(layer), token, : len(self.prompt) + token]


def engine_version() -> str:
    return version("llama-cpp-python")


class Loan(BaseModel):
    """Memory that another machine offers for the model named in `brain.split`."""

    address: str  # of its RPC server
    memory_bytes: int = Field(ge=1, le=1 << 50)
    version: str = Field(max_length=100)  # of llama-cpp-python, whose protocol changes with each release
    run: str = Field("", max_length=100)  # changes when that server starts again, and so has lost what it held
    ttl: float = Field(15, ge=0.5, le=3600)  # seconds without a heartbeat after which it is dropped

    @field_validator("address")
    @classmethod
    def _is_private(cls, address: str) -> str:
        try:
            text, port = address.split(":")
            host, number = IPv4Address(text), range(1, 65536).index(int(port)) + 1
        except ValueError:
            raise ValueError("must be an IPv4 address and a port, such as 10.0.0.7:50052") from None
        if host.is_global or host.is_unspecified or host.is_link_local:
            raise ValueError("must be one address on a private network, since anyone who reaches it can run code there")
        return f"{host}:{number}"


class Layers(BaseModel):
    """What one machine holds of a split model. The first also has the input, and the last the output."""

    machine: str
    layers: list[int]  # counted from 0
    weights_bytes: int  # estimated, as if all layers were of one size


class ModelStatus(BaseModel):
    name: str
    kind: Kind
    source: str  # the file's name, or repository/file
    preload: bool
    state: ModelState = "unloaded"
    progress: float | None = None  # 0 to 1, while downloading or loading
    load_seconds: float | None = None
    error: str | None = None
    context: int | None = None  # tokens that a request may hold, once loaded
    memory_bytes: int | None = None  # the most that it is expected to take, once loaded
    split: list[Layers] = []  # for the model named in `brain.split`, once loaded
    departed: list[str] = []  # the peers that left, and so made it load again

    @classmethod
    def of(cls, model: LocalModel) -> Self:
        source = str(model.source) if isinstance(model.source, HubFile) else model.source.name
        return cls(name=model.name, kind=model.kind, source=source, preload=model.preload)


class Performance(BaseModel):
    """Totals since the worker started; the two speeds cover the last 50 answers. None until there has been one."""

    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    cache_hit_rate: float | None = None  # the share of prompt tokens that were not computed again
    first_token_seconds: float | None = None
    tokens_per_second: float | None = None


class WorkerStatus(BaseModel):
    models: list[ModelStatus]
    threads: int
    threads_batch: int
    cpu_only: bool | None  # asked of the llama.cpp build; None if it could not say
    performance: Performance
    cpu_backend: str | None = None  # the kernels that the built-in engine chose for this CPU
    n_gpu_layers: int | None = None  # None if llama-server decides
    peers: dict[str, int] | None = None  # the bytes that each lends; None without `brain.split`
