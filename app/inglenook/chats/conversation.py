"""One open chat and the reply that it is writing. Panes only watch it.

`OpenChat` has the rest of its methods: the branch, watching, the draft, the model and settings.
"""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace

from inglenook.chats import context, titles
from inglenook.chats.attaching import ChatFiles
from inglenook.chats.briefing import Arrangement, Briefing
from inglenook.chats.open_chat import OpenChat, well_formed
from inglenook.chats.records import Activity, Chat, Message, Usage
from inglenook.chats.reply import Owner, Reply
from inglenook.chats.store import prompts
from inglenook.chats.workspace import Workspace
from inglenook.documents.reading import PASSAGE_TOKENS
from inglenook.documents.search import embedder_in
from inglenook.settings import ModelSettings
from inglenook_engine.errors import InglenookError
from inglenook_engine.options import DEFAULT_CONTEXT
from inglenook_engine.requests import Priority, Request, check_message_size
from inglenook_engine.status import Watched


class Conversation(OpenChat):
    """A method that starts a reply returns at once. If the reply fails, it has a `problem`."""

    def __init__(
        self, workspace: Workspace, chat: Chat, messages: Sequence[Message], more: bool
    ) -> None:
        super().__init__(workspace, chat, messages, more)
        self.activity: Watched[Activity | None] = Watched(None)
        """None unless a reply is being written."""
        self.files = ChatFiles(workspace, self)
        self.read_all = Watched(False)
        """The next reply is to go through every part of the files that do not fit."""
        self._indexed: object = None
        self._reply: Reply | None = None
        self._background: dict[str, asyncio.Task[None]] = {}

    @property
    def model(self) -> str | None:
        """The chat's model, or else the one used last."""
        return self.chat.value.model or self._workspace.settings.value.last_model

    def check_sendable(self, text: str) -> None:
        """Raise what `send` would."""
        _check_text(text)
        if self.deleted:
            raise InglenookError("This chat was deleted. Start a new one.")
        if self.activity.value:
            raise InglenookError("A reply is still being written. Wait for it, or stop it.")
        if reading := self.files.extracting.value:
            raise InglenookError(f"{reading.name} is still being read. Wait for it, or cancel it.")

    async def send(self, text: str) -> None:
        """Add the user's message, clear the draft if it was that text, and start the reply."""
        await self.loaded()
        self.check_sendable(text)
        chat, read_all = self.chat.value, self.read_all.value
        message = replace(_new_message("user", self._tree.leaf, text), attachments=chat.attached)
        self.read_all.set(False)
        self.files.skipped.set(())
        self._write(
            message,
            replace(self._new_reply(message.id), read_all=read_all),
            attached=(),
            title=chat.title or titles.first_words(message.text),
            draft="" if chat.draft.strip() == message.text.strip() else chat.draft,
        )

    def stop(self) -> None:
        """End the reply at once, whatever it is doing, and keep what it has written."""
        if self._reply:
            self._reply.stop()

    async def retry(self, message: str, model: str | None = None, read_all: bool = False) -> None:
        """Write another reply beside this one, or to this message of the user's.

        `model` becomes the chat's model. A reply that read all of the files does so again.
        """
        await self._find(message)
        self.stop()
        old = self._tree.messages[message]
        if model:
            self.set_model(model)
        reply = self._new_reply(old.id if old.role == "user" else old.parent)
        reply = replace(reply, read_all=read_all or old.read_all)
        if not (old.role == "user" or old.text or old.reasoning or self._tree.has_children(old.id)):
            # A reply that never began is not worth a branch.
            reply = replace(reply, id=old.id, created=old.created)
        self._write(reply)

    async def edit(self, message: str, text: str) -> None:
        """Put new text on a branch beside a message. The user's gets a new reply.

        That reads all of the files if the reply to the old text did.
        """
        old = await self._find(message)
        _check_text(text)
        self.stop()
        new = replace(
            _new_message(old.role, old.parent, text), pinned=old.pinned, attachments=old.attachments
        )
        if old.role == "user":
            answered = self._tree.chosen_child(old.id)
            read_all = bool(answered and answered.read_all)
            self._write(new, replace(self._new_reply(new.id), read_all=read_all))
        else:
            self._add(replace(new, model=old.model, reasoning=old.reasoning), updated=new.created)

    async def continue_reply(self) -> None:
        """Go on with the reply that ends the branch."""
        await self.loaded()
        if self.activity.value or not self.branch:
            return
        if (last := self.branch[-1]).role == "user":
            self._write(self._new_reply(last.id))
        else:
            self._write(replace(last, state="writing", problem=None, model=self.model))

    async def finished(self) -> None:
        """Wait until no reply is being written."""
        while self._reply:
            await asyncio.wait([self._reply.task])

    async def usage(self, trained_context: int | None = None) -> Usage:
        """For the context meter. `trained_context` improves the estimate for an unloaded model."""
        await self.loaded()
        if connector := self._workspace.models.ready(self.model or ""):
            with suppress(InglenookError):
                size = (await connector.describe()).context
                return await self._usage(size, connector.count_tokens, exact=True)
        overrides = self._workspace.settings.value.models.get(self.model or "", ModelSettings())
        size = overrides.load.context or min(trained_context or DEFAULT_CONTEXT, DEFAULT_CONTEXT)
        return await self._usage(size, context.estimate, exact=False)

    def read_ahead(self) -> None:
        """Have the model, if it is loaded, read the branch and the draft while it is idle."""
        if self._workspace.settings.value.read_ahead and not self.activity.value:
            self._in_background("read ahead", self._read_ahead)

    async def settle(self) -> None:
        """Cancel all that the chat has asked of a model, and wait until it has ended."""
        self.stop()
        tasks = [*self._background.values(), *([self._reply.task] if self._reply else [])]
        for task in self._background.values():
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    def erase(self) -> None:
        self.files.erase()
        super().erase()

    async def _usage(self, size: int, count: context.Count, exact: bool) -> Usage:
        arranged = await self._arrange(self._with_draft(), size, count)
        tokens, too_long = arranged.selection.tokens, len(arranged.too_long)
        if too_long:  # Which passages will be sent is not known yet.
            budget = context.budget(self.chat.value.settings, size)
            tokens = max(tokens, min(tokens + PASSAGE_TOKENS, budget))
        return Usage(tokens, size, exact and not too_long, arranged.selection.left_out, too_long)

    async def _arrange(self, branch: list[Message], size: int, count: context.Count) -> Arrangement:
        settings = self.chat.value.settings
        return await Briefing(branch, settings, size, count, self.files.load).arrange()

    def _new_reply(self, parent: str | None) -> Message:
        return replace(_new_message("assistant", parent, ""), state="writing", model=self.model)

    def _write(self, *messages: Message, **values: Any) -> None:
        """Add `messages`, and have the model write the last of them."""
        if self._reply:
            self._reply.task.cancel()
        for name in ("read ahead", "index"):
            if task := self._background.get(name):
                task.cancel()
        target, settings = messages[-1].id, self.chat.value.settings
        known = target in self._tree.messages
        self._add(*messages, updated=time.time(), model=self.model, trashed=None, **values)
        if known:
            self._tell(self._tree.messages[target])
        branch = list(self.branch)
        after = next((message.id for message in reversed(branch) if message.report), None)
        owner = Owner(
            partial(self._change_message, target),
            self._set_activity,
            partial(self._store_prompt, target, after),
            self.files.load,
        )
        request = self._request(Priority.VISIBLE if self.visible else Priority.NORMAL)
        self._reply = Reply(self._workspace, owner, request, settings, branch)
        self._reply.task.add_done_callback(self._reply_done)
        ready = self._workspace.models.ready(self.model or "")
        self._set_activity(Activity("queued" if ready else "loading"))

    def _request(self, priority: Priority) -> Request:
        settings = self.chat.value.settings
        return Request(
            sampling=settings.sampling,
            thinking=settings.thinking,
            json_schema=settings.json_schema,
            priority=priority,
            chat=self.id,
        )

    def _set_activity(self, activity: Activity | None) -> None:
        if activity == self.activity.value:
            return
        writing = self._workspace.writing
        writing.set(writing.value | {self.id} if activity else writing.value - {self.id})
        if activity is None:
            self._workspace.store.save_now()
        self.activity.set(activity)

    def _store_prompt(self, message: str, after: str | None, prompt: str) -> None:
        chat = self.id
        self._workspace.store.put(
            (chat, message, uuid.uuid4().hex),
            lambda db: prompts.save(db, chat, message, prompt, after),
        )

    def _reply_done(self, task: asyncio.Task[None]) -> None:
        if self._reply and self._reply.task is task:
            self._reply.stop()
            self._reply = None
            answered = len(self.branch) == 2 and self.branch[1].state in ("complete", "length")
            if answered and not task.cancelled() and self._wants_title(self.branch[0].text):
                self._in_background("title", self._write_title)

    def _wants_title(self, message: str) -> bool:
        chat = self.chat.value
        untouched = not chat.named and chat.title == titles.first_words(message)
        return untouched and self._workspace.settings.value.write_titles

    async def _write_title(self) -> None:
        if self.branch and (connector := self._workspace.models.ready(self.model or "")):
            message = self.branch[0].text
            title = await titles.write_title(connector, self.id, message)
            if title and self._wants_title(message):
                self.change(title=title)

    async def _read_ahead(self) -> None:
        await self.loaded()
        branch = self._with_draft()
        if branch and (connector := self._workspace.models.ready(self.model or "")):
            size = (await connector.describe()).context
            arranged = await self._arrange(branch, size, connector.count_tokens)
            chosen = arranged.selection
            wanted = arranged.too_long, embedder_in(self._workspace.models.library)
            if wanted != self._indexed:
                self._indexed = wanted
                self._in_background("index", partial(self.files.index, arranged.too_long))
            if chosen.sent and chosen.tokens < size:
                request = self._request(Priority.BACKGROUND)
                await connector.read_ahead(replace(request, messages=chosen.turns))

    def _with_draft(self) -> list[Message]:
        chat = self.chat.value
        draft = replace(_new_message("user", chat.leaf, chat.draft), attachments=chat.attached)
        return [*self.branch, *([draft] if chat.draft or chat.attached else [])]

    def _in_background(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        """Start work that the user has not asked for, in place of the last of that name."""

        async def quietly() -> None:
            # The next reply meets the same fault, and reports it where the user is looking.
            with suppress(InglenookError):
                await work()

        def done(task: asyncio.Task[None]) -> None:
            if self._background.get(name) is task:
                del self._background[name]

        if earlier := self._background.get(name):
            earlier.cancel()
        self._background[name] = self._workspace.tasks.start(quietly())
        self._background[name].add_done_callback(done)


def _check_text(text: str) -> None:
    check_message_size(text)
    if not text.strip():
        raise InglenookError("The message is empty. Type something first.")


def _new_message(role: Literal["user", "assistant"], parent: str | None, text: str) -> Message:
    return Message(
        id=uuid.uuid4().hex, parent=parent, role=role, text=well_formed(text), created=time.time()
    )
