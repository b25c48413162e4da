"""Notices beside a message: progress, an early end, and a failure."""

import math

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from inglenook.chats.calls.limits import MOST_ROUNDS
from inglenook.chats.records import Problem
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.parts import MessageDisplay, OptionalPart
from inglenook.ui.widgets.controls import Button, ElidedLabel, Label, ThinProgress


class ActivityDot(QWidget):
    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme
        self.setFixedSize(10, 10)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(self._theme.colour("accent"))
            painter.drawEllipse(QPointF(5, 5), 4, 4)


class ProgressNotice(OptionalPart):
    """Says what a reply is doing while no text is arriving, such as loading the model."""

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        if display.activity.phase in ("calling", "asking"):  # The call's own step says so.
            return False
        return display.message.state == "writing" and not display.streaming

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._label = ElidedLabel("", "dim", self)
        self._bar = ThinProgress(self)
        self._bar.setFixedWidth(88)
        self._share = Label("", "small", self)
        self._skip = Button(self.tr("Skip"), "link", self)
        self._skip.setAccessibleName(self.tr("Reply without a summary"))
        self._skip.clicked.connect(self._request_skip)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 2, 0, 2)
        row.setSpacing(8)
        for widget in (ActivityDot(theme, self), self._label, self._bar, self._share, self._skip):
            row.addWidget(widget)
        row.addStretch()

    def show_message(self, display: MessageDisplay) -> None:
        activity, model = display.activity, display.message.model
        words = {
            "tools": self.tr("Starting the tools"),
            "loading": self.tr("Loading {}").format(model or self.tr("the model")),
            "queued": self.tr("Waiting for the model"),
            "searching": self.tr("Searching the files"),
            "parts": self.tr("Reading every part of the files"),
            "summarising": self.tr("Summarising earlier messages"),
            "reading": self.tr("Reading the chat"),
            "thinking": self.tr("Thinking"),
            "writing": self.tr("Writing"),
        }[activity.phase]
        known = activity.progress is not None
        self._label.setText(words if known else words + "…")
        self._bar.setAccessibleName(words)
        self._bar.setVisible(known)
        self._bar.set_fraction(activity.progress or 0)
        self._share.setText(f"{activity.progress:.0%}" if known else "")
        self._skip.setVisible(activity.phase == "summarising")

    def _request_skip(self) -> None:
        self.chosen.emit("skip_summary")


class CutShortNotice(OptionalPart):
    """Says why a reply ended early, and offers to continue it."""

    GAP_ABOVE = 4

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return display.message.state in ("stopped", "length", "interrupted")

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._label = ElidedLabel("", "dim", self)
        self._continue = Button(self.tr("Continue"), "link", self)
        self._continue.clicked.connect(self._request_continue)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(4)
        row.addWidget(self._label)
        row.addWidget(self._continue)
        row.addStretch()

    def show_message(self, display: MessageDisplay) -> None:
        message = display.message
        words = {
            "stopped": self.tr("Stopped."),
            "length": self.tr("Reached the length limit."),
            "interrupted": self.tr("Cut short when the app closed."),
        }
        if (report := message.report) and report.context:
            written, most = report.completion_tokens, report.sampling.max_tokens
            if report.prompt_tokens + written >= report.context and written < (most or math.inf):
                words["length"] = self.tr("The context is full.")
            if report.out_of_rounds:
                words["length"] = self.tr("Paused after {} rounds of calls.").format(MOST_ROUNDS)
        self._label.setText(words[message.state])
        self._continue.setVisible(display.last and not display.busy)

    def _request_continue(self) -> None:
        self.chosen.emit("continue")


class FailureNotice(OptionalPart):
    """Says why a reply failed, with a button for the remedy."""

    GAP_ABOVE = 8

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return display.message.state == "failed"

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self.setObjectName("failure")
        self._remedy = "retry"
        self._label = Label("", "", self, wrap=True)
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._label.setMinimumWidth(1)
        self._button = Button("", "", self)
        self._button.clicked.connect(self._request_remedy)
        column = QVBoxLayout(self)
        column.setContentsMargins(16, 12, 16, 14)
        column.setSpacing(4)
        column.addWidget(Label(self.tr("The reply failed"), "error", self))
        column.addWidget(self._label)
        column.addSpacing(6)
        column.addWidget(self._button, 0, Qt.AlignmentFlag.AlignLeft)

    def show_message(self, display: MessageDisplay) -> None:
        problem = display.message.problem or Problem(self.tr("No cause was recorded."))
        self._remedy = problem.remedy
        self._label.setText(problem.message)
        words = {
            "retry": self.tr("Try again"),
            "raise_context": self.tr("Raise context"),
            "choose_model": self.tr("Choose a model"),
            "use_cpu": self.tr("Use the CPU"),
        }
        self._button.setText(words[problem.remedy])
        self._button.setEnabled(not display.busy)

    def _request_remedy(self) -> None:
        self.chosen.emit(self._remedy)


class LinkedNotice(OptionalPart):
    """Wrapped text with a link beside it, which emits `chosen` with the name `action`."""

    def _lay_out(self, label: Label, link: str, action: str) -> None:
        self._label, self._action = label, action
        label.setMinimumWidth(1)
        self._button = Button(link, "link", self)
        self._button.setObjectName("smallLink")
        self._button.clicked.connect(self._request_action)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(label, 1)
        row.addWidget(self._button, 0, Qt.AlignmentFlag.AlignTop)

    def _request_action(self) -> None:
        self.chosen.emit(self._action)


class UnseenImagesNotice(LinkedNotice):
    """Says that the model answered without the chat's images, and offers another."""

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return bool(display.message.report and display.message.report.images_unseen)

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._lay_out(
            Label("", "", self, wrap=True), self.tr("Retry with another model"), "retry_with"
        )
        self._label.setObjectName("missingTools")

    def show_message(self, display: MessageDisplay) -> None:
        count = display.message.report.images_unseen if display.message.report else 0
        several = self.tr("This model cannot see, so it was not shown the {:,} images.")
        one = self.tr("This model cannot see, so it was not shown the image.")
        self._label.setText(one if count == 1 else several.format(count))
        self._button.setEnabled(not display.busy)


class MissingToolsNotice(LinkedNotice):
    """Says which tools are on but could not be offered to the model, and why."""

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return bool(display.message.report and display.message.report.tool_problems)

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._lay_out(Label("", "", self, wrap=True), self.tr("Open Tools"), "tools")
        self._label.setObjectName("missingTools")

    def show_message(self, display: MessageDisplay) -> None:
        if report := display.message.report:
            words = self.tr("The model was not given some of this chat’s tools. {}")
            self._label.setText(words.format(" ".join(report.tool_problems)))
