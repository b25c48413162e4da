"""Text that can be folded away: the user's message, and a model's reasoning."""

import math

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.body import Body
from inglenook.ui.transcript.buttons import Stepper
from inglenook.ui.transcript.matching import fold, positions
from inglenook.ui.widgets.controls import Button, ElidedLabel

FOLD_CHARACTERS, FOLD_LINES = 1600, 20
PREVIEW_CHARACTERS, PREVIEW_LINES = 600, 8
PART_CHARACTERS, PART_LINES = 20_000, 400
"""An unfolded message is shown a part at a time."""


def _part_end(text: str, start: int, characters: int, lines: int) -> int:
    part = text[start : start + characters]
    whole_lines = part.splitlines(keepends=True)
    if start + len(part) < len(text) and len(whole_lines) > 1:
        whole_lines.pop()
    return start + sum(map(len, whole_lines[:lines]))


class Bubble(QWidget):
    """The user's message, exactly as typed."""

    toggled = Signal()

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self._frame = QFrame(self)
        self._frame.setObjectName("bubble")
        self.body = Body(theme, self._frame, plain=True)
        self._text = ""
        self._part: int | None = None
        """None while folded."""
        self._starts = [0]
        self._toggle: Button | None = None
        self._stepper: Stepper | None = None
        self._fitted: tuple[object, int] = (None, 0)

    def show_text(self, text: str) -> None:
        if text != self._text:
            self._text, self._part, self._starts = text, None, [0]
            self._draw()

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        if current is not None and self._toggle and (found := positions(self._text, wanted)):
            at = found[min(current, len(found) - 1)]
            self._part = sum(start <= at for start in self._part_starts()) - 1
            current = sum(self._starts[self._part] <= position < at for position in found)
            self._draw()
        return self.body.mark(wanted, current)

    def fit(self, width: int) -> int:
        em = self.body.page.formats.em
        across, down = round(em * 0.95), round(em * 0.6)
        room = max(round(width * 0.82), min(width, 16 * em)) - 2 * across
        state = (room, self.body.page, self.body.document().revision(), self._part, self._text)
        if state != self._fitted[0]:
            self.body.fit(room)
            needed = room if self._toggle else math.ceil(self.body.document().idealWidth()) + 1
            self._fitted = (state, min(room, needed))
        inner = self._fitted[1]
        height = self.body.fit(inner)
        self.body.setGeometry(across, down, inner, height)
        height += down - self.body.page.formats.leading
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

    def _part_starts(self) -> list[int]:
        while (end := _part_end(self._text, self._starts[-1], PART_CHARACTERS, PART_LINES)) < len(
            self._text
        ):
            self._starts.append(end)
        return self._starts

    def _draw(self) -> None:
        text = self._text
        if len(text) <= FOLD_CHARACTERS and text.count("\n") < FOLD_LINES:
            self.body.show_text(text)
            return
        if self._toggle is None:
            self._toggle = Button("", "link", self._frame)
            self._toggle.setObjectName("smallLink")
            self._toggle.clicked.connect(self._turn)
            self._toggle.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self._toggle.show()
            back, forward = self.tr("Previous part"), self.tr("Next part")
            self._stepper = Stepper(self._theme, back, forward, self._frame)
            self._stepper.stepped.connect(self._step)
        assert self._stepper
        if self._part is None:
            end = _part_end(text, 0, PREVIEW_CHARACTERS, PREVIEW_LINES)
            self.body.show_text(text[:end].rstrip() + " …")
            self._toggle.setText(self.tr("Show all {:,} characters").format(len(text)))
            self._stepper.hide()
            return
        starts = [*self._part_starts(), len(text)]
        self.body.show_text(text[starts[self._part] : starts[self._part + 1]])
        self._toggle.setText(self.tr("Show less"))
        self._stepper.show_place(self._part + 1, len(starts) - 1)
        self._stepper.setVisible(len(starts) > 2)

    def _turn(self) -> None:
        self._part = 0 if self._part is None else None
        self._draw()
        self.toggled.emit()

    def _step(self, step: int) -> None:
        self._part = (self._part or 0) + step
        self._draw()
        self.toggled.emit()


class Reasoning(QWidget):
    """Folded until it is asked for, and not even parsed before then."""

    toggled = Signal()
    grown = Signal()
    INDENT = 20

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self._text, self._thinking = "", False
        self._button = Button("", "quiet", self)
        self._button.setObjectName("reasoning")
        self._button.setCheckable(True)
        self._button.setIconSize(QSize(16, 12))
        self._button.setIcon(theme.icon("caret-right-bold"))
        self._button.clicked.connect(self._turn)
        self._glimpse = ElidedLabel("", "small", self)
        self._glimpse.setObjectName("glimpse")
        self.body: Body | None = None

    def show_text(self, text: str, seconds: float | None, *, thinking: bool) -> None:
        self._text, self._thinking = text, thinking
        if thinking:
            words = self.tr("Thinking…")
        elif seconds is None:
            words = self.tr("Thoughts")
        elif (whole := max(1, round(seconds))) < 60:
            words = self.tr("Thought for {} s").format(whole)
        else:
            words = self.tr("Thought for {} min {} s").format(*divmod(whole, 60))
        self._button.setText(words)
        self._draw()

    def mark(self, wanted: str) -> QRect | None:
        if fold(wanted) not in fold(self._text):
            return None
        self._button.setChecked(True)
        self._open_or_close()
        return self.body.mark(wanted, 0) if self.body else None

    def fit(self, width: int) -> int:
        size = self._button.sizeHint()
        self._button.resize(size)
        self._glimpse.setGeometry(size.width() + 4, 0, width - size.width() - 4, size.height())
        if self.body is None:
            return size.height()
        height = self.body.fit(width - self.INDENT)
        self.body.setGeometry(self.INDENT, size.height() + 4, width - self.INDENT, height)
        return size.height() + height + 8

    def _draw(self) -> None:
        if self.body:
            self.body.show_text(self._text, writing=self._thinking)
        sentence = self._text[-400:].strip().rpartition("\n")[2].rpartition(". ")[2]
        self._glimpse.setText(sentence if self._thinking and not self.body else "")

    def _open_or_close(self) -> None:
        unfolded = self._button.isChecked()
        self._button.setIcon(
            self._theme.icon("caret-down-bold" if unfolded else "caret-right-bold")
        )
        if unfolded and self.body is None:
            self.body = Body(self._theme, self, quiet=True)
            self.body.setAccessibleName(self.tr("Reasoning"))
            self.body.grown.connect(self.grown)
            self.body.show()
        elif self.body and not unfolded:
            self.body.hide()
            self.body.deleteLater()
            self.body = None
        self._draw()

    def _turn(self) -> None:
        self._open_or_close()
        self.toggled.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.body:
            with QPainter(self) as painter:
                line = self._theme.colour("line")
                painter.fillRect(7, self.body.y(), 2, self.body.height(), line)
