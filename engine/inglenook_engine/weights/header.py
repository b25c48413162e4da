"""Reading a GGUF file's header, without its weights and without trusting it."""

import io
import math
import os
import re
import stat
import struct
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from inglenook_engine.errors import ModelFileError
from inglenook_engine.weights.architectures import KNOWN
from inglenook_engine.weights.formats import FILE_TYPES, TENSOR_TYPES

# Limits on a header, which bound time and memory. Each is several times a real model's need.
MOST_BYTES = 128 * 2**20
_MOST_KEYS = 4096
_MOST_TENSORS = 65_536
_MOST_STRINGS = 4_000_000
_MOST_PARTS = 1024

_KEPT_NUMBERS = 512  # llama.cpp's most layers, so that every per-layer list is kept
_KEPT_STRINGS = 64
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_PART = re.compile(r"(.*)-(\d{5})-of-(\d{5})(\.gguf)", re.IGNORECASE | re.DOTALL | re.ASCII)
_AGAIN = "Download it again."


class IncompleteHeader(ModelFileError):
    """The bytes end before the header does."""


class LongArray(Struct, frozen=True):
    """An array of which only the length was kept, such as the vocabulary."""

    length: int


Scalar = bool | int | float | str
Value = Scalar | tuple[Scalar, ...] | LongArray


class Tensor(Struct, frozen=True, array_like=True, gc=False):
    """One tensor's description. There are so many that they are hidden from garbage collection."""

    name: str
    shape: tuple[int, ...]
    """The length of a row comes first."""
    type: int
    size: int
    """In bytes."""


class Header(Struct, frozen=True):
    metadata: dict[str, Value]
    tensors: tuple[Tensor, ...]
    size: int = 0
    """The size in bytes of the whole file, or of all its parts together."""

    @property
    def architecture(self) -> str:
        name = self.metadata.get("general.architecture")
        return name if isinstance(name, str) else ""

    @property
    def chat_template(self) -> str | None:
        source = self.metadata.get("tokenizer.chat_template")
        return source if isinstance(source, str) else None

    @property
    def vocabulary_size(self) -> int:
        tokens = self.metadata.get("tokenizer.ggml.tokens")
        if isinstance(tokens, LongArray):
            return tokens.length
        return len(tokens) if isinstance(tokens, tuple) else self.count("vocab_size")

    @property
    def quantisation(self) -> str:
        """Such as Q4_K_M: what the file declares, else the type that holds most of its bytes."""
        declared = self.metadata.get("general.file_type")
        if isinstance(declared, int) and declared in FILE_TYPES:
            return FILE_TYPES[declared]
        sizes: dict[int, int] = {}
        for tensor in self.tensors:
            sizes[tensor.type] = sizes.get(tensor.type, 0) + tensor.size
        return TENSOR_TYPES[max(sizes, key=sizes.__getitem__)].name if sizes else ""

    def get(self, key: str) -> Value | None:
        """One of the architecture's own values: "block_count" finds "llama.block_count"."""
        return self.metadata.get(f"{self.architecture}.{key}")

    def count(self, key: str, default: int = 0) -> int:
        """`get`, for a whole number. Anything but a positive one gives `default`."""
        value = self.get(key)
        return value if type(value) is int and value > 0 else default


class _Reader:
    """A cursor over a file, which reads more bytes only when they are needed."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self.at = 0
        self._file = file
        self._bytes = bytearray()
        self._strings = 0

    def damaged(self, cause: str) -> ModelFileError:
        return ModelFileError(f"{self.name} is damaged: {cause}. {_AGAIN}")

    def _reach(self, end: int) -> None:
        if end > MOST_BYTES:
            raise self.damaged(f"its header claims more than {MOST_BYTES >> 20} MB")
        while len(self._bytes) < end:
            if not (more := self._file.read(2**18)):
                raise IncompleteHeader(f"{self.name} is truncated: it ends in its header. {_AGAIN}")
            self._bytes += more

    def _skip(self, size: int) -> int:
        start = self.at
        self.at += size
        self._reach(self.at)
        return start

    def whole(self, code: str) -> int:
        start = self._skip(struct.calcsize(code))
        return int(struct.unpack_from("<" + code, self._bytes, start)[0])

    def string(self) -> str:
        start = self._skip(self.whole("Q"))
        return self._bytes[start : self.at].decode(errors="replace")

    def value(self) -> Value:
        kind = self.whole("I")
        if kind == _STRING:
            return self.string()
        if kind != _ARRAY:
            return self._numbers(kind, 1)[0]
        kind, length = self.whole("I"), self.whole("Q")
        if kind == _STRING:
            return self._string_array(length)
        if length <= _KEPT_NUMBERS:
            return self._numbers(kind, length)
        self._skip(length * struct.calcsize(self._code(kind)))
        return LongArray(length)

    def _code(self, kind: int) -> str:
        if kind not in _NUMBERS:
            raise self.damaged(f"its header has a value of the unknown type {kind}")
        return _NUMBERS[kind]

    def _numbers(self, kind: int, length: int) -> tuple[Scalar, ...]:
        layout = struct.Struct(f"<{length}{self._code(kind)}")
        numbers = layout.unpack_from(self._bytes, self._skip(layout.size))
        # Headers may be stored as JSON, which has no NaN or infinity, so those become zero.
        return tuple(number if math.isfinite(number) else 0.0 for number in numbers)

    def _string_array(self, length: int) -> Value:
        self._strings += length
        if self._strings > _MOST_STRINGS:
            raise self.damaged(f"its header claims {self._strings:,} strings")
        if length <= _KEPT_STRINGS:
            return tuple(self.string() for _ in range(length))
        # Nearly all of a header's time goes here, so the loop avoids method calls.
        unpack, data, at, last = struct.Struct("<Q").unpack_from, self._bytes, self.at, 0
        for _ in range(length):
            if at > last:
                self._reach(at + 8)
                last = len(data) - 8
            at += 8 + unpack(data, at)[0]
        self._skip(at - self.at)
        return LongArray(length)

    def tensor(self) -> tuple[Tensor, int]:
        """The next tensor, and where its data starts."""
        name, dimensions = self.string(), self.whole("I")
        if dimensions > 4 or len(name) > 256:
            raise self.damaged("its list of tensors makes no sense")
        shape = tuple(self.whole("Q") for _ in range(dimensions))
        kind, offset = self.whole("I"), self.whole("Q")
        if kind not in TENSOR_TYPES:
            raise ModelFileError(
                f"{self.name} stores weights in a form (type {kind}) that this version of "
                "llama.cpp cannot read. Choose another quantisation, or update Inglenook."
            )
        size = TENSOR_TYPES[kind].size_of(math.prod(shape))
        if offset + size > 2**48:
            raise self.damaged(f"the tensor {name!r} has an impossible size")
        return Tensor(name, shape, kind, size), offset


def _check_start(start: bytes, name: str) -> None:
    if not start:
        raise IncompleteHeader(f"{name} is empty. {_AGAIN}")
    if b"GGUF".startswith(start[:4]):
        return
    # Zero bytes are dropped so that text saved as UTF-16 is recognised too.
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if text.startswith(b"version https://git-lfs"):
        cause = "is a Git LFS pointer, not the model. Run `git lfs pull`, or download the file."
    elif text.startswith(b"<") and re.search(rb"<(!doctype html|html|head|body)", text):
        cause = "is an HTML page, not a model. Download the file that the page links to."
    elif start[:4] in (b"lmgg", b"fmgg", b"tjgg"):
        cause = "is in the old GGML format, not GGUF. Download a GGUF version of the model."
    else:
        cause = "is not a GGUF file. Choose a model file that ends in .gguf."
    raise ModelFileError(f"{name} {cause}")


def _parse(file: BinaryIO, name: str) -> Header:
    _check_start(file.read(512), name)
    file.seek(0)
    reader = _Reader(file, name)
    _magic, version = reader.whole("I"), reader.whole("I")
    if version not in (2, 3):
        which = "big-endian GGUF" if version in (2 << 24, 3 << 24) else f"GGUF version {version}"
        raise ModelFileError(
            f"{name} is {which}, which is not supported. Download another copy of the model."
        )
    tensors, keys = reader.whole("Q"), reader.whole("Q")
    if tensors > _MOST_TENSORS or keys > _MOST_KEYS:
        raise reader.damaged(f"its header claims {tensors:,} tensors and {keys:,} values")
    metadata = {reader.string(): reader.value() for _ in range(keys)}
    placed = [reader.tensor() for _ in range(tensors)]
    alignment = metadata.get("general.alignment", 32)
    if type(alignment) is not int or not 0 < alignment < 2**32 or alignment.bit_count() != 1:
        raise reader.damaged("its alignment is not a power of two")
    data = reader.at + -reader.at % alignment
    size = max((data + offset + tensor.size for tensor, offset in placed), default=reader.at)
    return Header(metadata, tuple(tensor for tensor, _ in placed), size)


def parse_header(start: bytes, name: str = "The file") -> Header:
    """The header in a file's first bytes. IncompleteHeader means that more are needed."""
    return _parse(io.BytesIO(start), name)


def read_header(path: Path) -> Header:
    """The header of one whole file."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            what = "a folder" if stat.S_ISDIR(status.st_mode) else "a device or a pipe"
            raise ModelFileError(f"{path} is {what}, not a model file. Choose a .gguf file.")
        with path.open("rb") as file:
            header = _parse(file, str(path))
            size = os.fstat(file.fileno()).st_size
    except IncompleteHeader as error:
        raise ModelFileError(str(error)) from None
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise ModelFileError(f"{path} does not exist. Check its name and its drive.") from None
    except OSError as error:
        raise ModelFileError(
            f"{path} cannot be read: {error.strerror}. Check its permissions and its drive."
        ) from None
    if size < header.size:
        raise ModelFileError(
            f"{path} is truncated: it has {size:,} of its {header.size:,} bytes. {_AGAIN}"
        )
    return header


def parts_of(path: Path) -> list[Path]:
    """Every file of the model that `path` belongs to, by name alone. llama.cpp loads the first."""
    if not (match := _PART.fullmatch(path.name)):
        return [path]
    stem, number, count, suffix = match.groups()
    if not 1 <= int(number) <= int(count) <= _MOST_PARTS:
        return [path]
    return [path.with_name(f"{stem}-{n + 1:05}-of-{count}{suffix}") for n in range(int(count))]


def read_model(path: Path) -> Header:
    """The header of a whole model, from any of its parts, if llama.cpp can be given it."""
    given = read_header(path)
    parts = parts_of(path)
    if missing := [part.name for part in parts if not os.path.exists(part)]:  # noqa: PTH110
        more = f" and {len(missing) - 1} more" if missing[1:] else ""
        raise ModelFileError(
            f"{path} is one of {len(parts)} parts, and is missing {missing[0]}{more}. "
            "Put every part in the same folder."
        )
    headers = [given if part == path else read_header(part) for part in parts]
    model = Header(
        headers[0].metadata,
        tuple(tensor for header in headers for tensor in header.tensors),
        sum(header.size for header in headers),
    )
    count = model.metadata.get("split.count")
    if isinstance(count, int) and count > 1 and count != len(parts):
        raise ModelFileError(
            f"{path} is one of {count} parts, but its name does not say so. "
            f"Give the parts their own names, which end like -00001-of-{count:05}.gguf."
        )
    check_architecture(model, str(path))
    return model


def check_architecture(header: Header, name: str) -> None:
    """Refuse a model of a kind that the pinned llama.cpp does not know."""
    if not header.architecture:
        raise ModelFileError(f"{name} names no architecture, so it is not a model. Choose another.")
    if header.architecture not in KNOWN:
        raise ModelFileError(
            f"{name} has the unknown architecture {header.architecture[:60]!r}, which this "
            "version of llama.cpp cannot run. Choose another model, or update Inglenook."
        )
