"""Sends what is typed to the message box, while the focus is on something that takes no text."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QPoint, QRectF, Qt
from PySide6.QtGui import QInputMethodEvent, QInputMethodQueryEvent, QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget
from shiboken6 import isValid

from inglenook.ui.widgets.editor import Editor


def is_typing(key: QKeyEvent) -> bool:
    """Whether a key writes a character. Windows reports AltGr as Ctrl with Alt."""
    held, keys = key.modifiers(), Qt.KeyboardModifier
    shortcut = held & keys.MetaModifier or (
        held & keys.ControlModifier and not held & keys.AltModifier
    )
    return bool(key.text()) and key.text().isprintable() and not shortcut


class TypingRedirect(QObject):
    """Passes on the keys that nothing in `area` has used, so Space still presses a button.

    Input methods and dead keys work only on a widget that says it takes text. So the editor also
    answers the input method for the focused widget, and gets what it composes.
    """

    def __init__(self, area: QWidget, editor: Callable[[], Editor]) -> None:
        super().__init__(area)
        self._area, self._editor = area, editor
        self._focused: QWidget | None = None
        area.installEventFilter(self)
        if isinstance(app := QApplication.instance(), QApplication):
            app.focusChanged.connect(self._follow_focus)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent):
            unused = watched is self._area and event.type() == QEvent.Type.KeyPress
            if not (unused and is_typing(event)):
                return False
            self._editor().setFocus()
            self._editor().insert_text(event.text())
        elif isinstance(event, QInputMethodQueryEvent) and self._focused:
            self._answer(event, self._focused)
        elif isinstance(event, QInputMethodEvent):
            QApplication.sendEvent(self._editor(), event)
            # Moving the focus any sooner would end the composition.
            if event.commitString() and not event.preeditString():
                self._editor().setFocus()
        else:
            return False
        event.accept()
        return True

    def _answer(self, query: QInputMethodQueryEvent, focused: QWidget) -> None:
        editor, caret = self._editor(), Qt.InputMethodQuery.ImCursorRectangle
        QApplication.sendEvent(editor, query)
        if query.queries() & caret:
            offset = focused.mapFromGlobal(editor.mapToGlobal(QPoint()))
            query.setValue(caret, QRectF(editor.cursorRect().translated(offset)))

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        if self._focused and isValid(self._focused):
            self._focused.removeEventFilter(self)
            if self._editor().composing and new is not self._editor():
                QApplication.sendEvent(self._editor(), QInputMethodEvent())
        self._focused = None
        takes_text = new and new.testAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled)
        if new and self._area.isAncestorOf(new) and not takes_text:
            self._focused = new
            new.installEventFilter(self)
            # The input method has asked the widget already, before this filter could answer.
            new.window().windowHandle().focusObjectChanged.emit(new)
