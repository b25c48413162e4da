"""Tiny projectors with random weights for the models of `tiny_models`, and pictures for them."""

import io
import math
from contextlib import closing

import numpy as np
from gguf import GGUFValueType, GGUFWriter
from PIL import Image as Pillow

from tests.support import tiny_models
from tests.support.tiny_models import Sizes, tiny_model

_WIDTH, _INNER, _PATCH, _SIDE = 32, 48, 4, 64
_MARKERS = ["<fake_token_around_image>", "<global-img>", "<image>", "\n\n"]
_MARKERS += [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)]
KINDS = {
    "llama": "idefics3",
    "gemma3": "gemma3",
    "qwen3vl": "qwen3vl_merger",
    "qwen35": "qwen3vl_merger",
}
"""In order: tiles; one whole batch; fewer positions than cells; and that with a recurrent state."""


def picture(seed=0, size=(96, 64), kind="PNG"):
    """A file of noise."""
    pixels = np.random.default_rng(seed).integers(0, 256, (*size[::-1], 3), np.uint8)
    Pillow.fromarray(pixels).save(file := io.BytesIO(), kind)
    return file.getvalue()


def tiny_seeing_model(folder, architecture="llama", **sizes):
    """Write a model and its projector, and return both paths."""
    layout = None
    if architecture == "qwen3vl":
        s = Sizes()
        layer = tiny_models.attention(s, normed=True) | tiny_models.feed_forward(s)
        layout = {"rope.dimension_sections": [8, 4, 4, 0]}, [layer] * s.layers
    vocabulary = tiny_models.vocabulary(Sizes().vocabulary)
    vocabulary["tokenizer.ggml.tokens"][-len(_MARKERS) :] = _MARKERS
    vocabulary["tokenizer.ggml.token_type"][-len(_MARKERS) :] = [3] * len(_MARKERS)
    path = folder / f"{architecture}.gguf"
    model = tiny_model(path, architecture, layout=layout, metadata=vocabulary, **sizes)
    return model, tiny_projector(folder / f"mmproj-{architecture}.gguf", KINDS[architecture])


def _ends(kind, out):
    """The keys and tensors that differ between kinds. A row's length comes last."""
    merged = 4 * _WIDTH
    if kind == "idefics3":
        keys = {"vision.projector.scale_factor": 2, "vision.preproc_image_size": 2 * _SIDE}
        return keys, {"mm.model.fc.weight": (out, merged)}
    if kind == "gemma3":
        return {"vision.projector.scale_factor": 2}, {
            "mm.input_projection.weight": (_WIDTH, out),
            "mm.soft_emb_norm.weight": (_WIDTH,),
        }
    return {"vision.spatial_merge_size": 2}, {
        "v.patch_embd.weight.1": (_WIDTH, 3, _PATCH, _PATCH),
        "mm.0.weight": (merged, merged),
        "mm.0.bias": (merged,),
        "mm.2.weight": (out, merged),
        "mm.2.bias": (out,),
    }


def tiny_projector(path, kind="idefics3", width=None, layers=3):
    """Write a projector for a model of that embedding length, and return `path`."""
    width = width or Sizes().width
    keys, shapes = _ends(kind, width)
    keys |= {
        "has_vision_encoder": True,
        "projector_type": kind,
        "use_gelu": True,
        "vision.projection_dim": width,
        "vision.embedding_length": _WIDTH,
        "vision.feed_forward_length": _INNER,
        "vision.block_count": layers,
        "vision.attention.head_count": 2,
        "vision.attention.layer_norm_epsilon": 1e-6,
        "vision.image_size": _SIDE,
        "vision.patch_size": _PATCH,
        "vision.image_mean": [0.5] * 3,
        "vision.image_std": [0.5] * 3,
    }
    square = (_WIDTH, _WIDTH)
    layer = {"ln1": (_WIDTH,), "ln2": (_WIDTH,), "attn_out": square}
    layer |= {"ffn_up": (_INNER, _WIDTH), "ffn_down": (_WIDTH, _INNER)}
    if kind.startswith("qwen"):
        layer |= {"attn_qkv": (3 * _WIDTH, _WIDTH)}
    else:
        layer |= {"attn_q": square, "attn_k": square, "attn_v": square}
    with_bias = {f"blk.{n}.{name}": shape for n in range(layers) for name, shape in layer.items()}
    with_bias |= {"patch_embd": (_WIDTH, 3, _PATCH, _PATCH), "post_ln": (_WIDTH,)}
    for name, shape in with_bias.items():
        shapes |= {f"v.{name}.weight": shape, f"v.{name}.bias": shape[:1]}
    shapes["v.position_embd.weight"] = ((_SIDE // _PATCH) ** 2, _WIDTH)

    random = np.random.default_rng(0)
    with closing(GGUFWriter(path, "clip")) as writer:
        for key, value in keys.items():
            stored = GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            writer.add_key_value(f"clip.{key}", value, stored)
        for name, shape in shapes.items():
            values = random.standard_normal(shape, np.float32)
            if len(shape) == 1:
                values = values / 10 + name.endswith("weight")
            writer.add_tensor(name, values / np.float32(math.sqrt(math.prod(shape[1:]))))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    return path
