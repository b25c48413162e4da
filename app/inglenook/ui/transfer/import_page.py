"""The Import page: sources to import, why chats were skipped, and past imports to undo."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QDateTime, QLocale, QStandardPaths
from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QVBoxLayout, QWidget

from inglenook.chats.store.imports import Import
from inglenook.transfer.importing.nearby import Nearby
from inglenook.transfer.importing.outcome import count
from inglenook.ui.transfer.import_card import ImportCard
from inglenook.ui.transfer.import_queue import ImportQueue, ImportStatus
from inglenook.ui.widgets.columns import ScrollingColumn
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.widgets.wrapping_row import WrappingRow
from inglenook.ui.window.shell import Shell, follow

REASON_LINES = 8
ButtonRow = tuple[str, str, Callable[[], object]]
"""A row's name, its detail, and the function that its button calls."""


class ButtonRows(QWidget):
    """A heading over rows that each have one button. It hides while there are none."""

    def __init__(self, heading: str, verb: str, parent: QWidget) -> None:
        super().__init__(parent)
        self._verb = verb
        self.buttons: list[Button] = []
        self._rows: list[QWidget] = []
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 12, 0, 0)
        self._column.setSpacing(10)
        self._column.addWidget(Label(heading, "heading", wrap=True))

    def fill(self, rows: Sequence[ButtonRow]) -> None:
        for old in self._rows:
            old.hide()
            old.deleteLater()
        self._rows, self.buttons = [], []
        for name, detail, act in rows:
            row, words, button = QWidget(), QVBoxLayout(), Button(self._verb)
            words.setSpacing(0)
            words.addWidget(ElidedLabel(name))
            words.addWidget(ElidedLabel(detail, "small"))
            button.setAccessibleName(f"{self._verb}: {name}")
            button.clicked.connect(lambda _=False, act=act: act())
            line = QHBoxLayout(row)
            line.setContentsMargins(0, 0, 0, 0)
            line.addLayout(words, 1)
            line.addWidget(button)
            self._column.addWidget(row)
            self._rows.append(row)
            self.buttons.append(button)
        self.setVisible(bool(rows))


class ImportPage(ScrollingColumn):
    def __init__(self, shell: Shell, importer: ImportQueue) -> None:
        super().__init__(side=24, top=24)
        self._importer = importer
        about = self.tr(
            "Drop a file, a zip or a folder on this window, or choose one. Inglenook reads the "
            "exports of ChatGPT, Claude, Open WebUI and llama.cpp’s web UI, the chat folders of "
            "LM Studio and Jan, and its own JSON. Importing again adds only what is new."
        )
        self.file = Button(self.tr("Choose files…"), "primary")
        self.folder = Button(self.tr("Choose a folder…"))
        buttons = WrappingRow()
        buttons.setSpacing(8)
        buttons.addWidget(self.file)
        buttons.addWidget(self.folder)
        buttons.addStretch()
        self.card = ImportCard(importer, shell.theme, beside_reasons=True)
        self.reasons = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.reasons.setAccessibleName(self.tr("Skipped chats"))
        self.nearby = ButtonRows(self.tr("On this computer"), self.tr("Import"), self)
        self.past = ButtonRows(self.tr("Earlier imports"), self.tr("Undo"), self)
        self.column.addWidget(Label(self.tr("Import chats"), "title", wrap=True))
        self.column.addWidget(Label(about, "dim", wrap=True))
        self.column.addLayout(buttons)
        for part in (self.card, self.reasons, self.nearby, self.past):
            self.column.addWidget(part)
        self.column.addStretch(1)
        self.setFocusProxy(self.file)
        self.file.clicked.connect(lambda: self._choose(folder=False))
        self.folder.clicked.connect(lambda: self._choose(folder=True))
        follow(self, importer.status, self._show_status)
        follow(self, importer.nearby, self._show_nearby)
        follow(self, importer.past, self._show_past)

    def _choose(self, folder: bool) -> None:
        downloads = QStandardPaths.StandardLocation.DownloadLocation
        dialog = FileDialog(self, self.tr("Import chats"))
        dialog.setDirectory(QStandardPaths.writableLocation(downloads))
        dialog.ask_for_files(self._importer.bring_in, folder=folder)

    def _show_status(self, status: ImportStatus | None) -> None:
        skips = status.skips if status else ()
        self.card.setVisible(status is not None)
        self.reasons.setVisible(bool(skips))
        self.reasons.setPlainText("\n".join(map(str, skips)))
        lines = min(len(skips) + 1, REASON_LINES)
        self.reasons.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 12)

    def _show_nearby(self, nearby: list[Nearby]) -> None:
        self.nearby.fill(
            [
                (
                    each.app,
                    f"{count(each.chats)} · {each.folder}",
                    partial(self._importer.bring_in, [each.folder]),
                )
                for each in nearby
            ]
        )

    def _show_past(self, past: list[Import]) -> None:
        self.past.fill(
            [
                (
                    each.source,
                    f"{count(each.chats)} · {_when(each.created)}",
                    partial(self._importer.undo, each.id),
                )
                for each in past
            ]
        )


def _when(moment: float) -> str:
    return QLocale().toString(QDateTime.fromSecsSinceEpoch(int(moment)), "d MMM yyyy, HH:mm")
