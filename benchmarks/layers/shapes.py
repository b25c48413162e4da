"""Sparse GGUF files with the shapes of the catalogue's models. Their weights take no disk space.

The sizes are approximate: they were not compared with the real files. Both sides of a comparison
read the same file, so an error in them favours neither.
"""

import math
import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, GGUFValueType, GGUFWriter

from tests.support import tiny_models as parts
from tests.support.tiny_models import Sizes

Shapes = dict[str, tuple[int, ...]]
Family = Callable[[Sizes], tuple[dict[str, Any], list[Shapes], Shapes]]
"""Gives the header's own keys, each layer's tensors, and the tensors outside the layers."""


def _tables(s: Sizes, tied: bool = False) -> Shapes:
    table = (s.vocabulary, s.width)
    return {"token_embd": table, "output_norm": (s.width,)} | ({} if tied else {"output": table})


def _expert_keys(s: Sizes) -> dict[str, Any]:
    return parts.qwen3moe(s)[0]


def qwen3(s: Sizes) -> Any:
    return {}, [parts.attention(s, normed=True) | parts.feed_forward(s)] * s.layers, _tables(s)


def qwen35(s: Sizes, value_heads: int, tied: bool = False, experts: bool = False) -> Any:
    inner = value_heads * s.state
    mixed = inner + 2 * 16 * s.state
    linear = {
        "attn_norm": (s.width,),
        "attn_qkv": (mixed, s.width),
        "attn_gate": (inner, s.width),
        "ssm_conv1d": (mixed, 4),
        "ssm_dt.bias": (value_heads,),
        "ssm_a": (value_heads,),
        "ssm_beta": (value_heads, s.width),
        "ssm_alpha": (value_heads, s.width),
        "ssm_norm": (s.state,),
        "ssm_out": (s.width, inner),
    }
    keys = parts.state_space(s, inner, value_heads, 16)
    keys |= {"rope.dimension_sections": [11, 11, 10, 0], "rope.dimension_count": 64}
    rest = parts.feed_forward(s, norm="post_attention_norm")
    if experts:
        keys |= _expert_keys(s) | {"expert_shared_feed_forward_length": s.inner}
        rest = {name + "_shexp" * name.startswith("ffn"): shape for name, shape in rest.items()}
        rest |= parts.experts(s) | {"ffn_gate_inp_shexp": (s.width,)}
        del rest["ffn_norm"]
    full = parts.attention(s, gated=True, normed=True)
    return (
        keys,
        [(full if n % 4 == 3 else linear) | rest for n in range(s.layers)],
        _tables(s, tied),
    )


def gpt_oss(s: Sizes) -> Any:
    layer = parts.attention(s) | parts.experts(s)
    layer["post_attention_norm"] = layer.pop("ffn_norm")
    layer |= {f"{name}.bias": shape[:-1] for name, shape in layer.items() if len(shape) > 1}
    layer["attn_sinks"] = (s.heads,)
    return _expert_keys(s) | {"attention.sliding_window": s.window}, [layer] * s.layers, _tables(s)


def gemma4(s: Sizes, period: int, full_heads: int, shared: int = 0, per_layer: int = 0) -> Any:
    slides = [n % period < period - 1 for n in range(s.layers)]
    keys = {
        "attention.sliding_window": s.window,
        "attention.sliding_window_pattern": slides,
        "attention.head_count_kv": [s.kv_heads if each else full_heads for each in slides],
        "attention.key_length_swa": s.head // 2,
        "attention.value_length_swa": s.head // 2,
        "rope.dimension_count_swa": s.head // 2,
        "attention.shared_kv_layers": shared,
        "embedding_length_per_layer_input": per_layer,
    }
    rest = parts.feed_forward(s) | {"post_attention_norm": (s.width,), "post_ffw_norm": (s.width,)}
    outside = _tables(s, tied=True) | {"rope_freqs": (s.head // 2,)}
    if per_layer:
        rest |= {"inp_gate": (per_layer, s.width), "proj": (s.width, per_layer)}
        rest["post_norm"] = (s.width,)
        outside["per_layer_token_embd"] = (s.vocabulary, per_layer * s.layers)
        outside["per_layer_model_proj"] = (per_layer * s.layers, s.width)
        outside["per_layer_proj_norm"] = (per_layer,)
    window = Sizes(width=s.width, heads=s.heads, kv_heads=s.kv_heads, head=s.head // 2)
    full = Sizes(width=s.width, heads=s.heads, kv_heads=full_heads, head=s.head)
    layers = [parts.attention(window if each else full, normed=True) | rest for each in slides]
    return keys, layers, outside


_QWEN = {"head": 256, "vocabulary": 248_320, "context": 262_144, "state": 128}
_GEMMA = {"head": 512, "vocabulary": 262_144, "context": 131_072}
# Each Sizes starts with the layers, the width, the feed-forward width, the heads and the KV heads.
MODELS: dict[str, tuple[str, Family, Sizes, str]] = {
    "Qwen3.5 0.8B": (
        "qwen35",
        partial(qwen35, value_heads=16, tied=True),
        Sizes(24, 1024, 3584, 8, 2, **_QWEN),
        "Q8_0",
    ),
    "Gemma 4 E2B": (
        "gemma4",
        partial(gemma4, period=5, full_heads=1, shared=20, per_layer=256),
        Sizes(35, 1536, 6144, 8, 1, window=512, **_GEMMA),
        "Q8_0",
    ),
    "Gemma 4 E4B": (
        "gemma4",
        partial(gemma4, period=6, full_heads=2, shared=18, per_layer=256),
        Sizes(42, 2560, 10_240, 8, 2, window=512, **_GEMMA),
        "Q4_0",
    ),
    "Qwen3 8B": ("qwen3", qwen3, Sizes(36, 4096, 12_288, 32, 8, 128, 151_936, 40_960), "Q4_K"),
    "Gemma 4 12B": (
        "gemma4",
        partial(gemma4, period=6, full_heads=1),
        Sizes(48, 3840, 15_360, 16, 8, window=1024, **_GEMMA),
        "Q4_0",
    ),
    "gpt-oss 20B": (
        "gpt-oss",
        gpt_oss,
        Sizes(24, 2880, 2880, 64, 8, 64, 201_088, 131_072, window=128, experts=32, experts_used=4),
        "Q4_0",
    ),
    "Qwen3.6 35B A3B": (
        "qwen35moe",
        partial(qwen35, value_heads=32, experts=True),
        Sizes(40, 2048, 512, 16, 2, experts=256, experts_used=8, **_QWEN),
        "Q4_K",
    ),
    "Qwen3.6 27B": (
        "qwen35",
        partial(qwen35, value_heads=48),
        Sizes(64, 5120, 17_408, 24, 4, **_QWEN),
        "Q4_K",
    ),
}


def write_sparse(title: str, path: Path) -> Path:
    architecture, family, s, quantisation = MODELS[title]
    own, layers, outside = family(s)
    keys = parts.architecture_keys(architecture, s, own)
    inside = {
        f"blk.{n}.{name}": shape for n, one in enumerate(layers) for name, shape in one.items()
    }
    sizes = []
    with closing(GGUFWriter(path, architecture)) as writer:
        for key, value in (keys | parts.vocabulary(s.vocabulary)).items():
            kind = GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)
        for name, shape in (outside | inside).items():
            exact = len(shape) == 1 or name.endswith((".bias", "conv1d", "ffn_gate_inp"))
            stored = GGMLQuantizationType["F32" if exact else quantisation]
            block, block_bytes = GGML_QUANT_SIZES[stored]
            sizes.append(math.prod(shape) // block * block_bytes)
            full = name if name.endswith((".bias", ".ssm_a")) else f"{name}.weight"
            writer.add_tensor_info(full, shape, np.dtype(np.float32), sizes[-1], stored)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
    os.truncate(path, sum(GGUFWriter.ggml_pad(size, 32) for size in [path.stat().st_size, *sizes]))
    return path
