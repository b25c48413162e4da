"""The chips for a message's attached files, and for the passages that a reply read."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.documents.prompt_text import summary
from inglenook.documents.records import Attachment, SourcePassage
from inglenook.ui.documents import wording
from inglenook.ui.documents.chips import Chip, ChipFlow
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.parts import MessageDisplay, OptionalPart
from inglenook.ui.widgets.controls import Label


class _SourceChips(OptionalPart):
    """Chips that each open a file or a passage in a pop-up."""

    def __init__(self, theme: Theme, parent: QWidget, right: bool) -> None:
        super().__init__(theme, parent)
        self._shown: object = None
        self._chips = ChipFlow(self, right)
        self._chips.grown.connect(self.toggled)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 2)
        self._column.setSpacing(6)
        self._column.addWidget(self._chips)

    def _chip(self, source: SourcePassage, name: str, after: str, before: str = "") -> Chip:
        chip = Chip(name, after, before)
        chip.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # `Transcript` handles Tab itself.
        chip.setProperty("source", source)
        chip.clicked.connect(self._open)
        return chip

    def _open(self) -> None:
        if isinstance(chip := self.sender(), Chip):
            self.opened.emit(chip.property("source"), chip.mapToGlobal(QPoint(0, chip.height())))


class AttachedFiles(_SourceChips):
    GAP_ABOVE = 0

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return any(file.characters for file in display.message.attachments)

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent, right=True)

    def show_message(self, display: MessageDisplay) -> None:
        files = [file for file in display.message.attachments if file.characters]
        if files != self._shown:
            self._shown = files
            self._chips.show_chips([partial(self._for_file, file) for file in files], most=3)

    def _for_file(self, file: Attachment) -> Chip:
        source = SourcePassage(file.name, file.document, 0, file.characters)
        return self._chip(source, file.name, f" · {wording.size([file])}")


class SourceList(_SourceChips):
    """Lists every passage that was sent to the model, whether or not the reply cites it."""

    GAP_ABOVE = 8

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        message = display.message
        # A reply that ended before its first word may not have read all that it was sent.
        answered = bool(message.steps) and message.state != "writing"
        return answered and bool(message.report and message.report.coverage)

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent, right=False)
        self._summary = Label("", "small", self, wrap=True)
        self._summary.setMinimumWidth(1)
        self._column.insertWidget(0, self._summary)

    def show_message(self, display: MessageDisplay) -> None:
        report = display.message.report
        called = [source for call in display.message.calls for source in call.sources]
        if report and (coverage := report.coverage) and (coverage, called) != self._shown:
            self._shown = coverage, called
            sources = dict.fromkeys((*coverage.sources, *called))
            more = len(sources) - len(coverage.sources)
            also = self.tr(" More passages that its calls read: {:,}.").format(more) if more else ""
            self._summary.setText(summary(coverage) + also)
            passages = sum(share.passages for share in coverage.shares)
            self._chips.show_chips(
                [
                    partial(self._for_source, source, f"{number} · " if number <= passages else "")
                    for number, source in enumerate(sources, 1)
                ]
            )

    def _for_source(self, source: SourcePassage, number: str) -> Chip:
        where = wording.where(source)
        return self._chip(source, source.name, where and f", {where}", number)
