"""The button that names a pane's model, and the list that it opens."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy

from inglenook.models.destinations import label as destination_label
from inglenook.models.library_model import LibraryModel
from inglenook.models.units import size_text
from inglenook.ui.models.wording import abilities, joined
from inglenook.ui.panes.destinations import destinations
from inglenook.ui.widgets.chooser import Choice, Chooser
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label, set_tooltip
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, follow

WIDTH = 560


class ModelPicker(Button):
    changed = Signal()
    """Emitted when the text, and so the width that it needs, changes."""

    def __init__(self, shell: Shell) -> None:
        super().__init__("", "quiet")
        self._shell = shell
        self._name: str | None = None
        self._facts_fit = True
        self.title = ElidedLabel(kind="heading")
        self._facts = ElidedLabel(kind="small")
        self._caret = Label()
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(8, 6, 8, 6)
        self._row.setSpacing(6)
        for label in (self.title, self._facts, self._caret):
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            self._row.addWidget(label, stretch=label is self._facts)  # The facts shrink first.
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        set_tooltip(self, Command.CHOOSE_MODEL.tip)
        shell.theme.changed.connect(self._draw_caret)
        self._draw_caret()
        follow(self, shell.services.library.models, self._refresh)

    def sizeHint(self) -> QSize:
        return self._row.sizeHint()

    def minimumSizeHint(self) -> QSize:
        return self._row.minimumSize()

    def width_of_name(self) -> int:
        margins, parts = self._row.contentsMargins(), (self.title, self._caret)
        around = margins.left() + margins.right() + self._row.spacing()
        return around + sum(part.sizeHint().width() for part in parts)

    def width_of_facts(self) -> int:
        return (self._facts.sizeHint().width() + self._row.spacing()) * bool(self._facts.text())

    def show_facts(self, fit: bool) -> None:
        self._facts_fit = fit
        self._facts.setVisible(fit and bool(self._facts.text()))

    def show_model(self, name: str | None) -> None:
        if name != self._name:
            self._name = name
            self._refresh(None)

    def choose(self, take: Callable[[str], object]) -> None:
        services = self._shell.services
        loaded = {m.name for m in services.models.status.value if m.state.phase == "ready"}
        choices = []
        titles = _titles(services.library.models.value)
        for model in services.library.models.value:
            if model.can_chat:
                goes = destination_label(destinations(services, [model.name]))
                facts = [goes, self.tr("Loaded") * (model.name in loaded), model.quantisation]
                detail = " · ".join(filter(None, [*facts, size_text(model.size), abilities(model)]))
                current = model.name == self._name
                title = titles[model.name]
                choices.append(Choice(title, partial(take, model.name), detail, current))
        for remote in services.models.remote.all:
            detail = joined(destination_label(destinations(services, [remote.name])), remote.server)
            current = remote.name == self._name
            choices.append(Choice(remote.id, partial(take, remote.name), detail, current))
        page = self._shell.actions[Command.MODELS]
        choices.append(Choice(self.tr("Get more models…"), page.trigger, always=True))
        chooser = Chooser(self.tr("Search your models"), choices, self._shell.theme, self)
        chooser.open(self.mapToGlobal(self.rect().bottomLeft()), WIDTH)

    def _refresh(self, _: object) -> None:
        models = self._shell.services.library.models.value
        model = next((model for model in models if model.name == self._name), None)
        title = _titles(models)[model.name] if model else self._name
        self.title.setText(title or self.tr("Choose a model"))
        self._facts.setText(joined(model.quantisation, abilities(model)) if model else "")
        if remote := self._shell.services.models.remote.named(self._name):
            self.title.setText(remote.id)
            self._facts.setText(self.tr("Remote · {}").format(remote.server))
        self.show_facts(self._facts_fit)
        self.setAccessibleName(self.tr("Model: {}").format(self.title.text()))
        self.updateGeometry()
        self.changed.emit()

    def _draw_caret(self) -> None:
        caret = self._shell.theme.icon("caret-down-bold")
        side = self._shell.theme.icon_size * 11 // 16
        self._caret.setPixmap(caret.pixmap(QSize(side, side), self.devicePixelRatioF()))


def _titles(models: Sequence[LibraryModel]) -> dict[str, str]:
    """The title to show for each model name. Models with the same title show their names."""
    title_counts = Counter((model.title, model.quantisation) for model in models if model.can_chat)
    return {
        m.name: m.name if title_counts[m.title, m.quantisation] > 1 else m.title for m in models
    }
