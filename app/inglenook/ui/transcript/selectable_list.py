"""Gives the list of messages its selection: the keys that change it, and what is done with it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import (
    QClipboard,
    QContextMenuEvent,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QTextCursor,
)
from PySide6.QtWidgets import QMenu, QTextEdit, QWidget

from inglenook.chats.records import Message
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript import clipboard
from inglenook.ui.transcript.drag_selector import DragSelector
from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.selector import (
    AFTER,
    BEFORE,
    Place,
    Selector,
    end_of,
    place_at,
    place_in,
    shown_texts,
)
from inglenook.ui.transcript.virtual_list import VirtualMessageList
from inglenook.ui.widgets.announcing import announce

_Key, _Move = QKeySequence.StandardKey, QTextCursor.MoveOperation
_MOVES = {
    _Key.SelectPreviousChar: (_Move.Left, BEFORE),
    _Key.SelectNextChar: (_Move.Right, AFTER),
    _Key.SelectPreviousWord: (_Move.WordLeft, BEFORE),
    _Key.SelectNextWord: (_Move.WordRight, AFTER),
    _Key.SelectPreviousLine: (_Move.Up, BEFORE),
    _Key.SelectNextLine: (_Move.Down, AFTER),
    _Key.SelectStartOfLine: (_Move.StartOfLine, BEFORE),
    _Key.SelectEndOfLine: (_Move.EndOfLine, AFTER),
    _Key.SelectStartOfDocument: (_Move.Start, BEFORE),
    _Key.SelectEndOfDocument: (_Move.End, AFTER),
}


class SelectableMessageList(VirtualMessageList):
    quoted = Signal(str)
    """Emitted with the selection as a Markdown quote, for the message box."""

    def __init__(self, theme: Theme, parent: QWidget | None) -> None:
        super().__init__(theme, parent)
        self._messages: list[Message] = []
        self._selector = Selector(self)
        self._drag = DragSelector(self, self._selector, self._place_at)
        # Queued, to come after the text that was pressed has offered its own part alone.
        self._drag.finished.connect(self._offer_selection, Qt.ConnectionType.QueuedConnection)

    @property
    def messages(self) -> Sequence[Message]:
        return self._messages

    @property
    def views(self) -> dict[str, MessageView]:
        return self._views

    def index_of(self, message_id: str) -> int | None:
        return self._indexes.get(message_id)

    def select_all(self) -> None:
        if self._ids:
            self._selector.select(self._edge(0, BEFORE), self._edge(len(self._ids) - 1, AFTER))
            self._offer_selection()
            announce(self, self.tr("The whole chat is selected."))

    def copy_selection(self) -> None:
        if excerpts := self._selector.excerpts():
            clipboard.copy(excerpts)

    def _quote_selection(self) -> None:
        lines = clipboard.text_of(self._selector.excerpts()).strip("\n").split("\n")
        self.quoted.emit("".join(f"> {line}".rstrip() + "\n" for line in lines))

    def _offer_selection(self) -> None:
        """On Linux, a middle click pastes what was last selected."""
        board = QGuiApplication.clipboard()
        if board.supportsSelection() and (excerpts := self._selector.excerpts()):
            board.setText(clipboard.text_of(excerpts), QClipboard.Mode.Selection)

    def _add_selection_items(self, menu: QMenu) -> None:
        items: list[tuple[str, str, Callable[[], None]]] = []
        if not self._selector.is_empty:
            items.append(("selection", self.tr("Copy selection"), self.copy_selection))
            items.append(("quotes", self.tr("Quote in your message"), self._quote_selection))
        items.append(("selection-all", self.tr("Select all"), self.select_all))
        for icon, words, act in items:
            menu.addAction(self._theme.icon(icon), words, act)

    def _prepare(self, view: MessageView) -> None:
        for text in view.texts:
            self._drag.watch(text)
        self._selector.show_in(view)

    def _must_keep(self, view: MessageView) -> bool:
        pressed = view.display.message.id == self._drag.pressed
        return pressed or super()._must_keep(view) or self._selector.needs(view)

    def _may_follow(self) -> bool:
        """Scrolling would move the text under a drag."""
        return not self._drag.is_selecting

    def _set_ids(self, ids: list[str], anchor: int | None) -> None:
        super()._set_ids(ids, anchor)
        self._selector.forget_lost_places()

    def _drop(self, name: str) -> None:
        if name == self._drag.pressed:
            self._drag.stop()
        super()._drop(name)

    def _place_at(self, point: QPoint) -> Place | None:
        """The place on the screen that is nearest to a point of the viewport."""
        if not self._ids:
            return None
        y = max(0, min(point.y(), self.viewport().height() - 1))
        index = max(0, min(bisect_right(self._tops, self._top + y), len(self._ids)) - 1)
        view = self._view(index)
        return place_at(view, QPoint(point.x(), y) - view.pos())

    def _edge(self, index: int, side: int) -> Place:
        """A message's start or end. The end of a reply that grows is where that is now."""
        if side == AFTER and self._messages[index].state == "writing":
            if not (texts := shown_texts(view := self._view(index))):
                return Place(self._ids[index], None, BEFORE)
            if texts[-1].is_drawn:
                return place_in(view, texts[-1], end_of(texts[-1]))
        return Place(self._ids[index], None, side)

    def _take_selection_key(self, event: QKeyEvent) -> bool:
        """Act on a key that selects or copies, and return whether it was one."""
        focus = self.focusWidget()
        if isinstance(focus, QTextEdit) and not isinstance(focus, MessageText):
            return False
        if event.matches(_Key.Copy):
            self.copy_selection()
        elif event.matches(_Key.SelectAll):
            self.select_all()
        elif move := next((each for key, each in _MOVES.items() if event.matches(key)), None):
            self._extend(*move)
        else:
            return False
        return True

    def _extend(self, move: QTextCursor.MoveOperation, side: int) -> None:
        ends, focus = self._selector.ends, self.focusWidget()
        if isinstance(focus, MessageView) and self._selector.is_empty:
            start = self._edge(self._indexes[focus.display.message.id], -side)
            ends = start, start
        if not ends:
            return
        moving = _past_table(ends[0], self._moved(ends[1], move, side), side)
        self._selector.select(ends[0], moving)
        self._offer_selection()
        index = self._indexes[moving.message]
        if moving.text:
            cursor = QTextCursor(moving.text.document())
            cursor.setPosition(moving.position)
            corner = moving.text.mapTo(self._views[moving.message], QPoint())
            self._bring_into_view(index, moving.text.cursorRect(cursor).translated(corner))
        else:
            self._bring_into_view(index)
            count = abs(index - self._indexes[ends[0].message]) + 1
            announce(self, self.tr("Messages selected: {}").format(count * (moving != ends[0])))

    def _moved(self, place: Place, move: QTextCursor.MoveOperation, side: int) -> Place:
        """An end that is in a text moves as a cursor does, and any other by whole messages."""
        index, last = self._indexes[place.message], len(self._ids) - 1
        if move in (_Move.Start, _Move.End):
            return self._edge(0 if side == BEFORE else last, side)
        if not place.text:
            index += side if place.block == side else 0
            return self._edge(index, side) if 0 <= index <= last else place
        cursor, view = QTextCursor(place.text.document()), self._view(index)
        cursor.setPosition(place.position)
        cursor.movePosition(move)
        if cursor.position() != place.position or move in (_Move.StartOfLine, _Move.EndOfLine):
            return place_in(view, place.text, cursor.position())
        if (edge := 0 if side == BEFORE else end_of(place.text)) != place.position:
            return place_in(view, place.text, edge)
        texts = shown_texts(view)[::side]
        onward = texts[texts.index(place.text) + 1 :] if place.text in texts else []
        while not onward and 0 <= (index := index + side) <= last:
            onward = shown_texts(view := self._view(index))[::side]
        if not onward:
            return place
        return place_in(view, onward[0], end_of(onward[0]) if side == BEFORE else 0)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The menu of the margins. A message adds the same items to its own."""
        if self._ids:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            self._add_selection_items(menu)
            menu.popup(event.globalPos())


def _past_table(anchor: Place, moving: Place, side: int) -> Place:
    """Qt selects a table whole from outside it, so an end that enters one passes over it."""
    if not moving.text or moving.text is not anchor.text:
        return moving
    cursor = QTextCursor(document := moving.text.document())
    cursor.setPosition(moving.position)
    table = cursor.currentTable()
    if not table or table.firstPosition() <= anchor.position <= table.lastPosition():
        return moving
    position = table.firstPosition() - 1 if side == BEFORE else table.lastPosition() + 1
    block = document.findBlock(position)
    return moving._replace(block=block.blockNumber(), offset=position - block.position())
