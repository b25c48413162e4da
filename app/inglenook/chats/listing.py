"""The list of chats, the archive and the trash, kept in order as chats change."""

from collections.abc import Iterable
from operator import attrgetter

from inglenook.chats.records import ChatSummary
from inglenook_engine.status import Watched


class ChatListing:
    def __init__(self) -> None:
        self.all: Watched[tuple[ChatSummary, ...]] = Watched(())
        self.archived: Watched[tuple[ChatSummary, ...]] = Watched(())
        self.trashed: Watched[tuple[ChatSummary, ...]] = Watched(())
        self._known: dict[str, ChatSummary | None] = {}
        """A deleted chat maps to None, so that a read which began earlier cannot list it again."""
        self._hidden: set[str] = set()

    def get(self, chat: str) -> ChatSummary | None:
        return self._known.get(chat)

    def every(self) -> list[ChatSummary]:
        return [chat for chat in self._known.values() if chat is not None]

    def add_stored(self, chats: Iterable[ChatSummary]) -> None:
        """Add chats that were read from disk. Those already listed are newer, and are kept."""
        if new := {chat.id: chat for chat in chats if chat.id not in self._known}:
            self._known |= new
            self._publish()

    def put(self, chat: ChatSummary) -> None:
        self.put_all([chat])

    def put_all(self, chats: Iterable[ChatSummary]) -> None:
        if changed := {chat.id: chat for chat in chats if self.get(chat.id) != chat}:
            self._known |= changed
            self._publish()

    def set_hidden(self, chat: str, hidden: bool) -> None:
        """Leave a chat that is still stored out of the list."""
        if hidden != (chat in self._hidden):
            self._hidden ^= {chat}
            self._publish()

    def remove(self, chats: Iterable[str]) -> None:
        self._known |= dict.fromkeys(chats)
        self._publish()

    def _publish(self) -> None:
        chats = [chat for chat in self.every() if chat.id not in self._hidden]
        live = [chat for chat in chats if chat.trashed is None and not chat.archived]
        archived = [chat for chat in chats if chat.trashed is None and chat.archived]
        trashed = [chat for chat in chats if chat.trashed is not None]
        self.all.set(tuple(sorted(live, key=attrgetter("pinned", "updated"), reverse=True)))
        self.archived.set(tuple(sorted(archived, key=attrgetter("updated"), reverse=True)))
        self.trashed.set(tuple(sorted(trashed, key=attrgetter("trashed"), reverse=True)))
