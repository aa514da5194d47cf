"""The brain's fields of /health and /status, under the names that scripts written for the old app poll."""

import psutil

from brain import resources
from brain.gateway import Gateway
from brain.local.settings import HubFile
from brain.protocol.bodies import Json
from common.units import GB

_PREFIXES = {"main": "", "aux": "aux_", "embed": "embedding_"}


def health_fields(gateway: Gateway, *, private: bool) -> Json:
    """`private` adds the addresses and errors, which only a caller with a token may read."""
    return _health(gateway, gateway.status(), private)


def status_fields(gateway: Gateway) -> Json:
    settings, status = gateway.settings, gateway.status()
    memory, has_gpu = psutil.virtual_memory(), status["cpu_only"] is False
    fields = {
        **_health(gateway, status, True),
        "cpu_only": not has_gpu,
        "gpu_offload_supported": has_gpu,
        "gpu_enabled": _offloads(status),
        "threads": (threads := status["threads"] or settings.threads or resources.cpu_budget()),
        "threads_batch": status["threads_batch"] or settings.threads_batch or threads,
        "effective_cpus": resources.cpu_budget(),
        "cgroup_cpu_quota": resources.cpu_quota(),
        "player_mode": settings.player_mode,
        "memory_limit_gib": round(status["memory_limit"] / GB, 2),
        "system_memory_total_gib": round(memory.total / GB, 2),
        "system_memory_available_gib": round(memory.available / GB, 2),
        "process_rss_gib": round(psutil.Process().memory_info().rss / GB, 2),
    }
    return fields if settings.server_only else fields | _main_model(gateway, status)


def _health(gateway: Gateway, status: Json, private: bool) -> Json:
    fields: Json = {
        "backend": "gpu" if _offloads(status) else "cpu-only",
        "n_gpu_layers": -1 if _offloads(status) else 0,  # to llama.cpp, -1 is as many as fit
        "local_models": not status["server_only"],
    }
    if status["server_only"]:
        url = gateway.table.remote and gateway.table.remote.url
        roles = {"chat": url and f"{url}/chat/completions", "embeddings": url and f"{url}/embeddings"}
        return fields | ({"brain_base_url": url, "roles": roles} if private else {})
    for name, prefix in _PREFIXES.items():
        model = _reported(status, name)
        fields[f"{prefix}model"] = model.get("source", "").rpartition("/")[2].removesuffix(".gguf") or None
        if prefix:  # for the main model these two are the panel's own fields, and count remote routes too
            fields[f"{prefix}ready"] = model.get("state") == "loaded"
            fields[f"{prefix}loading"] = model.get("state") in ("downloading", "loading")
        if private:
            fields[f"{prefix}error"] = model.get("error")
    return fields


def _main_model(gateway: Gateway, status: Json) -> Json:
    settings, reported = gateway.settings, _reported(status, "main")
    model = next((model for model in settings.local_models() if model.name == "main"), None)
    on_hub = model.source if model and isinstance(model.source, HubFile) else None
    return {
        "model_repo": on_hub and on_hub.repo,
        "model_file": on_hub.file if on_hub else reported.get("source"),
        "model_revision": on_hub and on_hub.revision,
        "model_load_seconds": reported.get("load_seconds"),
        "model_error": reported.get("error"),
        "context": reported.get("context") or (model and model.context),
        "batch": model and model.batch,
        "ubatch": settings.ubatch,
        "flash_attn": settings.flash_attention,
        "default_max_tokens": settings.default_max_tokens,
        "max_tokens_cap": settings.max_tokens_cap,
    }


def _reported(status: Json, name: str) -> Json:
    return next((model for model in status["models"] if model["name"] == name), {})


def _offloads(status: Json) -> bool:
    """The builtin engine computes on the CPU, even in a build that could use a GPU."""
    return status["engine"] == "llama-server" and status["cpu_only"] is False
