"""Scrolls the transcript while a selection is dragged beyond its top or bottom."""

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QTextCursor
from PySide6.QtWidgets import QAbstractScrollArea

from inglenook.ui.transcript.message_text import MessageText


class DragScroller(QObject):
    def __init__(self, area: QAbstractScrollArea) -> None:
        super().__init__(area)
        self._area = area
        self._body: MessageText | None = None
        self._pointer = QPoint()
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self._scroll)

    @property
    def selecting(self) -> bool:
        return self._body is not None

    def watch(self, body: MessageText) -> None:
        body.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QMouseEvent):
            body = watched.parent()
            held = event.buttons() & Qt.MouseButton.LeftButton
            if held and isinstance(body, MessageText):
                self._body = body
                self._pointer = body.mapTo(self._area, event.position().toPoint())
                if self._beyond() and not self._timer.isActive():
                    self._timer.start()
            elif event.type() == QEvent.Type.MouseButtonRelease:
                self._body = None
        elif event.type() == QEvent.Type.Hide and watched.parent() is self._body:
            self._body = None
        return False

    def _beyond(self) -> int:
        y = self._pointer.y()
        return y if y < 0 else max(0, y - self._area.height())

    def _scroll(self) -> None:
        if self._body is None or not self._beyond():
            self._timer.stop()
            return
        bar = self._area.verticalScrollBar()
        bar.setValue(bar.value() + self._beyond())
        if body := self._body:
            under = body.cursorForPosition(body.mapFrom(self._area, self._pointer))
            cursor = body.textCursor()
            cursor.setPosition(under.position(), QTextCursor.MoveMode.KeepAnchor)
            body.setTextCursor(cursor)
