"""A section of the Settings page that is only a form over `Settings`."""

from collections.abc import Sequence

from msgspec.structs import asdict

from inglenook.settings import Settings
from inglenook.ui.settings.section import CONTROL_WIDTH, SettingsSection
from inglenook.ui.widgets.forms import Form, FormRow
from inglenook.ui.window.shell import Shell, follow


class FormSection(SettingsSection):
    def __init__(self, shell: Shell, title: str, rows: Sequence[FormRow]) -> None:
        super().__init__(shell)
        self.introduce(title)
        self.form = Form(shell.services.settings.value, rows, CONTROL_WIDTH)
        self.column.addWidget(self.form)
        self.form.changed.connect(self._change)
        follow(self, shell.services.settings, self.form.show_record)

    def _change(self, settings: Settings) -> None:
        before = asdict(self.shell.services.settings.value)
        self.shell.change_settings(
            **{name: value for name, value in asdict(settings).items() if value != before[name]}
        )
