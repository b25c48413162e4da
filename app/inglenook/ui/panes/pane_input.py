"""The bottom of a pane: its own message box, or a footer while the panes share one box."""

from collections.abc import Callable
from contextlib import ExitStack
from itertools import pairwise

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.ui.calls.tools_button import ToolsButton
from inglenook.ui.panes.composer import Composer
from inglenook.ui.panes.pane_footer import PaneFooter
from inglenook.ui.panes.send_preparer import SendPreparer
from inglenook.ui.widgets.controls import set_kind
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell


class PaneInput(QWidget):
    touched = Signal()
    """Emitted before a button acts, so that its pane is made the active one first."""
    stop_requested = Signal()

    def __init__(
        self, shell: Shell, conversation: Conversation, lacks_model: Callable[[], bool]
    ) -> None:
        super().__init__()
        self._shell, self._conversation = shell, conversation
        self.own = Composer(shell, lacks_model)
        self.composer = self.own
        """The one that writes to this pane: its own, or the one that the panes share."""
        self.preparer = SendPreparer(shell, conversation, self)
        self._tools = ToolsButton(shell, conversation)
        self._footer: PaneFooter | None = None
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.addWidget(self.own)
        self.own.box.take_tools(self._tools)
        self.own.typed.connect(self.preparer.typed)
        self.own.box.fitted.connect(self._tools.show_words)
        self.own.box.stop_requested.connect(self.stop_requested)
        self._tools.touched.connect(self.touched)
        self.preparer.counted.connect(self.own.box.show_usage)
        self.preparer.counted.connect(self.own.tray.show_usage)

    @property
    def tools(self) -> ToolsButton:
        return self._footer.tools if self._footer else self._tools

    def watch(self, conversation: Conversation, watching: ExitStack) -> None:
        self._conversation = conversation
        watching.callback(conversation.chat.listen(self._show_chat))
        watching.callback(conversation.activity.listen(self._show_footer))
        watching.callback(conversation.summaries.changes.listen(self._catch_up))
        watching.callback(self.own.leave)
        watching.callback(conversation.next_prompt.use_draft_of, None)
        if not self._footer:
            self.own.watch(conversation, [conversation])
        self.preparer.switch_to(conversation)
        self._show_chat(None)

    def share(self, shared: Composer, active: bool) -> None:
        if not self._footer:
            self.own.leave()
            self.composer = shared
            footer = self._footer = PaneFooter(self._shell, self._conversation)
            footer.tools.touched.connect(self.touched)
            footer.stop.clicked.connect(self.stop_requested)
            footer.keep.clicked.connect(self._keep)
            self.preparer.counted.connect(footer.show_usage)
            self._column.addWidget(footer)
            for first, second in pairwise(
                (self.own.box.button, footer.tools, footer.stop, footer.keep)
            ):
                self.setTabOrder(first, second)
            self._show_chat(None)
            shared.box.setFocus()  # Or hiding the pane's own box would move the focus to any pane.
            self.own.hide()
        set_kind(self._footer, "chosen" if active else "")
        self._conversation.next_prompt.use_draft_of(shared.conversation.next_prompt)
        self.preparer.catch_up_soon()

    def use_own(self) -> None:
        if footer := self._footer:
            self.composer, self._footer = self.own, None
            self.own.watch(self._conversation, [self._conversation])
            self._conversation.next_prompt.use_draft_of(None)
            self.preparer.catch_up_soon()
            self.own.box.to_all.setChecked(False)
            self.own.show()
            footer.hide()
            footer.deleteLater()

    def _show_chat(self, _: object) -> None:
        self._tools.show_chat(self._conversation)
        self._show_footer(None)
        self._catch_up(None)

    def _show_footer(self, _: object) -> None:
        if self._footer:
            self._footer.show_chat(self._conversation)

    def _catch_up(self, _: object) -> None:
        self.preparer.catch_up_soon()

    def _keep(self) -> None:
        self.touched.emit()
        self._shell.actions[Command.KEEP_PANE].trigger()
