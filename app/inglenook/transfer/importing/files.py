"""The files of an import: one alone, or those in a folder or a zip, which is never unpacked."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO

from msgspec import Struct

from inglenook.transfer.importing.records import Skip
from inglenook.zips import is_encrypted, is_safely_packed, name_of

JSON = (".json", ".jsonl")
JAN_PAIR = ("thread.json", "messages.jsonl")
DEEPEST_ZIP = 2
FAULTS = (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile, zlib.error)
"""What opening or reading a file can raise."""


class ImportFile(Struct, frozen=True):
    path: PurePath
    size: int
    """The size in bytes. For a zip member it is the declared size, and no more is ever read."""
    open: Callable[[], IO[bytes]]


def files_of(path: Path, zips: ExitStack) -> Iterator[ImportFile | Skip]:
    """Yield the files at `path`. Only those inside a folder or a zip are filtered by extension."""
    if path.is_dir():
        yield from _in_folder(path, zips)
    elif path.name.lower() in JAN_PAIR:
        for each in sorted(path.parent.iterdir(), key=_order):
            if each.name.lower() in JAN_PAIR:
                yield from _on_disk(each, zips)
    else:
        yield from _on_disk(path, zips)


def describe(fault: Exception) -> str:
    if isinstance(fault, OSError) and fault.strerror:
        return f"it cannot be read: {fault.strerror}"
    if isinstance(fault, UnicodeError):
        return "it is not valid Unicode text"
    return "the zip is damaged, or is not of the size that it claims. Download it again"


def _in_folder(folder: Path, zips: ExitStack) -> Iterator[ImportFile | Skip]:
    closed: list[OSError] = []
    for place, folders, names in os.walk(folder, onerror=closed.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in sorted((Path(place, name) for name in names), key=_order):
            if _is_wanted(path):
                yield from _on_disk(path, zips)
    yield from (Skip(Path(fault.filename).name, describe(fault)) for fault in closed)


def _on_disk(path: Path, zips: ExitStack) -> Iterator[ImportFile | Skip]:
    try:
        size = path.stat().st_size
        if not path.is_file():
            yield Skip(path.name, "it is not a plain file")
            return
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
        if zipped:
            yield from _in_zip(zips.enter_context(zipfile.ZipFile(path)), path, zips, 1)
        else:
            yield ImportFile(path, size, lambda: path.open("rb"))
    except FAULTS as fault:
        yield Skip(path.name, describe(fault))


def _in_zip(
    archive: zipfile.ZipFile, place: PurePath, zips: ExitStack, depth: int
) -> Iterator[ImportFile | Skip]:
    named = ((PurePosixPath(name_of(member).lstrip("/")), member) for member in archive.infolist())
    for name, member in sorted(named, key=lambda pair: _order(pair[0])):
        if member.is_dir() or not _is_wanted(name):
            continue
        if is_encrypted(member):
            yield Skip(name.name, "the zip has a password. Unpack it, and import the folder")
        elif not is_safely_packed(member):
            yield Skip(name.name, "it is packed in an unusual way. Unpack it first")
        elif name.suffix.lower() in JSON:
            yield ImportFile(place / name, member.file_size, partial(archive.open, member))
        elif depth < DEEPEST_ZIP:
            try:
                inner = zipfile.ZipFile(zips.enter_context(archive.open(member)))
                yield from _in_zip(zips.enter_context(inner), place / name, zips, depth + 1)
            except FAULTS as fault:
                yield Skip(name.name, describe(fault))
        else:
            yield Skip(name.name, "it lies too deep among zips. Unpack the outer one first")


def _is_wanted(path: PurePath) -> bool:
    # macOS keeps each file's attributes beside it, under its name with "._" in front.
    return path.suffix.lower() in (*JSON, ".zip") and not path.name.startswith("._")


def _order(path: PurePath) -> tuple[tuple[str, ...], int, str]:
    """By folder and name, but with Jan's thread just before its messages."""
    name = path.name.lower()
    return path.parent.parts, JAN_PAIR.index(name) if name in JAN_PAIR else len(JAN_PAIR), name
