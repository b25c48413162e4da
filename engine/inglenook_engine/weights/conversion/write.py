"""Writing a recipe as a GGUF file, a few megabytes at a time."""

import math
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType, GGUFValueType, GGUFWriter, quants
from numpy.typing import NDArray

from inglenook_engine.errors import ModelFileError
from inglenook_engine.weights.conversion.recipe import Copied, Recipe
from inglenook_engine.weights.conversion.source import VALUE_BYTES, ModelSource, StoredTensor
from inglenook_engine.weights.formats import TENSOR_TYPES

_PIECE = 2**20
"""About how many values are in memory at once."""


def write(
    source: ModelSource,
    stored: dict[str, StoredTensor],
    recipe: Recipe,
    out: Path,
    matrices: str | None,
    on_progress: Callable[[float], object],
) -> None:
    """`matrices` is the type to store them in. None keeps the type that they have."""
    types = [_type_for(stored[t.origin], "F32" if t.exact else matrices) for t in recipe.copied]
    total, done = sum(math.prod(tensor.shape) for tensor in recipe.copied), 0
    with closing(GGUFWriter(None, recipe.architecture)) as writer:
        for key, value in recipe.metadata.items():
            kind = GGUFValueType.UINT32 if type(value) is int else GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)
        for name, values in recipe.computed.items():
            _declare(writer, name, (len(values),), GGMLQuantizationType.F32)
        for tensor, target in zip(recipe.copied, types, strict=True):
            _declare(writer, tensor.name, tensor.shape, target)
        writer.write_header_to_file(out)
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()

    # GGUFWriter takes only whole tensors, and one embedding can be gigabytes.
    with out.open("ab") as file:
        for values in recipe.computed.values():
            writer.write_padding(file, file.tell())
            file.write(np.array(values, "<f4").data)
        for tensor, target in zip(recipe.copied, types, strict=True):
            writer.write_padding(file, file.tell())
            for piece in _pieces(source, stored[tensor.origin], tensor):
                try:
                    with np.errstate(over="raise"):
                        file.write(quants.quantize(piece, target).tobytes())
                except FloatingPointError:
                    raise ModelFileError(
                        f"{source.name} has weights too large for {target.name}. Choose F32."
                    ) from None
                done += piece.size
                on_progress(done / total)
        writer.write_padding(file, file.tell())


def matched(source: ModelSource, recipe: Recipe) -> dict[str, StoredTensor]:
    """The stored tensors, if they are those that the recipe and its projector expect."""
    stored = source.tensors()
    for tensor in recipe.every_copied:
        if tensor.origin not in stored:
            raise source.refused(f"its weights lack {tensor.origin}")
        if (shape := stored[tensor.origin].shape) != tensor.shape:
            raise source.refused(f"{tensor.origin} is {shape}, but its config says {tensor.shape}")
    # A weight that was dropped in silence would give a model that loads and talks nonsense.
    for name in sorted(stored.keys() - {tensor.origin for tensor in recipe.every_copied}):
        if not name.endswith(recipe.unused):
            raise source.refused(f"its weights hold the unexpected {name!r}")
    return stored


def _type_for(tensor: StoredTensor, matrices: str | None) -> GGMLQuantizationType:
    if len(tensor.shape) == 1:
        return GGMLQuantizationType.F32
    wanted = GGMLQuantizationType[matrices or tensor.type]
    return GGMLQuantizationType.F16 if tensor.shape[-1] % TENSOR_TYPES[wanted].block else wanted


def _declare(
    writer: GGUFWriter, name: str, shape: tuple[int, ...], kind: GGMLQuantizationType
) -> None:
    size = TENSOR_TYPES[kind].size_of(math.prod(shape))
    writer.add_tensor_info(name, shape, np.dtype(np.float32), size, raw_dtype=kind)


def _pieces(
    source: ModelSource, stored: StoredTensor, tensor: Copied
) -> Iterator[NDArray[np.float32]]:
    rows, columns = tensor.shape[0], math.prod(tensor.shape[1:])
    run = tensor.interleave or 1
    step = max(1, _PIECE // (columns * run)) * run
    with stored.path.open("rb") as file:
        file.seek(stored.start)
        for row in range(0, rows, step):
            data = file.read(min(step, rows - row) * columns * VALUE_BYTES[stored.type])
            piece = _floats(data, stored.type)
            if not np.isfinite(piece).all():
                raise source.damaged(stored.path.name, f"{tensor.origin} is not all numbers")
            if tensor.interleave:
                piece = piece.reshape(-1, 2, run // 2, columns).swapaxes(1, 2)
            yield piece.reshape(-1, *tensor.shape[1:])


def _floats(data: bytes, kind: str) -> NDArray[np.float32]:
    if kind == "BF16":  # the top half of a float32
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, "<f2" if kind == "F16" else "<f4").astype(np.float32)
