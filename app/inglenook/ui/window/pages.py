"""Switches between the panes and the full-window pages, building each page on first use."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QStackedWidget, QWidget

from inglenook.ui.panes.panes import Panes
from inglenook.ui.projects.commands import ProjectCommands
from inglenook.ui.transfer.import_queue import ImportQueue
from inglenook.ui.widgets.screen_reader import set_role
from inglenook.ui.widgets.setting_row import reveal_setting
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell

if TYPE_CHECKING:
    from inglenook.ui.models.page import ModelsPage
    from inglenook.ui.settings.page import SettingsPage


class Pages(QStackedWidget):
    model_chosen = Signal(str)
    chat_setting_wanted = Signal(str)
    """Emitted with the title of a setting that a search has found in Chat settings."""

    def __init__(
        self, shell: Shell, panes: Panes, importer: ImportQueue, projects: ProjectCommands
    ) -> None:
        super().__init__()
        self.importer, self._projects = importer, projects
        self.project: str | None = None
        """The id of the project whose page is showing."""
        projects.opened.connect(self.show_project)
        self._shell, self.panes = shell, panes
        self.current: Command | None = None
        """The command that opened the page, or None while the panes show."""
        self._built: dict[Command | None, QWidget] = {None: panes}
        self._models: ModelsPage | None = None
        self._settings: SettingsPage | None = None
        self.addWidget(panes)

    def go(self, page: Command | None) -> None:
        if page and page not in self._built:
            self._built[page] = self._build(page)
            self.addWidget(self._built[page])
        self.current = page
        set_role(self, QAccessible.Role.Client)  # Building a page can undo this.
        if page is not Command.PROJECT:
            self.project = None
        self.setCurrentWidget(self._built[page])
        if page is not Command.PROJECT and (left := self._built.pop(Command.PROJECT, None)):
            left.deleteLater()
        if (view := self.parentWidget()) and view.isVisible():  # A panel may be covering this.
            (self._built[page] if page else self.panes.active.box).setFocus()

    def toggle(self, page: Command) -> None:
        self.go(None if self.current is page else page)

    def show_project(self, project: str) -> None:
        from inglenook.ui.projects.page import ProjectPage

        if project != self.project and (found := self._shell.services.projects.get(project)):
            before = self._built.get(Command.PROJECT)
            page = self._built[Command.PROJECT] = ProjectPage(self._shell, self._projects, found)
            page.closed.connect(lambda: self.go(None) if self.project == project else None)
            self.addWidget(page)
            self.project = project
            self.go(Command.PROJECT)
            if before:
                before.deleteLater()

    def show_model(self, name: str) -> None:
        self.go(Command.MODELS)
        if self._models:
            self._models.show_model(name)

    def find_text(self) -> None:
        """Search the settings if they are showing, and otherwise the active pane's chat."""
        if self._settings and self.current is Command.SETTINGS:
            self._settings.open_search()
        else:
            self.go(None)
            self.panes.active.open_find()

    def _show_model_setting(self, title: str) -> None:
        name = self.panes.active.conversation.model or ""
        if self._shell.services.models.remote.named(name):
            self.chat_setting_wanted.emit(title)  # That is where its context length is set.
            return
        self.show_model(name)
        if not (self._models and reveal_setting(self._models, title)):
            self._shell.notice.tell(self.tr("Open a model to set its “{}”.").format(title))

    def _build(self, page: Command) -> QWidget:
        if page is Command.SETTINGS:
            from inglenook.ui.settings.page import SettingsPage

            self._settings = SettingsPage(self._shell)
            self._settings.chat_setting_wanted.connect(self.chat_setting_wanted)
            self._settings.model_setting_wanted.connect(self._show_model_setting)
            return self._settings
        if page is Command.IMPORT:
            from inglenook.ui.transfer.import_page import ImportPage

            return ImportPage(self._shell, self.importer)
        if page is Command.TOOLS:
            from inglenook.ui.tools.page import ToolsPage

            return ToolsPage(self._shell)
        if page is Command.ARCHIVED:
            from inglenook.ui.window.archive_page import ArchivePage

            return ArchivePage(self._shell, self._projects.chats)
        if page is Command.TRASH:
            from inglenook.ui.window.trash_page import TrashPage

            return TrashPage(self._shell)
        from inglenook.ui.models.page import ModelsPage

        self._models = ModelsPage(self._shell)
        self._models.chosen.connect(self.model_chosen)
        return self._models
