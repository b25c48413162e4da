"""Corrects what Qt tells a screen reader about roles and the focus."""

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QAccessible, QAccessibleEvent
from PySide6.QtWidgets import (
    QAccessibleWidget,
    QApplication,
    QLineEdit,
    QListView,
    QWidget,
)
from shiboken6 import isValid

_interfaces: list[QAccessibleWidget] = []
"""Qt deletes each with its widget. Until then, Python must not."""


def set_role(widget: QWidget, role: QAccessible.Role) -> None:
    """The role lasts only until a signal is next connected to one of the widget's own methods.

    PySide then gives the widget a new meta-object, for which Qt makes a new interface.
    """
    if QAccessible.queryAccessibleInterface(widget).role() == role:
        return
    _interfaces[:] = [*filter(isValid, _interfaces), QAccessibleWidget(widget, role)]
    QAccessible.registerAccessibleInterface(_interfaces[-1])


def report_focus_soon(widget: QWidget) -> None:
    """Report the focus again after Qt has, and for a list its current row, which Qt leaves out.

    If a widget is handed the focus in a `focusInEvent`, Qt reports the giver last.
    """

    def report() -> None:
        if widget.hasFocus() and isinstance(widget, QListView):
            report_current_row(widget)
        elif widget.hasFocus():
            _report_focus(widget)

    if QAccessible.isActive():
        QTimer.singleShot(0, widget, report)


def report_current_row(rows: QListView) -> None:
    """Have the current row spoken, for a list that is worked from a field which keeps the focus."""
    if QAccessible.isActive() and rows.currentIndex().isValid():
        _report_focus(rows, rows.currentIndex().row())


def _report_focus(widget: QWidget, child: int = -1) -> None:
    event = QAccessibleEvent(widget, QAccessible.Event.Focus)
    event.setChild(child)
    QAccessible.updateAccessibility(event)


class FieldFocusReporter(QObject):
    """Reports a text field's focus before the field selects its text.

    Qt reports the moved caret first. Orca then takes the focus as known, and never names the field.
    """

    def __init__(self, app: QApplication) -> None:
        super().__init__(app)
        app.focusChanged.connect(self._watch_fields)

    def _watch_fields(self, _: QWidget | None, focus: QWidget | None) -> None:
        if focus and QAccessible.isActive():
            for field in focus.window().findChildren(QLineEdit):
                field.installEventFilter(self)
            if isinstance(focus, QListView):
                report_focus_soon(focus)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and isinstance(watched, QWidget):
            _report_focus(watched.focusProxy() or watched)
        return False
