"""The transcript: shows one branch of a chat, and signals what the user asks to change."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QWidget

from inglenook.chats.records import Activity, Message, ReplyReport, SiblingPosition, last_report
from inglenook.ui.calls.approval_card import ApprovalCard
from inglenook.ui.images.display import ImageDisplay
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.actions import MessageAction
from inglenook.ui.transcript.focusable_list import FocusableMessageList
from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.parts import MessageDisplay
from inglenook.ui.transcript.speech import reply_ended
from inglenook.ui.widgets.announcing import announce

Action = Literal[
    "previous",
    "next",
    "retry",
    "retry_with",
    "continue",
    "fork",
    "pin",
    "inspect",
    "write",
    "delete",
    "delete_branch",
    "undo_delete",
    "summary",
    "skip_summary",
    "tools",
    "raise_context",
    "choose_model",
    "use_cpu",
]
"""`pin` toggles the message's `pinned`, and `write` moves the focus to the message box. The last
three are remedies for a `Problem`."""


REDRAW_MILLISECONDS = 40
REDRAW_CPU_SHARE = 0.15
"""The share of one core that redrawing a streaming reply may use. Slow redraws are spaced out."""


def _no_siblings(message: str) -> SiblingPosition:
    return SiblingPosition(1, 1)


class Transcript(FocusableMessageList):
    """Tab moves through the controls of one message. Up and Down move between messages."""

    requested = Signal(str, str)
    """Emitted with an `Action` and the id of the message that it applies to."""
    opened = Signal(object, QPoint)
    """Emitted with a `SourcePassage` to show, and the screen position for its pop-up."""
    decided = Signal(str, str)
    """Emitted with the id of a tool call, and the user's `Decision` on it."""
    edited = Signal(str, str, object)
    """Emitted with a message's id, its new text and the files taken off it, to confirm an edit."""
    editing = Signal(str, object)
    """Emitted with a message's id and its editor's text as that changes, or None as it closes."""

    def __init__(self, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(theme, parent)
        self.kept_edits: Mapping[str, str] = {}
        """By message id, the text of editors that are to be open when their messages show."""
        self.images: ImageDisplay | None = None
        """What reads the messages' images. Without it, none is shown."""
        self._place_of: Callable[[str], SiblingPosition] = _no_siblings
        self._activity: Activity | None = None
        self._busy = False
        self._enter_sends = True
        self._report: ReplyReport | None = None
        self._switching_branch = False
        self._stale = False
        self._pause = QTimer(self, singleShot=True)
        self._pause.timeout.connect(self._redraw_if_stale)
        self.setObjectName("transcript")
        self.setAccessibleName(self.tr("Messages"))
        theme.changed.connect(self._restyle)

    def show_messages(
        self,
        messages: Sequence[Message],
        place: Callable[[str], SiblingPosition] = _no_siblings,
        activity: Activity | None = None,
    ) -> None:
        """Show a branch. `place` gives a message's position among its siblings, from its id.

        The scroll position is kept if the topmost visible message is still in the branch. Otherwise
        the view scrolls to the end.
        """
        held = self._ids[self._anchor] if self._ids else None
        ids = [message.id for message in messages]
        anchor = ids.index(held) if held in ids else None
        if anchor is None and self._switching_branch and self._anchor < len(ids):
            anchor = self._anchor
        focused = self._focused() if self._switching_branch else None
        refocus = self._indexes[focused.display.message.id] if focused and ids else None
        self._switching_branch = False
        self._messages, self._place_of, self._activity = list(messages), place, activity
        self._set_ids(ids, anchor)
        self._redraw()
        if refocus is not None and self.hasFocus():
            self._focus_message(min(refocus, len(ids) - 1))

    def update_message(self, message: Message, activity: Activity | None = None) -> None:
        """Show a newer version of a message, or do nothing if it is not in the branch.

        This is cheap enough to call for every token, because redraws are merged.
        """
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
        if was.state == "writing" and QAccessible.isActive():
            several = len(self.window().findChildren(Transcript)) > 1
            announce(self, f"{message.model}. " * several + reply_ended(message))

    def set_busy(self, busy: bool) -> None:
        """Disable the buttons that start a reply while `busy`, when one is being written."""
        if busy != self._busy:
            self._busy = busy
            if busy:
                announce(self, self.tr("Replying…"))
            self._redraw()

    def set_enter_sends(self, enter_sends: bool) -> None:
        """Whether Enter confirms an edit, or only Ctrl+Enter does."""
        if enter_sends != self._enter_sends:
            self._enter_sends = enter_sends
            self._redraw()

    def edit(self, message_id: str) -> None:
        """Open the editor in place of a message."""
        if (index := self._indexes.get(message_id)) is not None:
            self._bring_into_view(index)
            self._view(index).edit()

    @property
    def focused_message(self) -> MessageDisplay | None:
        return view.display if (view := self._focused()) else None

    def newest(self, count: int) -> list[MessageDisplay]:
        """The last `count` messages, newest first."""
        return [self._display(index) for index in range(len(self._ids))[::-1][:count]]

    def act(self, message_id: str, action: MessageAction) -> None:
        """Do one of a message's actions, with the message in view."""
        index = self._indexes.get(message_id)
        if index is not None and action.is_usable(self._display(index)):
            if index not in self._within(0):
                self._bring_into_view(index)
            self._view(index).act(action)

    def show_restored(self, message_id: str) -> None:
        """Bring a message that was put back into view, with the focus if a message has that."""
        if (index := self._indexes.get(message_id)) is None:
            return
        if self.isAncestorOf(self.window().focusWidget()):
            self._focus_message(index)
        else:
            self._bring_into_view(index)

    def step_focus(self, step: int) -> None:
        """Focus the message before (-1) or after (1) the focused one, or else the last in view."""
        self._selector.clear()  # Delete does nothing in a message that has selected text.
        if not (view := self._focused()):
            if self._ids:
                self._focus_message(self._within(0)[-1])
        elif (index := self._indexes[view.display.message.id] + step) < len(self._ids):
            self._focus_message(max(index, 0))
        else:
            self.requested.emit("write", self._ids[-1])

    def focus_waiting_call(self) -> None:
        """Scroll to the card of the call that waits for the user, and focus its first button."""
        self._redraw()
        if self._ids and ApprovalCard.is_needed(self._display(index := len(self._ids) - 1)):
            self.scroll_to_end()
            card = self._view(index).findChildren(ApprovalCard)[-1]
            card.buttons[0].setFocus(Qt.FocusReason.TabFocusReason)

    def _display(self, index: int) -> MessageDisplay:
        message = self._messages[index]
        return MessageDisplay(
            message,
            self._place_of(message.id),
            (self._activity if message.state == "writing" else None) or Activity("writing"),
            index == len(self._messages) - 1,
            self._busy,
            self._report if self._report and message.id == self._report.first_sent else None,
            self.images,
            self._enter_sends,
        )

    def _build(self, index: int) -> MessageView:
        view = MessageView(self._theme, self._display(index), self.viewport())
        if (text := self.kept_edits.get(self._ids[index])) is not None:
            view.open_editor(text)
        view.editing.connect(self.editing)
        view.requested.connect(self._request)
        view.edited.connect(self.edited)
        view.opened.connect(self.opened)
        view.decided.connect(self.decided)
        view.menu_opening.connect(self._add_selection_items)
        view.grown.connect(self._refit)
        view.toggled.connect(self._refit_in_place)
        if self._search.text:
            view.mark(self._search.text)
        return view

    def _redraw_if_stale(self) -> None:
        if self._stale:
            started = time.thread_time()
            self._redraw()
            cost = (time.thread_time() - started) * 1000
            self._pause.start(min(500, max(REDRAW_MILLISECONDS, round(cost / REDRAW_CPU_SHARE))))

    def _redraw(self) -> None:
        self._stale = False
        self._report = last_report(self._messages)
        for name, view in self._views.items():
            if (display := self._display(self._indexes[name])) != view.display:
                view.show_message(display)
                self._unfitted.add(name)
        self._arrange()

    def _restyle(self) -> None:
        self._unfit_all()
        for view in self._views.values():
            for text in view.texts:
                text.restyle()
        self._arrange()

    def _refit(self) -> None:
        view = self.sender()
        if isinstance(view, MessageView) and view.display.message.id in self._views:
            self._unfitted.add(view.display.message.id)
            self._arrange()
            self._finish_marks(view)

    def _refit_in_place(self) -> None:
        """Refit a toggled message with its top held still, even when following the chat's end."""
        view = self.sender()
        assert isinstance(view, MessageView)
        index = self._indexes[view.display.message.id]
        self._hold(index)
        self._unfitted.add(view.display.message.id)
        self._arrange(keep=view)
        if view.geometry().bottom() < 0 or view.isAncestorOf(self.window().focusWidget()):
            self._show_focus(index, view)

    def _request(self, action: str, message_id: str) -> None:
        if action in ("delete", "delete_branch") and not self._focused():
            self._view(self._indexes[message_id]).setFocus()  # The keys for Undo then come here.
        if action in ("previous", "next", "delete", "delete_branch"):
            self._switching_branch = True
            self._following = self._following and message_id == self._ids[-1]
        self.requested.emit(action, message_id)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._take_selection_key(event):
            return
        step = {Qt.Key.Key_Up.value: -1, Qt.Key.Key_Down.value: 1}.get(event.key())
        view = self._focused()
        if (
            step
            and view
            and (view.hasFocus() or event.modifiers() & Qt.KeyboardModifier.AltModifier)
        ):
            self.step_focus(step)
        elif event.matches(QKeySequence.StandardKey.Undo) and self._ids:
            self.requested.emit("undo_delete", self._ids[-1])
        elif event.key() == Qt.Key.Key_Home:
            self.verticalScrollBar().setValue(0)
        elif event.key() == Qt.Key.Key_End:
            self.scroll_to_end()
        else:
            super().keyPressEvent(event)
