"""The views of a reply's steps. Each kind of step has one in `message.STEP_VIEWS`."""

from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.chats.records import ReasoningStep, Step
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.message_text import MessageText
from inglenook.ui.transcript.parts import MessagePart
from inglenook.ui.widgets.controls import Button, ElidedLabel


class StepView(MessagePart):
    def show_step(self, step: Step, *, streaming: bool) -> None:
        """Called on every redraw of the message, so it must be cheap when nothing has changed."""
        raise NotImplementedError

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        """Highlight `wanted`, and return where its occurrence number `current` is in this view."""
        return None


class AnswerView(StepView):
    """A stretch of a reply's answer, drawn as Markdown."""

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._body = MessageText(theme, self)
        self._body.setAccessibleName(self.tr("Text of the reply"))
        self._body.grown.connect(self.grown)
        self._body.toggled.connect(self.toggled)

    def show_step(self, step: Step, *, streaming: bool) -> None:
        self._body.show_text(step.text, writing=streaming)

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        return self._body.mark(wanted, current)

    def fit(self, width: int) -> int:
        height = self._body.fit(width)
        self._body.resize(width, height)
        return height


class FoldedView(StepView):
    """A step whose body exists only while its button is checked."""

    OUTDENT = 4

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._unfolded_for_match = False
        self._button = Button("", "quiet", self)
        self._button.setObjectName("reasoning")
        self._button.setCheckable(True)
        self._button.setIcon(theme.icon("caret-right-bold"))
        self._button.clicked.connect(self._toggle_folded)
        self._fit_text_size()
        theme.changed.connect(self._fit_text_size)

    def _fit_text_size(self) -> None:
        self._button.setIconSize(QSize(side := self._theme.icon_size, side * 3 // 4))

    def _show_body(self, unfolded: bool) -> None:
        """Create the body, or delete it."""
        raise NotImplementedError

    def _follow_match(self, has_match: bool) -> None:
        """A folded step unfolds only for as long as it holds the current match."""
        if self._unfolded_for_match or (has_match and not self._button.isChecked()):
            self._unfolded_for_match = has_match
            self._button.setChecked(has_match)
            self._open_or_close()
            self.fit(self.width())

    def _open_or_close(self) -> None:
        unfolded = self._button.isChecked()
        self._button.setIcon(self._theme.icon(f"caret-{'down' if unfolded else 'right'}-bold"))
        self._show_body(unfolded)

    def _toggle_folded(self) -> None:
        self._unfolded_for_match = False
        self._open_or_close()
        self.toggled.emit()


class ReasoningView(FoldedView):
    """Reasoning, folded under a button. Its Markdown is not parsed until it is unfolded."""

    INDENT = 20

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._text, self._thinking = "", False
        self._preview = ElidedLabel("", "small", self)
        self._preview.setObjectName("glimpse")
        self._body: MessageText | None = None

    def show_step(self, step: Step, *, streaming: bool) -> None:
        assert isinstance(step, ReasoningStep)
        self._text, self._thinking = step.text, streaming
        if streaming:
            words = self.tr("Thinking…")
        elif step.seconds is None:
            words = self.tr("Thoughts")
        elif (whole := max(1, round(step.seconds))) < 60:
            words = self.tr("Thought for {} s").format(whole)
        else:
            words = self.tr("Thought for {} min {} s").format(*divmod(whole, 60))
        self._button.setText(words)
        self._draw()

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        self._follow_match(current is not None)
        place = self._body.mark(wanted, current) if self._body else None
        return place.translated(self._body.pos()) if place and self._body else None

    def fit(self, width: int) -> int:
        size = self._button.sizeHint()
        self._button.resize(size)
        self._preview.setGeometry(size.width() + 4, 0, width - size.width() - 4, size.height())
        if self._body is None:
            return size.height()
        height = self._body.fit(width - self.INDENT)
        self._body.setGeometry(self.INDENT, size.height() + 4, width - self.INDENT, height)
        return size.height() + height + 8

    def _draw(self) -> None:
        if self._body:
            self._body.show_text(self._text, writing=self._thinking)
        sentence = self._text[-400:].strip().rpartition("\n")[2].rpartition(". ")[2]
        self._preview.setText(sentence if self._thinking and not self._body else "")

    def _show_body(self, unfolded: bool) -> None:
        if unfolded and self._body is None:
            self._body = MessageText(self._theme, self, quiet=True)
            self._body.setAccessibleName(self.tr("Reasoning"))
            self._body.grown.connect(self.grown)
            self._body.toggled.connect(self.toggled)
            self._body.show()
        elif self._body and not unfolded:
            self._body.hide()
            self._body.deleteLater()
            self._body = None
        self._draw()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._body:
            with QPainter(self) as painter:
                line = self._theme.colour("line")
                painter.fillRect(7, self._body.y(), 2, self._body.height(), line)
