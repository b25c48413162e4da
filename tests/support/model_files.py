"""Model files as the library and the downloads meet them. They have headers, and do not run."""

import json
import struct
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from gguf import GGUFValueType, GGUFWriter

from tests.support.tiny_models import byte_tokens


def gguf_bytes(architecture="llama", keys=None, tensors=("token_embd.weight",), values=64):
    metadata = {
        f"{architecture}.block_count": 2,
        f"{architecture}.context_length": 4096,
        "general.file_type": 15,
    } | (keys or {})
    random = np.random.default_rng(values)
    with tempfile.TemporaryDirectory() as folder:
        with closing(GGUFWriter(path := Path(folder, "model"), architecture)) as writer:
            for key, value in metadata.items():
                kind = GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
                writer.add_key_value(key, value, kind)
            for name in tensors:
                writer.add_tensor(name, random.standard_normal(values, np.float32))
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        return path.read_bytes()


def put(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = gguf_bytes() if content is None else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def safetensors_repository(architecture="LlamaForCausalLM"):
    """The files of a one-layer model in the layout that the transformers library saves."""
    shapes = {"model.embed_tokens": (288, 32), "model.norm": (32,)}
    for name in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"model.layers.0.{name}"] = (32,)
    for name in "qkvo":
        shapes[f"model.layers.0.self_attn.{name}_proj"] = (32, 32)
    for name in ("gate", "up", "down"):
        shapes[f"model.layers.0.mlp.{name}_proj"] = (32, 32)
    listing, data = {}, b""
    for name, shape in shapes.items():
        values = np.ones(shape, np.float32).tobytes()
        span = [len(data), len(data) + len(values)]
        listing[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": span}
        data += values
    head = json.dumps(listing).encode()
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    small = {
        "config.json": {
            "architectures": [architecture],
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "max_position_embeddings": 512,
            "vocab_size": 288,
            "rms_norm_eps": 1e-5,
            "tie_word_embeddings": True,
            "eos_token_id": 257,
        },
        "tokenizer.json": {
            "added_tokens": [{"id": 257, "content": "<|im_end|>", "special": True}],
            "pre_tokenizer": byte_level,
            "decoder": byte_level,
            "model": {
                "type": "BPE",
                "vocab": {token: n for n, token in enumerate([*byte_tokens(), "ab"])},
                "merges": ["a b"],
            },
        },
        "tokenizer_config.json": {"eos_token": "<|im_end|>"},
    }
    files = {name: json.dumps(content).encode() for name, content in small.items()}
    return files | {"model.safetensors": struct.pack("<Q", len(head)) + head + data}


def seeing_model_bytes():
    return gguf_bytes(
        "gemma3", {"gemma3.embedding_length": 64, "gemma3.attention.layer_norm_rms_epsilon": 1e-6}
    )


def projector_bytes(width=64):
    """It suits `seeing_model_bytes`, and takes images of 224 pixels a side."""
    sizes = {"projection_dim": width, "image_size": 224, "patch_size": 14}
    keys = {"clip.has_vision_encoder": True, "clip.projector_type": "gemma3"}
    return gguf_bytes("clip", keys | {f"clip.vision.{key}": n for key, n in sizes.items()})
