"""A row of widgets that breaks into more lines when the window is narrow or the text is large."""

from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QFontMetrics
from PySide6.QtWidgets import QApplication, QHBoxLayout, QLayout, QLayoutItem

LEAST_STRETCHED = 9
"""The width, in heights of a line, below which a stretching item would rather have its own line."""
LINE_GAP = 4
_UNLIMITED = 2**19 - 1


class WrappingRow(QHBoxLayout):
    """While its items fit side by side, this is a plain `QHBoxLayout`."""

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        if boxes := self._wrapped(QRect(0, 0, width, 0)):
            return max(box.bottom() + 1 for _, box in boxes) + self.contentsMargins().bottom()
        height = super().heightForWidth(width)
        return height if height >= 0 else self.sizeHint().height()

    def minimumHeightForWidth(self, width: int) -> int:
        return self.heightForWidth(width)

    def minimumSize(self) -> QSize:
        widest = max((item.minimumSize().width() for item, _ in self._shown()), default=0)
        margins = self.contentsMargins()
        return QSize(widest + margins.left() + margins.right(), super().minimumSize().height())

    def maximumSize(self) -> QSize:
        return QSize(super().maximumSize().width(), _UNLIMITED)

    def setGeometry(self, rect: QRect) -> None:
        if not (boxes := self._wrapped(rect)):
            super().setGeometry(rect)
            return
        QLayout.setGeometry(self, rect)
        for item, box in boxes:
            item.setGeometry(box)

    def _shown(self) -> list[tuple[QLayoutItem, int]]:
        """Each visible item, with its stretch. Spacers count as empty."""
        items = ((self.itemAt(number), self.stretch(number)) for number in range(self.count()))
        return [(item, stretch) for item, stretch in items if item and not item.isEmpty()]

    def _wrapped(self, rect: QRect) -> list[tuple[QLayoutItem, QRect]]:
        """Where each item goes in `rect`. Empty if they all fit on one line."""
        area, gap = rect.marginsRemoved(self.contentsMargins()), max(self.spacing(), 0)
        least = LEAST_STRETCHED * QFontMetrics(QApplication.font()).height()
        lines: list[list[tuple[QLayoutItem, int, int]]] = []
        x = 0
        for item, stretch in self._shown():
            wanted = item.sizeHint().width()
            if stretch:
                wanted = max(min(wanted, least), item.minimumSize().width())
            if not lines or x + wanted > area.width():
                lines.append([])
                x = 0
            lines[-1].append((item, stretch, min(wanted, area.width())))
            x += wanted + gap
        boxes, y = [], area.top()
        for line in lines if len(lines) > 1 else ():
            spare = area.width() + gap - sum(wanted + gap for _, _, wanted in line)
            shares = sum(stretch for _, stretch, _ in line) or 1
            widths = [(item, wanted + spare * stretch // shares) for item, stretch, wanted in line]
            x, height = area.left(), max(_height(item, width) for item, width in widths)
            for item, width in widths:
                boxes.append((item, QRect(x, y, width, height)))
                x += width + gap
            y += height + LINE_GAP
        return boxes


def _height(item: QLayoutItem, width: int) -> int:
    return item.heightForWidth(width) if item.hasHeightForWidth() else item.sizeHint().height()
