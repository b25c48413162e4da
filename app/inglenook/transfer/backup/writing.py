"""Writes a backup from one snapshot of the history, so the app may go on running."""

import hashlib
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from inglenook.atomic_write import replacing
from inglenook.chats.project import ProjectArchive
from inglenook.chats.records import ChatSettings
from inglenook.chats.store import chat_rows, kept_rows, project_rows
from inglenook.chats.store.archive import read_archive
from inglenook.chats.store.database import explained, history_path, snapshot
from inglenook.chats.store.read_only import open_read_only
from inglenook.folders import Folders
from inglenook.salvage import salvage
from inglenook.settings import SettingsFile
from inglenook.tools.servers import Servers
from inglenook.transfer.as_json import as_json
from inglenook.transfer.backup.manifest import CHATS, IMAGES, MANIFEST, PROJECTS, VERSION, Manifest
from inglenook.transfer.backup.preferences import portable, without_secrets
from inglenook.transfer.importing.records import CHAT_LIMIT, IMPORT_LIMIT
from inglenook_engine.errors import InglenookError


class Written(Struct):
    chats: int = 0
    projects: int = 0
    images: int = 0
    too_large: list[str] = []
    """The titles of the chats that are in the backup, but over the limit for a restore."""

    def __str__(self) -> str:
        counts = (self.chats, "chat"), (self.projects, "project"), (self.images, "image")
        listed = ", ".join(f"{n:,} {kind}{'s' * (n != 1)}" for n, kind in counts)
        large = f" Over 200 MB, and so not restorable: {', '.join(self.too_large)}."
        return f"Backed up {listed} and the settings.{large * bool(self.too_large)}"


def write_backup(path: Path, on_progress: Callable[[float], object] = lambda _: None) -> Written:
    """An earlier file at `path` is replaced only by a whole backup."""
    folders = Folders.create()
    if path.resolve().parent == folders.data.resolve() and path.suffix.lower() != ".zip":
        raise InglenookError(f"{path} may be one of Inglenook's own files. Choose another name.")
    if path.exists() and not path.is_file():
        raise InglenookError(f"{path} is not a file. Give a name such as backup.zip.")
    try:
        with replacing(path, 0o600) as file:
            return _write(file, folders, on_progress)
    except OSError as error:
        raise InglenookError(f"{path} cannot be written: {error.strerror}.") from None


def _write(file: IO[bytes], folders: Folders, on_progress: Callable[[float], object]) -> Written:
    written, hashes, size, history = Written(), {}, 0, history_path(folders)
    with closing(open_read_only(history)) as db, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        with explained(history):
            kept = kept_rows.read_kept(db)
        with closing(_parts(db, history, written, on_progress)) as parts:
            for name, content in parts:
                is_image = name.startswith(IMAGES)
                if (size := size + len(content) * (not is_image)) > IMPORT_LIMIT:
                    raise InglenookError(
                        "The history holds more than the limit of 4 GB of JSON for a backup. "
                        f"Close Inglenook, and copy {folders.data} instead."
                    )
                hashes[name] = hashlib.sha256(content).hexdigest()
                archive.writestr(name, content, ZIP_STORED if is_image else ZIP_DEFLATED, 3)
        servers = Servers(folders.data / "tools.json").value.servers
        default: Any = kept.get("default_preset")
        manifest = Manifest(
            VERSION,
            hashes,
            portable(SettingsFile(folders.settings_file).value),
            salvage(kept.get("presets") or {}, dict[str, ChatSettings])[0],
            default if isinstance(default, str) else None,
            {name: without_secrets(config) for name, config in servers.items()},
        )
        archive.writestr(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    return written


def _parts(
    db: Connection, history: Path, written: Written, on_progress: Callable[[float], object]
) -> Generator[tuple[str, bytes], None, None]:
    with explained(history), snapshot(db):
        for project in project_rows.list_projects(db):
            texts = project_rows.read_texts(db, (file.document for file in project.files))
            written.projects += 1
            whole = ProjectArchive(replace(project, paths={}), texts)
            yield f"{PROJECTS}{written.projects}.json", msgspec.json.encode(whole)
        chats, images = chat_rows.list_chats(db), set[str]()
        for number, listed in enumerate(chats):
            if not number % 50:
                on_progress(number / len(chats))
            chat = read_archive(db, listed.id, with_project=False)
            if not chat or not (chat.messages or chat.chat.has_unsent):
                continue
            for image in chat.images:
                if image.id not in images:
                    images.add(image.id)
                    yield f"{IMAGES}{image.id}", image.content
            written.chats, written.images = written.chats + 1, len(images)
            content = as_json(replace(chat, images=[])).encode()
            if len(content) > CHAT_LIMIT:
                written.too_large.append(listed.title)
            yield f"{CHATS}{written.chats}.json", content
