"""The card that asks the user whether a server's tool may run, with its arguments in full view."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontMetrics, QMouseEvent
from PySide6.QtWidgets import QWidget

from inglenook.chats.calls import wording
from inglenook.chats.calls.step import CallStep, Decision
from inglenook.ui.calls.verbatim import Verbatim
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.parts import MessageDisplay, OptionalPart
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import Button, Label, set_kind
from inglenook.ui.window.actions import Command

PADDING, GAP = 16, 8
MOST_ROWS = 24
"""More arguments than this are shown as one text, since each row takes two widgets."""
SPOKEN_CHARACTERS = 1000


class DecisionButton(Button):
    def __init__(self, text: str, decision: Decision, parent: QWidget) -> None:
        super().__init__(text, "primary" if decision == "once" else "", parent)
        self.decision = decision
        self.setAutoDefault(True)  # Enter presses it, but only while it has the focus.

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        """Ignore a second click, which could land on the next call's card before it is read."""


class ApprovalCard(OptionalPart):
    """It never takes the focus by itself, so that typing elsewhere cannot answer it."""

    GAP_ABOVE = 10

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return any(call.state == "asking" for call in display.message.calls)

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self.setObjectName("approval")
        self._call: CallStep | None = None
        self._question = Label("", "heading", self, wrap=True)
        self._place = Label("", "small", self, wrap=True)
        self._place.setObjectName("callPlace")
        self._rows: list[tuple[Verbatim, Verbatim]] = []
        self.buttons = [
            DecisionButton(self.tr("Allow once"), "once", self),
            DecisionButton(self.tr("Always allow this tool"), "always", self),
            DecisionButton(self.tr("Deny"), "deny", self),
        ]
        for button in self.buttons:
            button.clicked.connect(self._decide)

    def show_message(self, display: MessageDisplay) -> None:
        call = next(call for call in display.message.calls if call.state == "asking")
        if call == self._call:
            return
        self._call = call
        self._question.setText(wording.question(call))
        self._place.setText(wording.destination(call))
        set_kind(self._place, "warning" if call.host else "small")
        self._show_arguments(call)
        arguments = "; ".join(f"{name}: {value}" for name, value in call.argument_rows)
        spoken = f"{self._question.text()} {self._place.text()}. {arguments[:SPOKEN_CHARACTERS]}"
        self.setAccessibleName(self._question.text())
        for button in self.buttons:
            button.setAccessibleDescription(arguments[:SPOKEN_CHARACTERS])
            button.setDown(False)  # A press that began on the last call's card must not count.
        words = self.tr("{}. Press {} to answer.").format(spoken, Command.ANSWER_CALL.shortcut)
        announce(self, words)

    def fit(self, width: int) -> int:
        inner = width - 2 * PADDING
        y = self._fit_heading(inner) + GAP
        names = (name.toPlainText() for name, _ in self._rows)
        advance = QFontMetrics(self._theme.mono).horizontalAdvance
        column = min(max(map(advance, names), default=0) + 2 * GAP, inner // 3)
        for name, value in self._rows:
            name_end = name.place(PADDING, y, column - GAP)
            y = max(name_end, value.place(PADDING + column, y, inner - column)) + 6
        always = self.buttons[1]
        always.setText(self.tr("Always allow this tool"))
        if always.sizeHint().width() > inner:
            always.setText(self.tr("Always allow"))
        x, y = PADDING, y + GAP
        for button in self.buttons:
            size = button.sizeHint()
            if x > PADDING and x + size.width() > width - PADDING:
                x, y = PADDING, y + size.height() + GAP
            button.setGeometry(x, y, size.width(), size.height())
            x += size.width() + GAP
        return y + size.height() + PADDING

    def _fit_heading(self, inner: int) -> int:
        """Put the place beside the question if both fit on a line, or else under it."""
        question, place, top = self._question, self._place, PADDING - 2
        wide = [each.fontMetrics().horizontalAdvance(each.text()) + 4 for each in (question, place)]
        height = question.heightForWidth(inner)
        question.setGeometry(PADDING, top, inner, height)
        if sum(wide) + PADDING <= inner:
            place.setGeometry(PADDING + inner - wide[1], top, wide[1], height)
        else:
            place.setGeometry(PADDING, top + height + 2, inner, place.heightForWidth(inner))
        return place.geometry().bottom() + 1

    def _show_arguments(self, call: CallStep) -> None:
        for text in (text for row in self._rows for text in row):
            text.hide()
            text.deleteLater()
        rows = call.argument_rows
        self._rows = []
        for name, value in [("", call.argument_text)] if rows[MOST_ROWS:] else rows:
            row = (
                Verbatim(self._theme, self, self.tr("Argument"), quiet=True),
                Verbatim(self._theme, self, name or self.tr("Arguments")),
            )
            for text, content in zip(row, (name, value), strict=True):
                text.grown.connect(self.grown)
                text.show_code(content)
                text.show()
            self._rows.append(row)

    def _decide(self) -> None:
        button = self.sender()
        if isinstance(button, DecisionButton) and self._call:
            # The focus leaves the button, so that a key that repeats cannot answer the next call.
            if button.hasFocus() and (message := self.parentWidget()):
                message.setFocus(Qt.FocusReason.OtherFocusReason)
            self.decided.emit(self._call.id, button.decision)
