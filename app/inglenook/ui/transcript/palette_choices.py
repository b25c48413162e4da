"""The actions of a transcript's messages, as entries of the command palette."""

from functools import partial

from PySide6.QtCore import QCoreApplication

from inglenook.ui.transcript.actions import MESSAGE_ACTIONS, MessageAction
from inglenook.ui.transcript.parts import MessageDisplay
from inglenook.ui.transcript.view import Transcript
from inglenook.ui.widgets.chooser import Choice

SEARCHED_MESSAGES = 100
"""How far from its end a chat is searched for a message that an action applies to."""


def with_message_actions(commands: list[Choice], transcript: Transcript) -> list[Choice]:
    """The focused message's actions and then `commands`.

    If no message has the focus, the actions come last, each for the last message that has it.
    """

    def choice(action: MessageAction, display: MessageDisplay, which: str) -> Choice:
        return Choice(action.title, partial(transcript.act, display.message.id, action), which)

    if not transcript.isVisible():
        return commands
    if focused := transcript.focused_message:
        which = QCoreApplication.translate("MessageAction", "This message")
        usable = (action for action in MESSAGE_ACTIONS if action.is_usable(focused))
        return [*(choice(action, focused, which) for action in usable), *commands]
    choices, displays = [*commands], transcript.newest(SEARCHED_MESSAGES)
    for action in MESSAGE_ACTIONS:
        found = next((each for each in displays if action.is_usable(each)), None)
        if found and not action.command:
            choices.append(choice(action, found, _named(found)))
    return choices


def _named(display: MessageDisplay) -> str:
    if display.last:
        return QCoreApplication.translate("MessageAction", "Last message")
    return QCoreApplication.translate("MessageAction", "An earlier message")
