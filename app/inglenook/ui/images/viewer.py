"""The window that shows an image in full, and steps through those beside it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QGuiApplication, QImage, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QDialog,
    QFrame,
    QHBoxLayout,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from inglenook.images.records import ImageInfo
from inglenook.images.signatures import suffix
from inglenook.images.sizes import Size
from inglenook.transfer.export_files import file_stem, write_bytes
from inglenook.ui.widgets.columns import SCREEN_SHARE
from inglenook.ui.widgets.controls import ElidedLabel, IconButton, Label
from inglenook.ui.widgets.file_dialog import FileDialog
from inglenook.ui.window.shell import Shell
from inglenook_engine.errors import InglenookError


class NamedImage(NamedTuple):
    name: str
    image: ImageInfo
    as_sent: bool = False
    """Whether `image` has the size that a model was sent, at which it is then shown."""


class _Canvas(QWidget):
    """Draws the image in its middle, made smaller if it does not fit."""

    def __init__(self) -> None:
        super().__init__()
        self.image = QImage()
        self._fitted = QImage()

    @property
    def natural_size(self) -> QSize:
        return self.image.size() / self.devicePixelRatioF()

    def show_image(self, image: QImage) -> None:
        self.image = self._fitted = image
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        keep, natural = Qt.AspectRatioMode.KeepAspectRatio, self.natural_size
        size = natural.scaled(self.size().boundedTo(natural), keep).expandedTo(QSize(1, 1))
        if self._fitted.size() != (pixels := size * self.devicePixelRatioF()):
            self._fitted = self.image.scaled(
                pixels, mode=Qt.TransformationMode.SmoothTransformation
            )
        place = QRect(self.rect().topLeft(), size)
        place.moveCenter(self.rect().center())
        with QPainter(self) as painter:
            painter.drawImage(place, self._fitted)


class ImageViewer(QDialog):
    def __init__(
        self,
        shell: Shell,
        images: Sequence[NamedImage],
        index: int,
        load: Callable[[ImageInfo, Size | None], Awaitable[tuple[bytes, QImage]]],
        parent: QWidget,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._shell, self._images, self._index, self._load = shell, images, index, load
        self._content = b""
        self._loading = shell.latest_task(self)
        self.canvas = _Canvas()
        self._name, self._facts = ElidedLabel("", "heading"), Label("", "small", wrap=True)
        self._row = QHBoxLayout()
        self._row.addWidget(self._name)
        self._row.addWidget(self._facts, 1)
        if images[1:]:
            self._button("caret-left", self.tr("Previous"), "Left", partial(self._step, -1))
            self._button("caret-right", self.tr("Next"), "Right", partial(self._step, 1))
        self._zoom = self._button("magnifying-glass-plus", self.tr("Actual size"), "Z", self._fit)
        self._zoom.setCheckable(True)
        self._button("copy", self.tr("Copy"), "Ctrl+C", self._copy)
        self._button("download-simple", self.tr("Save as…"), "Ctrl+S", self._ask_where)
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setWidget(self.canvas)
        area.setAccessibleName(self.tr("Image"))
        column = QVBoxLayout(self)
        column.setContentsMargins(16, 8, 16, 16)
        column.addLayout(self._row)
        column.addWidget(area, 1)
        area.setFocus()
        natural = QSize(*images[index].image.size) / self.devicePixelRatioF()
        most = natural.boundedTo(self.screen().availableSize() * 0.8)
        size = natural.scaled(most, Qt.AspectRatioMode.KeepAspectRatio) + QSize(32, 68)
        self.resize(
            size.expandedTo(QSize(480, 320)).boundedTo(self.screen().availableSize() * SCREEN_SHARE)
        )
        self._step(0)

    def _button(self, icon: str, name: str, keys: str, act: Callable[[], object]) -> IconButton:
        button = IconButton(self._shell.theme, icon, name)
        button.setShortcut(QKeySequence(keys))
        button.clicked.connect(lambda: act())
        self._row.addWidget(button)
        return button

    def _step(self, by: int) -> None:
        self._index = (self._index + by) % len(self._images)
        name, image, as_sent = self._images[self._index]
        facts = [f"{image.width:,} × {image.height:,}", *[self.tr("as sent")] * as_sent]
        if self._images[1:]:
            facts.append(self.tr("{:,} of {:,}").format(self._index + 1, len(self._images)))
        self.setWindowTitle(name)
        self._name.setText(name)
        self._facts.setText(" · ".join(facts))
        self._loading.start(self._show(image, image.size if as_sent else None))

    async def _show(self, image: ImageInfo, size: Size | None) -> None:
        try:
            self._content, decoded = await self._load(image, size)
        except InglenookError as error:
            self._content, decoded = b"", QImage()
            self._facts.setText(str(error))
        self.canvas.show_image(decoded)
        self._fit()

    def _fit(self) -> None:
        whole = self._zoom.isChecked()
        self.canvas.setMinimumSize(self.canvas.natural_size if whole else QSize(0, 0))

    def _copy(self) -> None:
        if self._content:
            QGuiApplication.clipboard().setImage(self.canvas.image)

    def _ask_where(self) -> None:
        if not (content := self._content):
            return
        stem = file_stem(PurePosixPath(self._images[self._index].name).stem)
        dialog = FileDialog(self, self.tr("Save the image"))
        dialog.setAcceptMode(FileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(stem + suffix(content))
        start = self._shell.critical_tasks.start
        dialog.fileSelected.connect(
            lambda name: start(asyncio.to_thread(write_bytes, Path(name), content))
        )
        dialog.open()
