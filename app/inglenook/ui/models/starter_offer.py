"""The first-run card, which downloads the small starter model in one click."""

from PySide6.QtWidgets import QWidget

from inglenook.models.hub import specs
from inglenook.models.library import STARTER
from inglenook.services import Services
from inglenook.ui.models.choice_card import ChoiceCard
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import set_kind


class StarterOffer(ChoiceCard):
    def __init__(self, services: Services, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(services, theme, specs.parse(STARTER), "SmolLM2 360M", "")
        self.setParent(parent)
        # The size is not fetched from Hugging Face, because no request is made before the click.
        self.amount.setText(self.tr("0.7 GB"))
        self.offer.detail.setText(self.tr("A small first model that runs anywhere."))
        set_kind(self.button, "primary")
        self.setFocusProxy(self.button)
