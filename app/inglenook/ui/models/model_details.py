"""One model: what it is, whether it fits, and what the user has overridden for it."""

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QVBoxLayout, QWidget

from inglenook.models.hardware import Hardware
from inglenook.models.library_model import LibraryModel
from inglenook.settings import ModelSettings, Settings
from inglenook.ui.models import wording
from inglenook.ui.models.fit_tracker import FitTracker
from inglenook.ui.models.library_actions import LibraryActions
from inglenook.ui.models.projector_offer import ProjectorOffer
from inglenook.ui.settings.chat_rows import sampling_rows
from inglenook.ui.settings.model_rows import AUTOMATIC, CPU_ONLY, devices_row, load_rows
from inglenook.ui.widgets.cards import ItemCard
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, ElidedLabel, IconButton, Label, set_tooltip
from inglenook.ui.widgets.forms import Form, FormField, FormRow
from inglenook.ui.widgets.tab_order import tab_in_reading_order
from inglenook.ui.window.shell import Shell, follow, open_folder

CONTROL_WIDTH = 9
TYPING_MS = 600


class ModelDetails(ScrollingColumn):
    closed = Signal()
    chosen = Signal(str)

    def __init__(
        self, shell: Shell, tracker: FitTracker, actions: LibraryActions, model: LibraryModel
    ) -> None:
        super().__init__(side=24, top=12)
        self._shell, self._tracker, self._actions = shell, tracker, actions
        self.name = model.name
        self._edited = self._stored()
        # Each change unloads the model, so wait until the typing stops.
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self._typing.timeout.connect(self._save)
        self.back = Button(self.tr("Back"), "quiet")
        self.back.setIcon(shell.theme.icon("arrow-left"))
        self.back.clicked.connect(self.closed)
        self.column.addWidget(self.back, 0, Qt.AlignmentFlag.AlignLeft)
        self._add_summary(model)
        self._add_overrides()
        self.column.addStretch()
        self.setFocusProxy(self.chat if model.can_chat else self.back)
        follow(self, tracker.fits, self._show_fit)
        follow(self, tracker.hardware, self._list_gpus)
        follow(self, shell.services.library.models, self._show_fit)
        follow(self, shell.services.settings, self._show_settings)

    def hideEvent(self, event: QHideEvent) -> None:
        if self._typing.isActive():
            self._save()

    def _add_summary(self, model: LibraryModel) -> None:
        self.summary = ItemCard(model.title, model.quantisation)
        self.chat = self.summary.add_button(self.tr("Chat"), self._chat, "primary")
        place = ElidedLabel(str(model.path), "small")
        set_tooltip(place, str(model.path))
        show = IconButton(self._shell.theme, "folder-open", self.tr("Open its folder"))
        show.clicked.connect(lambda: open_folder(model.path.parent))
        removal = (
            self.tr("Delete this download") if model.ours else self.tr("Stop listing this file")
        )
        self.remove = IconButton(self._shell.theme, "trash" if model.ours else "x", removal)
        self.remove.clicked.connect(lambda: self._actions.remove(model))
        where = QHBoxLayout()
        where.setSpacing(4)
        where.addWidget(place, 1)
        where.addWidget(show)
        where.addWidget(self.remove)
        facts = QVBoxLayout()
        facts.setSpacing(0)
        self.facts = Label("", "small", wrap=True)
        facts.addWidget(self.facts)
        facts.addLayout(where)
        self.summary.column.addLayout(facts)
        self._add_projector(model)
        self.column.addWidget(self.summary)
        self.remove.setVisible(self._actions.can_remove(model))

    def _add_projector(self, model: LibraryModel) -> None:
        self.projector = ElidedLabel("", "small")
        self.get_projector = ProjectorOffer(self._shell.services)
        self.choose_projector = Button(self.tr("Choose a projector…"), "link")
        self.choose_projector.clicked.connect(lambda: self._actions.choose_projector(model))
        row = QHBoxLayout()
        row.setSpacing(12)
        row.addWidget(self.projector, 1)
        row.addWidget(self.get_projector)
        row.addWidget(self.choose_projector)
        self.summary.column.addLayout(row)
        self.get_projector.show_model(model.name)

    def _add_overrides(self) -> None:
        rows: list[FormRow | str] = [
            *load_rows(),
            self.tr("Sampling in chats"),
            *(replace(row, blank=row.blank or self.tr("Model’s own")) for row in sampling_rows()),
        ]
        self.form = Form(self._edited, rows, CONTROL_WIDTH)
        self.form.changed.connect(self._edit)
        self.devices = FormField(devices_row(), str, CONTROL_WIDTH)
        self.devices.edited.connect(self._edit_devices)
        self.reset = Button(self.tr("Reset"), "link")
        self.reset.clicked.connect(self._reset)
        heading = QHBoxLayout()
        heading.addWidget(Label(self.tr("Model settings"), "heading"), 1)
        heading.addWidget(self.reset)
        hint = self.tr("Inglenook chooses these for you. A change applies from the next message.")
        self.overrides = QWidget()
        column = QVBoxLayout(self.overrides)
        column.setContentsMargins(0, 8, 0, 0)
        column.setSpacing(self.column.spacing())
        column.addLayout(heading)
        for part in (Label(hint, "small", wrap=True), self.devices, self.form):
            column.addWidget(part)
        self.column.addWidget(self.overrides)
        tab_in_reading_order(self.form)

    def _show_fit(self, _: object) -> None:
        if not (model := self._shell.services.library.named(self.name)):
            self.closed.emit()
            return
        self.facts.setText(wording.facts(model))
        self.projector.setText(
            self.tr("Sees images through {}").format(model.projector.name)
            if model.projector
            else self.tr("Reads only text: it has no projector here.")
        )
        for widget in (self.projector, self.choose_projector):
            widget.setVisible(model.can_chat)
        self.chat.setEnabled(model.can_chat)
        self.overrides.setVisible(model.can_chat)
        self.summary.set_note(model.problem or "", "error")
        if model.problem:
            self.summary.set_verdict(self.tr("Cannot be loaded"), "error")
        elif not model.can_chat:
            self.summary.set_verdict(self.tr("Not for chat"), "dim")
        elif fit := self._tracker.fits.value.get(self.name):
            self.summary.set_verdict(wording.fit_words(fit), wording.FIT_COLOURS[fit.verdict])
            self.summary.detail.setText(wording.fit_details(fit))

    def _list_gpus(self, hardware: Hardware | None) -> None:
        gpus = hardware.devices[1:] if hardware else ()
        places = {gpu.name: f"{gpu.description} ({gpu.name})" for gpu in gpus}
        if len(gpus) > 1:
            places[",".join(places)] = self.tr("Every GPU")
        if isinstance(box := self.devices.control, QComboBox):
            for names, title in places.items():
                if box.findData(names) < 0:
                    box.addItem(title, names)
                box.setItemText(box.findData(names), title)

    def _show_settings(self, _: Settings) -> None:
        if not self._typing.isActive():
            self._edited = own = self._stored()
            self.form.show_record(own)
            names = own.load.devices
            with QSignalBlocker(self.devices):
                self.devices.show_value(AUTOMATIC if names is None else ",".join(names) or CPU_ONLY)
            self.reset.setEnabled(own != ModelSettings())

    def _stored(self) -> ModelSettings:
        return self._shell.services.settings.value.for_model(self.name)

    def _edit(self, own: ModelSettings) -> None:
        template = own.load.chat_template
        load = replace(own.load, devices=self._edited.load.devices)
        if template is not None and not template.strip():
            load = replace(load, chat_template=None)
        self._edited = replace(own, load=load)
        self._typing.start()

    def _edit_devices(self, _: str, place: str) -> None:
        names = {AUTOMATIC: None, CPU_ONLY: ()}.get(place, tuple(place.split(",")))
        self._edited = replace(self._edited, load=replace(self._edited.load, devices=names))
        self._save()

    def _reset(self) -> None:
        self._edited = ModelSettings()
        self._save()

    def _chat(self) -> None:
        self._save()
        self.chosen.emit(self.name)

    def _save(self) -> None:
        self._typing.stop()
        before, now = self._stored().load, self._edited.load
        settings = self._shell.services.settings.value
        self._shell.change_settings(models=settings.models_with(self.name, self._edited))
        if (before.projector, before.image_tokens) != (now.projector, now.image_tokens):
            self._shell.tasks.start(self._shell.services.library.scan())
