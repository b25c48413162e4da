"""The Settings page. A new setting is a field of `Settings` and one row here."""

from msgspec.structs import asdict
from PySide6.QtWidgets import QHBoxLayout

from inglenook.settings import Settings
from inglenook.ui.settings.remotes_section import RemotesSection
from inglenook.ui.settings.rpc_section import RpcSection
from inglenook.ui.settings.server_section import ServerSection
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label
from inglenook.ui.widgets.forms import Form, FormRow
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, follow, open_folder

TEXT_SIZES = (70, 80, 90, 100, 110, 125, 150, 175, 200)


class SettingsPage(ScrollingColumn):
    def __init__(self, shell: Shell) -> None:
        super().__init__(side=24, top=24)
        self._shell = shell
        settings, folder = shell.services.settings, shell.services.folders.data
        self.form = Form(settings.value, self._rows(), control_width=9)
        show = Button(self.tr("Open the data folder"))
        where = QHBoxLayout()
        where.addWidget(ElidedLabel(str(folder), "dim"), 1)
        where.addWidget(show)
        self.column.addWidget(Label(self.tr("Settings"), "title"))
        self.column.addWidget(self.form)
        for section in (ServerSection, RemotesSection, RpcSection):
            self.column.addWidget(section(shell))
        self.column.addSpacing(12)
        self.column.addWidget(Label(self.tr("Your data"), "heading"))
        self.column.addLayout(where)
        backups = QHBoxLayout()
        for command in (Command.BACK_UP, Command.RESTORE):
            backups.addWidget(button := Button(command.title))
            button.clicked.connect(shell.actions[command].trigger)
        backups.addStretch()
        self.column.addLayout(backups)
        self.column.addStretch()
        self.setFocusProxy(self.form.fields["theme"].control)
        show.clicked.connect(lambda: open_folder(folder))
        self.form.changed.connect(self._change)
        follow(self, settings, self.form.show_record)

    def _change(self, settings: Settings) -> None:
        before = asdict(self._shell.services.settings.value)
        self._shell.change_settings(
            **{name: value for name, value in asdict(settings).items() if value != before[name]}
        )

    def _rows(self) -> list[FormRow | str]:
        themes = {
            "system": self.tr("As the system"),
            "light": self.tr("Light"),
            "dark": self.tr("Dark"),
        }
        return [
            self.tr("Appearance"),
            FormRow("theme", self.tr("Theme"), choices=themes),
            FormRow("text_size", self.tr("Text size"), choices={n: f"{n}%" for n in TEXT_SIZES}),
            self.tr("Chats"),
            FormRow(
                "send_key",
                self.tr("Send with"),
                self.tr("Shift+Enter always starts a new line."),
                {"enter": self.tr("Enter"), "ctrl+enter": self.tr("Ctrl+Enter")},
            ),
            FormRow(
                "write_titles",
                self.tr("Let the model write titles"),
                self.tr("Otherwise a chat is named after its first words."),
            ),
            FormRow(
                "read_ahead",
                self.tr("Read ahead"),
                self.tr("The model loads and reads while you type, so replies start sooner."),
            ),
            self.tr("Engine"),
            FormRow(
                "engine.replies_at_once",
                self.tr("Replies at once"),
                self.tr("For each model. More wait their turn."),
            ),
            FormRow(
                "engine.queue_limit",
                self.tr("Replies that may wait"),
                self.tr("Past this, a new one is refused."),
            ),
            FormRow(
                "engine.threads",
                self.tr("Threads"),
                self.tr("Shared by the loaded models. Automatic uses fewer on a busy computer."),
                blank=self.tr("Automatic"),
            ),
            FormRow(
                "engine.speculate",
                self.tr("Guess ahead"),
                self.tr(
                    "Faster replies, from repeated text, a small model of the library or the "
                    "model's MTP layers. The model checks every guess."
                ),
            ),
            FormRow(
                "unload_after_minutes",
                self.tr("Minutes before an idle model unloads"),
                self.tr("0 keeps models loaded."),
            ),
            FormRow(
                "disk_cache_gb",
                self.tr("Disk for what models have read, in GB"),
                self.tr("A long chat then resumes at once. 0 keeps nothing."),
            ),
            FormRow(
                "helper_process",
                self.tr("Run each model in a helper process"),
                self.tr("If a model crashes, the window lives on. It applies from the next load."),
            ),
        ]
