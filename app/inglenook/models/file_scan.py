"""Lists every model file once, under a name that it keeps. It reads no headers."""

import contextlib
import itertools
import json
import os
import stat
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import replace

from inglenook.atomic_write import write_atomically
from inglenook.faults import report_fault
from inglenook.models import receipts, sources
from inglenook.models.sources import OURS, FoundFile
from inglenook_engine.weights.header import parts_of

UNDO_SECONDS = 600
"""A deletion that was interrupted by quitting is completed after this many seconds."""


class _Known(Struct, frozen=True):
    name: str
    wanted: str
    """The name that the file would have if no other file had taken it."""
    ours: bool = False


def scan_files(register: Path, downloads: Sequence[Path], own: Sequence[Path]) -> list[FoundFile]:
    """List the model files. Their names persist in `register`, as chats refer to models by name."""
    found = [*sources.in_other_apps()]
    for path in (*downloads, *own):
        found += sources.in_path(path)
    with contextlib.ExitStack() as locked:
        with contextlib.suppress(OSError):  # In a read-only folder, no process can write.
            locked.enter_context(FileLock(register.with_suffix(".lock")))
        before = _read(register)
        earlier = [Path(path) for path, known in before.items() if known.ours]
        found += map(sources.found_at, earlier)
        files = _with_receipts(_once_each(found), [*map(_real, downloads), *earlier])
        after = _name(files, before)
        if after != before:
            _write(register, after)
    return [replace(file, name=after[path].name) for path, file in files.items()]


def _write(register: Path, known: dict[str, _Known]) -> None:
    try:
        # The standard encoder takes file names that are not valid Unicode.
        write_atomically(register, json.dumps(msgspec.to_builtins(known)).encode())
    except OSError as error:
        report_fault(f"The models’ names cannot be saved to {register}: {error.strerror}.")


def identity(path: Path) -> tuple[int, int] | None:
    """A file identity that all links to one model share. None if no part of the model exists."""
    for part in parts_of(path):
        with contextlib.suppress(OSError, ValueError):
            if stat.S_ISREG((status := part.stat()).st_mode):
                return status.st_dev, status.st_ino or hash(_real(part))
    return None


def _once_each(found: Iterable[FoundFile]) -> dict[str, FoundFile]:
    files: dict[tuple[int, int], FoundFile] = {}
    for file in found:
        if key := identity(file.path):
            first = files.setdefault(key, file)
            if file.source == first.source and file.name != first.name:
                files[key] = replace(first, aliases=(*first.aliases, file.name, *file.aliases))
    return {str(_real(file.path)): file for file in files.values()}


def _with_receipts(files: dict[str, FoundFile], our_places: Sequence[Path]) -> dict[str, FoundFile]:
    kept, companions = {}, set[Path]()
    for real, file in files.items():
        path = Path(real)
        if receipt := receipts.read(path):
            companions.update(receipts.companion_files(path))
        if not receipt or not any(map(path.is_relative_to, our_places)):
            kept[real] = file
        elif receipt.deleted_at is None:
            kept[real] = sources.found_at(path, OURS, receipt.repo)
        elif time.time() - receipt.deleted_at > UNDO_SECONDS:
            with contextlib.suppress(OSError):
                receipts.delete_download(path)
    return {real: file for real, file in kept.items() if Path(real) not in companions}


def _name(files: dict[str, FoundFile], before: dict[str, _Known]) -> dict[str, _Known]:
    """A file keeps its name. The name of one that is gone may pass to a new file that wants it."""
    named = {
        path: replace(known, ours=file.source == OURS)
        for path, file in files.items()
        if (known := before.get(path)) and known.wanted in (file.name, *file.aliases)
    }
    absent = {path: known for path, known in before.items() if path not in files}
    named |= {path: known for path, known in absent.items() if identity(Path(path))}
    taken = {known.name.casefold() for known in named.values()}
    for path, file in files.items():
        if path not in named:
            numbered = (f"{file.name}-{number}" for number in itertools.count(2))
            names = itertools.chain([file.name], numbered)
            name = next(name for name in names if name.casefold() not in taken)
            taken.add(name.casefold())
            named[path] = _Known(name, file.name, file.source == OURS)
    # Keep the names of absent files too, since an unplugged disk may come back.
    return {path: k for path, k in absent.items() if k.name.casefold() not in taken} | named


def _read(register: Path) -> dict[str, _Known]:
    try:
        return msgspec.convert(json.loads(register.read_bytes()), dict[str, _Known])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, RecursionError):
        report_fault(f"{register} cannot be read, so the models are named afresh.")
        return {}


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
