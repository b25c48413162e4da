"""What stands in a pane in place of its message box, while the panes share one."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QFrame

from inglenook.chats.conversation import Conversation
from inglenook.chats.records import Usage
from inglenook.ui.calls.tools_button import ToolsButton
from inglenook.ui.panes.context_meter import ContextMeter
from inglenook.ui.panes.folding_button import FoldingButton
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell

SIDE = 12
GAP = 8
ROOMY_LINES = 18
TIGHT_LINES = 13


class PaneFooter(QFrame):
    def __init__(self, shell: Shell, conversation: Conversation) -> None:
        super().__init__()
        self.setObjectName("paneFooter")
        self.tools = ToolsButton(shell, conversation)
        self.meter = ContextMeter(shell.theme)
        self.stop = FoldingButton(shell.theme)
        self.stop.change(self.tr("Stop"), "stop-fill", self.tr("Stop this reply"))
        self.keep = FoldingButton(shell.theme)
        tip = self.tr("Go on with this chat alone. The others stay in the list.")
        self.keep.change(Command.KEEP_PANE.title, "check", tip)
        row = WrappingRow(self)
        row.setContentsMargins(SIDE, 4, SIDE, 8)
        row.setSpacing(GAP)
        row.addWidget(self.tools)
        row.addWidget(self.meter)
        row.addStretch()
        row.addWidget(self.stop)
        row.addWidget(self.keep)

    def show_chat(self, conversation: Conversation) -> None:
        self.tools.show_chat(conversation)
        replying = conversation.activity.value is not None
        if self.stop.hasFocus() and not replying:
            self.keep.setFocus()
        self.stop.setVisible(replying)
        for button in (self.stop, self.keep):
            button.setAccessibleDescription(conversation.model or "")
        self._fit()

    def show_usage(self, usage: Usage) -> None:
        self.meter.show_usage(usage)
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        lines = self.width() / self.fontMetrics().height()
        self.tools.show_words(lines >= ROOMY_LINES)
        self.stop.fold(lines < ROOMY_LINES)
        self.keep.fold(lines < TIGHT_LINES)
        shown = [button for button in (self.tools, self.stop, self.keep) if not button.isHidden()]
        used = sum(min(each.sizeHint().width(), each.maximumWidth()) + GAP for each in shown)
        self.meter.fit(self.width() - 2 * SIDE - used)
