"""Moves the keyboard focus into, through and out of the list of messages."""

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import (
    QFocusEvent,
)
from PySide6.QtWidgets import QApplication, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.searchable_list import SearchableMessageList
from inglenook.ui.widgets.screen_reader import report_focus_soon


class FocusableMessageList(SearchableMessageList):
    def __init__(self, theme: Theme, parent: QWidget | None) -> None:
        super().__init__(theme, parent)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._note_focus)

    def _focused(self) -> MessageView | None:
        widget = self.window().focusWidget()
        return next((view for view in self._views.values() if view.isAncestorOf(widget)), None)

    def _note_focus(self) -> None:
        focused = self._focused()
        for view in self._views.values():
            view.set_focused(view is focused)

    def _focus_message(self, index: int) -> None:
        self._bring_into_view(index)
        self._view(index).setProperty("ring", True)
        self._view(index).setFocus()

    def _show_focus(self, index: int, view: MessageView) -> None:
        widget = self.window().focusWidget()
        if widget is view or not view.isAncestorOf(widget) or widget.height() > self.height():
            self._bring_into_view(index)
        else:
            self._bring_into_view(index, QRect(widget.mapTo(view, QPoint()), widget.size()))

    def focusInEvent(self, event: QFocusEvent) -> None:
        tabbed = (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
        if event.reason() in tabbed and self._ids:
            view = self._view(self._within(0)[-1])
            view.setProperty("ring", True)
            view.setFocus()
            report_focus_soon(view)

    def focusNextPrevChild(self, forwards: bool) -> bool:
        if view := self._focused():
            stops, widget = view.tab_stops(), self.window().focusWidget()
            at = (stops.index(widget) if widget in stops else 0) + (1 if forwards else -1)
            if 0 <= at < len(stops):
                view.setProperty("ring", True)
                if isinstance(stops[at], MessageText):
                    self._selector.clear()  # Tab is about to select that text's links.
                stops[at].setFocus(Qt.FocusReason.TabFocusReason)
                if at:
                    self._show_focus(self._indexes[view.display.message.id], view)
                return True
        # Qt's tab order follows creation, and messages are created as they scroll into view. So
        # skip them all, and focus the next widget outside the transcript.
        onward = QWidget.nextInFocusChain if forwards else QWidget.previousInFocusChain
        stop: QWidget | None = self
        while stop and (stop := onward(stop)) and stop is not self:
            tabbable = stop.focusPolicy() & Qt.FocusPolicy.TabFocus and stop.isEnabled()
            if tabbable and stop.isVisible() and not self.isAncestorOf(stop):
                stop.setFocus(Qt.FocusReason.TabFocusReason)
                return True
        return False
