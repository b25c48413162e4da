"""One chat's attached files: reading them into its draft, and looking up their text."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct

from inglenook.chats.state import ChatState
from inglenook.chats.store import documents, project_rows
from inglenook.chats.store.archive import documents_of, images_of
from inglenook.chats.workspace import Workspace
from inglenook.documents.extraction import Attachable, extract, shown_name
from inglenook.documents.records import Attachment, Document, LeftOut, Skipped
from inglenook_engine.errors import InglenookError
from inglenook_engine.status import Watched


class Extracting(Struct, frozen=True):
    """The file whose text is being extracted."""

    name: str
    progress: float


class ChatFiles:
    def __init__(self, workspace: Workspace, state: ChatState) -> None:
        self.extracting: Watched[Extracting | None] = Watched(None)
        self.skipped: Watched[tuple[Skipped, ...]] = Watched(())
        """The files that could not be attached, until the user dismisses the notice or sends."""
        self.left_out: Watched[tuple[LeftOut, ...]] = Watched(())
        """What the draft's folders hold that was not read on purpose."""
        self.unticked: dict[str, Document] = {}
        """By name, the files of the draft's folders that the user took off and may put back."""
        self._workspace, self._state = workspace, state
        self._texts: dict[str, str] = {}
        self._read_from: dict[Path, str] = {}
        """For each path, the id of the document that was last read from it."""
        self._waiting: list[Attachable] = []
        self._task: asyncio.Task[None] | None = None

    def attach(self, paths: Sequence[Attachable]) -> None:
        """Begin to read files, folders or images. Each joins the draft as soon as it is read."""
        self._waiting += paths
        if self._waiting and not self._task and not self._state.deleted:
            self.skipped.set(())
            self._task = self._workspace.start(self._state.id, self._extract())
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
        """Add a document to the draft, in place of any earlier version of the same file."""
        text = document.attachment.document
        self.unticked.pop(document.attachment.name, None)
        if self._state.deleted or any(f.document == text for f in self._state.chat.value.attached):
            return
        if document.path:
            earlier = self._read_from.get(document.path)
            self.detach([f.name for f in self._state.chat.value.attached if f.document == earlier])
            self._read_from[document.path] = text
        file = document.named_apart(self._state.chat.value.attached).attachment
        self._texts[text] = document.text
        self._state.change(attached=(*self._state.chat.value.attached, file))
        self.keep(document)

    def keep(self, document: Document) -> None:
        """Store the content of a file that the chat's record or a message already names."""
        chat, file = self._state.id, document.attachment
        self._texts[file.document] = document.text
        self._workspace.put(
            (chat, "document", file.document),
            lambda db: documents.save(db, chat, {file.document: document.text}),
        )
        for image in document.images:
            self._workspace.images.keep(chat, image)

    def detach(self, names: Collection[str]) -> None:
        """Take files off the draft. Their text goes too, unless a message has it."""
        attached = self._state.chat.value.attached
        if gone := [file for file in attached if file.name in names]:
            self._state.change(attached=tuple(file for file in attached if file.name not in names))
            self.release(gone)

    def release(self, files: Sequence[Attachment]) -> None:
        """Erase the content of those files that nothing in the chat names any longer."""
        if files:
            self._workspace.start(self._state.id, self._drop(files))

    def untick(self, document: Document) -> None:
        self.unticked[document.attachment.name] = document
        self.detach([document.attachment.name])

    def remove(self, name: str) -> None:
        """Take a file or a whole folder off the draft."""
        inside = f"{name}/"
        self.unticked = {key: d for key, d in self.unticked.items() if not key.startswith(inside)}
        self.left_out.set(tuple(e for e in self.left_out.value if not e.name.startswith(inside)))
        names = (file.name for file in self._state.chat.value.attached)
        self.detach([each for each in names if each == name or each.startswith(inside)])

    def dismiss_notices(self) -> None:
        self.skipped.set(())
        self.left_out.set(())

    def sent(self) -> None:
        self.dismiss_notices()
        self.unticked.clear()

    async def texts(self, ids: Iterable[str]) -> dict[str, str]:
        ids, chat = list(ids), self._state.id
        if missing := [each for each in ids if each not in self._texts]:
            await self._workspace.store.save()
            self._texts |= await self._workspace.store.read(
                lambda db: documents.read(db, chat, missing)
            )
        if shared := [each for each in ids if each not in self._texts]:
            self._texts |= await self._workspace.store.read(
                partial(project_rows.read_texts, documents=shared)
            )
        if not self._texts.keys() >= {*ids}:
            raise InglenookError("A file’s text is no longer in this chat. Attach the file again.")
        return {each: self._texts[each] for each in ids}

    async def load(self, files: Sequence[Attachment], images: bool = False) -> list[Document]:
        """With `images`, the documents are whole, and so can be added to a draft."""
        texts, loaded = await self.texts(file.document for file in files), []
        for file in files:
            data = [await self._workspace.images.whole(i.id) for i in file.images if images]
            loaded.append(Document(file, texts[file.document], images=tuple(data)))
        return loaded

    async def index(self, files: Sequence[Attachment]) -> None:
        """Index files for passage search. A file that is detached meanwhile is taken out again."""
        if loaded := await self.load(files):
            try:
                await self._workspace.search.find("", loaded, 0)
            finally:
                if any(file.document not in self._texts for file in files):
                    self._workspace.tasks.start(self._workspace.sweep_index())

    def erase(self) -> None:
        self.cancel()
        self._texts.clear()
        self.unticked.clear()

    async def _drop(self, files: Sequence[Attachment]) -> None:
        chat = self._state
        messages = await chat.messages()
        kept = images_of(chat.chat.value, messages)
        for image in {image.id for file in files for image in file.images} - kept.keys():
            self._workspace.images.drop(chat.id, image)
        for each in {file.document for file in files} - documents_of(chat.chat.value, messages):
            self._texts.pop(each, None)
            drop = partial(documents.drop, chat=chat.id, document=each)
            self._workspace.put((chat.id, "document", each), drop)
        if not self._workspace.listing.get(chat.id):
            # The chat is empty and unlisted now, so the user has no way to delete what models
            # have cached of the file by reading ahead.
            await self._workspace.models.forget(chat.id)
        await self._workspace.scrub()

    async def _extract(self) -> None:
        while self._waiting and not self._state.deleted:
            paths, self._waiting = self._waiting, []
            await extract(paths, self._take, self._progress, self._leave_out)

    def _take(self, item: Document | Skipped) -> None:
        if isinstance(item, Skipped):
            self.skipped.set((*self.skipped.value, item))
        else:
            self.add(item)

    def _leave_out(self, entries: list[LeftOut]) -> None:
        self.left_out.set(tuple(dict.fromkeys((*self.left_out.value, *entries))))

    def _progress(self, name: str, share: float) -> None:
        if self._task:
            self.extracting.set(Extracting(name, round(share, 2)))

    def _extracted(self, task: asyncio.Task[None]) -> None:
        if task is self._task:
            self._task = None
            self.extracting.set(None)
            self.attach([])  # More paths may have been queued while the task was ending.
