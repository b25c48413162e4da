"""The one table of commands, which feeds the menus, the shortcuts and the command palette."""

from collections.abc import Callable, Mapping
from enum import Enum

from PySide6.QtCore import QT_TR_NOOP, QCoreApplication, QPoint, Qt
from PySide6.QtGui import QAccessible, QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget


class Menu(Enum):
    FILE = QT_TR_NOOP("&File")
    CHAT = QT_TR_NOOP("&Chat")
    VIEW = QT_TR_NOOP("&View")
    HELP = QT_TR_NOOP("&Help")


class Command(Enum):
    """Each member's value is its menu, its group within that menu, its title and its shortcuts."""

    NEW_CHAT = Menu.FILE, 0, QT_TR_NOOP("New chat"), "Ctrl+N"
    NEW_PROJECT_CHAT = Menu.FILE, 0, QT_TR_NOOP("New chat in this project"), "Ctrl+Shift+N"
    NEW_PROJECT = Menu.FILE, 0, QT_TR_NOOP("New project")
    SEARCH = Menu.FILE, 0, QT_TR_NOOP("Search all chats"), "Ctrl+K"
    SEARCH_PROJECT = Menu.FILE, 0, QT_TR_NOOP("Search this project"), "Ctrl+Shift+K"
    IMPORT = Menu.FILE, 1, QT_TR_NOOP("Import chats…")
    EXPORT_MARKDOWN = Menu.FILE, 1, QT_TR_NOOP("Export as Markdown…"), "Ctrl+Shift+S"
    EXPORT_HTML = Menu.FILE, 1, QT_TR_NOOP("Export as HTML…")
    EXPORT_JSON = Menu.FILE, 1, QT_TR_NOOP("Export as JSON…")
    EXPORT_PDF = Menu.FILE, 1, QT_TR_NOOP("Export as PDF…")
    BACK_UP = Menu.FILE, 1, QT_TR_NOOP("Back up everything…")
    RESTORE = Menu.FILE, 1, QT_TR_NOOP("Restore a backup…")
    MODELS = Menu.FILE, 2, QT_TR_NOOP("Models"), "Ctrl+Shift+M"
    TOOLS = Menu.FILE, 2, QT_TR_NOOP("Tools")
    PROJECT = Menu.FILE, 2, QT_TR_NOOP("Project settings")
    ARCHIVED = Menu.FILE, 2, QT_TR_NOOP("Archive")
    TRASH = Menu.FILE, 2, QT_TR_NOOP("Trash")
    SETTINGS = Menu.FILE, 2, QT_TR_NOOP("Settings"), "Ctrl+,"
    QUIT = Menu.FILE, 3, QT_TR_NOOP("Quit"), "Ctrl+Q"

    WRITE = Menu.CHAT, 0, QT_TR_NOOP("Go to the message box"), "Ctrl+L"
    PREVIOUS_MESSAGE = Menu.CHAT, 0, QT_TR_NOOP("Go to the previous message"), "Alt+Up"
    ATTACH = Menu.CHAT, 0, QT_TR_NOOP("Attach files…"), "Ctrl+O"
    ATTACH_FOLDER = Menu.CHAT, 0, QT_TR_NOOP("Attach a folder…")
    ATTACH_LINK = Menu.CHAT, 0, QT_TR_NOOP("Attach a link…")
    STOP = Menu.CHAT, 0, QT_TR_NOOP("Stop the reply"), "Ctrl+."
    RETRY = Menu.CHAT, 0, QT_TR_NOOP("Retry the last reply"), "Ctrl+R"
    EDIT = Menu.CHAT, 0, QT_TR_NOOP("Edit your last message"), "Ctrl+Shift+E"
    COPY_REPLY = Menu.CHAT, 0, QT_TR_NOOP("Copy the last reply"), "Ctrl+Shift+C"
    COPY_CODE = Menu.CHAT, 0, QT_TR_NOOP("Copy the code block")
    SAVE_CODE = Menu.CHAT, 0, QT_TR_NOOP("Save the code block as a file…")
    PREVIEW_SVG = Menu.CHAT, 0, QT_TR_NOOP("Preview the SVG, or show its code")
    UNDO_MESSAGE = Menu.CHAT, 0, QT_TR_NOOP("Undo deleting a message")
    FIND = Menu.CHAT, 0, QT_TR_NOOP("Find in this chat"), "Ctrl+F"
    ANSWER_CALL = Menu.CHAT, 0, QT_TR_NOOP("Go to the call that waits for you"), "Ctrl+J"
    CHOOSE_MODEL = Menu.CHAT, 1, QT_TR_NOOP("Choose a model"), "Ctrl+Shift+L"
    CHAT_SETTINGS = Menu.CHAT, 1, QT_TR_NOOP("Chat settings"), "Ctrl+;"
    CHAT_TOOLS = Menu.CHAT, 1, QT_TR_NOOP("Choose this chat’s tools"), "Ctrl+T"
    INSPECT = Menu.CHAT, 1, QT_TR_NOOP("What the model saw"), "Ctrl+I"
    SUMMARY = Menu.CHAT, 1, QT_TR_NOOP("Summary of earlier messages")
    RENAME = Menu.CHAT, 2, QT_TR_NOOP("Rename chat"), "F2"
    PIN = Menu.CHAT, 2, QT_TR_NOOP("Pin or unpin chat")
    MOVE = Menu.CHAT, 2, QT_TR_NOOP("Move to a project…"), "Ctrl+Shift+O"
    ARCHIVE = Menu.CHAT, 2, QT_TR_NOOP("Archive or unarchive chat"), "Ctrl+Shift+A"
    DELETE = Menu.CHAT, 2, QT_TR_NOOP("Delete chat"), "Ctrl+Shift+Backspace"
    UNDO_DELETE = Menu.CHAT, 2, QT_TR_NOOP("Undo deleting a chat"), "Ctrl+Shift+T"
    UNDO_FILING = Menu.CHAT, 2, QT_TR_NOOP("Undo the last change to the list")

    PALETTE = Menu.VIEW, 0, QT_TR_NOOP("Command palette"), "Ctrl+Shift+P"
    MENU = Menu.VIEW, 0, QT_TR_NOOP("Open the menu"), "F10"
    SIDEBAR = Menu.VIEW, 0, QT_TR_NOOP("Show or hide the sidebar"), "Ctrl+B"
    CHAT_LIST = Menu.VIEW, 1, QT_TR_NOOP("Go to the list of chats"), "Ctrl+Shift+B"
    NEXT_CHAT = Menu.VIEW, 1, QT_TR_NOOP("Next chat"), "Ctrl+PgDown"
    PREVIOUS_CHAT = Menu.VIEW, 1, QT_TR_NOOP("Previous chat"), "Ctrl+PgUp"
    SPLIT = Menu.VIEW, 2, QT_TR_NOOP("Split"), "Ctrl+\\"
    COMPARE = Menu.VIEW, 2, QT_TR_NOOP("Compare models side by side"), "Ctrl+Shift+D"
    KEEP_PANE = Menu.VIEW, 2, QT_TR_NOOP("Keep this one")
    UNDO_KEEP = Menu.VIEW, 2, QT_TR_NOOP("Undo “Keep this one”")
    NEXT_PANE = Menu.VIEW, 2, QT_TR_NOOP("Next pane"), "F6"
    CLOSE_PANE = Menu.VIEW, 2, QT_TR_NOOP("Close pane"), "Ctrl+W"
    LARGER = Menu.VIEW, 3, QT_TR_NOOP("Larger text"), "Ctrl++", "Ctrl+="
    SMALLER = Menu.VIEW, 3, QT_TR_NOOP("Smaller text"), "Ctrl+-"
    USUAL_SIZE = Menu.VIEW, 3, QT_TR_NOOP("Usual text size"), "Ctrl+0"
    USUAL_WIDTH = Menu.VIEW, 4, QT_TR_NOOP("Chat width: usual")
    WIDE = Menu.VIEW, 4, QT_TR_NOOP("Chat width: wide")
    FULL_WIDTH = Menu.VIEW, 4, QT_TR_NOOP("Chat width: full")
    WRAP_CODE = Menu.VIEW, 4, QT_TR_NOOP("Wrap or unwrap long lines of code"), "Alt+Z"
    LIGHT = Menu.VIEW, 5, QT_TR_NOOP("Theme: light")
    DARK = Menu.VIEW, 5, QT_TR_NOOP("Theme: dark")
    SYSTEM_THEME = Menu.VIEW, 5, QT_TR_NOOP("Theme: system")

    LOGS = Menu.HELP, 0, QT_TR_NOOP("Open the log folder")
    ABOUT = Menu.HELP, 0, QT_TR_NOOP("About Inglenook")

    def __init__(self, menu: Menu, group: int, title: str, *keys: str) -> None:
        self.menu = menu
        self.group = group
        self.shortcuts = keys
        self._title = title

    @property
    def title(self) -> str:
        return QCoreApplication.translate("Command", self._title)

    @property
    def shortcut(self) -> str:
        """The command's first shortcut, in this operating system's notation."""
        keys = QKeySequence(self.shortcuts[0] if self.shortcuts else "")
        return keys.toString(QKeySequence.SequenceFormat.NativeText)

    @property
    def tip(self) -> str:
        return f"{self.title} ({self.shortcut})" if self.shortcuts else self.title


def command_for(key: QKeyEvent) -> Command | None:
    keys = QKeySequence(key.keyCombination())
    return next((each for each in Command if keys in map(QKeySequence, each.shortcuts)), None)


class Actions(dict[Command, QAction]):
    """Holds one window's `QAction` for each `Command`."""

    def __init__(self, window: QWidget) -> None:
        super().__init__()
        for command in Command:
            action = self[command] = QAction(command.title, window)
            action.setShortcuts([QKeySequence(keys) for keys in command.shortcuts])
            window.addAction(action)

    def bind(self, handlers: Mapping[Command, Callable[[], object]]) -> None:
        for command, action in self.items():
            # Qt would pass `checked` to a handler that has an optional parameter.
            action.triggered.connect(lambda _=False, handler=handlers[command]: handler())

    def fill(self, menu: QMenu, *commands: Command) -> QMenu:
        """Add `commands` to `menu`, with a line between groups."""
        previous = commands[0]
        for command in commands:
            if (command.menu, command.group) != (previous.menu, previous.group):
                menu.addSeparator()
            menu.addAction(self[command])
            previous = command
        return menu

    def menus(self, parent: QWidget) -> list[QMenu]:
        return [
            self.fill(
                QMenu(QCoreApplication.translate("Menu", str(menu.value)), parent),
                *(command for command in Command if command.menu is menu),
            )
            for menu in Menu
        ]


def pop_up(menu: QMenu, at: QWidget | QPoint) -> None:
    """Show a menu once, under a button or at a point, without a nested event loop."""
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    if isinstance(at, QWidget):
        corner = at.mapToGlobal(at.rect().bottomLeft())
        overhang = corner.x() + menu.sizeHint().width() - at.window().geometry().right()
        at = corner - QPoint(max(0, overhang + 8), 0)
    menu.popup(at)
    if QAccessible.isActive() and not menu.activeAction():
        # Orca says nothing about a menu until one of its items is chosen.
        menu.focusNextChild()
