"""A model as Hugging Face stores it: JSON files that describe it, and safetensors files."""

import json
import math
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from inglenook_engine.errors import ModelFileError

T = TypeVar("T")
Count = Annotated[int, Meta(ge=1, lt=2**31)]

VALUE_BYTES = {"F32": 4, "F16": 2, "BF16": 2}
_MOST_JSON = 100 * 2**20


class StoredTensor(Struct, frozen=True):
    """Where a tensor lies."""

    path: Path
    start: int
    type: str
    shape: tuple[int, ...]


class _Entry(Struct, frozen=True):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[Annotated[int, Meta(ge=0)], int]


class _Index(Struct, frozen=True):
    # A name from outside must not lead out of the folder.
    weight_map: dict[str, Annotated[str, Meta(pattern=r"\A\w[\w. -]*\.safetensors\Z")]]


class ModelSource(Struct, frozen=True):
    folder: Path
    name: str
    """What messages call the model."""

    def refused(self, cause: str) -> ModelFileError:
        return ModelFileError(
            f"{self.name} cannot be converted: {cause}. Look for a GGUF version of it."
        )

    def damaged(self, file: str, cause: object) -> ModelFileError:
        return ModelFileError(f"{file} of {self.name} is damaged: {cause}. Download it again.")

    def has(self, file: str) -> bool:
        return (self.folder / file).is_file()

    def read(self, file: str) -> bytes:
        if not self.has(file):
            raise self.refused(f"it has no {file}")
        if (self.folder / file).stat().st_size > _MOST_JSON:
            raise self.refused(f"its {file} is larger than {_MOST_JSON >> 20} MB")
        return (self.folder / file).read_bytes()

    def json(self, file: str, kind: type[T]) -> T:
        try:
            return msgspec.convert(json.loads(self.read(file)), kind)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            raise self.damaged(file, error) from None

    def optional_json(self, file: str, kind: type[T]) -> T:
        return self.json(file, kind) if self.has(file) else kind()

    def weight_files(self) -> list[str]:
        if not self.has(index := "model.safetensors.index.json"):
            return ["model.safetensors"]
        return sorted(set(self.json(index, _Index).weight_map.values()))

    def tensors(self) -> dict[str, StoredTensor]:
        return {
            name: stored for file in self.weight_files() for name, stored in self._in(file).items()
        }

    def _in(self, file: str) -> dict[str, StoredTensor]:
        if not self.has(file):
            raise ModelFileError(f"{self.name} is missing {file}. Download it again.")
        path = self.folder / file
        size = path.stat().st_size
        with path.open("rb") as opened:
            data = 8 + int.from_bytes(opened.read(8), "little")
            if data > min(size, _MOST_JSON):
                raise self.damaged(file, "it is not a whole safetensors file")
            try:
                table = msgspec.json.decode(opened.read(data - 8), type=dict[str, object])
                table.pop("__metadata__", None)
                entries = msgspec.convert(table, dict[str, _Entry])
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                raise self.damaged(file, error) from None
        found = {}
        for name, entry in entries.items():
            start, end = entry.data_offsets
            if name.endswith(".position_ids"):  # Older BERTs store the numbers 0, 1, 2… here.
                continue
            if entry.dtype not in VALUE_BYTES:
                raise self.refused(f"{name!r} is stored as {entry.dtype!r}, not F32, F16 or BF16")
            if end - start != math.prod(entry.shape) * VALUE_BYTES[entry.dtype]:
                raise self.damaged(file, f"the size of {name!r} does not match its shape")
            if data + end > size:
                raise self.damaged(file, "it is truncated")
            found[name] = StoredTensor(path, data + start, entry.dtype, entry.shape)
        return found
