"""Up to four panes: which is active, whether they share a box, and saving that between launches."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.documents.records import Attachment
from inglenook.ui.panes.comparison import Comparison
from inglenook.ui.panes.grid import PaneGrid
from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.saved_layout import SavedLayout, SavedPane, reopen
from inglenook.ui.panes.typing_redirect import TypingRedirect
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.window.shell import Shell

MOST_PANES = 4


class Panes(QWidget):
    changed = Signal()
    """Emitted when the active pane, the set of panes, or a pane's chat changes."""
    added = Signal(Pane)

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
        self.all: list[Pane] = []
        self.active: Pane
        self.comparison: Comparison | None = None
        """There is one while "Send to all panes" is on."""
        self.grid = PaneGrid()
        self._kept = SavedLayout()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(0)
        self._column.addWidget(self.grid, 1)
        TypingRedirect(self, lambda: self.active.box.editor)
        self.grid.dragged.connect(self._keep)
        self.changed.connect(self._keep)
        self.changed.connect(self._show_recipients)
        if isinstance(app := QApplication.instance(), QApplication):
            app.focusChanged.connect(self._follow_focus)

    @property
    def addressed(self) -> list[Pane]:
        """The panes that the message box in use sends to, and stops."""
        return self.all if self.comparison else [self.active]

    async def restore(self) -> None:
        chats = self._shell.services.chats
        layout = self._shell.services.window_state.recall("panes", SavedLayout) or SavedLayout()
        conversations = [
            await reopen(chats, saved) for saved in layout.seats[:MOST_PANES] or [SavedPane()]
        ]
        for conversation in conversations:
            self._add(conversation, len(self.all))
        self.active = self.all[layout.active % len(self.all)]
        self._kept, self.grid.widths = layout, layout.widths
        lead = self.active if layout.lead is None else self.all[layout.lead % len(self.all)]
        self.set_to_all(layout.to_all, lead)
        self._count_changed()

    def saved(self) -> SavedLayout:
        seats = tuple(SavedPane.of(pane.conversation) for pane in self.all)
        lead = self.all.index(self.comparison.lead) if self.comparison else None
        return SavedLayout(
            seats, self.all.index(self.active), lead is not None, self.grid.widths, lead
        )

    def leave(self) -> None:
        """Stop watching the chats, before the window closes."""
        for pane in self.all:
            pane.leave()
        if self.comparison:
            self.comparison.composer.leave()

    def showing(self, chat: str) -> Pane | None:
        return next((pane for pane in self.all if pane.conversation.id == chat), None)

    def open(self, conversation: Conversation) -> Pane:
        """Show a chat in the active pane, unless another pane shows it already."""
        pane = self.showing(conversation.id) or self.active
        pane.open(conversation)
        self.activate(pane)
        return pane

    def split(self, conversation: Conversation | None = None) -> None:
        if len(self.all) < MOST_PANES:
            beside, chats = self.active.conversation, self._shell.services.chats
            chat = beside.chat.value
            conversation = conversation or chats.new(beside.model, chat.settings, chat.project)
            self.active = self._add(conversation, self.all.index(self.active) + 1)
            self._count_changed()

    def insert(self, conversation: Conversation, at: int) -> None:
        """Add a pane, and leave the active one as it is."""
        self._add(conversation, at)
        self._count_changed()

    def close_active(self) -> None:
        if len(self.all) > 1:
            at = self.all.index(self.active)
            self._close([self.active], self.all[at - 1 if at else 1])

    def close_others(self) -> None:
        self._close([pane for pane in self.all if pane is not self.active], self.active)

    def set_to_all(self, to_all: bool, lead: Pane | None = None) -> None:
        """Share one box, with the draft of `lead` or the active pane, or give each its own back."""
        if to_all and self.all[1:] and not self.comparison:
            self.comparison = Comparison(self._shell, self, lead or self.active)
            self.comparison.composer.box.to_all.clicked.connect(self._untick)
            self._column.addWidget(self.comparison.composer)
            self.comparison.composer.show()
            self._fit_shared_box()
        elif self.comparison and not to_all:
            comparison, self.comparison = self.comparison, None
            self.active = comparison.lead
            comparison.end()
        else:
            return
        self.changed.emit()
        self._focus_box()

    def stop(self) -> None:
        for pane in self.addressed:
            pane.stop()

    def activate(self, pane: Pane) -> None:
        self._make_active(pane)
        pane.box.setFocus()

    def activate_next(self) -> None:
        self.activate(self.all[(self.all.index(self.active) + 1) % len(self.all)])
        if self.comparison:  # The focus stays in the shared box.
            announce(self, self.active.header.picker.accessibleName())

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_shared_box()

    def _fit_shared_box(self) -> None:
        if self.comparison:
            room = self.height() // self.grid.row_count
            self.comparison.composer.queue.fit_within(room)
            self.comparison.composer.tray.limit_height(room // 3)

    def _add(self, conversation: Conversation, at: int) -> Pane:
        pane = Pane(self._shell, conversation, self._recipients)
        self.all.insert(at, pane)
        pane.to_all_requested.connect(self._tick)
        pane.transcript.edited.connect(self._edit_others)
        pane.touched.connect(self.activate)
        pane.changed.connect(self.changed)
        self.added.emit(pane)
        return pane

    def _close(self, panes: list[Pane], heir: Pane) -> None:
        if self.comparison and self.comparison.lead in panes:
            self.comparison.hand_over(heir)
        self.active = heir
        self.all = [pane for pane in self.all if pane not in panes]
        if not self.all[1:]:
            self.set_to_all(False)
        for pane in panes:
            pane.leave()
            pane.setParent(None)
            pane.deleteLater()
        self._count_changed()

    def _edit_others(self, message: str, text: str, without: list[Attachment]) -> None:
        if self.comparison:
            source = next(pane for pane in self.all if pane.transcript is self.sender())
            self.comparison.edit_others(source, message, text, without)

    def _tick(self, lead: Pane) -> None:
        self.set_to_all(True, lead)

    def _untick(self) -> None:
        self.set_to_all(False)

    def _recipients(self) -> list[Conversation]:
        return [pane.conversation for pane in self.all] if self.comparison else []

    def _show_recipients(self) -> None:
        if self.comparison:
            self.comparison.follow_panes()
        for pane in self.all:
            pane.show_destinations()

    def _count_changed(self) -> None:
        for pane in self.all:
            pane.input.own.box.show_split(len(self.all) > 1)
        self.grid.show_panes(self.all)
        if self.comparison:  # Adding the box anew puts it after a new pane in the tab order.
            self.comparison.composer.box.editor.clearFocus()
            self.comparison.composer.setParent(None)
            self._column.addWidget(self.comparison.composer)
            self.comparison.composer.show()
            self._fit_shared_box()
        self.changed.emit()
        self._focus_box()

    def _focus_box(self) -> None:
        if self.isVisible():
            self.active.box.setFocus()

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        for pane in self.all:
            if new and pane.isAncestorOf(new):
                self._make_active(pane)

    def _make_active(self, pane: Pane) -> None:
        if pane is not self.active:
            self.active = pane
            self.changed.emit()

    def _keep(self) -> None:
        if (layout := self.saved()) != self._kept:
            self._kept = layout
            self._shell.services.window_state.remember("panes", layout)
