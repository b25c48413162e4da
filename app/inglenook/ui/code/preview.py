"""The picture that shows in place of an SVG block's code, or the reason that none does."""

from PySide6.QtCore import QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QFont, QFontInfo, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from inglenook.images.svg import Canvas
from inglenook.ui.code.actions import CodeActions, Picture
from inglenook.ui.widgets.announcing import announce
from inglenook.ui.widgets.controls import Label, set_kind

TALLEST_EMS, LEAST_WIDTH_EMS = 36, 10
USUAL_EM = 15
REDRAW_MILLISECONDS = 300
GAP = 8


def _family(name: str, hint: QFont.StyleHint) -> str:
    """The installed font that stands for `name`, without the maker's name that Qt may add."""
    font = QFont(name)
    font.setStyleHint(hint)
    return QFontInfo(font).family().partition(" [")[0]


class SvgPreview(QWidget):
    changed = Signal(bool)
    """Emitted when it needs another height, with whether that is for its first picture."""

    def __init__(self, parent: QWidget, waiting_height: int) -> None:
        """It is `waiting_height` high until it has a picture, so the chat moves only once."""
        super().__init__(parent)
        self._waiting_height = waiting_height
        self.image = QImage()
        self._actions = CodeActions.of(parent)
        self._task = self._actions.shell.latest_task(self)
        self._fonts = (
            _family("Arial", QFont.StyleHint.SansSerif),
            _family("Times New Roman", QFont.StyleHint.Serif),
            _family("Courier New", QFont.StyleHint.Monospace),
        )
        self._wanted: tuple[str, Canvas] | None = None
        self._failed: str | None = None
        self._size = QSize()
        self._note = Label("", "small", self, wrap=True)
        self._note.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self._later = QTimer(self, singleShot=True)
        self._later.timeout.connect(self._start)
        self.setAccessibleName(self.tr("Preview of the SVG"))
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)

    def fit(self, source: str | None, width: int, em: int) -> int:
        """Show `source`, which is None while it is still arriving, and return the height."""
        ratio = self.devicePixelRatioF()
        canvas = Canvas(
            round(ratio * width),
            round(ratio * em * TALLEST_EMS),
            round(ratio * em * LEAST_WIDTH_EMS),
            ratio * em / USUAL_EM,
            *self._fonts,
        )
        if source is None:
            self._note.setText(self.tr("The picture is drawn when its code is complete."))
        elif (source, canvas) != self._wanted and source != self._failed:
            self._ask(source, canvas)
        self._size = (self.image.size().toSizeF() / ratio).toSize()
        if self._size.width() > width:  # Until it has been drawn for the new width.
            self._size *= width / self._size.width()
        height = self._size.height()
        self._note.setVisible(bool(self._note.text()))
        if self._note.text():
            top = height + GAP * bool(height)
            self._note.setGeometry(0, top, width, self._note.heightForWidth(width))
            height = top + self._note.height()
        height = max(height, self._waiting_height)
        self.resize(width, height)
        return height

    def _ask(self, source: str, canvas: Canvas) -> None:
        self._wanted = source, canvas
        self._task.cancel()
        if known := self._actions.pictures.get(self._wanted):
            self._later.stop()
            self._show(known)
        elif self.image.isNull():
            self._note.setText(self.tr("Drawing…"))
            self._later.start(0)
        else:
            self._later.start(REDRAW_MILLISECONDS)

    def _start(self) -> None:
        if self._wanted:
            self._task.start(self._draw(*self._wanted))

    async def _draw(self, source: str, canvas: Canvas) -> None:
        picture, is_first = await self._actions.draw(source, canvas), self.image.isNull()
        self._failed = source if picture.image.isNull() else None
        self._show(picture)
        self.changed.emit(is_first)
        if is_first:
            announce(self, picture.note or self.tr("The picture is shown."))

    def _show(self, picture: Picture) -> None:
        self.image, self._waiting_height = picture.image, 0
        self._note.setText(picture.note)
        set_kind(self._note, "error" if picture.image.isNull() else "small")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        size, ratio = self.image.size().toSizeF(), self.devicePixelRatioF()
        if size.isEmpty():
            return
        # One pixel of the picture is one of the screen, unless the picture is too wide for now.
        size *= min(1 / ratio, self.width() / size.width())
        left = max(0, self.width() - self._size.width()) // 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(QRectF(left, 0, size.width(), size.height()), self.image)
