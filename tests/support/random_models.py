"""Tiny GGUF models with random weights and one token a byte. They write nonsense, very quickly."""

import hashlib

import gguf
import numpy as np

from tests.support.models import made_once

WIDTH, HEADS, LAYERS = 64, 2, 2
CONTROL = ["<|im_start|>", "<|im_end|>"]
VOCABULARY = 256 + 1 + len(CONTROL)
END_TOKEN = VOCABULARY - 1


def attention_model(template=None, special=()):
    """With no template, the worker falls back to ChatML. `special` names further control tokens."""
    name = hashlib.sha256("".join([template or "", *special]).encode()).hexdigest()[:8]
    return made_once(f"random-llama-{name}.gguf", lambda path: _write(path, "llama", [1, 1], template, special))


def hybrid_model():
    """The architecture of the default aux model: a Mamba-2 layer, then an attention layer."""
    return made_once("random-hybrid.gguf", lambda path: _write(path, "granitehybrid", [0, 1], None))


def _byte_tokens():
    """GPT-2 writes each byte as a printable character."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = iter(range(256, 512))
    return [chr(byte if byte in printable else next(others)) for byte in range(256)]


def _write(path, architecture, kv_heads, template, special=()):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(LAYERS)
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(2 * WIDTH)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    if 0 in kv_heads:
        writer.add_ssm_conv_kernel(4)
        writer.add_ssm_inner_size(2 * WIDTH)
        writer.add_ssm_state_size(16)
        writer.add_ssm_time_step_rank(4)
        writer.add_ssm_group_count(1)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([*_byte_tokens(), "qq", *CONTROL, *special])
    writer.add_token_types([gguf.TokenType.NORMAL] * 257 + [gguf.TokenType.CONTROL] * (len(CONTROL) + len(special)))
    writer.add_token_merges(["q q"])
    writer.add_bos_token_id(END_TOKEN - 1)
    writer.add_eos_token_id(END_TOKEN)
    writer.add_add_bos_token(False)
    if template:
        writer.add_chat_template(template)
    for name, weight in _tensors(kv_heads, VOCABULARY + len(special)):
        writer.add_tensor(name, weight.astype(np.float32))
    return writer


def _tensors(kv_heads, vocabulary):
    random = np.random.default_rng(0)

    def matrix(rows, columns):
        return random.normal(0, 2 / columns**0.5, (rows, columns))

    yield "token_embd.weight", matrix(vocabulary, WIDTH)
    yield "output_norm.weight", np.ones(WIDTH)
    yield "output.weight", matrix(vocabulary, WIDTH)
    for layer, heads in enumerate(kv_heads):
        tensors = {"attn_norm.weight": np.ones(WIDTH), "ffn_norm.weight": np.ones(WIDTH)}
        tensors |= {f"ffn_{name}.weight": matrix(2 * WIDTH, WIDTH) for name in ("gate", "up")}
        tensors["ffn_down.weight"] = matrix(WIDTH, 2 * WIDTH)
        if heads:
            tensors |= {f"attn_{name}.weight": matrix(WIDTH, WIDTH) for name in ("q", "output")}
            tensors |= {f"attn_{name}.weight": matrix(WIDTH // HEADS * heads, WIDTH) for name in ("k", "v")}
        else:
            tensors |= {
                "ssm_in.weight": matrix(4 * WIDTH + 32 + 4, WIDTH),
                "ssm_conv1d.weight": matrix(2 * WIDTH + 32, 4),
                "ssm_conv1d.bias": np.zeros(2 * WIDTH + 32),
                "ssm_dt.bias": np.zeros(4),
                "ssm_a": np.full((4, 1), -0.005),  # slow to forget, so a wrong state shows much later
                "ssm_d": np.ones((4, 1)),
                "ssm_norm.weight": np.ones((1, 2 * WIDTH)),
                "ssm_out.weight": matrix(WIDTH, 2 * WIDTH),
            }
        yield from ((f"blk.{layer}.{name}", weight) for name, weight in tensors.items())
