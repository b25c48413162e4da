"""Makes Tab visit a scrolling page's controls in the order in which they are laid out."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QWidget


def tab_in_reading_order(inside: QWidget) -> None:
    """Qt tabs in the order of creation, which would put a new card last in the whole window."""
    area = inside.parentWidget()
    while area and not isinstance(area, QScrollArea):
        area = area.parentWidget()
    if isinstance(area, QScrollArea) and (sheet := area.widget()):
        for first, second in pairwise([area, *_tab_stops(sheet.layout())]):
            QWidget.setTabOrder(first, second)


def _tab_stops(layout: QLayout | None) -> Iterator[QWidget]:
    for number in range(layout.count() if layout else 0):
        item = layout.itemAt(number) if layout else None
        if item and (widget := item.widget()):
            if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
                yield widget
            yield from _tab_stops(widget.layout())
        elif item:
            yield from _tab_stops(item.layout())
