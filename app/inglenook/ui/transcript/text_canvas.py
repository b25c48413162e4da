"""Paints a `DocumentWriter`'s document, in which only wide tables and code scroll, sideways."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, QUrl
from PySide6.QtGui import (
    QContextMenuEvent,
    QHelpEvent,
    QKeyEvent,
    QLinearGradient,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QRegion,
    QTextCursor,
    QTextOption,
    QWheelEvent,
)
from PySide6.QtWidgets import QTextBrowser, QTextEdit, QToolTip, QWidget

from inglenook.chats.markdown import is_safe_link
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.code_blocks import CodeBlock
from inglenook.ui.transcript.decorations import paint_decorations, visible_rows
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import TextFormats
from inglenook.ui.transcript.overlays import Overlays
from inglenook.ui.transcript.tables import Table
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import set_tooltip

FADE = 28
ARROW_STEP = 60
Wide = Table | CodeBlock


class TextCanvas(QTextBrowser):
    """Qt can only scroll a whole document. So the document is scrolled by a wide part's amount
    just while that table or code block is painted, or takes an event.
    """

    def __init__(self, theme: Theme, parent: QWidget, *, quiet: bool) -> None:
        super().__init__(parent)
        self._theme, self._shift = theme, 0
        self.writer = DocumentWriter(self.document(), TextFormats(theme, quiet=quiet))
        self.overlays = Overlays(self.writer, self.viewport())
        self._picture: QPixmap | None = None
        self._after_paint = QTimer(self, singleShot=True)
        self._after_paint.timeout.connect(self.overlays.follow)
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
        self.setTabStopDistance(self.writer.formats.tab_width)
        # Qt would repaint a selection where it lies when no table is scrolled.
        self.selectionChanged.connect(self.viewport().update)

    def _place_overlays(self) -> None:
        self.overlays.writer = self.writer
        self.overlays.place(self.lineWrapColumnOrWidth())

    def _hold_picture(self) -> None:
        """Keep what is on the screen, to show until a new document has grown down to it."""
        area, ratio = self.viewport().visibleRegion().boundingRect(), self.devicePixelRatioF()
        if self._picture is None and not area.isEmpty():
            picture = QPixmap(area.size() * ratio)
            picture.setDevicePixelRatio(ratio)
            picture.fill(Qt.GlobalColor.transparent)
            self.viewport().render(picture, QPoint(), QRegion(area), QWidget.RenderFlag(0))
            self._picture = picture

    def _drop_picture(self) -> None:
        if self._picture is not None:
            self._picture = None
            self.viewport().update()

    def _wide_parts(self, area: QRect) -> list[tuple[Wide, QRect]]:
        """Each part in `area` that scrolls, from the top, with the band that it fills."""
        wide = self.writer.wide_parts
        shown = visible_rows(self.writer, area) if wide else range(0)
        found = []
        for part in wide:
            if part.first < shown.stop and part.stop > shown.start:
                box = part.box().toRect()
                found.append(
                    (part, area & QRect(area.left(), box.top(), area.width(), box.height()))
                )
        return [(part, band) for part, band in found if not band.isEmpty()]

    def _part_at(self, y: float) -> Wide | None:
        return next((part for part, _ in self._wide_parts(QRect(0, round(y), 1, 1))), None)

    def _scroll_part(self, part: Wide, to: int) -> None:
        part.scrolled = max(0, min(to, part.overflow))
        self._place_overlays()
        self.viewport().update()

    def scroll_towards(self, point: QPoint) -> None:
        """Scroll what lies at `point`'s height by as much as the point is beyond its side."""
        beyond = min(0, point.x()) or max(0, point.x() - self.lineWrapColumnOrWidth())
        if beyond and (part := self._part_at(point.y())):
            self._scroll_part(part, part.scrolled + beyond)

    def _reveal(self, cursor: QTextCursor) -> QRect:
        """Scroll sideways until `cursor` shows, and return what the transcript must show of it."""
        place, width = self.cursorRect(cursor), self.lineWrapColumnOrWidth()
        part = self._part_at(place.center().y())
        if self.writer.code_blocks:  # A block's header may cover the top of the screen.
            place.setTop(place.top() - 3 * self.writer.formats.em)
        if not part:
            return place
        if not FADE + self._left_of(part) <= place.left() - part.scrolled < width * 3 // 4:
            self._scroll_part(part, place.left() - width // 3)
        return place.translated(-part.scrolled, 0)

    def _left_of(self, part: Wide) -> int:
        """Where a part is cut off as it scrolls. Code is cut off just within its frame."""
        return part.left + 1 if isinstance(part, CodeBlock) else 0

    @contextmanager
    def _scrolled_as(self, part: Wide | None) -> Iterator[None]:
        before, self._shift = self._shift, part.scrolled if part else 0
        self.horizontalScrollBar().setValue(self._shift)
        try:
            yield
        finally:
            self._shift = before
            self.horizontalScrollBar().setValue(before)

    def anchorAt(self, point: QPoint) -> str:
        """The web or mail address at `point`, if there is one."""
        with self._scrolled_as(self._part_at(point.y())):
            address = super().anchorAt(point)
        return address if is_safe_link(address) else ""

    def cursorForPosition(self, point: QPoint) -> QTextCursor:
        with self._scrolled_as(self._part_at(point.y())):
            return super().cursorForPosition(point)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._picture is not None:
            area = self.viewport().visibleRegion().boundingRect()
            if self.document().size().height() < area.bottom():
                with QPainter(self.viewport()) as painter:
                    painter.drawPixmap(area.topLeft(), self._picture)
                return
            self._drop_picture()
        rest = QRect(event.rect())
        for part, band in self._wide_parts(event.rect()):
            self._paint(QRect(rest.topLeft(), QPoint(rest.right(), band.top() - 1)), None)
            self._paint(band, part)
            self._fade_edges(band, part)
            rest.setTop(band.bottom() + 1)
        self._paint(rest, None)
        if self.overlays.is_behind:
            self._after_paint.start(0)

    def _paint(self, area: QRect, part: Wide | None) -> None:
        if area.isEmpty():
            return
        width = self.lineWrapColumnOrWidth()
        with self._scrolled_as(part):
            with QPainter(self.viewport()) as painter:
                painter.setClipRect(area)
                if isinstance(part, Table):
                    painter.translate(-self._shift, 0)
                paint_decorations(painter, self.writer, area, width)
            if isinstance(part, CodeBlock):
                left = self._left_of(part)
                area = area & QRect(left, area.top(), width - 1 - left, area.height())
            if not area.isEmpty():
                super().paintEvent(QPaintEvent(area))

    def _fade_edges(self, band: QRect, part: Wide) -> None:
        """Fade a part out at each side beyond which there is more of it."""
        is_code = isinstance(part, CodeBlock)
        ground = "raised" if is_code else "background"
        clear = self._theme.colour(ground)
        clear.setAlpha(0)
        left, right = self._left_of(part), self.lineWrapColumnOrWidth() - is_code
        edges = [
            (left, left + FADE, part.scrolled),
            (right, right - FADE, part.overflow - part.scrolled),
        ]
        with QPainter(self.viewport()) as painter:
            for outer, inner, hidden in edges:
                if hidden:
                    fade = QLinearGradient(outer, 0, inner, 0)
                    fade.setStops([(0, self._theme.colour(ground)), (1, clear)])
                    painter.fillRect(min(outer, inner), band.top(), FADE, band.height(), fade)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            # Show a link's address, since its text may be misleading.
            set_tooltip(self, self.anchorAt(event.pos()))
            QToolTip.showText(event.globalPos(), self.toolTip(), self)
            return True
        if isinstance(event, QMouseEvent):
            with self._scrolled_as(self._part_at(event.position().y())):
                return super().viewportEvent(event)
        return super().viewportEvent(event)

    def changeEvent(self, event: QEvent) -> None:
        """Ignore a new font, for which Qt would lay out a document that is about to be rebuilt."""
        if event.type() not in (QEvent.Type.FontChange, QEvent.Type.ApplicationFontChange):
            super().changeEvent(event)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        """Undo Qt's own scrolling, as during a drag: it is the transcript that scrolls."""
        self.verticalScrollBar().setValue(0)
        self.horizontalScrollBar().setValue(self._shift)

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta = event.pixelDelta() if not event.pixelDelta().isNull() else event.angleDelta() / 2
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier and not delta.x():
            delta = delta.transposed()
        if abs(delta.x()) > abs(delta.y()) and (part := self._part_at(event.position().y())):
            self._scroll_part(part, part.scrolled - delta.x())
        else:
            event.ignore()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        """Leave the menu to `MessageView`. Qt's default one would run a nested event loop."""
        event.ignore()

    def focusNextPrevChild(self, forwards: bool) -> bool:
        """Tab steps through the links only from the text, not from a button that lies over it."""
        if not self.hasFocus():
            return QWidget.focusNextPrevChild(self, forwards)
        moved, link = super().focusNextPrevChild(forwards), self.textCursor()
        if self.hasFocus() and link.hasSelection():
            # The focus stays on the text, so Qt reports nothing.
            host = QUrl(link.charFormat().anchorHref()).host()
            words = self.tr("{}, link to {}") if host else self.tr("{}, link")
            announce(self, words.format(link.selectedText(), host))
        return moved

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keys that select or copy are left to the transcript."""
        opens = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        step = {Qt.Key.Key_Left.value: -1, Qt.Key.Key_Right.value: 1}.get(event.key())
        if step and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            for part, _ in self._wide_parts(self.viewport().visibleRegion().boundingRect()):
                self._scroll_part(part, part.scrolled + step * ARROW_STEP)
        elif opens:
            super().keyPressEvent(event)
        else:
            event.ignore()
