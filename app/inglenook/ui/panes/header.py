"""The strip at the top of a pane: its model, and the buttons that act on its chat."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QSizePolicy

from inglenook.ui.panes.model_picker import ModelPicker
from inglenook.ui.widgets.controls import Button, ElidedLabel, IconButton, set_tooltip
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.shell import Shell

ICONS = {
    Command.SPLIT: "columns",
    Command.CHAT_SETTINGS: "sliders-horizontal",
    Command.CLOSE_PANE: "x",
}
PROJECT_WIDTH = 160
IN_MENU = (
    *(Command.FIND, Command.INSPECT),
    *(Command.EXPORT_MARKDOWN, Command.EXPORT_HTML, Command.EXPORT_JSON, Command.EXPORT_PDF),
    *(Command.RENAME, Command.PIN, Command.MOVE, Command.ARCHIVE, Command.DELETE),
    *(Command.SPLIT, Command.CLOSE_PANE),
)


class PaneHeader(QFrame):
    pressed = Signal()
    """Emitted before a command runs, so that this pane is made the active one first."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setObjectName("paneStrip")
        self._actions = shell.actions
        self.picker = ModelPicker(shell)
        self.title = ElidedLabel(kind="small")
        """The chat's title, shown only when there are several panes."""
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.project = Button("", "quiet")
        self.project.clicked.connect(partial(self._run, Command.PROJECT))
        self._archived = ElidedLabel(self.tr("Archived"), "small")
        self._archived.setContentsMargins(4, 0, 8, 0)
        self._archived.hide()
        self.project.setIcon(shell.theme.icon("folder-simple"))
        self.project.setMinimumWidth(32)
        self.project.hide()
        self.buttons = {
            command: IconButton(shell.theme, icon, command.tip) for command, icon in ICONS.items()
        }
        self.menu_button = IconButton(shell.theme, "dots-three-bold", self.tr("More"))
        row = QHBoxLayout(self)
        row.setContentsMargins(8, 8, 8, 8)
        row.setSpacing(2)
        row.addWidget(self.picker)
        row.addSpacing(4)
        row.addWidget(self.title, 1)
        row.addWidget(self._archived)
        row.addWidget(self.project)
        for command, button in self.buttons.items():
            row.addWidget(button)
            button.clicked.connect(partial(self._run, command))
        row.insertWidget(row.count() - 1, self.menu_button)
        self.picker.clicked.connect(partial(self._run, Command.CHOOSE_MODEL))
        self.menu_button.clicked.connect(self._open_menu)

    def show_title(self, title: str) -> None:
        self.title.setText(title)
        set_tooltip(self.title, title)

    def show_place(self, project: str, archived: bool) -> None:
        """Name the chat's project, if it has one, and say if the chat is archived."""
        short = self.fontMetrics().elidedText(project, Qt.TextElideMode.ElideRight, PROJECT_WIDTH)
        self.project.setText(" " + short.replace("&", "&&"))
        self.project.setAccessibleName(self.tr("Project: {}").format(project))
        set_tooltip(self.project, self.tr("Settings of the project “{}”").format(project))
        self.project.setVisible(bool(project))
        self._archived.setVisible(archived)

    def _run(self, command: Command, checked: bool = False) -> None:
        self.pressed.emit()
        self._actions[command].trigger()

    def _open_menu(self) -> None:
        self.pressed.emit()
        pop_up(self._actions.fill(QMenu(self), *IN_MENU), self.menu_button)
