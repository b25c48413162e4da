"""The window's content: lays out the sidebar, pages and panels, and connects their signals."""

from contextlib import suppress
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import (
    QAccessible,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QResizeEvent,
)
from PySide6.QtWidgets import QHBoxLayout, QWidget

from inglenook.models.notes import NoteTeller
from inglenook.server.in_app import ServerState
from inglenook.services import Services
from inglenook.settings import Settings
from inglenook.tasks import Tasks
from inglenook.ui.panels.panel_host import PanelHost
from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import Panes
from inglenook.ui.projects.commands import ProjectCommands
from inglenook.ui.sidebar.chat_commands import ChatCommands
from inglenook.ui.sidebar.side_column import SideColumn
from inglenook.ui.startup.window_frame import WindowFrame
from inglenook.ui.style.theme import Theme
from inglenook.ui.transfer.import_presenter import ImportPresenter
from inglenook.ui.transfer.import_queue import ImportQueue
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.editor import files_in
from inglenook.ui.widgets.notice import Notice
from inglenook.ui.widgets.pasted_images import holds_image, image_reader
from inglenook.ui.widgets.screen_reader import set_role
from inglenook.ui.window.actions import Actions, Command
from inglenook.ui.window.command_handlers import CommandHandlers
from inglenook.ui.window.default_model import DefaultModel
from inglenook.ui.window.download_notices import DownloadNotices
from inglenook.ui.window.file_drops import FileDrops
from inglenook.ui.window.pages import Pages
from inglenook.ui.window.shell import Shell, follow
from inglenook.ui.window.storage_notices import StorageNotices
from inglenook_engine.errors import InglenookError


class MainView(QWidget):
    closing = Signal()

    def __init__(self, services: Services, theme: Theme, frame: WindowFrame) -> None:
        super().__init__(frame)
        self.frame = frame
        self._location: tuple[Command | None, str | None, str] | None = None
        self.resize(frame.size())
        self.setAcceptDrops(True)
        notice = Notice(theme, self)
        critical_tasks, tasks = Tasks(notice.report), Tasks(notice.report)
        shell = self.shell = Shell(services, theme, Actions(self), notice, critical_tasks, tasks)
        follow(self, services.settings, self._apply_theme)
        self._scanning = shell.latest_task(self)
        self.side = SideColumn(shell)
        self.panes = Panes(shell)
        self.importer = ImportQueue(shell, self)
        self.chats = ChatCommands(shell, self.side.sidebar, self.panes)
        self.projects = ProjectCommands(shell, self.side, self.chats)
        self.pages = Pages(shell, self.panes, self.importer, self.projects)
        ImportPresenter(shell, self.importer, self.side.sidebar, self.pages)
        self.panels = PanelHost(shell, self.panes)
        self._commands = CommandHandlers(shell, self.side, self.pages, self.panels, self.projects)
        # The status line shows a load's notes, but one that comes later could go unseen there.
        teller = NoteTeller(lambda _, note: notice.tell(note), at_load=False)
        follow(self, services.models.status, teller)
        self._drops = FileDrops(shell, self._pick, self._attach, self.importer, self)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(self.side)
        row.addWidget(self.pages, 1)
        row.addWidget(self.panels)
        self.panes.added.connect(self._connect_pane)
        self.panes.changed.connect(self._show_location)
        self.pages.currentChanged.connect(self._show_location)
        self.pages.model_chosen.connect(self._chat_with)
        self.panels.changed.connect(self._share_width)
        self.side.toggled.connect(self._share_width)
        theme.changed.connect(self._share_width)
        self.chats.opened.connect(self._show_chat)
        self.side.sidebar.search.left.connect(self._show_chat)

    async def start(self, model: str | None = None) -> None:
        """Restore the saved panes, show this view in the frame, and focus the message box."""
        await self.panes.restore()
        if model:
            await self._start_chat_with(model)
        DefaultModel(self.shell, self.panes)
        DownloadNotices(self.shell, self.panes)
        follow(self, self.shell.services.projects.stored, lambda _: self._show_location())
        set_role(self.pages, QAccessible.Role.Client)  # Or Orca says "layered pane" on the way in.
        self.frame.fill(self, self.panes.active.box, self.shell.actions)
        self._storage = StorageNotices(self.shell, self)
        self.frame.close_requested.connect(self._close)
        self.importer.start()
        follow(self, self.shell.services.server.state, self._show_server_problem)
        self.shell.services.server.start()
        if isinstance(app := QGuiApplication.instance(), QGuiApplication):
            app.applicationStateChanged.connect(self._find_new_models)

    def start_chat_with(self, model: str) -> None:
        self.shell.tasks.start(self._start_chat_with(model))

    async def shut_down(self) -> None:
        self.frame.hide()
        await self.shell.critical_tasks.wait()
        self.panes.leave()
        await self.shell.tasks.close()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Paste) and not self.pages.current:
            # The focus is on something that takes no paste, such as a reply that was clicked.
            editor = self.panes.active.box.editor
            editor.setFocus()
            editor.paste()
        elif event.key() != Qt.Key.Key_Escape:
            super().keyPressEvent(event)
        elif self.pages.current:
            self._show_chat()
        else:
            self.panes.active.stop()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_width()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if files_in(event.mimeData()) or holds_image(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Force a copy: after a move, the file manager would delete the dropped file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if files := files_in(event.mimeData()):
            self._drops.take(files)
        else:
            self.panes.active.box.give_image(image_reader(event.mimeData()))
            self._show_chat()

    async def _start_chat_with(self, wanted: str) -> None:
        library = self.shell.services.library
        try:
            model = await library.find(wanted)
            self.chats.new(model.name)
            await library.adopt(model)  # A chat stores only a name, so the library must list it.
        except InglenookError as error:
            self.shell.notice.report(error)

    def _find_new_models(self, state: Qt.ApplicationState) -> None:
        """While the user was away, a terminal or another app may have downloaded a model."""

        async def scan() -> None:
            with suppress(InglenookError):  # The Models page reports it, when it is opened.
                await self.shell.services.library.scan()

        if state == Qt.ApplicationState.ApplicationActive and not self._scanning.running:
            self._scanning.start(scan())

    def _close(self) -> None:
        self._storage.confirm_quit(self.closing.emit)

    def _pick(self, model: str) -> None:
        self.panes.active.choose_model(model)
        self._show_chat()

    def _chat_with(self, model: str) -> None:
        """A chat that has not begun takes the model, so that what was typed stays in sight."""
        if self.panes.active.conversation.branch:
            self.chats.new(model)
        else:
            self._pick(model)

    def _attach(self, paths: list[Path]) -> None:
        if self.pages.current is Command.IMPORT:
            self.importer.bring_in(paths)  # If it cannot, the error lists the formats.
            return
        self.panes.active.tray.attach(paths)
        self._show_chat()

    def _connect_pane(self, pane: Pane) -> None:
        pane.requests.inspect.connect(self.panels.inspect)
        pane.requests.show_summary.connect(self.panels.show_summary)
        pane.requests.show_model.connect(self._show_model)

    def _show_model(self, name: str) -> None:
        """Go to where the model's context is set."""
        if self.shell.services.models.remote.named(name):
            self.panels.show_chat_settings()
        else:
            self.pages.show_model(name)

    def _show_server_problem(self, serving: ServerState) -> None:
        if serving.problem and not self.pages.current:
            self.shell.notice.warn(self.tr("The server is not running. {}").format(serving.problem))

    def _apply_theme(self, settings: Settings) -> None:
        self.shell.theme.choose(settings.theme, settings.text_size)
        self.shell.theme.choose_layout(settings.chat_width, wrap_code=settings.wrap_code)

    def _show_chat(self) -> None:
        self.side.end_reveal()
        self.pages.go(None)

    def _show_location(self) -> None:
        page, conversation = self.pages.current, self.panes.active.conversation
        name = conversation.chat.value.title or self.tr("New chat")
        if page:
            name = page.title.removesuffix("…")
        if project := self.shell.services.projects.get(self.pages.project):
            name = project.name
        # Qt treats "[*]" in a title as its placeholder for unsaved changes. Doubling escapes it.
        self.frame.setWindowTitle(f"{name.replace('[*]', '[*][*]')} – Inglenook")
        before, self._location = self._location, (page, self.pages.project, conversation.id)
        if before and before != self._location:
            # A screen reader does not speak a window's new title.
            announce(self, name, replacing="location")
        self.side.sidebar.mark(page, conversation, self.pages.project)
        self._share_width()

    def _share_width(self) -> None:
        # A notice goes below the panes' headers, or it would cover the model's name.
        header = max((pane.header.sizeHint().height() for pane in self.panes.all), default=0)
        self.shell.notice.keep_clear(0 if self.pages.current else header)
        panel = None if self.pages.current else self.panels.panel
        self.panels.setVisible(panel is not None)
        self.side.fit(self.width() - (self.panels.usual_width if panel else 0))
        covered = self.panels.fit(self.width() - self.side.sizeHint().width()) and bool(panel)
        if covered and panel and self.pages.isAncestorOf(self.frame.focusWidget() or self):
            panel.first.setFocus()
        self.pages.setHidden(covered)
