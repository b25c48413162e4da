"""The prompt cache on disk. A lost or damaged entry costs only another prefill."""

import os
import struct
import threading
import time
import uuid
from array import array
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import xxhash

from inglenook_engine.batching.prefix import common_prefix
from inglenook_engine.log import log
from inglenook_engine.options import DiskCache

_HEADER = struct.Struct("<16sII")
"""A file starts with a checksum, the token count and the anchor. Tokens and state follow."""

WRITE_DELAY = 1.0
"""Seconds before a write. A state is saved as another request starts, which needs the CPU more."""
MAX_UNWRITTEN_BYTES = 256 * 2**20
MAX_FILES = 256
"""Each prompt is compared with every entry, so their number is limited as well as their size."""


@dataclass(eq=False)
class SavedState:
    path: Path
    tokens: "array[int]"
    anchor: int
    """A newer entry that shares this many tokens continues the same chat, and replaces this."""
    unwritten: bytearray | None = None
    """The state itself, until it has been written to `path`."""

    def exists(self) -> bool:
        return self.unwritten is not None or self.path.exists()


class SavedStateStore:
    def __init__(self, config: DiskCache, state_key: str) -> None:
        self.working = True
        """False if the last state could not be saved: it was too large, or the write failed."""
        self._config = config
        self._model = _digest(state_key)
        self._writer = ThreadPoolExecutor(1, "inglenook-cache")
        self._last_write: Future[None] | None = None
        self._hurry = threading.Event()
        self._entries: list[SavedState] = []
        for path in config.folder.glob(f"{self._model}-*.state"):
            with suppress(OSError, struct.error, EOFError, ValueError), path.open("rb") as file:
                _, count, anchor = _HEADER.unpack(file.read(_HEADER.size))
                tokens = array("i")
                tokens.fromfile(file, min(count, path.stat().st_size))
                self._entries.append(SavedState(path, tokens, anchor))

    def best(self, tokens: list[int], whole: bool) -> tuple[SavedState | None, int]:
        """The entry that shares the longest prefix with `tokens`, and that prefix's length. With
        `whole`, only entries that lie entirely within the prefix count.
        """
        wanted = array("i", tokens)
        best, most = None, 0
        for entry in self._entries:
            shared = common_prefix(entry.tokens, wanted)
            if shared > most and (not whole or shared == len(entry.tokens)):
                best, most = entry, shared
        return best, most

    def has(self, tokens: list[int]) -> bool:
        wanted = array("i", tokens)
        return any(entry.tokens == wanted and entry.exists() for entry in self._entries)

    def read(self, entry: SavedState) -> bytearray | None:
        if (state := entry.unwritten) is not None:
            return state
        try:
            with entry.path.open("rb") as file:
                checksum = _HEADER.unpack(file.read(_HEADER.size))[0]
                file.seek(len(entry.tokens) * entry.tokens.itemsize, os.SEEK_CUR)
                state = bytearray(max(0, entry.path.stat().st_size - file.tell()))
                file.readinto(state)
            if checksum == self._checksum(entry, state):
                os.utime(entry.path)
                return state
            log.warning("damaged cache entry", file=entry.path.name)
        except (OSError, struct.error) as error:
            log.info("cache entry lost", cause=str(error))
        self._remove([entry])
        return None

    def put(self, tokens: list[int], anchor: int, chat: str | None, state: bytearray) -> bool:
        if len(state) > self._config.limit:
            self.working = False
            return False
        # Any process that shares the folder may have deleted files to keep to the size limit.
        self._entries = [entry for entry in self._entries if entry.exists()]
        path = self._config.folder / f"{self._model}-{_digest(chat)}-{uuid.uuid4().hex}.state"
        entry = SavedState(path, array("i", tokens), anchor, state)
        self._remove(
            [old for old in self._entries if common_prefix(old.tokens, entry.tokens) >= old.anchor]
        )
        if sum(len(old.unwritten or b"") for old in self._entries) > MAX_UNWRITTEN_BYTES:
            self._flush()
        self._entries.append(entry)
        self._last_write = self._writer.submit(self._write, entry, time.monotonic() + WRITE_DELAY)
        return True

    def forget(self, chat: str) -> None:
        self._remove([entry for entry in self._entries if f"-{_digest(chat)}-" in entry.path.name])
        self._flush()

    def close(self) -> None:
        self._hurry.set()
        self._writer.shutdown()

    def _flush(self) -> None:
        if self._last_write:
            self._hurry.set()
            self._last_write.result()
            self._hurry.clear()

    def _remove(self, entries: list[SavedState]) -> None:
        for entry in entries:
            self._entries.remove(entry)
            entry.unwritten = None
            self._last_write = self._writer.submit(_delete, entry.path)

    def _write(self, entry: SavedState, due: float) -> None:
        if entry.unwritten is not None:
            self._hurry.wait(due - time.monotonic())
        if (state := entry.unwritten) is None:
            return
        temporary = entry.path.with_suffix(".part")
        try:
            self._config.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _make_room(self._config, _HEADER.size + len(entry.tokens) * 4 + len(state))
            with temporary.open("wb") as file:
                checksum = self._checksum(entry, state)
                file.write(_HEADER.pack(checksum, len(entry.tokens), entry.anchor))
                file.writelines((entry.tokens, state))
            temporary.replace(entry.path)
            self.working = True
        except OSError as error:
            self.working = False
            log.warning("cache entry not written", cause=str(error))
            _delete(temporary)
        entry.unwritten = None

    def _checksum(self, entry: SavedState, state: bytearray) -> bytes:
        checksum = xxhash.xxh3_128(self._model.encode() + entry.tokens.tobytes())
        checksum.update(state)
        return checksum.digest()


def delete_saved_states(folder: Path, chat: str) -> None:
    """Delete what any model has saved for a chat."""
    for path in folder.glob(f"*-{_digest(chat)}-*"):
        _delete(path)


def _make_room(config: DiskCache, needed: int) -> None:
    """Delete the least recently used files, whichever model wrote them."""
    files = []
    for path in config.folder.glob("*-*-*.*"):
        with suppress(OSError):
            files.append((path.stat(), path))
    files.sort(key=lambda file: -file[0].st_mtime_ns)
    for count, (status, path) in enumerate(files, 2):
        needed += status.st_size
        if needed > config.limit or count > MAX_FILES:
            _delete(path)


def _delete(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _digest(text: str | None) -> str:
    return xxhash.xxh3_64_hexdigest((text or "").encode(errors="replace"))
