"""The container beside the panes that shows one panel at a time, for the active pane's chat."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QApplication, QHBoxLayout, QWidget

from inglenook.ui.panels.panel import Panel
from inglenook.ui.panes.panes import Panes
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.columns import for_text_size
from inglenook.ui.widgets.setting_row import reveal_setting
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell

WIDTH, LEAST_PANE = 320, 240


class PanelHost(QWidget):
    changed = Signal()

    def __init__(self, shell: Shell, panes: Panes) -> None:
        super().__init__()
        self._shell, self._panes = shell, panes
        self.panel: Panel | None = None
        self._kind: Command | None = None
        self._chat = ""
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        panes.changed.connect(self._follow_chat)
        if isinstance(app := QApplication.instance(), QApplication):
            app.focusChanged.connect(self._uncover_panes)

    @property
    def usual_width(self) -> int:
        return for_text_size(WIDTH)

    def fit(self, room: int) -> bool:
        """Take the usual width out of `room`. True if the panes would be left too little, and the
        panel needs their place."""
        least = max(self._panes.minimumSizeHint().width(), for_text_size(LEAST_PANE))
        covers = room - self.usual_width < least
        self.setMinimumWidth(1 if covers else self.usual_width)
        self.setMaximumWidth(room if covers else self.usual_width)
        return covers

    def toggle(self, kind: Command) -> None:
        if kind is self._kind:
            self.dismiss()
        elif panel := self._show(kind):
            panel.first.setFocus()

    def inspect(self, message: str) -> None:
        self._show(Command.INSPECT, message)

    def show_summary(self) -> None:
        if panel := self._show(Command.SUMMARY):
            panel.first.setFocus()

    def show_chat_settings(self, setting: str = "") -> None:
        """Open Chat settings, at the setting of this title if one is given."""
        panel = self._show(Command.CHAT_SETTINGS)
        if panel and setting and not reveal_setting(panel, setting):
            words = self.tr("{} does not apply to this chat’s model.")
            self._shell.notice.tell(words.format(setting))

    def dismiss(self) -> None:
        self._panes.active.box.setFocus()
        self._show(None)

    def _uncover_panes(self, old: QWidget | None, new: QWidget | None) -> None:
        if new and self.isVisible() and self._panes.isAncestorOf(new) and not new.isVisible():
            self._show(None)

    def _follow_chat(self) -> None:
        if self._kind and self._chat != self._panes.active.conversation.id:
            self._show(self._kind)

    def _show(self, kind: Command | None, message: str | None = None) -> Panel | None:
        from inglenook.ui.panels.chat_settings import ChatSettingsPanel
        from inglenook.ui.panels.prompt_inspector import PromptInspector
        from inglenook.ui.panels.summary_panel import SummaryPanel

        conversation = self._panes.active.conversation
        if self.panel:
            self.panel.hide()
            self.panel.deleteLater()
        self._kind, self._chat, self.panel = kind, conversation.id, None
        if kind is Command.INSPECT:
            self.panel = PromptInspector(self._shell, conversation, message)
        elif kind is Command.SUMMARY:
            self.panel = SummaryPanel(self._shell, conversation)
        elif kind:
            self.panel = ChatSettingsPanel(self._shell, conversation)
            self.panel.context.model_requested.connect(self._panes.active.requests.show_model)
        if self.panel:
            announce(self, self.panel.accessibleName())
            self.panel.close_requested.connect(self.dismiss)
            self._row.addWidget(self.panel)
        self.changed.emit()
        return self.panel
