"""Searching all chats: the field, and the hits with their snippets."""

from datetime import date
from itertools import chain, pairwise

from PySide6.QtCore import QDate, QLocale, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QListWidget, QListWidgetItem

from inglenook.chats.records import SearchHit
from inglenook.chats.store.search import ChatHits, SearchScope
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import SearchField
from inglenook.ui.widgets.row_delegate import Role, RowDelegate
from inglenook.ui.widgets.screen_reader import report_current_row
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError

PAUSE_MS = 120
PAGE = SearchScope().chats
MORE = 20
"""How many more of one chat's matches a click shows."""
LEAD = 20
"""How many characters of a snippet to keep before the match, so that it shows in a narrow row."""


def pieces(hit: SearchHit) -> list[str]:
    """Split a snippet into pieces that alternate between plain text and a match."""
    cuts = pairwise([0, *chain.from_iterable(hit.matches), len(hit.snippet)])
    first, *rest = (hit.snippet[start:end] for start, end in cuts)
    if rest and len(first) > LEAD:
        first = "…" + first[-LEAD:].split(" ", 1)[-1]
    return [first, *rest]


class ChatSearch(SearchField):
    """The search field. It keeps the focus while its arrow keys move through `results`."""

    chosen = Signal(SearchHit, str)
    """Emitted with the search result that the user chose, and the words that matched."""
    left = Signal()
    narrowed = Signal()

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell.theme)
        self.setObjectName("search")
        self._shell = shell
        self.found: list[ChatHits] = []
        self._rows: list[SearchHit | ChatHits] = []
        """For each row, the hit that it opens, or the chat of which it shows more."""
        self._last_page = True
        self._extending = shell.latest_task(self)
        self._searching = shell.latest_task(self)
        self.project: str | None = None
        self.scope = QComboBox()
        """Narrows the search to a project. It is not inside this field: the sidebar places it."""
        self.scope.setAccessibleName(self.tr("Where to search"))
        self.scope.setMinimumWidth(1)
        self.scope.activated.connect(lambda: self.narrow(self.scope.currentData()))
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
        bar = self.results.verticalScrollBar()
        bar.valueChanged.connect(self._fill)
        bar.rangeChanged.connect(self._fill)
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(self._search)
        self.textChanged.connect(self.search_soon)
        shell.theme.changed.connect(self.results.doItemsLayout)
        follow(self, shell.services.projects.stored, self._list_projects)

    def narrow(self, project: str | None) -> None:
        """Search one project's chats, or all chats."""
        within = self._shell.services.projects.get(project)
        self.project = within.id if within else None
        self.scope.setCurrentIndex(max(0, self.scope.findData(self.project)))
        words = self.tr("Search {}").format(within.name) if within else self.tr("Search all chats")
        self.setPlaceholderText(words)
        self.setAccessibleName(words)
        self.search_soon()
        self.narrowed.emit()

    def _list_projects(self, _: object) -> None:
        self.scope.clear()
        self.scope.addItem(self.tr("In all chats"), None)
        for project in self._shell.services.projects.all:
            self.scope.addItem(self.tr("In {}").format(project.name), project.id)
        self.narrow(self.project)

    def search_soon(self) -> None:
        self._clear.setVisible(bool(self.text()))
        self._searching.cancel()
        self._extending.cancel()
        self._last_page = True
        if self.text().strip():
            self._pause.start()
        else:
            self._pause.stop()
            self._show([], "")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.results.keyPressEvent(event)
            report_current_row(self.results)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if self._pause.isActive() or self._searching.running:
                self._pause.stop()
                self._searching.start(self._find_and_choose(self.text()))
            else:
                self._choose()
        elif event.key() == Qt.Key.Key_Escape:
            self.clear()
            self.narrow(None)
            self.left.emit()
        else:
            super().keyPressEvent(event)

    def _search(self) -> None:
        self._searching.start(self._find(self.text()))

    async def _find(self, text: str) -> None:
        try:
            found = await self._shell.services.chats.search(text, SearchScope(project=self.project))
        except InglenookError as error:
            self._show([], "")
            self._shell.notice.report(error)
            return
        self._last_page = len(found) != PAGE
        self._show(found, self.tr("Nothing found"))
        if self.hasFocus():
            if found:
                report_current_row(self.results)
            else:
                announce(self, self.tr("Nothing found"))
        self._fill()

    async def _find_and_choose(self, text: str) -> None:
        await self._find(text)
        self._choose()

    def _fill(self) -> None:
        """Fetch the next page of chats once less than a screenful is left to scroll."""
        bar = self.results.verticalScrollBar()
        if not self._last_page and not self._extending.running:
            self.results.executeDelayedItemsLayout()
            if bar.maximum() - bar.value() < bar.pageStep():
                self._extending.start(self._add_page())

    async def _add_page(self) -> None:
        last = self.found[-1]
        scope = SearchScope(after=(last.updated, last.chat), project=self.project)
        page = await self._shell.services.chats.search(self.text(), scope)
        self._last_page = len(page) != PAGE
        self.found += page
        for chat in page:
            self._insert(len(self._rows), chat)

    async def _add_matches(self, row: int, chat: ChatHits) -> None:
        shown = sum(hit.message is not None for hit in chat.hits)
        scope = SearchScope(only=chat.chat, messages=shown + MORE)
        for longer in await self._shell.services.chats.search(self.text(), scope):
            self._insert(row + 1, longer, skip=shown)
            del self._rows[row]
            self.results.takeItem(row)
            self.results.setCurrentRow(row)

    def _show(self, found: list[ChatHits], otherwise: str) -> None:
        if found and found == self.found:
            return
        self.found, self._rows = found, []
        self.results.clear()
        for chat in found:
            self._insert(len(self._rows), chat)
        self.results.setCurrentRow(0)
        if not found and otherwise:
            QListWidgetItem(otherwise, self.results).setFlags(Qt.ItemFlag.NoItemFlags)

    def _insert(self, row: int, chat: ChatHits, skip: int = 0) -> None:
        """Add a chat's rows, less those of its first `skip` messages. The first has the title."""
        hits = [hit for hit in chat.hits if hit.message] or chat.hits
        listed = self._shell.services.chats.workspace.listing.get(chat.chat)
        detail = self.tr("Archived") if listed and listed.archived else _day(chat.updated)
        rows: list[tuple[SearchHit | ChatHits, QListWidgetItem]] = []
        for number, hit in enumerate(hits[skip:], skip):
            item = QListWidgetItem(_day(hit.created) if number else chat.title)
            item.setData(Role.NESTED, number > 0)
            item.setData(Role.DETAIL, None if number else detail)
            if hit.message:
                item.setData(Role.SNIPPET, pieces(hit))
            said = f"{item.data(Role.DETAIL) or chat.title}. {hit.snippet}"
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, said)
            rows.append((hit, item))
        if chat.more:
            item = QListWidgetItem(self.tr("{:,} more in this chat").format(chat.more))
            item.setData(Role.NESTED, True)
            rows.append((chat, item))
        for at, (target, item) in enumerate(rows, row):
            self._rows.insert(at, target)
            self.results.insertItem(at, item)

    def _choose(self) -> None:
        if self._rows:
            row = max(0, self.results.currentRow())
            if isinstance(target := self._rows[row], ChatHits):
                self._extending.start(self._add_matches(row, target))
            else:
                self.chosen.emit(target, pieces(target)[1] if target.matches else "")


def _day(when: float) -> str:
    day = date.fromtimestamp(when)
    form = "d MMM" if day.year == date.today().year else "d MMM yyyy"
    return QLocale().toString(QDate(day.year, day.month, day.day), form)
