"""The widget that draws one step's text, as Markdown or plain, and never scrolls by itself."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QMimeData, QPointF, QRect, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDesktopServices,
    QHelpEvent,
    QKeyEvent,
    QKeySequence,
    QPainter,
    QPaintEvent,
    QTextCursor,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import QTextBrowser, QTextEdit, QToolTip, QWidget

from inglenook.chats.markdown import is_safe_link
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.buttons import CopyButton
from inglenook.ui.transcript.decorations import box_of, paint_decorations
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.find import match_spans
from inglenook.ui.transcript.formats import TEX, TextFormats
from inglenook.ui.transcript.formulas import typesetter
from inglenook.ui.transcript.parsing import StreamingParser
from inglenook.ui.transcript.rows import code_after, plain_rows
from inglenook.ui.widgets.controls import set_tooltip
from inglenook.ui.widgets.row_delegate import utf16_length

SLICE = 12_000
"""Characters parsed in one turn of the event loop, so that a huge reply freezes nothing."""
MOST_MARKS = 200


class MessageText(QTextBrowser):
    grown = Signal()
    """Emitted when its height changes later, as formulas or more of a long text are drawn."""

    def __init__(
        self, theme: Theme, parent: QWidget, *, plain: bool = False, quiet: bool = False
    ) -> None:
        super().__init__(parent)
        self._theme, self._plain, self._quiet = theme, plain, quiet
        self._text, self._writing, self._drawn = "", False, 0
        self._dot = False
        self._parser = StreamingParser()
        self._copy_buttons: dict[int, CopyButton] = {}
        self._later = QTimer(self, singleShot=True)
        self._later.timeout.connect(self._catch_up)
        self.setObjectName("messageText")
        self.setUndoRedoEnabled(False)
        self.setOpenLinks(False)
        self.setAcceptDrops(False)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setLineWrapMode(QTextEdit.LineWrapMode.FixedPixelWidth)
        self.setLineWrapColumnOrWidth(600)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.viewport().setCursor(Qt.CursorShape.IBeamCursor)
        self.writer = DocumentWriter(self.document(), TextFormats(theme, quiet=quiet))
        self.setTabStopDistance(2.1 * self.writer.formats.em)
        self.anchorClicked.connect(self._open_link)
        typesetter().ready.connect(self._formula_ready)

    def show_text(self, text: str, *, writing: bool = False) -> None:
        if writing != self._dot:
            self._dot = writing
            self.viewport().update()
        if (text, writing) != (self._text, self._writing):
            if not text.startswith(self._text):
                self._drawn = 0
            self._text, self._writing = text, writing
            self._draw(self._drawn + SLICE)

    @property
    def has_links(self) -> bool:
        rows = self.writer.rows
        return any(span.link for row in rows for spans in (row.spans, *row.cells) for span in spans)

    def restyle(self) -> None:
        with self._keeping_selection():
            width = self.lineWrapColumnOrWidth()
            rows = self.writer.rows
            self.writer = DocumentWriter(
                self.document(), TextFormats(self._theme, quiet=self._quiet)
            )
            self.writer.fit_formulas(width, self.devicePixelRatioF())
            self.writer.show(rows)
        self._place_copy_buttons(0)

    def fit(self, width: int) -> int:
        """Wrap the text at `width`, and return its height."""
        if width != self.lineWrapColumnOrWidth():
            self.setLineWrapColumnOrWidth(width)
            self.writer.patches.clear()
            self._fit_formulas()
            self._place_copy_buttons(0)
        rows = self.writer.rows
        if not rows:
            return 0
        # Qt lays text out lazily. Measuring the last block forces it to finish.
        box_of(self.document().lastBlock())
        return math.ceil(self.document().size().height()) + self.writer.formats.padding_below(
            rows[-1]
        )

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        """Highlight `wanted`, and return where its `current` occurrence is."""
        if current is not None and self._drawn < len(self._text):
            self._draw(len(self._text))
        if not wanted and not self.extraSelections():
            return None
        text = self.document().toRawText()
        found = match_spans(text, wanted)
        current = None if current is None or not found else min(current, len(found) - 1)
        first = max(0, (current or 0) - MOST_MARKS // 2)
        marks, place, done, start = [], None, 0, 0
        for number, (position, end) in enumerate(found[first : first + MOST_MARKS], first):
            start, done = start + utf16_length(text[done:position]), position
            cursor = QTextCursor(self.document())
            cursor.setPosition(start)
            mark = QTextEdit.ExtraSelection()
            mark.format.setBackground(
                self._theme.colour("accent" if number == current else "found")
            )
            if number == current:
                mark.format.setForeground(self._theme.colour("on_accent"))
                place = self.cursorRect(cursor)
            cursor.setPosition(
                start + utf16_length(text[position:end]), QTextCursor.MoveMode.KeepAnchor
            )
            mark.cursor = cursor
            marks.append(mark)
        self.setExtraSelections(marks)
        return place

    def _draw(self, end: int) -> None:
        self._drawn = len(self._text) if self._plain else min(end, len(self._text))
        unfinished = self._drawn < len(self._text)
        if self._plain:
            rows, first = plain_rows(self._text), 0
        else:
            text = self._text[: self._drawn].replace("\r\n", "\n").replace("\0", "\ufffd")
            first = self._parser.update(
                text.removesuffix("\r"), writing=self._writing or unfinished
            )
            rows = self._parser.rows
        self._fit_formulas()
        with self._keeping_selection():
            self.writer.show(rows, first)
        self._place_copy_buttons(first)
        if unfinished:
            self._later.start(0)

    def _fit_formulas(self) -> None:
        with self._keeping_selection():
            self.writer.fit_formulas(self.lineWrapColumnOrWidth(), self.devicePixelRatioF())

    def _formula_ready(self) -> None:
        if self.writer.waiting and not self._later.isActive():
            self._later.start(60)

    def _catch_up(self) -> None:
        if self.writer.waiting:
            with self._keeping_selection():
                self.writer.show_formulas()
            self._place_copy_buttons(0)
        if self._drawn < len(self._text):
            self._draw(self._drawn + SLICE)
        self.grown.emit()

    @contextmanager
    def _keeping_selection(self) -> Iterator[None]:
        """Restore the selection afterwards, since Qt moves its ends when a block is rewritten."""
        document, cursor = self.document(), self.textCursor()
        ends = []
        for position in (cursor.anchor(), cursor.position()):
            block = document.findBlock(position)
            ends.append((block.blockNumber(), position - block.position()))
        yield
        blocks = [document.findBlockByNumber(min(n, document.blockCount() - 1)) for n, _ in ends]
        anchor, position = (
            block.position() + min(offset, block.length() - 1)
            for block, (_, offset) in zip(blocks, ends, strict=True)
        )
        cursor = self.textCursor()
        if (cursor.anchor(), cursor.position()) != (anchor, position):
            cursor.setPosition(anchor)
            cursor.setPosition(position, QTextCursor.MoveMode.KeepAnchor)
            self.setTextCursor(cursor)

    def _place_copy_buttons(self, first: int) -> None:
        rows, buttons = self.writer.rows, self._copy_buttons
        headers = [index for index in range(first, len(rows)) if rows[index].kind == "language"]
        for index in [index for index in buttons if index >= first and index not in headers]:
            buttons[index].hide()
            buttons.pop(index).deleteLater()
        for index in headers:
            if index not in buttons:
                buttons[index] = CopyButton(self._theme, self.tr("Copy code"), self.viewport())
                buttons[index].setProperty("row", index)
                buttons[index].clicked.connect(self._copy_code)
                buttons[index].show()
            button = buttons[index]
            button.resize(button.sizeHint())
            middle = round(box_of(self.writer.blocks[index]).center().y())
            right = self.lineWrapColumnOrWidth() - 4
            button.move(right - button.width(), middle - button.height() // 2)

    def _copy_code(self) -> None:
        button = self.sender()
        assert isinstance(button, CopyButton)
        button.copy(code_after(self.writer.rows, button.property("row")))

    def _open_link(self, url: QUrl) -> None:
        if is_safe_link(url.toString()):
            QDesktopServices.openUrl(url)

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        """Load nothing: a message is untrusted, and must not read a file or the network."""

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(self.selected_text())
        return data

    def selected_text(self) -> str:
        """The selection as text: formulas as TeX, split lines rejoined, and tabs between cells."""
        cursor = self.textCursor()
        start, end = cursor.selectionStart(), cursor.selectionEnd()
        parts: list[str] = []
        for row, block in zip(self.writer.rows, self.writer.blocks, strict=True):
            for column in range(len(row.cells) or 1):
                at = block.position()
                selected = start < at + block.length() and at < end
                if selected and row.kind == "language":
                    parts += ["\n"] if parts else []
                elif selected:
                    close = row.joins or row.nesting.marker or row.kind == "table_row"
                    gap = "" if row.joins == "word" else "\n" if close else "\n\n"
                    parts.append("" if not parts else "\t" if column else gap)
                    units = block.text().encode("utf-16-le", "surrogatepass")
                    for run in block.textFormats():
                        low, high = (
                            max(run.start, start - at),
                            min(run.start + run.length, end - at),
                        )
                        text = units[2 * low : 2 * max(low, high)].decode("utf-16-le", "replace")
                        parts.append(text.replace("\ufffc", run.format.stringProperty(TEX)))
                block = block.next()
        return "".join(parts).replace("\u2028", "\n")

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._plain:
            with QPainter(self.viewport()) as painter:
                paint_decorations(painter, self.writer, event.rect(), self.lineWrapColumnOrWidth())
        super().paintEvent(event)
        if self._dot and self.writer.rows and not self.writer.rows[-1].cells:
            self._paint_dot()

    def _paint_dot(self) -> None:
        cursor = QTextCursor(self.document().lastBlock())
        direction = -1 if cursor.block().textDirection() == Qt.LayoutDirection.RightToLeft else 1
        cursor.movePosition(QTextCursor.MoveOperation.End)
        end, radius = self.cursorRect(cursor), 0.27 * self.writer.formats.em
        x = min(max(end.left() + direction * 2.2 * radius, radius), self.width() - radius)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._theme.colour("accent"))
            painter.drawEllipse(QPointF(x, end.center().y() + 1.5), radius, radius)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            # Show a link's address, since its text may be misleading.
            set_tooltip(self, self.anchorAt(event.pos()))
            QToolTip.showText(event.globalPos(), self.toolTip(), self)
            return True
        return super().viewportEvent(event)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        """Undo Qt's own scrolling, as during a drag: it is the transcript that scrolls."""
        self.verticalScrollBar().setValue(0)
        self.horizontalScrollBar().setValue(0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """Leave the menu to `MessageView`. Qt's default one would run a nested event loop."""
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = QKeySequence.StandardKey
        opens = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if opens or event.matches(keys.Copy) or event.matches(keys.SelectAll):
            super().keyPressEvent(event)
        else:
            event.ignore()
