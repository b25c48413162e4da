"""The pop-up that lists an attached folder's files, so that each can be unticked before Send."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QVBoxLayout,
    QWidget,
)

from inglenook.chats.attachments import ChatFiles
from inglenook.documents.records import Document, LeftOut
from inglenook.ui.documents import wording
from inglenook.ui.widgets.columns import for_text_size
from inglenook.ui.widgets.controls import ElidedLabel, Label
from inglenook.ui.widgets.popup import Popup

WIDTH, MOST_ROWS = 520, 12
MOST_LEFT_OUT = 500


class FolderPopup(Popup):
    def __init__(
        self, name: str, documents: Sequence[Document], files: ChatFiles, parent: QWidget
    ) -> None:
        """`documents` are the ticked ones. `files` knows the others, and what was left out."""
        super().__init__(parent)
        self.setObjectName("passage")
        self._files, self._prefix = files, f"{name}/"
        unticked = [d for key, d in files.unticked.items() if key.startswith(self._prefix)]
        self._documents = sorted([*documents, *unticked], key=lambda each: each.attachment.name)
        self.list = QListWidget()
        self.list.setUniformItemSizes(True)
        self.list.setAccessibleName(self.tr("Files of {}").format(name))
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.list.setSelectionMode(QListWidget.SelectionMode.SingleSelection)
        for file in (document.attachment for document in self._documents):
            self._add(file.name, wording.size([file]), file.name not in files.unticked)
        left_out = [each for each in files.left_out.value if each.name.startswith(self._prefix)]
        for entry in sorted(left_out, key=LeftOut.rank)[:MOST_LEFT_OUT]:
            item = self._add(entry.name, self.tr("left out: {}").format(entry.reason), False)
            item.setFlags(Qt.ItemFlag.NoItemFlags)
        self._count = Label("", "dim")
        heading = QHBoxLayout()
        heading.setContentsMargins(4, 0, 8, 0)
        heading.addWidget(ElidedLabel(name, "heading"), 1)
        heading.addWidget(self._count)
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 12, 8, 12)
        column.addLayout(heading)
        column.addWidget(self.list)
        if left_out:
            advice = self.tr("Left out: {:,}. To send one of those, attach it by itself.")
            column.addWidget(Label(advice.format(len(left_out)), "small", wrap=True))
        self.list.ensurePolished()
        rows = min(self.list.count(), MOST_ROWS)
        self.list.setFixedHeight(rows * self.list.sizeHintForRow(0) + 4)
        width = for_text_size(WIDTH)
        self.resize(width, max(self.heightForWidth(width), column.minimumSize().height()))
        self.list.setMinimumHeight(1)  # On a small screen it gives way, and scrolls.
        self._show_count()
        self.list.itemChanged.connect(self._toggle)
        self.setFocusProxy(self.list)

    def _add(self, name: str, detail: str, ticked: bool) -> QListWidgetItem:
        item = QListWidgetItem(f"{name.removeprefix(self._prefix)} · {detail}", self.list)
        item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
        return item

    def _toggle(self, item: QListWidgetItem) -> None:
        document = self._documents[self.list.row(item)]
        if item.checkState() == Qt.CheckState.Checked:
            self._files.add(document)
        else:
            self._files.untick(document)
        self._show_count()

    def _show_count(self) -> None:
        ticked = sum(each.attachment.name not in self._files.unticked for each in self._documents)
        self._count.setText(
            self.tr("{:,} of {:,} will be sent").format(ticked, len(self._documents))
        )
