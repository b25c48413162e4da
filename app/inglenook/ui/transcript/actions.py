"""The one table of a message's actions, for its buttons, menus and keys, and the palette."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from PySide6.QtCore import QT_TR_NOOP, QCoreApplication, QKeyCombination, Qt
from PySide6.QtGui import QKeyEvent, QKeySequence

from inglenook.ui.transcript.parts import MessageDisplay
from inglenook.ui.transcript.speech import PlainReader
from inglenook.ui.window.actions import Command

if TYPE_CHECKING:
    from inglenook.ui.transcript.message import MessageView
    from inglenook.ui.transcript.view import Action


class MessageAction(Struct, frozen=True):
    words: object
    """The title before it is translated."""
    icon: str
    does: "Action | Callable[[MessageView], object]"
    """What to ask of the pane, or a function that needs only the message's view."""
    applies: Callable[[MessageDisplay], object] = lambda _: True
    place: Literal["button", "fixed button", "menu", "elsewhere"] = "menu"
    """A user's message shows a `button` only while it is hovered or focused. With `elsewhere`,
    another part of the message has the control, and no menu repeats it."""
    role: Literal["user", "assistant"] | None = None
    """The only kind of message that has it, if only one does."""
    while_busy: bool = True
    """Whether it can be used while a reply is being written."""
    key: str = ""
    """The key that does it while the message has the focus."""
    command: Command | None = None
    """The command that does it to the last message, which the palette then lists instead."""
    group: int = 0
    """Menus have a line between groups."""

    @property
    def title(self) -> str:
        return QCoreApplication.translate("MessageAction", str(self.words))

    @property
    def shortcut(self) -> str:
        return QKeySequence(self.key).toString(QKeySequence.SequenceFormat.NativeText)

    @property
    def deletes(self) -> bool:
        return self.does in ("delete", "delete_branch")

    def is_offered(self, display: MessageDisplay) -> bool:
        return self.role in (None, display.message.role) and bool(self.applies(display))

    def is_usable(self, display: MessageDisplay) -> bool:
        return (self.while_busy or not display.busy) and self.is_offered(display)


def _remedy(display: MessageDisplay) -> str | None:
    return display.message.problem.remedy if display.message.problem else None


COPY = MessageAction(
    QT_TR_NOOP("Copy message"),
    "copy",
    lambda view: view.copy(),
    lambda display: display.message.text,
    "button",
    command=Command.COPY_REPLY,
)
MESSAGE_ACTIONS = (
    COPY,
    MessageAction(
        QT_TR_NOOP("Edit"),
        "pencil-simple",
        lambda view: view.edit(),
        lambda display: display.message.text or display.message.attachments,
        "button",
        while_busy=False,
        group=1,
    ),
    MessageAction(
        QT_TR_NOOP("Get a reply"),
        "arrow-clockwise",
        "retry",
        lambda display: display.last,
        "fixed button",
        role="user",
        while_busy=False,
        group=1,
    ),
    MessageAction(
        QT_TR_NOOP("Retry"),
        "arrow-clockwise",
        "retry",
        place="button",
        role="assistant",
        while_busy=False,
        command=Command.RETRY,
        group=1,
    ),
    MessageAction(
        QT_TR_NOOP("Retry with another model…"),
        "arrows-clockwise",
        "retry_with",
        while_busy=False,
        group=1,
    ),
    MessageAction(
        QT_TR_NOOP("Continue the reply"),
        "arrow-right",
        "continue",
        lambda display: display.last,
        role="assistant",
        while_busy=False,
        group=1,
    ),
    MessageAction(
        QT_TR_NOOP("What the model saw"),
        "eye",
        "inspect",
        lambda display: display.message.report,
        "button",
        role="assistant",
        command=Command.INSPECT,
        group=2,
    ),
    MessageAction(
        QT_TR_NOOP("Read as plain text"),
        "text-align-left",
        lambda view: PlainReader(view.display.message, view).open(),
        lambda display: display.message.text,
        "elsewhere",
        key="Return",
    ),
    MessageAction(QT_TR_NOOP("Fork to a new chat"), "git-fork", "fork", while_busy=False, group=2),
    MessageAction(
        QT_TR_NOOP("Pin, so it is always sent"),
        "push-pin",
        "pin",
        lambda display: not display.message.pinned,
        group=2,
    ),
    MessageAction(
        QT_TR_NOOP("Unpin, so it may be left out"),
        "push-pin-fill",
        "pin",
        lambda display: display.message.pinned,
        "fixed button",
        group=2,
    ),
    MessageAction(
        QT_TR_NOOP("Previous version"),
        "caret-left",
        "previous",
        lambda display: display.place.number > 1,
        "elsewhere",
        while_busy=False,
        key="Left",
    ),
    MessageAction(
        QT_TR_NOOP("Next version"),
        "caret-right",
        "next",
        lambda display: display.place.number < display.place.count,
        "elsewhere",
        while_busy=False,
        key="Right",
    ),
    MessageAction(
        QT_TR_NOOP("Reply without a summary"),
        "skip-forward",
        "skip_summary",
        lambda display: display.activity.phase == "summarising",
        "elsewhere",
    ),
    MessageAction(
        QT_TR_NOOP("Raise context"),
        "arrow-up",
        "raise_context",
        lambda display: (
            _remedy(display) == "raise_context" or (display.cut and display.cut.messages_left_out)
        ),
        "elsewhere",
    ),
    MessageAction(
        QT_TR_NOOP("Retry on the CPU"),
        "cpu",
        "use_cpu",
        lambda display: _remedy(display) == "use_cpu",
        "elsewhere",
        while_busy=False,
    ),
    MessageAction(QT_TR_NOOP("Delete message"), "trash", "delete", key="Del", group=9),
    MessageAction(
        QT_TR_NOOP("Delete branch: this and all below"),
        "trash",
        "delete_branch",
        lambda display: not display.last,
        key="Shift+Del",
        group=9,
    ),
)


def action_for(key: QKeyEvent, display: MessageDisplay) -> MessageAction | None:
    # macOS reports the arrow keys as part of the keypad.
    modifiers = key.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
    pressed = QKeySequence(QKeyCombination(modifiers, Qt.Key(key.key())))
    bound = (each for each in MESSAGE_ACTIONS if each.key and QKeySequence(each.key) == pressed)
    return next((each for each in bound if each.is_usable(display)), None)
