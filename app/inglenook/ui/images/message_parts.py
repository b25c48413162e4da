"""A message's images in the transcript: those attached, and those that its tools gave."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QVBoxLayout, QWidget

from inglenook.ui.images.thumbnails import ThumbnailFlow, images_in
from inglenook.ui.images.viewer import NamedImage
from inglenook.ui.style.theme import Theme
from inglenook.ui.transcript.parts import MessageDisplay, OptionalPart

ALONE, AMONG_OTHERS = 168, 104
"""The height of a thumbnail."""


def _images(display: MessageDisplay) -> list[NamedImage]:
    message = display.message
    images = [each for file in message.attachments for each in images_in(file)]
    for call in message.calls:
        images += (NamedImage(call.tool or call.name, image) for image in call.images)
    return images if display.images else []


class _MessageImages(OptionalPart):
    def __init__(self, theme: Theme, parent: QWidget, right: bool) -> None:
        super().__init__(theme, parent)
        self._flow = ThumbnailFlow(theme, self, right)
        self._flow.focus_policy = Qt.FocusPolicy.NoFocus  # `Transcript` handles Tab itself.
        self._flow.grown.connect(self.toggled)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self._flow)

    def show_message(self, display: MessageDisplay) -> None:
        assert display.images
        images = _images(display)
        self._flow.show_images(display.images, images, AMONG_OTHERS if images[1:] else ALONE)


class AttachedImages(_MessageImages):
    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return display.message.role == "user" and bool(_images(display))

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent, right=True)


class ReplyImages(_MessageImages):
    """The images that a reply's tools gave, or that an imported reply held."""

    GAP_ABOVE = 8

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        return display.message.role != "user" and bool(_images(display))

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(theme, parent, right=False)
