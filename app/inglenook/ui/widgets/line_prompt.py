"""A small pop-up that asks for one line, such as a chat's name."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QLineEdit, QVBoxLayout, QWidget

from inglenook.ui.widgets.columns import SCREEN_SHARE
from inglenook.ui.widgets.controls import Label

EDGE = 4


class LinePrompt(QFrame):
    def __init__(self, title: str, text: str, take: Callable[[str], str | None], parent: QWidget):
        """`take` may refuse the line by returning a reason, which shows under it."""
        super().__init__(parent, Qt.WindowType.Popup)
        self.setObjectName("linePrompt")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._take = take
        self.field = QLineEdit(text)
        self.field.setAccessibleName(title)
        self.field.setMinimumWidth(16 * self.fontMetrics().height())
        self.field.selectAll()
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 8, 12, 12)
        column.addWidget(Label(title, "small"))
        column.addWidget(self.field)
        self.problem = Label(kind="error", wrap=True)
        column.addWidget(self.problem)
        self.problem.hide()
        self.field.returnPressed.connect(self._accept)

    def open(self, corner: QPoint) -> None:
        self.adjustSize()
        show_on_screen(self, corner)
        self.field.setFocus()

    def _accept(self) -> None:
        if self.field.text().strip():
            if reason := self._take(self.field.text()):
                self.problem.setText(reason)
                self.problem.show()
                self.open(self.pos())
            else:
                self.close()


def show_on_screen(popup: QWidget, corner: QPoint) -> None:
    """Show a pop-up at `corner`, or as near to it and as large as that point's screen allows."""
    screen = (QGuiApplication.screenAt(corner) or popup.screen()).availableGeometry()
    popup.setMinimumSize(1, 1)  # Otherwise its layout would make it larger again.
    popup.resize(popup.size().boundedTo(screen.size() * SCREEN_SHARE))
    popup.move(
        max(screen.left(), min(corner.x(), screen.right() - EDGE - popup.width())),
        max(screen.top(), min(corner.y(), screen.bottom() - EDGE - popup.height())),
    )
    popup.show()
