"""A place in a message that can be found again after its text is wrapped or sized anew."""

from typing import NamedTuple

from PySide6.QtCore import QPoint, QRect

from inglenook.ui.transcript.decorations import box_of, visible_rows
from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.message_text import MessageText


class ReadingPosition(NamedTuple):
    view: MessageView
    text: MessageText
    row: int
    fraction: float
    """How far down the row it is, from 0 to 1."""
    gap: int
    """How many pixels it lies below the row, in the space that follows that."""

    @classmethod
    def at(cls, view: MessageView, y: int) -> "ReadingPosition | None":
        """The place `y` pixels below the top of `view`, or None if that is above all its text."""
        above = [text for text in view.texts if text.writer.rows and _top(text, view) <= y]
        if not above:
            return None
        text = max(above, key=lambda each: _top(each, view))
        y -= _top(text, view)
        row = visible_rows(text.writer, QRect(0, y + 1, 1, 1)).start
        box = box_of(text.writer.blocks[row])
        within = min(y - box.top(), box.height())
        return cls(view, text, row, within / max(1, box.height()), round(y - box.top() - within))

    def y(self) -> int | None:
        """Its distance from the top of the view now, or None while its row is not drawn."""
        if self.text not in self.view.texts or self.row >= len(self.text.writer.rows):
            return None
        box = box_of(self.text.writer.blocks[self.row])
        within = round(box.top() + self.fraction * box.height())
        return _top(self.text, self.view) + within + self.gap


def _top(text: MessageText, view: MessageView) -> int:
    return text.mapTo(view, QPoint()).y()
