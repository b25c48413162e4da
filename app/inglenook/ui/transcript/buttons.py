"""The small controls under and inside a message."""

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QHBoxLayout, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import IconButton, Label


class CopyButton(IconButton):
    """Shows a tick for a moment after it has copied."""

    def __init__(self, theme: Theme, label: str, parent: QWidget) -> None:
        super().__init__(theme, "copy", label, parent)
        self._label = label
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)

    def copy(self, text: str) -> None:
        QGuiApplication.clipboard().setText(text)
        self.show_copied()

    def show_copied(self) -> None:
        self.change("check", self.tr("Copied"), "good")
        QTimer.singleShot(1500, self, self._reset)

    def _reset(self) -> None:
        self.change("copy", self._label)


class Stepper(QWidget):
    """Previous and next buttons around a position, such as ‹ 2 / 3 ›."""

    stepped = Signal(int)

    def __init__(self, theme: Theme, back: str, forward: str, parent: QWidget) -> None:
        super().__init__(parent)
        self._back = IconButton(theme, "caret-left", back, self)
        self._place = Label("", "small", self)
        self._forward = IconButton(theme, "caret-right", forward, self)
        for button in (self._back, self._forward):
            button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._back.clicked.connect(self._step_back)
        self._forward.clicked.connect(self._step_forward)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        for widget in (self._back, self._place, self._forward):
            row.addWidget(widget)

    def show_place(self, number: int, count: int, *, enabled: bool = True) -> None:
        self._place.setText(f"{number} / {count}")
        self._back.setEnabled(enabled and number > 1)
        self._forward.setEnabled(enabled and number < count)

    def _step_back(self) -> None:
        self.stepped.emit(-1)

    def _step_forward(self) -> None:
        self.stepped.emit(1)
