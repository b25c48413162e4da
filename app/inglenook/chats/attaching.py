"""One chat's files: attaching them to its draft, and their text."""

import asyncio
import weakref
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from inglenook.chats.open_chat import OpenChat
from inglenook.chats.store import documents
from inglenook.chats.store.archive import documents_of
from inglenook.chats.workspace import Workspace
from inglenook.documents.extraction import extract, shown_name
from inglenook.documents.records import Attachment, Document, Skipped
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched


class Extracting(Struct, frozen=True):
    name: str
    progress: float


class ChatFiles:
    def __init__(self, workspace: Workspace, chat: OpenChat) -> None:
        self.extracting: Watched[Extracting | None] = Watched(None)
        self.skipped: Watched[tuple[Skipped, ...]] = Watched(())
        """The files that could not be attached, until the user has seen that."""
        # Weak, so that a chat leaves memory at once. Each task here holds it while it runs.
        self._workspace, self._owner = workspace, weakref.ref(chat)
        self._texts: dict[str, str] = {}
        self._read_from: dict[Path, str] = {}
        """The id of the text that each file last gave."""
        self._waiting: list[Path] = []
        self._task: asyncio.Task[None] | None = None

    def attach(self, paths: Sequence[Path]) -> None:
        """Begin to read files or folders. Each joins the draft as soon as it is read."""
        self._waiting += paths
        if self._waiting and not self._task and not self._chat.deleted:
            self.skipped.set(())
            self._task = self._workspace.tasks.start(self._extract(self._chat))
            self._task.add_done_callback(self._extracted)
            self.extracting.set(Extracting(shown_name(self._waiting[0]), 0))

    def cancel(self) -> None:
        """Stop reading files. Those that were read stay attached."""
        self._waiting.clear()
        if task := self._task:
            self._task = None
            task.cancel()
            self.extracting.set(None)

    async def finished(self) -> None:
        while self._task:
            await asyncio.wait([self._task])

    def add(self, document: Document) -> None:
        """A file that is attached again replaces itself. A copy of one adds nothing."""
        chat, text = self._chat.id, document.attachment.document
        if self._chat.deleted or text in documents_of(self._chat.chat.value, []):
            return
        if document.path:
            earlier = self._read_from.get(document.path)
            self.detach([f.name for f in self._chat.chat.value.attached if f.document == earlier])
            self._read_from[document.path] = text
        file = document.named_apart(self._chat.chat.value.attached).attachment
        self._texts[file.document] = document.text
        self._chat.change(attached=(*self._chat.chat.value.attached, file))
        self._workspace.store.put(
            (chat, "document", file.document),
            lambda db: documents.save(db, chat, {file.document: document.text}),
            self._chat,
        )

    def detach(self, names: Collection[str]) -> None:
        """Take files off the draft. Their text goes too, unless a message has it."""
        attached = self._chat.chat.value.attached
        if gone := {file.document for file in attached if file.name in names}:
            self._chat.change(attached=tuple(file for file in attached if file.name not in names))
            self._workspace.tasks.start(self._drop(self._chat, gone))

    async def texts(self, ids: Iterable[str]) -> dict[str, str]:
        ids, chat = list(ids), self._chat.id
        if missing := [each for each in ids if each not in self._texts]:
            await self._workspace.store.save()
            self._texts |= await self._workspace.store.read(
                lambda db: documents.read(db, chat, missing)
            )
        if not self._texts.keys() >= {*ids}:
            raise InglenookError("A file’s text is no longer in this chat. Attach the file again.")
        return {each: self._texts[each] for each in ids}

    async def load(self, files: Sequence[Attachment]) -> list[Document]:
        texts = await self.texts(file.document for file in files)
        return [Document(file, texts[file.document]) for file in files]

    async def index(self, files: Sequence[Attachment]) -> None:
        """Prepare them for a search. One that is removed meanwhile is not left in the index."""
        if loaded := await self.load(files):
            try:
                await self._workspace.search.find("", loaded, 0)
            finally:
                if any(file.document not in self._texts for file in files):
                    self._workspace.tasks.start(self._workspace.sweep_index())

    def erase(self) -> None:
        self.cancel()
        self._texts.clear()

    @property
    def _chat(self) -> OpenChat:
        chat = self._owner()
        assert chat
        return chat

    async def _drop(self, chat: OpenChat, ids: set[str]) -> None:
        messages = await chat.messages()
        for each in ids - documents_of(chat.chat.value, messages):
            self._texts.pop(each, None)
            drop = partial(documents.drop, chat=chat.id, document=each)
            self._workspace.store.put((chat.id, "document", each), drop, chat)
        if not self._workspace.listing.get(chat.id):
            # It was read ahead, and the user cannot delete a chat that is no longer listed.
            await self._workspace.models.forget(chat.id)
        await self._workspace.scrub()

    async def _extract(self, chat: OpenChat) -> None:
        while self._waiting and not chat.deleted:
            paths, self._waiting = self._waiting, []
            await extract(paths, self._take, self._progress)

    def _take(self, item: Document | Skipped) -> None:
        if isinstance(item, Skipped):
            self.skipped.set((*self.skipped.value, item))
        else:
            self.add(item)

    def _progress(self, name: str, share: float) -> None:
        if self._task:
            self.extracting.set(Extracting(name, round(share, 2)))

    def _extracted(self, task: asyncio.Task[None]) -> None:
        if task is self._task:
            self._task = None
            self.extracting.set(None)
            self.attach([])  # Files may have come since its last look.
