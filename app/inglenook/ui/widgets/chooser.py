"""A pop-up list that narrows as you type: the command palette and the model picker."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QVBoxLayout, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.columns import SCREEN_SHARE, for_text_size
from inglenook.ui.widgets.popup import Popup
from inglenook.ui.widgets.row_delegate import Role, RowDelegate
from inglenook.ui.widgets.screen_reader import report_current_row

MOST_ROWS = 10
MOVES = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class Choice(Struct, frozen=True):
    title: str
    take: Callable[[], object]
    detail: str = ""
    current: bool = False
    always: bool = False
    """Whether the choice stays in the list even if it does not match the typed filter."""


def top_centre(window: QWidget, width: int) -> QPoint:
    """The corner at which a chooser of this width opens centred, near the window's top."""
    return window.mapToGlobal(QPoint(max(0, window.width() - for_text_size(width)) // 2, 56))


class Chooser(Popup):
    def __init__(self, prompt: str, choices: Sequence[Choice], theme: Theme, parent: QWidget):
        super().__init__(parent)
        self.setObjectName("chooser")
        self.setAttribute(Qt.WidgetAttribute.WA_NoMouseReplay)
        self.setAccessibleName(prompt)
        self._choices = choices
        self.showing: list[Choice] = []
        self.field = QLineEdit(placeholderText=prompt)
        self.field.setAccessibleName(prompt)
        self.list = QListWidget()
        self.list.setAccessibleName(prompt)
        self.list.setItemDelegate(RowDelegate(theme, self.list))
        self.list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setMouseTracking(True)
        self.setFocusProxy(self.field)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 8, 8, 8)
        column.setSpacing(4)
        column.setSizeConstraint(QVBoxLayout.SizeConstraint.SetNoConstraint)
        column.addWidget(self.field)
        column.addWidget(self.list)
        self.field.textChanged.connect(self._narrow)
        self.field.textChanged.connect(lambda: report_current_row(self.list))
        self.list.clicked.connect(self._take)

    def open(self, corner: QPoint, width: int) -> None:
        """Open the pop-up below `corner`, a point on the screen."""
        self.resize(for_text_size(width), 0)
        self._narrow()
        self.show_at(corner)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in MOVES:
            self.list.keyPressEvent(event)
            report_current_row(self.list)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._take()
        else:
            super().keyPressEvent(event)

    def _narrow(self) -> None:
        words = self.field.text().casefold().split()
        self.showing = [
            choice
            for choice in self._choices
            if choice.always
            or all(word in f"{choice.title} {choice.detail}".casefold() for word in words)
        ]
        self.list.clear()
        for choice in self.showing:
            item = QListWidgetItem(choice.title, self.list)
            item.setData(Role.DETAIL, choice.detail)
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, choice.detail)
            item.setData(Role.DOT, choice.current)
        if not self.showing:
            nothing = QListWidgetItem(self.tr("Nothing matches"), self.list)
            nothing.setFlags(Qt.ItemFlag.NoItemFlags)
            announce(self, nothing.text())
        self.list.setCurrentRow(next((n for n, c in enumerate(self.showing) if c.current), 0))
        self.ensurePolished()
        row = self.list.sizeHintForRow(0)
        screen = self.screen().availableSize() * SCREEN_SHARE
        room = screen.height() // row - 2  # The field takes two at most.
        rows = min(self.list.count(), MOST_ROWS, room) * row
        self.list.setFixedHeight(rows + 2 * self.list.frameWidth())
        self.resize(self.width(), self.sizeHint().height())

    def _take(self) -> None:
        if self.showing:
            self.close()
            self.showing[max(0, self.list.currentRow())].take()
