"""The strip at the top of a pane: its model, where its chat is, and the buttons that act on it."""

from functools import partial

from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QMenu, QWidget

from inglenook.ui.panes.model_picker import ModelPicker
from inglenook.ui.widgets.controls import Button, ElidedLabel, IconButton, Label, set_tooltip
from inglenook.ui.window.actions import Command, pop_up
from inglenook.ui.window.shell import Shell

ICONS = {
    Command.SPLIT: "columns",
    Command.CHAT_SETTINGS: "sliders-horizontal",
    Command.CLOSE_PANE: "x",
}
PROJECT_WIDTH, LEAST_TEXT = 9, 5
"""In heights of a line: the most for a project's name, and the least of a text worth showing."""
MARGIN, GAP = 8, 2
IN_MENU = (
    *(Command.CHAT_SETTINGS, Command.INSPECT, Command.FIND),
    *(Command.EXPORT_MARKDOWN, Command.EXPORT_HTML, Command.EXPORT_JSON, Command.EXPORT_PDF),
    *(Command.RENAME, Command.PIN, Command.MOVE, Command.ARCHIVE, Command.DELETE),
    *(Command.SPLIT, Command.COMPARE, Command.KEEP_PANE, Command.CLOSE_PANE),
)


class PaneHeader(QFrame):
    """In a narrow pane its parts give way one by one. The menu has what their buttons do."""

    pressed = Signal()
    """Emitted before a command runs, so that this pane is made the active one first."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setObjectName("paneStrip")
        self.setMinimumWidth(1)
        self._actions = shell.actions
        self._project_name, self._is_archived = "", False
        self.picker = ModelPicker(shell)
        self.title = ElidedLabel(kind="small")
        self.title.setContentsMargins(8, 0, 8, 0)
        self.project = Button("", "quiet")
        self.project.setObjectName("smallLink")
        self.project.clicked.connect(partial(self._run, Command.PROJECT))
        self._chevron = Label("›", "small")
        self._archived = Label(self.tr("Archived"), "small")
        self._archived.setContentsMargins(4, 0, 8, 0)
        self.buttons = {
            command: IconButton(shell.theme, icon, command.tip) for command, icon in ICONS.items()
        }
        self.menu_button = IconButton(shell.theme, "dots-three-bold", self.tr("More"))
        row = QHBoxLayout(self)
        row.setContentsMargins(MARGIN, MARGIN, MARGIN, MARGIN)
        row.setSpacing(GAP)
        row.addWidget(self.picker)
        row.addStretch()
        for part in (self.project, self._chevron, self.title, self._archived):
            row.addWidget(part)
        for command, button in self.buttons.items():
            row.addWidget(button)
            button.clicked.connect(partial(self._run, command))
        row.insertWidget(row.count() - 1, self.menu_button)
        self.picker.clicked.connect(partial(self._run, Command.CHOOSE_MODEL))
        self.picker.changed.connect(self._fit)
        self.menu_button.clicked.connect(self._open_menu)
        self._actions[Command.CLOSE_PANE].enabledChanged.connect(self._fit)

    def show_title(self, title: str) -> None:
        if title != self.title.text():
            self.title.setText(title)
            set_tooltip(self.title, title)
            self._fit()

    def show_place(self, project: str, archived: bool) -> None:
        """Name the chat's project, if it has one, and say if the chat is archived."""
        if (project, archived) != (self._project_name, self._is_archived):
            self._project_name, self._is_archived = project, archived
            self.project.setAccessibleName(self.tr("Project: {}").format(project))
            set_tooltip(self.project, self.tr("Settings of the project “{}”").format(project))
            self._fit()

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._fit()
        return super().event(event)

    def _fit(self) -> None:
        """Give the model's name its width, and what is left to the other parts, by importance."""
        line, split = self.fontMetrics().height(), self._actions[Command.CLOSE_PANE].isEnabled()
        name = self.fontMetrics().elidedText(
            self._project_name, Qt.TextElideMode.ElideRight, PROJECT_WIDTH * line
        )
        self.project.setText(name.replace("&", "&&"))
        room = self.width() - 2 * MARGIN - self.menu_button.sizeHint().width() - GAP
        for_name = min(self.picker.width_of_name(), max(room, 0))
        room -= for_name

        def place(part: QWidget, wanted: object, most: int | None = None) -> bool:
            nonlocal room
            width = min(part.sizeHint().width(), most or room + 1) + GAP
            part.setVisible(shown := bool(wanted) and width <= room)
            room -= width * shown
            return shown

        # Among several panes the title tells them apart. Alone, the window's title has it too.
        has_title = split and place(self.title, self.title.text(), LEAST_TEXT * line)
        place(self.buttons[Command.CLOSE_PANE], split)
        place(self.buttons[Command.CHAT_SETTINGS], True)
        place(self.buttons[Command.SPLIT], not split)
        place(self._archived, self._is_archived)
        has_project = place(self.project, name)
        if not split:
            has_title = place(self.title, self.title.text(), LEAST_TEXT * line)
        place(self._chevron, has_project and has_title)
        rest_of_title = max(self.title.sizeHint().width() - LEAST_TEXT * line, 0) * has_title
        for_facts = min(self.picker.width_of_facts(), max(room // 2, room - rest_of_title))
        if for_facts < min(self.picker.width_of_facts(), LEAST_TEXT * line):
            for_facts = 0
        self.picker.show_facts(for_facts > 0)
        self.picker.setFixedWidth(for_name + for_facts)

    def _run(self, command: Command, checked: bool = False) -> None:
        self.pressed.emit()
        self._actions[command].trigger()

    def _open_menu(self) -> None:
        self.pressed.emit()
        commands = [Command.PROJECT] * bool(self._project_name) + [*IN_MENU]
        pop_up(self._actions.fill(QMenu(self), *commands), self.menu_button)
