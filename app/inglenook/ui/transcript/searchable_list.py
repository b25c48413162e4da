"""Lets the list of messages find text, highlight it and scroll to it."""

from typing import NamedTuple

from PySide6.QtWidgets import QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.find import StepMatch, TextFinder, best_match
from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.selectable_list import SelectableMessageList


class _UnfinishedMarks(NamedTuple):
    """A search that reached a message while that was still being drawn."""

    view: MessageView
    wanted: str
    match: StepMatch | None
    shown: bool
    """Whether the match was drawn already, and has been scrolled to."""


class SearchableMessageList(SelectableMessageList):
    def __init__(self, theme: Theme, parent: QWidget | None) -> None:
        super().__init__(theme, parent)
        self._search = TextFinder()
        self._unmarked: _UnfinishedMarks | None = None

    def reveal(self, message_id: str, text: str = "") -> None:
        """Scroll to a result of history search, and highlight the query `text` in it."""
        if (index := self._indexes.get(message_id)) is None:
            return
        self.find("")
        wanted, match = best_match(self._messages[index], text)
        self._show_match(index, wanted, match)

    def find(self, text: str, backwards: bool = False) -> tuple[int, int]:  # type: ignore[override]
        """Go to the next match, and return its number and the count: (0, 0) if there is none.

        Letter case and accents do not matter. An empty text clears the highlights.
        """
        start = self._within(0).start if self._ids else 0
        result = self._search.advance(self._messages, text, start, backwards=backwards)
        match, self._unmarked = self._search.current, None
        for name, view in self._views.items():
            if not match or name != match.message:
                view.mark(text)
        self._unfitted = set(self._views)  # Reasoning folds again when the match leaves it.
        if match:
            self._show_match(self._indexes[match.message], text, match)
        else:
            self._arrange()
        return result

    def _show_match(self, index: int, wanted: str, match: StepMatch | None) -> None:
        view = self._view(index)
        place = view.mark(wanted, match)
        self._bring_into_view(index, place)
        if not view.is_drawn:
            self._unmarked = _UnfinishedMarks(view, wanted, match, shown=place is not None)

    def _finish_marks(self, view: MessageView) -> None:
        """Highlight the rest of a long message once it is drawn, and scroll to its match."""
        marks = self._unmarked
        if marks and marks.view is view and view.is_drawn:
            self._unmarked = None
            place = view.mark(marks.wanted, marks.match)
            if place and not marks.shown:
                self._bring_into_view(self._indexes[view.display.message.id], place)

    def _set_ids(self, ids: list[str], anchor: int | None) -> None:
        super()._set_ids(ids, anchor)
        if self._search.current and self._search.current.message not in self._indexes:
            self._search.current = None
