"""The context of a remote model, which many servers do not state."""

from PySide6.QtCore import QCoreApplication

from inglenook.chats.conversation import Conversation
from inglenook.settings import ModelSettings
from inglenook.ui.widgets.forms import Form, FormRow
from inglenook.ui.window.shell import Shell, follow


class RemoteContextSetting(Form):
    """Shown for a remote model only. The value belongs to the model, and not to the chat."""

    def __init__(self, shell: Shell, conversation: Conversation, control_width: int) -> None:
        def tr(text: str) -> str:
            return QCoreApplication.translate("", text)

        hint = tr("In tokens, as set on its server. For all chats.")
        row = FormRow("load.context", tr("Context length"), hint, blank=tr("As listed"))
        super().__init__(ModelSettings(), [row], control_width)
        self._shell, self._conversation = shell, conversation
        self.changed.connect(self._save)

    def start(self) -> None:
        """Call this once it has a parent, or showing it would open a window."""
        follow(self, self._conversation.chat, self._show)
        follow(self, self._shell.services.settings, self._show)

    def _show(self, _: object) -> None:
        services = self._shell.services
        model = services.models.remote.named(self._conversation.model)
        self.setVisible(bool(model))
        if model:
            self.show_record(services.settings.value.for_model(model.name))

    def _save(self, own: ModelSettings) -> None:
        assert self._conversation.model
        settings = self._shell.services.settings.value
        self._shell.change_settings(models=settings.models_with(self._conversation.model, own))
