"""The transcript's one selection, which may run across messages.

Within one text it is that widget's own. Across several it is two places. Only the messages at those
places must keep their widgets: the ones between are selected as they are built, and copied from
their records.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from PySide6.QtCore import QPoint
from PySide6.QtGui import QTextCursor

from inglenook.chats.records import Message
from inglenook.ui.transcript.clipboard import Excerpt, speaker, whole
from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.selection import html_under

BEFORE, AFTER = -1, 1


class Place(NamedTuple):
    """A place between two characters. Unlike a position, it stays put when text above changes."""

    message: str
    text: MessageText | None
    block: int
    """The block's number. With no `text`, it is `BEFORE` or `AFTER` the whole message."""
    offset: int = 0

    @property
    def position(self) -> int:
        assert self.text
        document = self.text.document()
        block = document.findBlockByNumber(self.block)
        if not block.isValid():
            return document.characterCount() - 1
        return block.position() + min(self.offset, block.length() - 1)


class MessageList(Protocol):
    @property
    def messages(self) -> Sequence[Message]: ...

    @property
    def views(self) -> dict[str, MessageView]: ...

    def index_of(self, message_id: str) -> int | None: ...


def place_in(view: MessageView, text: MessageText, position: int) -> Place:
    block = text.document().findBlock(position)
    return Place(view.display.message.id, text, block.blockNumber(), position - block.position())


def end_of(text: MessageText) -> int:
    return text.document().characterCount() - 1


def shown_texts(view: MessageView) -> list[MessageText]:
    return [text for text in view.texts if text.isVisibleTo(view) and text.full_text]


def place_at(view: MessageView, point: QPoint) -> Place:
    """The place nearest to a point of `view`. Below a text, that is the text's end."""
    place = Place(view.display.message.id, None, BEFORE)
    for text in shown_texts(view):
        within = text.mapFrom(view, point)
        if within.y() >= text.height():
            place = place_in(view, text, end_of(text))
        elif within.y() >= 0:
            place = place_in(view, text, text.cursorForPosition(within).position())
    return place


class Selector:
    def __init__(self, area: MessageList) -> None:
        self._area = area
        self._span: tuple[Place, Place] | None = None
        """The anchor and the moving end, unless both are in one text."""
        self._caret: Place | None = None
        """Where the last click was, from which Shift extends if nothing is selected."""

    @property
    def ends(self) -> tuple[Place, Place] | None:
        """The anchor and the moving end. They are the same after a click."""
        self.forget_lost_places()
        if self._span:
            return self._span
        for view in self._area.views.values():
            for text in view.texts:
                if (cursor := text.textCursor()).hasSelection():
                    anchor = place_in(view, text, cursor.anchor())
                    return anchor, place_in(view, text, cursor.position())
        return (self._caret, self._caret) if self._caret else None

    @property
    def is_empty(self) -> bool:
        ends = self.ends
        return ends is None or ends[0] == ends[1]

    def needs(self, view: MessageView) -> bool:
        """Whether an end is in this view's text, and would be lost with it."""
        if self._span is None and any(text.textCursor().hasSelection() for text in view.texts):
            return True
        places = self._span or (self._caret,)
        return any(
            each and each.text and each.message == view.display.message.id for each in places
        )

    def clear(self, caret: Place | None = None) -> None:
        self._span, self._caret = None, caret
        for view in self._area.views.values():
            for text in view.texts:
                # The cursor stays where it is, since a third click selects the cursor's paragraph.
                _select(text, position := text.textCursor().position(), position)

    def select(self, anchor: Place, moving: Place) -> None:
        self._span, self._caret = (anchor, moving), anchor
        for view in self._area.views.values():
            self.show_in(view)
        if anchor.text and anchor.text is moving.text:
            self._span = None
            _select(anchor.text, anchor.position, moving.position)

    def show_in(self, view: MessageView) -> None:
        """Select a view's share. Call this when the view is new, or its texts have changed."""
        self.forget_lost_places()
        if self._span:
            for text in shown_texts(view):
                start, end = self._share(view, text) or (0, 0)
                _select(text, start, end_of(text) if end is None else end)

    def excerpts(self) -> list[Excerpt]:
        """What is selected. If that is from several messages, each has its writer's name first."""
        if not (ends := self.ends):
            return []
        first, last = sorted(self._order(place)[0] for place in ends)
        said = [
            (message, parts)
            for message in self._area.messages[first : last + 1]
            if (parts := [part for part in self._parts(message, first < last) if part.text])
        ]
        if len(said) == 1:
            return list(self._parts(said[0][0], across=False))
        return [each for message, parts in said for each in (speaker(message), *parts)]

    def _parts(self, message: Message, across: bool) -> Iterator[Excerpt]:
        """A text that is selected whole, `across` messages, is copied as it was written."""
        view = self._area.views.get(message.id)
        texts = shown_texts(view) if view else []
        if not (view and texts):
            if self._covers(message):
                yield whole(message)
            return
        for text in texts:
            cursor = text.textCursor()
            if not cursor.hasSelection():
                continue
            start, end = cursor.selectionStart(), cursor.selectionEnd()
            # A long text may show only in part, so passing through it takes all of it.
            through = bool(self._span) and self._share(view, text) == (0, None)
            is_whole = through or (text.is_drawn and (start, end) == (0, end_of(text)))
            if message.role == "user" and (through or (across and is_whole)):
                yield whole(message)
            elif is_whole and (across or not text.is_drawn):
                yield Excerpt(text.full_text, is_typed=text.is_typed)
            elif text.is_typed:
                yield Excerpt(text.selected_text(), is_typed=True)
            else:
                yield Excerpt(text.selected_text(), html_under(text.writer, cursor))

    def _covers(self, message: Message) -> bool:
        if not self._span:
            return False
        first, last = sorted(map(self._order, self._span))
        return first < (self._area.index_of(message.id) or 0, 0, 0, 0) < last

    def _share(self, view: MessageView, text: MessageText) -> tuple[int, int | None] | None:
        """The start and end of what is selected in a text. The end is None if it lies beyond."""
        assert self._span
        first, last = sorted(self._span, key=self._order)
        here = self._order(Place(view.display.message.id, text, 0))[:2]
        if not self._order(first)[:2] <= here <= self._order(last)[:2]:
            return None
        start = first.position if first.text is text else 0
        return start, last.position if last.text is text else None

    def _order(self, place: Place) -> tuple[int, float, int, int]:
        index = self._area.index_of(place.message) or 0
        if place.text is None:
            return index, math.inf * place.block, 0, 0
        texts = self._area.views[place.message].texts
        return index, texts.index(place.text), place.block, place.offset

    def forget_lost_places(self) -> None:
        """An end is lost when its message leaves the branch, or its step is folded away."""
        if self._span and not all(map(self.exists, self._span)):
            self.clear()
        if self._caret and not self.exists(self._caret):
            self._caret = None

    def exists(self, place: Place) -> bool:
        if place.text is None:
            return self._area.index_of(place.message) is not None
        view = self._area.views.get(place.message)
        return view is not None and place.text in view.texts


def _select(text: MessageText, anchor: int, position: int) -> None:
    cursor = text.textCursor()
    if (cursor.anchor(), cursor.position()) != (anchor, position):
        cursor.setPosition(anchor)
        cursor.setPosition(position, QTextCursor.MoveMode.KeepAnchor)
        text.setTextCursor(cursor)
