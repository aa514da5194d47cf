"""A thin, typed layer over llama.cpp's C API. Everything above it deals in lists and arrays."""

import ctypes
import logging
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from brain.local.backend import Progress
from brain.local.settings import KvType
from common.errors import Refused

Logits = NDArray[np.float32]
State = NDArray[np.uint8]

lib: Any = llama_cpp  # the bindings' annotations do not match what ctypes takes and gives

# The Makefile has the other kinds of x86-64 compiled without optimisation. The first that this CPU can run is used.
OPTIMISED_CPUS = ("sapphirerapids", "cascadelake", "haswell", "sse42")

_GGML_TYPES = {"f32": 0, "f16": 1, "q4_0": 2, "q8_0": 8, "bf16": 30}
_GGML_LOG_ERROR = 4
_GGML_GPU_TYPES = (1, 2)
_K_QUANTS = range(lib.LLAMA_FTYPE_MOSTLY_Q2_K, lib.LLAMA_FTYPE_MOSTLY_Q6_K + 1)

_log = logging.getLogger(__name__)
_errors: deque[str] = deque(maxlen=8)
_cpu_variant = "native"


class LlamaError(Exception):
    """llama.cpp reported a failure."""


def _on_log(level: int, text: bytes, _: object) -> None:
    global _cpu_variant
    if level == _GGML_LOG_ERROR and (line := text.decode(errors="replace").strip()[:500]):
        _errors.append(line)
        _log.error("llama.cpp: %r", line)
    elif loaded := re.search(rb"loaded CPU backend from .*ggml-cpu-?([\w.]*)\.so", text):
        _cpu_variant = loaded[1].decode() or "portable"


def ggml(name: str, result: Any, *arguments: Any) -> Any:
    """A function of the C API that the bindings lack."""
    return ctypes.CFUNCTYPE(result, *arguments)((name, lib.llama_cpp._lib))


def _load_backends() -> None:
    """A portable build has one library for each kind of CPU, and llama.cpp looks for them only beside `python`."""
    library = lib.llama_cpp._lib
    library.ggml_backend_reg_by_name.restype = ctypes.c_void_p
    folder = Path(library._name).parent
    if not library.ggml_backend_reg_by_name(b"CPU"):
        library.ggml_backend_load_all_from_path(bytes(folder))
        if files := [file for name in OPTIMISED_CPUS if (file := folder / f"libggml-cpu-{name}.so").exists()]:
            ggml("ggml_backend_unload", None, ctypes.c_void_p)(library.ggml_backend_reg_by_name(b"CPU"))
            any(map(ggml("ggml_backend_load", ctypes.c_void_p, ctypes.c_char_p), map(bytes, files)))
    if not library.ggml_backend_reg_by_name(b"CPU"):
        raise RuntimeError(f"{folder} has no back end for this CPU")


_log_callback = lib.llama_log_callback(_on_log)
lib.llama_log_set(_log_callback, None)
_load_backends()
lib.llama_backend_init()


def _reason() -> str:
    """The first error since the last call: the later ones only say that the caller failed too."""
    first = _errors[0] if _errors else "no reason given"
    _errors.clear()
    return first


def build() -> str:
    """The version and the CPU features, on which the numbers in a saved state depend."""
    return f"{lib.__version__} {lib.llama_print_system_info().decode()}"


def cpu_backend() -> str:
    """Which kernels are in use, such as `haswell (AVX2, FMA)`. A build for one CPU alone is called `native`."""
    features = re.findall(r"\b((?:AVX|AMX|FMA|NEON|SVE|DOTPROD)\w*) = 1", lib.llama_print_system_info().decode())
    return f"{_cpu_variant} ({', '.join(features) or 'no vector instructions'})"


def is_cpu_only() -> bool:
    """`llama_supports_gpu_offload` would count the RPC back end as a GPU."""
    return not any(map(ggml("ggml_backend_dev_by_type", ctypes.c_void_p, ctypes.c_int), _GGML_GPU_TYPES))


def is_dense_k_quant(path: Path) -> bool:
    """Whether the file is in a format such as Q4_K_M, and has no experts."""
    file_type, experts = _header(path, "general.file_type", "{}.expert_count")
    return str(file_type) in map(str, _K_QUANTS) and experts in (None, "0")


def count_layers(path: Path) -> int:
    """0 if the file is damaged."""
    return int(_header(path, "{}.block_count")[0] or 0)


def _header(path: Path, *keys: str) -> list[str | None]:
    """Reads no weights. `{}` in a key stands for the model's architecture."""
    params = lib.llama_model_default_params()
    params.vocab_only = True
    if not (handle := lib.llama_model_load_from_file(bytes(path), params)):
        return [None] * len(keys)
    values = [_meta(handle, key.format(_meta(handle, "general.architecture"))) for key in keys]
    lib.llama_model_free(handle)
    return values


def _meta(handle: object, key: str) -> str | None:
    buffer = ctypes.create_string_buffer(256)
    found = lib.llama_model_meta_val_str(handle, key.encode(), buffer, len(buffer))
    return buffer.value.decode(errors="replace") if found >= 0 else None


class Weights:
    """A GGUF file in memory, with its vocabulary. Safe on any thread."""

    def __init__(
        self,
        path: Path,
        progress: Progress = lambda _: None,
        *,
        repack: bool = True,
        devices: Sequence[tuple[int, int]] = (),
    ) -> None:
        """`repack` lets llama.cpp hold the weights in an order that suits some of its kernels.

        `devices` get the last layers, each as many as the number beside it.
        """

        def report(share: float, _: object) -> bool:
            progress(share)
            return True

        params = lib.llama_model_default_params()
        params.n_gpu_layers, params.use_extra_bufts = sum(count for _, count in devices), repack
        if devices:
            handles = (ctypes.c_void_p * (len(devices) + 1))(*(device for device, _ in devices))
            self._counts = (ctypes.c_float * lib.llama_max_devices())(*(count for _, count in devices))
            params.devices, params.tensor_split = ctypes.addressof(handles), self._counts
        if devices or repack:  # a mapped file would stay in memory whole, beside what was moved or reordered
            params.load_mode = lib.LLAMA_LOAD_MODE_NONE
        params.progress_callback = lib.llama_progress_callback(report)
        _errors.clear()
        self.handle = lib.llama_model_load_from_file(bytes(path), params)
        if not self.handle:
            raise Refused(f"{path} is damaged or not supported ({_reason()}). Replace it, or choose another model.")
        self.size: int = lib.llama_model_size(self.handle)
        self.vocab = lib.llama_model_get_vocab(self.handle)
        self.vocab_size: int = lib.llama_vocab_n_tokens(self.vocab)
        self.trained_context: int = lib.llama_model_n_ctx_train(self.handle)
        self.heads: int = lib.llama_model_n_head(self.handle)
        self.is_causal = self.meta("attention.causal") != "false"
        # A recurrent state, or a sliding window, has forgotten what is needed to go back to an earlier token.
        self.rewindable = not any(
            ask(self.handle) for ask in (lib.llama_model_is_recurrent, lib.llama_model_is_hybrid, lib.llama_model_n_swa)
        )

    def close(self) -> None:
        lib.llama_model_free(self.handle)

    def meta(self, key: str) -> str | None:
        """A value under the model's architecture, such as `pooling_type`."""
        return _meta(self.handle, f"{_meta(self.handle, 'general.architecture')}.{key}")

    def chat_template(self) -> str | None:
        source = lib.llama_model_chat_template(self.handle, None)
        return source.decode() if source else None

    def tokenize(self, text: str, *, control: bool, frame: bool = False) -> list[int]:
        """`control` reads the names of control tokens as those tokens. `frame` adds the model's start and end."""
        data = text.encode(errors="replace")
        tokens = (lib.llama_token * (len(data) + 8))()
        count = lib.llama_tokenize(self.vocab, data, len(data), tokens, len(tokens), frame, control)
        if count < 0:  # normalisation can give more tokens than bytes
            tokens = (lib.llama_token * -count)()
            count = lib.llama_tokenize(self.vocab, data, len(data), tokens, len(tokens), frame, control)
        return list(tokens[:count])

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(1024)
        size = lib.llama_token_to_piece(self.vocab, token, buffer, len(buffer), 0, True)
        return buffer.raw[: max(size, 0)]

    def ends_answer(self, token: int) -> bool:
        return bool(lib.llama_vocab_is_eog(self.vocab, token))

    def control_names(self) -> list[str]:
        """Some files mark a token such as `<|start|>` only as user-defined, though it too frames a turn."""
        names = []
        for token in range(self.vocab_size):
            kind = lib.llama_vocab_get_attr(self.vocab, token)
            defined = kind & lib.LLAMA_TOKEN_ATTR_USER_DEFINED and self.piece(token).startswith(b"<|")
            if defined or kind & lib.LLAMA_TOKEN_ATTR_CONTROL:
                names.append(self.piece(token).decode(errors="replace"))
        return names

    def frame_names(self) -> tuple[str, str]:
        """The texts of the tokens that begin and end a sequence."""
        start, end = (
            self.piece(token).decode(errors="replace") if token >= 0 else ""
            for token in (lib.llama_vocab_bos(self.vocab), lib.llama_vocab_eos(self.vocab))
        )
        return start, end

    def wants_start_token(self) -> bool:
        return bool(lib.llama_vocab_get_add_bos(self.vocab))


@dataclass(frozen=True)
class Layout:
    """How a context computes and stores attention."""

    batch: int
    ubatch: int
    flash_attention: bool = False
    key_type: KvType = "f16"
    value_type: KvType = "f16"
    pooling: int | None = None  # llama.cpp's pooling type, for a context that embeds


class Run(NamedTuple):
    """Tokens to append to one slot. The last `outputs` of them give logits."""

    slot: int
    position: int
    tokens: Sequence[int]
    outputs: int


class Context:
    """`slots` separate sequences of up to `size` tokens each. For one thread at a time."""

    def __init__(
        self, weights: Weights, layout: Layout, slots: int, size: int, outputs: int = 0, observer: Any = None
    ) -> None:
        """`observer` is a `ggml_backend_sched_eval_callback`, which sees each tensor that is computed."""
        params = lib.llama_context_default_params()
        if observer:
            params.cb_eval = observer
        params.n_ctx, params.n_seq_max, params.kv_unified = slots * size, slots, False
        params.n_batch = max(layout.batch, outputs)
        params.n_ubatch = min(params.n_batch, layout.ubatch)
        params.n_outputs_max = outputs
        params.flash_attn_type = int(layout.flash_attention)
        params.type_k, params.type_v = _GGML_TYPES[layout.key_type], _GGML_TYPES[layout.value_type]
        params.n_threads = params.n_threads_batch = 1
        if layout.pooling is not None:
            params.embeddings, params.pooling_type = True, layout.pooling
        _errors.clear()
        self._handle = lib.llama_init_from_model(weights.handle, params)
        if not self._handle:
            raise LlamaError(f"cannot make room for {slots} x {size} tokens: {_reason()}")
        self.slots, self.size = slots, size
        self._weights = weights
        self._memory = lib.llama_get_memory(self._handle)
        self._batch = lib.llama_batch_init(params.n_batch, 0, 1)

    def close(self) -> None:
        lib.llama_batch_free(self._batch)
        lib.llama_free(self._handle)

    def compute(self, runs: Sequence[Run], threads: int) -> None:
        batch, row = self._batch, 0
        for slot, position, tokens, outputs in runs:
            for offset, token in enumerate(tokens):
                batch.token[row], batch.pos[row] = token, position + offset
                batch.n_seq_id[row], batch.seq_id[row][0] = 1, slot
                batch.logits[row] = offset >= len(tokens) - outputs
                row += 1
        batch.n_tokens = row
        lib.llama_set_n_threads(self._handle, threads, threads)
        if status := (lib.llama_decode if self._memory else lib.llama_encode)(self._handle, batch):
            raise LlamaError(f"cannot compute (status {status}): {_reason()}")

    def logits(self, row: int) -> Logits:
        """Those of the `row`th token of the last `compute`; valid until the next."""
        return np.ctypeslib.as_array(lib.llama_get_logits_ith(self._handle, row), (self._weights.vocab_size,))

    def embedding(self, slot: int) -> NDArray[np.float32]:
        width = lib.llama_model_n_embd_out(self._weights.handle)
        return np.ctypeslib.as_array(lib.llama_get_embeddings_seq(self._handle, slot), (width,))

    def truncate(self, slot: int, length: int) -> None:
        if self._memory and not lib.llama_memory_seq_rm(self._memory, slot, length or -1, -1):
            raise LlamaError(f"cannot cut a sequence back to {length} tokens")

    def state_size(self, slot: int) -> int:
        return int(lib.llama_state_seq_get_size(self._handle, slot))

    def save(self, slot: int) -> State:
        state = np.empty(self.state_size(slot), np.uint8)
        if lib.llama_state_seq_get_data(self._handle, np.ctypeslib.as_ctypes(state), state.size, slot) != state.size:
            raise LlamaError(f"cannot save a sequence: {_reason()}")
        return state

    def restore(self, slot: int, state: State) -> bool:
        """False, with the slot left empty, if the state does not suit this context."""
        self.truncate(slot, 0)
        pointer = state.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
        if lib.llama_state_seq_set_data(self._handle, pointer, state.size, slot):
            return True
        self.truncate(slot, 0)
        return False
