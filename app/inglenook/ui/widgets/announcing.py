"""Tells a screen reader about something that changed without the focus moving."""

import sys

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QWidget

from inglenook.ui.widgets.screen_reader import set_role

SETTLE_MS = 700


def announce(source: QWidget, words: str) -> None:
    if not (words and QAccessible.isActive()):
        return
    if sys.platform != "linux":
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(source, words))
        return
    window = source.window()
    found = window.findChild(_Notification, options=Qt.FindChildOption.FindDirectChildrenOnly)
    (found or _Notification(window)).say(words)


class _Notification(QObject):
    """Shows an empty widget, whose name Orca then speaks.

    The Orca of Debian 12 and Ubuntu 22.04 ignores announcement events, but speaks notifications.
    """

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._widget = QWidget(window)
        set_role(self._widget, QAccessible.Role.Notification)
        self._widget.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._widget.setGeometry(0, 0, 1, 1)
        self._waiting: list[str] = []
        # Orca drops notifications while it is behind with events, as just after a message is drawn.
        # So wait, which also lets a change of focus come first, and joins words that come together.
        self._soon = QTimer(self, singleShot=True, interval=SETTLE_MS)
        self._soon.timeout.connect(self._speak)

    def say(self, words: str) -> None:
        if words not in self._waiting:
            self._waiting.append(words)
        self._soon.start()

    def _speak(self) -> None:
        self._widget.hide()
        self._widget.setAccessibleName("\n".join(self._waiting))
        self._waiting.clear()
        self._widget.show()
