"""The Tools page: the user's MCP servers, those of other apps, and the built-in tools."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from inglenook.tools import sandbox
from inglenook.ui.tools.editors import JsonPaste, ServerForm
from inglenook.ui.tools.other_apps import OtherAppsOffer
from inglenook.ui.tools.server_card import ServerCard
from inglenook.ui.widgets.cards import CardList, ItemCard
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.widgets.tab_order import tab_in_reading_order
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell, follow


class ToolsPage(ScrollingColumn):
    def __init__(self, shell: Shell) -> None:
        super().__init__(side=24, top=24)
        self._shell, self._tools = shell, shell.services.tools
        self._looking = shell.latest_task(self)
        about = self.tr(
            "Tools let a model act. Add an MCP server here, then turn it on for a chat with the "
            "Tools button in the message box. Each call to a server waits for your approval."
        )
        self._add = Button(self.tr("Add a server…"), "primary")
        paste = Button(self.tr("Paste JSON…"))
        self._buttons = QWidget()
        row = WrappingRow(self._buttons)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(8)
        row.addWidget(self._add)
        row.addWidget(paste)
        row.addStretch()
        self.form, self.paste = ServerForm(shell), JsonPaste(shell)
        self.servers = CardList[ServerCard](self.tr("Your servers"))
        self.other_apps = OtherAppsOffer(shell)
        built_in = CardList[ItemCard](self.tr("Built in"))
        self.column.addWidget(Label(self.tr("Tools"), "title"))
        self.column.addWidget(Label(about, "dim", wrap=True))
        for part in (self._buttons, self.form, self.paste, self.servers, self.other_apps, built_in):
            self.column.addWidget(part)
        self.column.addStretch(1)
        built_in.keep(self._built_in(), self._built_in_card)
        self.setFocusProxy(self._add)
        self._add.clicked.connect(lambda: self._edit(None))
        paste.clicked.connect(self._paste)
        self.form.added.connect(self._start_added)
        for editor in (self.form, self.paste):
            editor.closed.connect(lambda: self._show_only(self._buttons, self._add))
        follow(self, self._tools.servers, self._refresh)
        follow(self, self._tools.statuses, self._refresh)
        follow(self, self._tools.listings, self._refresh)

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        self._looking.start(self._look())

    async def _look(self) -> None:
        """A command or another app may have changed its file since the page was last shown."""
        await self._tools.servers.reload()
        await self.other_apps.look()

    def _refresh(self, _: object = None) -> None:
        self.servers.keep(self._tools.servers.value.servers, self._server_card)
        if self.isVisible():
            for card in self.servers.cards.values():
                card.refresh()

    def _server_card(self, name: str) -> ServerCard:
        card = ServerCard(self._shell, name)
        card.edit_wanted.connect(self._edit)
        return card

    def _edit(self, name: str | None) -> None:
        self.form.open(name)
        self._show_only(self.form, self.form)

    def _start_added(self, name: str) -> None:
        (card := self.servers.cards[name]).start()
        # Once the form has closed and the cards have their places.
        QTimer.singleShot(50, card, lambda: self.ensureWidgetVisible(card, 0, 120))

    def _paste(self) -> None:
        self.paste.open()
        self._show_only(self.paste, self.paste)

    def _show_only(self, shown: QWidget, focus: QWidget) -> None:
        shown.show()
        self.setFocusProxy(focus)
        if self.isVisible():
            focus.setFocus()
        for part in {self._buttons, self.form, self.paste} - {shown}:
            part.hide()
        self.verticalScrollBar().setValue(0)
        tab_in_reading_order(shown)

    def _built_in(self) -> dict[str, str]:
        python = self.tr("Runs code in a sandbox with no files or network, within {} s and {} MB.")
        return {
            self.tr("Python"): python.format(sandbox.SECONDS, sandbox.MEMORY_MB),
            self.tr("Attached files"): self.tr("Searches and reads the files of the chat."),
        }

    def _built_in_card(self, title: str) -> ItemCard:
        card = ItemCard(title, self.tr("Runs without asking"))
        card.detail.setText(self._built_in()[title])
        return card
