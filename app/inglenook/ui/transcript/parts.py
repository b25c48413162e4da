"""The base classes of the widgets that a `MessageView` stacks from top to bottom."""

from typing import TYPE_CHECKING, ClassVar

from msgspec import Struct
from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QFrame, QWidget

from inglenook.chats.records import (
    Activity,
    Message,
    ReasoningStep,
    ReplyReport,
    SiblingPosition,
    TextStep,
)
from inglenook.ui.style.theme import Theme

if TYPE_CHECKING:
    from inglenook.ui.images.display import ImageDisplay


class MessageDisplay(Struct, frozen=True):
    """Everything that decides how a message looks. Its view is redrawn when this changes."""

    message: Message
    place: SiblingPosition
    activity: Activity
    last: bool
    busy: bool
    cut: ReplyReport | None
    """On the first message after the cut of a long chat, the last reply's report. Else None."""
    images: "ImageDisplay | None" = None
    enter_sends: bool = True

    @property
    def streaming(self) -> bool:
        """Whether visible text is arriving in the last step."""
        match self.message.state, self.activity.phase, self.message.steps:
            case "writing", "thinking", (*_, ReasoningStep()):
                return True
            case "writing", "writing", (*_, TextStep(text)):
                return bool(text.strip())
        return False


class MessagePart(QFrame):
    grown = Signal()
    """Emitted when its height changes by itself, as when a formula has been typeset."""
    toggled = Signal()
    """Emitted when the user folds or unfolds it."""
    chosen = Signal(str)
    """Emitted with the name of the action whose button was pressed."""
    opened = Signal(object, QPoint)
    """Emitted with a `SourcePassage` to show, and the screen position for its pop-up."""
    decided = Signal(str, str)
    """Emitted with the id of a tool call, and the user's `Decision` on it."""

    GAP_ABOVE: ClassVar[int] = 6
    GAP_BELOW: ClassVar[int] = 0
    OUTDENT: ClassVar[int] = 0
    """Pixels by which it starts left of the text, so that a padded icon lines up with the text."""

    def __init__(self, theme: Theme, parent: QWidget) -> None:
        super().__init__(parent)
        self._theme = theme

    def fit(self, width: int) -> int:
        """Lay out the contents for `width`, and return the height that they need."""
        return max(self.heightForWidth(width), self.minimumSizeHint().height())


class OptionalPart(MessagePart):
    """A part above or below the steps, which exists only while it has something to show."""

    @staticmethod
    def is_needed(display: MessageDisplay) -> bool:
        raise NotImplementedError

    def show_message(self, display: MessageDisplay) -> None:
        raise NotImplementedError
