"""Searching all chats: the field, and the hits with their snippets."""

from itertools import chain, pairwise

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem

from inglenook.chats.records import SearchHit
from inglenook.ui.widgets.row_delegate import Role, RowDelegate
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError

PAUSE_MS = 120
LEAD = 20
"""How many characters of a snippet to keep before the match, so that it shows in a narrow row."""


def pieces(hit: SearchHit) -> list[str]:
    """Split a snippet into pieces that alternate between plain text and a match."""
    cuts = pairwise([0, *chain.from_iterable(hit.matches), len(hit.snippet)])
    first, *rest = (hit.snippet[start:end] for start, end in cuts)
    if rest and len(first) > LEAD:
        first = "…" + first[-LEAD:].split(" ", 1)[-1]
    return [first, *rest]


class ChatSearch(QLineEdit):
    """The search field. It keeps the focus while its arrow keys move through `results`."""

    chosen = Signal(SearchHit, str)
    """Emitted with the search result that the user chose, and the words that matched."""
    left = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self.setObjectName("search")
        self._shell = shell
        self.hits: list[SearchHit] = []
        self._searching = shell.latest_task(self)
        self.setPlaceholderText(self.tr("Search all chats"))
        self.setAccessibleName(self.placeholderText())
        self.addAction(shell.theme.icon("magnifying-glass"), self.ActionPosition.LeadingPosition)
        self._clear = self.addAction(shell.theme.icon("x"), self.ActionPosition.TrailingPosition)
        self._clear.setText(self.tr("Clear"))
        self._clear.setVisible(False)
        self._clear.triggered.connect(self.clear)
        self.results = QListWidget()
        self.results.setAccessibleName(self.tr("Search results"))
        self.results.setItemDelegate(RowDelegate(shell.theme, self.results))
        self.results.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.results.setMouseTracking(True)
        self.results.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.results.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.results.clicked.connect(self._choose)
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._search)
        self.textChanged.connect(self.search_soon)
        shell.theme.changed.connect(self.results.doItemsLayout)

    def search_soon(self) -> None:
        self._clear.setVisible(bool(self.text()))
        self._searching.cancel()
        if self.text().strip():
            self._pause.start()
        else:
            self._pause.stop()
            self._show([], "")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.results.keyPressEvent(event)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self._pause.isActive() or self._searching.running:
                self._pause.stop()
                self._searching.start(self._find_and_choose(self.text()))
            else:
                self._choose()
        elif event.key() == Qt.Key.Key_Escape:
            self.clear()
            self.left.emit()
        else:
            super().keyPressEvent(event)

    def _search(self) -> None:
        self._searching.start(self._find(self.text()))

    async def _find(self, text: str) -> None:
        try:
            self._show(await self._shell.services.chats.search(text), self.tr("Nothing found"))
        except InglenookError as error:
            self._show([], "")
            self._shell.notice.report(error)

    async def _find_and_choose(self, text: str) -> None:
        await self._find(text)
        self._choose()

    def _show(self, hits: list[SearchHit], otherwise: str) -> None:
        if hits and hits == self.hits:
            return
        self.hits = hits
        self.results.clear()
        for hit in hits:
            item = QListWidgetItem(hit.title, self.results)
            if hit.message:
                item.setData(Role.SNIPPET, pieces(hit))
                item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, hit.snippet)
        self.results.setCurrentRow(0)
        if not hits and otherwise:
            QListWidgetItem(otherwise, self.results).setFlags(Qt.ItemFlag.NoItemFlags)

    def _choose(self) -> None:
        if self.hits:
            hit = self.hits[max(0, self.results.currentRow())]
            self.chosen.emit(hit, pieces(hit)[1] if hit.matches else "")
