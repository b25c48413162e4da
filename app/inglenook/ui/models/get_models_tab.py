"""Getting models: suggestions, search, a repository's quantisations, and the downloads."""

from collections.abc import Awaitable, Callable, Sequence

from PySide6.QtCore import QLocale, Qt, QTimer, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHBoxLayout

from inglenook.models.hub import browse, specs
from inglenook.models.hub.browse import DownloadChoice
from inglenook.models.hub.client import NeedsTokenError
from inglenook.models.hub.downloads import Download
from inglenook.models.hub.specs import Spec
from inglenook.ui.models import wording
from inglenook.ui.models.choice_card import ChoiceCard
from inglenook.ui.models.download_card import DownloadCard
from inglenook.ui.models.fit_tracker import FitTracker
from inglenook.ui.models.model_list import ModelList, ModelRow
from inglenook.ui.models.token_card import TokenCard, open_page
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.cards import CardList, ItemCard
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import (
    Button,
    ElidedLabel,
    IconButton,
    SearchField,
    add_clear_button,
)
from inglenook.ui.window.shell import Shell, follow
from inglenook_engine.errors import InglenookError

TYPING_MS = 500


class GetModelsTab(ScrollingColumn):
    chosen = Signal(str)

    def __init__(self, shell: Shell, tracker: FitTracker) -> None:
        super().__init__(side=24, top=16)
        self._shell, self._tracker = shell, tracker
        self._lookup = shell.latest_task(self)
        self._has_browsed = False
        self._again: Callable[[], None] = self._search
        self._repo = ""
        self._needing_token: set[str] = set()
        self._typing = QTimer(self, singleShot=True, interval=TYPING_MS)
        self._build()
        self.search.textEdited.connect(lambda: self._typing.start())
        self.search.returnPressed.connect(self._search)
        self._typing.timeout.connect(self._search)
        self.back.clicked.connect(self._go_back)
        self.page.clicked.connect(lambda: open_page(self._repo))
        self.hits.opened.connect(lambda repo: self._open(Spec(repo)))
        self.token_link.clicked.connect(self._ask_for_token)
        self.token.saved.connect(self._use_token)
        follow(self, shell.services.downloads.all, self._show_downloads)

    def showEvent(self, event: QShowEvent) -> None:
        """Make no network request until the user opens this tab."""
        if not self._has_browsed:
            self._search()

    def _build(self) -> None:
        theme = self._shell.theme
        self.search = SearchField(theme, self.tr("Search Hugging Face, or paste a name or link"))
        self.search.setMaxLength(500)
        add_clear_button(self.search)
        self.downloads = CardList[DownloadCard]()
        self.back = IconButton(theme, "arrow-left", self.tr("Back"))
        self.heading = ElidedLabel(kind="dim")
        self.page = Button(self.tr("About this model"), "link")
        self.error_card = ItemCard()
        self.retry = self.error_card.add_button(self.tr("Try again"), lambda: self._again())
        self.hits = ModelList(theme, self, self.tr("Search results"))
        self.choices = CardList[ChoiceCard]()
        self.token = TokenCard(self._shell)
        self.token_link = Button(self.tr("Use a Hugging Face token"), "quiet")
        line = QHBoxLayout()
        line.setSpacing(4)
        line.addWidget(self.back)
        line.addWidget(self.heading, 1)
        line.addWidget(self.page)
        for part in (self.search, self.downloads, self.token):
            self.column.addWidget(part)
        self.column.addLayout(line)
        for result in (self.error_card, self.hits, self.choices):
            self.column.addWidget(result)
        self.column.addWidget(self.token_link, 0, Qt.AlignmentFlag.AlignCenter)
        self.column.addStretch()
        self.token.hide()
        self.setFocusProxy(self.search)

    def _search(self) -> None:
        self._typing.stop()
        if not self._needing_token and not self.token.field.text():
            # A half-typed repository name gets the same error as a private repository, which shows
            # the token card. Hide that card again when the search changes.
            self.token.hide()
            self.token_link.show()
        text = self.search.text().strip()
        if spec := specs.try_parse(text):
            self._open(spec)
        elif text:
            self._look_up(self.tr("Searching…"), lambda: self._show_hits(text))
        else:
            self._look_up(self.tr("Finding models for this computer…"), self._show_suggestions)

    def _open(self, spec: Spec) -> None:
        self._look_up(spec.repo, lambda: self._show_choices(spec), spec.repo)

    def _go_back(self) -> None:
        if specs.try_parse(self.search.text()):
            self.search.clear()
        self.search.setFocus()
        self._search()

    def _look_up(self, heading: str, show: Callable[[], Awaitable[None]], repo: str = "") -> None:
        async def work() -> None:
            try:
                await show()
                announce(self, self.heading.text())
            except InglenookError as error:
                self.heading.setText(repo)
                self.error_card.title.setText(
                    self.tr("There is nothing to suggest")
                    if isinstance(error, browse.NothingToSuggestError)
                    else self.tr("That did not work")
                )
                self.error_card.detail.setText(str(error))
                self.error_card.show()
                announce(self, str(error))
                if isinstance(error, NeedsTokenError):
                    self._reveal_token()

        self._has_browsed = True
        self._repo, self._again = repo, lambda: self._look_up(heading, show, repo)
        self.heading.setText(self.tr("Looking up {}…").format(repo) if repo else heading)
        for part in (self.back, self.page):
            part.setVisible(bool(repo))
        if repo and self.hits.hasFocus():
            self.back.setFocus()
        self.error_card.hide()
        self.hits.show_rows([])
        self._show_cards({})
        self._lookup.start(work())

    async def _show_suggestions(self) -> None:
        found = await browse.suggestions(await self._tracker.devices())
        self._show_cards(
            {str(one.choice.spec): (one.entry.title, one.entry.maker, one.choice) for one in found}
        )
        self.heading.setText(self.tr("Suggested for this computer"))

    async def _show_hits(self, text: str) -> None:
        rows = []
        for hit in await browse.search(text):
            owner, _, name = hit.id.partition("/")
            count = self.tr("{} downloads").format(QLocale().toString(hit.downloads))
            gated = self.tr("Needs a token") if hit.gated else ""
            rows.append(ModelRow(hit.id, name, "", wording.joined(owner, count), gated))
        self.hits.show_rows(rows)
        nothing = self.tr("Nothing was found. Try fewer words.")
        self.heading.setText(self.tr("Most downloaded first") if rows else nothing)

    async def _show_choices(self, spec: Spec) -> None:
        """List a repository's files with estimated fits, then again with exact ones.

        An exact fit needs a file's header, which takes longer to fetch than the sizes.
        """
        devices = await self._tracker.devices()
        for exact in (False, True):
            found = await browse.choices(spec, devices, exact=exact)
            found.sort(key=lambda choice: not choice.recommended)
            self.heading.setText(spec.repo)
            self._show_cards(
                {
                    str(c.spec): (c.offer.quantisation, wording.quality(c.offer.quantisation), c)
                    for c in found
                }
            )

    def _show_cards(self, wanted: dict[str, tuple[str, str, DownloadChoice]]) -> None:
        def make(key: str) -> ChoiceCard:
            title, tag, choice = wanted[key]
            card = ChoiceCard(self._shell.services, self._shell.theme, choice.spec, title, tag)
            card.chosen.connect(self.chosen)
            return card

        self.choices.keep(wanted, make)
        for key, (*_, choice) in wanted.items():
            self.choices.cards[key].show_choice(choice)
        self._show_downloads(self._shell.services.downloads.all.value)

    def _show_downloads(self, downloads: Sequence[Download]) -> None:
        def make(key: str) -> DownloadCard:
            card = DownloadCard(self._shell.services.downloads, self._shell.theme, key)
            card.chosen.connect(self.chosen)
            return card

        in_place = {card.key for card in self.choices.cards.values()}
        others = [download for download in downloads if download.id not in in_place]
        self.downloads.keep((download.id for download in others), make)
        for download in others:
            self.downloads.cards[download.id].show_download(download)
        needing = {download.id for download in downloads if download.needs_token}
        if needing - self._needing_token:
            self._reveal_token()
            self.verticalScrollBar().setValue(0)
        self._needing_token = needing

    def _reveal_token(self) -> None:
        self.token.show()
        self.token_link.hide()

    def _ask_for_token(self) -> None:
        self._reveal_token()
        self.token.field.setFocus()
        self.verticalScrollBar().setValue(0)

    def _use_token(self) -> None:
        for key in self._needing_token:
            self._shell.services.downloads.resume(key)
        if not self.error_card.isHidden():
            self._again()
