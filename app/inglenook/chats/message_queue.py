"""The messages that the user sent during a reply, which wait for it to end."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from inglenook.chats.attachments import ChatFiles
from inglenook.chats.records import QueuedMessage
from inglenook.chats.state import ChatState
from inglenook.chats.workspace import Workspace
from inglenook.documents.records import Attachment
from inglenook_engine.status import Watched
from inglenook_engine.text.tokens import well_formed


class MessageQueue:
    """The messages are stored with the chat, but which of them are due is known only here.

    So a message is held after a restart, and another process never sends it a second time.
    """

    def __init__(
        self,
        workspace: Workspace,
        state: ChatState,
        files: ChatFiles,
        post: Callable[[QueuedMessage], None],
    ) -> None:
        """`post` adds a message to the branch, and starts its reply."""
        self.due: Watched[frozenset[str]] = Watched(frozenset())
        """The ids of the messages that will be sent by themselves. The others are held."""
        self._workspace, self._state, self._files, self._post = workspace, state, files, post
        self._editing: set[str] = set()

    @property
    def messages(self) -> tuple[QueuedMessage, ...]:
        return self._state.chat.value.queued

    def add(self, message: QueuedMessage) -> None:
        """Send a message now if nothing is ahead of it, and otherwise when its turn comes."""
        if self._state.replying or self._next():
            self.due.set(self.due.value | {message.id})
            self._state.change(queued=(*self.messages, message))
            self._workspace.store.save_now()
        else:
            self._post(message)

    def advance(self) -> None:
        """Send the first message that is due, unless it has to wait for a reply or an edit."""
        message = self._next()
        if message and message.id not in self._editing and not self._state.replying:
            self._post(message)
            self._take_off(message.id)

    def hold(self) -> None:
        self.due.set(frozenset())

    def resume(self) -> None:
        """Make every message due. The chat's messages must be loaded."""
        self.due.set(frozenset(message.id for message in self.messages))
        self.advance()

    def begin_edit(self, message: str) -> None:
        """Keep a message, and those behind it, from being sent until `end_edit`."""
        self._editing.add(message)

    def set_text(self, message: str, text: str) -> None:
        self._edit(message, lambda old: replace(old, text=well_formed(text)))

    def detach(self, message: str, files: Sequence[Attachment]) -> None:
        def without_files(old: QueuedMessage) -> QueuedMessage:
            return replace(old, attachments=tuple(f for f in old.attachments if f not in files))

        self._edit(message, without_files)
        self._files.release(files)

    def end_edit(self, message: str) -> None:
        self._editing.discard(message)
        self.advance()

    async def remove(self, message: str) -> Callable[[], None]:
        """Take a message and its files out of the chat. Returns a function that puts it back."""
        before, was_due = self.messages, message in self.due.value
        if not (removed := next((each for each in before if each.id == message), None)):
            return lambda: None
        self._take_off(message)
        documents = await self._files.load(removed.attachments, images=True)
        self._files.release(removed.attachments)
        self.advance()

        def put_back() -> None:
            if self._state.deleted:
                return
            ahead = {each.id for each in before[: before.index(removed)]}
            at = sum(each.id in ahead for each in self.messages)
            if was_due and self._state.replying:
                self.due.set(self.due.value | {message})
            self._state.change(queued=(*self.messages[:at], removed, *self.messages[at:]))
            for document in documents:
                self._files.keep(document)

        return put_back

    def _next(self) -> QueuedMessage | None:
        return next((each for each in self.messages if each.id in self.due.value), None)

    def _edit(self, message: str, change: Callable[[QueuedMessage], QueuedMessage]) -> None:
        edited = (change(each) if each.id == message else each for each in self.messages)
        self._state.change(queued=tuple(edited))

    def _take_off(self, message: str) -> None:
        self._state.change(queued=tuple(each for each in self.messages if each.id != message))
        self.due.set(self.due.value - {message})
