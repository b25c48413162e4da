"""Says before Send that the chat's model cannot see its images, and offers one that can."""

from contextlib import ExitStack

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.ui.models.projector_offer import ProjectorOffer
from inglenook.ui.widgets.controls import Button, Label
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell


class SightNotice(QWidget):
    chosen = Signal(str)
    """Emitted with the name of the model that the user wants instead."""
    changed = Signal(bool)
    """Emitted with whether there is something to say."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell, self._services = shell, shell.services
        self._other: str | None = None
        self._counted: tuple[object, int] = None, 0
        self.words = Label(wrap=True)
        self.words.setObjectName("sendWarning")
        self.words.setMinimumWidth(1)
        self.words.setIndent(4)
        self.switch = Button(self.tr("Get a model that sees images"), "link")
        self._projector = ProjectorOffer(shell.services)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.words)
        for link in (self._projector, self.switch):
            link.setObjectName("smallLink")
            column.addWidget(link, 0, Qt.AlignmentFlag.AlignLeft)
        self.switch.clicked.connect(self._switch)

    def watch(self, conversation: Conversation, watching: ExitStack) -> None:
        self._conversation, services = conversation, self._services
        for watched in (conversation.chat, services.library.models, services.models.status):
            watching.callback(watched.listen(self.refresh))
        watching.callback(services.settings.listen(self.refresh))
        # A reply's end is when its tools' images, or a remote server's refusal, are known.
        watching.callback(
            conversation.activity.listen(lambda busy: None if busy else self.refresh())
        )
        self.refresh()

    def refresh(self, _: object = None) -> None:
        chat, library = self._conversation, self._services.library
        blind = not self._services.chats.images.can_see(chat.model)
        count = self._count_images() if blind else 0
        if count:
            model = library.named(chat.model or "")
            words = (
                self.tr("{} cannot see images, so it will answer without the one in this chat.")
                if count == 1
                else self.tr(
                    "{} cannot see images, so it will answer without the {:,} in this chat."
                )
            )
            self.words.setText(words.format(model.title if model else chat.model, count))
            self._projector.show_model(chat.model or "")
            other = library.seeing_model(instead_of=model)
            self._other = other.name if other else None
            self.switch.setText(
                self.tr("Use {}, which can").format(other.title.replace("&", "&&"))
                if other
                else self.tr("Get a model that sees images")
            )
        self.changed.emit(count > 0)

    def _count_images(self) -> int:
        """This is asked at each key press, so the count is kept until the branch changes."""
        chat, branch = self._conversation.chat.value, self._conversation.branch
        shown = chat.id, chat.attached, len(branch), branch[-1:]
        if shown != self._counted[0]:
            images = [image for file in chat.attached for image in file.images]
            self._counted = shown, len(images) + sum(len(message.images) for message in branch)
        return self._counted[1]

    def _switch(self) -> None:
        if self._other:
            self.chosen.emit(self._other)
        else:
            self._shell.actions[Command.MODELS].trigger()
