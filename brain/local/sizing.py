"""Decides how a model's attention is stored, and how many tokens its share of memory holds."""

from collections.abc import Sequence
from pathlib import Path

from brain.local.backend import Share
from brain.local.llama import Context, Layout, LlamaError, Run, Weights, cpu_backend, is_dense_k_quant
from brain.local.settings import KvType, LocalModel, LocalSettings
from brain.local.slots import Capacity
from common.errors import Refused
from common.units import MB

MIN_CONTEXT = 512  # if memory allows less than this, the model is of no use
_QUANT_BLOCK = 32


def repacks(path: Path, settings: LocalSettings) -> bool:
    """With AVX2 and no AMX, llama.cpp reads prompts faster from K-quants as they are."""
    if settings.repack is not None:
        return settings.repack
    kernels = cpu_backend()
    return "AVX2" not in kernels or "AMX" in kernels or not is_dense_k_quant(path)


def choose_layout(weights: Weights, model: LocalModel, settings: LocalSettings) -> Layout:
    keys: KvType = settings.kv_type or ("f16" if settings.flash_attention else "q8_0")
    width = int(weights.meta("attention.key_length") or 0)
    width = width or int(weights.meta("embedding_length") or 0) // max(weights.heads, 1)
    latent = weights.meta("attention.kv_lora_rank") is not None  # its values are a view of its keys
    if keys.startswith("q") and (width % _QUANT_BLOCK or (latent and not settings.flash_attention)):
        keys = "f16"
    # Without flash attention the values are stored transposed, which llama.cpp cannot quantize.
    values: KvType = "f16" if keys.startswith("q") and not settings.flash_attention else keys
    return Layout(model.batch, min(model.batch, settings.ubatch), settings.flash_attention, keys, values)


def measure_state(weights: Weights, layout: Layout) -> tuple[int, int]:
    """The bytes that a slot takes when empty, and for each token. Measured, since each architecture differs."""
    try:
        context = Context(weights, layout, 1, 256, outputs=1)
        try:
            sizes = []
            for position in range(2):
                context.compute([Run(0, position, [0], 1)], threads=1)
                sizes.append(context.state_size(0))
        finally:
            context.close()
    except LlamaError as error:
        raise Refused(f"It does not run as a chat model ({error}). Check its `kind`, and `brain.kv_type`.") from None
    return 2 * sizes[0] - sizes[1], sizes[1] - sizes[0]


def chat_capacity(
    weights: Weights, layout: Layout, model: LocalModel, settings: LocalSettings, room: int, shares: Sequence[Share]
) -> Capacity:
    """Takes at most two thirds of `room`: the game and other models need the rest."""
    fixed, per_token = measure_state(weights, layout)
    cache_bytes = min(settings.prefix_memory_mb * MB, room // 6)
    # A layer's context lies beside its weights, so the machine with the least room for each of its layers decides.
    layers = int(weights.meta("block_count") or 0) + 1
    here = layers - sum(share.layers for share in shares)
    room = min(left * layers // count for left, count in ((room, here), *((s.room, s.layers) for s in shares)) if count)
    slots = max(1, min(settings.slots, room // 4 // max(fixed, 1)))
    budget = room // 2 - slots * fixed
    scores = 0 if layout.flash_attention else 4 * layout.ubatch * weights.heads  # for each token of the longest prompt
    alone = _context(weights, model, budget // max(per_token + scores, 1))
    shared = min(alone, budget // max(slots * per_token + scores, 1))
    most = max(alone * (per_token + scores), shared * (slots * per_token + scores)) + slots * fixed
    # A byte of attention takes as long as one of weights, or about twice as long where several heads share it.
    shared_heads = weights.meta("attention.head_count_kv") not in (None, str(weights.heads))
    padding = weights.size // (2 if shared_heads else 1) // max(per_token, 1)
    return Capacity(slots, shared, alone, padding, cache_bytes, most * here // layers + cache_bytes)


def embedding_capacity(weights: Weights, model: LocalModel, room: int) -> tuple[int, int]:
    """The tokens that a text may hold, and the bytes that those take."""
    layout, causal = Layout(model.batch, model.batch), weights.is_causal
    wanted = min(model.context, weights.trained_context or model.context)
    per_token = 4 * weights.heads * (model.batch if causal else wanted)
    per_token += measure_state(weights, layout)[1] if causal else 0
    context = _context(weights, model, room // 2 // max(per_token, 1))
    return context, context * per_token


def _context(weights: Weights, model: LocalModel, affordable: int) -> int:
    wanted = min(model.context, weights.trained_context or model.context)
    if affordable < min(wanted, MIN_CONTEXT):
        raise Refused(
            f"The memory left beside its weights holds only {max(affordable, 0)} tokens. "
            "Choose a smaller model, or raise the memory limit."
        )
    return min(wanted, affordable)
