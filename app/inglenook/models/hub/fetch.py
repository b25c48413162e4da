"""Downloads one file, resuming a partial download and verifying the checksum."""

import asyncio
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from inglenook.models.hub import client
from inglenook.models.hub.client import Hub, RemoteFile, TransientError
from inglenook.models.hub.specs import Spec
from inglenook_engine.errors import InglenookError

DownloadPhase = Literal["starting", "waiting", "checking", "downloading", "retrying", "converting"]


@dataclass
class DownloadProgress:
    """Written by the download's thread, and read now and then by the window's."""

    activity: DownloadPhase = "starting"
    quantisation: str = ""
    done: int = 0
    total: int = 0
    received: int = 0
    """Bytes from the network in this run, which is what speed is measured on."""
    note: str = ""
    """Why a companion file was left out."""


async def fetch(
    server: Hub, spec: Spec, file: RemoteFile, path: Path, progress: DownloadProgress
) -> None:
    before = progress.done
    # Try twice, since a bad checksum may come from partial data that a crash left behind.
    for _ in range(2):
        with _open(path) as partial:
            transfer = _Transfer(file, partial, progress, before)
            await transfer.read_back()
            await transfer.finish(server, spec)
            if transfer.is_sound():
                partial.flush()
                os.fsync(partial.fileno())
                return
            partial.truncate(0)
    raise InglenookError(
        f"{file.path} arrived damaged twice: its checksum is not the one that {spec.repo} lists. "
        "Try again later, or on another network."
    )


async def matches(file: RemoteFile, path: Path, progress: DownloadProgress) -> bool:
    with _open(path, "rb") as present:
        transfer = _Transfer(file, present, DownloadProgress(), 0)
        progress.activity = "checking"
        await transfer.read_back()
        return transfer.is_sound()


def _open(path: Path, mode: Literal["a+b", "rb"] = "a+b") -> BinaryIO:
    return path.open(mode)


class _Transfer:
    def __init__(
        self, file: RemoteFile, partial: BinaryIO, progress: DownloadProgress, before: int
    ) -> None:
        self._file, self._partial, self._progress, self._before = file, partial, progress, before
        self._rewind()

    def is_sound(self) -> bool:
        return self._have == self._file.size and self._file.digest in ("", self._hash.hexdigest())

    async def read_back(self) -> None:
        while piece := self._partial.read(2**22):
            self._progress.activity = "checking"
            self._count(piece)
            await asyncio.sleep(0)

    async def finish(self, server: Hub, spec: Spec) -> None:
        tries, furthest = 0, self._have
        while self._have < self._file.size:
            try:
                await self._receive(server, spec)
            except TransientError as error:
                if self._have > furthest:
                    tries, furthest = 0, self._have
                if tries == len(client.WAITS) or error.wait > client.LONGEST_WAIT:
                    raise
                self._progress.activity = "retrying"
                await asyncio.sleep(max(client.WAITS[tries], error.wait))
                tries += 1

    async def _receive(self, server: Hub, spec: Spec) -> None:
        async with server.open(spec, self._file, f"{self._have}-" if self._have else "") as answer:
            if not answer.headers.get("Content-Range", "").startswith(f"bytes {self._have}-"):
                if answer.headers.get("Content-Length") not in (None, str(self._file.size)):
                    # This may be a network's sign-in page, so keep the partial download.
                    raise TransientError(
                        f"Something other than {self._file.path} came back. "
                        "If this network has a sign-in page, open it, then try again."
                    )
                self._rewind()
                self._partial.truncate()
            self._progress.activity = "downloading"
            async for piece in answer.aiter_bytes():
                self._partial.write(piece)
                self._count(piece)
                self._progress.received += len(piece)
                if self._have > self._file.size:
                    return
        if self._have < self._file.size:
            raise TransientError(f"{self._file.path} keeps being cut short. Try again later.")

    def _rewind(self) -> None:
        self._partial.seek(0)
        self._have = 0
        self._progress.done = self._before
        in_git = len(self._file.digest) == 40
        self._hash = hashlib.sha1(b"blob %d\0" % self._file.size) if in_git else hashlib.sha256()

    def _count(self, piece: bytes) -> None:
        self._hash.update(piece)
        self._have += len(piece)
        self._progress.done = self._before + self._have
