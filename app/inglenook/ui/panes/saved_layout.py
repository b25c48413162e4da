"""The panes as they are kept between launches."""

from contextlib import suppress
from typing import Self

from msgspec import Struct

from inglenook.chats.chats import Chats
from inglenook.chats.conversation import Conversation
from inglenook.chats.records import ChatSettings
from inglenook_engine.errors import InglenookError


class SavedPane(Struct, frozen=True):
    """An empty chat is not in the history, so its settings are kept here."""

    chat: str = ""
    model: str | None = None
    settings: ChatSettings = ChatSettings()
    project: str | None = None

    @classmethod
    def of(cls, conversation: Conversation) -> Self:
        chat = conversation.chat.value
        settings = ChatSettings() if conversation.branch else chat.settings
        return cls(chat.id, chat.model, settings, chat.project)


class SavedLayout(Struct, frozen=True):
    seats: tuple[SavedPane, ...] = ()
    active: int = 0
    to_all: bool = False
    widths: tuple[int, ...] = ()
    lead: int | None = None
    """With `to_all`, the pane whose draft is in the shared box, if not the active one."""


async def reopen(chats: Chats, saved: SavedPane) -> Conversation:
    """The pane's chat, or a new one like it if that was empty or has been deleted."""
    with suppress(InglenookError):
        if saved.chat and not (found := await chats.open_chat(saved.chat)).chat.value.trashed:
            return found
    settings = None if saved.settings == ChatSettings() else saved.settings
    return chats.new(saved.model, settings, saved.project)
