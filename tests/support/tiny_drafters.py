"""Tiny random-weight models with drafters that are right about them some of the time.

The model's later layers are made faint, so that its first layers alone often choose the same token.
"""

import numpy as np
from gguf import GGUFReader

from tests.support import tiny_models
from tests.support.tiny_models import Sizes, attention, feed_forward, tiny_model

WIDTH = Sizes().width
_LAST_OF_A_BRANCH = ("attn_output", "ffn_down", "ffn_down_exps", "ssm_out", "shortconv.out_proj")
_NORM_AFTER_A_BRANCH = ("post_attention_norm", "post_ffw_norm")


def tensors(path):
    """A file's tensors by name. Writing to one changes the file."""
    return {tensor.name: tensor.data for tensor in GGUFReader(path, "r+").tensors}


def make_faint(path, first_layer, factor):
    found = tensors(path)
    normed = "blk.0.post_ffw_norm.weight" in found
    for name, values in found.items():
        if name.startswith("blk."):
            _, layer, part = name.removesuffix(".weight").split(".", 2)
            last = _NORM_AFTER_A_BRANCH if normed else _LAST_OF_A_BRANCH
            values *= factor if int(layer) >= first_layer and part in last else 1


def with_small_model(folder, architecture, **sizes):
    """A model, and a file that holds just its first two layers."""
    model = tiny_model(folder / "large.gguf", architecture, layers=16, **sizes)
    make_faint(model, 2, 0.07)
    small = tiny_model(folder / "small.gguf", architecture, layers=2, **sizes)
    large = tensors(model)
    for name, values in tensors(small).items():
        values[:] = large[name]
    return model, small


def with_mtp(folder, beside=False, echo=False, **sizes):
    """A Qwen3.5 model with an MTP layer, in its own file or in one beside it.

    The layer guesses from the last token alone. With `echo` it passes on the hidden state that it
    is given, and so repeats the model's last greedy choice.
    """
    s = Sizes()
    keys, trunk = tiny_models.qwen35(s)
    mtp = attention(s, gated=True, normed=True) | feed_forward(s, norm="post_attention_norm")
    mtp |= {"nextn.eh_proj": (WIDTH, 2 * WIDTH), "nextn.enorm": (WIDTH,), "nextn.hnorm": (WIDTH,)}
    more = {"block_count": s.layers + 1, "nextn_predict_layers": 1}
    model = holder = folder / "large.gguf"
    if beside:
        tiny_model(model, "qwen35", **sizes)
        holder, trunk = folder / "mtp-large.gguf", [{}] * s.layers
    tiny_model(holder, "qwen35", layout=(keys | more, [*trunk, mtp]), **sizes)
    for path in {model, holder}:
        make_faint(path, 0, 0.12)
    large, own = tensors(model), tensors(holder)
    for name in ("token_embd.weight", "output.weight", "output_norm.weight"):
        own[name][:] = large[name]
    same = np.eye(WIDTH)
    joined = [0 * same, 100 * same] if echo else [same, 0.05 * same]
    own[f"blk.{s.layers}.nextn.eh_proj.weight"][:] = np.hstack(joined)
    for norm in ("enorm", "hnorm"):
        own[f"blk.{s.layers}.nextn.{norm}.weight"][:] = 1
    if echo:
        for found in (large, own):
            found["output_norm.weight"][:] = 1
    return model


def with_assistant(folder, **sizes):
    """A Gemma 4 model, and beside it the kind of MTP file that shares the model's KV cache."""
    s, inner = Sizes(), 2 * WIDTH
    keys = {
        "attention.sliding_window": s.window,
        "attention.key_length_swa": s.head,
        "attention.value_length_swa": s.head,
        "embedding_length_per_layer_input": 0,
    }
    pattern = "attention.sliding_window_pattern"
    rope = {"rope_freqs": (s.head // 2,)}
    layout = (keys | {pattern: [True, False] * 2}, tiny_models.gemma3(s)[1])
    model = tiny_model(folder / "large.gguf", "gemma4", layout=layout, outside=rope, **sizes)
    make_faint(model, 0, 0.5)

    layer = tiny_models.gemma3(Sizes(width=inner))[1][0] | {"layer_output_scale": (1,)}
    for unused in ("attn_k", "attn_v", "attn_k_norm"):
        del layer[unused]
    keys |= {pattern: [True, False], "nextn_predict_layers": 2, "embedding_length_out": WIDTH}
    outside = rope | {
        "output": None,
        "nextn.pre_projection": (inner, 2 * WIDTH),
        "nextn.post_projection": (WIDTH, inner),
    }
    assistant = tiny_model(
        folder / "mtp-large.gguf",
        "gemma4-assistant",
        layout=(keys, [layer] * 2),
        outside=outside,
        layers=2,
        width=inner,
    )
    make_faint(assistant, 0, 0.1)
    large, own = tensors(model), tensors(assistant)
    large["rope_freqs.weight"][:] = own["rope_freqs.weight"][:] = 1
    own["nextn.pre_projection.weight"][:] = np.diag([1.0] * WIDTH + [0.05] * WIDTH)
    own["token_embd.weight"][:] = np.hstack([large["output.weight"], 0 * large["output.weight"]])
    own["output_norm.weight"][:WIDTH] = large["output_norm.weight"]
    for number in range(2):
        own[f"blk.{number}.layer_output_scale.weight"][:] = 1
    return model
