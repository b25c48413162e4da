"""A read-only box of fixed-width text, for a command or a program's error output."""

import math

from PySide6.QtCore import QSizeF, Qt
from PySide6.QtGui import QTextOption
from PySide6.QtWidgets import QTextEdit


class TextBox(QTextEdit):
    """As tall as its text. Past `most_lines`, if that is given, it scrolls and follows the end."""

    def __init__(self, name: str, most_lines: int | None = None) -> None:
        super().__init__(readOnly=True, tabChangesFocus=True)
        self.setObjectName("toolText")
        self.setAccessibleName(name)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self._most_lines, self._text = most_lines, ""
        if not most_lines:
            self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def show_text(self, text: str) -> None:
        if text != self._text:
            self._text, bar = text, self.verticalScrollBar()
            place, at_end = bar.value(), bar.value() == bar.maximum()
            self.setPlainText(text)
            self._fit(self.document().size())
            bar.setValue(bar.maximum() if at_end and self._most_lines else place)

    def _fit(self, size: QSizeF) -> None:
        tallest = (self._most_lines or math.inf) * self.fontMetrics().lineSpacing()
        bar = self.verticalScrollBar()
        at_end = bar.value() == bar.maximum()
        frame = self.contentsMargins().top() + self.contentsMargins().bottom()
        self.setFixedHeight(math.ceil(min(size.height(), tallest)) + frame)
        if at_end and self._most_lines:
            bar.setValue(bar.maximum())
