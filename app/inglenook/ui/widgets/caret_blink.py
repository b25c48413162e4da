"""Stops the text cursor blinking when the user pauses, as each blink would wake an idle app."""

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QGuiApplication

BLINKS_FOR_MS = 3000


class CaretBlinkStopper(QObject):
    def __init__(self, app: QGuiApplication) -> None:
        super().__init__(app)
        self._hints = app.styleHints()
        self._usual = self._hints.cursorFlashTime()
        self._pause = QTimer(self, singleShot=True, interval=BLINKS_FOR_MS)
        self._pause.timeout.connect(self._rest)
        app.focusObjectChanged.connect(self._wake)
        app.inputMethod().cursorRectangleChanged.connect(self._wake)

    def _wake(self) -> None:
        self._hints.setCursorFlashTime(self._usual)
        self._pause.start()

    def _rest(self) -> None:
        self._hints.setCursorFlashTime(0)
