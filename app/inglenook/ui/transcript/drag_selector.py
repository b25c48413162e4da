"""Selecting with the mouse, beyond what a text does itself: across texts, and while scrolling."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QWidget

from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.selector import Place, Selector

EDGE = 6
"""Scrolling starts this far inside the transcript, whose edge may be the screen's."""


class DragSelector(QObject):
    """A text handles a click, and a drag until that leaves it. From there on, this does."""

    finished = Signal()

    def __init__(
        self,
        area: QAbstractScrollArea,
        selector: Selector,
        place_at: Callable[[QPoint], Place | None],
    ) -> None:
        super().__init__(area)
        self.pressed: str | None = None
        """The id of the message whose widget gets the drag's events, and so must be kept."""
        self._in_text = False
        self._area, self._selector, self._place_at = area, selector, place_at
        self._anchor: Place | None = None
        """Set once the drag is handled here."""
        self._start = self._pointer = QPoint()
        self._timer = QTimer(self, interval=30)
        self._timer.timeout.connect(self._scroll)
        area.viewport().installEventFilter(self)

    @property
    def is_selecting(self) -> bool:
        """False for a mere click on blank space."""
        return self.pressed is not None and (self._in_text or self._anchor is not None)

    def watch(self, text: MessageText) -> None:
        text.viewport().installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not (isinstance(event, QMouseEvent) and isinstance(watched, QWidget)):
            return False
        if not event.buttons() & Qt.MouseButton.LeftButton:
            if self.pressed:
                self.stop()
                self.finished.emit()
            return False
        point = event.position().toPoint()
        self._pointer = watched.mapTo(self._area.viewport(), point)
        if event.type() == QEvent.Type.MouseMove:
            return self._move(is_inside=watched.rect().contains(point))
        if event.button() == Qt.MouseButton.LeftButton:
            return self._press(watched, event)
        return False

    def _press(self, watched: QWidget, event: QMouseEvent) -> bool:
        if not (place := self._place_at(self._pointer)):
            return False
        text, ends = watched.parent(), self._selector.ends
        is_blank = not isinstance(text, MessageText)
        self.pressed = place.message
        self._in_text = not is_blank
        self._start, self._anchor = self._pointer, None
        if is_blank:
            self._area.setFocus(Qt.FocusReason.MouseFocusReason)
        if ends and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._anchor = ends[0]
            self._extend()
            return True
        if not is_blank and ends and ends[0].text is text is ends[1].text:
            low, high = sorted(end.position for end in ends)
            if place.text is text and low < place.position < high:
                self.pressed = None  # Qt drags the selected text away, or takes a third click.
                return False
        self._selector.clear(place)
        return is_blank

    def _move(self, *, is_inside: bool) -> bool:
        if not self.pressed:
            return False
        if self._anchor is None:
            if self._in_text and is_inside and not self._beyond():
                return False
            if (self._pointer - self._start).manhattanLength() < QApplication.startDragDistance():
                return True
            if not (ends := self._selector.ends):
                return True
            self._anchor = ends[0]
        if not self._timer.isActive():
            self._timer.start()
        self._extend()
        return True

    def _extend(self) -> None:
        if not (self._anchor and self._selector.exists(self._anchor)):
            self.stop()
        elif place := self._place_at(self._pointer):
            self._selector.select(self._anchor, place)

    def stop(self) -> None:
        self.pressed = self._anchor = None
        self._timer.stop()

    def _beyond(self) -> int:
        y = self._pointer.y()
        return min(0, y - EDGE) or max(0, y + EDGE - self._area.viewport().height())

    def _scroll(self) -> None:
        """Also follows the wheel, which moves the text under a pointer that is at rest."""
        if not QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            self.stop()  # The release went elsewhere, as when the pressed widget was hidden.
            return
        bar = self._area.verticalScrollBar()
        bar.setValue(bar.value() + self._beyond())
        if (place := self._place_at(self._pointer)) and place.text:
            place.text.scroll_towards(place.text.mapFrom(self._area.viewport(), self._pointer))
        self._extend()
