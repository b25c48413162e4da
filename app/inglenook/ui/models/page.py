"""The Models page: its tabs, and the details of one model, which replace them while open."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QAccessible, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QVBoxLayout, QWidget

from inglenook.models.hub.downloads import Download
from inglenook.ui.models.computer_tab import ComputerTab
from inglenook.ui.models.fit_tracker import FitTracker
from inglenook.ui.models.get_models_tab import GetModelsTab
from inglenook.ui.models.library_actions import LibraryActions
from inglenook.ui.models.model_details import ModelDetails
from inglenook.ui.models.your_models_tab import YourModelsTab
from inglenook.ui.widgets.columns import PAGE_WIDTH, centred
from inglenook.ui.widgets.controls import Label
from inglenook.ui.widgets.screen_reader import set_role
from inglenook.ui.window.shell import Shell, follow

YOUR_MODELS, GET_MODELS, COMPUTER = range(3)


class ModelsPage(QWidget):
    chosen = Signal(str)
    """Emitted with a model's name when the user asks to chat with it."""

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._shell = shell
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
        set_role(self._stack, QAccessible.Role.Client)  # Or Orca says "layered pane".
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(centred(top, 24))
        column.addWidget(self._stack, 1)
        self._tracker, self.library_actions = FitTracker(shell, self), LibraryActions(shell, self)
        self.your_models = YourModelsTab(shell, self._tracker, self.library_actions)
        self.get_models = GetModelsTab(shell, self._tracker)
        self.computer = ComputerTab(shell, self._tracker, self.library_actions)
        for tab in (self.your_models, self.get_models, self.computer):
            self._stack.addWidget(tab)
        self.setFocusProxy(self.your_models)
        self._stack.currentChanged.connect(self._give_focus_to_tab)
        self.tabs.currentChanged.connect(self._show_tab)
        self.tabs.tabBarClicked.connect(self._close_details)
        self.your_models.opened.connect(self.show_model)
        self.your_models.suggestions_wanted.connect(self.show_get_models)
        self.get_models.chosen.connect(self.chosen)
        follow(self, shell.services.downloads.all, self._count_downloads)

    def show_model(self, name: str) -> None:
        """Open one model, with its overrides."""
        self._close_details()
        self.tabs.setCurrentIndex(YOUR_MODELS)
        if model := self._shell.services.library.named(name):
            self.details = ModelDetails(self._shell, self._tracker, self.library_actions, model)
            self.details.closed.connect(self._close_details)
            self.details.chosen.connect(self.chosen)
            self._stack.addWidget(self.details)
            self._stack.setCurrentWidget(self.details)
            self.details.setFocus()

    def show_get_models(self) -> None:
        """Open the tab where models are suggested, searched for and downloaded."""
        self.tabs.setCurrentIndex(GET_MODELS)
        self.get_models.setFocus()

    def refresh(self) -> None:
        """Rescan the model files and measure free memory, since other programs change both."""
        self._shell.tasks.start(self._shell.services.library.scan())
        self._shell.tasks.start(self._shell.services.downloads.restore())
        self._tracker.refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.refresh()

    def _give_focus_to_tab(self, number: int) -> None:
        tab = self._stack.widget(number)
        self.setFocusProxy(tab if tab and tab.focusProxy() else self.tabs)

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
