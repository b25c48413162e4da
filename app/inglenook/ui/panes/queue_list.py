"""The queued messages above the message box, each of which can be edited or removed."""

from contextlib import ExitStack
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.chats.differences import labels
from inglenook.chats.records import QueuedMessage
from inglenook.documents.records import Attachment
from inglenook.settings import Settings
from inglenook.ui.panes.queue_row import QueueRow
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.capped_scroller import CappedScroller
from inglenook.ui.widgets.controls import Button, ElidedLabel
from inglenook.ui.window.shell import Shell, follow

LOW_LINES = 15
"""In a pane that is lower than this many lines of text, the rows show only when asked for."""


class QueueList(QWidget):
    """A message that waits in several compared chats has one row, which acts on all of them."""

    left = Signal()
    """Emitted when the focus should return to the message box."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self._chats: list[Conversation] = []
        self._shown: object = None
        self._room = 0
        self.rows: dict[str, QueueRow] = {}
        self.heading = ElidedLabel(kind="small")
        self.resume = Button(self.tr("Send"), "link")
        self.resume.setObjectName("smallLink")
        self.resume.setAccessibleName(self.tr("Send the messages that were not sent"))
        self.resume.clicked.connect(self._resume)
        self._unfolded = False
        self._fold = Button("", "link")
        self._fold.setObjectName("smallLink")
        self._fold.clicked.connect(self._toggle)
        self._scroller = CappedScroller()
        self._list = self._scroller.column
        self._list.setSpacing(4)
        self._scroller.sheet.installEventFilter(self)
        top = QHBoxLayout()
        top.setContentsMargins(12, 0, 8, 0)
        top.addWidget(self.heading, 1)
        top.addWidget(self._fold)
        top.addWidget(self.resume)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 8)
        column.setSpacing(4)
        column.addLayout(top)
        column.addWidget(self._scroller)
        shell.theme.changed.connect(self._fit)
        shell.theme.layout_changed.connect(self._fit)
        follow(self, shell.services.settings, self._apply_settings)
        self.hide()

    def watch(self, chats: list[Conversation], watching: ExitStack) -> None:
        self._chats, self._shown = chats, None
        watching.callback(self._leave)
        for chat in chats:
            watching.callback(chat.chat.listen(self._show))
            watching.callback(chat.queue.due.listen(self._show))
        self._show(None)

    def fit_within(self, height: int) -> None:
        """Give the height of the pane, or of one row of the panes, that the list is under."""
        self._room = height
        self._fit()

    def edit_last(self) -> bool:
        """Open the editor of the last queued message. False if there is none."""
        if self.rows:
            self._edit([*self.rows][-1])
        return bool(self.rows)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            self._fit()
        return False

    def _fit(self) -> None:
        """Grow with the rows, up to a share of the room, or one whole row. Then they scroll."""
        self.setMaximumWidth(self._shell.theme.column_width(extra_ems=2))
        rows = [*self.rows.values()]
        editing = [row for row in rows if row.editor]
        share = self._room // (3 if editing else 5)
        most = max([share, *(row.sizeHint().height() for row in editing or rows[:1])])
        self._scroller.limit_height(most)
        folds = self._room < LOW_LINES * self.fontMetrics().height() and not editing
        self._scroller.setVisible(self._unfolded or not folds)
        self._fold.setVisible(folds)
        self._fold.setText(words := self.tr("Hide") if self._unfolded else self.tr("Show"))
        self._fold.setAccessibleName(self.tr("{} the queued messages").format(words))

    def _toggle(self) -> None:
        self._unfolded = not self._unfolded
        self._fit()

    def _apply_settings(self, settings: Settings) -> None:
        for row in self.rows.values():
            if row.editor:
                row.editor.show_send_key(settings.send_key == "enter")

    def _holding(self, message: str) -> list[Conversation]:
        return [c for c in self._chats if any(each.id == message for each in c.queue.messages)]

    def _show(self, _: object) -> None:
        state = [(chat.queue.messages, chat.queue.due.value) for chat in self._chats]
        if state == self._shown:
            return
        self._shown = state
        # The chat that is furthest behind has the oldest messages.
        queues = sorted((queue for queue, _ in state), key=len, reverse=True)
        messages = {message.id: message for queue in queues for message in queue}
        held = {message.id for queue, due in state for message in queue if message.id not in due}
        was = self.heading.text() if self.rows else ""
        for gone in self.rows.keys() - messages.keys():
            self._drop(gone)
        self.rows = {key: self.rows.get(key) or self._make_row() for key in messages}
        for at, (key, row) in enumerate(self.rows.items()):
            if self._list.indexOf(row) != at:
                self._list.insertWidget(at, row)
            row.show_message(messages[key], key in held, self._waits_for(messages[key]))
        stops = (stop for row in self.rows.values() for stop in row.tab_stops())
        for first, second in pairwise((self._fold, self.resume, *stops)):
            self.setTabOrder(first, second)
        self._show_heading(len(messages), len(held))
        self.setVisible(bool(messages))
        self._fit()
        if was != (now := self.heading.text() if messages else ""):
            announce(self.window(), now or self.tr("Nothing is queued"))

    def _show_heading(self, count: int, held: int) -> None:
        if held:
            words = self.tr("{:,} messages not sent" if held > 1 else "{} message not sent")
        else:
            words = self.tr("{:,} queued until the reply ends")
        self.heading.setText(words.format(held or count))
        if (self.resume.hasFocus() and not held) or (self._fold.hasFocus() and not count):
            self.left.emit()
        self.resume.setVisible(bool(held))

    def _waits_for(self, message: QueuedMessage) -> list[str]:
        """The compared chats that have not got the message yet, unless that is all of them."""
        if (holding := self._holding(message.id)) == self._chats:
            return []
        chats = [each.chat.value for each in self._chats]
        names = zip(self._chats, labels(self._shell.services.chats.workspace, chats), strict=True)
        return [name for chat, name in names if chat in holding]

    def _make_row(self) -> QueueRow:
        row = QueueRow(self._shell.theme, self._scroller.sheet)
        row.edit_requested.connect(self._edit)
        row.remove_requested.connect(self._remove)
        row.edited.connect(self._set_text)
        row.detached.connect(self._detach)
        row.edit_ended.connect(self._end_edit)
        row.show()
        return row

    def _drop(self, message: str) -> None:
        row = self.rows.pop(message)
        if row.isAncestorOf(self.window().focusWidget()):
            self.left.emit()
        self._list.removeWidget(row)
        row.hide()
        row.deleteLater()

    def _leave(self) -> None:
        """An edit that is left unfinished keeps its text, and is not sent by itself."""
        for message, row in list(self.rows.items()):
            for chat in self._holding(message) if row.editor else ():
                chat.queue.hold()
                chat.queue.end_edit(message)
            self._drop(message)
        self._chats = []

    def _edit(self, message: str) -> None:
        for chat in self._holding(message):
            chat.queue.begin_edit(message)
        row = self.rows[message]
        self._scroller.show()  # A folded row could not take the focus.
        row.edit()
        self._apply_settings(self._shell.services.settings.value)
        self._list.activate()
        self._fit()
        self._scroller.ensureWidgetVisible(row, 0, 0)

    def _set_text(self, message: str, text: str) -> None:
        for chat in self._holding(message):
            chat.queue.set_text(message, text)

    def _detach(self, message: str, files: list[Attachment]) -> None:
        for chat in self._holding(message):
            chat.queue.detach(message, files)

    def _end_edit(self, message: str) -> None:
        self.left.emit()
        self._fit()
        for chat in self._holding(message):
            chat.queue.end_edit(message)

    def _remove(self, message: str) -> None:
        self._shell.critical_tasks.start(_remove(self._shell, self._holding(message), message))

    def _resume(self) -> None:
        self._shell.critical_tasks.start(_resume(self._chats))


async def _remove(shell: Shell, chats: list[Conversation], message: str) -> None:
    # Holding on to the chats keeps them open for as long as Undo is on offer.
    put_back = {chat: await chat.queue.remove(message) for chat in chats}
    words = shell.notice.tr("The queued message is removed.")
    shell.notice.offer_undo(words, lambda: [each() for each in put_back.values()])


async def _resume(chats: list[Conversation]) -> None:
    for chat in chats:
        await chat.state.loaded()
        if chat.queue.messages:
            chat.check_open()
            chat.queue.resume()
