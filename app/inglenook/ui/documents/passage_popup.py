"""The pop-up that shows a source's text, under its file and page."""

from msgspec.structs import replace
from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QHBoxLayout, QPlainTextEdit, QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.documents.passages import quoted
from inglenook.documents.records import SourcePassage
from inglenook.ui.documents import wording
from inglenook.ui.widgets.controls import ElidedLabel, Label
from inglenook.ui.widgets.popup import Popup

MOST_SHOWN = 30_000
"""The most characters to show, since Qt takes too long to lay out a whole book."""
WIDTH, WIDEST, MARGINS = 560, 820, 60


async def show_source(
    conversation: Conversation, source: SourcePassage, corner: QPoint, parent: QWidget
) -> None:
    text = (await conversation.files.texts([source.document]))[source.document]
    PassagePopup(source, text, parent).show_at(corner + QPoint(0, 4))


class PassagePopup(Popup):
    def __init__(
        self, source: SourcePassage, document: str, parent: QWidget, note: str = ""
    ) -> None:
        super().__init__(parent)
        self.setObjectName("passage")
        end = min(source.end, source.start + MOST_SHOWN)
        text = quoted(replace(source, end=end), document)
        self.text = QPlainTextEdit(text, readOnly=True)
        self.text.setAccessibleName(f"{source.name} {wording.where(source)}")
        heading = QHBoxLayout()
        heading.setContentsMargins(4, 0, 8, 0)
        heading.addWidget(ElidedLabel(source.name, "heading"), 1)
        heading.addWidget(Label(wording.where(source), "dim"))
        column = QVBoxLayout(self)
        column.setContentsMargins(12, 12, 8, 8)
        column.addLayout(heading)
        column.addWidget(self.text)
        self.setFocusProxy(self.text)
        if end < source.end:
            rest = self.tr("These are its first {:,} characters, of {:,}.")
            rest = rest.format(MOST_SHOWN, source.end - source.start)
            column.addWidget(Label(rest, "small", wrap=True))
        metrics = self.fontMetrics()
        lengths = [metrics.horizontalAdvance(line) for line in text[:4000].split("\n")]
        # Widen to the longest line if it fits: a PDF's lines are already broken, and read badly if
        # they are wrapped again.
        width = max(max(lengths) + MARGINS, WIDTH)
        width = WIDTH if width > min(WIDEST, parent.window().width()) else width
        lines = sum(length // (width - MARGINS + 1) + 1 for length in lengths)
        height = min(lines + 1, 20) * metrics.lineSpacing() + MARGINS
        if note:
            column.addWidget(label := Label(note, "small", wrap=True))
            label.setIndent(4)
            height += label.heightForWidth(width - MARGINS) + column.spacing()
        self.resize(width, height)
