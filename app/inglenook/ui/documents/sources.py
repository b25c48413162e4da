"""In the transcript: a message's files above it, and what a reply read below it."""

from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.documents.prompt_text import summary
from inglenook.documents.records import Attachment, Coverage, SourcePassage
from inglenook.ui.documents import wording
from inglenook.ui.documents.chips import Chip, Chips
from inglenook.ui.widgets.controls import Label


class _Opening(QWidget):
    opened = Signal(object, QPoint)
    toggled = Signal()

    def __init__(self, parent: QWidget, right: bool) -> None:
        super().__init__(parent)
        self._shown: object = None
        self._chips = Chips(self, right)
        self._chips.grown.connect(self.toggled)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 2)
        self._column.setSpacing(6)
        self._column.addWidget(self._chips)

    def _chip(self, source: SourcePassage, name: str, after: str, before: str = "") -> Chip:
        chip = Chip(name, after, before)
        chip.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # The transcript leads Tab itself.
        chip.setProperty("source", source)
        chip.clicked.connect(self._open)
        return chip

    def _open(self) -> None:
        if isinstance(chip := self.sender(), Chip):
            self.opened.emit(chip.property("source"), chip.mapToGlobal(QPoint(0, chip.height())))


class Attached(_Opening):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, right=True)

    def show_files(self, files: tuple[Attachment, ...]) -> None:
        if files != self._shown:
            self._shown = files
            self._chips.show_chips([partial(self._for_file, file) for file in files], most=3)

    def _for_file(self, file: Attachment) -> Chip:
        source = SourcePassage(file.name, file.document, 0, file.characters)
        return self._chip(source, file.name, f" · {wording.size([file])}")


class Sources(_Opening):
    """All that was sent is listed, whether or not the reply cites it."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, right=False)
        self._way = Label("", "small", self, wrap=True)
        self._way.setMinimumWidth(1)
        self._column.insertWidget(0, self._way)

    def show_coverage(self, coverage: Coverage) -> None:
        if coverage != self._shown:
            self._shown = coverage
            self._way.setText(summary(coverage))
            passages = sum(share.passages for share in coverage.shares)
            self._chips.show_chips(
                [
                    partial(self._for_source, source, f"{number} · " if number <= passages else "")
                    for number, source in enumerate(coverage.sources, 1)
                ]
            )

    def _for_source(self, source: SourcePassage, number: str) -> Chip:
        where = wording.where(source)
        return self._chip(source, source.name, where and f", {where}", number)
