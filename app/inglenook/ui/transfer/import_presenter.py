"""Shows an import's progress on the Import page, or else in the sidebar, or else as a notice."""

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QGuiApplication

from inglenook.ui.sidebar.sidebar import Sidebar
from inglenook.ui.transfer.import_card import ImportCard
from inglenook.ui.transfer.import_queue import ImportQueue, ImportStatus
from inglenook.ui.window.actions import Command
from inglenook.ui.window.pages import Pages
from inglenook.ui.window.shell import Shell, follow


class ImportPresenter(QObject):
    def __init__(self, shell: Shell, importer: ImportQueue, sidebar: Sidebar, pages: Pages) -> None:
        super().__init__(pages)
        self._shell, self._importer, self._pages = shell, importer, pages
        self._told: str | None = None
        self._read: ImportStatus | None = None
        """A result that the Import page has shown, which need not follow the user elsewhere."""
        self.card = ImportCard(importer, shell.theme)
        sidebar.add_card(self.card)
        self.card.reasons_wanted.connect(self._open_page)
        pages.currentChanged.connect(self._turned)
        follow(self, importer.status, self._show)
        follow(self, shell.services.chats.all, self._leave_undone_chats)
        if isinstance(app := QGuiApplication.instance(), QGuiApplication):
            app.applicationStateChanged.connect(self._switched)

    def _switched(self, state: Qt.ApplicationState) -> None:
        if state == Qt.ApplicationState.ApplicationActive:
            self._importer.catch_up()

    def _open_page(self) -> None:
        self._pages.go(Command.IMPORT)

    def _turned(self) -> None:
        if self._pages.current is Command.IMPORT:
            self._importer.look_nearby()
        self._show(None)

    def _show(self, _: object) -> None:
        status, on_page = self._importer.status.value, self._pages.current is Command.IMPORT
        if on_page and status and status.phase in ("done", "failed"):
            self._read = status
        self.card.setVisible(status is not None and not on_page and status is not self._read)
        told, self._told = self._told, status.title if status else None
        if not status or status.title == told or on_page or self.card.isVisible():
            return
        notice = self._shell.notice
        if status.phase == "failed":
            notice.warn(status.text)
        else:
            notice.tell(f"{status.title}. {status.text}", self.tr("Show"), self._open_page)

    def _leave_undone_chats(self, _: object) -> None:
        for pane in self._pages.panes.all:
            if pane.conversation.state.deleted:
                pane.open(self._shell.services.chats.new(pane.conversation.model))
