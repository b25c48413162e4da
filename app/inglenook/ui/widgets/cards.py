"""A card for one item of a page, such as a model or a server, and a titled column of cards."""

import re
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QVBoxLayout, QWidget

from inglenook.ui.widgets.controls import (
    Button,
    ButtonKind,
    ElidedLabel,
    Label,
    ThinProgress,
    set_kind,
)
from inglenook.ui.widgets.tab_order import tab_in_reading_order
from inglenook.ui.widgets.wrapping_row import WrappingRow

W = TypeVar("W", bound=QWidget)


class ItemCard(QFrame):
    """A title with a tag, a line of detail, and an optional progress bar and note below."""

    def __init__(self, title: str = "", tag: str = "", parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setProperty("kind", "card")
        self.title, self.tag = ElidedLabel(title, "heading"), ElidedLabel(tag, "dim")
        self.detail, self.note = Label(kind="small", wrap=True), Label(wrap=True)
        self.verdict, self.badge = Label(), Label()
        self.badge.setObjectName("badge")
        self.verdict.setObjectName("verdict")
        self.note.setObjectName("cardNote")
        self.note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        for label in (self.detail, self.note):
            label.setMinimumWidth(1)  # Otherwise one long word would widen the page.
        self.bar = ThinProgress()
        heading, second = WrappingRow(), WrappingRow()
        heading.setSpacing(8)
        heading.addWidget(self.title)
        heading.addWidget(self.tag)
        heading.addWidget(self.badge)
        heading.addStretch(1)
        second.setSpacing(8)
        second.addWidget(self.verdict, 0, Qt.AlignmentFlag.AlignTop)
        second.addWidget(self.detail, 1)
        words = QVBoxLayout()
        words.setSpacing(2)
        words.addLayout(heading)
        words.addLayout(second)
        self.row = WrappingRow()
        self.row.setSpacing(8)
        self.row.addLayout(words, 1)
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(16, 12, 12, 12)
        self.column.setSpacing(8)
        self.column.addLayout(self.row)
        for extra in (self.bar, self.note):
            self.column.addWidget(extra)
        for unused in (self.bar, self.note, self.verdict, self.badge):
            unused.hide()

    def add_button(self, text: str, press: Callable[[], object], kind: ButtonKind = "") -> Button:
        button = Button(text, kind)
        button.setAccessibleDescription(f"{self.title.text()} {self.tag.text()}".strip())
        button.clicked.connect(lambda: press())
        self.row.addWidget(button)
        return button

    def set_path(self, path: str) -> None:
        """Show a path, with zero-width spaces inserted so that the label can wrap it."""
        self.detail.setText(re.sub(r"([/\\]|[^/\\]{30})", "\\1\u200b", path))

    def set_verdict(self, text: str, colour: str) -> None:
        self.verdict.setText(text)
        set_kind(self.verdict, colour)
        self.verdict.show()

    def set_badge(self, text: str) -> None:
        self.badge.setText(text)
        self.badge.setVisible(bool(text))

    def set_note(self, text: str, colour: str = "warning") -> None:
        self.note.setText(text)
        set_kind(self.note, colour)
        self.note.setVisible(bool(text))

    def set_progress(self, shown: bool, fraction: float | None = 0.0) -> None:
        self.bar.setAccessibleName(self.title.text())
        self.bar.set_fraction(fraction if shown else 0.0)
        self.bar.setVisible(shown)


class CardList(QWidget, Generic[W]):
    """Cards are reused by key, so that an update never destroys the button that has the focus."""

    def __init__(self, title: str = "") -> None:
        super().__init__()
        self.cards: dict[str, W] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(8)
        if title:
            self._column.addWidget(Label(title, "dim"))
        self.hide()

    def keep(self, keys: Iterable[str], make: Callable[[str], W]) -> None:
        wanted = list(keys)
        for key in self.cards.keys() - wanted:
            gone = self.cards.pop(key)
            self._column.removeWidget(gone)
            gone.hide()
            gone.deleteLater()
        if wanted != list(self.cards):
            self.cards = {key: self.cards.get(key) or make(key) for key in wanted}
            for card in self.cards.values():
                self._column.removeWidget(card)
                self._column.addWidget(card)
            tab_in_reading_order(self)
        self.setVisible(bool(wanted))
