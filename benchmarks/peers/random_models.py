"""Random-weight files at Q4_K with the shapes of popular models, written as fast as a disk goes."""

import math
from contextlib import closing

import numpy as np
from gguf import GGMLQuantizationType, GGUFValueType, GGUFWriter, LlamaFileType
from msgspec.structs import replace

from tests.support.tiny_models import ARCHITECTURES, Sizes, architecture_keys, vocabulary

_USUAL = Sizes(heads=32, kv_heads=8, head=128, context=32768, window=1024)
FULL_SIZE = {
    "llama": replace(_USUAL, layers=32, width=4096, inner=14336, vocabulary=128256),
    "gemma3": replace(
        _USUAL, layers=48, width=3840, inner=15360, heads=16, head=256, vocabulary=262144
    ),
    "qwen3moe": replace(
        _USUAL,
        layers=48,
        width=2048,
        inner=768,
        kv_heads=4,
        experts=128,
        experts_used=8,
        vocabulary=151936,
    ),
}
"""Llama 3.1 8B, Gemma 3 12B and Qwen3-30B-A3B."""
SMALL = replace(_USUAL, layers=6, width=256, inner=256, heads=4, kv_heads=2, head=64, window=256)

_BLOCK_VALUES = 256
_BLOCK = np.dtype([("step", "<f2"), ("offset", "<f2"), ("scales", "u1", 12), ("codes", "u1", 128)])
_PRINTABLE = slice(32, 127)


def write(path, architecture, sizes):
    """Write the file, yielding after each tensor. Its replies are printable, and never end."""
    keys, shapes = _metadata(architecture, sizes), _shapes(architecture, sizes)
    random = np.random.default_rng(0)
    stock = np.zeros(100_003, _BLOCK)
    stock["codes"] = random.integers(0, 256, stock["codes"].shape, np.uint8)
    stock["scales"] = [1] * 8 + [0x11] * 4  # Every sub-block has a scale and a minimum of 1.
    with closing(GGUFWriter(path, architecture)) as writer:
        for key, value in keys.items():
            kind = GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)
        for name, shape in shapes.items():
            kind = GGMLQuantizationType.Q4_K if _quantised(name, shape) else None
            writer.add_tensor_info(name, shape, np.dtype(np.float32), _bytes(name, shape), kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, shape in shapes.items():
            writer.write_tensor_data(_values(name, shape, stock, random))
            yield


def file_bytes(architecture, sizes):
    return sum(_bytes(*tensor) for tensor in _shapes(architecture, sizes).items())


def _metadata(architecture, s):
    own = ARCHITECTURES[architecture](s)[0]
    if architecture == "gemma3":
        own = own | {"attention.sliding_window_pattern": 6}
    keys = architecture_keys(architecture, s, own)
    return (
        keys | vocabulary(s.vocabulary) | {"general.file_type": LlamaFileType.MOSTLY_Q4_K_S.value}
    )


def _shapes(architecture, s):
    layers = ARCHITECTURES[architecture](s)[1]
    shapes = {f"blk.{n}.{name}": one[name] for n, one in enumerate(layers) for name in one}
    shapes |= dict.fromkeys(["token_embd", "output"], (s.vocabulary, s.width))
    return {f"{name}.weight": shapes[name] for name in shapes} | {"output_norm.weight": (s.width,)}


def _quantised(name, shape):
    return len(shape) > 1 and "ffn_gate_inp" not in name


def _bytes(name, shape):
    count = math.prod(shape)
    return count // _BLOCK_VALUES * _BLOCK.itemsize if _quantised(name, shape) else 4 * count


def _values(name, shape, stock, random):
    if len(shape) == 1:
        return np.ones(shape, np.float32)
    spread = {"token_embd.weight": 1, "output.weight": 3 / math.sqrt(shape[-1])}
    spread = spread.get(name, 1 / math.sqrt(shape[-1]))
    if not _quantised(name, shape):
        return random.standard_normal(shape, np.float32) * np.float32(spread)
    # A weight is step * code - offset, and codes from 0 to 15 have a standard deviation of 4.6.
    stock["step"], stock["offset"] = spread / 4.6, 7.5 * spread / 4.6
    blocks = np.roll(stock.view(np.uint8), _BLOCK.itemsize * random.integers(len(stock)))
    rows = np.resize(blocks, _bytes(name, shape)).reshape(shape[0], -1)
    if name == "output.weight":
        rows[: _PRINTABLE.start] = rows[_PRINTABLE.stop :] = 0
    return rows
