"""The card for a downloadable model: first an offer, then its progress, then a Chat button."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QApplication, QCheckBox, QVBoxLayout, QWidget

from inglenook.models.companions import COMPANION_KINDS, CompanionKind
from inglenook.models.hub.browse import DownloadChoice
from inglenook.models.hub.downloads import id_of, lacks
from inglenook.models.hub.specs import Spec
from inglenook.models.library_model import LibraryModel
from inglenook.models.units import size_text
from inglenook.services import Services
from inglenook.ui.models import wording
from inglenook.ui.models.download_card import DownloadCard
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.cards import ItemCard
from inglenook.ui.widgets.controls import Button, Label, set_kind, set_tooltip
from inglenook.ui.window.shell import follow


class ChoiceCard(QWidget):
    chosen = Signal(str)

    def __init__(self, services: Services, theme: Theme, spec: Spec, title: str, tag: str) -> None:
        super().__init__()
        self._services, self._spec = services, spec
        self.key = id_of(spec)
        self.offer = ItemCard(title, tag)
        self.amount = Label(kind="dim")
        self.offer.row.addWidget(self.amount)
        self.offer.row.addSpacing(4)
        self.button = self.offer.add_button("", self._press)
        self._offered: set[CompanionKind] = set()
        self._names = names = {
            "mtp": self.tr("its MTP file, for faster replies"),
            "mmproj": self.tr("its projector, to see images"),
        }
        self.with_companion = {kind: QCheckBox(names[kind]) for kind in COMPANION_KINDS}
        self.add_companion = {kind: Button(names[kind], "link") for kind in COMPANION_KINDS}
        tips = {
            "mtp": self.tr(
                "A small file that guesses the model’s next words. The answers are the same."
            ),
            "mmproj": self.tr("The file that turns an image into something the model can read."),
        }
        for kind in COMPANION_KINDS:
            self.with_companion[kind].setChecked(True)
            self.add_companion[kind].clicked.connect(partial(self._add, kind))
            for control in (self.with_companion[kind], self.add_companion[kind]):
                set_tooltip(control, tips[kind])
                self.offer.column.addWidget(control, 0, Qt.AlignmentFlag.AlignLeft)
        self.progress = DownloadCard(services.downloads, theme, self.key)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.offer)
        column.addWidget(self.progress)
        self.progress.hide()
        follow(self, services.downloads.all, self._show_state)
        follow(self, services.library.models, self._show_state)

    def show_choice(self, choice: DownloadChoice) -> None:
        offer, fit = choice.offer, choice.fit
        converted = self.tr("converted to about {}").format(size_text(offer.size))
        self.amount.setText(size_text(offer.download_size))
        self.offer.set_verdict(wording.fit_words(fit), wording.FIT_COLOURS[fit.verdict])
        self.offer.detail.setText(
            wording.joined(wording.fit_numbers(fit), offer.converted and converted)
        )
        self.offer.set_badge(self.tr("Recommended") if choice.recommended else "")
        set_kind(self.button, "primary" if choice.recommended else "")
        card = self.offer
        said = card.title, card.tag, card.badge, self.amount, card.verdict, card.detail
        self.button.setAccessibleDescription(", ".join(filter(None, map(Label.text, said))))
        self._offered = set(offer.companions)
        for kind, file in offer.companions.items():
            words = self._names[kind], size_text(file.size)
            self.with_companion[kind].setText(self.tr("With {} (+{})").format(*words))
            self.add_companion[kind].setText(self.tr("Add {} ({})").format(*words))
        self._show_state(None)

    def _here(self) -> LibraryModel | None:
        return next((m for m in self._services.library.models.value if m.is_from(self._spec)), None)

    def _show_state(self, _: object) -> None:
        if model := self._here():
            self.button.setText(self.tr("Chat") if model.can_chat else self.tr("Downloaded"))
        else:
            self.button.setText(self.tr("Download"))
        self.button.setEnabled(not model or model.can_chat)
        download = self._services.downloads.get(self.key)
        note = download.note if download else ""
        self.offer.set_note(note)
        for kind in COMPANION_KINDS:
            offered = kind in self._offered
            self.with_companion[kind].setVisible(offered and not model)
            self.add_companion[kind].setVisible(
                bool(offered and model and not note and lacks(model, (kind,)))
            )
        if download and not download.model:
            self.progress.show_download(download)
            self._swap(self.offer, self.progress, self.progress.button)
        else:
            self._swap(self.progress, self.offer, self.button)

    def _swap(self, old: QWidget, new: QWidget, button: QWidget) -> None:
        if not old.isHidden():
            new.show()
            if (focus := QApplication.focusWidget()) and old.isAncestorOf(focus):
                button.setFocus()
            old.hide()

    def _press(self) -> None:
        if model := self._here():
            self.chosen.emit(model.name)
        else:
            ticked = (kind for kind, box in self.with_companion.items() if box.isChecked())
            self._services.downloads.start(self._spec, tuple(ticked))

    def _add(self, kind: CompanionKind, checked: bool = False) -> None:
        self._services.downloads.start(self._spec, (kind,))
