"""The keys that people bring from other chat apps."""

import pytest
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QInputMethodEvent, QInputMethodQueryEvent, QKeyEvent
from PySide6.QtWidgets import QApplication

from inglenook.ui.transcript.message import MessageView
from inglenook.ui.transcript.message_text import MessageText
from tests.support.waiting import until

KEYS = Qt.KeyboardModifier


async def test_typing_anywhere_in_a_pane_goes_to_its_box(launch):
    async with launch() as user:
        await user.ask("Hi")
        left = user.pane
        user.press("Ctrl+\\")
        places = left.findChild(MessageView), left.findChild(MessageText), left.header.picker
        for letter, place in zip("abc", places, strict=True):
            place.setFocus()
            user.type(letter)
            assert user.focus is left.box.editor
        assert [pane.box.editor.text() for pane in user.window.panes.all] == ["abc", ""]
        left.header.picker.setFocus()
        user.press("Space")
        assert user.popup
        assert left.box.editor.text() == "abc"


async def test_altgr_types_and_a_shortcut_does_not(launch):
    async with launch() as user:
        for text, held in (
            ("@", KEYS.ControlModifier | KEYS.AltModifier),
            ("€", KEYS.GroupSwitchModifier),
            ("1", KEYS.ControlModifier),
            ("2", KEYS.MetaModifier),
        ):
            user.pane.header.picker.setFocus()
            key = QKeyEvent(QEvent.Type.KeyPress, ord(text), held, text)
            QApplication.sendEvent(user.focus, key)
        assert user.pane.box.editor.text() == "@€"


async def test_an_input_method_composes_in_the_box_from_a_focused_reply(launch):
    async with launch() as user:
        await user.ask("Hi")
        (reply := user.pane.findChildren(MessageText)[-1]).setFocus()
        query = QInputMethodQueryEvent(Qt.InputMethodQuery.ImEnabled)
        QApplication.sendEvent(reply, query)
        assert query.value(Qt.InputMethodQuery.ImEnabled)
        QApplication.sendEvent(reply, QInputMethodEvent("ni", []))
        assert user.pane.box.editor.composing
        assert user.focus is reply
        (commit := QInputMethodEvent()).setCommitString("你")
        QApplication.sendEvent(reply, commit)
        assert (user.focus, user.pane.box.editor.text()) == (user.pane.box.editor, "你")


async def test_up_in_an_empty_box_edits_the_last_message_and_escape_returns(launch):
    async with launch() as user:
        await user.ask("Hi")
        user.press("Up")
        assert user.focus.text() == "Hi"
        user.press("Esc")
        assert user.focus is user.pane.box.editor
        user.type("Draft")
        user.press("Up")
        assert user.focus is user.pane.box.editor


@pytest.mark.parametrize(
    ("setting", "new_line", "send"),
    [("enter", "Shift+Enter", "Enter"), ("ctrl+enter", "Enter", "Ctrl+Enter")],
)
async def test_the_edit_box_sends_with_the_key_of_the_message_box(launch, setting, new_line, send):
    async with launch() as user:
        await user.ask("Hi")
        user.press("Up")
        user.services.settings.change(send_key=setting)
        assert any(text.startswith(f"{send} to send") for text in user.reads())
        user.press(new_line, "A", send)
        await until(lambda: user.texts == ["Hi\na", "Hello there."])
        assert user.focus is user.pane.box.editor


async def test_page_up_and_down_in_the_box_scroll_the_transcript(launch, machine):
    async with launch() as user:
        machine.scripts["first"].reply = "a\n\n" * 80
        await user.ask("Hi")
        bar = user.pane.transcript.verticalScrollBar()
        await until(lambda: bar.maximum() > 2 * bar.pageStep())
        user.press("PgUp")
        assert bar.value() == bar.maximum() - bar.pageStep()
        user.press("PgDown")
        assert bar.value() == bar.maximum()
        assert user.focus is user.pane.box.editor
