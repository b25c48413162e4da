"""One open chat, and what the user can do in it: send, stop, retry, edit and continue."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal
from weakref import proxy

from msgspec.structs import replace

from inglenook.chats import titles
from inglenook.chats.attachments import ChatFiles
from inglenook.chats.current_reply import CurrentReply
from inglenook.chats.message_queue import MessageQueue
from inglenook.chats.next_prompt import NextPrompt
from inglenook.chats.records import (
    Activity,
    Chat,
    Message,
    QueuedMessage,
    TextStep,
    plain_steps,
    with_calls_ended,
)
from inglenook.chats.state import ChatState
from inglenook.chats.summaries import Summaries
from inglenook.chats.workspace import Workspace
from inglenook.documents.records import Attachment
from inglenook.tasks import LatestTask
from inglenook_engine.errors import InglenookError
from inglenook_engine.requests import check_message_size
from inglenook_engine.status import Watched
from inglenook_engine.text.tokens import well_formed

WRITTEN_ELSEWHERE = (
    "Another window or terminal is writing a reply here. Wait for it, or stop it there."
)


class Conversation:
    """Joins a chat's state to the writer of its reply. Panes only watch it.

    A method that starts a reply returns at once. If the reply fails, its message has a `problem`.
    """

    def __init__(
        self, workspace: Workspace, chat: Chat, messages: Sequence[Message], more: bool = False
    ) -> None:
        workspace.open[chat.id] = self
        self.id = chat.id
        self.state = ChatState(workspace, chat, messages, more)
        self.chat = self.state.chat
        self.files = ChatFiles(workspace, self.state)
        # A strong reference back would keep a closed chat in memory until a garbage collection.
        self.queue = MessageQueue(
            workspace, self.state, self.files, partial(Conversation._post, proxy(self))
        )
        self.summaries = Summaries(workspace, self.state)
        self.next_prompt = NextPrompt(workspace, self.state, self.files, self.summaries)
        self._reply = CurrentReply(workspace, self.state, self.files, self.summaries)
        self.activity = self._reply.activity
        """None unless a reply is being written."""
        self.read_all = Watched(False)
        """Whether the next reply is to go through every part of the files that do not fit."""
        self.waiting_call = self._reply.waiting_call
        self._workspace = workspace
        self._titling = LatestTask(partial(workspace.start, chat.id))

    @property
    def branch(self) -> Sequence[Message]:
        """The messages that are showing, oldest first. The list changes in place."""
        return self.state.tree.branch

    @property
    def model(self) -> str | None:
        return self.state.model

    @property
    def written_elsewhere(self) -> bool:
        """Whether another process is writing the reply that ends the branch."""
        return bool(self.branch) and self.branch[-1].state == "writing" and not self._reply.running

    def check_draft(self, text: str) -> None:
        """Raise if `text` and the draft's files do not make a message yet."""
        _check_text(text, self.chat.value.attached)
        if reading := self.files.extracting.value:
            raise InglenookError(f"{reading.name} is still being read. Wait for it, or cancel it.")

    def check_open(self) -> None:
        """Raise if a message can be neither sent to this chat nor queued in it."""
        if self.state.deleted:
            raise InglenookError("This chat was deleted. Start a new one.")
        self._check_not_written_elsewhere()

    async def send(self, text: str) -> None:
        """Send `text` with the draft's files now. `sending.send_to_all` can also queue it."""
        await self.state.loaded()
        self.check_draft(text)
        self.check_open()
        if self.activity.value == Activity("asking"):
            raise InglenookError("A tool call waits for you. Allow or deny it, or stop the reply.")
        if self.activity.value:
            raise InglenookError("A reply is still being written. Wait for it, or stop it.")
        message = QueuedMessage(
            "", well_formed(text), self.chat.value.attached, self.read_all.value
        )
        self._post(message)
        self.clear_draft(message)

    def clear_draft(self, sent: QueuedMessage) -> None:
        """Take what was sent off the draft, and leave what the user has added since."""
        chat = self.chat.value
        self.read_all.set(False)
        self.files.sent()
        self.state.change(
            attached=tuple(file for file in chat.attached if file not in sent.attachments),
            draft="" if chat.draft.strip() == sent.text.strip() else chat.draft,
        )

    def stop(self) -> None:
        """End the reply at once, keeping its text. The model then does no more for this chat
        until the user changes it."""
        self._stop_reply()
        self._titling.cancel()
        self.next_prompt.pause()

    async def retry(self, message: str, model: str | None = None, read_all: bool = False) -> None:
        """Write another reply beside the given one, or a reply to the given user message.

        `model` becomes the chat's model. If the old reply read all of the files, so does the new.
        """
        await self.state.find(message)
        self._stop_reply()
        old = self.state.tree.messages[message]
        if model:
            self.state.set_model(model)
        reply = self._new_reply(
            old.id if old.role == "user" else old.parent, read_all or old.read_all
        )
        began = old.steps or old.state == "writing"  # Here it is stopped, but elsewhere it goes on.
        if not (old.role == "user" or began or self.state.tree.has_children(old.id)):
            # A reply that never began is replaced, and not kept as a branch.
            reply = replace(reply, id=old.id, created=old.created)
        self._write(reply)

    def keep_edit(self, message: str, text: str | None) -> None:
        """Keep the text of an edit in progress, like a draft, or drop it if `text` is None."""
        edits = {key: each for key, each in self.chat.value.edits.items() if key != message}
        self.state.change(edits=edits if text is None else edits | {message: well_formed(text)})

    async def edit(self, message: str, text: str, without: Sequence[Attachment] = ()) -> None:
        """Put new text on a branch beside a message. An edited user message gets a new reply.

        The new version has the old one's files, but for those in `without`.
        """
        old = await self.state.find(message)
        files = tuple(file for file in old.attachments if file not in without)
        _check_text(text, files)
        self._stop_reply()
        self.keep_edit(message, None)
        new = _new_message(old.role, old.parent, text, pinned=old.pinned, attachments=files)
        if old.role == "user":
            answered = self.state.tree.chosen_child(old.id)
            self._write(new, self._new_reply(new.id, bool(answered and answered.read_all)))
        else:
            kept = (
                step
                for step in with_calls_ended(old.steps, "stopped")
                if not isinstance(step, TextStep)
            )
            edited = replace(new, model=old.model, steps=(*kept, *new.steps))
            self.state.add(edited, updated=new.created)

    async def continue_reply(self) -> None:
        """Go on with the reply that ends the branch."""
        await self.state.loaded()
        if self.activity.value or not self.branch:
            return
        self._check_not_written_elsewhere()
        if (last := self.branch[-1]).role == "user":
            self._write(self._new_reply(last.id))
        else:
            self._write(
                replace(last, state="writing", problem=None, model=self.model, summary=None)
            )

    async def finished(self) -> None:
        """Wait until no reply is being written."""
        await self._reply.finished()

    async def settle(self) -> None:
        """Cancel all that the chat has asked of a model, and wait until it has ended."""
        self.stop()
        await asyncio.gather(self.finished(), self._titling.ended(), self.next_prompt.ended())

    def erase(self) -> None:
        self.stop()
        self.files.erase()
        self.state.erase()

    def _check_not_written_elsewhere(self) -> None:
        if self.written_elsewhere:
            raise InglenookError(WRITTEN_ELSEWHERE)

    def _post(self, sent: QueuedMessage) -> None:
        message = _new_message(
            "user", self.state.tree.leaf, sent.text, attachments=sent.attachments
        )
        title = self.chat.value.title or titles.first_words(
            sent.text.strip() or sent.attachments[0].name
        )
        self._write(message, self._new_reply(message.id, sent.read_all), title=title)

    def _stop_reply(self) -> None:
        self.queue.hold()
        self._reply.stop()

    def _new_reply(self, parent: str | None, read_all: bool = False) -> Message:
        values = {"state": "writing", "model": self.model, "read_all": read_all}
        return _new_message("assistant", parent, "", **values)

    def _write(self, *messages: Message, **values: Any) -> None:
        """Add `messages`, and have the model write the last. `values` change the chat's record."""
        self.next_prompt.cancel()
        values |= {"trashed": None, "archived": False}
        self.state.add(*messages, updated=time.time(), model=self.model, **values)
        self._reply.start(messages[-1].id, self._reply_ended)

    def _reply_ended(self, reply: Message, cancelled: bool) -> None:
        first_reply = len(self.branch) == 2 and self.branch[1].state in ("complete", "length")
        if first_reply and not cancelled:
            self._titling.start(titles.retitle(self._workspace, self.state))
        # What is queued follows this reply, so it is held if another branch is showing.
        if reply.state in ("complete", "length") and reply.id == self.state.tree.leaf:
            self.queue.advance()
        else:
            self.queue.hold()


def _check_text(text: str, files: Sequence[Attachment]) -> None:
    """An image may be sent without a word."""
    check_message_size(text)
    if not (text.strip() or any(file.is_image for file in files)):
        raise InglenookError("The message is empty. Type something first.")


def _new_message(
    role: Literal["user", "assistant"], parent: str | None, text: str, **values: Any
) -> Message:
    steps = plain_steps(well_formed(text))
    return Message(
        id=uuid.uuid4().hex, parent=parent, role=role, steps=steps, created=time.time(), **values
    )
