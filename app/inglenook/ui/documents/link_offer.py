"""Asks for a link to attach, and offers to attach one that is pasted into the message."""

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QHBoxLayout, QTextEdit, QWidget

from inglenook.documents.link_text import Link, link_in, parse_link
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import Button, ElidedLabel, IconButton, set_tooltip
from inglenook.ui.widgets.line_prompt import LinePrompt
from inglenook_engine.errors import InglenookError

SHORTEST_LINK = len("http://a.b")


class LinkOffer(QWidget):
    chosen = Signal(Link)
    changed = Signal(bool)
    """Emitted with whether there is a link to offer."""

    _editor: QTextEdit

    def __init__(self, theme: Theme) -> None:
        super().__init__()
        self._link: Link | None = None
        self.button = Button(self.tr("Attach this link"), "link")
        self.button.setObjectName("smallLink")
        self._name = ElidedLabel("", "small")
        dismiss = IconButton(theme, "x", self.tr("Keep the link as text"))
        row = QHBoxLayout(self)
        row.setContentsMargins(2, 0, 0, 0)
        row.setSpacing(8)
        row.addWidget(self.button)
        row.addWidget(self._name, 1)
        row.addWidget(dismiss)
        self.button.clicked.connect(self._accept)
        dismiss.clicked.connect(self._withdraw)
        self.hide()

    def watch(self, editor: QTextEdit) -> None:
        self._editor = editor
        editor.document().contentsChange.connect(self._edited)

    def ask(self) -> None:
        """Open a field for an address, which starts with the link that is on offer."""
        title = self.tr("Address of a web page or PDF. Enter fetches it.")
        prompt = LinePrompt(
            title, self._link.address if self._link else "", self._take, self._editor
        )
        prompt.field.setMinimumWidth(min(420, self._editor.width()))
        prompt.field.setPlaceholderText("https://")
        prompt.open(self._editor.mapToGlobal(QPoint(0, -prompt.sizeHint().height() - 16)))

    def _take(self, typed: str) -> str | None:
        try:
            link = parse_link(typed)
        except InglenookError as error:
            return str(error)
        self._choose(link)
        return None

    def _edited(self, position: int, removed: int, added: int) -> None:
        if added < SHORTEST_LINK and not self._link:
            return
        text = self._editor.toPlainText()
        units = text.encode("utf-16-le", "replace")  # Qt counts positions in these.
        inserted = units[2 * position : 2 * (position + added)].decode("utf-16-le", "replace")
        if link := link_in(inserted):
            self._link = link
            self._name.setText(link.name)
            tip = self.tr("The model cannot open links. This fetches {} and attaches its text.")
            set_tooltip(self.button, tip.format(link.address))
            self.changed.emit(True)
        elif self._link and self._link.address not in text:
            self._withdraw()

    def _accept(self) -> None:
        if self._link:
            self._choose(self._link)

    def _choose(self, link: Link) -> None:
        self._editor.setFocus()
        if link == self._link:
            self._withdraw()
        self.chosen.emit(link)

    def _withdraw(self) -> None:
        if self.isAncestorOf(self.window().focusWidget()):
            self._editor.setFocus()
        self._link = None
        self.changed.emit(False)
