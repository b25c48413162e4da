"""A call among a reply's steps: one quiet line that unfolds to its arguments and result."""

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.chats.calls import wording
from inglenook.chats.calls.step import CallStep
from inglenook.chats.records import Step
from inglenook.ui.calls.verbatim import Verbatim
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.find import match_spans
from inglenook.ui.transcript.steps import FoldedView
from inglenook.ui.widgets.controls import ElidedLabel, Label, set_kind, set_tooltip

ACROSS, DOWN = 14, 10


class CallBody(QWidget):
    """The arguments above the result, in one frame, with a note under it."""

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self.arguments = Verbatim(theme, self, self.tr("Arguments"))
        self.result = Verbatim(theme, self, self.tr("Result"), quiet=True)
        self._note = Label("", "small", self, wrap=True)
        self._divider = self._bottom = 0

    def show_call(self, call: CallStep) -> None:
        code = call.name == "python" and call.state != "writing"
        self.arguments.show_code(call.argument_text or "{}", "python" if code else "")
        self.result.show_code(call.result)
        self.result.setVisible(bool(call.result))
        self._note.setText(wording.footnote(call))

    def fit(self, width: int) -> int:
        inner = width - 2 * ACROSS
        self._divider = self._bottom = self.arguments.place(ACROSS, DOWN, inner) + DOWN
        if not self.result.isHidden():
            self._bottom = self.result.place(ACROSS, self._divider + DOWN, inner) + DOWN
        note = self._note.heightForWidth(width) + 4 if self._note.text() else 0
        self._note.setGeometry(0, self._bottom + 2, width, note)
        self.update()
        return self._bottom + 2 + note

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(line := self._theme.colour("line"))
            painter.setBrush(self._theme.colour("raised"))
            frame = QRect(0, 0, self.width(), self._bottom).toRectF()
            painter.drawRoundedRect(frame.adjusted(0.5, 0.5, -0.5, -0.5), 9, 9)
            if self._divider < self._bottom:
                painter.fillRect(0, self._divider, self.width(), 1, line)


class CallView(FoldedView):
    """While its call waits for the user it takes no room, since the approval card shows that."""

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._call: CallStep | None = None
        self._title = ""
        self._detail = ElidedLabel("", "dim", self)
        self._detail.setObjectName("callDetail")
        self._body: CallBody | None = None

    def show_step(self, step: Step, *, streaming: bool) -> None:
        assert isinstance(step, CallStep)
        if step == self._call:
            return
        self._call, self._title = step, wording.title(step)
        self._button.setAccessibleName(wording.headline(step))
        for part in (self._button, self._detail):
            part.setVisible(step.state != "asking")
        detail = wording.detail(step)
        set_tooltip(self._detail, detail)
        self._detail.setText(step.arguments[-60:] if step.state == "writing" else detail)
        set_kind(self._detail, "warning" if step.state in ("failed", "interrupted") else "dim")
        if self._body:
            self._body.show_call(step)

    def mark(self, wanted: str, current: int | None) -> QRect | None:
        self._follow_match(current is not None)
        if not (self._body and self._call):
            return None
        found, skipped = None, len(match_spans(self._call.argument_text, wanted))
        in_result = current is not None and current >= skipped
        for text, own in (
            (self._body.arguments, None if in_result else current),
            (self._body.result, (current or 0) - skipped if in_result else None),
        ):
            if place := text.mark(wanted, own):
                found = place.translated(text.mapTo(self, QPoint()))
        return found

    def fit(self, width: int) -> int:
        if self._button.isHidden():
            return 0
        # The title gives way to the detail, which may tell of a failure.
        room = width * (3 if self._detail.text() else 5) // 5 - 32
        metrics = self._button.fontMetrics()
        title = metrics.elidedText(self._title, Qt.TextElideMode.ElideMiddle, room)
        self._button.setText(title.replace("&", "&&"))
        size = self._button.sizeHint()
        self._button.resize(size)
        self._detail.setGeometry(size.width() + 2, 0, width - size.width() - 2, size.height())
        if self._body is None:
            return size.height()
        height = self._body.fit(width - self.OUTDENT)
        self._body.setGeometry(self.OUTDENT, size.height() + 4, width - self.OUTDENT, height)
        return size.height() + height + 6

    def _show_body(self, unfolded: bool) -> None:
        if unfolded and self._body is None and self._call:
            self._body = CallBody(self._theme, self)
            for text in (self._body.arguments, self._body.result):
                text.grown.connect(self.grown)
            self._body.show_call(self._call)
            self._body.show()
        elif self._body and not unfolded:
            for text in (self._body.arguments, self._body.result):
                text.hide()
            self._body.hide()
            self._body.deleteLater()
            self._body = None
