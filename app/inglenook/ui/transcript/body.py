"""The text of one message: selectable from end to end, and as tall as it needs to be."""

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
from inglenook.ui.transcript.formats import TEX, Formats
from inglenook.ui.transcript.formulas import formulas
from inglenook.ui.transcript.matching import positions
from inglenook.ui.transcript.ornaments import box_of, paint_ornaments
from inglenook.ui.transcript.page import Page
from inglenook.ui.transcript.parsing import Parser
from inglenook.ui.transcript.rows import code_after, plain_rows
from inglenook.ui.widgets.controls import set_tooltip
from inglenook.ui.widgets.row_delegate import utf16_length

SLICE = 12_000
"""A longer text is drawn in several turns of the event loop."""
MOST_MARKS = 200


class Body(QTextBrowser):
    grown = Signal()
    """Its height changed without a call from outside."""

    def __init__(
        self, theme: Theme, parent: QWidget, *, plain: bool = False, quiet: bool = False
    ) -> None:
        super().__init__(parent)
        self._theme, self._plain, self._quiet = theme, plain, quiet
        self._text, self._writing, self._drawn = "", False, 0
        self._dot = False
        self._parser = Parser()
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
        self.page = Page(self.document(), Formats(theme, quiet=quiet))
        self.setTabStopDistance(2.1 * self.page.formats.em)
        self.anchorClicked.connect(self._open_link)
        formulas().ready.connect(self._formula_ready)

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
        rows = self.page.rows
        return any(span.link for row in rows for spans in (row.spans, *row.cells) for span in spans)

    def restyle(self) -> None:
        with self._keeping_selection():
            width = self.lineWrapColumnOrWidth()
            rows = self.page.rows
            self.page = Page(self.document(), Formats(self._theme, quiet=self._quiet))
            self.page.fit_formulas(width, self.devicePixelRatioF())
            self.page.show(rows)
        self._place_copy_buttons(0)

    def fit(self, width: int) -> int:
        """Wrap the text at `width`, and return its height."""
        if width != self.lineWrapColumnOrWidth():
            self.setLineWrapColumnOrWidth(width)
            self.page.patches.clear()
            self._fit_formulas()
            self._place_copy_buttons(0)
        rows = self.page.rows
        if not rows:
            return 0
        # Asking for a block's place also finishes the layout that Qt would do lazily.
        box_of(self.document().lastBlock())
        return math.ceil(self.document().size().height()) + self.page.formats.room_below(rows[-1])

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        """Highlight `wanted`, and return where its `current` occurrence is."""
        if current is not None and self._drawn < len(self._text):
            self._draw(len(self._text))
        if not wanted and not self.extraSelections():
            return None
        text = self.document().toRawText()
        found = positions(text, wanted)
        current = None if current is None or not found else min(current, len(found) - 1)
        first = max(0, (current or 0) - MOST_MARKS // 2)
        marks, place, done, start = [], None, 0, 0
        for number, position in enumerate(found[first : first + MOST_MARKS], first):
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
            cursor.setPosition(start + utf16_length(wanted), QTextCursor.MoveMode.KeepAnchor)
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
            self.page.show(rows, first)
        self._place_copy_buttons(first)
        if unfinished:
            self._later.start(0)

    def _fit_formulas(self) -> None:
        with self._keeping_selection():
            self.page.fit_formulas(self.lineWrapColumnOrWidth(), self.devicePixelRatioF())

    def _formula_ready(self) -> None:
        if self.page.waiting and not self._later.isActive():
            self._later.start(60)

    def _catch_up(self) -> None:
        if self.page.waiting:
            with self._keeping_selection():
                self.page.show_formulas()
            self._place_copy_buttons(0)
        if self._drawn < len(self._text):
            self._draw(self._drawn + SLICE)
        self.grown.emit()

    @contextmanager
    def _keeping_selection(self) -> Iterator[None]:
        """Rewriting a block would otherwise push the selection's ends out of it."""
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
        rows, buttons = self.page.rows, self._copy_buttons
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
            middle = round(box_of(self.page.blocks[index]).center().y())
            right = self.lineWrapColumnOrWidth() - 4
            button.move(right - button.width(), middle - button.height() // 2)

    def _copy_code(self) -> None:
        button = self.sender()
        assert isinstance(button, CopyButton)
        button.copy(code_after(self.page.rows, button.property("row")))

    def _open_link(self, url: QUrl) -> None:
        if is_safe_link(url.toString()):
            QDesktopServices.openUrl(url)

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        """Nothing in a message is read from a file or the network."""

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(self.selected_text())
        return data

    def selected_text(self) -> str:
        """As it was written: formulas as TeX, long lines whole, and cells parted by tabs."""
        cursor = self.textCursor()
        start, end = cursor.selectionStart(), cursor.selectionEnd()
        parts: list[str] = []
        for row, block in zip(self.page.rows, self.page.blocks, strict=True):
            for column in range(len(row.cells) or 1):
                at = block.position()
                selected = start < at + block.length() and at < end
                if selected and row.kind == "language":
                    parts += ["\n"] if parts else []
                elif selected:
                    close = row.joins or row.place.marker or row.kind == "table_row"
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
                paint_ornaments(painter, self.page, event.rect(), self.lineWrapColumnOrWidth())
        super().paintEvent(event)
        if self._dot and self.page.rows and not self.page.rows[-1].cells:
            self._paint_dot()

    def _paint_dot(self) -> None:
        cursor = QTextCursor(self.document().lastBlock())
        way = -1 if cursor.block().textDirection() == Qt.LayoutDirection.RightToLeft else 1
        cursor.movePosition(QTextCursor.MoveOperation.End)
        end, radius = self.cursorRect(cursor), 0.27 * self.page.formats.em
        x = min(max(end.left() + way * 2.2 * radius, radius), self.width() - radius)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._theme.colour("accent"))
            painter.drawEllipse(QPointF(x, end.center().y() + 1.5), radius, radius)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            # A link's words may differ from where it leads.
            set_tooltip(self, self.anchorAt(event.pos()))
            QToolTip.showText(event.globalPos(), self.toolTip(), self)
            return True
        return super().viewportEvent(event)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        """Only the transcript scrolls."""
        self.verticalScrollBar().setValue(0)
        self.horizontalScrollBar().setValue(0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """The message has the menu. Qt's own would spin a nested event loop."""
        event.ignore()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = QKeySequence.StandardKey
        opens = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if opens or event.matches(keys.Copy) or event.matches(keys.SelectAll):
            super().keyPressEvent(event)
        else:
            event.ignore()
