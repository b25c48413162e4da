"""Carries out what the transcript asks for: retry, edit, fork, a problem's remedy and the rest."""

from functools import partial
from typing import assert_never

from PySide6.QtCore import QCoreApplication, QObject, Signal
from shiboken6 import isValid

from inglenook.chats.conversation import Conversation
from inglenook.chats.deletions import Deletion
from inglenook.ui.panels.context_section import agree_to_longer_context, offer_text
from inglenook.ui.panes.model_picker import ModelPicker
from inglenook.ui.transcript.view import Action
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell


class MessageActions(QObject):
    inspect = Signal(str)
    show_summary = Signal()
    show_model = Signal(str)
    forked = Signal(Conversation)
    restored = Signal(str)
    """Emitted with the id of a deleted message that was put back."""

    def __init__(self, shell: Shell, picker: ModelPicker, parent: QObject) -> None:
        super().__init__(parent)
        self._shell, self._picker = shell, picker
        self._forking = shell.latest_task(self)

    def carry_out(self, conversation: Conversation, action: Action, message: str) -> None:
        start = self._shell.critical_tasks.start
        match action:
            case "previous" | "next":
                start(conversation.state.switch(message, 1 if action == "next" else -1))
            case "retry":
                start(conversation.retry(message))
            case "retry_with" | "choose_model":
                self._picker.choose(partial(self._retry_with, conversation, message))
            case "continue":
                start(conversation.continue_reply())
            case "fork":
                self._forking.start(self._fork(conversation, message))
            case "pin":
                pinned = any(each.pinned for each in conversation.branch if each.id == message)
                start(conversation.state.pin(message, not pinned))
            case "delete" | "delete_branch":
                start(self._delete(conversation, message, action == "delete_branch"))
            case "undo_delete":
                self.undo(conversation)
            case "inspect":
                self.inspect.emit(message)
            case "summary":
                self.show_summary.emit()
            case "skip_summary":
                conversation.summaries.skip()
            case "write":
                self._shell.actions[Command.WRITE].trigger()
            case "tools":
                self._shell.actions[Command.TOOLS].trigger()
            case "raise_context":
                self._raise_context(conversation.model or "")
            case "use_cpu":
                start(self._retry_on_cpu(conversation, message))
            case _:
                assert_never(action)

    def undo(self, conversation: Conversation) -> None:
        """Put back what was deleted from the chat last, if anything was."""
        if conversation.id in self._shell.services.chats.deletions.undoable.value:
            self._shell.critical_tasks.start(self._undo(conversation))

    async def _delete(self, conversation: Conversation, message: str, branch: bool) -> None:
        deletion = await self._shell.services.chats.deletions.delete(conversation, message, branch)
        if not conversation.branch:
            self._shell.actions[Command.WRITE].trigger()
        self._shell.notice.offer_undo(_told(deletion), partial(self.undo, conversation))

    async def _undo(self, conversation: Conversation) -> None:
        message = await self._shell.services.chats.deletions.undo(conversation)
        self._shell.notice.tell(
            QCoreApplication.translate("MessageActions", "What you deleted is back.")
        )
        if isValid(self):  # The notice's Undo outlives a pane that was closed.
            self.restored.emit(message)

    def _raise_context(self, model: str) -> None:
        connector = self._shell.services.models.ready(model)
        info = connector.status.model.value.info if connector else None
        if info and info.context_if_agreed > info.context:
            agree = partial(agree_to_longer_context, self._shell, model)
            self._shell.notice.ask(offer_text(info), self.tr("Allow"), agree)
        else:
            self.show_model.emit(model)

    def _retry_with(self, conversation: Conversation, message: str, model: str) -> None:
        self._shell.critical_tasks.start(conversation.retry(message, model))

    async def _fork(self, conversation: Conversation, message: str) -> None:
        self.forked.emit(await self._shell.services.chats.fork(conversation, message))

    async def _retry_on_cpu(self, conversation: Conversation, message: str) -> None:
        if model := (await conversation.state.path(message))[-1].model:
            await self._shell.services.models.use_cpu(model)
        await conversation.retry(message, model)


def _told(deletion: Deletion) -> str:
    count = len(deletion.messages)
    words = [
        QCoreApplication.translate("MessageActions", "{:,} messages are deleted.").format(count)
        if count > 1
        else QCoreApplication.translate("MessageActions", "The message is deleted.")
    ]
    if deletion.stopped and deletion.later:
        words.append(
            QCoreApplication.translate("MessageActions", "The reply that followed it was stopped.")
        )
    if any(each.summary and each.summary.edited for each in deletion.later.values()):
        words.append(
            QCoreApplication.translate(
                "MessageActions", "The summary that you edited covered it, and is deleted too."
            )
        )
    return " ".join(words)
