"""The Models page: its tabs, and the model that is open in front of them."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QVBoxLayout, QWidget

from inglenook.models.hub.downloads import Download
from inglenook.services import Services
from inglenook.ui.models.computer_tab import ComputerTab
from inglenook.ui.models.get_models_tab import GetModelsTab
from inglenook.ui.models.model_details import ModelDetails
from inglenook.ui.models.page_state import ModelsPageState
from inglenook.ui.models.your_models_tab import YourModelsTab
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.columns import PAGE_WIDTH, centred
from inglenook.ui.widgets.controls import Label
from inglenook.ui.window.shell import follow

YOUR_MODELS, GET_MODELS, COMPUTER = range(3)


class ModelsPage(QWidget):
    chosen = Signal(str)
    """The user wants to chat with the model of this name."""

    def __init__(self, services: Services, theme: Theme, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.details: ModelDetails | None = None
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName(self.tr("Models"))
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        for title in (self.tr("Your models"), self.tr("Get models"), self.tr("This computer")):
            self.tabs.addTab(title)
        top = QWidget(maximumWidth=PAGE_WIDTH)
        top.setObjectName("modelsTop")
        top.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        heading = QVBoxLayout(top)
        heading.setContentsMargins(0, 24, 0, 0)
        heading.setSpacing(8)
        heading.addWidget(Label(self.tr("Models"), "title"))
        heading.addWidget(self.tabs)
        self._stack = QStackedWidget()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(centred(top, 24))
        column.addWidget(self._stack, 1)
        self.desk = desk = ModelsPageState(services, theme, self)
        self.your_models, self.get_models, self.computer = (
            YourModelsTab(desk),
            GetModelsTab(desk),
            ComputerTab(desk),
        )
        for side in (self.your_models, self.get_models, self.computer):
            self._stack.addWidget(side)
        self.setFocusProxy(self.your_models)
        self._stack.currentChanged.connect(self._take_focus_to_side)
        self.tabs.currentChanged.connect(self._show_tab)
        self.tabs.tabBarClicked.connect(self._close_details)
        self.your_models.opened.connect(self.show_model)
        self.your_models.suggestions_wanted.connect(self.show_get_models)
        self.get_models.chosen.connect(self.chosen)
        follow(self, services.downloads.all, self._count_downloads)

    def show_model(self, name: str) -> None:
        """Open one model, with its overrides."""
        self._close_details()
        self.tabs.setCurrentIndex(YOUR_MODELS)
        if model := self.desk.model(name):
            self.details = ModelDetails(self.desk, model)
            self.details.closed.connect(self._close_details)
            self.details.chosen.connect(self.chosen)
            self._stack.addWidget(self.details)
            self._stack.setCurrentWidget(self.details)
            self.details.setFocus()

    def show_get_models(self) -> None:
        """Open the side where models are suggested, searched for and downloaded."""
        self.tabs.setCurrentIndex(GET_MODELS)
        self.get_models.setFocus()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.desk.refresh()

    def _take_focus_to_side(self, number: int) -> None:
        side = self._stack.widget(number)
        self.setFocusProxy(side if side and side.focusProxy() else self.tabs)

    def _show_tab(self, tab: int) -> None:
        self._close_details()
        self._stack.setCurrentIndex(tab)

    def _close_details(self) -> None:
        details, self.details = self.details, None
        if details:
            had_focus = details.isAncestorOf(self.window().focusWidget() or self)
            self._stack.setCurrentIndex(self.tabs.currentIndex())
            self._stack.removeWidget(details)
            details.deleteLater()
            if had_focus:
                self.your_models.list.setFocus()

    def _count_downloads(self, downloads: Sequence[Download]) -> None:
        title = self.tr("Get models")
        unfinished = sum(not download.model for download in downloads)
        self.tabs.setTabText(GET_MODELS, f"{title} ({unfinished})" if unfinished else title)
