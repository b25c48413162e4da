"""Extracts the text of files and folders in a helper process, skipping unreadable files."""

import asyncio
import functools
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from inglenook.documents.records import Document, Skipped
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.helper.call import run_in_helper

MOST_FILES = 500
"""The most files that one attached folder may hold."""

_JUNK_FOLDERS = {"node_modules", "__pycache__", "__macosx", "venv", "build", "dist", "target"}
_JUNK_FILES = ("thumbs.db", "desktop.ini", "package-lock.json", ".lock", ".pyc", ".min.js")

NamedPath = tuple[Path, str]
"""A file's path, and the name that the user sees for it."""


async def extract(
    paths: Sequence[Path],
    take: Callable[[Document | Skipped], object],
    on_progress: Callable[[str, float], object] = lambda name, share: None,
) -> None:
    """`on_progress` gets the file being read and the share that is done. Cancel it as a task."""
    waiting = deque[NamedPath]()
    for path in paths:
        try:
            waiting += await asyncio.to_thread(_files_at, path)
        except InglenookError as error:
            take(Skipped(shown_name(path), str(error)))
    total = len(waiting)

    def receive(item: Document | Skipped | float) -> None:
        if not isinstance(item, float):
            waiting.popleft()
            take(item)
        if waiting:
            done = total - len(waiting) + (item if isinstance(item, float) else 0)
            on_progress(waiting[0][1], done / total)

    while waiting:
        receive(0.0)
        try:
            await run_in_helper("Its reader", functools.partial(_read, [*waiting]), receive)
        except CrashError as crash:
            if waiting:
                name = waiting[0][1]
                receive(Skipped(name, f"{name} may be damaged. {crash} Save or download it again."))


def shown_name(path: Path) -> str:
    return _printable(Path(os.path.abspath(path)).name or str(path))  # noqa: PTH100 (no disk)


def _read(files: list[NamedPath], write: Callable[[Document | Skipped | float], object]) -> None:
    from inglenook.documents import formats

    for path, name in files:
        try:
            write(replace(formats.read_file(path, name, write), path=path.resolve()))
        except InglenookError as error:
            write(Skipped(name, str(error)))
        except Exception:  # A parser may raise anything at a file that breaks its format.
            write(Skipped(name, str(formats.damaged(name))))


def _files_at(path: Path) -> list[NamedPath]:
    from inglenook.documents.formats import ATTACHMENT_LIMIT, check_size

    name, files, total = shown_name(path), list[NamedPath](), 0
    try:
        if not path.is_dir():
            if path.exists() and not path.is_file():  # Only this process can see its own pipes.
                raise InglenookError(f"{name} is not an ordinary file. Save its text to one first.")
            return [(path, name)]
        for file, size in _walk(path):
            files.append((file, _printable(f"{name}/{file.relative_to(path).as_posix()}")))
            total += size if size <= ATTACHMENT_LIMIT else 0  # That one is refused by itself.
            check_size(total, f"The folder {name} is")
            if len(files) > MOST_FILES:
                raise InglenookError(
                    f"The folder {name} has more than the limit of {MOST_FILES} files. "
                    "Attach a folder inside it."
                )
    except OSError as error:
        raise InglenookError(f"{name} cannot be read: {error.strerror}. Check it.") from None
    if not files:
        raise InglenookError(f"The folder {name} has no files to read. Choose another.")
    return files


def _walk(top: Path) -> Iterator[tuple[Path, int]]:
    """Links are not followed, since they may lead to files that the user did not choose."""
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append):
        folders[:] = sorted(f for f in folders if f[0] != "." and f.lower() not in _JUNK_FOLDERS)
        for name in sorted(names):
            file = Path(folder, name)
            junk = name.startswith((".", "~$")) or name.lower().endswith(_JUNK_FILES)
            if not junk and not file.is_symlink() and (size := file.stat().st_size):
                yield file, size
    yield from ((Path(error.filename), 0) for error in unreadable)


def _printable(name: str) -> str:
    return "".join(character if character.isprintable() else " " for character in name)
