"""What is painted behind a message's text: frames for code, bars for quotes, and so on."""

from bisect import bisect_left
from collections.abc import Iterator

from PySide6.QtCore import QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPen, QTextBlock

from inglenook.chats.markdown.rows import ALERTS
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import CODE_PADDING, INLINE_CODE

RADIUS = 9


def box_of(block: QTextBlock) -> QRectF:
    return block.document().documentLayout().blockBoundingRect(block)


def visible_rows(writer: DocumentWriter, area: QRect) -> range:
    def top(block: QTextBlock) -> int:
        return round(box_of(block).top())

    first = bisect_left(writer.blocks, area.top(), key=top)
    last = bisect_left(writer.blocks, area.bottom(), lo=first, key=top)
    return range(max(0, first - 1), min(len(writer.rows), last + 1))


def paint_decorations(painter: QPainter, writer: DocumentWriter, area: QRect, width: int) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    shown = visible_rows(writer, area)
    theme = writer.formats.theme
    for index in shown:
        row = writer.rows[index]
        if row.nesting.containers:
            _quote_bars(painter, writer, index, width)
        if row.kind == "summary":
            _caret(painter, writer, index, width)
        if row.kind == "language" or (row.kind == "code" and index == shown.start):
            _code_frame(painter, writer, index, shown.stop, width)
        elif row.kind == "rule":
            left = writer.formats.indent(row.nesting.containers)
            middle = round(box_of(writer.blocks[index]).center().y())
            painter.fillRect(left, middle, width - left, 1, theme.colour("line"))
        elif row.kind != "code":
            block = writer.blocks[index]
            for spans in row.cells or [row.spans]:
                if any("code" in span.marks for span in spans):
                    _inline_code(painter, writer, index, block)
                block = block.next()


def _code_frame(
    painter: QPainter, writer: DocumentWriter, first: int, stop: int, width: int
) -> None:
    """Paint a code block's frame. Only visible rows are measured; other ends lie off screen."""
    rows, formats = writer.rows, writer.formats
    last = first
    while last + 1 < stop and rows[last + 1].kind == "code":
        last += 1
    head = box_of(writer.blocks[first])
    has_header = rows[first].kind == "language"
    top = round(head.top()) - (formats.header_padding if has_header else 2 * RADIUS)
    continues = last + 1 < len(rows) and rows[last + 1].kind == "code"
    bottom = round(box_of(writer.blocks[last]).bottom())
    bottom += 4 * formats.em if continues else formats.padding_below(rows[last])
    left = formats.indent(rows[first].nesting.containers)
    line = formats.theme.colour("line")
    painter.setPen(line)
    painter.setBrush(formats.theme.colour("raised"))
    frame = QRectF(left + 0.5, top + 0.5, width - left - 1, bottom - top - 1)
    painter.drawRoundedRect(frame, RADIUS, RADIUS)
    if has_header and (last > first or continues):
        painter.fillRect(left, round(head.bottom()) + formats.header_padding, width - left, 1, line)


def _quote_bars(painter: QPainter, writer: DocumentWriter, index: int, width: int) -> None:
    row, formats = writer.rows[index], writer.formats
    for depth, container in enumerate(row.nesting.containers):
        if container in ("list", "fold"):
            continue
        box = box_of(writer.blocks[index])
        around = row.nesting.containers[: depth + 1]
        bottom = box.bottom() + formats.padding_below(row)
        if (
            index + 1 < len(writer.rows)
            and writer.rows[index + 1].nesting.containers[: depth + 1] == around
        ):
            bottom = box_of(writer.blocks[index + 1]).top()
        x = formats.indent(around[:-1])
        if row.right_to_left:
            x = width - x - 3
        top = round(box.top())
        painter.fillRect(
            x, top, 3, round(bottom) - top, formats.theme.colour(ALERTS.get(container, "line"))
        )


def _caret(painter: QPainter, writer: DocumentWriter, index: int, width: int) -> None:
    """Paint the mark before a fold's summary, which points down while the fold is open."""
    row, formats = writer.rows[index], writer.formats
    x = formats.indent(row.nesting.containers) + 0.4 * formats.em
    y = box_of(writer.blocks[index]).top() + formats.metrics.height() / 2
    centre = QPointF(width - x if row.right_to_left else x, y)
    points = [QPointF(-1, -0.5), QPointF(0, 0.5), QPointF(1, -0.5)]
    if row.folded:
        points = [point.transposed() * (-1 if row.right_to_left else 1) for point in points]
    painter.setPen(QPen(formats.theme.colour("dim"), 1.5))
    painter.drawPolyline([centre + point * 0.27 * formats.em for point in points])


def _inline_code(painter: QPainter, writer: DocumentWriter, index: int, block: QTextBlock) -> None:
    # Cached, because finding the rectangles costs more than painting the text.
    if (patches := writer.patches.get(index)) is None or writer.rows[index].cells:
        patches = writer.patches[index] = list(_patches(block, writer.formats.em))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(writer.formats.theme.colour("soft"))
    origin = box_of(block).topLeft()
    for patch in patches:
        painter.drawRoundedRect(patch.translated(origin), 4, 4)


def _patches(block: QTextBlock, em: int) -> Iterator[QRectF]:
    runs: list[list[int]] = []
    for run in block.textFormats():
        if not run.format.hasProperty(INLINE_CODE):
            continue
        if runs and runs[-1][1] == run.start:
            runs[-1][1] += run.length
        else:
            runs.append([run.start, run.start + run.length])
    layout = block.layout()
    for start, end in runs if layout.lineCount() else ():
        first, last = (layout.lineForTextPosition(at).lineNumber() for at in (start, end - 1))
        for number in range(first, last + 1):
            line = layout.lineAt(number)
            ink = QRectF()
            for glyphs in line.glyphRuns(start, end - start):
                ink |= glyphs.boundingRect()
            top = line.y() + line.ascent() - 0.98 * em
            yield QRectF(ink.left() - CODE_PADDING, top, ink.width() + CODE_PADDING, 1.32 * em)
