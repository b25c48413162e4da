"""How a row is drawn in the window's lists: chats, search hits, commands and models."""

from enum import IntEnum

from PySide6.QtCore import QModelIndex, QObject, QPersistentModelIndex, QPointF, QRect, QSize, Qt
from PySide6.QtGui import QFont, QFontMetrics, QPainter, QTextLayout, QTextOption
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from inglenook.ui.style.theme import Theme

Index = QModelIndex | QPersistentModelIndex
INSET = 10
ICON_ROOM = 20
SNIPPET_LINES = 2
LEFT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignLeft
RIGHT = Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight


class Role(IntEnum):
    DETAIL = Qt.ItemDataRole.UserRole
    """Dim text at the row's end."""
    DOT = DETAIL + 1
    HEADING = DETAIL + 2
    SNIPPET = DETAIL + 3
    """Text under the title, as pieces that alternate between plain text and a search match."""
    MENU = DETAIL + 4
    """Whether the row shows a menu button under the pointer."""
    NESTED = DETAIL + 5
    """Whether the row belongs to one above it, and so is indented, with a small title."""
    BADGE = DETAIL + 6
    """A word in the accent colour, in place of the dot, for a row that needs the user."""
    ICON = DETAIL + 7
    """The name of a small icon before the title."""
    INDENT = DETAIL + 8
    """Whether the title lines up with those that follow an icon."""
    BUTTON = DETAIL + 9
    """The name of an icon at the end of a heading."""
    QUIET = DETAIL + 10
    TARGET = DETAIL + 11
    """Whether what is being dragged would land in this row."""


def utf16_length(text: str) -> int:
    """The length of a text in UTF-16 code units, in which Qt counts positions."""
    return len(text.encode("utf-16-le", "replace")) // 2


class RowDelegate(QStyledItemDelegate):
    def __init__(self, theme: Theme, parent: QObject) -> None:
        super().__init__(parent)
        self._theme = theme

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        title = self._title_height(index)
        if not (pieces := index.data(Role.SNIPPET)):
            return QSize(0, title)
        small = QFontMetrics(self._theme.small)
        room = option.widget.width() - (5 if index.data(Role.NESTED) else 4) * INSET
        short = small.horizontalAdvance("".join(pieces)) < room
        return QSize(0, title + (1 if short else SNIPPET_LINES) * small.lineSpacing())

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        box = option.rect.adjusted(INSET * (2 if index.data(Role.NESTED) else 1), 0, -INSET, 0)
        box.setHeight(self._title_height(index))
        if index.data(Role.HEADING):
            self._text(painter, box.adjusted(0, 10, 0, 0), index.data(), self._theme.small, "dim")
            if icon := index.data(Role.BUTTON):
                self._theme.icon(icon).paint(
                    painter, QRect(box.right() - 14, box.center().y() - 1, 14, 14)
                )
        else:
            self._background(painter, option, index)
            if icon := index.data(Role.ICON):
                self._theme.icon(icon).paint(
                    painter, QRect(box.left(), box.center().y() - 6, 14, 14)
                )
            if icon or index.data(Role.INDENT):
                box.adjust(ICON_ROOM, 0, 0, 0)
            text_box = QRect(box)
            if index.data(Role.MENU) and option.state & QStyle.StateFlag.State_MouseOver:
                button = QRect(box.right() - 16, box.center().y() - 8, 18, 18)
                self._theme.icon("dots-three-bold").paint(painter, button)
                text_box.setRight(button.left() - 6)
            self._title(painter, text_box, index)
            if pieces := index.data(Role.SNIPPET):
                self._snippet(painter, box.translated(0, box.height() - 6), pieces)
        painter.restore()

    def _title_height(self, index: Index) -> int:
        if index.data(Role.NESTED):
            return QFontMetrics(self._theme.small).height() + 10
        return QFontMetrics(self._theme.font).height() + 16

    def _background(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        state, flag = option.state, QStyle.StateFlag
        ringed = state & flag.State_HasFocus and state & flag.State_KeyboardFocusChange
        painter.setPen(
            self._theme.colour("accent")
            if ringed or index.data(Role.TARGET)
            else Qt.GlobalColor.transparent
        )
        if state & (flag.State_Selected | flag.State_MouseOver):
            painter.setBrush(
                self._theme.colour("selected" if state & flag.State_Selected else "soft")
            )
        painter.drawRoundedRect(option.rect.toRectF().adjusted(0.5, 1.5, -0.5, -1.5), 8, 8)

    def _title(self, painter: QPainter, box: QRect, index: Index) -> None:
        if word := index.data(Role.BADGE):
            metrics = QFontMetrics(self._theme.small)
            badge = QRect(0, 0, metrics.horizontalAdvance(word) + 14, metrics.height() + 2)
            badge.moveCenter(box.center())
            badge.moveRight(box.right() + 2)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._theme.colour("accent"))
            painter.drawRoundedRect(badge, badge.height() / 2, badge.height() / 2)
            centre = Qt.AlignmentFlag.AlignCenter
            self._text(painter, badge, word, self._theme.small, "on_accent", centre)
            box.setRight(badge.left() - 6)
        elif index.data(Role.DOT):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._theme.colour("accent"))
            painter.drawEllipse(QPointF(box.right() - 3, box.toRectF().center().y()), 3.5, 3.5)
            box.adjust(0, 0, -16, 0)
        if detail := index.data(Role.DETAIL):
            width = QFontMetrics(self._theme.small).horizontalAdvance(detail) + 2
            text_box = box.adjusted(box.width() - min(width, box.width() // 2), 0, 0, 0)
            self._text(painter, text_box, detail, self._theme.small, "dim", RIGHT)
            box.setRight(text_box.left() - 12)
        if index.data(Role.NESTED):
            colour = "text" if index.data(Role.SNIPPET) else "accent"
            self._text(painter, box, index.data(), self._theme.small, colour)
            return
        usable = index.flags() & Qt.ItemFlag.ItemIsEnabled and not index.data(Role.QUIET)
        self._text(painter, box, index.data(), self._theme.font, "text" if usable else "dim")

    def _text(
        self,
        painter: QPainter,
        box: QRect,
        text: str,
        font: QFont,
        colour: str,
        side: Qt.AlignmentFlag = LEFT,
    ) -> None:
        painter.setFont(font)
        painter.setPen(self._theme.colour(colour))
        line = " ".join(text[:400].split())
        fitted = QFontMetrics(font).elidedText(line, Qt.TextElideMode.ElideRight, box.width())
        painter.drawText(box, side, fitted)

    def _snippet(self, painter: QPainter, box: QRect, pieces: list[str]) -> None:
        layout = QTextLayout("".join(pieces), self._theme.small)
        wrapping = QTextOption()
        wrapping.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        layout.setTextOption(wrapping)
        marks, start = [], 0
        for number, piece in enumerate(pieces):
            mark = QTextLayout.FormatRange()
            mark.start, mark.length = start, utf16_length(piece)
            mark.format.setBackground(self._theme.colour("found"))
            mark.format.setForeground(self._theme.colour("text"))
            start += mark.length
            if number % 2:
                marks.append(mark)
        layout.setFormats(marks)
        layout.beginLayout()
        for number in range(SNIPPET_LINES):
            if (line := layout.createLine()).isValid():
                line.setLineWidth(box.width())
                line.setPosition(QPointF(0, number * QFontMetrics(layout.font()).lineSpacing()))
        layout.endLayout()
        painter.setPen(self._theme.colour("dim"))
        layout.draw(painter, box.topLeft())
