"""Chips, which are small buttons for a file or a passage, and the rows that they wrap into."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.columns import for_text_size
from inglenook.ui.widgets.controls import Button, IconButton, set_tooltip

GAP = 6
MOST_CHIPS = 8
WIDEST_NAME = 200
LEAST_NAME = 72
PADDING = 44


class Chip(Button):
    """A small button. When space is short it elides `name`, and then ends `after` early."""

    def __init__(self, name: str, after: str = "", before: str = "") -> None:
        super().__init__("")
        self.setObjectName("chip")
        self._words = before, name, after
        self.setAccessibleName(before + name + after)
        set_tooltip(self, before + name + after)

    def fit(self, width: int) -> QSize:
        before, name, after = self._words
        self.ensurePolished()
        metrics = self.fontMetrics()
        room = width - PADDING - metrics.horizontalAdvance(before + after)
        room = min(max(room, for_text_size(LEAST_NAME)), for_text_size(WIDEST_NAME))
        text = before + metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, room) + after
        if metrics.horizontalAdvance(text) > width - PADDING + 1:
            text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, width - PADDING)
        self.setText(text.replace("&", "&&"))  # Or Qt would read each & as a keyboard shortcut.
        return self.sizeHint().boundedTo(QSize(width, 1000))


class RemovableChip(Chip):
    """A chip with a button at its end that removes it."""

    def __init__(self, name: str, after: str, theme: Theme) -> None:
        super().__init__(name, after)
        self.setProperty("removable", True)
        self.setProperty("name", name)
        self.remove = IconButton(theme, "x", self.tr("Remove {}").format(name), self)
        self.remove.setProperty("name", name)
        self.remove.setIconSize(QSize(14, 14))
        self.remove.setFixedSize(20, 20)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.remove.move(self.width() - 24, (self.height() - 20) // 2)


class ChipFlow(QWidget):
    """Chips that wrap into rows. If there are many, an "N more" chip stands for the rest."""

    grown = Signal()

    def __init__(self, parent: QWidget | None = None, right: bool = False) -> None:
        super().__init__(parent)
        self._right = right
        self._makers: Sequence[Callable[[], Chip]] = ()
        self._chips: list[Chip] = []
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)

    def show_chips(self, makers: Sequence[Callable[[], Chip]], most: int = MOST_CHIPS) -> None:
        for chip in self._chips:
            chip.hide()
            chip.deleteLater()
        shown = makers if len(makers) <= most + 1 else makers[:most]
        self._makers, self._chips = makers, [make() for make in shown]
        if rest := len(makers) - len(shown):
            self._chips.append(Chip(self.tr("{:,} more").format(rest)))
            self._chips[-1].clicked.connect(self._expand)
        for chip in self._chips:
            chip.setParent(self)
            chip.show()
        self.heightForWidth(self.width())
        self.updateGeometry()

    def heightForWidth(self, width: int) -> int:
        rows: list[list[tuple[Chip, int]]] = []
        x = height = 0
        for chip in self._chips:
            size = chip.fit(width)
            if not rows or x + size.width() > width:
                rows.append([])
                x = 0
            rows[-1].append((chip, size.width()))
            x, height = x + size.width() + GAP, max(height, size.height())
        if width == self.width():
            for number, row in enumerate(rows):
                x = width + GAP - sum(wide + GAP for _, wide in row) if self._right else 0
                for chip, wide in row:
                    chip.setGeometry(x, number * (height + GAP), wide, height)
                    x += wide + GAP
        else:
            for chip in self._chips:
                chip.fit(self.width())
        return max(0, len(rows) * (height + GAP) - GAP)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.heightForWidth(self.width())

    def _expand(self) -> None:
        self.show_chips(self._makers, len(self._chips) * 4)
        self.grown.emit()
