"""What each command does, and when it can be used."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QMenuBar

from inglenook.ui.code.commands import CodeCommands
from inglenook.ui.panels.panel_host import PanelHost
from inglenook.ui.panes.compare_commands import CompareCommands
from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import MOST_PANES
from inglenook.ui.projects.commands import ProjectCommands
from inglenook.ui.sidebar.side_column import SideColumn
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.pages import Pages
from inglenook.ui.window.shell import Shell, follow, open_folder

if TYPE_CHECKING:
    from inglenook.ui.transfer.export_dialog import Format

PALETTE_WIDTH = 480
EXPORTS: dict[Command, "Format"] = {
    Command.EXPORT_MARKDOWN: "md",
    Command.EXPORT_HTML: "html",
    Command.EXPORT_JSON: "json",
    Command.EXPORT_PDF: "pdf",
}
NEED_PROJECT = Command.NEW_PROJECT_CHAT, Command.SEARCH_PROJECT, Command.PROJECT
NEED_MESSAGES = (
    *EXPORTS,
    Command.PREVIOUS_MESSAGE,
    Command.RETRY,
    Command.EDIT,
    Command.COPY_REPLY,
    Command.COPY_CODE,
    Command.SAVE_CODE,
    Command.PREVIEW_SVG,
)


class CommandHandlers(QObject):
    def __init__(
        self,
        shell: Shell,
        side: SideColumn,
        pages: Pages,
        panels: PanelHost,
        projects: ProjectCommands,
    ) -> None:
        super().__init__(pages)
        self._shell, self._side, self._pages, self._panes = shell, side, pages, pages.panes
        panes, in_pane = pages.panes, self._in_pane
        self._projects = projects
        comparing = self._comparing = CompareCommands(shell, panes)
        chats, filing, in_project = projects.chats, projects.chats.filing, self._in_project
        code = CodeCommands(shell, pages)
        shell.actions.bind(
            {
                Command.NEW_CHAT: chats.new,
                Command.NEW_PROJECT_CHAT: in_project(projects.new_chat),
                Command.NEW_PROJECT: projects.create,
                Command.SEARCH_PROJECT: in_project(side.search),
                Command.PROJECT: in_project(pages.show_project),
                Command.ARCHIVED: partial(pages.toggle, Command.ARCHIVED),
                Command.SEARCH: side.search,
                **{command: partial(self._export, kind) for command, kind in EXPORTS.items()},
                Command.IMPORT: partial(pages.toggle, Command.IMPORT),
                Command.BACK_UP: self._back_up,
                Command.RESTORE: self._restore,
                Command.MODELS: partial(pages.toggle, Command.MODELS),
                Command.TOOLS: partial(pages.toggle, Command.TOOLS),
                Command.TRASH: partial(pages.toggle, Command.TRASH),
                Command.SETTINGS: partial(pages.toggle, Command.SETTINGS),
                Command.QUIT: lambda: pages.window().close(),
                Command.WRITE: partial(pages.go, None),
                Command.PREVIOUS_MESSAGE: in_pane(lambda pane: pane.transcript.step_focus(-1)),
                Command.ATTACH: in_pane(lambda pane: pane.tray.choose()),
                Command.ATTACH_FOLDER: in_pane(lambda pane: pane.tray.choose(folder=True)),
                Command.ATTACH_LINK: in_pane(lambda pane: pane.tray.links.ask()),
                Command.STOP: panes.stop,
                Command.RETRY: in_pane(Pane.retry),
                Command.EDIT: in_pane(Pane.edit_last),
                Command.COPY_REPLY: lambda: panes.active.copy_reply(),
                Command.COPY_CODE: in_pane(code.copy),
                Command.SAVE_CODE: in_pane(code.save),
                Command.PREVIEW_SVG: in_pane(code.toggle_preview),
                Command.WRAP_CODE: code.toggle_wrapping,
                Command.UNDO_MESSAGE: in_pane(self._undo_message),
                Command.FIND: pages.find_text,
                Command.ANSWER_CALL: chats.go_to_waiting_call,
                Command.CHAT_TOOLS: in_pane(lambda pane: pane.tools.open_menu()),
                Command.CHOOSE_MODEL: in_pane(Pane.offer_models),
                Command.CHAT_SETTINGS: in_pane(lambda _: panels.toggle(Command.CHAT_SETTINGS)),
                Command.INSPECT: in_pane(lambda _: panels.toggle(Command.INSPECT)),
                Command.SUMMARY: in_pane(lambda _: panels.toggle(Command.SUMMARY)),
                Command.RENAME: self._rename,
                Command.PIN: lambda: chats.pin(chats.target),
                Command.MOVE: lambda: filing.offer_projects(chats.targets),
                Command.ARCHIVE: lambda: filing.archive(chats.targets),
                Command.DELETE: self._delete,
                Command.UNDO_FILING: filing.undo,
                Command.CHAT_LIST: side.focus_list,
                Command.UNDO_DELETE: chats.undo_delete,
                Command.PALETTE: self._open_palette,
                Command.MENU: self._open_menu,
                Command.SIDEBAR: side.toggle,
                Command.NEXT_CHAT: partial(chats.step, 1),
                Command.PREVIOUS_CHAT: partial(chats.step, -1),
                Command.SPLIT: in_pane(lambda _: comparing.split()),
                Command.COMPARE: in_pane(lambda _: comparing.compare()),
                Command.KEEP_PANE: in_pane(lambda _: comparing.keep()),
                Command.UNDO_KEEP: in_pane(lambda _: comparing.undo_keep()),
                Command.NEXT_PANE: in_pane(lambda _: panes.activate_next()),
                Command.CLOSE_PANE: in_pane(lambda _: panes.close_active()),
                Command.LARGER: partial(self._resize_text, 1),
                Command.SMALLER: partial(self._resize_text, -1),
                Command.USUAL_SIZE: partial(shell.change_settings, text_size=100),
                Command.USUAL_WIDTH: partial(shell.change_settings, chat_width="usual"),
                Command.WIDE: partial(shell.change_settings, chat_width="wide"),
                Command.FULL_WIDTH: partial(shell.change_settings, chat_width="full"),
                Command.LIGHT: partial(shell.change_settings, theme="light"),
                Command.DARK: partial(shell.change_settings, theme="dark"),
                Command.SYSTEM_THEME: partial(shell.change_settings, theme="system"),
                Command.LOGS: partial(open_folder, shell.services.folders.logs),
                Command.ABOUT: self._open_about,
            }
        )
        if sys.platform == "darwin":
            self._bar = QMenuBar()
            for menu in shell.actions.menus(self._bar):
                self._bar.addMenu(menu)
        panes.changed.connect(self._enable)
        side.sidebar.chats.focus_changed.connect(self._enable)
        side.sidebar.chats.picked_changed.connect(self._enable)
        pages.currentChanged.connect(self._enable)
        pages.chat_setting_wanted.connect(lambda _: pages.go(None))
        pages.chat_setting_wanted.connect(panels.show_chat_settings)
        follow(self, comparing.before_keep, self._enable)
        follow(self, filing.last_undo, self._enable)
        follow(self, shell.services.projects.stored, self._enable)
        follow(self, shell.services.chats.trashed, self._enable)
        follow(self, shell.services.chats.deletions.undoable, self._enable)
        follow(self, shell.services.chats.writing, self._enable)
        follow(self, shell.services.chats.asking, self._enable)

    def _in_pane(self, act: Callable[[Pane], object]) -> Callable[[], None]:
        def run() -> None:
            if self._pages.current:
                self._pages.go(None)
            act(self._panes.active)

        return run

    def _in_project(self, act: Callable[[str], object]) -> Callable[[], object]:
        return lambda: (project := self._project()) and act(project)

    def _project(self) -> str | None:
        """The project that has the keyboard's focus, or whose page or chat is showing."""
        chat = self._panes.active.conversation.chat.value
        wanted = self._projects.pointed or self._pages.project or chat.project
        return wanted if self._shell.services.projects.get(wanted) else None

    def _rename(self) -> None:
        if project := self._projects.pointed or self._pages.project:
            self._projects.rename(project)
        else:
            self._projects.chats.rename(self._projects.chats.target)

    def _delete(self) -> None:
        if (project := self._projects.pointed) and not self._side.sidebar.chats.picked:
            self._projects.delete(project)
        else:
            self._projects.chats.delete_targets()

    def _enable(self, _: object = None) -> None:
        if not self._panes.all:
            return
        conversation, count = self._panes.active.conversation, len(self._panes.all)
        chat = conversation.chat.value
        listed = conversation.branch or chat.has_unsent
        chats = self._side.sidebar.chats
        pointed = chats.picked or (chats.hasFocus() and chats.chats.chat_at(chats.currentIndex()))
        writing = self._shell.services.chats.writing.value
        has_target = listed or pointed or self._projects.pointed
        usable = {
            **dict.fromkeys(NEED_PROJECT, self._project()),
            Command.ARCHIVE: listed or pointed,
            Command.UNDO_FILING: self._projects.chats.filing.last_undo.value,
            **dict.fromkeys(NEED_MESSAGES, conversation.branch),
            **{each: True for each, kind in EXPORTS.items() if kind != "pdf" and chats.picked},
            **dict.fromkeys((Command.PIN, Command.DELETE), has_target),
            Command.RENAME: has_target or self._pages.project,
            Command.FIND: conversation.branch or self._pages.current is Command.SETTINGS,
            Command.STOP: any(pane.conversation.id in writing for pane in self._panes.addressed),
            Command.ANSWER_CALL: self._shell.services.chats.asking.value,
            Command.UNDO_MESSAGE: self._shell.services.chats.deletions.to_undo(conversation),
            Command.UNDO_DELETE: self._shell.services.chats.trashed.value,
            Command.SPLIT: count < MOST_PANES,
            Command.COMPARE: not self._panes.comparison,
            Command.KEEP_PANE: count > 1,
            Command.UNDO_KEEP: self._comparing.before_keep.value and count == 1,
            Command.NEXT_PANE: count > 1,
            Command.CLOSE_PANE: count > 1,
        }
        for command, enabled in usable.items():
            self._shell.actions[command].setEnabled(bool(enabled))

    def _export(self, kind: "Format") -> None:
        from inglenook.ui.transfer.export_dialog import ExportDialog

        if kind != "pdf" and (picked := self._side.sidebar.chats.picked):
            self._projects.chats.filing.export(picked, kind)
            return
        chat = self._panes.active.conversation.chat.value
        ExportDialog(self._shell, chat, kind, self._pages).open()

    def _back_up(self) -> None:
        from inglenook.ui.transfer.backup_dialogs import BackupDialog

        BackupDialog(self._shell, self._pages).open()

    def _restore(self) -> None:
        from inglenook.ui.transfer.backup_dialogs import RestoreDialog

        RestoreDialog(self._shell, self._pages.importer.restore, self._pages).open()

    def _resize_text(self, step: int) -> None:
        from inglenook.ui.settings.app_rows import TEXT_SIZES

        now = self._shell.services.settings.value.text_size
        further = (size for size in TEXT_SIZES[::step] if (size - now) * step > 0)
        self._shell.change_settings(text_size=next(further, now))

    def _open_menu(self) -> None:
        menu = QMenu(self._side)
        for part in self._shell.actions.menus(menu):
            menu.addMenu(part)
        pop_up(menu, self._side.menu_button)

    def _open_about(self) -> None:
        from inglenook.ui.window.about_dialog import AboutDialog

        AboutDialog(self._pages).show()

    def _undo_message(self, pane: Pane) -> None:
        if conversation := self._shell.services.chats.deletions.to_undo(pane.conversation):
            if conversation is not pane.conversation:
                pane = self._panes.open(conversation)
            pane.requests.undo(conversation)

    def _open_palette(self) -> None:
        from inglenook.ui.transcript.palette_choices import with_message_actions
        from inglenook.ui.widgets.chooser import Choice, Chooser, top_centre

        choices = [
            Choice(command.title, action.trigger, command.shortcut)
            for command, action in self._shell.actions.items()
            if action.isEnabled() and command is not Command.PALETTE
        ]
        choices = with_message_actions(choices, self._panes.active.transcript)
        window = self._pages.window()
        palette = Chooser(self.tr("Type a command"), choices, self._shell.theme, window)
        palette.open(top_centre(window, PALETTE_WIDTH), PALETTE_WIDTH)
