"""Reads a backup in place. No member is unpacked to disk, so none can choose a path."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from zipfile import ZipExtFile, ZipFile

import msgspec
from msgspec.structs import replace

from inglenook.chats.project import ProjectArchive
from inglenook.chats.store.archive import Archive
from inglenook.clean_text import one_line
from inglenook.transfer.backup.manifest import CHATS, IMAGES, MANIFEST, PROJECTS, VERSION, Manifest
from inglenook.transfer.importing.fields import LATEST, Fields
from inglenook.transfer.importing.files import FAULTS
from inglenook.transfer.importing.formats import own
from inglenook.transfer.importing.images import with_own_images
from inglenook.transfer.importing.projects import checked
from inglenook.transfer.importing.records import (
    CHAT_LIMIT,
    IMPORT_LIMIT,
    TOO_LARGE,
    Skip,
    UnreadableError,
)
from inglenook.zips import is_safely_packed, read_member
from inglenook_engine.errors import InglenookError

_CHECKING = 0.1
"""The share of a restore's progress that the check of its hashes is given."""


def read_manifest(path: Path) -> Manifest:
    with _opened(path) as (_, manifest):
        return manifest


def read_backup(
    path: Path, on_progress: Callable[[float], object]
) -> Iterator[Archive | ProjectArchive | Skip]:
    """The projects and then the chats. Nothing is yielded until every part has proved whole."""
    with _opened(path) as (archive, manifest):
        for number, (name, expected) in enumerate(manifest.parts.items()):
            on_progress(_CHECKING * number / len(manifest.parts))
            with archive.open(name) as part:
                if hashlib.file_digest(cast("ZipExtFile", part), "sha256").hexdigest() != expected:
                    raise ValueError(name)
    with ZipFile(path) as archive:

        def image(image_id: str) -> bytes | None:
            return _read(archive, name) if (name := IMAGES + image_id) in manifest.parts else None

        names = [n for kind in (PROJECTS, CHATS) for n in manifest.parts if n.startswith(kind)]
        for number, name in enumerate(names):
            on_progress(_CHECKING + (1 - _CHECKING) * number / len(names))
            title = ""
            try:
                if name.startswith(PROJECTS):
                    yield _project(msgspec.json.decode(_read(archive, name), type=ProjectArchive))
                else:
                    fields = Fields(msgspec.json.decode(_read(archive, name)))
                    title = fields.text("chat", "title")
                    yield with_own_images(own.read(fields), image)
            except (UnreadableError, msgspec.DecodeError, RecursionError) as error:
                # The part is as it was written, so the history already had this damage.
                yield Skip(one_line(title or name), one_line(str(error)))


def _project(archive: ProjectArchive) -> ProjectArchive:
    safe, trashed = checked(archive), archive.project.trashed
    trashed = None if trashed is None else min(max(trashed, 0), LATEST)
    return replace(safe, project=replace(safe.project, trashed=trashed))


def _read(archive: ZipFile, name: str) -> bytes:
    if (member := archive.getinfo(name)).file_size > CHAT_LIMIT:
        raise UnreadableError(TOO_LARGE)
    return read_member(archive, member)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    if not path.is_file():
        raise InglenookError(f"There is no file at {path}. Check the path.")
    try:
        with ZipFile(path) as archive:
            if MANIFEST not in archive.namelist():
                raise InglenookError(f"{path.name} is not a backup. To bring in chats, import it.")
            members = archive.infolist()
            if not all(map(is_safely_packed, members)):
                raise ValueError("a backup is never packed that way")
            # Images are stored as they are, so together they cannot outgrow the file by much.
            images = sum(m.file_size for m in members if m.filename.startswith(IMAGES))
            total = sum(m.file_size for m in members) - min(images, path.stat().st_size)
            if total > IMPORT_LIMIT:
                raise InglenookError(f"{path.name} unpacks to more than the limit of 4 GB.")
            raw = msgspec.json.decode(_read(archive, MANIFEST), type=dict)
            if isinstance(version := raw.get("version"), int) and version > VERSION:
                raise InglenookError(f"{path.name} is from a newer Inglenook. Update the app.")
            yield archive, msgspec.convert(raw, Manifest)
    except PermissionError as error:
        raise InglenookError(f"{path.name} cannot be read: {error.strerror}.") from None
    except (*FAULTS, KeyError, RuntimeError, UnreadableError, msgspec.MsgspecError):
        raise InglenookError(
            f"{path.name} is damaged, or is not a backup. Nothing was changed."
        ) from None
