"""Models' headers, read once and kept on disk, and what they say about a file's use."""

import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

import inglenook
from inglenook_engine.embedding import is_embedding
from inglenook_engine.errors import ModelFileError
from inglenook_engine.helper.call import run_in_helper
from inglenook_engine.requests import Effort
from inglenook_engine.text.prompt import template_abilities
from inglenook_engine.weights.architectures import KNOWN
from inglenook_engine.weights.header import Header, parts_of, read_header, read_model

ModelKind = Literal["chat", "embedding", "projector", "adapter", "draft", "other"]
KIND_WORDS: dict[ModelKind, str] = {
    "chat": "a chat model",
    "embedding": "an embedding model",
    "projector": "a projector, which only lets another model see or hear",
    "adapter": "an adapter for another model",
    "draft": "a draft model, which only speeds up another model",
    "other": "not a language model that stands alone",
}
_DRAFTS = ("eagle3", "dflash", "gemma4-assistant")
_SPEECH = ("kokoro", "pockettts", "qwen3tts", "wavtokenizer-dec", "zonos3")
_SIGHT_AND_HEARING = ("v.", "a.", "mm.")
_SMALL_FILE = 2**20
"""A file below this size has no large vocabulary, so its header is quick to parse."""
_REPORT_EVERY = 0.25


class HeaderResult(Struct, frozen=True):
    stamp: str
    """A cache key that changes when any of the model's files or the app's version does."""
    size: int
    header: Header | None
    problem: str | None
    can_think: bool
    efforts: tuple[Effort, ...]
    native_tools: bool


class Headers:
    """A disk cache of headers. `read` and `read_if_quick` block, so call them on a thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.readings: dict[Path, HeaderResult] = {}

    def read(self, path: Path) -> HeaderResult:
        stamp, size = _stamp(path)
        return self._recall(path, stamp) or self._read_afresh(path, stamp, size)

    def read_if_quick(self, path: Path) -> HeaderResult | None:
        """Like `read`, but return None if a large header would have to be parsed."""
        stamp, size = _stamp(path)
        reading = self._recall(path, stamp)
        return reading or (self._read_afresh(path, stamp, size) if size < _SMALL_FILE else None)

    async def parse_in_helper(
        self, paths: Sequence[Path], on_read: Callable[[dict[Path, HeaderResult]], object]
    ) -> None:
        """Parse headers in a helper process, since parsing holds the GIL and would stall
        the window."""

        def take(lot: dict[Path, HeaderResult]) -> None:
            self.readings |= lot
            on_read(lot)

        work = functools.partial(_read_in_batches, self._folder, paths)
        await run_in_helper("The search for models", work, take)

    def _recall(self, path: Path, stamp: str) -> HeaderResult | None:
        reading = self.readings.get(path) or _load(self._kept(path))
        if not reading or reading.stamp != stamp:
            return None
        self.readings[path] = reading
        return reading

    def _read_afresh(self, path: Path, stamp: str, size: int) -> HeaderResult:
        self.readings[path] = reading = _inspect(path, stamp, size)
        # A cache that cannot be written, or is cut short, costs only time.
        with contextlib.suppress(OSError, UnicodeError):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._kept(path).write_bytes(msgspec.msgpack.encode(reading))
        return reading

    def _kept(self, path: Path) -> Path:
        return self._folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def _read_in_batches(
    folder: Path, paths: Sequence[Path], write: Callable[[dict[Path, HeaderResult]], object]
) -> None:
    headers, lot, due = Headers(folder), {}, 0.0
    for path in paths:
        lot[path] = headers.read(path)
        if time.monotonic() > due:
            write(lot)
            lot, due = {}, time.monotonic() + _REPORT_EVERY
    write(lot)


def kind_of(header: Header) -> ModelKind:
    declared, architecture = header.metadata.get("general.type"), header.architecture
    if declared == "adapter":
        return "adapter"
    if declared in ("mmproj", "projector") or architecture == "clip":
        return "projector"
    if architecture in _DRAFTS or _is_only_mtp(header):
        return "draft"
    if is_embedding(header):
        return "embedding"
    layered = architecture in KNOWN or header.count("block_count")
    return "chat" if layered and architecture not in _SPEECH else "other"


def _is_only_mtp(header: Header) -> bool:
    """A file of MTP layers has its model's architecture, but none of the model's own layers."""
    return has_mtp(header) and not any(t.name.startswith("blk.0.") for t in header.tensors)


def has_mtp(header: Header) -> bool:
    return any(".nextn." in tensor.name for tensor in header.tensors)


def only_ollama_loads(header: Header) -> str | None:
    """Why llama.cpp refuses this file, if it is one of those that Ollama mends as it loads them."""
    sections = header.get("rope.dimension_sections")
    if header.architecture not in KNOWN:
        return f"llama.cpp has no architecture called {header.architecture[:60]!r}"
    if any(tensor.name.startswith(_SIGHT_AND_HEARING) for tensor in header.tensors):
        return "it has its image or audio weights inside"
    if isinstance(sections, tuple) and len(sections) != 4:
        return "its position settings are in Ollama's form"
    if header.architecture == "gemma3" and header.get("attention.layer_norm_rms_epsilon") is None:
        return "it lacks a setting that Ollama fills in"
    return None


def _inspect(path: Path, stamp: str, size: int) -> HeaderResult:
    try:
        model = read_model(path)
        return HeaderResult(stamp, size, model, None, *template_abilities(model.chat_template))
    except ModelFileError as error:
        header = None
        with contextlib.suppress(ModelFileError):
            header = read_header(path)
        # Treat an I/O error as temporary: the drive may recover with no change to the file.
        passing = isinstance(error.__context__, OSError)
        return HeaderResult("" if passing else stamp, size, header, str(error), False, (), False)


def _stamp(path: Path) -> tuple[str, int]:
    present = []
    for part in parts_of(path):
        with contextlib.suppress(OSError, ValueError):
            present.append(part.stat())
    marks = [(part.st_size, part.st_mtime_ns, part.st_ctime_ns) for part in present]
    return f"{inglenook.__version__} {marks}", sum(part.st_size for part in present)


def _load(kept: Path) -> HeaderResult | None:
    try:
        return msgspec.msgpack.decode(kept.read_bytes(), type=HeaderResult)
    except (OSError, ValueError):
        return None
