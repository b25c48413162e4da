"""A message in words for a screen reader, with no Markdown, and its tables and code labelled."""

from collections.abc import Iterable, Iterator

from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QVBoxLayout, QWidget

from inglenook.chats.markdown.blocks import rows_of
from inglenook.chats.markdown.rows import Row, Spans
from inglenook.chats.records import Message

SPOKEN_CHARACTERS = 2000
MOST_PARSED = 200_000
"""The reader shows a longer message as it was written, since parsing it would freeze the window."""


def tr(text: str) -> str:
    return QCoreApplication.translate("Speech", text)


def spoken(message: Message, rows: Iterable[Row]) -> str:
    """The message's problem, or else the start of its text, which is given parsed as `rows`."""
    if message.problem:
        return message.problem.message
    words = ""
    for piece in _pieces(rows):
        if len(words := words + piece) > SPOKEN_CHARACTERS:
            more = tr("There is more. Press Enter on the message to read it all.")
            return f"{words[:SPOKEN_CHARACTERS].strip()}\n{more}"
    return words.strip()


def reply_ended(message: Message) -> str:
    """What to announce when a reply ends. A reply that the user stopped is not read out."""
    if message.state == "stopped":
        return tr("Stopped.")
    opening = {"complete": tr("Reply: {}"), "failed": tr("The reply failed. {}")}
    words = spoken(message, rows_of(message.text[: 2 * SPOKEN_CHARACTERS]))
    return opening.get(message.state, tr("Reply, cut short: {}")).format(words)


def _pieces(rows: Iterable[Row]) -> Iterator[str]:
    """Each row's words, after the line break that comes before it."""
    heads: list[str] = []
    in_code = False
    for row in rows:
        if in_code and row.kind != "code":
            yield "\n" + tr("End of code.")
        in_code = row.kind in ("language", "code")
        if row.kind == "language":
            words = tr("Code in {}:").format(row.text) if row.text else tr("Code:")
        elif row.kind == "table_head":
            heads = [_text(cell) for cell in row.cells]
            words = tr("Table: {}.").format(", ".join(filter(None, heads)))
        elif row.kind == "table_row":
            cells = zip(heads, map(_text, row.cells), strict=False)
            words = ", ".join(f"{head}: {text}" if head else text for head, text in cells) + "."
        else:
            words = f"{row.nesting.marker} {row.text}" if row.nesting.marker else row.text
        yield words if row.joins == "word" else f"\n{words}"


def _text(spans: Spans) -> str:
    return "".join(span.text for span in spans)


class PlainReader(QDialog):
    """A whole message with a caret, so that it can be read by line, word or letter."""

    def __init__(self, message: Message, view: QWidget) -> None:
        super().__init__(view.window())
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle(view.accessibleName())
        words = message.text
        if message.role == "assistant" and len(words) <= MOST_PARSED:
            words = "".join(_pieces(rows_of(words))).strip()
        self.text = QPlainTextEdit(words, readOnly=True, tabChangesFocus=True)
        self.text.setAccessibleName(self.tr("Plain text"))
        flags = Qt.TextInteractionFlag
        self.text.setTextInteractionFlags(
            flags.TextSelectableByKeyboard | flags.TextSelectableByMouse
        )
        QVBoxLayout(self).addWidget(self.text)
        self.resize(view.window().size() * 0.8)
