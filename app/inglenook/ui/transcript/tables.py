"""A reply's table in a document: its column widths, and the small Qt tables that it is made of.

Qt lays a whole table out again at each change. So a long one is a stack of small ones, whose
columns line up because their widths are chosen here.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRectF
from PySide6.QtGui import QTextCursor, QTextLength, QTextTable, QTextTableCell, QTextTableFormat

CELLS_PER_PART = 40
EXACT_ROWS = 12
"""Widths follow this many rows closely. Later rows change them seldom, and in large steps."""
UNWRAPPED_EMS = 8
"""A column is never made so narrow that a text of up to this width would wrap."""
SCROLLING_EMS = 16
"""The same, in a table that has to scroll anyway."""
WIDEST_EMS = 40


class Need(NamedTuple):
    """The width of a cell's longest word, and that of its longest line."""

    word: float
    line: float


def column_widths(needs: Sequence[Need], room: float, em: int) -> list[int]:
    """Share `room` out by the length of the columns' lines, but exceed it to keep words whole."""
    lines = [min(need.line, WIDEST_EMS * em) for need in needs]
    least = _least_widths(needs, UNWRAPPED_EMS * em, em)
    if sum(least) > room:
        return _least_widths(needs, max(UNWRAPPED_EMS * em, min(SCROLLING_EMS * em, room / 2)), em)
    widths, unshared = least.copy(), sum(lines)
    for column in sorted(range(len(needs)), key=lambda each: lines[each] / least[each]):
        widths[column] = max(least[column], int(room * lines[column] / unshared))
        room, unshared = room - widths[column], unshared - lines[column]
    return widths


def _least_widths(needs: Sequence[Need], unwrapped: float, em: int) -> list[int]:
    widths = (max(need.word, min(need.line, unwrapped)) for need in needs)
    return [math.ceil(min(width, WIDEST_EMS * em)) for width in widths]


class Table:
    def __init__(self, first: int, columns: int, style: QTextTableFormat, em: int) -> None:
        self.first = first
        """The index of its head among the document's rows."""
        self.parts: list[QTextTable] = []
        self.widths = [em] * columns
        self.overflow = 0
        """How much wider it is than the text."""
        self.scrolled = 0
        self.stale: set[int] = set()
        """The indexes of the parts that do not have `widths` yet."""
        self._style, self._em = style, em
        self._rows_per_part = max(1, CELLS_PER_PART // columns)
        self._needs: list[Sequence[Need]] = []
        self._totals: list[Sequence[Need]] = []
        """For each row, what the columns need for it and all the rows above."""

    @property
    def stop(self) -> int:
        """The index of the document's first row below it."""
        return self.first + len(self._needs)

    def row_box(self, index: int) -> QRectF:
        """Measured by its cells, since Qt misplaces the rectangle of a table's frame."""
        box, layout = QRectF(), self.parts[0].document().documentLayout()
        for column in range(len(self.widths)):
            cell = self.cell(index, column)
            padding = cell.format().toTableCellFormat().topPadding()
            text = layout.blockBoundingRect(cell.firstCursorPosition().block())
            box |= text.adjusted(0, -padding, 1, padding + 1)
        return box

    def box(self) -> QRectF:
        return self.row_box(self.first) | self.row_box(self.stop - 1)

    def cell(self, index: int, column: int) -> QTextTableCell:
        part, row = divmod(index - self.first, self._rows_per_part)
        return self.parts[part].cellAt(row, column)

    def append_row(self, end: QTextCursor) -> None:
        if len(self._needs) % self._rows_per_part:
            self.parts[-1].appendRows(1)
        else:
            self.parts.append(end.insertTable(1, len(self.widths), self._format(len(self.parts))))
        self._needs.append(())

    def cut(self, index: int) -> int:
        """Forget the rows from `index` on. The caller deletes all after the returned position."""
        number = index - self.first
        part, row = divmod(number, self._rows_per_part)
        last = self.parts[part]
        del self._needs[number:], self._totals[number:], self.parts[part + bool(row) :]
        self.stale = {each for each in self.stale if each < len(self.parts)}
        if not row:
            # The first part has a block of its own before it. The others share theirs.
            return max(0, last.firstPosition() - (1 if part else 2))
        last.removeRows(row, last.rows() - row)
        return last.lastPosition() + 1

    def note_needs(self, index: int, needs: Sequence[Need]) -> None:
        self._needs[index - self.first] = needs
        del self._totals[index - self.first :]

    def choose_widths(self, page_width: int) -> None:
        for number in range(len(self._totals), len(self._needs)):
            above = self._totals[-1] if number else self._needs[0]
            pairs = zip(above, self._needs[number], strict=True)
            slack = 1 if number < EXACT_ROWS else 1.25
            self._totals.append([self._widened(total, need, slack) for total, need in pairs])
        room = page_width - round(self._style.leftMargin())
        widths = column_widths(self._totals[-1], room, self._em)
        self.overflow = max(0, sum(widths) - room)
        self.scrolled = min(self.scrolled, self.overflow)
        if widths != self.widths:
            self.widths, self.stale = widths, set(range(len(self.parts)))

    def apply_widths(self, most: int) -> int:
        """Update up to `most` parts, the last first, and return how many that was."""
        chosen = sorted(self.stale, reverse=True)[:most]
        for part in chosen:
            self.stale.remove(part)
            self.parts[part].setFormat(self._format(part))
        return len(chosen)

    def _widened(self, total: Need, need: Need, slack: float) -> Need:
        """What must not wrap gets `slack` to spare. A long line counts only if much longer."""
        word = need.word * slack if need.word > total.word else total.word
        if total.line < need.line <= UNWRAPPED_EMS * self._em:
            return Need(word, need.line * slack)
        return Need(word, need.line if need.line > total.line * slack**2 else total.line)

    def _format(self, part: int) -> QTextTableFormat:
        style = QTextTableFormat(self._style)
        style.setWidth(sum(self.widths) + style.leftMargin())
        fixed = QTextLength.Type.FixedLength
        style.setColumnWidthConstraints([QTextLength(fixed, width) for width in self.widths])
        if part:
            style.setTopMargin(0)
        return style
