"""Notices what other processes, such as `inglenook chat`, write to the history."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from inglenook.chats.deletions import MessageDeletions
from inglenook.chats.disk_sync import follow_disk
from inglenook.chats.store import changes
from inglenook.chats.store.database import HistoryError
from inglenook.chats.workspace import Workspace
from inglenook.tasks import Tasks

POLL_SECONDS = 0.5
"""SQLite cannot notify another process, so the log of changes is polled."""


class OtherProcesses:
    def __init__(self, workspace: Workspace, deletions: MessageDeletions) -> None:
        self._workspace, self._deletions = workspace, deletions
        self.reloads: list[Callable[[], Awaitable[None]]] = []
        """Called when another process has saved something that belongs to no one chat."""
        self._seen = 0
        self._one_at_a_time = asyncio.Lock()
        self._tasks = Tasks()

    async def start(self) -> None:
        """Call this before the chats are first read, so that no later change is missed."""
        with suppress(HistoryError):
            self._seen = await self._workspace.store.read(changes.newest)
        self._tasks.start(self._poll())

    async def close(self) -> None:
        await self._tasks.close()

    async def catch_up(self) -> None:
        """Take in all that they have saved so far. After an error, the next call tries again."""
        store = self._workspace.store
        async with self._one_at_a_time:
            with suppress(HistoryError):
                since = partial(changes.since, number=self._seen, process=store.process.name)
                newest, chats = await store.read(since)
                if chats is not None:
                    chats |= await self._with_ended_replies()
                if chats is None or chats:
                    await self._drop(await follow_disk(self._workspace, chats))
                if chats is None or "" in chats:
                    for reload in self.reloads:
                        await reload()
                self._seen = newest

    async def _poll(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            await self.catch_up()

    async def _with_ended_replies(self) -> set[str]:
        """The open chats whose reply another process no longer writes, as after a crash."""
        store = self._workspace.store
        awaited = {
            chat: conversation.branch[-1].id
            for chat, conversation in self._workspace.open.items()
            if conversation.written_elsewhere
        }
        if not awaited:
            return set()
        await store.recover()
        unfinished = await store.read(changes.unfinished_replies)
        return {chat for chat, reply in awaited.items() if reply not in unfinished}

    async def _drop(self, gone: set[str]) -> None:
        """Let go of deleted chats. The process that deleted them clears the disk."""
        opened = [each for chat in gone if (each := self._workspace.open.pop(chat, None))]
        for conversation in opened:
            conversation.erase()
        if gone:
            self._deletions.drop(opened)
            self._workspace.listing.remove(gone)
        for conversation in opened:
            await conversation.settle()
            await self._workspace.models.forget(conversation.id)
