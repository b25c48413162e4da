"""The links in Chat settings that keep a chat's sampling values for its model, or forget them."""

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.ui.widgets.controls import Button
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.requests import Sampling


class ModelSamplingLinks(QWidget):
    def __init__(self, shell: Shell, conversation: Conversation) -> None:
        super().__init__()
        self._shell, self._conversation = shell, conversation
        self._keep = Button(self.tr("Save these values for this model"), "link")
        self._forget = Button(self.tr("Forget the model’s saved values"), "link")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        for link in (self._keep, self._forget):
            column.addWidget(link, 0, Qt.AlignmentFlag.AlignLeft)
        self._keep.clicked.connect(self._keep_values)
        self._forget.clicked.connect(self._forget_values)
        follow(self, conversation.chat, self._show)
        follow(self, shell.services.settings, self._show)

    @property
    def _saved(self) -> Sampling:
        return self._shell.services.chats.workspace.sampling_of(self._conversation.model)

    def _show(self, _: object) -> None:
        own, saved = self._conversation.chat.value.settings.sampling, self._saved
        self._keep.setVisible(bool(self._conversation.model) and own != Sampling())
        self._forget.setVisible(saved != Sampling())

    def _keep_values(self) -> None:
        chat = self._conversation.chat.value
        own, project = chat.settings.sampling, self._shell.services.projects.get(chat.project)
        _save(self._shell, self._conversation.model or "", own.over(self._saved))
        # The chat now follows its model, unless its project's values would come between.
        if not project or project.settings.sampling == Sampling():
            self._conversation.state.set_settings(replace(chat.settings, sampling=Sampling()))

    def _forget_values(self) -> None:
        shell, model, saved = self._shell, self._conversation.model or "", self._saved
        _save(shell, model, Sampling())
        words = self.tr("The model’s saved values are forgotten.")
        shell.notice.offer_undo(words, lambda: _save(shell, model, saved))


def _save(shell: Shell, model: str, sampling: Sampling) -> None:
    settings = shell.services.settings.value
    own = replace(settings.for_model(model), sampling=sampling)
    shell.change_settings(models=settings.models_with(model, own))
