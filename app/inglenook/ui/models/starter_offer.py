"""The first-run card: one click fetches the starter."""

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
        # The Hub knows the size, but it is not asked until the user clicks.
        self.amount.setText(self.tr("0.7 GB"))
        self.offer.detail.setText(self.tr("A small first model that runs anywhere."))
        set_kind(self.button, "primary")
        self.setFocusProxy(self.button)
