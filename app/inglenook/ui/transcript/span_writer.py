"""Writes the text and formulas of one block of a document, and measures them for tables."""

import re
from collections.abc import Callable

from PySide6.QtGui import (
    QFont,
    QTextBlockFormat,
    QTextCharFormat,
    QTextCursor,
    QTextDocument,
    QTextImageFormat,
)

from inglenook.chats.markdown.rows import Row, Span, Spans
from inglenook.ui.transcript.formats import CODE_PADDING, TextFormats
from inglenook.ui.transcript.formulas import FormulaImages, Typesetting
from inglenook.ui.transcript.tables import WIDEST_EMS, Need

FOLD_LINK = "fold:"
"""With its row's index after it, this is the address that a fold's summary links to."""
_LINE_BREAK = "\u2028"
# Qt treats these characters as block breaks, frame marks or embedded objects, so a message's own
# are replaced.
_STRUCTURAL = str.maketrans(
    dict.fromkeys("\n\r\u2029", _LINE_BREAK) | dict.fromkeys("\ufdd0\ufdd1\ufffc", "\ufffd")
)
# A line may break at a space, and anywhere in Thai, Chinese or Japanese.
_PIECES = re.compile(r"(?P<word>[^ \t\n\u0e00-\u0eff\u2e80-\u9fff\uff00-\uffef]+)|\n|.")


class SpanWriter:
    """Each `index` is that of a row among `rows`, which `DocumentWriter` keeps up to date."""

    def __init__(
        self,
        document: QTextDocument,
        formats: TextFormats,
        rows: list[Row],
        typeset: Callable[[str, bool], Typesetting],
    ) -> None:
        self.waiting: dict[int, list[Typesetting]] = {}
        """The rows to write again, each once its formulas are typeset."""
        self.typeset = typeset
        self._formats, self._rows = formats, rows
        self._images = FormulaImages(document, formats)
        self._formula_widths: dict[int, float] = {}
        """For each row with formulas, the page width that the widest of them needs."""
        self.page_width = 600

    def fit(self, width: int, pixel_ratio: float) -> bool:
        """Mark the rows whose formulas need another size. False if the page is as it was."""
        if (width, pixel_ratio) == (self.page_width, self._images.pixel_ratio):
            return False
        unchanged = min(width, self.page_width) if pixel_ratio == self._images.pixel_ratio else 0
        self.page_width, self._images.pixel_ratio = width, pixel_ratio
        for index, needed in self._formula_widths.items():
            if needed > unchanged:
                self.waiting.setdefault(index, [])
        return True

    def forget(self, index: int) -> None:
        self.waiting.pop(index, None)
        self._formula_widths.pop(index, None)

    def write(self, cursor: QTextCursor, index: int, block: QTextBlockFormat, spans: Spans) -> None:
        row = self._rows[index]
        cursor.movePosition(QTextCursor.MoveOperation.EndOfBlock, QTextCursor.MoveMode.KeepAnchor)
        cursor.removeSelectedText()
        cursor.setBlockFormat(block)
        if not row.cells:
            cursor.setBlockCharFormat(self._formats.characters(row, Span("")))
        for span, following in zip(spans, (*spans[1:], Span("")), strict=False):
            if row.kind == "summary" and not span.link:
                span = Span(span.text, span.marks, f"{FOLD_LINK}{index}")
            if image := self._formula(index, span):
                cursor.insertImage(image)
                continue
            characters = self._formats.characters(row, span)
            text = span.text.translate(_STRUCTURAL)
            if "code" in span.marks | following.marks and text[-1:].isascii():
                # Letter spacing pads the background of inline code without adding characters that
                # would be copied.
                cursor.insertText(text[:-1], characters)
                text, characters = text[-1:], QTextCharFormat(characters)
                characters.setFontLetterSpacingType(QFont.SpacingType.AbsoluteSpacing)
                characters.setFontLetterSpacing(CODE_PADDING)
            cursor.insertText(text, characters)

    def _formula(self, index: int, span: Span) -> QTextImageFormat | None:
        if "maths" not in span.marks:
            return None
        row, em = self._rows[index], self._formats.em
        source = self.typeset(span.text, row.kind == "maths")
        if not source.done:
            self.waiting.setdefault(index, []).append(source)
        if not (formula := source.formula):
            return None
        indent = self._formats.indent(row.nesting.containers)
        needed = indent + self._images.natural_width(formula)
        self._formula_widths[index] = max(needed, self._formula_widths.get(index, 0))
        room = (WIDEST_EMS - 2) * em if row.cells else max(self.page_width - indent - 1, 4 * em)
        return self._images.image(source, formula, room)

    def measure(self, index: int, spans: Spans) -> Need:
        """The widths that a table's cell needs for these spans."""
        word = line = longest_word = longest_line = 0.0
        for span in spans:
            if image := self._formula(index, span):
                pieces = [(image.width(), "word")]
            else:
                measure = self._formats.measure(self._rows[index], span.marks)
                found = _PIECES.finditer(span.text)
                pieces = [(measure(each[0]), each.lastgroup or each[0]) for each in found]
            padding = 2 * CODE_PADDING if "code" in span.marks else 0
            word, line = word + padding, line + padding
            for width, kind in pieces:
                word = word + width if kind == "word" else padding
                line = 0 if kind == "\n" else line + width
                longest_word, longest_line = max(longest_word, word), max(longest_line, line)
        return Need(
            longest_word + self._formats.cell_margins, longest_line + self._formats.cell_margins
        )
