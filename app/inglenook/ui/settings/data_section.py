"""Where the user's data is, and the ways to move it in and out."""

from inglenook.ui.settings.section import SettingsSection
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, open_folder


class DataSection(SettingsSection):
    def __init__(self, shell: Shell) -> None:
        super().__init__(shell)
        folder, actions = shell.services.folders.data, shell.actions
        self.introduce(self.tr("Your data"))
        self.add_button_row(
            self.tr("Data folder"),
            # Zero-width spaces let the label wrap the path.
            str(folder).replace("/", "/\u200b").replace("\\", "\\\u200b"),
            self.tr("Open"),
            lambda: open_folder(folder),
            self.tr("directory location storage history database"),
        )
        for command, title, hint, button, keywords in (
            (
                Command.BACK_UP,
                self.tr("Backup"),
                self.tr("Saves your chats, projects and settings in one file."),
                self.tr("Back up…"),
                self.tr("back up export everything"),
            ),
            (
                Command.RESTORE,
                self.tr("Restore"),
                self.tr("Brings in what a backup holds."),
                self.tr("Restore…"),
                "",
            ),
            (
                Command.IMPORT,
                self.tr("Import chats"),
                self.tr("From another app."),
                self.tr("Import…"),
                "ChatGPT Claude LM Studio Jan",
            ),
        ):
            self.add_button_row(title, hint, button, actions[command].trigger, keywords)
