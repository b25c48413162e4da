"""The section of "What the model saw" that says how much of each file was read."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from inglenook.chats.conversation import Conversation
from inglenook.documents.passages import quoted
from inglenook.documents.prompt_text import summary
from inglenook.documents.records import Coverage
from inglenook.ui.documents import wording
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label, set_tooltip
from inglenook.ui.window.shell import Shell, follow

MOST_FILES = 12


async def quotations(conversation: Conversation, coverage: Coverage) -> list[str]:
    """The pieces of a reply's prompt that were quoted from files."""
    if coverage.way == "parts":
        return [coverage.notes]
    texts = await conversation.files.texts(source.document for source in coverage.sources)
    return [quoted(source, texts[source.document]) for source in coverage.sources]


class FileCoverage(QWidget):
    def __init__(
        self, shell: Shell, conversation: Conversation, reply: str, coverage: Coverage
    ) -> None:
        super().__init__()
        self._shell, self._conversation, self._reply = shell, conversation, reply
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 8, 0, 0)
        column.setSpacing(8)
        column.addWidget(Label(self.tr("Files"), "heading"))
        column.addWidget(Label(summary(coverage), "small", wrap=True))
        shares = sorted(coverage.shares, key=lambda share: not share.fraction)
        for share in shares[:MOST_FILES]:
            name, row = ElidedLabel(share.file.name, "dim"), QHBoxLayout()
            set_tooltip(name, share.file.name)
            row.addWidget(name, 1)
            row.addWidget(Label(wording.share(share)))
            column.addLayout(row)
        if rest := shares[MOST_FILES:]:
            read = sum(bool(share.fraction) for share in rest)
            rest_summary = self.tr("{:,} more files, of which {:,} were read.").format(
                len(rest), read
            )
            column.addWidget(Label(rest_summary, "small"))
        if any(share.of_passages for share in shares):
            again = Button(self.tr("Ask again, reading the whole file"), "link")
            again.clicked.connect(self._ask_again)
            column.addWidget(again, 0, Qt.AlignmentFlag.AlignLeft)
            follow(self, conversation.activity, lambda busy: again.setDisabled(bool(busy)))

    def _ask_again(self) -> None:
        self._shell.critical_tasks.start(self._conversation.retry(self._reply, read_all=True))
