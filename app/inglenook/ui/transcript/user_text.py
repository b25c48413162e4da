"""The user's text in its bubble. A long text is folded, and unfolds one page at a time."""

import math

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.chats.markdown.typed import open_fence
from inglenook.chats.records import Step
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.buttons import Stepper
from inglenook.ui.transcript.find import match_spans
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.steps import StepView
from inglenook.ui.widgets.controls import Button

FOLD_CHARACTERS, FOLD_LINES = 1600, 20
PREVIEW_CHARACTERS, PREVIEW_LINES = 600, 8
PAGE_CHARACTERS, PAGE_LINES = 20_000, 400
"""The most that is laid out at once, since Qt is slow over a megabyte of text."""


def _page_end(text: str, start: int, characters: int, lines: int) -> int:
    part = text[start : start + characters]
    whole_lines = part.splitlines(keepends=True)
    if start + len(part) < len(text) and len(whole_lines) > 1:
        whole_lines.pop()
    return start + sum(map(len, whole_lines[:lines]))


class UserTextView(StepView):
    """The user's message, exactly as typed."""

    GAP_ABOVE = 4

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._frame = QFrame(self)
        self._frame.setObjectName("bubble")
        self._body = MessageText(theme, self._frame, plain=True)
        self._body.setAccessibleName(self.tr("Your message"))
        self._text = ""
        self._page: int | None = None
        """The index of the page that is showing, or None while the text is folded."""
        self._starts = [0]
        self._toggle: Button | None = None
        self._stepper: Stepper | None = None
        self._fitted: tuple[object, int] = (None, 0)

    def show_step(self, step: Step, *, streaming: bool) -> None:
        if step.text != self._text:
            self._text, self._page, self._starts = step.text, None, [0]
            self._draw()

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        if current is not None and self._toggle and (found := match_spans(self._text, wanted)):
            at = found[min(current, len(found) - 1)][0]
            self._page = sum(start <= at for start in self._page_starts()) - 1
            current = sum(self._starts[self._page] <= position < at for position, _ in found)
            self._draw()
        place = self._body.mark(wanted, current)
        return place.translated(self._body.mapTo(self, QPoint())) if place else None

    def fit(self, width: int) -> int:
        em = self._body.writer.formats.em
        across, down = round(em * 0.95), round(em * 0.6)
        max_width = max(round(width * 0.82), min(width, 16 * em)) - 2 * across
        state = (
            max_width,
            self._body.writer,
            self._body.document().revision(),
            self._page,
            self._text,
        )
        if state != self._fitted[0]:
            self._body.fit(max_width)
            needed = (
                max_width if self._toggle else math.ceil(self._body.document().idealWidth()) + 1
            )
            self._fitted = (state, min(max_width, needed))
        inner = self._fitted[1]
        height = self._body.fit(inner)
        self._body.setGeometry(across, down, inner, height)
        height += down - self._body.writer.formats.leading
        if self._toggle:
            size = self._toggle.sizeHint()
            self._toggle.setGeometry(across - 4, height + 8, size.width(), size.height())
            if self._stepper:
                steps = self._stepper.sizeHint()
                self._stepper.resize(steps)
                self._stepper.move(across + inner - steps.width(), height + 6)
            height += 8 + size.height()
        outer = inner + 2 * across
        self._frame.setGeometry(width - outer, 0, outer, height + down)
        return height + down

    def _page_starts(self) -> list[int]:
        while (end := _page_end(self._text, self._starts[-1], PAGE_CHARACTERS, PAGE_LINES)) < len(
            self._text
        ):
            self._starts.append(end)
        return self._starts

    def _draw(self) -> None:
        text = self._text
        if len(text) <= FOLD_CHARACTERS and text.count("\n") < FOLD_LINES:
            self._body.show_text(text)
            return
        if self._toggle is None:
            self._toggle = Button("", "link", self._frame)
            self._toggle.setObjectName("smallLink")
            self._toggle.clicked.connect(self._toggle_folded)
            self._toggle.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self._toggle.show()
            back, forward = self.tr("Previous part"), self.tr("Next part")
            self._stepper = Stepper(self._theme, back, forward, self._frame)
            self._stepper.stepped.connect(self._step)
        assert self._stepper
        if self._page is None:
            end = _page_end(text, 0, PREVIEW_CHARACTERS, PREVIEW_LINES)
            self._body.show_text(text[:end].rstrip() + " …")
            self._toggle.setText(self.tr("Show all {:,} characters").format(len(text)))
            self._stepper.hide()
            return
        starts = [*self._page_starts(), len(text)]
        start, end = starts[self._page : self._page + 2]
        self._body.show_text(text[start:end], fence=open_fence(text[:start]))
        self._toggle.setText(self.tr("Show less"))
        self._stepper.show_place(self._page + 1, len(starts) - 1)
        self._stepper.setVisible(len(starts) > 2)

    def _toggle_folded(self) -> None:
        self._page = 0 if self._page is None else None
        self._draw()
        self.toggled.emit()

    def _step(self, step: int) -> None:
        self._page = (self._page or 0) + step
        self._draw()
        self.toggled.emit()
