"""Up to four panes: which is active, how they are arranged, and saving that between launches."""

from contextlib import suppress

from msgspec import Struct
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QApplication, QSplitter, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.chats.records import ChatSettings
from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.typing_redirect import TypingRedirect
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError

MOST_PANES = 4
NARROWEST = 320


class SavedPane(Struct, frozen=True):
    """A pane as it is saved. An empty chat is not in the history, so its settings are kept here."""

    chat: str = ""
    model: str | None = None
    settings: ChatSettings = ChatSettings()
    project: str | None = None


class SavedLayout(Struct, frozen=True):
    seats: tuple[SavedPane, ...] = ()
    active: int = 0
    to_all: bool = False
    widths: tuple[int, ...] = ()


class Panes(QSplitter):
    changed = Signal()
    """Emitted when the active pane, the set of panes, or a pane's chat changes."""
    added = Signal(Pane)

    def __init__(self, shell: Shell) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._shell = shell
        self.all: list[Pane] = []
        self.active: Pane
        self._to_all = False
        self._kept = SavedLayout()
        self._widths: tuple[int, ...] = ()
        self._rows = [QSplitter(self, childrenCollapsible=False) for _ in range(2)]
        self._arranged: tuple[int, ...] = ()
        self._rows[0].splitterMoved.connect(self._dragged)
        TypingRedirect(self, lambda: self.active.box.editor)
        self.changed.connect(self._keep)
        self.changed.connect(self._show_destinations)
        if isinstance(app := QApplication.instance(), QApplication):
            app.focusChanged.connect(self._follow_focus)

    async def restore(self) -> None:
        layout = self._shell.services.window_state.recall("panes", SavedLayout) or SavedLayout()
        conversations = [
            await self._reopen(saved) for saved in layout.seats[:MOST_PANES] or [SavedPane()]
        ]
        for conversation in conversations:
            self._add(conversation, len(self.all))
        self.active = self.all[layout.active % len(self.all)]
        self._kept, self._widths = layout, layout.widths
        self._set_to_all(layout.to_all)
        self._count_changed()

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

    def close_active(self) -> None:
        if len(self.all) > 1:
            closing, at = self.active, self.all.index(self.active)
            self.all.remove(closing)
            self.active = self.all[max(0, at - 1)]
            closing.leave()
            closing.setParent(None)
            closing.deleteLater()
            self._count_changed()

    def activate(self, pane: Pane) -> None:
        self._make_active(pane)
        pane.box.setFocus()

    def activate_next(self) -> None:
        self.activate(self.all[(self.all.index(self.active) + 1) % len(self.all)])

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._arrange()

    async def _reopen(self, saved: SavedPane) -> Conversation:
        chats = self._shell.services.chats
        with suppress(InglenookError):
            if saved.chat and not (found := await chats.open_chat(saved.chat)).chat.value.trashed:
                return found
        settings = None if saved.settings == ChatSettings() else saved.settings
        return chats.new(saved.model, settings, saved.project)

    def _add(self, conversation: Conversation, at: int) -> Pane:
        pane = Pane(self._shell, conversation, self._recipients)
        self.all.insert(at, pane)
        pane.box.to_all.setChecked(self._to_all)
        pane.box.to_all.toggled.connect(self._set_to_all)
        pane.touched.connect(self.activate)
        pane.changed.connect(self.changed)
        self.added.emit(pane)
        return pane

    def _recipients(self) -> list[Conversation]:
        return [pane.conversation for pane in self.all] if self._to_all else []

    def _show_destinations(self) -> None:
        for pane in self.all:
            pane.show_destinations()

    def _set_to_all(self, to_all: bool) -> None:
        if to_all != self._to_all:
            self._to_all = to_all
            for pane in self.all:
                pane.box.to_all.setChecked(to_all)
            self.changed.emit()

    def _count_changed(self) -> None:
        self._set_to_all(self._to_all and len(self.all) > 1)
        for pane in self.all:
            pane.show_split(len(self.all) > 1)
        self._arrange()
        self.changed.emit()
        if self.isVisible():
            self.active.box.setFocus()

    def _arrange(self) -> None:
        """Put the panes side by side if there is room, and otherwise in two rows."""
        count = len(self.all)
        across = count if self.width() >= count * NARROWEST else (count + 1) // 2
        if (across, *map(id, self.all)) == self._arranged:
            return
        self._arranged = (across, *map(id, self.all))
        focused, widths = self.window().focusWidget(), self._widths
        for row, panes in zip(self._rows, (self.all[:across], self.all[across:]), strict=True):
            for pane in panes:
                row.addWidget(pane)
            row.setVisible(bool(panes))
        for row in (self, *self._rows):
            row.setSizes([10_000] * row.count())
        if len(widths) == across == count:
            self._rows[0].setSizes(widths)
        if focused:
            focused.setFocus()  # Moving a pane to another row clears its focus.

    def _follow_focus(self, old: QWidget | None, new: QWidget | None) -> None:
        for pane in self.all:
            if new and pane.isAncestorOf(new):
                self._make_active(pane)

    def _make_active(self, pane: Pane) -> None:
        if pane is not self.active:
            self.active = pane
            self.changed.emit()

    def _dragged(self) -> None:
        self._widths = tuple(self._rows[0].sizes())
        self._keep()

    def _keep(self) -> None:
        seats = []
        for pane in self.all:
            chat, empty = pane.conversation.chat.value, not pane.conversation.branch
            settings = chat.settings if empty else ChatSettings()
            seats.append(SavedPane(chat.id, chat.model, settings, chat.project))
        layout = SavedLayout(tuple(seats), self.all.index(self.active), self._to_all, self._widths)
        if layout != self._kept:
            self._kept = layout
            self._shell.services.window_state.remember("panes", layout)
