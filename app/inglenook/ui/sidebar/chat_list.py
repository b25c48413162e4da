"""The list of chats, under headings by date."""

import html
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QDate,
    QLocale,
    QModelIndex,
    QObject,
    QPoint,
    Qt,
    Signal,
)
from PySide6.QtGui import QContextMenuEvent, QEnterEvent, QFocusEvent, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QListView

from inglenook.chats.records import ChatSummary
from inglenook.ui.widgets.row_delegate import Index, Role, RowDelegate
from inglenook.ui.window.shell import Shell, follow

PAGE = 200
MENU_WIDTH = 36
TOP = QModelIndex()


class ChatRows(QAbstractListModel):
    """The Qt model of the chat list. It adds rows a page at a time as the list is scrolled."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[ChatSummary | str] = []
        self._chats: Sequence[ChatSummary] = ()
        self._writing: frozenset[str] = frozenset()
        self._asking: frozenset[str] = frozenset()
        self._taken = PAGE

    def show_chats(self, chats: Sequence[ChatSummary]) -> None:
        self._chats = chats
        self.regroup()

    def regroup(self) -> None:
        if (rows := list(self._grouped())) != self.rows:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()

    def show_writing(self, chats: frozenset[str]) -> None:
        self._writing = chats
        if self.rows:
            self.dataChanged.emit(self.index(0), self.index(len(self.rows) - 1), [Role.DOT])

    def show_asking(self, chats: frozenset[str]) -> None:
        self._asking = chats
        if self.rows:
            self.dataChanged.emit(self.index(0), self.index(len(self.rows) - 1), [Role.BADGE])

    def chat_at(self, index: Index) -> ChatSummary | None:
        row = self.rows[index.row()] if index.isValid() else None
        return row if isinstance(row, ChatSummary) else None

    def index_of(self, chat: str | None) -> QModelIndex:
        ids = (row.id if isinstance(row, ChatSummary) else "" for row in self.rows)
        return self.index(next((number for number, each in enumerate(ids) if each == chat), -1))

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def canFetchMore(self, parent: Index) -> bool:
        return self._taken < len(self._chats)

    def fetchMore(self, parent: Index) -> None:
        self._taken += PAGE
        if len(rows := list(self._grouped())) > len(self.rows):
            self.beginInsertRows(TOP, len(self.rows), len(rows) - 1)
            self.rows += rows[len(self.rows) :]
            self.endInsertRows()

    def flags(self, index: Index) -> Qt.ItemFlag:
        return super().flags(index) if self.chat_at(index) else Qt.ItemFlag.NoItemFlags

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if isinstance(row, str):
            return row if role in (Qt.ItemDataRole.DisplayRole, Role.HEADING) else None
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return row.title or self.tr("New chat")
            case Qt.ItemDataRole.ToolTipRole:
                return row.title and f"<p>{html.escape(row.title)}</p>"
            case Qt.ItemDataRole.AccessibleDescriptionRole if row.id in self._asking:
                return self.tr("A tool call waits for your answer")
            case Role.BADGE if row.id in self._asking:
                return self.tr("Allow?")
            case Qt.ItemDataRole.AccessibleDescriptionRole if row.id in self._writing:
                return self.tr("Still writing")
            case Role.DETAIL if not row.title:
                return self.tr("Draft")
            case Role.DOT:
                return row.id in self._writing
            case Role.MENU:
                return True
        return None

    def _grouped(self) -> Iterator[ChatSummary | str]:
        today = date.today()
        for heading, chats in groupby(self._chats[: self._taken], lambda c: self._when(c, today)):
            yield heading
            yield from chats

    def _when(self, chat: ChatSummary, today: date) -> str:
        if chat.pinned:
            return self.tr("Pinned")
        day = date.fromtimestamp(chat.updated)
        match (today - day).days:
            case age if age <= 0:
                return self.tr("Today")
            case 1:
                return self.tr("Yesterday")
            case age if age <= 7:
                return self.tr("Previous 7 days")
            case age if age <= 30:
                return self.tr("Previous 30 days")
        return QLocale().toString(QDate(day.year, day.month, 1), "MMMM yyyy")


class ChatList(QListView):
    opened = Signal(str)
    menu_requested = Signal(ChatSummary, QPoint)
    delete_requested = Signal(str)
    focus_changed = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._open: str | None = None
        self._under_cursor: ChatSummary | None = None
        self.chats = ChatRows(self)
        self.setModel(self.chats)
        self.setItemDelegate(RowDelegate(shell.theme, self))
        self.setAccessibleName(self.tr("Chats"))
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.chats.modelAboutToBeReset.connect(self._note_cursor)
        self.chats.modelReset.connect(self._restore_cursor)
        shell.theme.changed.connect(self.doItemsLayout)
        follow(self, shell.services.chats.all, self.chats.show_chats)
        follow(self, shell.services.chats.writing, self.chats.show_writing)
        follow(self, shell.services.chats.asking, self.chats.show_asking)

    def mark_open(self, chat: str | None) -> None:
        if chat != self._open:
            self._open = chat
            self.clearSelection()
            self.setCurrentIndex(self.chats.index_of(chat))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        chat = self.chats.chat_at(self.indexAt(event.position().toPoint()))
        self._select(self._open)
        if chat and event.button() == Qt.MouseButton.LeftButton:
            if event.position().x() > self.viewport().width() - MENU_WIDTH:
                self.menu_requested.emit(chat, event.globalPosition().toPoint())
            else:
                self.opened.emit(chat.id)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        by_mouse = event.reason() == QContextMenuEvent.Reason.Mouse
        index = self.indexAt(event.pos()) if by_mouse else self.currentIndex()
        if chat := self.chats.chat_at(index):
            self.menu_requested.emit(chat, event.globalPos() if by_mouse else self.corner(chat.id))
        self._select(self._open)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        chat = self.chats.chat_at(self.currentIndex())
        if chat and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.opened.emit(chat.id)
        elif chat and event.key() == Qt.Key.Key_Delete:
            row = self.currentIndex().row()
            self.delete_requested.emit(chat.id)
            below = (self.chats.index(n) for n in (row, row + 1, row - 1, row - 2))
            self.setCurrentIndex(next(filter(self.chats.chat_at, below), TOP))
        else:
            super().keyPressEvent(event)

    def enterEvent(self, event: QEnterEvent) -> None:
        # Refresh the date headings, since midnight may have passed. A timer for this would wake an
        # idle app.
        self.chats.regroup()

    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if not self.selectedIndexes():
            self.setCurrentIndex(self.currentIndex())
        self.focus_changed.emit()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._select(self._open)
        self.focus_changed.emit()

    def corner(self, chat: str) -> QPoint:
        """The screen position at which to open a pop-up for this chat."""
        return self.viewport().mapToGlobal(self.visualRect(self.chats.index_of(chat)).bottomLeft())

    def _note_cursor(self) -> None:
        self._under_cursor = self.chats.chat_at(self.currentIndex()) if self.hasFocus() else None

    def _restore_cursor(self) -> None:
        self._select(self._under_cursor.id if self._under_cursor else self._open)

    def _select(self, chat: str | None) -> None:
        """Select a chat's row without scrolling, since the user did not ask to move the list."""
        self.setAutoScroll(False)
        self.clearSelection()
        self.setCurrentIndex(self.chats.index_of(chat))
        self.setAutoScroll(True)
