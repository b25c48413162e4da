"""The widget that draws one step's text, as Markdown or as typed, a slice at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from PySide6.QtCore import QMimeData, QPointF, QRect, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QPainter, QPaintEvent, QTextCursor
from PySide6.QtWidgets import QTextEdit, QWidget

from inglenook.chats.markdown import is_safe_link
from inglenook.chats.markdown.blocks import normalised
from inglenook.chats.markdown.rows import Row, unfolded
from inglenook.chats.markdown.streaming import StreamingParser
from inglenook.chats.markdown.typed import typed_rows
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.decorations import box_of
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.find import match_spans
from inglenook.ui.transcript.formats import TextFormats
from inglenook.ui.transcript.formulas import typeset_later
from inglenook.ui.transcript.selection import text_under
from inglenook.ui.transcript.span_writer import FOLD_LINK
from inglenook.ui.transcript.text_canvas import TextCanvas
from inglenook.ui.widgets.row_delegate import utf16_length

# The most that is parsed, and written, in one turn of the event loop, so that a huge reply freezes
# nothing. The budget is in the units of `cost_of`.
SLICE_CHARACTERS, SLICE_MARKS = 12_000, 600
BUDGET = 300
FORMULA_POLL_MILLISECONDS = 60
MOST_BLOCKS_REWRAPPED = 1500
"""Qt wraps a whole document at once, so one with more blocks is written again in slices."""
MOST_MARKS = 200


class MessageText(TextCanvas):
    grown = Signal()
    """Emitted when its height changes later, as formulas or more of a long text are drawn."""
    toggled = Signal()
    """Emitted when the user opens or closes a fold."""

    def __init__(
        self, theme: Theme, parent: QWidget, *, plain: bool = False, quiet: bool = False
    ) -> None:
        super().__init__(theme, parent, quiet=quiet)
        self._plain, self._quiet = plain, quiet
        self._text, self._writing, self._parsed = "", False, 0
        self._parser = StreamingParser()
        self._rows: list[Row] = []
        """All that is parsed and not folded away. The writer may be behind."""
        self._folded: set[int] = set()
        """The indexes, among the parser's rows, of closed folds and of previewed code blocks."""
        self._height = 0
        self._selected: tuple[int, int] | None = None
        """The selection's ends, to restore once the text has been written again."""
        self._later = QTimer(self, singleShot=True)
        self._later.timeout.connect(self._catch_up)
        # The widget keeps its own formulas, however many, over a change of theme or size.
        self.writer.spans.typeset = cache(typeset_later)
        self.anchorClicked.connect(self._open_link)
        self.overlays.preview_toggled.connect(self._toggle_fold)
        self.overlays.grown.connect(self.grown)

    def show_text(self, text: str, *, writing: bool = False, fence: str = "") -> None:
        """`fence` is the line that opened the code block in which a typed text begins."""
        if (text, writing) == (self._text, self._writing):
            return
        if writing != self._writing:
            self.viewport().update()
        if not text.startswith(self._text):
            self._parsed, self._height, self._folded = 0, 0, set()
        self._text, self._writing = text, writing
        if self._plain:
            self._rows, self._parsed = typed_rows(text, fence), len(text)
        self._write(0 if self._plain else self._parse())

    @property
    def full_text(self) -> str:
        """The text that it was given, which is Markdown unless `is_typed`."""
        return self._text

    @property
    def is_typed(self) -> bool:
        return self._plain

    @property
    def has_hidden_rows(self) -> bool:
        """Whether the user has closed a fold or previewed an SVG, which rebuilding would undo."""
        return bool(self._folded)

    @property
    def is_drawn(self) -> bool:
        """Whether all the text is in the document, though formulas may still be to come."""
        return self._parsed == len(self._text) and len(self.writer.rows) == len(self._rows)

    @property
    def is_settled(self) -> bool:
        """Whether nothing is left to draw in a later turn."""
        return not self._later.isActive()

    @property
    def takes_keys(self) -> bool:
        """Whether it has something for the keyboard: a link, a fold or a part that scrolls."""
        rows = self.writer.rows
        return (
            bool(self.writer.wide_parts)
            or any(row.kind == "summary" for row in rows)
            or any(span.link for row in rows for spans in (row.spans, *row.cells) for span in spans)
        )

    def restyle(self) -> None:
        self._rewrite(self.lineWrapColumnOrWidth())

    def fit(self, width: int) -> int:
        """Wrap the text at `width`, and return its height."""
        wraps_anew = self.writer.formats.wraps_code != self._theme.wrap_code
        if width != self.lineWrapColumnOrWidth() or (wraps_anew and self.writer.code_blocks):
            self._rewrap(width)
        rows = self.writer.rows
        if not rows:
            return 0
        # Qt lays text out lazily. Measuring the last block forces it to finish.
        box_of(self.document().lastBlock())
        height = math.ceil(self.document().size().height())
        height += self.writer.formats.padding_below(rows[-1])
        # A text that is being drawn again keeps its height meanwhile, so the view does not jump.
        self._height = height if self.is_drawn else max(height, self._height)
        return self._height

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        """Highlight `wanted`, and return where its `current` occurrence is, if that is drawn."""
        if current is not None and self._folded:
            self._folded.clear()
            self._rows = self._parser.rows
            self._write(0)
        if not wanted and not self.extraSelections():
            return None
        text = self.document().toRawText()
        found = match_spans(text, wanted)
        if current is not None and current >= len(found):
            # Matches are counted in the Markdown, which can hold more, as in a link's address.
            current = len(found) - 1 if found and self.is_drawn else None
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
                place = self._reveal(cursor)
            cursor.setPosition(
                start + utf16_length(text[position:end]), QTextCursor.MoveMode.KeepAnchor
            )
            mark.cursor = cursor
            marks.append(mark)
        self.setExtraSelections(marks)
        return place

    def _rewrap(self, width: int) -> None:
        if self.document().blockCount() > MOST_BLOCKS_REWRAPPED:
            self._rewrite(width)
            return
        if width != self.lineWrapColumnOrWidth():
            self.setLineWrapColumnOrWidth(width)
        with self._keeping_selection():
            self.writer.wrap_code(self._theme.wrap_code)
            self.writer.fit(width, self.devicePixelRatioF())
            self.writer.show_formulas(BUDGET)
        self._place_overlays()
        self._plan()

    def _rewrite(self, width: int) -> None:
        """Start the document afresh, in the theme's present colours and sizes."""
        self._hold_picture()
        if (cursor := self.textCursor()).hasSelection():
            self._selected = self._selected or (cursor.anchor(), cursor.position())
        formats = TextFormats(self._theme, quiet=self._quiet)
        self._height = self._height * formats.em // self.writer.formats.em
        self.writer = DocumentWriter(self.document(), formats, self.writer.spans.typeset)
        self.setTabStopDistance(formats.tab_width)
        self.setLineWrapColumnOrWidth(width)
        self._write(0)

    def _parse(self) -> int:
        """Parse the next slice, and return the index of the first row that may have changed."""
        piece = self._text[self._parsed : self._parsed + SLICE_CHARACTERS]
        marks = piece.count("\n") + piece.count("|")
        self._parsed += min(len(piece), len(piece) * SLICE_MARKS // max(marks, 1))
        text = normalised(self._text[: self._parsed])
        first = self._parser.update(text, writing=self._writing or self._parsed < len(self._text))
        self._rows = self._parser.rows
        if not self._folded:
            return first
        shown = unfolded(self._parser.rows, self._folded)
        self._rows = list(shown.values())
        # The row before may stand for hidden code, which has changed.
        return max(0, sum(index < first for index in shown) - 1)

    def _write(self, first: int) -> None:
        with self._keeping_selection():
            self.writer.fit(self.lineWrapColumnOrWidth(), self.devicePixelRatioF())
            self.writer.show(self._rows, first, math.inf if self._plain else BUDGET)
        if self.is_drawn:
            self._drop_picture()
            if self._selected:
                self._select(
                    *(min(end, self.document().characterCount() - 1) for end in self._selected)
                )
                self._selected = None
        self.overlays.is_complete = self._parsed == len(self._text) and not self._writing
        self._place_overlays()
        self._plan()

    def _draw_more(self) -> None:
        written = len(self.writer.rows)
        self._write(written if written < len(self._rows) else self._parse())

    def _plan(self) -> None:
        if not self.is_drawn or any(table.stale for table in self.writer.tables):
            self._later.start(0)
        elif self.writer.spans.waiting and not self._later.isActive():
            self._later.start(FORMULA_POLL_MILLISECONDS)

    def _catch_up(self) -> None:
        if not self.is_drawn:
            self._draw_more()
        else:
            with self._keeping_selection():
                changed = self.writer.align_tables() or self.writer.show_formulas(BUDGET)
            self._plan()
            if not changed:
                return
            self._place_overlays()
        self.grown.emit()

    def _toggle_fold(self, row: int) -> None:
        self._folded ^= {list(unfolded(self._parser.rows, self._folded))[row]}
        self._rows = list(unfolded(self._parser.rows, self._folded).values())
        self._write(row)
        self.toggled.emit()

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
        self._select(anchor, position)

    def _select(self, anchor: int, position: int) -> None:
        cursor = self.textCursor()
        if (cursor.anchor(), cursor.position()) != (anchor, position):
            cursor.setPosition(anchor)
            cursor.setPosition(position, QTextCursor.MoveMode.KeepAnchor)
            self.setTextCursor(cursor)

    def _open_link(self, url: QUrl) -> None:
        if is_safe_link(url.toString()):
            QDesktopServices.openUrl(url)
        elif url.toString().startswith(FOLD_LINK):
            self._toggle_fold(int(url.path()))

    def loadResource(self, kind: int, name: QUrl | str) -> None:
        """Load nothing: a message is untrusted, and must not read a file or the network."""

    def createMimeDataFromSelection(self) -> QMimeData:
        data = QMimeData()
        data.setText(self.selected_text())
        return data

    def selected_text(self) -> str:
        return text_under(self.writer, self.textCursor())

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._writing and self.is_drawn and self.writer.rows and not self.writer.rows[-1].cells:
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
