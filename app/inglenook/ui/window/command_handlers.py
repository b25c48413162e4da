"""What each command does, and when it can be used."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint
from PySide6.QtWidgets import QMenu, QMenuBar

from inglenook.ui.panels.panel_host import PanelHost
from inglenook.ui.panes.pane import Pane
from inglenook.ui.panes.panes import MOST_PANES
from inglenook.ui.sidebar.chat_commands import ChatCommands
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
NEED_MESSAGES = (*EXPORTS, Command.RETRY, Command.EDIT, Command.COPY_REPLY, Command.FIND)


class CommandHandlers(QObject):
    def __init__(
        self, shell: Shell, side: SideColumn, pages: Pages, panels: PanelHost, chats: ChatCommands
    ) -> None:
        super().__init__(pages)
        self._shell, self._side, self._pages, self._panes = shell, side, pages, pages.panes
        panes, in_pane = pages.panes, self._in_pane
        shell.actions.bind(
            {
                Command.NEW_CHAT: chats.new,
                Command.SEARCH: side.search,
                **{command: partial(self._export, kind) for command, kind in EXPORTS.items()},
                Command.IMPORT: partial(pages.toggle, Command.IMPORT),
                Command.MODELS: partial(pages.toggle, Command.MODELS),
                Command.TOOLS: partial(pages.toggle, Command.TOOLS),
                Command.TRASH: partial(pages.toggle, Command.TRASH),
                Command.SETTINGS: partial(pages.toggle, Command.SETTINGS),
                Command.QUIT: lambda: pages.window().close(),
                Command.WRITE: partial(pages.go, None),
                Command.ATTACH: in_pane(lambda pane: pane.tray.choose()),
                Command.ATTACH_FOLDER: in_pane(lambda pane: pane.tray.choose(folder=True)),
                Command.STOP: lambda: panes.active.stop(),
                Command.RETRY: in_pane(Pane.retry),
                Command.EDIT: in_pane(Pane.edit_last),
                Command.COPY_REPLY: lambda: panes.active.copy_reply(),
                Command.FIND: in_pane(Pane.open_find),
                Command.ANSWER_CALL: in_pane(lambda pane: pane.transcript.focus_waiting_call()),
                Command.CHAT_TOOLS: in_pane(lambda pane: pane.tools.open_menu()),
                Command.CHOOSE_MODEL: in_pane(Pane.offer_models),
                Command.CHAT_SETTINGS: in_pane(lambda _: panels.toggle(Command.CHAT_SETTINGS)),
                Command.INSPECT: in_pane(lambda _: panels.toggle(Command.INSPECT)),
                Command.SUMMARY: in_pane(lambda _: panels.toggle(Command.SUMMARY)),
                Command.RENAME: lambda: chats.rename(chats.target),
                Command.PIN: lambda: chats.pin(chats.target),
                Command.DELETE: lambda: chats.delete(chats.target.id),
                Command.UNDO_DELETE: chats.undo_delete,
                Command.PALETTE: self._open_palette,
                Command.MENU: self._open_menu,
                Command.SIDEBAR: side.toggle,
                Command.NEXT_CHAT: partial(chats.step, 1),
                Command.PREVIOUS_CHAT: partial(chats.step, -1),
                Command.SPLIT: in_pane(lambda _: panes.split()),
                Command.NEXT_PANE: in_pane(lambda _: panes.activate_next()),
                Command.CLOSE_PANE: in_pane(lambda _: panes.close_active()),
                Command.LARGER: partial(self._resize_text, 1),
                Command.SMALLER: partial(self._resize_text, -1),
                Command.USUAL_SIZE: partial(shell.change_settings, text_size=100),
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
        follow(self, shell.services.chats.trashed, self._enable)
        follow(self, shell.services.chats.writing, self._enable)
        follow(self, shell.services.chats.asking, self._enable)

    def _in_pane(self, act: Callable[[Pane], object]) -> Callable[[], None]:
        def run() -> None:
            if self._pages.current:
                self._pages.go(None)
            act(self._panes.active)

        return run

    def _enable(self, _: object = None) -> None:
        if not self._panes.all:
            return
        conversation, count = self._panes.active.conversation, len(self._panes.all)
        chat = conversation.chat.value
        listed = conversation.branch or chat.draft or chat.attached
        usable = {
            **dict.fromkeys(NEED_MESSAGES, conversation.branch),
            **dict.fromkeys(
                (Command.RENAME, Command.PIN, Command.DELETE),
                listed or self._side.sidebar.chats.hasFocus(),
            ),
            Command.STOP: conversation.id in self._shell.services.chats.writing.value,
            Command.ANSWER_CALL: conversation.id in self._shell.services.chats.asking.value,
            Command.UNDO_DELETE: self._shell.services.chats.trashed.value,
            Command.SPLIT: count < MOST_PANES,
            Command.NEXT_PANE: count > 1,
            Command.CLOSE_PANE: count > 1,
        }
        for command, enabled in usable.items():
            self._shell.actions[command].setEnabled(bool(enabled))

    def _export(self, kind: "Format") -> None:
        from inglenook.ui.transfer.export_dialog import ExportDialog

        chat = self._panes.active.conversation.chat.value
        ExportDialog(self._shell, chat, kind, self._pages).open()

    def _resize_text(self, step: int) -> None:
        from inglenook.ui.settings.page import TEXT_SIZES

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

    def _open_palette(self) -> None:
        from inglenook.ui.widgets.chooser import Choice, Chooser

        choices = [
            Choice(command.title, action.trigger, command.shortcut)
            for command, action in self._shell.actions.items()
            if action.isEnabled() and command is not Command.PALETTE
        ]
        window = self._pages.window()
        palette = Chooser(self.tr("Type a command"), choices, self._shell.theme, window)
        corner = QPoint((window.width() - PALETTE_WIDTH) // 2, 56)
        palette.open(window.mapToGlobal(corner), PALETTE_WIDTH)
