"""Finds the widgets of a window that are cut off, or that lie over each other."""

from itertools import combinations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractScrollArea,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QTabBar,
    QWidget,
)

from inglenook.ui.transcript.message import MessageView
from inglenook.ui.widgets.controls import ElidedLabel
from inglenook.ui.widgets.notice import Notice

SLACK = 2
"""Pixels that may be lost to rounding, or to a focus ring's margin."""


def faults(window):
    """One line for each fault. Text that ends in an ellipsis by design is not one."""
    found, parents = [], [window]
    for parent in parents:
        children = [*filter(_is_laid_out, parent.children())]
        parents += children
        for child in children:
            if fault := _sticks_out(child, parent) or _text_cut(child):
                found.append(f"{_name(child)} {fault}")
        if parent.layout():  # Widgets that are placed by hand may float over others on purpose.
            for one, other in combinations([c for c in children if not isinstance(c, Notice)], 2):
                shared = one.geometry() & other.geometry()
                if min(shared.width(), shared.height()) > SLACK:
                    found.append(f"{_name(one)} overlaps {_name(other)}")
    return found


def _is_laid_out(child):
    if not isinstance(child, QWidget) or child.isWindow() or not child.isVisible():
        return False
    # The transcript lays a message out only when it comes near the screen.
    return not (isinstance(child, MessageView) and child.visibleRegion().isEmpty())


def _sticks_out(child, parent):
    area, box = parent.parentWidget(), child.geometry()
    scrolls = isinstance(area, QAbstractScrollArea) and area.viewport() is parent
    sideways = scrolls and area.horizontalScrollBar().isVisible()
    if not sideways and (box.left() < -SLACK or box.right() >= parent.width() + SLACK):
        return f"sticks out at the side, to {box.right()} of {parent.width()}"
    if not scrolls and (box.top() < -SLACK or box.bottom() >= parent.height() + SLACK):
        return f"sticks out below, to {box.bottom()} of {parent.height()}"
    return ""


def _text_cut(widget):
    metrics, width = widget.fontMetrics(), widget.width() + SLACK
    if isinstance(widget, QLabel) and not widget.text():
        return ""
    if isinstance(widget, QLabel) and widget.wordWrap():
        flags = Qt.TextFlag.TextWordWrap.value
        needed = metrics.boundingRect(widget.contentsRect(), flags, widget.text()).size()
        needed = needed.grownBy(widget.contentsMargins())
    elif isinstance(widget, ElidedLabel | QLineEdit | QComboBox):
        needed = widget.sizeHint()
        needed.setWidth(min(needed.width(), 2 * metrics.height()))
    elif isinstance(widget, QLabel | QAbstractButton) and widget.text():
        needed = widget.sizeHint()
    elif isinstance(widget, QTabBar):
        needed = widget.minimumSizeHint()
    elif isinstance(widget, QAbstractScrollArea) and not isinstance(widget, QHeaderView):
        lines = 4 if widget.parentWidget().isWindow() else 1
        return "has too few lines" if widget.height() < lines * metrics.height() else ""
    else:
        return ""
    if width < needed.width() or widget.height() + SLACK < needed.height():
        return f"is {widget.size().toTuple()} and needs {needed.toTuple()}"
    return ""


def _name(widget):
    words = widget.text() if isinstance(widget, QLabel | QAbstractButton) else ""
    words = words or widget.accessibleName() or widget.objectName()
    return f"{type(widget).__name__} {words[:40]!r} in {type(widget.parentWidget()).__name__}"
