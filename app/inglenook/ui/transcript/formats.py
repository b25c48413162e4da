"""The fonts, spacing and indents of rows and spans, all in proportion to the text's size."""

from collections.abc import Callable
from functools import lru_cache

from PySide6.QtCore import Qt
from PySide6.QtGui import (
    QFont,
    QFontInfo,
    QFontMetricsF,
    QTextBlockFormat,
    QTextCharFormat,
    QTextFormat,
    QTextFrameFormat,
    QTextOption,
    QTextTableCellFormat,
    QTextTableFormat,
)

from inglenook.chats.markdown.rows import ALERTS, Row, Span, is_right_to_left
from inglenook.ui.style.theme import Colours, Theme

INLINE_CODE = QTextFormat.Property.UserProperty.value + 1
TEX = INLINE_CODE + 1
EXPONENT = INLINE_CODE + 2
CODE_PADDING = 3
SCROLL_BAR = 12
SHORT_LABEL, BUTTONS_EMS = 10, 6
HEADING_SCALES = {1: 1.4, 2: 1.22, 3: 1.08}
_INDENTS = {"list": 1.75, "fold": 1.2} | dict.fromkeys(["quote", *ALERTS], 1.1)
_FULLY_INDENTED, _MOST_INDENTED = 5, 14
_DIRECTIONS = {False: Qt.LayoutDirection.LeftToRight, True: Qt.LayoutDirection.RightToLeft}
_COLOURS = frozenset(Colours.__struct_fields__)
_ALIGNMENTS = {"center": Qt.AlignmentFlag.AlignHCenter, "right": Qt.AlignmentFlag.AlignRight}


class TextFormats:
    def __init__(self, theme: Theme, *, quiet: bool) -> None:
        """`quiet` text, such as reasoning, is smaller and dimmer."""
        self.theme = theme
        self.font = QFont(theme.font if quiet else theme.reading)
        self.ink = "dim" if quiet else "text"
        self.em = QFontInfo(self.font).pixelSize()
        self.metrics = QFontMetricsF(self.font)
        self.leading = max(0, round(1.56 * self.em - self.metrics.height()))
        self.code_padding = round(0.9 * self.em)
        self.header_padding = round(0.55 * self.em)
        self.tab_width = 2.1 * self.em
        self.wraps_code = theme.wrap_code
        self.cell_margins = CODE_PADDING + round(0.9 * self.em) + 2
        self._code_metrics: QFontMetricsF | None = None
        self._characters: dict[object, QTextCharFormat] = {}
        self._measures: dict[object, Callable[[str], float]] = {}
        self._cells: dict[object, tuple[QTextTableCellFormat, QTextBlockFormat]] = {}

    def indent(self, containers: tuple[str, ...]) -> int:
        """Deep levels are indented less, and the deepest no further, to leave room for text."""
        ems = sum(_INDENTS[container] for container in containers[:_FULLY_INDENTED])
        return round((ems + 0.8 * len(containers[_FULLY_INDENTED:_MOST_INDENTED])) * self.em)

    def block(self, row: Row, above: Row | None) -> QTextBlockFormat:
        block = QTextBlockFormat()
        block.setTopMargin(round(self._gap(row, above)) if above else 0)
        block.setLineHeight(
            self.leading * (0.6 if row.kind == "code" else 1) // 1,
            QTextBlockFormat.LineHeightTypes.LineDistanceHeight.value,
        )
        indent = self.indent(row.nesting.containers + ("fold",) * (row.kind == "summary"))
        mirrored = row.right_to_left and row.kind != "maths"
        block.setLayoutDirection(_DIRECTIONS[mirrored])
        if row.kind in ("language", "code"):
            block.setLeftMargin(indent + self.code_padding)
            # A long label wraps before it reaches the header's buttons.
            is_long_label = row.kind == "language" and len(row.text) > SHORT_LABEL
            block.setRightMargin(BUTTONS_EMS * self.em if is_long_label else self.code_padding)
        elif mirrored:
            block.setRightMargin(indent)
        else:
            block.setLeftMargin(indent)
        if row.nesting.marker:
            self._hang_marker(block, row.nesting.marker, indent)
        elif row.kind == "code":
            # A hanging indent shows that a wrapped line of code continues the one above.
            spaces = len(row.text) - len(row.text.lstrip(" "))
            hang = round(min(spaces + 2, 12) * 0.52 * self.em)
            block.setLeftMargin(block.leftMargin() + hang)
            block.setTextIndent(-hang)
            block.setNonBreakableLines(not self.wraps_code)
        elif row.spans and "code" in row.spans[0].marks:
            block.setTextIndent(CODE_PADDING)
        elif row.kind == "maths":
            block.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        if row.kind == "heading":
            block.setHeadingLevel(row.level)
        return block

    def _hang_marker(self, block: QTextBlockFormat, marker: str, indent: int) -> None:
        width = self.metrics.horizontalAdvance(marker) + 0.45 * self.em
        hang = round(max(width, 1.15 * self.em))
        block.setTextIndent(-min(hang, indent))
        block.setTabPositions([QTextOption.Tab(hang, QTextOption.TabType.LeftTab)])

    def _gap(self, row: Row, above: Row) -> float:
        if row.kind == "code":
            return self.header_padding + 0.6 * self.em if above.kind == "language" else 0
        if row.joins:
            return 0
        gap = 0.7 * self.em
        if row.kind == "heading":
            gap = 1.2 * self.em
        elif above.kind == "heading":
            gap = 0.4 * self.em
        elif row.nesting.marker and "list" in above.nesting.containers:
            gap = 0.25 * self.em
        elif above.kind == "summary" and not above.folded:
            gap = 0.3 * self.em
        if above.cells:
            gap = max(gap, 1.2 * self.em)
        elif above.kind in ("code", "language"):
            gap = max(gap, 0.9 * self.em) + self.padding_below(above)
        return gap + self.padding_above(row)

    def padding_above(self, row: Row) -> int:
        """The padding that a code block's frame needs above its first row."""
        return self.header_padding if row.kind == "language" else 0

    def padding_below(self, row: Row) -> int:
        if row.cells:
            return SCROLL_BAR + 1
        if row.kind == "code":
            return max(SCROLL_BAR, round(0.7 * self.em))
        return self.padding_above(row)

    def code_width(self, line: str) -> float:
        if self._code_metrics is None:
            self._code_metrics = QFontMetricsF(self.characters(Row("code"), Span("")).font())
        if "\t" not in line:
            return self._code_metrics.horizontalAdvance(line.rstrip())
        option = QTextOption()
        option.setTabStopDistance(self.tab_width)
        return self._code_metrics.horizontalAdvance(line.rstrip(), option)

    def measure(self, row: Row, marks: frozenset[str]) -> Callable[[str], float]:
        """A function that gives the width of a word with these marks."""
        key = (row.kind, marks)
        if key not in self._measures:
            metrics = QFontMetricsF(self.characters(row, Span("", marks)).font())
            self._measures[key] = lru_cache(maxsize=2000)(metrics.horizontalAdvance)
        return self._measures[key]

    def characters(self, row: Row, span: Span) -> QTextCharFormat:
        key = (row.kind, row.level, span.marks)
        if key not in self._characters:
            self._characters[key] = self._make_characters(row, span.marks)
        if not span.link:
            return self._characters[key]
        link = QTextCharFormat(self._characters[key])
        link.setAnchor(True)
        link.setAnchorHref(span.link)
        if row.kind == "summary":
            return link
        link.setForeground(self.theme.colour("accent"))
        link.setFontUnderline(True)
        link.setUnderlineColor(self.theme.colour("selection"))
        return link

    def _make_characters(self, row: Row, marks: frozenset[str]) -> QTextCharFormat:
        theme, characters = self.theme, QTextCharFormat()
        font = QFont(theme.small if row.kind in ("language", "footnote") else self.font)
        if row.kind == "code" or marks & {"code", "mono"}:
            font = QFont(theme.mono)
            font.setPointSizeF(
                font.pointSizeF() * self.font.pointSizeF() / theme.reading.pointSizeF()
            )
        if row.kind == "heading":
            font.setPointSizeF(font.pointSizeF() * HEADING_SCALES.get(row.level, 1))
        if row.kind in ("heading", "table_head", "summary") or "strong" in marks:
            font.setWeight(QFont.Weight.DemiBold)
        font.setItalic("em" in marks)
        font.setStrikeOut("s" in marks)
        characters.setFont(font)
        is_dim = row.kind in ("language", "footnote") or "maths" in marks
        colour = min(marks & _COLOURS, default="dim" if is_dim else self.ink)
        characters.setForeground(theme.colour(colour))
        if marks & {"sup", "footnote"}:
            characters.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignSuperScript)
        elif "sub" in marks:
            characters.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignSubScript)
        if "sup" in marks:
            characters.setProperty(EXPONENT, True)
        if "code" in marks:
            characters.setProperty(INLINE_CODE, True)
        return characters

    def table(self, row: Row, above: Row | None) -> QTextTableFormat:
        table = QTextTableFormat()
        table.setBorder(0)
        table.setBorderCollapse(False)
        table.setCellSpacing(0)
        table.setLeftMargin(self.indent(row.nesting.containers))
        table.setTopMargin(round(self._gap(row, above) * 0.6) if above else 0)
        return table

    def cell(self, row: Row, column: int) -> tuple[QTextTableCellFormat, QTextBlockFormat]:
        leftward = is_right_to_left("".join(span.text for span in row.cells[column]))
        key = (row.kind, column == len(row.cells) - 1, row.alignments[column], leftward)
        if key not in self._cells:
            self._cells[key] = self._make_cell(*key)
        return self._cells[key]

    def _make_cell(
        self, kind: str, is_last: bool, alignment: str, right_to_left: bool
    ) -> tuple[QTextTableCellFormat, QTextBlockFormat]:
        cell, block = QTextTableCellFormat(), QTextBlockFormat()
        cell.setTopPadding(round(0.45 * self.em))
        cell.setBottomPadding(round(0.45 * self.em))
        cell.setRightPadding(2 if is_last else round(0.9 * self.em))
        cell.setLeftPadding(CODE_PADDING)
        cell.setVerticalAlignment(QTextCharFormat.VerticalAlignment.AlignMiddle)
        cell.setBottomBorder(1)
        cell.setBottomBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
        cell.setBottomBorderBrush(
            self.theme.colour("strong_line" if kind == "table_head" else "line")
        )
        block.setAlignment(_ALIGNMENTS.get(alignment, Qt.AlignmentFlag.AlignLeft))
        block.setLayoutDirection(_DIRECTIONS[right_to_left])
        return cell, block
