"""Whatever a message's controls do, the command palette does too."""

import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QMenu

from inglenook.chats.records import Activity, Problem, ReplyReport, SiblingPosition
from inglenook.ui.transcript.palette_choices import with_message_actions
from tests.support.transcript_reader import mine, reply, views
from tests.support.waiting import until

REPORT = ReplyReport(first_sent="reply", messages_left_out=2, images_unseen=1, tool_problems=("x",))
WINDOW_COMMANDS = {"summary", "tools"}


@pytest.mark.parametrize(
    "message",
    [
        mine("Hi"),
        mine("Hi", pinned=True),
        reply("Text", report=REPORT, state="stopped"),
        reply(state="writing"),
        *(
            reply(state="failed", problem=Problem("No.", remedy))
            for remedy in ("retry", "raise_context", "choose_model", "use_cpu")
        ),
    ],
)
def test_the_palette_offers_all_that_a_messages_buttons_and_menu_do(transcript, message):
    asked = []
    transcript.requested.connect(lambda action, _: asked.append(action))
    transcript.show_messages([message], lambda _: SiblingPosition(2, 3), Activity("summarising"))
    transcript.step_focus(-1)
    view = views(transcript)[message.id]
    choices = with_message_actions([], transcript)
    event = QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
    QApplication.sendEvent(view, event)
    menu = view.findChild(QMenu)
    menu.hide()
    items = {item.text().partition("\t")[0]: item for item in menu.actions() if item.text()}
    assert items
    assert items.keys() - {"Select all"} <= {choice.title for choice in choices}

    for control in view.findChildren(QAbstractButton):
        if control.isVisible() and control.accessibleName() not in ("Edit", "More actions"):
            control.click()
    by_buttons = {action.replace("choose_model", "retry_with") for action in asked}
    asked.clear()
    for choice in choices:
        choice.take()
    assert by_buttons
    assert by_buttons - WINDOW_COMMANDS <= set(asked)


async def test_the_palette_acts_on_the_focused_message_or_else_the_last_that_it_can(launch):
    async with launch() as user:
        await user.ask("say:One")
        user.pane.transcript.edited.emit(user.chat.branch[0].id, "say:Two", [])
        await until(lambda: user.texts == ["say:Two", "Two"] and not user.chat.activity.value)
        await user.command("pin always")
        await until(lambda: [each.pinned for each in user.chat.branch] == [False, True])
        await user.command("previous version")
        await until(lambda: user.texts == ["say:One", "One"])

        user.press("Alt+Up", "Up")
        await user.command("copy message")
        assert QApplication.clipboard().text() == "say:One"
        user.press("Right")
        await until(lambda: user.texts == ["say:Two", "Two"])
        assert user.focus.accessibleDescription() == "say:Two"
        user.press("Down", "Down")
        assert user.focus is user.pane.box.editor
