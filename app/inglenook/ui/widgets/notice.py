"""A banner at the top of the window that says what happened, with an optional action button."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QFrame, QHBoxLayout, QWidget

from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.columns import for_text_size
from inglenook.ui.widgets.controls import Button, IconButton, Label, set_kind
from inglenook_engine.errors import InglenookError

SHOWN_MS = 10_000
TOP = 6
WIDEST = 560


class Notice(QFrame):
    """A banner that floats over `parent`, so that showing it moves nothing and takes no focus."""

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("notice")
        self._over = parent
        self._clear = 0
        self._answer: Callable[[], object] | None = None
        self.label = Label(wrap=True)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.button = Button("", "link")
        close = IconButton(theme, "x", self.tr("Dismiss"))
        row = QHBoxLayout(self)
        row.setContentsMargins(16, 8, 8, 8)
        row.setSpacing(8)
        row.addWidget(self.label, 1)
        row.addWidget(self.button)
        row.addWidget(close)
        self._timer = QTimer(self, singleShot=True, interval=SHOWN_MS)
        self._timer.timeout.connect(self.hide)
        close.clicked.connect(self.hide)
        self.button.clicked.connect(self._press)
        parent.installEventFilter(self)
        theme.changed.connect(self._place, Qt.ConnectionType.QueuedConnection)
        self.hide()

    def tell(self, text: str, button: str = "", answer: Callable[[], object] | None = None) -> None:
        """Show `text` for a few seconds."""
        self._show("", text, button, answer)
        self._timer.start()

    def offer_undo(self, text: str, undo: Callable[[], object]) -> None:
        """Say what was done, with an Undo button."""
        self.tell(text, self.tr("Undo"), undo)

    def ask(self, text: str, button: str, answer: Callable[[], object]) -> None:
        """Show an offer until it is taken or dismissed."""
        self._show("", text, button, answer)
        self._timer.stop()

    def warn(self, text: str, button: str = "", answer: Callable[[], object] | None = None) -> None:
        """Show `text` until it is dismissed."""
        self._show("error", text, button, answer)
        self._timer.stop()

    def report(self, error: BaseException) -> None:
        if isinstance(error, InglenookError | OSError):
            self.warn(str(error))
        else:
            words = self.tr("Something went wrong ({}). The log has the details: see Help.")
            self.warn(words.format(type(error).__name__))

    def keep_clear(self, height: int) -> None:
        """Place the banner low enough to leave this many pixels at the window's top uncovered."""
        self._clear = height
        self._place()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and self.isVisible():
            self._place()
        return False

    def _show(self, kind: str, text: str, button: str, answer: Callable[[], object] | None) -> None:
        self._answer = answer
        set_kind(self, kind)
        self.label.setText(text)
        self.button.setText(button)
        self.button.setVisible(bool(button))
        self.show()
        self.raise_()
        self._place()
        announce(self, text)

    def _place(self) -> None:
        around = self.sizeHint().width() - self.label.sizeHint().width()
        line = self.label.fontMetrics().horizontalAdvance(self.label.text()) + 8
        width = min(around + line, for_text_size(WIDEST), self._over.width() - 32)
        top = TOP + self._clear
        self.setGeometry((self._over.width() - width) // 2, top, width, self.heightForWidth(width))

    def _press(self) -> None:
        self.hide()
        if self._answer:
            self._answer()
