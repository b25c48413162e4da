"""The items of a message's menus: its actions, and those of a link."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from operator import attrgetter

from PySide6.QtCore import QUrl
from PySide6.QtGui import QContextMenuEvent, QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QMenu, QWidget

from inglenook.chats.markdown import is_safe_link
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.actions import MESSAGE_ACTIONS, MessageAction
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.parts import MessageDisplay


class MessageMenu(QMenu):
    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme

    def add_link_items(self, link: str) -> None:
        open_link = partial(QDesktopServices.openUrl, QUrl(link))
        self.addAction(self._theme.icon("arrow-square-out"), self.tr("Open link"), open_link)
        copy_link = partial(QGuiApplication.clipboard().setText, link)
        self.addAction(self._theme.icon("link"), self.tr("Copy link"), copy_link)
        self.addSeparator()

    def add_message_items(
        self, display: MessageDisplay, places: tuple[str, ...], act: Callable[[MessageAction], None]
    ) -> None:
        """Add the message's actions that have one of these places."""
        offered = (e for e in MESSAGE_ACTIONS if e.place in places and e.is_offered(display))
        for _, group in groupby(offered, attrgetter("group")):
            self.addSeparator()
            for action in group:
                words = f"{action.title}\t{action.shortcut}".rstrip()
                item = self.addAction(self._theme.icon(action.icon), words)
                item.triggered.connect(lambda _=False, action=action: act(action))
                item.setEnabled(action.is_usable(display))


def link_at(event: QContextMenuEvent, texts: Iterable[MessageText]) -> str:
    """The link under the pointer or, for the Menu key, the one that Tab has reached."""
    for text in texts:
        point = text.mapFromGlobal(event.globalPos())
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            address = text.textCursor().charFormat().anchorHref()
            if text.hasFocus() and is_safe_link(address):
                return address
        elif text.isVisible() and text.rect().contains(point):
            return text.anchorAt(point)
    return ""
