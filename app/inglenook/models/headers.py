"""Models' headers, read once and kept on disk, and what they say about a file's use."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

import inglenook
from inglenook_engine.embedding import is_embedding
from inglenook_engine.errors import ModelFileError
from inglenook_engine.weights.architectures import KNOWN
from inglenook_engine.weights.header import Header, parts_of, read_header, read_model

Kind = Literal["chat", "embedding", "projector", "adapter", "other"]
_DRAFTS = ("eagle3", "dflash", "gemma4-assistant")
_SIGHT_AND_HEARING = ("v.", "a.", "mm.")


class Reading(Struct, frozen=True):
    stamp: str
    """Changes when any part of the model does, or the app."""
    size: int
    header: Header | None
    problem: str | None


class Headers:
    """`read` waits for the disk, so call it on a thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.readings: dict[Path, Reading] = {}

    def read(self, path: Path) -> Reading:
        stamp, size = _stamp(path)
        kept = self._folder / hashlib.sha256(os.fsencode(path)).hexdigest()[:32]
        reading = self.readings.get(path) or _load(kept)
        if not reading or reading.stamp != stamp or not reading.header:
            reading = Reading(stamp, size, *_inspect(path))
            # A cache that cannot be written, or is cut short, costs only time.
            with contextlib.suppress(OSError, UnicodeError):
                self._folder.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(msgspec.msgpack.encode(reading))
        self.readings[path] = reading
        return reading


def kind_of(header: Header) -> Kind:
    declared, architecture = header.metadata.get("general.type"), header.architecture
    if declared == "adapter":
        return "adapter"
    if declared in ("mmproj", "projector") or architecture == "clip":
        return "projector"
    if is_embedding(header):
        return "embedding"
    layered = architecture in KNOWN or header.count("block_count")
    return "chat" if layered and architecture not in _DRAFTS else "other"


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


def _inspect(path: Path) -> tuple[Header | None, str | None]:
    try:
        return read_model(path), None
    except ModelFileError as error:
        with contextlib.suppress(ModelFileError):
            return read_header(path), str(error)
        return None, str(error)


def _stamp(path: Path) -> tuple[str, int]:
    present = []
    for part in parts_of(path):
        with contextlib.suppress(OSError, ValueError):
            present.append(part.stat())
    marks = [(part.st_size, part.st_mtime_ns, part.st_ctime_ns) for part in present]
    return f"{inglenook.__version__} {marks}", sum(part.st_size for part in present)


def _load(kept: Path) -> Reading | None:
    try:
        return msgspec.msgpack.decode(kept.read_bytes(), type=Reading)
    except (OSError, ValueError):
        return None
