"""Finds the image files that an export names, in its zip or among the files beside it."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from inglenook.images.signatures import SUFFIXES
from inglenook.transfer.image_folder import IMAGE_FOLDER
from inglenook.transfer.importing.files import DEEPEST_ZIP, FAULTS
from inglenook.zips import is_encrypted, is_safely_packed, name_of, read_member

MOST_BYTES = 200_000_000
_ASSET = re.compile(r"file[-_][A-Za-z0-9]+")
"""How the names of the files in ChatGPT's export start. Its chats refer to them by this part."""
_LM_STUDIO_FOLDER = "user-files"

_Entry = tuple[str, int, Callable[[], bytes]]


class ImageFiles:
    """Names are only looked up in a listing, so no name in an export can choose a path."""

    def __init__(self, path: Path, zips: ExitStack) -> None:
        self._path, self._zips = path, zips

    def read(self, name: str) -> bytes | None:
        with suppress(*FAULTS):
            if read := self._readers.get(name):
                return read()
        return None

    @cached_property
    def _readers(self) -> dict[str, Callable[[], bytes]]:
        readers: dict[str, Callable[[], bytes]] = {}
        for name, size, read in self._entries():
            path = PurePosixPath(name)
            if size <= MOST_BYTES and path.suffix.lower() in (*SUFFIXES, ".dat", ""):
                asset = _ASSET.match(name)
                readers |= dict.fromkeys((name, path.stem, asset[0] if asset else name), read)
        return readers

    def _entries(self) -> Iterator[_Entry]:
        path = self._path.absolute()
        if path.is_dir():
            yield from self._in_folder(path)
        elif zipfile.is_zipfile(path):
            yield from self._in_zip(self._zips.enter_context(zipfile.ZipFile(path)), 1)
        else:
            yield from self._in_folder(path.parent, deep=False)
            for name in (IMAGE_FOLDER, "dalle-generations"):
                yield from self._in_folder(path.parent / name, deep=False)
        for folder in (path, *path.parents):
            if folder.name == "conversations":
                yield from self._in_folder(folder.with_name(_LM_STUDIO_FOLDER), deep=False)

    def _in_folder(self, folder: Path, deep: bool = True) -> Iterator[_Entry]:
        for place, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if deep and not name.startswith(".")]
            for path in (Path(place, name) for name in names):
                with suppress(*FAULTS):
                    if path.is_symlink() or not path.is_file():
                        continue
                    if deep and path.suffix.lower() == ".zip":
                        yield from self._in_zip(self._zips.enter_context(zipfile.ZipFile(path)), 1)
                    else:
                        yield path.name, path.stat().st_size, path.read_bytes

    def _in_zip(self, archive: zipfile.ZipFile, depth: int) -> Iterator[_Entry]:
        for member in archive.infolist():
            name = name_of(member).rpartition("/")[2]
            if is_encrypted(member) or not is_safely_packed(member):
                continue
            if not name.lower().endswith(".zip"):
                yield name, member.file_size, partial(read_member, archive, member)
            elif depth < DEEPEST_ZIP:
                with suppress(*FAULTS):
                    inner = zipfile.ZipFile(self._zips.enter_context(archive.open(member)))
                    yield from self._in_zip(self._zips.enter_context(inner), depth + 1)
