"""One project's files: adding them, reading them again from where they came, and removing them."""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inglenook.chats.attachments import Extracting
from inglenook.chats.project import Project
from inglenook.chats.store import project_rows
from inglenook.chats.workspace import Workspace
from inglenook.documents.extraction import extract, shown_name
from inglenook.documents.records import (
    Attachment,
    Document,
    LeftOut,
    Skipped,
    document_id,
    unused_name,
)
from inglenook_engine.status import Watched


class Reading(Struct, frozen=True, kw_only=True):
    """What came of the last files that were added or refreshed."""

    added: int = 0
    changed: int = 0
    removed: int = 0
    skipped: tuple[Skipped, ...] = ()
    left_out: tuple[LeftOut, ...] = ()


class ProjectFiles:
    """A file or a folder is one entry, named as its files' names start."""

    def __init__(self, workspace: Workspace, project: str, change: Callable[..., None]) -> None:
        self.extracting = Watched[Extracting | None](None)
        self.last_reading = Watched[Reading | None](None)
        self._workspace, self._id, self._change = workspace, project, change
        self._waiting: list[Path] = []
        self._task: asyncio.Task[None] | None = None

    def add(self, paths: Sequence[Path]) -> None:
        """Begin to read files or folders. One that the project has already is refreshed."""
        self._waiting += (path.absolute() for path in paths)
        if self._waiting and not self._task:
            self.last_reading.set(None)
            self._task = self._workspace.tasks.start(self._read_waiting())
            self._task.add_done_callback(self._ended)
            self._progress(shown_name(self._waiting[0]), 0)

    def refresh(self, name: str) -> None:
        self.add([Path(self._project.paths[name])])

    def cancel(self) -> None:
        """Stop reading. The file or folder that was being read stays as it was."""
        self._waiting.clear()
        if self._task:
            self._task.cancel()

    async def finished(self) -> None:
        while self._task:
            await asyncio.wait([self._task])

    async def load(self, name: str) -> list[Document]:
        """The files of one entry, with their text."""
        files = [file for file in self._project.files if _entry(file) == name]
        await self._workspace.store.save()
        ids = [file.document for file in files]
        texts = await self._workspace.store.read(partial(project_rows.read_texts, documents=ids))
        return [Document(file, texts[file.document]) for file in files if file.document in texts]

    async def remove(self, name: str) -> Callable[[], None]:
        """Remove an entry. Returns a function that puts it back."""
        documents, path = await self.load(name), self._project.paths.get(name)
        self._put(name, [], None)
        self.last_reading.set(None)
        return partial(self._put, name, documents, path)

    @property
    def _project(self) -> Project:
        return self._workspace.projects.value[self._id]

    async def _read_waiting(self) -> None:
        reading = Reading()
        while self._waiting:
            reading = await self._read(self._waiting.pop(0), reading)
            self.last_reading.set(reading)

    async def _read(self, path: Path, so_far: Reading) -> Reading:
        items: list[Document | Skipped] = []
        left_out: list[LeftOut] = []
        await extract([path], items.append, self._progress, left_out.extend)
        name, own_name = self._name_for(path, items), shown_name(path)
        skipped, documents = list[Skipped](), list[Document]()
        for item in map(_text_only, items):
            if isinstance(item, Skipped):
                skipped.append(item)
            else:
                inner = item.attachment.name.removeprefix(own_name)
                documents.append(Document(replace(item.attachment, name=name + inner), item.text))
        # A file that cannot be read now, as on a disk that is unplugged, keeps its old text.
        unread = {name + each.name.removeprefix(own_name) for each in skipped}
        old = await self.load(name)
        documents += (each for each in old if {name, each.attachment.name} & unread)
        before = {each.attachment.name: each.attachment.document for each in old}
        after = {each.attachment.name: each.attachment.document for each in documents}
        if documents:
            self._put(name, documents, str(path))
        return Reading(
            added=so_far.added + len(after.keys() - before.keys()),
            changed=so_far.changed + sum(before.get(key, new) != new for key, new in after.items()),
            removed=so_far.removed + len(before.keys() - after.keys()) * bool(documents),
            skipped=(*so_far.skipped, *skipped),
            left_out=(*so_far.left_out, *left_out),
        )

    def _name_for(self, path: Path, items: Sequence[Document | Skipped]) -> str:
        """The entry that was read from this path, or else a name that no entry has.

        A restored or imported entry has no path. It is recognised by a file with the same name and
        text, since a name alone could replace the only copy of something else.
        """
        for name, known in self._project.paths.items():
            if Path(known) == path:
                return name
        read = (item.attachment for item in map(_text_only, items) if isinstance(item, Document))
        texts = {(file.name.partition("/")[2], file.document) for file in read}
        for file in self._project.files:
            name, _, inner = file.name.partition("/")
            is_unlinked = name == shown_name(path) and name not in self._project.paths
            if is_unlinked and (inner, file.document) in texts:
                return name
        return unused_name(shown_name(path), set(map(_entry, self._project.files)))

    def _put(self, name: str, documents: list[Document], path: str | None) -> None:
        """Set an entry's files. It keeps its place, so the prompt before it stays cached."""
        if self._id not in self._workspace.projects.value:
            return
        old = self._project.files
        at = next((at for at, file in enumerate(old) if _entry(file) == name), len(old))
        others = [file for file in old if _entry(file) != name]
        files = (*others[:at], *(each.attachment for each in documents), *others[at:])
        paths = {key: each for key, each in self._project.paths.items() if key != name}
        self._change(files=files, paths=paths | {name: path} if path else paths)
        texts = {each.attachment.document: each.text for each in documents}
        save = partial(project_rows.save_texts, project=self._id, texts=texts)
        self._workspace.store.put(("", "project", self._id, uuid.uuid4().hex), save)
        if {file.document for file in old} - {file.document for file in files}:
            self._workspace.tasks.start(self._workspace.scrub())

    def _progress(self, name: str, share: float) -> None:
        self.extracting.set(Extracting(name, round(share, 2)))

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._task = None
        self.extracting.set(None)
        if not task.cancelled():
            self.add([])  # More paths may have been queued while the task was ending.


def _entry(file: Attachment) -> str:
    return file.name.partition("/")[0]


def _text_only(item: Document | Skipped) -> Document | Skipped:
    """Keep a file's text alone, since images are stored with the chats that hold them."""
    if isinstance(item, Skipped) or not item.attachment.images:
        return item
    file = item.attachment
    if file.is_image or not item.text.strip():
        advice = "A project holds only text, so attach it to a message."
        return Skipped(file.name, f"{file.name} has only pictures. {advice}")
    return Document(replace(file, images=(), document=document_id(item.text)), item.text)
