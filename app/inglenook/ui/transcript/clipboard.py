"""What is copied from a chat, as text for editors and as HTML for mail and word processors."""

from collections.abc import Iterator, Sequence
from html import escape

from msgspec import Struct
from PySide6.QtCore import QCoreApplication, QMimeData, QTimer
from PySide6.QtGui import QGuiApplication

from inglenook.chats.markdown.blocks import normalised
from inglenook.chats.markdown.streaming import StreamingParser
from inglenook.chats.records import Message
from inglenook.transfer.pasted_html import literal_html, pasted_html

SLICE_CHARACTERS = 3000
"""The most Markdown that is parsed in one turn of the event loop."""
AT_ONCE_CHARACTERS = 20_000
"""A copy of up to this length is formatted before Copy returns."""


class Excerpt(Struct, frozen=True):
    text: str
    html: str | None = None
    """None if `text` is Markdown, whose HTML has yet to be made."""
    is_typed: bool = False
    """Set for text with no markup, such as the user's."""


def whole(message: Message) -> Excerpt:
    return Excerpt(message.text, is_typed=message.role == "user")


def speaker(message: Message) -> Excerpt:
    """The line that says who wrote what follows it."""
    if message.role == "user":
        name = QCoreApplication.translate("Transcript", "You")
    else:
        name = message.model or QCoreApplication.translate("Transcript", "Assistant")
    return Excerpt(f"{name}:", f"<p><strong>{escape(name)}:</strong></p>\n")


def text_of(excerpts: Sequence[Excerpt]) -> str:
    return "\n\n".join(excerpt.text for excerpt in excerpts)


def copy_message(message: Message) -> None:
    copy([whole(message)])


def copy(excerpts: Sequence[Excerpt]) -> None:
    data = QMimeData()
    data.setText(text := text_of(excerpts))
    pieces = _html_pieces(excerpts)
    if len(text) <= AT_ONCE_CHARACTERS:
        data.setHtml(_page("".join(pieces)))
    else:
        # Until the formatting is done, a paste gets all of the text without it.
        data.setHtml(_page(f"<pre>{escape(text, quote=False)}</pre>"))
        _Formatter(pieces, data).start(0)
    QGuiApplication.clipboard().setMimeData(data)


class _Formatter(QTimer):
    """Makes a long copy's HTML a slice at a time. It ends with its data, at the next copy."""

    def __init__(self, pieces: Iterator[str], data: QMimeData) -> None:
        super().__init__(data)
        self._pieces = pieces
        self._done: list[str] = []
        self.timeout.connect(self._advance)

    def _advance(self) -> None:
        if (piece := next(self._pieces, None)) is not None:
            self._done.append(piece)
            return
        self.stop()
        data = self.parent()
        assert isinstance(data, QMimeData)
        data.setHtml(_page("".join(self._done)))
        self._done.clear()


def _html_pieces(excerpts: Sequence[Excerpt]) -> Iterator[str]:
    """Each piece takes little time to make, and may be empty."""
    for excerpt in excerpts:
        if excerpt.is_typed:
            yield literal_html(excerpt.text)
        elif excerpt.html is not None:
            yield excerpt.html
        else:
            text, parser = normalised(excerpt.text), StreamingParser()
            for end in range(SLICE_CHARACTERS, len(text), SLICE_CHARACTERS):
                parser.update(text[:end], writing=True)
                yield ""
            parser.update(text, writing=False)
            yield pasted_html(parser.rows)


def _page(body: str) -> str:
    """Without the encoding, some programs read the HTML as Latin-1."""
    return f'<meta http-equiv="Content-Type" content="text/html; charset=utf-8">{body}'
