"""Notices in a long chat: the line at its cut, and why a summary is missing."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from inglenook.chats.records import ReplyReport
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.notices import LinkedNotice
from inglenook.ui.transcript.parts import MessageDisplay, OptionalPart
from inglenook.ui.widgets.controls import Button, Label


class CutNotice(OptionalPart):
    """The line is solid below a summary, and dashed where messages were left out."""

    GAP_ABOVE = 0
    GAP_BELOW = 16

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return display.cut is not None

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._dashed = False
        self._label = Label("", "small", self)
        self._label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._label.setWordWrap(True)
        self._summary = Button("", "link", self)
        self._summary.clicked.connect(self._request_summary)
        self._context = Button(self.tr("Raise context"), "link", self)
        self._context.clicked.connect(self._request_context)
        for button in (self._summary, self._context):
            button.setObjectName("smallLink")

    def show_message(self, display: MessageDisplay) -> None:
        report = display.cut or ReplyReport()
        self._dashed = report.messages_left_out > 0
        self._label.setText(self._words(report))
        offer = self.tr("Try again") if report.summary_problem else self.tr("Summarise")
        self._summary.setText(self.tr("See or edit") if report.messages_summarised else offer + "…")
        self._summary.setAccessibleDescription(self._label.text())
        self._context.setVisible(self._dashed)

    def _words(self, report: ReplyReport) -> str:
        summarised, left_out = report.messages_summarised, report.messages_left_out
        if summarised and left_out:
            words = self.tr("Earlier messages: {0:,} summarised, and {1:,} not sent")
        elif summarised == 1:
            words = self.tr("1 earlier message was summarised")
        elif summarised:
            words = self.tr("{0:,} earlier messages were summarised")
        elif left_out == 1:
            words = self.tr("1 earlier message no longer fits and was not sent")
        else:
            words = self.tr("{1:,} earlier messages no longer fit and were not sent")
        words = words.format(summarised, left_out)
        if report.summary_problem:
            return self.tr("{}. They have no summary. {}").format(words, report.summary_problem)
        return words

    def fit(self, width: int) -> int:
        buttons = [self._summary, self._context] if self._dashed else [self._summary]
        wide, high = (
            sum(each.sizeHint().width() for each in buttons),
            buttons[0].sizeHint().height(),
        )
        words = self._label.fontMetrics().horizontalAdvance(self._label.text()) + 8
        if words + wide <= width:
            x, y = (width - words - wide) // 2 + words, 0
            self._label.setGeometry(x - words, 0, words, high)
        else:
            size = QSize(min(words, width - 56), 0)
            size.setHeight(self._label.heightForWidth(size.width()))
            self._label.setGeometry((width - size.width()) // 2, 0, size.width(), size.height())
            x, y = (width - wide) // 2, size.height()
        for button in buttons:
            button.setGeometry(x, y, button.sizeHint().width(), high)
            x += button.width()
        return y + high

    def paintEvent(self, event: QPaintEvent) -> None:
        middle = self.childrenRect()
        pen = QPen(self._theme.colour("strong_line" if self._dashed else "line"))
        if self._dashed:
            pen.setDashPattern([3, 4])
        y = self.height() // 2
        with QPainter(self) as painter:
            painter.setPen(pen)
            painter.drawLine(0, y, middle.left() - 8, y)
            painter.drawLine(middle.right() + 8, y, self.width(), y)

    def _request_summary(self) -> None:
        self.chosen.emit("summary")

    def _request_context(self) -> None:
        self.chosen.emit("raise_context")


class NoSummaryNotice(LinkedNotice):
    """Below the last reply, since the line at the cut is usually far out of view."""

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        report = display.message.report
        return bool(display.last and report and report.summary_problem and not display.busy)

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent)
        self._lay_out(Label("", "small", self, wrap=True), self.tr("Summary…"), "summary")

    def show_message(self, display: MessageDisplay) -> None:
        if report := display.message.report:
            words = self.tr("Earlier messages were left out, with no summary. {}")
            self._label.setText(words.format(report.summary_problem))
