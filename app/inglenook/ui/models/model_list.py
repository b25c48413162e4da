"""A list of models whose rows are painted, not widgets, so that a long list stays fast."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from PySide6.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QKeyEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import (
    QListView,
    QScrollArea,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.row_delegate import LEFT, RIGHT, Index

INSET = 16
_ROOT = QModelIndex()


class ModelRow(Struct, frozen=True):
    key: str
    title: str
    tag: str = ""
    detail: str = ""
    verdict: str = ""
    colour: str = "dim"
    numbers: str = ""


class _Rows(QAbstractListModel):
    rows: Sequence[ModelRow] = ()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.AccessibleTextRole:
            pieces = row.title, row.tag, row.verdict, row.numbers, row.detail
            return ", ".join(piece for piece in pieces if piece)
        return row.title if role == Qt.ItemDataRole.DisplayRole else None


class _Painter(QStyledItemDelegate):
    def __init__(self, theme: Theme, rows: _Rows) -> None:
        super().__init__(rows)
        self._theme, self._rows = theme, rows

    def height(self) -> int:
        return sum(QFontMetrics(f).height() for f in (self._theme.font, self._theme.small)) + 24

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, self.height())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, row, flag = self._theme, self._rows.rows[index.row()], QStyle.StateFlag
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        ringed = (
            option.state & flag.State_HasFocus and option.state & flag.State_KeyboardFocusChange
        )
        painter.setPen(theme.colour("accent") if ringed else Qt.GlobalColor.transparent)
        if option.state & flag.State_MouseOver or ringed:
            painter.setBrush(theme.colour("soft"))
        painter.drawRoundedRect(option.rect.toRectF().adjusted(0.5, 0.5, -0.5, -0.5), 10, 10)
        box = option.rect.adjusted(INSET, 11, -36, -11)
        arrow = QRect(box.right() + 12, box.center().y() - 6, 14, 14)
        theme.icon("caret-right").paint(painter, arrow)
        upper, lower = QRect(box), QRect(box)
        upper.setHeight(QFontMetrics(theme.font).height())
        lower.setTop(upper.bottom() + 3)
        strong = QFont(theme.font)
        strong.setWeight(QFont.Weight.DemiBold)
        self._draw_text(painter, upper, row.verdict, theme.small, row.colour, RIGHT)
        tag = QFontMetrics(theme.font).horizontalAdvance(row.tag)
        self._draw_text(painter, upper, row.title, strong, "text", LEFT, spare=tag and tag + 10)
        self._draw_text(painter, upper, row.tag, theme.font, "dim", LEFT)
        self._draw_text(painter, lower, row.numbers, theme.small, "dim", RIGHT)
        self._draw_text(painter, lower, row.detail, theme.small, "dim", LEFT)
        painter.restore()

    def _draw_text(
        self,
        painter: QPainter,
        area: QRect,
        text: str,
        font: QFont,
        colour: str,
        side: Qt.AlignmentFlag,
        spare: int = 0,
    ) -> None:
        """Draw `text` at one side of `area`, and shrink `area` to the space that is left."""
        metrics = QFontMetrics(font)
        fitted = metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width() - spare)
        painter.setFont(font)
        painter.setPen(self._theme.colour(colour))
        painter.drawText(area, side, fitted)
        used = metrics.horizontalAdvance(fitted) + 8
        area.adjust(*((used, 0, 0, 0) if side == LEFT else (0, 0, -used, 0)))


class ModelList(QListView):
    """A list as tall as all its rows. The enclosing scroll area, `around`, does the scrolling."""

    opened = Signal(str)
    delete_pressed = Signal(str)

    def __init__(self, theme: Theme, around: QScrollArea, name: str) -> None:
        super().__init__()
        self._around = around
        self._rows = _Rows(self)
        self._painter = _Painter(theme, self._rows)
        self.setAccessibleName(name)
        self.setModel(self._rows)
        self.setItemDelegate(self._painter)
        self.setUniformItemSizes(True)
        self.setMouseTracking(True)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.clicked.connect(self._open)
        theme.changed.connect(self._fit)
        self._fit()

    @property
    def rows(self) -> Sequence[ModelRow]:
        return self._rows.rows

    def show_rows(self, rows: Sequence[ModelRow]) -> None:
        keys = [row.key for row in rows]
        if keys == [row.key for row in self.rows]:
            self._rows.rows = rows
            self.viewport().update()
            return
        current = self._current_key()
        self._rows.beginResetModel()
        self._rows.rows = rows
        self._rows.endResetModel()
        if current in keys:
            self.setCurrentIndex(self._rows.index(keys.index(current)))
        self._fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = self._current_key()
        if key and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.opened.emit(key)
        elif key and event.key() == Qt.Key.Key_Delete:
            self.delete_pressed.emit(key)
        else:
            super().keyPressEvent(event)
            if sheet := self._around.widget():
                middle = self.mapTo(sheet, self.visualRect(self.currentIndex()).center())
                self._around.ensureVisible(middle.x(), middle.y(), 0, self._painter.height())

    def inputMethodQuery(self, query: Qt.InputMethodQuery) -> Any:
        """Report the current row as the cursor's rectangle.

        When Tab focuses the list, the page scrolls to that rectangle. By default it would jump to
        the middle of the list.
        """
        if query == Qt.InputMethodQuery.ImCursorRectangle:
            return self.visualRect(self._rows.index(max(self.currentIndex().row(), 0)))
        return super().inputMethodQuery(query)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def _current_key(self) -> str:
        index = self.currentIndex()
        return self.rows[index.row()].key if index.isValid() else ""

    def _open(self, index: QModelIndex) -> None:
        self.opened.emit(self.rows[index.row()].key)

    def _fit(self) -> None:
        self.setFixedHeight(len(self.rows) * self._painter.height())
        self.setVisible(bool(self.rows) and self.parentWidget() is not None)
        self.doItemsLayout()
