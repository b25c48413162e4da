"""The models on this computer, and those that are loaded."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QLineEdit

from inglenook.models.library_model import LibraryModel
from inglenook.models.loaded import LoadedModel
from inglenook.ui.models import wording
from inglenook.ui.models.computer_tab import IdleGpuCard
from inglenook.ui.models.fit_tracker import FitTracker
from inglenook.ui.models.library_actions import LibraryActions
from inglenook.ui.models.model_list import ModelList, ModelRow
from inglenook.ui.widgets.cards import CardList, ItemCard
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, Label, add_clear_button
from inglenook.ui.window.shell import Shell, follow


class LoadedCard(ItemCard):
    def __init__(self, shell: Shell, name: str) -> None:
        model = shell.services.library.named(name)
        super().__init__(model.title if model else name, model.quantisation if model else "")
        self._settings = shell.services.settings
        eject = shell.services.models.eject
        self.button = self.add_button("", lambda: shell.tasks.start(eject(name)))

    def show_state(self, loaded: LoadedModel) -> None:
        state = loaded.state
        loading = state.phase == "loading"
        self.button.setText(self.tr("Cancel") if loading else self.tr("Eject"))
        self.button.setEnabled(state.phase != "stopping")
        self.set_progress(loading, state.progress)
        if state.phase == "ready" and state.info:
            drafting = wording.drafting(loaded, self._settings.value.engine.speculate)
            lines = wording.placement(state.info), wording.memory(state.info), drafting
            self.detail.setText("\n".join(filter(None, lines)))
            self.set_note("\n".join(state.info.notes))
        else:
            self.detail.setText(self.tr("Loading…") if loading else self.tr("Unloading…"))


class YourModelsTab(ScrollingColumn):
    opened = Signal(str)
    suggestions_wanted = Signal()

    def __init__(self, shell: Shell, tracker: FitTracker, actions: LibraryActions) -> None:
        super().__init__(side=24, top=16)
        self._shell, self._tracker, self._actions = shell, tracker, actions
        self.advice = ItemCard()
        self.advice.add_button(self.tr("See suggestions"), self.suggestions_wanted.emit, "primary")
        self.loaded = CardList[LoadedCard](self.tr("Loaded"))
        self.filter = QLineEdit(placeholderText=self.tr("Filter"))
        add_clear_button(self.filter)
        self.filter.setAccessibleName(self.tr("Filter your models"))
        self.add_file, self.add_folder = (
            Button(self.tr("Add file…")),
            Button(self.tr("Add folder…")),
        )
        self.list = ModelList(shell.theme, self, self.tr("Your models"))
        self.footnote = Label(kind="small", wrap=True)
        self.footnote.setAlignment(Qt.AlignmentFlag.AlignCenter)
        tools = QHBoxLayout()
        tools.setSpacing(8)
        for tool in (self.filter, self.add_file, self.add_folder):
            tools.addWidget(tool)
        for part in (IdleGpuCard(tracker, self), self.advice, self.loaded):
            self.column.addWidget(part)
        self.column.addLayout(tools)
        self.column.addWidget(self.list)
        self.column.addWidget(self.footnote)
        self.column.addStretch()
        self.setFocusProxy(self.filter)
        self.filter.textChanged.connect(self._show_models)
        self.add_file.clicked.connect(lambda: actions.add(folder=False))
        self.add_folder.clicked.connect(lambda: actions.add(folder=True))
        self.list.opened.connect(self.opened)
        self.list.delete_pressed.connect(self._delete)
        follow(self, tracker.fits, self._show_models)
        follow(self, shell.services.library.models, self._show_models)
        follow(self, shell.services.models.status, self._show_loaded)

    def _show_models(self, _: object) -> None:
        every = self._shell.services.library.models.value
        # Also list non-chat models that the app downloaded, so that the user can delete them.
        models = [model for model in every if model.kind == "chat" or model.ours]
        models.sort(key=lambda model: not model.can_chat)
        wanted = self.filter.text().casefold().split()
        shown = [model for model in models if all(word in _searched(model) for word in wanted)]
        self.list.show_rows([self._model_row(model) for model in shown])
        self._advise([model for model in models if model.can_chat])
        if models and not shown:
            footnote = self.tr("None of your models matches.")
        elif others := [model for model in every if model.kind != "chat" and not model.ours]:
            footnote = wording.helper_files(others)
        elif len(models) < 2:
            footnote = self.tr(
                "Models from LM Studio, Ollama, Jan, GPT4All and the Hugging Face cache "
                "appear here by themselves."
            )
        else:
            footnote = ""
        self.footnote.setText(footnote)

    def _advise(self, usable: Sequence[LibraryModel]) -> None:
        self.advice.setVisible(not usable or self._shell.services.library.starter_is_best)
        if usable:
            self.advice.title.setText(self.tr("Ready for a better model?"))
            self.advice.detail.setText(self.tr("The starter is quick, but tiny and often wrong."))
        else:
            self.advice.title.setText(self.tr("No models yet"))
            self.advice.detail.setText(self.tr("Get one that suits this computer."))

    def _model_row(self, model: LibraryModel) -> ModelRow:
        # Models with the same name get a numeric suffix, which also appears in their titles.
        start = model.name, model.title, model.quantisation, wording.facts(model)
        if model.problem:
            return ModelRow(*start, self.tr("Cannot be loaded"), "error", self.tr("see why"))
        if not model.can_chat:
            return ModelRow(*start, self.tr("Not for chat"))
        if fit := self._tracker.fits.value.get(model.name):
            colour = wording.FIT_COLOURS[fit.verdict]
            return ModelRow(*start, wording.fit_words(fit), colour, wording.fit_numbers(fit))
        return ModelRow(*start)

    def _show_loaded(self, loaded: Sequence[LoadedModel]) -> None:
        self.loaded.keep(
            sorted(one.name for one in loaded),
            lambda n: LoadedCard(self._shell, n),
        )
        for one in loaded:
            self.loaded.cards[one.name].show_state(one)

    def _delete(self, name: str) -> None:
        if (model := self._shell.services.library.named(name)) and self._actions.can_remove(model):
            self._actions.remove(model)


def _searched(model: LibraryModel) -> str:
    return f"{model.name} {model.title} {model.quantisation} {model.source}".casefold()
