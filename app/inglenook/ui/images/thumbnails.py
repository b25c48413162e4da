"""Thumbnails, which each open their image, in rows that wrap."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QRectF, QSize, Qt, Signal
from PySide6.QtGui import QImage, QPainter, QPainterPath, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from inglenook.documents.records import Attachment
from inglenook.ui.documents import wording
from inglenook.ui.documents.chips import Chip, ChipFlow
from inglenook.ui.images.display import ImageDisplay
from inglenook.ui.images.viewer import NamedImage
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.controls import IconButton

NARROWEST, WIDEST = 0.6, 2.4
"""Bounds on a thumbnail's width, in heights. An image of another shape is cropped."""
RADIUS = 10


def images_in(file: Attachment) -> list[NamedImage]:
    """The image that a file is, or its scanned pages."""
    if file.is_image:
        frames = f" ({wording.first_frame()})" if file.unread else ""
        return [NamedImage(file.name + frames, file.images[0])]
    return [NamedImage(f"{file.name}, {wording.page(each.page)}", each) for each in file.images]


class Thumbnail(Chip):
    def __init__(self, theme: Theme, display: ImageDisplay, named: NamedImage, height: int) -> None:
        width, tall = named.image.size
        super().__init__(named.name, f" · {width:,} × {tall:,}")
        self._theme = theme
        self._size = QSize(round(height * min(max(width / tall, NARROWEST), WIDEST)), height)
        self.image: QImage | None = None
        self.remove: IconButton | None = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        display.thumbnail(named.image, self, self._show_image)

    def fit(self, width: int) -> QSize:
        return self._size.boundedTo(QSize(width, self._size.height()))

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.remove:
            self.remove.move(self.width() - 23, 3)

    def paintEvent(self, event: QPaintEvent) -> None:
        box, outline = QRectF(self.rect()), QPainterPath()
        outline.addRoundedRect(box.adjusted(1, 1, -1, -1), RADIUS, RADIUS)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, self._theme.colour("soft"))
            if self.image is not None and self.image.isNull():
                self._theme.icon("warning").paint(painter, self.rect().adjusted(16, 16, -16, -16))
            elif self.image is not None:
                filling = self.image.scaled(
                    self.size() * self.devicePixelRatioF(),
                    Qt.AspectRatioMode.KeepAspectRatioByExpanding,
                    Qt.TransformationMode.SmoothTransformation,
                )
                filling.setDevicePixelRatio(self.devicePixelRatioF())
                place = QRectF(box.topLeft(), filling.deviceIndependentSize())
                place.moveCenter(box.center())
                painter.setClipPath(outline)
                painter.drawImage(place.topLeft(), filling)
                painter.setClipping(False)
            colour = self._theme.colour("accent" if self.hasFocus() else "line")
            painter.strokePath(outline, QPen(colour, 2 if self.hasFocus() else 1.5))

    def _show_image(self, image: QImage) -> None:
        self.image = image
        self.update()


class ThumbnailFlow(ChipFlow):
    removed = Signal(int)
    """Emitted with an image's index, when its button is pressed in a `removable` flow."""

    def __init__(
        self,
        theme: Theme,
        parent: QWidget | None = None,
        right: bool = False,
        removable: bool = False,
    ) -> None:
        super().__init__(parent, right)
        self._theme, self._removable = theme, removable
        self._images: Sequence[NamedImage] = ()
        self.focus_policy = Qt.FocusPolicy.TabFocus

    def show_images(self, display: ImageDisplay, images: Sequence[NamedImage], height: int) -> None:
        if images != self._images:
            self._display, self._images = display, images
            self.show_chips([partial(self._make, index, height) for index in range(len(images))])

    def _make(self, index: int, height: int) -> Chip:
        named = self._images[index]
        thumbnail = Thumbnail(self._theme, self._display, named, height)
        thumbnail.setFocusPolicy(self.focus_policy)
        thumbnail.setProperty("index", index)
        thumbnail.clicked.connect(self._open)
        if self._removable:
            words = self.tr("Remove {}").format(named.name)
            thumbnail.remove = button = IconButton(self._theme, "x", words, thumbnail)
            button.setObjectName("removeImage")
            button.setProperty("index", index)
            button.setIconSize(QSize(12, 12))
            button.setFixedSize(20, 20)
            button.clicked.connect(self._remove)
        return thumbnail

    def _open(self) -> None:
        self._display.open(self._images, self.sender().property("index"), self)

    def _remove(self) -> None:
        self.removed.emit(self.sender().property("index"))
