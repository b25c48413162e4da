"""The part of Chat settings that says how far the model's context reaches, and leads to more."""

from PySide6.QtCore import QCoreApplication, Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.models.library_model import LibraryModel
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.options import ModelInfo


def offer_text(info: ModelInfo) -> str:
    words = (
        "The context can reach {:,} tokens if layers move off the GPU, which makes replies slower."
    )
    return QCoreApplication.translate("Context", words).format(info.context_if_agreed)


def agree_to_longer_context(shell: Shell, model: str) -> None:
    models = shell.services.settings.value.models_with_load(model, context_before_speed=True)
    shell.change_settings(models=models)


class ContextSection(QWidget):
    model_requested = Signal(str)
    """Emitted with the model's name when the user asks for its settings."""

    def __init__(self, shell: Shell, conversation: Conversation, parent: QWidget) -> None:
        super().__init__(parent)
        self._shell, self._conversation = shell, conversation
        self._looking = shell.latest_task(self)
        self.change = Button(self.tr("Change…"), "link")
        self.change.setAccessibleName(self.tr("Change the model’s context"))
        self.summary = Label(kind="small", wrap=True)
        self.allow = Button(self.tr("Allow a longer context"))
        self.allow.hide()
        heading = QHBoxLayout()
        heading.addWidget(Label(self.tr("Context length"), "heading"), 1)
        heading.addWidget(self.change)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 12)
        column.setSpacing(4)
        column.addLayout(heading)
        column.addWidget(self.summary)
        column.addWidget(self.allow, 0, Qt.AlignmentFlag.AlignLeft)
        self.change.clicked.connect(lambda: self.model_requested.emit(self._name))
        self.allow.clicked.connect(lambda: agree_to_longer_context(shell, self._name))
        services = shell.services
        follow(self, conversation.chat, self._refresh)
        follow(self, services.models.status, self._refresh)
        follow(self, services.library.models, self._refresh)
        follow(self, services.settings, self._refresh)

    @property
    def _name(self) -> str:
        return self._conversation.model or ""

    def _refresh(self, _: object) -> None:
        models = self._shell.services.library.models.value
        model = next((each for each in models if each.name == self._name), None)
        self.setHidden(model is None)  # A remote model's context is set on its server.
        if model:
            self._looking.start(self._show(model))

    async def _show(self, model: LibraryModel) -> None:
        info = await self._shell.services.models.expected.of(model)
        if not info.grows:
            words = self.tr("Fixed at {:,} tokens in this model’s settings.")
        elif info.context >= info.trained_context:
            words = self.tr(
                "Grows as needed, up to the {:,} tokens that the model was trained for."
            )
        elif info.context_if_agreed > info.context:
            words = self.tr("Grows as needed, up to {:,} tokens.") + " " + offer_text(info)
        else:
            words = self.tr("Grows as needed, up to the {:,} tokens that memory holds.")
        self.summary.setText(words.format(info.context))
        self.allow.setVisible(info.context_if_agreed > info.context)
