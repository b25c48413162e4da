"""A project's page: its instructions, files, model, tools and sampling values."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QCheckBox, QVBoxLayout

from inglenook.chats.project import Project
from inglenook.chats.records import ChatSettings
from inglenook.tools.records import FILES, PYTHON
from inglenook.ui.panes.model_picker import ModelPicker
from inglenook.ui.projects.commands import ProjectCommands
from inglenook.ui.projects.file_list import ProjectFileList
from inglenook.ui.settings.chat_rows import sampling_rows, thinking_rows
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, ElidedLabel, IconButton, Label
from inglenook.ui.widgets.editor import files_in
from inglenook.ui.widgets.forms import Form, FormRow
from inglenook.ui.widgets.setting_row import SettingRow
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError

CONTROL_WIDTH = 8


class ProjectPage(ScrollingColumn):
    closed = Signal()
    """Emitted when the project is deleted."""

    def __init__(self, shell: Shell, commands: ProjectCommands, project: Project) -> None:
        super().__init__(side=24, top=24)
        self.id = project.id
        self._shell, self._commands, self._projects = shell, commands, shell.services.projects
        self._project = project
        self.setAcceptDrops(True)
        self._add_title()
        hint = self.tr("Every chat in the project follows them, from its next message.")
        row = FormRow(
            "system_prompt", self.tr("Instructions"), hint, blank=self.tr("How it should answer")
        )
        self.instructions = Form(project.settings, [row], CONTROL_WIDTH)
        self.column.addWidget(self.instructions)
        self.files = ProjectFileList(shell, project.id)
        self.column.addWidget(self.files)
        self._add_new_chat_settings()
        self._add_sampling()
        self.column.addStretch()
        self.setFocusProxy(self.instructions.fields["system_prompt"].control)
        for form in self._forms:
            form.changed.connect(self._save)
        follow(self, shell.services.tools.sources, self._list_tools)
        follow(self, self._projects.stored, self._show)
        follow(self, shell.services.chats.all, self._count_chats)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if files_in(event.mimeData()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    dragMoveEvent = dragEnterEvent  # type: ignore[assignment]

    def dropEvent(self, event: QDropEvent) -> None:
        # Force a copy: after a move, the file manager would delete the dropped file.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        self._projects.files(self.id).add(files_in(event.mimeData()))

    @property
    def _forms(self) -> tuple[Form, ...]:
        return self.instructions, self.thinking, self.sampling

    def _add_title(self) -> None:
        self.title, self._about = ElidedLabel(kind="title"), Label(kind="dim", wrap=True)
        new = Button(self.tr("New chat"), "primary")
        new.setAccessibleName(self.tr("New chat in this project"))
        more = IconButton(self._shell.theme, "dots-three-bold", self.tr("More for this project"))
        new.clicked.connect(lambda: self._commands.new_chat(self.id))
        more.clicked.connect(
            lambda: self._commands.offer_menu(self.id, more.mapToGlobal(more.rect().bottomLeft()))
        )
        words = QVBoxLayout()
        words.setSpacing(0)
        words.addWidget(self.title)
        words.addWidget(self._about)
        row = WrappingRow()
        row.setSpacing(8)
        row.addLayout(words, 1)
        row.addWidget(new)
        row.addWidget(more)
        self.column.addLayout(row)
        self.column.addSpacing(8)

    def _add_new_chat_settings(self) -> None:
        self.column.addSpacing(12)
        self.column.addWidget(Label(self.tr("New chats start with"), "heading"))
        self.model = ModelPicker(self._shell)
        self.model.setToolTip("")
        self.model.clicked.connect(
            lambda: self.model.choose(partial(self._projects.set_model, self.id))
        )
        self._any_model = IconButton(self._shell.theme, "x", self.tr("Use whichever model is open"))
        self._any_model.clicked.connect(lambda: self._projects.set_model(self.id, None))
        row = WrappingRow()
        row.addWidget(Label(self.tr("Model")), 1)
        row.addWidget(self.model)
        row.addWidget(self._any_model)
        self.column.addLayout(row)
        self.thinking = Form(self._project.settings, thinking_rows(), CONTROL_WIDTH)
        self.column.addWidget(self.thinking)
        self.tools: dict[str, QCheckBox] = {}
        self._tool_rows: dict[str, SettingRow] = {}
        self._tool_column = QVBoxLayout()
        self._tool_column.setSpacing(12)
        self._tool_column.addWidget(Label(self.tr("Tools"), "dim"))
        self.column.addLayout(self._tool_column)

    def _add_sampling(self) -> None:
        self.column.addSpacing(12)
        self.column.addWidget(Label(self.tr("Sampling"), "heading"))
        hint = self.tr("For every chat in the project that has no value of its own.")
        self.column.addWidget(Label(hint, "small", wrap=True))
        rows = [replace(row, blank=row.blank or self.tr("Model’s own")) for row in sampling_rows()]
        self.sampling = Form(self._project.settings, rows, CONTROL_WIDTH)
        self.column.addWidget(self.sampling)

    def _list_tools(self, _: object) -> None:
        titles = {PYTHON: self.tr("Python"), FILES: self.tr("Search and read the files")}
        places = dict.fromkeys(titles, self.tr("Built in"))
        for source in self._shell.services.tools.sources.value:
            places.setdefault(
                source.name, source.place if source.enabled else self.tr("Switched off")
            )
        for name in self._project.settings.tools:
            places.setdefault(name, self.tr("Removed"))
        for name in places:
            if name not in self.tools:
                box = self.tools[name] = QCheckBox()
                box.setObjectName("tick")
                box.clicked.connect(partial(self._switch_tool, name))
                self._tool_rows[name] = SettingRow(titles.get(name, name), "", box, CONTROL_WIDTH)
                self._tool_column.addWidget(self._tool_rows[name])
        for name, row in self._tool_rows.items():
            row.setVisible(name in places)
            row.set_note(places.get(name, ""))
            self.tools[name].setChecked(name in self._project.settings.tools)

    def _switch_tool(self, name: str, _: bool = False) -> None:
        settings = self._project.settings
        others = tuple(each for each in settings.tools if each != name)
        self._save(
            replace(settings, tools=(*others, name) if self.tools[name].isChecked() else others)
        )

    def _save(self, settings: ChatSettings) -> None:
        try:
            self._projects.set_settings(self.id, settings)
        except InglenookError as error:
            self._shell.notice.report(error)

    def _show(self, _: object) -> None:
        if not (project := self._projects.get(self.id)):
            self.closed.emit()
            return
        self._project = project
        self.title.setText(project.name)
        self.model.show_model(project.model)
        if project.model is None:
            self.model.title.setText(self.tr("Whichever is open"))
        self._any_model.setVisible(project.model is not None)
        for form in self._forms:
            form.show_record(project.settings)
        self._list_tools(None)

    def _count_chats(self, _: object) -> None:
        count = len(self._projects.chats_in(self.id))
        words = {
            0: self.tr("Drag chats onto it in the sidebar, or start one."),
            1: self.tr("1 chat"),
        }
        self._about.setText(words.get(count, self.tr("{:,} chats").format(count)))
