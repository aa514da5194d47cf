"""The local keys of the YAML section `brain`."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from common.settings import FILE_ONLY, Section, split_at_commas
from common.units import MB

MAX_CONTEXT = 1 << 20
ADA = "text-embedding-ada-002"  # what clients ask for by default

Kind = Literal["chat", "embedding"]
Engine = Literal["builtin", "llama-server"]
KvType = Literal["f32", "f16", "bf16", "q8_0", "q4_0"]

Aliases = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,200}$")]],
    BeforeValidator(split_at_commas),
    Field(max_length=100),
]
ModelName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$")]
Words = Annotated[list[Annotated[str, Field(pattern=r"^[^\x00]*$")]], Field(max_length=200)]


class ModelSettings(Section):
    kind: Kind | None = Field(None, description="`chat` or `embedding`; chat for all but `embed`.")
    enabled: bool = Field(True, description="Offer this model.")
    path: Path | None = Field(None, description="A GGUF file on this machine, in place of a download.")
    repo: str | None = Field(None, pattern=r"^[\w.-]+(/[\w.-]+)?$", description="Its repository on the hub.")
    file: str | None = Field(
        None,
        pattern=r"^[^\x00-\x1f]{1,500}$",
        description="The GGUF file in that repository; of a split model, the first part.",
    )
    revision: str | None = Field(None, pattern=r"^[\w./-]{1,200}$", description="A branch, tag or commit.")
    aliases: Aliases = Field([], description="Further names for it, as a list or separated by commas.")
    context: int | None = Field(
        None, ge=64, le=MAX_CONTEXT, description="Tokens a request may hold; `brain.context` for chat, else 8192."
    )
    batch: int | None = Field(None, ge=32, le=32768, description="Tokens computed in one step, over `brain.batch`.")
    preload: bool | None = Field(
        None, description="Load it at the start; `main` and `embed` follow `brain.preload`, others wait for first use."
    )
    mmproj: Path | None = Field(None, description="A vision projector, for the engine `llama-server`.")
    arguments: Words = Field(
        [], description="Further arguments for the engine `llama-server`.", json_schema_extra=FILE_ONLY
    )


@dataclass(frozen=True)
class HubFile:
    repo: str
    file: str
    revision: str | None = None

    def __str__(self) -> str:
        return f"{self.repo}/{self.file}"


@dataclass(frozen=True)
class LocalModel:
    """A model with every default filled in."""

    name: str
    kind: Kind
    aliases: tuple[str, ...]
    source: Path | HubFile
    context: int
    batch: int
    preload: bool
    mmproj: Path | None = None
    arguments: tuple[str, ...] = ()


_DEFAULT_FILES = {
    "main": HubFile("unsloth/Qwen3-4B-Instruct-2507-GGUF", "Qwen3-4B-Instruct-2507-Q4_K_M.gguf"),
    "aux": HubFile(
        "ibm-granite/granite-4.0-h-tiny-GGUF",
        "granite-4.0-h-tiny-Q4_K_M.gguf",
        "08d5a8a9741dd5c1a95d2d39e25253226aa1464e",
    ),
    "embed": HubFile(
        "Qwen/Qwen3-Embedding-0.6B-GGUF", "Qwen3-Embedding-0.6B-Q8_0.gguf", "370f27d7550e0def9b39c1f16d3fbaa13aa67728"
    ),
}
_EMBEDDING_CONTEXT = 8192
# For a reserve made before the download: the rough sizes of the default files, and a guess for any other.
_EXPECTED_MB = {"main": 2500, "aux": 4300, "embed": 650}
_UNKNOWN_MB = 4000


class LocalSettings(Section):
    server_only: bool = Field(True, description="Never download or load a local model.")
    engine: Engine = Field("builtin", description="`builtin`, or `llama-server` for GPUs and vision models.")
    llama_server: Words = Field(
        ["llama-server"],
        min_length=1,
        description="The command of the engine `llama-server`, as a list of words.",
        json_schema_extra=FILE_ONLY,
    )
    main: ModelSettings = Field(ModelSettings(), description="The chat model.")
    aux: ModelSettings = Field(ModelSettings(), description="A second chat model, loaded on first use.")
    embed: ModelSettings = Field(ModelSettings(), description="The embedding model.")
    models: dict[ModelName, ModelSettings] = Field({}, max_length=100, description="Further local models, by name.")
    hub_cache: Path | None = Field(None, description="Where downloaded models are kept; the hub's own by default.")
    preload: bool = Field(True, description="Load `main` and `embed` at the start, not on first use.")
    max_loaded: int = Field(3, ge=1, le=100, description="Models in memory at once; the least recently used leaves.")
    load_wait: float = Field(600, ge=0, le=86_400, description="Seconds a request waits for a download or a load.")
    threads: int | None = Field(None, ge=1, le=512, description="Threads that write answers; the CPU quota by default.")
    threads_batch: int | None = Field(None, ge=1, le=512, description="Threads that read prompts; as `threads`.")
    context: int = Field(
        32768, ge=64, le=MAX_CONTEXT, description="Tokens a request may hold; less if the model or memory demands."
    )
    batch: int = Field(256, ge=32, le=32768, description="The most prompt tokens computed in one step.")
    ubatch: int = Field(256, ge=32, le=32768, description="The most tokens that llama.cpp computes at once.")
    flash_attention: bool = Field(False, description="Use flash attention, which on a CPU is smaller but slower.")
    kv_type: KvType | None = Field(
        None, description="The type of the KV cache; by default f16, with q8_0 keys if flash attention is off."
    )
    repack: bool | None = Field(
        None, description="Reorder the weights in memory for speed; by default chosen by the model and the CPU."
    )
    split: ModelName | None = Field(
        None, description="The chat model, such as `main`, whose layers go to the machines that lend memory."
    )
    slots: int = Field(4, ge=1, le=32, description="Requests that one chat model advances together.")
    prefix_memory_mb: int = Field(1024, ge=0, le=1 << 20, description="Memory for each model's cached prompts.")
    prefix_disk_mb: int = Field(4096, ge=0, le=1 << 24, description="Disk for each model's cached prompts.")
    max_tokens_cap: int = Field(2048, ge=1, le=MAX_CONTEXT, description="The longest answer of a local model.")
    default_max_tokens: int = Field(2048, ge=1, le=MAX_CONTEXT, description="The limit when a request gives none.")
    default_temperature: float | None = Field(
        None, ge=0, le=2, description="The temperature when a request gives none; by default 1, or llama-server's own."
    )
    stall_seconds: float = Field(
        60, ge=1, le=86_400, description="Seconds without progress on a request after which the worker is replaced."
    )

    @model_validator(mode="after")
    def _check_local_models(self) -> Self:
        if taken := sorted(self.models.keys() & _DEFAULT_FILES.keys()):
            raise ValueError(f"set the model {taken[0]} as brain.{taken[0]}, not under brain.models")
        owners: dict[str, str] = {}
        for model in self._all_models():
            if model.mmproj and self.engine != "llama-server":
                raise ValueError(f"the model {model.name} has an mmproj, which needs `engine: llama-server`")
            for name in (model.name, *model.aliases):
                if owners.setdefault(name, model.name) != model.name:
                    raise ValueError(f"the name {name} is given to both {owners[name]} and {model.name}; remove one")
        if self.split and self.split not in (chat := [each.name for each in self._all_models() if each.kind == "chat"]):
            raise ValueError(f"split must name a local chat model: {', '.join(chat) or 'none is enabled'}")
        if self.split and self.engine != "builtin":
            raise ValueError("split needs `engine: builtin`; llama-server takes --rpc in a model's arguments")
        return self

    def local_models(self) -> list[LocalModel]:
        """Every model that the worker offers: none in server-only mode."""
        return [] if self.server_only else self._all_models()

    def reserved_memory(self) -> int:
        """A rough number of bytes that other programs should leave free for the preloaded models and `main`."""
        whole = (model for model in self.local_models() if model.name != self.split)
        weights = sum(_expected_bytes(model) for model in whole if model.preload or model.name == "main")
        return 2 * weights + 300 * MB if weights else 0  # contexts and cached prompts take about as much again

    def worker_config(self) -> str:
        """The local keys alone, as JSON: no remote key of a subclass reaches the worker."""
        return self.model_dump_json(include=set(LocalSettings.model_fields))

    def _all_models(self) -> list[LocalModel]:
        sections = {"main": self.main, "aux": self.aux, "embed": self.embed, **self.models}
        return [self._resolve(name, section) for name, section in sections.items() if section.enabled]

    def _resolve(self, name: str, section: ModelSettings) -> LocalModel:
        kind = section.kind or ("embedding" if name == "embed" else "chat")
        aliases = [*section.aliases, ADA] if name == "embed" else section.aliases
        preload = self.preload and name in ("main", "embed")
        return LocalModel(
            name=name,
            kind=kind,
            aliases=tuple(dict.fromkeys(alias for alias in aliases if alias != name)),
            source=_source(name, section),
            context=section.context or (self.context if kind == "chat" else _EMBEDDING_CONTEXT),
            batch=section.batch or self.batch,
            preload=preload if section.preload is None else section.preload,
            mmproj=section.mmproj,
            arguments=tuple(section.arguments),
        )


def _source(name: str, section: ModelSettings) -> Path | HubFile:
    if section.path:
        return section.path.expanduser().absolute()
    default = _DEFAULT_FILES.get(name)
    if default and section.repo in (None, default.repo):
        return HubFile(default.repo, section.file or default.file, section.revision or default.revision)
    if not (section.repo and section.file):
        raise ValueError(f"the model {name} needs a path, or both a repo and a file")
    return HubFile(section.repo, section.file, section.revision)


def _expected_bytes(model: LocalModel) -> int:
    if isinstance(model.source, Path):
        with contextlib.suppress(OSError):
            return model.source.stat().st_size
        return 0
    return MB * (_EXPECTED_MB[model.name] if model.source == _DEFAULT_FILES.get(model.name) else _UNKNOWN_MB)


VARIABLES: dict[str, str] = {
    "MINECRAFT_SERVER_ONLY": "brain.server_only",
    **{
        f"{prefix}_{suffix}": f"brain.{model}.{key}"
        for prefix, model in (("MODEL", "main"), ("AUX_MODEL", "aux"), ("EMBED", "embed"))
        for suffix, key in (
            ("PATH", "path"),
            ("REPO", "repo"),
            ("FILE", "file"),
            ("REVISION", "revision"),
            ("ALIAS", "aliases"),
        )
    },
    "AUX_CPU_CTX": "brain.aux.context",
    "AUX_CPU_PRELOAD": "brain.aux.preload",
    "EMBED_CTX": "brain.embed.context",
    "EMBED_BATCH": "brain.embed.batch",
    "HF_CACHE_DIR": "brain.hub_cache",
    "CPU_THREADS": "brain.threads",
    "CPU_THREADS_BATCH": "brain.threads_batch",
    "CPU_CTX": "brain.context",
    "CPU_BATCH": "brain.batch",
    "CPU_UBATCH": "brain.ubatch",
    "CPU_FLASH_ATTN": "brain.flash_attention",
    "CPU_PRELOAD": "brain.preload",
    "MAX_TOKENS_CAP": "brain.max_tokens_cap",
    "DEFAULT_TEMPERATURE": "brain.default_temperature",
    "DEFAULT_MAX_TOKENS": "brain.default_max_tokens",
}
