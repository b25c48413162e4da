"""Reads files, folders, links and pasted images in a helper process, skipping unreadable files."""

import asyncio
import functools
import importlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from inglenook.clean_text import printable
from inglenook.documents.link_text import Link
from inglenook.documents.records import Document, LeftOut, LeftOutReason, PastedImage, Skipped
from inglenook.images.signatures import SUFFIXES
from inglenook.scratch import scratch_folder
from inglenook_engine.errors import CrashError, InglenookError
from inglenook_engine.helper.call import run_in_helper

MOST_FILES = 500
"""The most files that one attached folder may hold."""

Attachable = Path | PastedImage | Link
NamedFile = tuple[Path | bytes, str]
"""A file's path or a pasted image's content, and the name that the user sees for it."""
_Entry = tuple[Path, LeftOutReason | None]


async def extract(
    paths: Sequence[Attachable],
    take: Callable[[Document | Skipped], object],
    on_progress: Callable[[str, float], object] = lambda name, share: None,
    on_left_out: Callable[[list[LeftOut]], object] = lambda entries: None,
) -> None:
    """`on_progress` gets the file being read and the share that is done. Cancel it as a task."""
    waiting = deque[NamedFile]()
    for path in (each for each in paths if not isinstance(each, Link)):
        left_out: list[LeftOut] = []
        try:
            waiting += await asyncio.to_thread(_files_at, path, left_out)
        except InglenookError as error:
            take(Skipped(shown_name(path), str(error)))
        if left_out:
            on_left_out(left_out)
    await _read_in_helper(waiting, take, on_progress)
    for link in (each for each in paths if isinstance(each, Link)):
        await _read_link(link, take, on_progress)


async def _read_link(
    link: Link,
    take: Callable[[Document | Skipped], object],
    on_progress: Callable[[str, float], object],
) -> None:
    await asyncio.to_thread(importlib.import_module, "inglenook.documents.links")
    from inglenook.documents.links import download

    with scratch_folder() as folder:
        try:
            file = await download(link, folder, functools.partial(on_progress, link.name))
        except InglenookError as error:
            take(Skipped(link.name, str(error)))
        else:
            await _read_in_helper(deque([(file, link.name)]), take, on_progress)


async def _read_in_helper(
    waiting: deque[NamedFile],
    take: Callable[[Document | Skipped], object],
    on_progress: Callable[[str, float], object],
) -> None:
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


def shown_name(path: Attachable) -> str:
    if not isinstance(path, Path):
        return path.name
    return printable(Path(os.path.abspath(path)).name or str(path))  # noqa: PTH100 (no disk)


def _read(files: list[NamedFile], write: Callable[[Document | Skipped | float], object]) -> None:
    from inglenook.documents import formats

    for path, name in files:
        try:
            if isinstance(path, bytes):
                from inglenook.documents.image_files import read_image

                write(read_image(path, name))
            else:
                write(replace(formats.read_file(path, name, write), path=path.resolve()))
        except InglenookError as error:
            write(Skipped(name, str(error)))
        except ImportError as error:
            cause = f"its reader did not load ({error}). Install Inglenook again."
            write(Skipped(name, f"{name} cannot be read: {cause}"))
        except Exception:  # A parser may raise anything at a file that breaks its format.
            write(Skipped(name, str(formats.damaged(name))))


def _files_at(path: Path | PastedImage, left_out: list[LeftOut]) -> list[NamedFile]:
    from inglenook.documents.folders import walk
    from inglenook.documents.formats import ATTACHMENT_LIMIT, check_size

    if isinstance(path, PastedImage):
        check_size(len(content := path.read()), f"{path.name} is")
        return [(content, path.name)]
    name, files, total = shown_name(path), list[NamedFile](), 0
    try:
        if not path.is_dir():
            if path.exists() and not path.is_file():  # Only this process can see its own pipes.
                raise InglenookError(f"{name} is not an ordinary file. Save its text to one first.")
            return [(path, name)]
        for inner, reason in _without_stray_images(walk(path)):
            file, shown = path / inner, printable(f"{name}/{inner.as_posix()}")
            if reason:
                left_out.append(LeftOut(shown + "/" * file.is_dir(), reason))
                continue
            files.append((file, shown))
            size = file.stat().st_size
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


def _without_stray_images(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    """Images among other files are mostly icons. Only a folder of images alone sends them."""
    images, others = list[Path](), False
    for path, reason in entries:
        if not reason and path.suffix.lower() in SUFFIXES:
            images.append(path)
        else:
            others = others or not reason
            yield path, reason
    yield from ((path, "an image" if others else None) for path in images)
