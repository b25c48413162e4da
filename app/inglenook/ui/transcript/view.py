"""The transcript: a view of one branch of a chat. It changes nothing, and only asks."""

import time
from collections.abc import Callable, Sequence
from typing import Literal

from PySide6.QtCore import QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import (
    QAccessible,
    QAccessibleAnnouncementEvent,
    QFocusEvent,
    QKeyEvent,
    QTextCursor,
)
from PySide6.QtWidgets import QApplication, QWidget

from inglenook.chats.records import Activity, Message, SiblingPosition
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.column import Column
from inglenook.ui.transcript.matching import TextFinder, fold
from inglenook.ui.transcript.message import MessageView, Shown

Action = Literal[
    "previous",
    "next",
    "retry",
    "retry_with",
    "continue",
    "fork",
    "pin",
    "inspect",
    "raise_context",
    "choose_model",
    "use_cpu",
]
"""`pin` asks for the opposite of the message's `pinned`. The last three mend a problem."""


REDRAW_MILLISECONDS = 40
MOST_OF_A_CORE = 0.15
"""When redrawing takes longer than this share of the time, it is done less often."""


def _alone(message: str) -> SiblingPosition:
    return SiblingPosition(1, 1)


class Transcript(Column):
    """Tab enters one message and goes through its controls. Up and Down choose the message."""

    requested = Signal(str, str)
    """An `Action`, and the id of a message."""
    opened = Signal(object, QPoint)
    """A `Source` to show, and where on the screen."""
    edited = Signal(str, str)
    """The id of a message, and its new text. The editor stays until that message is replaced."""

    def __init__(self, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(theme, parent)
        self._messages: list[Message] = []
        self._place_of: Callable[[str], SiblingPosition] = _alone
        self._activity: Activity | None = None
        self._busy = False
        self._cut: tuple[str | None, int] = (None, 0)
        self._stepping = False
        self._search = TextFinder()
        self._stale = False
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(self._redraw_if_stale)
        self.setObjectName("transcript")
        self.setAccessibleName(self.tr("Messages"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        theme.changed.connect(self._restyle)
        app = QApplication.instance()
        assert isinstance(app, QApplication)
        app.focusChanged.connect(self._note_focus)

    def show_messages(
        self,
        messages: Sequence[Message],
        place: Callable[[str], SiblingPosition] = _alone,
        activity: Activity | None = None,
    ) -> None:
        """Show a branch. `place` gives a message's place among its siblings, from its id.

        The view stays where it is while the message at its top remains, else it goes to the end.
        """
        held = self._ids[self._anchor] if self._ids else None
        ids = [message.id for message in messages]
        anchor = ids.index(held) if held in ids else None
        if anchor is None and self._stepping and self._anchor < len(ids):
            anchor = self._anchor
        focused = self._focused() if self._stepping else None
        refocus = self._indexes[focused.shown.message.id] if focused else len(ids)
        self._stepping = False
        self._messages, self._place_of, self._activity = list(messages), place, activity
        self._set_ids(ids, anchor)
        if self._search.message not in self._indexes:
            self._search.forget_place()
        self._redraw()
        if refocus < len(ids) and self.hasFocus():
            self._focus_message(refocus)

    def update_message(self, message: Message, activity: Activity | None = None) -> None:
        """Call it for every token: redraws are merged. A message that is not showing is ignored."""
        if (index := self._indexes.get(message.id)) is None:
            return
        was, self._messages[index] = self._messages[index], message
        if message.state == "writing":
            self._activity = activity
            self._stale = True
            if not self._pause.isActive():
                self._pause.start(0)
            return
        self._redraw()
        if was.state == "writing":
            view = self._views.get(message.id)
            words = self.tr("Reply finished. {}").format(view.spoken() if view else "")
            QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(self, words))

    def set_busy(self, busy: bool) -> None:
        """While a reply is being written, whatever would start another is disabled."""
        if busy != self._busy:
            self._busy = busy
            self._redraw()

    def edit(self, message_id: str) -> None:
        """Open the editor in place of a message."""
        if (index := self._indexes.get(message_id)) is not None:
            self._bring_into_view(index)
            self._view(index).edit()

    def reveal(self, message_id: str, text: str = "") -> None:
        """Scroll to a message, and highlight `text` in it, or else the first of its words there."""
        if (index := self._indexes.get(message_id)) is None:
            return
        self.find("")
        message = self._messages[index]
        whole = fold(f"{message.text}\n{message.reasoning}")
        wanted = next((each for each in (text, *text.split()) if fold(each) in whole), "")
        self._bring_into_view(index, self._view(index).mark(wanted, 0, reasoning=bool(wanted)))

    def find(self, text: str, backwards: bool = False) -> tuple[int, int]:  # type: ignore[override]
        """Go to the next match, and return its number and the count: (0, 0) if there is none.

        Letter case and accents do not matter. An empty text clears the highlights.
        """
        start = self._within(0).start if self._ids else 0
        result = self._search.step(self._messages, text, start, backwards=backwards)
        for name, view in self._views.items():
            if name != self._search.message:
                view.mark(text, None)
        if self._search.message is not None:
            index = self._indexes[self._search.message]
            self._bring_into_view(index, self._view(index).mark(text, self._search.occurrence))
        return result

    def _shown(self, index: int) -> Shown:
        message = self._messages[index]
        return Shown(
            message,
            self._place_of(message.id),
            self._activity if message.state == "writing" else None,
            index == len(self._messages) - 1,
            self._busy,
            self._cut[1] if message.id == self._cut[0] else 0,
        )

    def _build(self, index: int) -> MessageView:
        view = MessageView(self._theme, self._shown(index), self.viewport())
        view.requested.connect(self._request)
        view.edited.connect(self.edited)
        view.opened.connect(self.opened)
        view.grown.connect(self._refit)
        view.toggled.connect(self._refit_in_place)
        if self._search.text:
            view.mark(self._search.text, None)
        return view

    def _redraw_if_stale(self) -> None:
        if self._stale:
            started = time.thread_time()
            self._redraw()
            cost = (time.thread_time() - started) * 1000
            self._pause.start(min(500, max(REDRAW_MILLISECONDS, round(cost / MOST_OF_A_CORE))))

    def _redraw(self) -> None:
        self._stale = False
        report = next((each.report for each in reversed(self._messages) if each.report), None)
        self._cut = (report.first_sent, report.messages_left_out) if report else (None, 0)
        for name, view in self._views.items():
            if (shown := self._shown(self._indexes[name])) != view.shown:
                view.show_message(shown)
                self._unfitted.add(name)
        self._arrange()

    def _restyle(self) -> None:
        for view in self._views.values():
            view.restyle()
        self._unfitted = set(self._views)
        self._arrange()

    def _refit(self) -> None:
        view = self.sender()
        if isinstance(view, MessageView) and view.shown.message.id in self._views:
            self._unfitted.add(view.shown.message.id)
            self._arrange()

    def _refit_in_place(self) -> None:
        """What the user unfolds opens downwards, even at the end."""
        view = self.sender()
        assert isinstance(view, MessageView)
        index = self._indexes[view.shown.message.id]
        self._hold(index)
        self._unfitted.add(view.shown.message.id)
        self._arrange(keep=view)
        if view.geometry().bottom() < 0 or view.isAncestorOf(self.window().focusWidget()):
            self._show_focus(index, view)

    def _request(self, action: str, message_id: str) -> None:
        if action in ("previous", "next"):
            self._stepping = True
            self._following = self._following and message_id == self._ids[-1]
        self.requested.emit(action, message_id)

    def _focused(self) -> MessageView | None:
        widget = self.window().focusWidget()
        return next((view for view in self._views.values() if view.isAncestorOf(widget)), None)

    def _note_focus(self) -> None:
        focused = self._focused()
        for view in self._views.values():
            view.set_focused(view is focused)
            if focused and view is not focused and focused.body.hasFocus():
                view.body.setTextCursor(QTextCursor(view.body.document()))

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

    def focusNextPrevChild(self, forwards: bool) -> bool:
        if view := self._focused():
            stops, widget = view.tab_stops(), self.window().focusWidget()
            at = (stops.index(widget) if widget in stops else 0) + (1 if forwards else -1)
            if 0 <= at < len(stops):
                view.setProperty("ring", True)
                stops[at].setFocus(Qt.FocusReason.TabFocusReason)
                if at:
                    self._show_focus(self._indexes[view.shown.message.id], view)
                return True
        # Messages are built in any order, so the window's own tab order must pass over them.
        onward = QWidget.nextInFocusChain if forwards else QWidget.previousInFocusChain
        stop: QWidget | None = self
        while stop and (stop := onward(stop)) and stop is not self:
            tabbable = stop.focusPolicy() & Qt.FocusPolicy.TabFocus and stop.isEnabled()
            if tabbable and stop.isVisible() and not self.isAncestorOf(stop):
                stop.setFocus(Qt.FocusReason.TabFocusReason)
                return True
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}.get(event.key())
        view = self._focused()
        if step and view and view.hasFocus():
            index = self._indexes[view.shown.message.id] + step
            if 0 <= index < len(self._ids):
                self._focus_message(index)
        elif event.key() == Qt.Key.Key_Home:
            self.verticalScrollBar().setValue(0)
        elif event.key() == Qt.Key.Key_End:
            self.scroll_to_end()
        else:
            super().keyPressEvent(event)
