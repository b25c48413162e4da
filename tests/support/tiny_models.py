"""Tiny GGUF files with random weights, one for each way in which a model keeps its past.

Token n is the byte n, and ChatML's control tokens follow. A greedy reply is printable ASCII that
depends on the whole prompt and never ends by itself.
"""

import math
import os
from contextlib import closing

import numpy as np
from gguf import GGUFValueType, GGUFWriter
from msgspec import Struct, structs

CONTROL_TOKENS = ["<|im_start|>", "<|im_end|>", "<|endoftext|>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class Sizes(Struct, frozen=True):
    layers: int = 4
    width: int = 64
    inner: int = 128
    heads: int = 2
    kv_heads: int = 1
    head: int = 32
    vocabulary: int = 288
    context: int = 4096
    window: int = 16
    experts: int = 4
    experts_used: int = 2
    state: int = 32


def attention(s, gated=False, normed=False):
    """An attention layer's tensor shapes. Here and below, a row's length comes last."""
    return {
        "attn_norm": (s.width,),
        "attn_q": (s.heads * s.head * (2 if gated else 1), s.width),
        "attn_k": (s.kv_heads * s.head, s.width),
        "attn_v": (s.kv_heads * s.head, s.width),
        "attn_output": (s.width, s.heads * s.head),
    } | ({"attn_q_norm": (s.head,), "attn_k_norm": (s.head,)} if normed else {})


def feed_forward(s, norm="ffn_norm"):
    up = (s.inner, s.width)
    return {norm: (s.width,), "ffn_gate": up, "ffn_up": up, "ffn_down": up[::-1]}


def experts(s):
    return {
        "ffn_norm": (s.width,),
        "ffn_gate_inp": (s.experts, s.width),
        "ffn_gate_exps": (s.experts, s.inner, s.width),
        "ffn_up_exps": (s.experts, s.inner, s.width),
        "ffn_down_exps": (s.experts, s.width, s.inner),
    }


def state_space(s, inner, heads, groups):
    return {
        "ssm.conv_kernel": 4,
        "ssm.inner_size": inner,
        "ssm.state_size": s.state,
        "ssm.time_step_rank": heads,
        "ssm.group_count": groups,
    }


def llama(s):
    return {}, [attention(s) | feed_forward(s)] * s.layers


def qwen3moe(s):
    keys = {
        "expert_count": s.experts,
        "expert_used_count": s.experts_used,
        "expert_feed_forward_length": s.inner,
    }
    return keys, [attention(s, normed=True) | experts(s)] * s.layers


def gemma3(s):
    keys = {"attention.sliding_window": s.window, "attention.sliding_window_pattern": 2}
    norms = {"post_attention_norm": (s.width,), "post_ffw_norm": (s.width,)}
    return keys, [attention(s, normed=True) | feed_forward(s) | norms] * s.layers


def deepseek2(s):
    latent, rotated = 4 * s.head, s.head // 2
    keys = qwen3moe(s)[0] | {
        "expert_shared_count": 1,
        "rope.dimension_count": rotated,
        "attention.head_count_kv": 1,
        "attention.q_lora_rank": latent,
        "attention.kv_lora_rank": latent,
        "attention.key_length": latent + rotated,
        "attention.value_length": latent,
        "attention.key_length_mla": s.head + rotated,
        "attention.value_length_mla": s.head,
    }
    layer = experts(s) | {
        "attn_norm": (s.width,),
        "attn_q_a": (latent, s.width),
        "attn_q_a_norm": (latent,),
        "attn_q_b": (s.heads * (s.head + rotated), latent),
        "attn_kv_a_mqa": (latent + rotated, s.width),
        "attn_kv_a_norm": (latent,),
        "attn_k_b": (s.heads, latent, s.head),
        "attn_v_b": (s.heads, s.head, latent),
        "attn_output": (s.width, s.heads * s.head),
        "ffn_gate_shexp": (s.inner, s.width),
        "ffn_up_shexp": (s.inner, s.width),
        "ffn_down_shexp": (s.width, s.inner),
    }
    return keys, [layer] * s.layers


def mamba2(s):
    inner = 2 * s.width
    heads, mixed = inner // s.head, inner + 2 * s.state
    layer = {
        "attn_norm": (s.width,),
        "ssm_in": (inner + mixed + heads, s.width),
        "ssm_conv1d": (mixed, 4),
        "ssm_conv1d.bias": (mixed,),
        "ssm_dt.bias": (heads,),
        "ssm_a": (heads, 1),
        "ssm_d": (heads, 1),
        "ssm_norm": (1, inner),
        "ssm_out": (s.width, inner),
    }
    none = {"attention.head_count": 0, "attention.head_count_kv": 0, "feed_forward_length": 0}
    return none | state_space(s, inner, heads, 1), [layer] * s.layers


def lfm2(s):
    convolution = {
        "attn_norm": (s.width,),
        "shortconv.conv": (s.width, 3),
        "shortconv.in_proj": (3 * s.width, s.width),
        "shortconv.out_proj": (s.width, s.width),
    }
    kv_heads = [s.kv_heads * (layer % 2) for layer in range(s.layers)]
    mixers = [attention(s, normed=True) if heads else convolution for heads in kv_heads]
    keys = {"shortconv.l_cache": 3, "attention.head_count_kv": kv_heads}
    return keys, [mixer | feed_forward(s) for mixer in mixers]


def qwen35(s):
    inner = s.heads * s.state
    linear = {
        "attn_norm": (s.width,),
        "attn_qkv": (3 * inner, s.width),
        "attn_gate": (inner, s.width),
        "ssm_conv1d": (3 * inner, 4),
        "ssm_dt.bias": (s.heads,),
        "ssm_a": (s.heads,),
        "ssm_beta": (s.heads, s.width),
        "ssm_alpha": (s.heads, s.width),
        "ssm_norm": (s.state,),
        "ssm_out": (s.width, inner),
    }
    full = attention(s, gated=True, normed=True)
    keys = state_space(s, inner, s.heads, s.heads) | {
        "full_attention_interval": 2,
        "rope.dimension_sections": [s.head // 4, s.head // 8, s.head // 8, 0],
    }
    rest = feed_forward(s, norm="post_attention_norm")
    return keys, [(full if layer % 2 else linear) | rest for layer in range(s.layers)]


ARCHITECTURES = {
    make.__name__: make for make in (llama, qwen3moe, gemma3, deepseek2, mamba2, lfm2, qwen35)
}
"""In order: dense, mixture of experts, sliding window, latent attention, recurrent, two hybrids."""


def byte_tokens():
    """The 256 characters by which byte-level BPE spells the bytes."""
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    stand_ins = iter(range(256, 512))
    return [chr(byte if byte in visible else next(stand_ins)) for byte in range(256)]


def vocabulary(size):
    # llama.cpp wants at least one merge. This one is of bytes that UTF-8 never has.
    tokens = [*byte_tokens(), *CONTROL_TOKENS, "þÿ"]
    kinds = [1] * 256 + [3] * len(CONTROL_TOKENS) + [1]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": tokens + [f"[PAD{n}]" for n in range(len(tokens), size)],
        "tokenizer.ggml.token_type": kinds + [5] * (size - len(tokens)),
        "tokenizer.ggml.merges": ["þ ÿ"],
        "tokenizer.ggml.bos_token_id": tokens.index("<|endoftext|>"),
        "tokenizer.ggml.eos_token_id": tokens.index("<|im_end|>"),
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": TEMPLATE,
    }


def weights(name, shape, random):
    values = random.standard_normal(shape, np.float32)
    if "norm" in name:
        return (3 if "attn_q_norm" in name else 1) + values / 10
    if name.endswith("ssm_a"):  # a slow decay, so that a state remembers the prompt's start
        return -np.abs(values) / 200
    if name == "token_embd.weight":
        return values
    if name == "output.weight":
        values[:32] = values[127:] = 0
        return values / 2
    # Larger queries sharpen attention. Flat attention blurs the prompt, and the reply loops.
    sharp = 3 if name.endswith(("attn_q.weight", "attn_q_b.weight")) else 1
    return values * np.float32(sharp / math.sqrt(shape[-1]))


def architecture_keys(architecture, s, own):
    """The GGUF keys for the sizes `s`, with the architecture's `own`, all under its name."""
    keys = {
        "block_count": s.layers,
        "context_length": s.context,
        "embedding_length": s.width,
        "feed_forward_length": s.inner,
        "attention.head_count": s.heads,
        "attention.head_count_kv": s.kv_heads,
        "attention.key_length": s.head,
        "attention.value_length": s.head,
        "attention.layer_norm_rms_epsilon": 1e-5,
    } | own
    return {f"{architecture}.{key}": value for key, value in keys.items()}


def tiny_model(
    path,
    architecture="llama",
    *,
    seed=0,
    metadata=None,
    hollow=False,
    layout=None,
    outside=None,
    **sizes,
):
    """Write the model and return `path`. `sizes` are those of Sizes; `metadata` adds or replaces.

    A hollow model's weights are a hole in the file, so it can have a real model's sizes for free.
    `layout` gives the keys and layers in place of ARCHITECTURES, and `outside` adds tensors that
    are in no layer, or removes one with None.
    """
    s = structs.replace(Sizes(), **sizes)
    keys, layers = layout or ARCHITECTURES[architecture](s)
    keys = architecture_keys(architecture, s, keys)
    keys |= {"general.name": f"Tiny {architecture}", "general.file_type": 0}
    shapes = {
        "token_embd": (s.vocabulary, s.width),
        **{f"blk.{n}.{name}": shape for n, one in enumerate(layers) for name, shape in one.items()},
        "token_embd_norm" if architecture == "lfm2" else "output_norm": (s.width,),
        "output": (s.vocabulary, s.width),
    }
    shapes = {
        name if name.endswith((".bias", ".ssm_a", ".ssm_d")) else f"{name}.weight": shape
        for name, shape in (shapes | (outside or {})).items()
        if shape
    }
    random = np.random.default_rng(seed)
    with closing(GGUFWriter(path, architecture)) as writer:
        for key, value in (keys | vocabulary(s.vocabulary) | (metadata or {})).items():
            kind = GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)
        for name, shape in shapes.items():
            writer.add_tensor_info(name, shape, np.dtype(np.float32), 4 * math.prod(shape))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, shape in {} if hollow else shapes.items():
            writer.write_tensor_data(weights(name, shape, random))
    if hollow:
        sizes = [path.stat().st_size, *(4 * math.prod(shape) for shape in shapes.values())]
        os.truncate(path, sum(GGUFWriter.ggml_pad(size, 32) for size in sizes))
    return path
