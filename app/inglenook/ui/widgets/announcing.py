"""Tells a screen reader about something that changed without the focus moving."""

import sys

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QApplication, QTextEdit, QWidget

from inglenook.ui.widgets.screen_reader import set_role

SETTLE_MS = 700


def announce(source: QWidget, words: str, replacing: str = "") -> None:
    """Of words with the same `replacing` that come together, only the last are spoken."""
    if not (words and QAccessible.isActive()):
        return
    if sys.platform != "linux":
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(source, words))
        return
    window = source.window()
    found = window.findChild(_OrcaSpeaker, options=Qt.FindChildOption.FindDirectChildrenOnly)
    (found or _OrcaSpeaker(window)).say(words, replacing or words)


class _OrcaSpeaker(QObject):
    """Speaks through other events, because Orca 43 ignores announcements."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._notification = QWidget(window)
        """An empty widget, whose name Orca speaks when it is shown."""
        set_role(self._notification, QAccessible.Role.Notification)
        self._notification.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._notification.setGeometry(0, 0, 1, 1)
        self._notification.hide()
        self._waiting: dict[str, str] = {}
        # The wait lets a change of focus be spoken first, and joins words that come together.
        self._soon = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._soon.timeout.connect(self._speak)

    def say(self, words: str, subject: str) -> None:
        self._waiting[subject] = words
        self._soon.start()

    def _speak(self) -> None:
        words, self._waiting = "\n".join(self._waiting.values()), {}
        box = QApplication.focusWidget()
        if isinstance(box, QTextEdit) and not (box.isReadOnly() or box.accessibleDescription()):
            # While Orca is behind with events, as just after a message is drawn, it drops
            # notifications. It still speaks a new description of the widget that has the focus.
            box.setAccessibleDescription(words)
            box.setAccessibleDescription("")
        else:
            self._notification.hide()
            self._notification.setAccessibleName(words)
            self._notification.show()
