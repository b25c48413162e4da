"""The controls that lie over a message's text: Copy on code, and a scroll bar on a wide table."""

from bisect import bisect_left

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QScrollBar, QWidget

from inglenook.chats.markdown.rows import code_after
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.buttons import CopyButton
from inglenook.ui.transcript.decorations import box_of, visible_rows
from inglenook.ui.transcript.document_writer import DocumentWriter
from inglenook.ui.transcript.formats import SCROLL_BAR

ALWAYS_BUILT = 16
"""With more controls than this, only those on or next to the screen exist."""
BEYOND_SCREEN = 2


class Overlays(QObject):
    def __init__(self, theme: Theme, writer: DocumentWriter, viewport: QWidget) -> None:
        super().__init__(viewport)
        self.writer = writer
        self._theme, self._viewport = theme, viewport
        self._controls: dict[tuple[int, bool], QWidget] = {}
        """By the index of its row, and whether that is a table's."""

    @property
    def follows_scrolling(self) -> bool:
        """Whether `place` must be called again when the transcript has scrolled."""
        wide = any(table.overflow for table in self.writer.tables)
        return wide or len(self.writer.code_headers) > ALWAYS_BUILT

    def place(self, width: int) -> None:
        writer, area = self.writer, self._viewport.visibleRegion().boundingRect()
        wide = [table.first for table in writer.tables if table.overflow]
        wanted = []
        for indexes, is_table in ((writer.code_headers, False), (wide, True)):
            if len(indexes) > ALWAYS_BUILT:
                shown = visible_rows(writer, area)
                low, high = (bisect_left(indexes, row) for row in (shown.start, shown.stop))
                indexes = indexes[max(0, low - BEYOND_SCREEN) : high + BEYOND_SCREEN]
            wanted += [(index, is_table) for index in indexes]
        for key in self._controls.keys() - set(wanted):
            self._controls[key].hide()
            self._controls.pop(key).deleteLater()
        for index, is_table in wanted:
            control = self._controls.get((index, is_table)) or self._build(index, is_table)
            if isinstance(control, QScrollBar):
                table = writer.table_of(index)
                box, scrolled = table.box().toRect(), table.scrolled
                # The bar of a tall table stays at the screen's foot, where it can be reached.
                y = min(box.bottom() + 2, max(area.bottom() - SCROLL_BAR, box.top() + 60))
                control.setGeometry(0, y, width, SCROLL_BAR)
                control.setRange(0, table.overflow)
                control.setPageStep(width)
                control.setValue(scrolled)
            else:
                control.resize(control.sizeHint())
                middle = round(box_of(writer.blocks[index]).center().y())
                control.move(width - 4 - control.width(), middle - control.height() // 2)

    def _build(self, index: int, is_table: bool) -> QWidget:
        control: QScrollBar | CopyButton
        if is_table:
            control = QScrollBar(Qt.Orientation.Horizontal, self._viewport)
            control.setAccessibleName(self.tr("Scroll the table sideways"))
            control.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
            control.setCursor(Qt.CursorShape.ArrowCursor)
            control.setSingleStep(40)
            control.valueChanged.connect(self._scroll)
        else:
            control = CopyButton(self._theme, self.tr("Copy code"), self._viewport)
            control.clicked.connect(self._copy_code)
        control.setProperty("row", index)
        control.show()
        self._controls[index, is_table] = control
        return control

    def _scroll(self, value: int) -> None:
        self.writer.table_of(self.sender().property("row")).scrolled = value
        self._viewport.update()

    def _copy_code(self) -> None:
        button = self.sender()
        assert isinstance(button, CopyButton)
        button.copy(code_after(self.writer.rows, button.property("row")))
