"""The row under a message: its branches, its actions and its speed."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QWidget

from inglenook.chats.records import ReplyReport
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.actions import COPY, MESSAGE_ACTIONS, MessageAction
from inglenook.ui.transcript.buttons import CopyButton, Stepper
from inglenook.ui.transcript.parts import MessageDisplay, MessagePart
from inglenook.ui.widgets.controls import ElidedLabel, IconButton, set_tooltip


class MessageFooter(MessagePart):
    acted = Signal(object)
    """Emitted with the `MessageAction` whose button was pressed."""

    GAP_ABOVE = 4
    OUTDENT = 6

    def __init__(self, theme: Theme, role: str, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._mine = role == "user"
        self._stepper = Stepper(theme, self.tr("Previous version"), self.tr("Next version"), self)
        self._stepper.stepped.connect(self._step)
        self.copy = CopyButton(theme, COPY.title, self)
        self._buttons: dict[IconButton, MessageAction] = {
            self.copy if each is COPY else IconButton(theme, each.icon, each.title, self): each
            for each in MESSAGE_ACTIONS
            if each.place in ("button", "fixed button") and each.role in (None, role)
        }
        self.menu_button = IconButton(theme, "dots-three-bold", self.tr("More actions"), self)
        self._speed = ElidedLabel("", "small", self)
        self._speed.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self._wordings = [""]
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        if self._mine:
            row.addWidget(self._speed, 1)
        else:
            row.addWidget(self._stepper)
        for button in self._buttons:
            button.clicked.connect(self._press)
            row.addWidget(button)
        row.addWidget(self.menu_button)
        if self._mine:
            row.addWidget(self._stepper)
        else:
            row.addWidget(self._speed, 1)

    def show_message(self, display: MessageDisplay, *, active: bool) -> None:
        """A user's message shows most of its actions only while `active`: hovered or focused."""
        message, place, busy = display.message, display.place, display.busy
        self._stepper.setVisible(place.count > 1)
        self._stepper.show_place(place.number, place.count, enabled=not busy)
        offered = active or not self._mine
        for button, action in self._buttons.items():
            in_view = offered or action.place == "fixed button"
            button.setVisible(in_view and action.is_offered(display))
            button.setEnabled(action.is_usable(display))
        self.menu_button.setVisible(offered)
        # An imported reply has no speed to show. Name its model, which is not the pane's.
        writer = message.model if message.model and message.state != "writing" else ""
        self._wordings = self._describe(message.report) if message.report else [writer]
        set_tooltip(self._speed, message.model or "")

    def fit(self, width: int) -> int:
        height = self.menu_button.sizeHint().height()
        self.resize(width, height)
        if layout := self.layout():
            layout.activate()
        text_width = self._speed.fontMetrics().horizontalAdvance
        fitting = (text for text in self._wordings if text_width(text) + 8 <= self._speed.width())
        self._speed.setText(next(fitting, ""))
        return height

    def _describe(self, report: ReplyReport) -> list[str]:
        """Ways to word the reply's speed, longest first. `fit` shows the first that has room."""
        speed, wait = report.tokens_per_second, report.first_token_seconds
        if speed is None:
            return []
        short = self.tr("{} tok/s").format(f"{speed:.0f}" if speed >= 10 else f"{speed:.1f}")
        if wait is None:
            return [short]
        seconds = f"{wait:.2f}" if wait < 1 else f"{wait:.1f}"
        return [self.tr("{} · {} s to first token").format(short, seconds), short]

    def _step(self, step: int) -> None:
        self.chosen.emit("next" if step > 0 else "previous")

    def _press(self) -> None:
        button = self.sender()
        assert isinstance(button, IconButton)
        self.acted.emit(self._buttons[button])
