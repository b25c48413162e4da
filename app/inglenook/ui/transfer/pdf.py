"""A chat as a PDF, drawn by the code that draws it in the window.

A helper process prints it, since Qt holds the GIL while it lays text out.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QBuffer, QIODevice, QLocale, QMarginsF, QRectF, Qt
from PySide6.QtGui import (
    QAbstractTextDocumentLayout,
    QFont,
    QImage,
    QPageLayout,
    QPageSize,
    QPainter,
    QPdfWriter,
    QTextDocument,
    QTextOption,
)
from PySide6.QtWidgets import QApplication

from inglenook.chats.markdown.blocks import rows_of
from inglenook.chats.markdown.rows import Row, Span
from inglenook.chats.markdown.typed import typed_rows
from inglenook.chats.store.archive import Archive
from inglenook.images.records import ImageData
from inglenook.transfer import outline
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.decorations import box_of, paint_decorations, visible_rows
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import TextFormats
from inglenook.ui.transcript.formulas import typeset_now
from inglenook_engine.helper.call import run_in_helper

MARGIN_MILLIMETRES = 20
POINTS = 10
FORMULA_PIXEL_RATIO = 4
_LABELS = {"heading": ("strong", "accent"), "subheading": ("strong", "dim"), "note": ("dim",)}


class Strip(NamedTuple):
    """A stretch of a document's height that is printed on one page."""

    top: float
    bottom: float
    scale: float = 1
    """Paper cannot scroll, so a wide table is made smaller."""

    @property
    def height(self) -> float:
        """Its height on the page."""
        return (self.bottom - self.top) * self.scale


async def as_pdf(archive: Archive) -> bytes:
    # Use the window's Qt platform plug-in, since the offscreen one has no fonts on Windows.
    work = partial(_print_in_helper, archive, QApplication.platformName())
    return await run_in_helper("The PDF export", work)


def _print_in_helper(archive: Archive, platform: str) -> bytes:
    theme = Theme(QApplication(["inglenook", "-platform", platform]), "light")
    theme.choose("light", round(100 * POINTS / theme.reading.pointSizeF()))
    for font in (theme.reading, theme.small, theme.mono):
        font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    return print_chat(archive, theme)


def print_chat(archive: Archive, theme: Theme) -> bytes:
    pdf = QBuffer()
    pdf.open(QIODevice.OpenModeFlag.WriteOnly)
    paper = QPdfWriter(pdf)
    paper.setTitle(outline.title(archive))
    paper.setResolution(round(QApplication.primaryScreen().logicalDotsPerInch()))
    letter = QLocale().territory() in (QLocale.Country.UnitedStates, QLocale.Country.Canada)
    paper.setPageSize(QPageSize(QPageSize.PageSizeId.Letter if letter else QPageSize.PageSizeId.A4))
    paper.setPageMargins(QMarginsF() + MARGIN_MILLIMETRES, QPageLayout.Unit.Millimeter)
    formats = TextFormats(theme, quiet=False)
    with QPainter(paper) as painter:
        pages = PdfPages(paper, painter, formats)
        pages.add([Row("heading", (Span(outline.title(archive)),), level=1)])
        for part in outline.parts(archive):
            if part.image:
                pages.add_image(part.image)
            elif part.kind == "written":
                pages.add(rows_of(part.text))
            elif part.kind == "typed":
                pages.add(typed_rows(part.text), shaded=True)
            else:
                if part.kind != "note":
                    pages.leave_gap(formats.em if part.kind == "heading" else 0, 5 * formats.em)
                pages.add([Row("text", (Span(part.text, frozenset(_LABELS[part.kind])),))])
    return bytes(pdf.data().data())


class PdfPages:
    """Prints texts one below another, and breaks pages only between lines or a table's rows."""

    def __init__(self, paper: QPdfWriter, painter: QPainter, formats: TextFormats) -> None:
        self._paper, self._painter, self._formats = paper, painter, formats
        self._y = 0.0

    def leave_gap(self, gap: float, needed: float) -> None:
        """Move down by `gap`, or to a new page if less than `needed` would be left."""
        self._y += gap
        if self._y + needed > self._paper.height():
            self._paper.newPage()
            self._y = 0

    def add(self, rows: list[Row], *, shaded: bool = False) -> None:
        if not rows:
            return
        inset = self._formats.code_padding if shaded else 0
        width = self._paper.width() - 2 * inset
        document = QTextDocument()
        document.setUndoRedoEnabled(False)
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        option.setTabStopDistance(2.1 * self._formats.em)
        document.setDefaultTextOption(option)
        document.setTextWidth(width)
        writer = DocumentWriter(document, self._formats, typeset_now)
        writer.fit(width, FORMULA_PIXEL_RATIO)
        writer.show(rows)
        writer.align_tables(len(rows))
        pending: Strip | None = None
        page_height = self._paper.height()
        for strip in self._strips(document, writer, width, inset * 0.7):
            joined = pending and pending._replace(bottom=strip.bottom)
            if joined and joined.scale == strip.scale and self._y + joined.height <= page_height:
                pending = joined
                continue
            if pending:
                self._print(document, writer, pending, inset)
            self.leave_gap(0, strip.height)
            pending = strip
        if pending:
            self._print(document, writer, pending, inset)
        self._y += 0.3 * self._formats.em

    def add_image(self, stored: ImageData) -> None:
        from inglenook.images.decoding import pixels

        raw, (width, height) = pixels(stored.content)
        image = QImage(raw, width, height, QImage.Format.Format_RGBX8888)
        scale = min(1, self._paper.width() / width, self._paper.height() / 2 / height)
        if scale < 0.5:  # Twice the page's resolution is sharp in print.
            smooth = Qt.TransformationMode.SmoothTransformation
            image = image.scaledToHeight(max(1, round(height * scale * 2)), smooth)
        self.leave_gap(0, height * scale)
        self._painter.drawImage(QRectF(0, self._y, width * scale, height * scale), image)
        self._y += height * scale + self._formats.em

    def _strips(
        self, document: QTextDocument, writer: DocumentWriter, width: int, padding: float
    ) -> Iterator[Strip]:
        """Cut a document at every height where a page may end."""
        cuts: list[tuple[float, float]] = []
        for index, (row, block) in enumerate(zip(writer.rows, writer.blocks, strict=True)):
            if row.cells:
                table = writer.table_of(index)
                if index != table.first + 1:  # The head stays with the first row.
                    cuts.append((table.row_box(index).top(), width / (width + table.overflow)))
                continue
            top = box_of(block).top()
            layout = block.layout()
            tops = [top + layout.lineAt(number).y() for number in range(layout.lineCount())]
            tops[0] -= self._formats.padding_above(row) + 1
            # A heading, or a code block's label, stays with the line below it.
            is_held = index and writer.rows[index - 1].kind in ("heading", "language", "summary")
            cuts += [(each, 1) for each in tops[bool(is_held) :]]
        cuts[0] = (-padding, cuts[0][1])
        end = document.size().height() + self._formats.padding_below(writer.rows[-1]) + padding / 2
        for (top, scale), (bottom, _) in zip(cuts, [*cuts[1:], (end, 1)], strict=True):
            # What is taller than a page, such as a huge cell, must be cut through.
            while (bottom - top) * scale > self._paper.height():
                yield Strip(top, top := top + (self._paper.height() - 1) / scale, scale)
            yield Strip(top, bottom, scale)

    def _print(
        self, document: QTextDocument, writer: DocumentWriter, strip: Strip, inset: int
    ) -> None:
        painter, height = self._painter, strip.bottom - strip.top
        painter.save()
        if inset:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._formats.theme.colour("soft"))
            painter.drawRoundedRect(QRectF(0, self._y, self._paper.width(), height), 10, 10)
        painter.translate(inset, self._y)
        painter.scale(strip.scale, strip.scale)
        painter.translate(0, -strip.top)
        area = QRectF(-1, strip.top, document.size().width() + 2, height)
        painter.setClipRect(area)
        paint_decorations(painter, writer, area.toRect(), round(document.textWidth()))
        context = QAbstractTextDocumentLayout.PaintContext()
        context.clip = area.adjusted(0, 2, 0, -2)
        # Qt would also draw the line above the clip, unseen but there for a search to find. So the
        # rest of a paragraph that began on an earlier page is drawn line by line.
        for index in visible_rows(writer, area.toRect())[:2]:
            box, layout = box_of(writer.blocks[index]), writer.blocks[index].layout()
            if not writer.rows[index].cells and box.top() < strip.top - 2 < box.bottom():
                for line in map(layout.lineAt, range(layout.lineCount())):
                    if context.clip.top() < box.top() + line.rect().center().y() < strip.bottom:
                        line.draw(painter, layout.position())
                context.clip = area.adjusted(0, box.bottom() + 2 - strip.top, 0, -2)
        if context.clip.isValid():
            document.documentLayout().draw(painter, context)
        painter.restore()
        self._y += strip.height
