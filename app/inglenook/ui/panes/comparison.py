"""Send to all panes: one message box under the panes, in place of their own."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from inglenook.chats.records import Message, Usage
from inglenook.chats.sending import move_draft
from inglenook.documents.records import Attachment
from inglenook.ui.panes.composer import Composer
from inglenook.ui.panes.pane import Pane
from inglenook.ui.window.shell import Shell

if TYPE_CHECKING:
    from inglenook.ui.panes.panes import Panes


class Comparison(QObject):
    """The shared box holds the draft of one pane's chat, the lead's. The others' drafts wait."""

    def __init__(self, shell: Shell, panes: "Panes", lead: Pane) -> None:
        super().__init__(panes)
        self._shell, self._panes, self.lead = shell, panes, lead
        self.composer = Composer(shell, self._lacks_model)
        self.composer.setContentsMargins(0, 8, 0, 0)
        box = self.composer.box
        box.show_shared()
        box.stop_requested.connect(panes.stop)
        box.page_requested.connect(self._scroll_page)
        self.composer.edit_requested.connect(self._edit_last)
        self.composer.sent.connect(self._scroll_to_end)
        self.composer.typed.connect(self._prepare)
        self.composer.tray.sight.chosen.connect(self._choose_model)
        lead.preparer.counted.connect(self._show_usage)

    def follow_panes(self) -> None:
        self.composer.watch(self.lead.conversation, [each.conversation for each in self._panes.all])
        for pane in self._panes.all:
            pane.input.share(self.composer, active=pane is self._panes.active)

    def hand_over(self, heir: Pane) -> None:
        """Make another pane the lead, and keep what is in the box."""
        if heir is not self.lead:
            self.lead.preparer.counted.disconnect(self._show_usage)
            self._shell.critical_tasks.start(move_draft(self.lead.conversation, heir.conversation))
            self.lead = heir
            heir.preparer.counted.connect(self._show_usage)

    def edit_others(self, source: Pane, message: str, text: str, without: list[Attachment]) -> None:
        """Repeat an edit of one pane's last message in the panes that got the same one."""
        edited = _last_asked(source)
        if not edited or edited.id != message:
            return
        for pane in self._panes.all:
            twin = _last_asked(pane)
            if pane is not source and twin and twin.text == edited.text:
                self._shell.critical_tasks.start(pane.conversation.edit(twin.id, text, without))

    def end(self) -> None:
        self.composer.leave()
        self.lead.preparer.counted.disconnect(self._show_usage)
        for pane in self._panes.all:
            pane.input.use_own()
        self.lead.box.setFocus()  # Or hiding the shared box would move the focus to any pane.
        self.composer.hide()
        self.composer.deleteLater()
        self.deleteLater()

    def _lacks_model(self) -> bool:
        return self.lead.welcome.first_run

    def _show_usage(self, usage: Usage) -> None:
        self.composer.tray.show_usage(usage)

    def _prepare(self) -> None:
        models = [pane.conversation.model or "" for pane in self._panes.all]
        for pane in self._panes.all:
            pane.preparer.typed(models)

    def _choose_model(self, name: str) -> None:
        self.lead.choose_model(name)

    def _edit_last(self) -> None:
        self._panes.active.edit_last()

    def _scroll_page(self, step: int) -> None:
        for pane in self._panes.all:
            pane.scroll_page(step)

    def _scroll_to_end(self) -> None:
        for pane in self._panes.all:
            pane.transcript.scroll_to_end()


def _last_asked(pane: Pane) -> Message | None:
    return next((each for each in reversed(pane.conversation.branch) if each.role == "user"), None)
