"""Search results for the settings that belong to a chat, a model or another page."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QCoreApplication

from inglenook.ui.settings import chat_rows, model_rows
from inglenook.ui.settings.section import SettingsSection
from inglenook.ui.widgets.forms import FormRow
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell


class ElsewhereSection(SettingsSection):
    """`go` is given the title of the row whose button was pressed."""

    def __init__(
        self, shell: Shell, title: str, rows: Sequence[FormRow], go: Callable[[str], object]
    ) -> None:
        super().__init__(shell)
        self.introduce(title)
        self.search_text = ""  # The heading names a place, and is no reason for a row to match.
        for row in rows:
            open_it = partial(go, row.title)
            self.add_button_row(row.title, row.hint, self.tr("Go there"), open_it, row.keywords)


def elsewhere_sections(
    shell: Shell, to_chat: Callable[[str], object], to_model: Callable[[str], object]
) -> list[SettingsSection]:
    tr = partial(QCoreApplication.translate, "")
    of_chat = [
        chat_rows.system_prompt_row(),
        *chat_rows.thinking_rows(),
        chat_rows.summarise_row(),
        *chat_rows.sampling_rows(),
        chat_rows.json_row(),
    ]
    of_model = [model_rows.devices_row(), *model_rows.load_rows()]
    pages = {
        Command.MODELS: (
            tr("Downloads, the models folder, and what this computer can run."),
            tr("directory path location Hugging Face HF token hardware GGUF"),
        ),
        Command.TOOLS: (
            tr("MCP servers, Python, and what each may do without asking."),
            tr("plugins extensions integrations permissions sandbox function calling"),
        ),
    }
    actions = {command.title: shell.actions[command] for command in pages}
    of_pages = [FormRow("", c.title, hint, keywords=more) for c, (hint, more) in pages.items()]
    return [
        ElsewhereSection(shell, tr("In Chat settings"), of_chat, to_chat),
        ElsewhereSection(shell, tr("In each model’s settings"), of_model, to_model),
        ElsewhereSection(shell, tr("On other pages"), of_pages, lambda t: actions[t].trigger()),
    ]
