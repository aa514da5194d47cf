"""GGUF models for tests and benchmarks, made once from two small public models. Needs no PyTorch."""

import json
import struct
from pathlib import Path

import gguf
import numpy as np
from filelock import FileLock
from huggingface_hub import snapshot_download

from tests.support.panel import TEST_CACHE

FOLDER = TEST_CACHE / "models"


def chat_model():
    """SmolLM2-135M-Instruct, Q8_0."""
    return made_once("chat.gguf", lambda path: _write_chat(path, "135M", "Q8_0"))


def exact_chat_model():
    """The same in F32, whose probabilities hardly depend on how tokens are batched."""
    return made_once("chat-f32.gguf", lambda path: _write_chat(path, "135M", "F32"))


def large_chat_model(weight_type="Q4_K_M"):
    """SmolLM2-1.7B-Instruct, for benchmarks. Making it takes minutes and 8 GB of disk."""
    from brain.local.llama import lib

    path = FOLDER / f"chat-1.7b-{weight_type}.gguf"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            source = made_once("chat-1.7b-f16.gguf", lambda path: _write_chat(path, "1.7B", "F16"))
            options = lib.llama_model_quantize_default_params()
            options.ftype = getattr(lib, f"LLAMA_FTYPE_MOSTLY_{weight_type}")
            assert lib.llama_model_quantize(bytes(source), bytes(path.with_suffix(".partial")), options) == 0
            path.with_suffix(".partial").replace(path)
            source.unlink()
    return path


def embedding_model():
    """all-MiniLM-L6-v2, F32: 384 wide, with a context of 512."""
    return made_once("embed.gguf", _write_embedding)


def made_once(name, write):
    path = FOLDER / name
    FOLDER.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            partial = path.with_suffix(".partial")
            writer = write(partial)
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
            writer.close()
            partial.replace(path)
    return path


def _download(repo):
    return Path(snapshot_download(repo, allow_patterns=["*.json", "vocab.txt", "model.safetensors"]))


def _read_json(path):
    return json.loads(path.read_bytes())


def _float_tensors(folder):
    """Yield each float tensor of a safetensors file as float32, since NumPy has no bfloat16."""
    data = (folder / "model.safetensors").read_bytes()
    (header_size,) = struct.unpack_from("<Q", data)
    body = memoryview(data)[8 + header_size :]
    for name, entry in json.loads(data[8 : 8 + header_size]).items():
        if entry.get("dtype") == "F32":
            values = np.frombuffer(body[slice(*entry["data_offsets"])], "<f4")
        elif entry.get("dtype") == "BF16":
            values = (np.frombuffer(body[slice(*entry["data_offsets"])], "<u2").astype("<u4") << 16).view("<f4")
        else:
            continue
        yield name, values.reshape(entry["shape"])


def _transformer_writer(path, architecture, config):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    return writer


def _pair_rotary_rows(weight, heads):
    """llama.cpp rotates neighbouring rows, where the hub's layout keeps the two halves of a head apart."""
    return weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def _add_chat_tokenizer(writer, folder, config):
    tokenizer = _read_json(folder / "tokenizer.json")
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in control else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(folder / "tokenizer_config.json")["chat_template"])


def _write_chat(path, size, weight_type):
    folder = _download(f"HuggingFaceTB/SmolLM2-{size}-Instruct")
    config = _read_json(folder / "config.json")
    writer = _transformer_writer(path, "llama", config)
    writer.add_name(f"SmolLM2-{size}-Instruct")
    writer.add_file_type(gguf.LlamaFileType["ALL_F32" if weight_type == "F32" else f"MOSTLY_{weight_type}"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    _add_chat_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    stored = gguf.GGMLQuantizationType[weight_type]
    for name, weight in _float_tensors(folder):
        if "q_proj" in name:
            weight = _pair_rotary_rows(weight, config["num_attention_heads"])
        elif "k_proj" in name:
            weight = _pair_rotary_rows(weight, config["num_key_value_heads"])
        target = names.get_name(name, try_suffixes=(".weight",))
        if weight.ndim == 2:
            writer.add_tensor(target, gguf.quantize(weight, stored), raw_dtype=stored)
        else:
            writer.add_tensor(target, weight)
    return writer


def _mark_word_start(token):
    """llama.cpp marks where a word starts, where BERT's vocabulary marks where it goes on."""
    if token.startswith("[") and token.endswith("]"):
        return token
    return token[2:] if token.startswith("##") else "\u2581" + token


def _write_embedding(path):
    folder = _download("sentence-transformers/all-MiniLM-L6-v2")
    config = _read_json(folder / "config.json")
    tokens = (folder / "vocab.txt").read_text(encoding="utf-8").rstrip("\n").split("\n")
    writer = _transformer_writer(path, "bert", config)
    writer.add_name("all-MiniLM-L6-v2")
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_tokenizer_model("bert")
    writer.add_token_list([_mark_word_start(token) for token in tokens])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_pad_token_id(tokens.index("[PAD]"))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
    for name, weight in _float_tensors(folder):
        if not name.startswith("pooler."):
            writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), weight)
    return writer
