"""One pane: shows a chat and sends what the user writes. Closing it does not stop a reply."""

from collections.abc import Callable
from contextlib import ExitStack

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QStackedLayout, QVBoxLayout, QWidget
from shiboken6 import isValid

from inglenook.chats.calls.step import Decision
from inglenook.chats.conversation import Conversation, send_to_all
from inglenook.chats.records import Activity, Message
from inglenook.documents.records import SourcePassage
from inglenook.settings import Settings
from inglenook.ui.calls.tools_button import ToolsButton
from inglenook.ui.documents.attachment_tray import AttachmentTray
from inglenook.ui.documents.passage_popup import show_source
from inglenook.ui.images.display import ImageDisplay
from inglenook.ui.panes.destinations import destinations, tools_warning, warning
from inglenook.ui.panes.find_bar import FindBar
from inglenook.ui.panes.header import PaneHeader
from inglenook.ui.panes.message_actions import MessageActions
from inglenook.ui.panes.message_box import MessageBox
from inglenook.ui.panes.send_preparer import SendPreparer
from inglenook.ui.panes.welcome import WelcomeView
from inglenook.ui.transcript.view import Action, Transcript
from inglenook.ui.widgets.columns import centred
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError


class Pane(QWidget):
    changed = Signal()
    """Emitted when the pane opens another chat, or its chat's record or branch changes."""
    touched = Signal(QWidget)
    """Emitted when one of this pane's buttons is clicked, to make it the active pane.

    The buttons take no focus, so the usual focus change does not happen.
    """

    def __init__(
        self, shell: Shell, conversation: Conversation, recipients: Callable[[], list[Conversation]]
    ) -> None:
        """`recipients` returns every pane's chat while "Send to all panes" is on, else nothing."""
        super().__init__()
        self._shell, self._recipients = shell, recipients
        self.conversation = conversation
        self._watching = ExitStack()
        self._filling = self._split = False
        self._edited_from_box: str | None = None
        self._opening = shell.latest_task(self)
        self.header = PaneHeader(shell)
        self.transcript = Transcript(shell.theme)
        self.transcript.images = ImageDisplay(shell)
        self.welcome = WelcomeView(shell)
        self.find_bar = FindBar(shell.theme, self.transcript)
        self.box = MessageBox(shell.theme)
        self.tray = AttachmentTray(shell)
        self.box.take_files(self.tray, self.tray.button)
        self.tools = ToolsButton(shell, conversation)
        self.box.take_tools(self.tools)
        self.box.setTabOrder(self.tray.button, self.tools)
        self.requests = MessageActions(shell, self.header.picker, self)
        self._preparer = SendPreparer(shell, conversation, self)
        self._arrange()
        self.header.pressed.connect(self._touch)
        self.find_bar.closed.connect(self.box.setFocus)
        self.transcript.requested.connect(self._request)
        self.box.fitted.connect(self.tools.show_words)
        self.tools.touched.connect(self._touch)
        self.transcript.decided.connect(self._decide)
        self.transcript.edited.connect(self._edit)
        self.transcript.editing.connect(self._keep_edit)
        self.requests.forked.connect(self.open)
        self.box.editor.textChanged.connect(self._typed)
        self.box.send_requested.connect(self._send)
        self.box.stop_requested.connect(self.stop)
        self.box.edit_requested.connect(self.edit_last)
        self.box.page_requested.connect(self.scroll_page)
        self.box.files_given.connect(self.tray.attach)
        self.tray.links.watch(self.box.editor)
        self.tray.sight.chosen.connect(self.choose_model)
        self.tray.attached.connect(self._preparer.typed)
        self.transcript.opened.connect(self._show_source)
        self._preparer.counted.connect(self.box.show_usage)
        self._preparer.counted.connect(self.tray.show_usage)
        follow(self, shell.services.settings, self._apply_settings)
        follow(self, shell.services.library.models, self.show_destinations)
        follow(self, shell.services.models.status, self.show_destinations)
        follow(self, shell.services.tools.sources, self._tools_changed)
        follow(self, shell.services.tools.listings, self._tools_changed)
        follow(self, shell.services.projects.stored, self._show_project)
        self._watch()

    def open(self, conversation: Conversation) -> None:
        if conversation is not self.conversation:
            self._watching.close()
            self.find_bar.dismiss()
            self.transcript.show_messages([])
            self.conversation = conversation
            self._watch()

    def leave(self) -> None:
        """Stop watching the chat, before the pane is deleted. A reply in progress goes on."""
        self._watching.close()
        self._preparer.stop()

    def show_split(self, split: bool) -> None:
        self._split = split
        self._show_title()
        self.box.show_split(split)
        self.header.buttons[Command.CLOSE_PANE].setVisible(split)
        self.header.buttons[Command.SPLIT].setVisible(not split)

    def show_destinations(self, _: object = None) -> None:
        """Name every other computer that Send would reach, through this pane's model or others."""
        chats, services = (self.conversation, *self._recipients()), self._shell.services
        places = destinations(services, [each.model for each in chats])
        tools = [name for each in chats for name in each.chat.value.settings.tools]
        words = f"{warning(places)} {tools_warning(services, tools, bool(places))}".strip()
        self.box.show_warning(words)
        self.welcome.show_private(not words)

    def choose_model(self, name: str) -> None:
        self._preparer.stop()
        self.conversation.state.set_model(name)
        self._shell.change_settings(last_model=name)
        self.box.problem.hide()
        self._preparer.catch_up_soon()

    def offer_models(self) -> None:
        self.header.picker.choose(self.choose_model)

    def open_find(self) -> None:
        self.find_bar.open()

    def stop(self) -> None:
        self._preparer.stop()
        self.conversation.files.cancel()
        self.conversation.stop()

    def retry(self) -> None:
        self._request("retry", self.conversation.branch[-1].id)

    def edit_last(self) -> None:
        user_messages = (each for each in reversed(self.conversation.branch) if each.role == "user")
        if message := next(user_messages, None):
            self._edited_from_box = message.id
            self.transcript.edit(message.id)

    def scroll_page(self, step: int) -> None:
        bar = self.transcript.verticalScrollBar()
        bar.setValue(bar.value() + step * bar.pageStep())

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
        # Record the chat's model now. A chat without one uses the most recently used model, which
        # another pane could change.
        conversation.state.set_model(conversation.model)
        self._watching.callback(conversation.state.watch(self._show_branch, self._show_message))
        self._watching.callback(conversation.chat.listen(self._show_chat))
        self._watching.callback(conversation.activity.listen(self._show_activity))
        self._watching.callback(
            conversation.summaries.changes.listen(lambda _: self._preparer.catch_up_soon())
        )
        self.tray.watch(conversation, self._watching)
        self._fill(conversation.chat.value.draft)
        self.transcript.kept_edits = conversation.chat.value.edits
        self._preparer.switch_to(conversation)
        self._show_branch()
        self._show_activity(conversation.activity.value)
        self._show_chat(None)

    def _show_branch(self) -> None:
        conversation = self.conversation
        self._body.setCurrentIndex(bool(conversation.branch))
        self.transcript.show_messages(
            conversation.branch, conversation.state.tree.place, conversation.activity.value
        )
        self._preparer.catch_up_soon()
        self.changed.emit()

    def _show_message(self, message: Message) -> None:
        self.transcript.update_message(message, self.conversation.activity.value)

    def _show_activity(self, activity: Activity | None) -> None:
        self.box.show_replying(activity is not None)
        self.transcript.set_busy(activity is not None)
        if activity and self.conversation.branch:
            self._show_message(self.conversation.branch[-1])
        else:
            self._preparer.catch_up_soon()

    def _show_chat(self, _: object) -> None:
        self._show_title()
        self.box.show_has_image(
            any(file.is_image for file in self.conversation.chat.value.attached)
        )
        self._show_project(None)
        self.tools.show_chat(self.conversation)
        self.header.picker.show_model(self.conversation.model)
        self.transcript.kept_edits = self.conversation.chat.value.edits
        self.show_destinations()
        self._preparer.catch_up_soon()
        self.changed.emit()

    def _show_project(self, _: object) -> None:
        chat = self.conversation.chat.value
        project = self._shell.services.projects.get(chat.project)
        self.header.show_place(project.name if project else "", chat.archived)
        self.welcome.show_project(project)
        self._preparer.catch_up_soon()

    def _show_title(self) -> None:
        self.header.show_title(self.conversation.chat.value.title if self._split else "")

    def _apply_settings(self, settings: Settings) -> None:
        self.box.editor.enter_sends = settings.send_key == "enter"
        self.transcript.set_enter_sends(settings.send_key == "enter")
        # A chat that has no model of its own follows the one that was used last.
        self.header.picker.show_model(self.conversation.model)
        self.show_destinations()
        self._preparer.catch_up_soon()  # The model's context may have changed.

    def _tools_changed(self, _: object) -> None:
        if self.conversation.chat.value.settings.tools:
            self.show_destinations()
            self._preparer.catch_up_soon()

    def _decide(self, call: str, decision: Decision) -> None:
        if self.conversation.written_elsewhere:
            self._shell.notice.tell(
                self.tr("Answer in the terminal or window that began this reply.")
            )
        self.conversation.waiting_call.decide(call, decision)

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

    def _keep_edit(self, message: str, text: str | None) -> None:
        self.conversation.keep_edit(message, text)
        if text is None and message == self._edited_from_box:
            self._edited_from_box = None
            self.box.setFocus()

    def _fill(self, text: str) -> None:
        self._filling = True
        self.box.editor.set_text(text)
        self._filling = False

    def _typed(self) -> None:
        if not self._filling:
            self.conversation.state.set_draft(text := self.box.editor.text())
            if text:
                self._preparer.typed()

    def _send(self) -> None:
        text, conversations = self.box.editor.text(), self._recipients() or [self.conversation]
        files = [file for each in conversations for file in each.chat.value.attached]
        if not (text.strip() or any(file.is_image for file in files)):
            return
        try:
            for conversation in conversations:
                conversation.check_sendable(text, files)
            if self.welcome.first_run:
                raise InglenookError(self.tr("There is no model yet. Get one, then send this."))
        except InglenookError as error:
            self.box.refuse(str(error))
            return
        # Empty the box before sending starts, so that further typing begins the next message.
        self._fill("")
        self.transcript.scroll_to_end()
        sending = self._shell.critical_tasks.start(deliver(self._shell, conversations, text))
        sending.add_done_callback(self._delivered)

    def _delivered(self, _: object) -> None:
        """Put the text back in the box if sending failed, in which case it is still the draft."""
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
