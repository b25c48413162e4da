"""Arranges the panes: side by side if there is room, and otherwise in two rows."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSplitter, QWidget

NARROWEST = 320


class PaneGrid(QSplitter):
    dragged = Signal()

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self.widths: tuple[int, ...] = ()
        """The widths that the user last dragged the top row to."""
        self._panes: Sequence[QWidget] = ()
        self._rows = [QSplitter(self, childrenCollapsible=False) for _ in range(2)]
        self._arranged: tuple[int, ...] = ()
        self._rows[0].splitterMoved.connect(self._note_widths)

    @property
    def row_count(self) -> int:
        return sum(not row.isHidden() for row in self._rows)

    def show_panes(self, panes: Sequence[QWidget]) -> None:
        self._panes = tuple(panes)
        self._arrange()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    def _arrange(self) -> None:
        count = len(panes := self._panes)
        across = count if self.width() >= count * NARROWEST else (count + 1) // 2
        if (across, *map(id, panes)) == self._arranged:
            return
        self._arranged = (across, *map(id, panes))
        focused = self.window().focusWidget()
        for row, in_row in zip(self._rows, (panes[:across], panes[across:]), strict=True):
            for pane in in_row:
                row.addWidget(pane)
            row.setVisible(bool(in_row))
        for row in (self, *self._rows):
            row.setSizes([10_000] * row.count())
        if len(self.widths) == across == count:
            self._rows[0].setSizes(self.widths)
        if focused:
            focused.setFocus()  # Moving a pane to another row clears its focus.

    def _note_widths(self) -> None:
        self.widths = tuple(self._rows[0].sizes())
        self.dragged.emit()
