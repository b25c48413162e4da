"""A scrolling list of messages that creates widgets only for those near the viewport."""

from bisect import bisect_right
from itertools import accumulate

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QAbstractScrollArea, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.message import EDGE, MessageView
from inglenook.ui.transcript.reading_position import ReadingPosition
from inglenook.ui.widgets.controls import IconButton, set_kind

GUESSED_HEIGHT = 160
PADDING = 16
BUILT_BEYOND = 150
KEPT_BEYOND = 1500


class VirtualMessageList(QAbstractScrollArea):
    """The scroll position is an offset from one message, the anchor, or else it follows the end.

    A message's height is a guess until its widget has been built. Because the position is relative
    to the anchor, correcting a guess changes the scroll bar and moves nothing on the screen.
    """

    def __init__(self, theme: Theme, parent: QWidget | None) -> None:
        super().__init__(parent)
        self._theme = theme
        self._ids: list[str] = []
        self._indexes: dict[str, int] = {}
        self._heights: list[int] = []
        self._tops = [PADDING]
        self._views: dict[str, MessageView] = {}
        self._unfitted: set[str] = set()
        self._following = True
        self._anchor, self._offset = 0, 0
        self._reading: ReadingPosition | None = None
        """What was at the top when the text was wrapped anew. It stays there until a scroll."""
        self._top = 0
        self._width = 0
        self._arranging = False
        # To wrap a viewport that Qt made, PySide would set up every widget class, slowing launch.
        self.setViewport(QWidget())
        # Without this, each redraw of a reply would also repaint every widget behind it.
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        # The scroll bar is always present, because showing or hiding it would rewrap all the text.
        # It is drawn blank when there is nothing to scroll.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.verticalScrollBar().setSingleStep(28)
        self.verticalScrollBar().setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self._to_end = IconButton(theme, "arrow-down", self.tr("Go to the end"), self)
        self._to_end.setObjectName("toEnd")
        self._to_end.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._to_end.clicked.connect(self.scroll_to_end)
        self._to_end.hide()
        theme.layout_changed.connect(self._follow_layout)

    def scroll_to_end(self) -> None:
        """Show the end, and follow it as it grows."""
        self._following = True
        self._arrange()

    def _build(self, index: int) -> MessageView:
        raise NotImplementedError

    def _prepare(self, view: MessageView) -> None:
        """Called before a view is laid out: when it is new, and after each change."""

    def _must_keep(self, view: MessageView) -> bool:
        return view.in_use or any(text.has_hidden_rows for text in view.texts)

    def _may_follow(self) -> bool:
        return True

    def _set_ids(self, ids: list[str], anchor: int | None) -> None:
        """Replace the list. `anchor` is the anchor's new index, or None to scroll to the end."""
        known = dict(zip(self._ids, self._heights, strict=True))
        self._ids = ids
        self._indexes = dict(zip(ids, range(len(ids)), strict=True))
        self._heights = [known.get(each, GUESSED_HEIGHT) for each in ids]
        self._anchor = anchor or 0
        self._following = self._following or anchor is None
        for gone in self._views.keys() - self._indexes.keys():
            self._drop(gone)

    def _view(self, index: int) -> MessageView:
        """Return a message's view, building it and laying it out if need be."""
        name = self._ids[index]
        if name not in self._views:
            self._views[name] = self._build(index)
            self._views[name].show()
            self._unfitted.add(name)
        if name in self._unfitted:
            self._unfitted.discard(name)
            self._prepare(self._views[name])
            self._heights[index] = self._views[name].fit(self._width or self._text_width())
        return self._views[name]

    def _drop(self, name: str) -> None:
        view = self._views.pop(name)
        self._unfitted.discard(name)
        if self._reading and self._reading.view is view:
            self._reading = None
        if view.isAncestorOf(self.window().focusWidget()):
            self.setFocus()
        view.hide()
        view.deleteLater()

    def _hold(self, index: int) -> None:
        """Make a message the anchor, so that its top stays where it is on the screen."""
        self._following, self._reading = False, None
        self._anchor, self._offset = index, self._top - self._tops[index]

    def _bring_into_view(self, index: int, part: QRect | None = None) -> None:
        """Scroll to a message, or to the rectangle `part` of it, unless that is visible already."""
        self._reading = None
        self._unfitted.add(self._ids[index])
        view, available = self._view(index), self.viewport().height()
        self._arrange(keep=view)
        part = part or QRect(0, 0, 1, min(view.height(), available - 2 * PADDING))
        y = self._tops[index] + part.top() - self._top
        if y < 0 or y + part.height() > available:
            self._following = False
            self._anchor = index
            self._offset = part.top() - max(PADDING, (available - part.height()) // 3)
            self._arrange()

    def _follow_layout(self) -> None:
        self._unfit_all()
        self._arrange()

    def _unfit_all(self) -> None:
        """Call this before all text is wrapped anew, so that the reader's place is kept."""
        self._unfitted = set(self._views)
        view = self._views.get(self._ids[self._anchor]) if self._ids else None
        if view and not (self._reading or self._following):
            self._reading = ReadingPosition.at(view, self._offset)

    def _return_to_reading(self) -> None:
        if self._following:
            self._reading = None
        if self._reading:
            index = self._indexes[self._reading.view.display.message.id]
            self._view(index)
            if (y := self._reading.y()) is not None:
                self._anchor, self._offset = index, y

    def _text_width(self) -> int:
        available = self.width() - 2 * (self.verticalScrollBar().sizeHint().width() + EDGE)
        return max(120, min(self._theme.column_width(), available))

    def _arrange(self, keep: MessageView | None = None) -> None:
        if self._arranging or not self.isVisible():
            return
        self._arranging = True
        try:
            if (width := self._text_width()) != self._width:
                self._width = width
                self._unfit_all()
            self._following = self._following and self._may_follow()
            self._return_to_reading()
            while (index := self._next_to_measure()) is not None:
                self._view(index)
            self._place(keep)
        finally:
            self._arranging = False

    def _next_to_measure(self) -> int | None:
        """Update the scroll position, and return a nearby message that needs layout, if any.

        The one nearest the anchor comes first, since its height decides which others are in view.
        """
        self._tops = list(accumulate(self._heights, initial=PADDING))
        if not self._ids:
            self._top = 0
            return None
        anchor = len(self._ids) - 1 if self._following else self._anchor
        wanted = self._lowest() if self._following else self._tops[anchor] + self._offset
        self._top = max(0, min(wanted, self._lowest()))
        missing = [
            index
            for index in self._within(BUILT_BEYOND)
            if self._ids[index] not in self._views or self._ids[index] in self._unfitted
        ]
        return min(missing, key=lambda index: abs(index - anchor), default=None)

    def _lowest(self) -> int:
        return max(0, self._tops[-1] - self.viewport().height())

    def _within(self, margin: int) -> range:
        first = bisect_right(self._tops, self._top - margin) - 1
        end = bisect_right(self._tops, self._top + self.viewport().height() + margin)
        return range(max(0, first), min(end, len(self._ids)))

    def _place(self, keep: MessageView | None) -> None:
        kept, left = self._within(KEPT_BEYOND), (self.width() - self._width) // 2 - EDGE
        built = self._within(BUILT_BEYOND)
        for name, view in list(self._views.items()):
            index = self._indexes[name]
            if index not in kept and view is not keep and not self._must_keep(view):
                self._drop(name)
            elif index in built or name not in self._unfitted:
                view.move(left, self._tops[index] - self._top)
            else:
                view.move(left, self.viewport().height())
        if self._ids:
            more_to_come = self._reading and not self._reading.view.is_drawn
            self._following = self._top >= self._lowest() and not more_to_come
            self._anchor = min(self._within(0).start, len(self._ids) - 1)
            self._offset = self._top - self._tops[self._anchor]
        bar = self.verticalScrollBar()
        bar.setPageStep(self.viewport().height() - 2 * bar.singleStep())
        bar.setRange(0, self._lowest())
        bar.setValue(self._top)
        set_kind(bar, "" if self._lowest() else "blank")
        self._to_end.setVisible(self._lowest() - self._top > 2 * bar.singleStep())
        size = self._to_end.sizeHint()
        self._to_end.resize(size)
        self._to_end.move((self.width() - size.width()) // 2, self.height() - size.height() - 12)

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        if self._arranging or not self._ids:
            return
        bar = self.verticalScrollBar()
        self._following, self._reading = bar.value() >= bar.maximum(), None
        if abs(dy) <= bar.pageStep() and bar.value() > 0:
            self._offset -= dy
        else:
            self._anchor = max(0, min(bisect_right(self._tops, bar.value()), len(self._ids)) - 1)
            self._offset = bar.value() - self._tops[self._anchor]
        self._arrange()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(event.rect(), self._theme.colour("background"))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def showEvent(self, event: QShowEvent) -> None:
        self._arrange()
