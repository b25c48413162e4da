"""One pane: shows a chat above its message box. Closing it does not stop a reply."""

from collections.abc import Callable
from contextlib import ExitStack

from PySide6.QtCore import QPoint, Signal
from PySide6.QtGui import QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QStackedLayout, QVBoxLayout, QWidget

from inglenook.chats.calls.step import Decision
from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Activity, Message
from inglenook.documents.records import Attachment, SourcePassage
from inglenook.models.destinations import warning
from inglenook.settings import Settings
from inglenook.ui.calls.tools_button import ToolsButton
from inglenook.ui.documents.attachment_tray import AttachmentTray
from inglenook.ui.documents.passage_popup import show_source
from inglenook.ui.images.display import ImageDisplay
from inglenook.ui.panes.destinations import destinations, tools_warning
from inglenook.ui.panes.find_bar import FindBar
from inglenook.ui.panes.header import PaneHeader
from inglenook.ui.panes.message_actions import MessageActions
from inglenook.ui.panes.message_box import MessageBox
from inglenook.ui.panes.pane_input import PaneInput
from inglenook.ui.panes.welcome import WelcomeView
from inglenook.ui.transcript.clipboard import copy_message
from inglenook.ui.transcript.view import Action, Transcript
from inglenook.ui.window.shell import Shell, follow


class Pane(QWidget):
    changed = Signal()
    """Emitted when the pane opens another chat, or its chat's record or branch changes."""
    touched = Signal(QWidget)
    """Emitted when one of this pane's buttons is clicked, to make it the active pane.

    The buttons take no focus, so the usual focus change does not happen.
    """
    to_all_requested = Signal(QWidget)

    def __init__(
        self, shell: Shell, conversation: Conversation, recipients: Callable[[], list[Conversation]]
    ) -> None:
        """`recipients` returns every pane's chat while "Send to all panes" is on, else nothing."""
        super().__init__()
        self._shell, self._recipients = shell, recipients
        self.conversation = conversation
        self._watching = ExitStack()
        self._edited_from_box: str | None = None
        self._opening = shell.latest_task(self)
        self.header = PaneHeader(shell)
        self.transcript = Transcript(shell.theme)
        self.transcript.images = ImageDisplay(shell)
        self.welcome = WelcomeView(shell)
        self.find_bar = FindBar(shell.theme, self.transcript)
        self.input = PaneInput(shell, conversation, self._lacks_model)
        self.requests = MessageActions(shell, self.header.picker, self)
        self.preparer = self.input.preparer
        self._arrange()
        self._connect()
        follow(self, shell.services.settings, self._apply_settings)
        follow(self, shell.services.library.models, self.show_destinations)
        follow(self, shell.services.models.status, self.show_destinations)
        follow(self, shell.services.tools.sources, self._tools_changed)
        follow(self, shell.services.tools.listings, self._tools_changed)
        follow(self, shell.services.projects.stored, self._show_project)
        self._watch()

    @property
    def box(self) -> MessageBox:
        """The box that writes to this pane: its own, or the one that the panes share."""
        return self.input.composer.box

    @property
    def tray(self) -> AttachmentTray:
        return self.input.composer.tray

    @property
    def tools(self) -> ToolsButton:
        return self.input.tools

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
        self.preparer.stop()

    def show_destinations(self, _: object = None) -> None:
        """Name every server that Send would reach, through this pane's model or others."""
        chats, services = (self.conversation, *self._recipients()), self._shell.services
        places = destinations(services, [each.model for each in chats])
        tools = [name for each in chats for name in each.chat.value.settings.tools]
        words = f"{warning(places)} {tools_warning(services, tools, bool(places))}".strip()
        self.box.show_warning(words)
        self.welcome.show_private(not words)

    def choose_model(self, name: str) -> None:
        self.preparer.stop()
        self.conversation.state.set_model(name)
        self._shell.change_settings(last_model=name)
        self.box.problem.hide()
        self.preparer.catch_up_soon()

    def offer_models(self) -> None:
        self.header.picker.choose(self.choose_model)

    def open_find(self) -> None:
        self.find_bar.open()

    def stop(self) -> None:
        self.preparer.stop()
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
            copy_message(reply)
            self._shell.notice.tell(self.tr("The reply is copied."))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.input.own.queue.fit_within(self.height())
        self.input.own.tray.limit_height(self.height() // 3)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self.isAncestorOf(self.window().focusWidget()):
            self._touch()

    def _connect(self) -> None:
        own = self.input.own
        self.header.pressed.connect(self._touch)
        self.find_bar.closed.connect(self._focus_box)
        self.requests.forked.connect(self.open)
        self.requests.restored.connect(self.transcript.show_restored)
        self.transcript.requested.connect(self._request)
        self.transcript.decided.connect(self._decide)
        self.transcript.edited.connect(self._edit)
        self.transcript.editing.connect(self._keep_edit)
        self.transcript.opened.connect(self._show_source)
        self.transcript.quoted.connect(self._quote)
        self.input.touched.connect(self._touch)
        self.input.stop_requested.connect(self.stop)
        own.sent.connect(self.transcript.scroll_to_end)
        own.edit_requested.connect(self.edit_last)
        own.box.page_requested.connect(self.scroll_page)
        own.box.to_all.clicked.connect(self._ask_for_all)
        own.tray.sight.chosen.connect(self.choose_model)

    def _arrange(self) -> None:
        self._body = QStackedLayout()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.header)
        column.addWidget(self.find_bar)
        column.addLayout(self._body, 1)
        self._body.addWidget(self.welcome)
        self._body.addWidget(self.transcript)
        column.addWidget(self.input)
        self.find_bar.hide()
        self.setMinimumWidth(200)
        for body in (self.welcome, self.transcript):
            body.setMinimumHeight(1)  # In a low pane, the controls come first.

    def _watch(self) -> None:
        conversation = self.conversation
        # Record the chat's model now. A chat without one uses the most recently used model, which
        # another pane could change.
        conversation.state.set_model(conversation.model)
        self._watching.callback(conversation.state.watch(self._show_branch, self._show_message))
        self._watching.callback(conversation.chat.listen(self._show_chat))
        self._watching.callback(conversation.activity.listen(self._show_activity))
        self.input.watch(conversation, self._watching)
        self.transcript.kept_edits = conversation.chat.value.edits
        self._show_branch()
        self._show_activity(conversation.activity.value)
        self._show_chat(None)

    def _show_branch(self) -> None:
        conversation = self.conversation
        self._body.setCurrentIndex(bool(conversation.branch))
        self.transcript.show_messages(
            conversation.branch, conversation.state.tree.place, conversation.activity.value
        )
        self.preparer.catch_up_soon()
        self.changed.emit()

    def _show_message(self, message: Message) -> None:
        self.transcript.update_message(message, self.conversation.activity.value)

    def _show_activity(self, activity: Activity | None) -> None:
        self.transcript.set_busy(activity is not None)
        if activity and self.conversation.branch:
            self._show_message(self.conversation.branch[-1])
        else:
            self.preparer.catch_up_soon()

    def _show_chat(self, _: object) -> None:
        self.header.show_title(self.conversation.chat.value.title)
        self._show_project(None)
        self.header.picker.show_model(self.conversation.model)
        self.transcript.kept_edits = self.conversation.chat.value.edits
        self.show_destinations()
        self.changed.emit()

    def _show_project(self, _: object) -> None:
        chat = self.conversation.chat.value
        project = self._shell.services.projects.get(chat.project)
        self.header.show_place(project.name if project else "", chat.archived)
        self.welcome.show_project(project)
        self.preparer.catch_up_soon()

    def _apply_settings(self, settings: Settings) -> None:
        self.transcript.set_enter_sends(settings.send_key == "enter")
        # A chat that has no model of its own follows the one that was used last.
        self.header.picker.show_model(self.conversation.model)
        self.show_destinations()
        self.preparer.catch_up_soon()  # The model's context may have changed.

    def _tools_changed(self, _: object) -> None:
        if self.conversation.chat.value.settings.tools:
            self.show_destinations()
            self.preparer.catch_up_soon()

    def _decide(self, call: str, decision: Decision) -> None:
        if self.conversation.written_elsewhere:
            self._shell.notice.tell(
                self.tr("Answer in the terminal or window that began this reply.")
            )
        self.conversation.waiting_call.decide(call, decision)

    def _touch(self) -> None:
        self.touched.emit(self)

    def _focus_box(self) -> None:
        self.box.setFocus()

    def _lacks_model(self) -> bool:
        return self.welcome.first_run

    def _ask_for_all(self) -> None:
        self.to_all_requested.emit(self)

    def _quote(self, quote: str) -> None:
        self.box.add_paragraph(quote + "\n")

    def _request(self, action: Action, message: str) -> None:
        if not self.isAncestorOf(self.window().focusWidget()):
            self._touch()
        self.requests.carry_out(self.conversation, action, message)

    def _show_source(self, source: SourcePassage, corner: QPoint) -> None:
        self._opening.start(show_source(self.conversation, source, corner, self))

    def _edit(self, message: str, text: str, without: list[Attachment]) -> None:
        self._shell.critical_tasks.start(self.conversation.edit(message, text, without))
        self.box.setFocus()

    def _keep_edit(self, message: str, text: str | None) -> None:
        self.conversation.keep_edit(message, text)
        if text is None and message == self._edited_from_box:
            self._edited_from_box = None
            self.box.setFocus()
