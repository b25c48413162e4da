"""One setting on the screen: its name, a plain line under that, and its control."""

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtWidgets import (
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.wrapping_row import WrappingRow

LEAST_BUTTON = 6
"""In heights of a line, so that the buttons of a column are equally wide."""


class SettingRow(QWidget):
    """`keywords` are other words that people search for it by.

    `control_width` is in heights of a line, so that it follows the text size.
    """

    def __init__(
        self, title: str, hint: str, control: QWidget, control_width: int, keywords: str = ""
    ) -> None:
        super().__init__()
        self.title, self.hint, self.control = title, hint, control
        self.search_text = f"{title} {hint} {keywords}"
        self._control_width = control_width
        control.setAccessibleName(control.accessibleName() or title)
        control.setAccessibleDescription(hint)
        self.problem = Label(kind="error", wrap=True)
        self.note = Label(kind="small", wrap=True)
        words = QVBoxLayout()
        words.setSpacing(0)
        words.addWidget(Label(title, wrap=True))
        if hint:
            words.addWidget(Label(hint, "small", wrap=True))
        words.addWidget(self.note)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(4)
        if isinstance(control, QPlainTextEdit):
            self.column.addLayout(words)
            self.column.addWidget(control)
        else:
            row = WrappingRow()
            row.setSpacing(16)
            row.addLayout(words, 1)
            row.addWidget(control)
            self.column.addLayout(row)
        self.column.addWidget(self.problem)
        self.note.hide()
        self.problem.hide()
        self._fit_text_size()

    def set_note(self, text: str) -> None:
        """Show a line under the title, such as where the value comes from."""
        self.note.setText(text)
        self.note.setVisible(bool(text))
        self.control.setAccessibleDescription(f"{self.hint} {text}".strip())

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._fit_text_size()

    def _fit_text_size(self) -> None:
        if isinstance(self.control, QLineEdit | QComboBox):
            self.control.setFixedWidth(self._control_width * self.fontMetrics().height())
        elif isinstance(self.control, QPushButton):
            width = LEAST_BUTTON * self.fontMetrics().height()
            self.control.setFixedWidth(max(width, self.control.sizeHint().width()))


def reveal_setting(page: QWidget, title: str) -> bool:
    """Focus the setting of this title and scroll to it. False if `page` shows no such setting."""
    for area in [page] if isinstance(page, QScrollArea) else page.findChildren(QScrollArea):
        for row in area.findChildren(SettingRow):
            if row.title == title and row.isVisibleTo(page):
                row.control.setFocus(Qt.FocusReason.TabFocusReason)
                _scroll_to(area, row)
                return True
    return False


def _scroll_to(area: QScrollArea, row: SettingRow) -> None:
    """A page that has just opened is still being laid out, so follow the row while it settles."""

    def scroll() -> None:
        if row.control.hasFocus():
            area.ensureWidgetVisible(row, 0, area.height() // 3)

    QTimer.singleShot(0, row, scroll)
    area.verticalScrollBar().rangeChanged.connect(scroll, Qt.ConnectionType.QueuedConnection)
