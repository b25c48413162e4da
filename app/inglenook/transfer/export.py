"""Exporting chats: the formats, and a folder of many chats."""

from collections import Counter
from pathlib import Path
from typing import Literal

from inglenook.chats.store.archive import Archive
from inglenook.transfer import outline
from inglenook.transfer.as_html import as_html
from inglenook.transfer.as_json import as_json, holds_images
from inglenook.transfer.as_markdown import as_markdown
from inglenook.transfer.export_files import file_stem, unwritable, write_bytes
from inglenook.transfer.image_folder import image_path

TextFormat = Literal["json", "md", "html"]

_WRITERS = {"json": as_json, "md": as_markdown, "html": as_html}


def render(archive: Archive, kind: TextFormat) -> str:
    """JSON holds the whole tree, and the others the branch that is showing."""
    return _WRITERS[kind](archive)


def write(archive: Archive, kind: TextFormat, path: Path) -> None:
    _write_images(archive, kind, path.parent)
    write_bytes(path, render(archive, kind).encode())


def _write_images(archive: Archive, kind: TextFormat, folder: Path) -> None:
    """Write the images that an export in `folder` names without holding them."""
    images = archive.images if kind == "json" and not holds_images(archive) else []
    if kind == "md" and archive.images:
        images = [part.image for part in outline.parts(archive) if part.image]
    for image in images:
        path = folder / image_path(image)
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise unwritable(path, error) from None
        write_bytes(path, image.content)


class ExportFolder:
    """Writes one file for each chat. It overwrites nothing, and skips a chat that is unchanged."""

    def __init__(self, path: Path, kind: TextFormat) -> None:
        self._path = path
        self._kind: TextFormat = kind
        self._numbers = Counter[str]()
        self._taken: set[str] = set()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(path, error) from None

    def add(self, archive: Archive) -> Path:
        content = render(archive, self._kind).encode()
        _write_images(archive, self._kind, self._path)
        stem = file_stem(archive.chat.title)
        while True:
            # Compare names without case, since the folder may be copied to a disk that ignores it.
            self._numbers[stem.casefold()] += 1
            number = self._numbers[stem.casefold()]
            name = f"{stem} ({number}).{self._kind}" if number > 1 else f"{stem}.{self._kind}"
            path = self._path / name
            if name.casefold() in self._taken:
                continue
            self._taken.add(name.casefold())
            try:
                if path.read_bytes() == content:
                    return path
            except FileNotFoundError:
                write_bytes(path, content)
                return path
            except OSError as error:
                if not path.is_dir():
                    raise unwritable(path, error) from None
