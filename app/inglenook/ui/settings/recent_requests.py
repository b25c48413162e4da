"""The server's recent requests: their model, tokens, time and error, and never their text."""

import time

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from inglenook.server.core.recent import RequestRecord
from inglenook.ui.widgets.controls import Label
from inglenook.ui.window.shell import Shell, follow

_ROWS_SHOWN = 6
_MODEL_COLUMN = 2


class RecentRequestList(QWidget):
    def __init__(self, shell: Shell) -> None:
        super().__init__()
        self._recent, self._theme = shell.services.server.recent, shell.theme
        self._records: tuple[RequestRecord, ...] = ()
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setUniformRowHeights(True)
        self.table.setAccessibleName(self.tr("Recent requests"))
        titles = [self.tr("When"), self.tr("Route"), self.tr("Model or error")]
        self.table.setHeaderLabels([*titles, self.tr("In"), self.tr("Out"), self.tr("Took")])
        self.table.setTextElideMode(Qt.TextElideMode.ElideRight)
        header = self.table.header()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(_MODEL_COLUMN, QHeaderView.ResizeMode.Stretch)
        self._about = Label(kind="small", wrap=True)
        self.details = Label(kind="small", wrap=True)
        self.details.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 8, 0, 0)
        column.setSpacing(4)
        for part in (Label(self.tr("Recent requests")), self._about, self.table, self.details):
            column.addWidget(part)
        self.table.currentItemChanged.connect(self._explain)
        follow(self, self._recent, self._show)

    def showEvent(self, event: QShowEvent) -> None:
        self._show(self._recent.value)

    def _show(self, records: tuple[RequestRecord, ...]) -> None:
        if not self.isVisible():
            return  # A busy server should cost the window nothing while this page is closed.
        chosen = self._chosen() if self.table.currentIndex().row() > 0 else None
        self.table.clear()
        self._records = records
        self.table.addTopLevelItems([*map(self._row, records)])
        row = records.index(chosen) if chosen in records else 0
        self.table.setCurrentIndex(self.table.model().index(row, 0))
        rows = self.table.sizeHintForRow(0) * min(len(records), _ROWS_SHOWN)
        self.table.setFixedHeight(self.table.header().sizeHint().height() + rows + 4)
        self.table.setVisible(bool(records))
        about = self.tr("Tokens in and out.") if records else self.tr("None yet.")
        self._about.setText(f"{about} {self.tr('This list keeps no prompt or reply.')}")
        self._explain()

    def _row(self, record: RequestRecord) -> QTreeWidgetItem:
        counts = (record.prompt_tokens, record.completion_tokens)
        row = QTreeWidgetItem(
            [
                time.strftime("%H:%M:%S", time.localtime(record.began)),
                record.route.removeprefix("/v1/")[:24],
                record.error or record.model,
                *(f"{count:,}" if count else "" for count in counts),
                self.tr("{:.1f} s").format(record.seconds),
            ]
        )
        if record.error:
            row.setIcon(_MODEL_COLUMN, self._theme.icon("warning-circle", "error"))
        return row

    def _chosen(self) -> RequestRecord | None:
        row = self.table.currentIndex().row()
        return self._records[row] if 0 <= row < len(self._records) else None

    def _explain(self) -> None:
        """Give the chosen row in full, since the table cuts a long error."""
        parts = []
        if record := self._chosen():
            cached = self.tr("{:,} of {:,} tokens in were cached")
            parts = [
                record.model,
                cached.format(record.cached_tokens, record.prompt_tokens)
                * bool(record.cached_tokens),
                self.tr("The client hung up") * record.hung_up,
                record.error,
            ]
        self.details.setText(" · ".join(filter(None, parts)))
        self.details.setVisible(bool(self.details.text()))
