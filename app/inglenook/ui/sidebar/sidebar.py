"""The sidebar, and the rail of icons that it collapses to."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QStackedLayout,
    QVBoxLayout,
    QWidget,
)

from inglenook.chats.conversation import Conversation
from inglenook.ui.sidebar.chat_list import ChatList
from inglenook.ui.sidebar.search import ChatSearch
from inglenook.ui.sidebar.selection_bar import SelectionBar
from inglenook.ui.sidebar.status_line import StatusLine
from inglenook.ui.widgets.columns import sidebar_width
from inglenook.ui.widgets.controls import (
    Button,
    ButtonKind,
    IconButton,
    Label,
    set_kind,
    set_style_property,
    set_tooltip,
)
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, follow

ICONS = {
    Command.SIDEBAR: "caret-double-left",
    Command.MENU: "list",
    Command.NEW_CHAT: "plus",
    Command.SEARCH: "magnifying-glass",
    Command.MODELS: "cube",
    Command.TOOLS: "wrench",
    Command.NEW_PROJECT: "folder-simple-plus",
    Command.ARCHIVED: "archive",
    Command.TRASH: "trash",
    Command.SETTINGS: "gear-six",
}
NOT_ON_THE_RAIL = Command.NEW_PROJECT, Command.ARCHIVED, Command.TRASH
LEAST_LINES = 30
"""The height, in lines of text, that the sidebar needs to give each page a row."""


def _icon_button(shell: Shell, command: Command) -> IconButton:
    button = IconButton(shell.theme, ICONS[command], command.tip)
    button.clicked.connect(shell.actions[command].trigger)
    return button


class Sidebar(QFrame):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        self._shell = shell
        self.menu_button = _icon_button(shell, Command.MENU)
        top = QHBoxLayout()
        top.setContentsMargins(10, 0, 0, 6)
        top.setSpacing(0)
        top.addWidget(Label("Inglenook", "heading"), 1)
        top.addWidget(self.menu_button)
        top.addWidget(_icon_button(shell, Command.SIDEBAR))
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 10, 12, 8)
        column.setSpacing(2)
        column.addLayout(top)
        new = self._row(Command.NEW_CHAT, "")
        new.setObjectName("newChat")
        _hint(new, Command.NEW_CHAT)
        self.search = ChatSearch(shell)
        self._search_hint = _hint(self.search, Command.SEARCH)
        self.chats = ChatList(shell)
        self._lists = QStackedLayout()
        column.addWidget(new)
        column.addSpacing(2)
        column.addWidget(self.search)
        column.addWidget(self.search.scope)
        # Once there is a project, the list's heading has the button that adds another.
        self._first_project = self._row(Command.NEW_PROJECT, "quiet")
        column.addLayout(self._lists, 1)
        self.selection = SelectionBar(shell, self.chats)
        column.addWidget(self.selection)
        self._lists.addWidget(self.chats)
        self._lists.addWidget(self.search.results)
        self._cards = QVBoxLayout()
        column.addLayout(self._cards)
        column.addSpacing(4)
        self._foot = QBoxLayout(QBoxLayout.Direction.TopToBottom)
        column.addLayout(self._foot)
        self._foot.addWidget(self._first_project)
        self.pages: dict[Command, QAbstractButton] = {}
        for command in (
            Command.ARCHIVED,
            Command.TRASH,
            Command.MODELS,
            Command.TOOLS,
            Command.SETTINGS,
        ):
            self.pages[command] = self._row(command, "quiet")
            self._foot.addWidget(self.pages[command])
        self.status = StatusLine(shell)
        column.addWidget(self.status)
        self.search.textChanged.connect(self._switch_lists)
        self.search.narrowed.connect(self._switch_lists)
        shell.theme.changed.connect(self._fit_text_size)
        self._fit_text_size()
        follow(self, shell.services.chats.trashed, self._show_put_away)
        follow(self, shell.services.chats.archived, self._show_put_away)
        follow(self, shell.services.projects.stored, self._show_put_away)

    def add_card(self, card: QWidget) -> None:
        """Add a card below the list of chats."""
        self._cards.addWidget(card)

    def mark(self, page: Command | None, conversation: Conversation, project: str | None) -> None:
        """Highlight the open page's button or `project`, or the open chat if no page is showing."""
        for command, button in self.pages.items():
            # A checked button would look right too, but a screen reader calls it a check box.
            set_kind(button, "current" if command is page else "quiet")
        if page:
            self.chats.mark_open(project, project)
        else:
            self.chats.mark_open(conversation.id, conversation.chat.value.project)
        self.status.prefer(conversation.model)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_height()

    def _fit_height(self) -> None:
        """In a low window the buttons at the foot become a row of icons, to make room."""
        low = self.height() < LEAST_LINES * QFontMetrics(self._shell.theme.font).height()
        directions = QBoxLayout.Direction
        self._foot.setDirection(directions.LeftToRight if low else directions.TopToBottom)
        for command, button in {Command.NEW_PROJECT: self._first_project, **self.pages}.items():
            button.setText("" if low else f" {command.title}")
            set_style_property(button, "iconOnly", low)
            button.setAccessibleName(command.title)
            set_tooltip(button, command.tip if low else "")

    def _row(self, command: Command, kind: ButtonKind) -> Button:
        button = Button(" " + command.title, kind)
        button.setIcon(self._shell.theme.icon(ICONS[command]))
        button.clicked.connect(self._shell.actions[command].trigger)
        return button

    def _switch_lists(self) -> None:
        text, has_projects = self.search.text(), bool(self._shell.services.projects.all)
        self.search.scope.setVisible(has_projects and bool(text.strip() or self.search.project))
        self._first_project.setVisible(not has_projects and not text.strip())
        self._lists.setCurrentIndex(bool(text.strip()))
        words = self.search.placeholderText() + self._search_hint.text()
        theme = self._shell.theme
        needed = QFontMetrics(theme.font).horizontalAdvance(words) + theme.icon_size + 48
        fits = needed < self.minimumWidth()
        self._search_hint.setVisible(fits and not text and not self.search.project)

    def _show_put_away(self, _: object) -> None:
        chats, projects = self._shell.services.chats, self._shell.services.projects
        self.pages[Command.TRASH].setVisible(bool(chats.trashed.value or projects.trashed))
        self.pages[Command.ARCHIVED].setVisible(bool(chats.archived.value))
        self._switch_lists()
        self.search.search_soon()

    def _fit_text_size(self) -> None:
        self.setFixedWidth(sidebar_width(self._shell.theme))
        self._fit_height()
        self._switch_lists()


def _hint(control: QWidget, command: Command) -> Label:
    """Show a command's keyboard shortcut at the end of a control."""
    hint = Label(command.shortcut, "small")
    hint.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
    row = QHBoxLayout(control)
    row.setContentsMargins(0, 0, 10, 0)
    row.addWidget(hint, alignment=Qt.AlignmentFlag.AlignRight)
    return hint


class IconRail(QFrame):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setObjectName("sidebar")
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 10, 8, 12)
        column.setSpacing(8)
        buttons = {
            command: _icon_button(shell, command)
            for command in ICONS
            if command not in NOT_ON_THE_RAIL
        }
        for command, button in buttons.items():
            if command is Command.MODELS:
                column.addStretch()
            column.addWidget(button)
        self.menu_button = buttons[Command.MENU]
        buttons[Command.SIDEBAR].change("caret-double-right", Command.SIDEBAR.tip)
