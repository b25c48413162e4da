"""The top-level window. It takes typing at once, while the rest of the app is still loading."""

import asyncio
from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import QByteArray, QEvent, QObject, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHBoxLayout,
    QStackedLayout,
    QVBoxLayout,
    QWidget,
)

from inglenook.atomic_write import write_atomically
from inglenook.settings import Settings
from inglenook.ui.panes.message_box import MessageBox
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.columns import SCREEN_SHARE, centred, sidebar_fits, sidebar_width
from inglenook.ui.window.actions import Actions, command_for

FIRST_PAINT_SECONDS = 0.25
FIRST_SIZE, SMALLEST = QSize(1120, 760), QSize(640, 440)


class WindowFrame(QWidget):
    close_requested = Signal()

    def __init__(self, theme: Theme, settings: Settings, folder: Path) -> None:
        super().__init__()
        self._geometry_file = folder / "window.geometry"
        self._painted = asyncio.Event()
        self._submitted = False
        self._held: list[QKeyEvent] = []
        """Keys to replay once the app has loaded: the first shortcut, and every key after it."""
        self.setWindowTitle("Inglenook")
        room = self.screen().availableSize() * SCREEN_SHARE
        self.setMinimumSize(SMALLEST.boundedTo(room))
        self.resize(FIRST_SIZE.boundedTo(room))
        with suppress(OSError):  # Qt shrinks and moves a remembered window to fit the screen.
            self.restoreGeometry(QByteArray(self._geometry_file.read_bytes()))
        self.box = MessageBox(theme)
        self.box.editor.enter_sends = settings.send_key == "enter"
        self.box.send_requested.connect(self._note_send)
        self.box.editor.installEventFilter(self)
        self._stack = QStackedLayout(self)
        self._outline = self._make_outline(theme)
        self._stack.addWidget(self._outline)

    async def appear(self) -> None:
        self.show()
        self.box.setFocus()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._painted.wait(), FIRST_PAINT_SECONDS)

    def fill(self, content: QWidget, box: MessageBox, actions: Actions) -> None:
        """Replace the placeholder with `content`, and move what has been typed into `box`."""
        self._stack.addWidget(content)
        self._stack.setCurrentWidget(content)
        self._outline.deleteLater()
        box.setFocus()
        if text := self.box.editor.text():
            box.editor.insert_text(text)
            if self._submitted:
                box.send_requested.emit()
        for key in self._held:
            if command := command_for(key):
                actions[command].trigger()
            else:
                target = QApplication.activePopupWidget() or self
                QApplication.sendEvent(target.focusWidget() or target, key)

    def bring_forward(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.raise_()
        self.activateWindow()

    async def leave(self) -> None:
        geometry = bytes(self.saveGeometry().data())
        self.hide()
        self.deleteLater()
        with suppress(OSError):
            await asyncio.to_thread(write_atomically, self._geometry_file, geometry)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent) or event.type() != QEvent.Type.KeyPress:
            return False
        if self._held or command_for(event):
            self._held.append(QKeyEvent(event.type(), event.key(), event.modifiers(), event.text()))
        return bool(self._held)

    def paintEvent(self, event: QPaintEvent) -> None:
        self._painted.set()

    def closeEvent(self, event: QCloseEvent) -> None:
        # Accepting would let Qt end the event loop before the replies are stopped and stored.
        event.ignore()
        self.close_requested.emit()

    def _note_send(self) -> None:
        self._submitted = bool(self.box.editor.text())

    def _make_outline(self, theme: Theme) -> QWidget:
        outline = QWidget()
        row = QHBoxLayout(outline)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        if sidebar_fits(theme, self.width()):
            sidebar = QFrame()
            sidebar.setObjectName("sidebar")
            sidebar.setFixedWidth(sidebar_width(theme))
            row.addWidget(sidebar)
        column = QVBoxLayout()
        column.setContentsMargins(0, 0, 0, 16)
        column.addStretch()
        column.addLayout(centred(self.box, 16))
        row.addLayout(column)
        return outline
