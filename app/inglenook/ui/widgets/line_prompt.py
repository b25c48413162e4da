"""A small pop-up that asks for one line, such as a chat's name."""

from collections.abc import Callable

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QLineEdit, QVBoxLayout, QWidget

from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.popup import Popup


class LinePrompt(Popup):
    def __init__(self, title: str, text: str, take: Callable[[str], str | None], parent: QWidget):
        """`take` may refuse the line by returning a reason, which shows under it."""
        super().__init__(parent)
        self.setObjectName("linePrompt")
        self._take = take
        self.field = QLineEdit(text)
        self.field.setAccessibleName(title)
        self.field.setMinimumWidth(16 * self.fontMetrics().height())
        self.field.selectAll()
        self.setFocusProxy(self.field)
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
        self.show_at(corner)

    def _accept(self) -> None:
        if self.field.text().strip():
            if reason := self._take(self.field.text()):
                self.problem.setText(reason)
                self.problem.show()
                self.open(self.pos())
            else:
                self.close()
