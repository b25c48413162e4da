"""The message box with its files and its queue: keeps a chat's draft, and sends it."""

from collections.abc import Callable
from contextlib import ExitStack

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget
from shiboken6 import isValid

from inglenook.chats.conversation import Conversation
from inglenook.chats.sending import check_sendable, send_to_all
from inglenook.settings import Settings
from inglenook.ui.documents.attachment_tray import AttachmentTray
from inglenook.ui.panes.message_box import MessageBox
from inglenook.ui.panes.queue_list import QueueList
from inglenook.ui.widgets.columns import centred
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError
from inglenook_engine.text.tokens import well_formed


class Composer(QWidget):
    typed = Signal()
    """Emitted when the user adds text or a file to the draft."""
    sent = Signal()
    edit_requested = Signal()
    """Emitted when the user asks to edit the last message, and none is queued."""

    conversation: Conversation
    """The chat whose draft is in the box."""

    def __init__(self, shell: Shell, lacks_model: Callable[[], bool]) -> None:
        super().__init__()
        self._shell, self._lacks_model = shell, lacks_model
        self._recipients: list[Conversation] = []
        self._watching = ExitStack()
        self._filling = False
        self._draft = ""
        """The chat's draft as it was last seen here."""
        self.queue = QueueList(shell)
        self.box = MessageBox(shell.theme)
        self.tray = AttachmentTray(shell)
        self.box.take_files(self.tray, self.tray.button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 4, 0, 16)
        column.setSpacing(0)
        column.addLayout(centred(self.queue, 16))
        column.addLayout(centred(self.box, 16))
        self.box.editor.textChanged.connect(self._typed)
        self.box.send_requested.connect(self._send)
        self.box.edit_requested.connect(self._edit_last)
        self.box.files_given.connect(self.tray.attach)
        self.tray.links.watch(self.box.editor)
        self.tray.attached.connect(self.typed)
        self.queue.left.connect(self.box.setFocus)
        follow(self, shell.services.settings, self._apply_settings)

    def watch(self, conversation: Conversation, recipients: list[Conversation]) -> None:
        """Show the draft of `conversation`, which is one of the chats that it will be sent to."""
        same_draft = bool(self._recipients) and conversation is self.conversation
        if same_draft and recipients == self._recipients:
            return
        self.leave()
        self.conversation, self._recipients = conversation, recipients
        self.tray.watch(conversation, self._watching)
        self.queue.watch(recipients, self._watching)
        for each in recipients:
            self._watching.callback(each.chat.listen(self._show_draft))
            self._watching.callback(each.activity.listen(self._show_replying))
        if not same_draft:
            self._fill(conversation.chat.value.draft)
        self._show_draft(None)
        self._show_replying(None)

    def leave(self) -> None:
        self._watching.close()
        self._recipients = []

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.box.stop_requested.emit()
        else:
            event.ignore()

    def _apply_settings(self, settings: Settings) -> None:
        self.box.editor.enter_sends = settings.send_key == "enter"

    def _show_replying(self, _: object) -> None:
        self.box.show_replying(any(each.activity.value for each in self._recipients))

    def _show_draft(self, _: object) -> None:
        chat, services = self.conversation.chat.value, self._shell.services
        if chat.draft != self._draft and chat.draft != self.box.editor.text():
            self._fill(chat.draft)
        self._draft = chat.draft
        self.box.show_has_image(has_image := any(file.is_image for file in chat.attached))
        # The tray says the same for the model of the chat that holds the draft.
        others = {each.model or "" for each in self._recipients if has_image}
        others -= {self.conversation.model or ""}
        self.box.show_blind(sorted(m for m in others if not services.chats.images.can_see(m)))

    def _fill(self, text: str) -> None:
        self._filling = True
        self.box.editor.set_text(text)
        self._filling = False

    def _typed(self) -> None:
        if self._recipients and not self._filling:
            self._draft = text = well_formed(self.box.editor.text())
            self.conversation.state.set_draft(text)
            if text:
                self.typed.emit()

    def _edit_last(self) -> None:
        if not self.queue.edit_last():
            self.edit_requested.emit()

    def _send(self) -> None:
        text, files = self.box.editor.text(), self.conversation.chat.value.attached
        if not (text.strip() or any(file.is_image for file in files)):
            return
        try:
            check_sendable(self._recipients, text, self.conversation)
            if self._lacks_model():
                raise InglenookError(self._no_model_yet())
        except InglenookError as error:
            self.box.refuse(str(error))
            return
        # Empty the box before sending starts, so that further typing begins the next message.
        self._fill("")
        self.sent.emit()
        work = _deliver(self._shell, self._recipients, text, self.conversation)
        self._shell.critical_tasks.start(work).add_done_callback(self._delivered)

    def _no_model_yet(self) -> str:
        if any(download.running for download in self._shell.services.downloads.all.value):
            return self.tr("The model is still downloading. Send this when it is ready.")
        return self.tr("There is no model yet. Get one, then send this.")

    def _delivered(self, _: object) -> None:
        """Put the text back in the box if sending failed, in which case it is still the draft."""
        if isValid(self) and self._draft and self.box.editor.document().isEmpty():
            self._fill(self._draft)


async def _deliver(
    shell: Shell, recipients: list[Conversation], text: str, source: Conversation
) -> None:
    services = shell.services
    for conversation in recipients:
        if not conversation.model and (default := await services.library.default()):
            conversation.state.set_model(default.name)
    await send_to_all(services.chats.workspace, recipients, text, source)
    if len(recipients) == 1:
        shell.change_settings(last_model=source.model)
