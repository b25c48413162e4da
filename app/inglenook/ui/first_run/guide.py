"""The ways to begin: the best model for this computer, the starter, a file, a server, an import.

Nothing here uses the network before a button is pressed, so sizes come from the catalogue.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtNetwork import QNetworkInterface
from PySide6.QtWidgets import QApplication, QGridLayout, QVBoxLayout, QWidget

from inglenook.models.hub import browse, specs
from inglenook.models.hub.browse import CatalogueEntry
from inglenook.models.hub.downloads import Download, id_of
from inglenook.models.library import STARTER
from inglenook.models.memory_budget import when_unloaded
from inglenook.ui.first_run.recommended_card import RecommendedCard
from inglenook.ui.first_run.server_form import ServerForm
from inglenook.ui.first_run.way_button import WayButton
from inglenook.ui.models.better_models_hint import show_get_models
from inglenook.ui.models.download_card import DownloadCard
from inglenook.ui.models.library_actions import ask_for_path
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.cards import CardList
from inglenook.ui.widgets.controls import Button, Label, set_tooltip
from inglenook.ui.widgets.tab_order import tab_in_reading_order
from inglenook.ui.window.actions import Command
from inglenook.ui.window.shell import Shell, follow

STARTER_SIZE = "0.7 GB"
OFFLINE_CHECK_MS = 2000
_STARTER = specs.parse(STARTER)


def has_network() -> bool:
    """Whether any network is connected. It asks the system, and sends nothing."""
    flag = QNetworkInterface.InterfaceFlag
    return any(
        each.flags() & flag.IsRunning and not each.flags() & flag.IsLoopBack
        for each in QNetworkInterface.allInterfaces()
    )


class FirstRunGuide(QWidget):
    chosen = Signal(str)
    """Emitted with the name of a model that the user added in order to chat with it."""

    def __init__(self, shell: Shell, parent: QWidget) -> None:
        super().__init__(parent)
        self._shell, self._services = shell, shell.services
        self._best: CatalogueEntry | None = None
        self._surveyed = False
        self._surveying = shell.latest_task(self)
        self._while_offline = QTimer(self, singleShot=True, interval=OFFLINE_CHECK_MS)
        self._build()
        self._while_offline.timeout.connect(self._review)
        self.card.button.clicked.connect(self._download_best)
        self.server.connected.connect(self._connected)
        follow(self, self._services.library.models, self._review)
        follow(self, self._services.downloads.all, self._show_downloads)
        shell.tasks.start(self._services.downloads.restore())

    def showEvent(self, event: QShowEvent) -> None:
        if not (self._surveyed or self._surveying.running):
            self._surveying.start(self._survey())
        self._review()

    def arrange(self, width: int) -> None:
        """Lay the other ways out in two columns if `width` holds them, or else in one."""
        ways = [way for way in self._ways if not way.isHidden()]
        wide = width >= 2 * max(way.sizeHint().width() for way in self._ways)
        self._width = width
        self.card.arrange(wide)
        for number, way in enumerate(ways):
            self._grid.removeWidget(way)
            self._grid.addWidget(way, *divmod(number, 2 if wide else 1))
        self._grid.setColumnStretch(0, 1)
        self._grid.setColumnStretch(1, int(wide))
        tab_in_reading_order(self)

    def _build(self) -> None:
        self._width = 0
        self._ways: list[Button] = []
        self.offline = Label(kind="dim", wrap=True)
        self.card = RecommendedCard()
        self.downloads = CardList[DownloadCard]()
        self.server = ServerForm(self._shell)
        self.starter = self._add_way(
            "leaf",
            self.tr("Tiny model ({})").format(STARTER_SIZE),
            self.tr("Download the starter, SmolLM2 360M. It runs anywhere, but is often wrong."),
            lambda: self._download(_STARTER),
        )
        self._add_way(
            "magnifying-glass",
            self.tr("Browse models"),
            self.tr("See more suggestions, or search Hugging Face."),
            lambda: show_get_models(self._shell, self),
        )
        self._add_way(
            "folder-open",
            self.tr("Open a model file…"),
            self.tr("Use a GGUF file of your own. It stays where it is."),
            lambda: ask_for_path(self, self.tr("Open a model file"), False, self._add_file),
        )
        self._add_way(
            "hard-drives",
            self.tr("Use a server…"),
            self.tr("Chat through Ollama, LM Studio, llama-server or another server."),
            self._toggle_server,
        )
        self._add_way(
            "download-simple",
            self.tr("Import chats…"),
            self.tr("Bring your history from ChatGPT, Claude, LM Studio, Jan and others."),
            self._shell.actions[Command.IMPORT].trigger,
        )
        self._grid = QGridLayout()
        self._grid.setSpacing(0)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(8)
        for part in (self.card, self.downloads, self.offline):
            column.addWidget(part)
        column.addLayout(self._grid)
        column.addWidget(self.server)
        self.server.hide()

    def _add_way(self, icon: str, title: str, about: str, press: Callable[[], object]) -> Button:
        button = WayButton(self._shell.theme, icon, title, self)
        set_tooltip(button, about)
        button.clicked.connect(lambda: press())
        self._ways.append(button)
        return button

    async def _survey(self) -> None:
        models = self._services.models
        hardware = await models.hardware()
        loaded = [one.state.info for one in models.status.value if one.state.info]
        devices = when_unloaded(hardware.devices, loaded)
        self._best, self._surveyed = browse.best_for(devices), True
        if self._best:
            self.card.show_best(self._best, devices)
        else:
            self.card.show_offer(
                f"SmolLM2 360M, {STARTER_SIZE}",
                self.tr("Too little memory is free for a better model. This one is often wrong."),
            )
        self._review()
        if self.card.isVisible():
            words = self.tr("Welcome. Shift+Tab leads to the ways to get a model, such as {}.")
            announce(self, words.format(self.card.title.text()))
        if self.offline.isVisible():
            announce(self, self.offline.text())

    def _show_downloads(self, downloads: Sequence[Download]) -> None:
        unfinished = {each.id: each for each in downloads if not each.model}
        focus = QApplication.focusWidget()
        had_focus = bool(focus and self.downloads.isAncestorOf(focus))
        states = {key: card.phase for key, card in self.downloads.cards.items()}
        theme = self._shell.theme
        self.downloads.keep(
            unfinished, lambda key: DownloadCard(self._services.downloads, theme, key)
        )
        for key, download in unfinished.items():
            self.downloads.cards[key].show_download(download)
        if states != {key: each.phase for key, each in unfinished.items()}:
            self._review()
        if had_focus and states.keys() - unfinished.keys():
            self._shell.actions[Command.WRITE].trigger()

    def _review(self, _: object = None) -> None:
        """Offer only what the user neither has nor is fetching."""
        models = [model for model in self._services.library.models.value if model.can_chat]
        has_model = bool(models or self._services.models.remote.all)
        fetching = self.downloads.cards.keys()
        if self._best:
            # A model of half its size is near enough that a download need not be urged.
            best = self._best
            wanted = not any(m.size >= best.size / 2 or m.is_from(best.spec) for m in models)
            wanted &= not self._services.models.remote.all and fetching <= {id_of(_STARTER)}
        else:
            wanted = not (has_model or fetching)
        self.card.setVisible(wanted and self.server.isHidden())
        starter_offered = self._surveyed and not self._best
        self.starter.setHidden(has_model or starter_offered or id_of(_STARTER) in fetching)
        self._show_offline(wanted)
        self.arrange(self._width)

    def _show_offline(self, download_offered: bool) -> None:
        failed = any(card.phase == "failed" for card in self.downloads.cards.values())
        offline = download_offered and self.isVisible() and not has_network()
        words = self.tr("A model file, a server on this computer and importing need no network.")
        self.offline.setText(self.tr("You are offline. {}").format(words) if offline else words)
        self.offline.setVisible((offline or failed) and self.server.isHidden())
        if offline:
            self._while_offline.start()

    def _download_best(self) -> None:
        self._download(self._best.spec if self._best else _STARTER)

    def _download(self, spec: specs.Spec) -> None:
        by_keyboard = self.isAncestorOf(QApplication.focusWidget() or self.window())
        if by_keyboard:
            # The pressed button is about to be hidden. The wait is best spent on the first message.
            self._shell.actions[Command.WRITE].trigger()
        # The projector would add up to 1 GB to the first wait. It is offered with the first image.
        self._services.downloads.start(spec, ("mtp",))

    def _add_file(self, path: str) -> None:
        async def add() -> None:
            library = self._services.library
            for model in await library.add(Path(path)):
                # `find` says why a file such as a projector cannot chat.
                self.chosen.emit((await library.find(model.name)).name)

        self._shell.critical_tasks.start(add())

    def _toggle_server(self) -> None:
        self.server.setVisible(self.server.isHidden())
        self._review()
        if self.server.isVisible():
            self.server.kind.setFocus()

    def _connected(self, model: str) -> None:
        self.chosen.emit(model)
        self.server.hide()
        self._review()
