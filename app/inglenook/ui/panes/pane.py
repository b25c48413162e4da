"""One pane: it watches a chat, and sends what the user writes. The chat owns its reply."""

from collections.abc import Callable
from contextlib import ExitStack

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QStackedLayout, QVBoxLayout, QWidget
from shiboken6 import isValid

from inglenook.chats.conversation import Conversation, send_to_all
from inglenook.chats.records import Activity, Message
from inglenook.documents.records import SourcePassage
from inglenook.settings import Settings
from inglenook.ui.documents.passage import show_source
from inglenook.ui.documents.tray import Tray
from inglenook.ui.panes.find_bar import FindBar
from inglenook.ui.panes.header import PaneHeader
from inglenook.ui.panes.message_actions import MessageActions
from inglenook.ui.panes.message_box import MessageBox
from inglenook.ui.panes.preparation import Preparation
from inglenook.ui.panes.welcome import Welcome
from inglenook.ui.transcript.view import Action, Transcript
from inglenook.ui.widgets.columns import centred
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError


class Pane(QWidget):
    changed = Signal()
    """Its chat, or that chat's record, is another than before."""
    touched = Signal(QWidget)
    """One of its buttons was pressed, which takes no focus but makes it the active pane."""

    def __init__(
        self, shell: Shell, conversation: Conversation, company: Callable[[], list[Conversation]]
    ) -> None:
        """`company` gives the chats that get every message that is sent from here."""
        super().__init__()
        self._shell, self._company = shell, company
        self.conversation = conversation
        self._watching = ExitStack()
        self._filling = self._accompanied = False
        self._opening = shell.latest_task(self)
        self.header = PaneHeader(shell)
        self.transcript = Transcript(shell.theme)
        self.welcome = Welcome(shell)
        self.find_bar = FindBar(shell.theme, self.transcript)
        self.box = MessageBox(shell.theme)
        self.tray = Tray(shell)
        self.box.take_files(self.tray, self.tray.button)
        self.requests = MessageActions(shell, self.header.picker, self)
        self._preparation = Preparation(shell, conversation, self)
        self._arrange()
        self.header.pressed.connect(self._touch)
        self.find_bar.closed.connect(self.box.setFocus)
        self.transcript.requested.connect(self._request)
        self.transcript.edited.connect(self._edit)
        self.requests.forked.connect(self.open)
        self.box.editor.textChanged.connect(self._typed)
        self.box.send_requested.connect(self._send)
        self.box.stop_requested.connect(self.stop)
        self.box.files_given.connect(self.tray.attach)
        self.tray.attached.connect(self._preparation.typed)
        self.transcript.opened.connect(self._show_source)
        self._preparation.counted.connect(self.box.show_usage)
        self._preparation.counted.connect(self.tray.show_usage)
        follow(self, shell.services.settings, self._apply_settings)
        self._watch()

    def open(self, conversation: Conversation) -> None:
        if conversation is not self.conversation:
            self._watching.close()
            self.find_bar.dismiss()
            self.transcript.show_messages([])
            self.conversation = conversation
            self._watch()

    def leave(self) -> None:
        """Before the pane is deleted. Its reply goes on."""
        self._watching.close()
        self._preparation.stop()

    def show_company(self, others: bool) -> None:
        self._accompanied = others
        self._show_title()
        self.box.show_company(others)
        self.header.buttons[Command.CLOSE_PANE].setVisible(others)
        self.header.buttons[Command.SPLIT].setVisible(not others)

    def choose_model(self, name: str) -> None:
        self._preparation.stop()
        self.conversation.state.set_model(name)
        self._shell.change_settings(last_model=name)
        self.box.problem.hide()
        self._preparation.catch_up_soon()

    def offer_models(self) -> None:
        self.header.picker.choose(self.choose_model)

    def open_find(self) -> None:
        self.find_bar.open()

    def stop(self) -> None:
        self._preparation.stop()
        self.conversation.files.cancel()
        self.conversation.stop()

    def retry(self) -> None:
        self._request("retry", self.conversation.branch[-1].id)

    def edit_last(self) -> None:
        mine = (each for each in reversed(self.conversation.branch) if each.role == "user")
        if message := next(mine, None):
            self.transcript.edit(message.id)

    def copy_reply(self) -> None:
        replies = (each for each in reversed(self.conversation.branch) if each.role == "assistant")
        if reply := next(replies, None):
            QGuiApplication.clipboard().setText(reply.text)
            self._shell.notice.tell(self.tr("The reply is copied."))

    def _arrange(self) -> None:
        self._body = QStackedLayout()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 16)
        column.setSpacing(0)
        column.addWidget(self.header)
        column.addWidget(self.find_bar)
        column.addLayout(self._body, 1)
        self._body.addWidget(self.welcome)
        self._body.addWidget(self.transcript)
        column.addSpacing(4)
        column.addLayout(centred(self.box, 16))
        self.find_bar.hide()
        self.setMinimumSize(200, 200)

    def _watch(self) -> None:
        conversation = self.conversation
        # Or it would go on following the model used last, which another pane can change.
        conversation.state.set_model(conversation.model)
        self._watching.callback(conversation.state.watch(self._show_branch, self._show_message))
        self._watching.callback(conversation.chat.listen(self._show_chat))
        self._watching.callback(conversation.activity.listen(self._show_activity))
        self.tray.watch(conversation, self._watching)
        self._fill(conversation.chat.value.draft)
        self._preparation.switch_to(conversation)
        self._show_branch()
        self._show_activity(conversation.activity.value)
        self._show_chat(None)

    def _show_branch(self) -> None:
        conversation = self.conversation
        self._body.setCurrentIndex(bool(conversation.branch))
        self.transcript.show_messages(
            conversation.branch, conversation.state.tree.place, conversation.activity.value
        )
        self._preparation.catch_up_soon()
        self.changed.emit()

    def _show_message(self, message: Message) -> None:
        self.transcript.update_message(message, self.conversation.activity.value)

    def _show_activity(self, activity: Activity | None) -> None:
        self.box.show_replying(activity is not None)
        self.transcript.set_busy(activity is not None)
        if activity and self.conversation.branch:
            self._show_message(self.conversation.branch[-1])
        else:
            self._preparation.catch_up_soon()

    def _show_chat(self, _: object) -> None:
        self._show_title()
        self.header.picker.show_model(self.conversation.model)
        self.welcome.show_model(self.conversation.model)
        self._preparation.catch_up_soon()
        self.changed.emit()

    def _show_title(self) -> None:
        self.header.show_title(self.conversation.chat.value.title if self._accompanied else "")

    def _apply_settings(self, settings: Settings) -> None:
        self.box.editor.enter_sends = settings.send_key == "enter"

    def _touch(self) -> None:
        self.touched.emit(self)

    def _request(self, action: Action, message: str) -> None:
        if not self.isAncestorOf(self.window().focusWidget()):
            self._touch()
        self.requests.carry_out(self.conversation, action, message)

    def _show_source(self, source: SourcePassage, corner: QPoint) -> None:
        self._opening.start(show_source(self.conversation, source, corner, self))

    def _edit(self, message: str, text: str) -> None:
        self._shell.critical_tasks.start(self.conversation.edit(message, text))
        self.box.setFocus()

    def _fill(self, text: str) -> None:
        self._filling = True
        self.box.editor.set_text(text)
        self._filling = False

    def _typed(self) -> None:
        if not self._filling:
            self.conversation.state.set_draft(text := self.box.editor.text())
            if text:
                self._preparation.typed()

    def _send(self) -> None:
        text, conversations = self.box.editor.text(), self._company() or [self.conversation]
        if not text.strip():
            return
        try:
            for conversation in conversations:
                conversation.check_sendable(text)
            if self.welcome.first_run:
                raise InglenookError(self.tr("There is no model yet. Get one, then send this."))
        except InglenookError as error:
            self.box.refuse(str(error))
            return
        # Emptied now, so that keys pressed from here on start the next message.
        self._fill("")
        self.transcript.scroll_to_end()
        sending = self._shell.critical_tasks.start(deliver(self._shell, conversations, text))
        sending.add_done_callback(self._delivered)

    def _delivered(self, _: object) -> None:
        """If the message could not be sent, it is still the draft."""
        if isValid(self) and self.box.editor.document().isEmpty():
            self._fill(self.conversation.chat.value.draft)


async def deliver(shell: Shell, conversations: list[Conversation], text: str) -> None:
    services = shell.services
    for conversation in conversations:
        if not conversation.model and (default := await services.library.default()):
            conversation.state.set_model(default.name)
    await send_to_all(conversations, text)
    if len(conversations) == 1:
        shell.change_settings(last_model=conversations[0].model)
