"""Tools in the window: turning them on, the approval card, and the steps."""

import json

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from shiboken6 import isValid

from inglenook.chats.records import ChatSettings
from inglenook.tools.config import ServerConfig
from inglenook.ui.calls.approval_card import ApprovalCard
from inglenook.ui.calls.verbatim import Verbatim
from inglenook.ui.style.theme import DARK
from inglenook.ui.widgets.row_delegate import Role
from tests.support.mcp_servers import STANDIN, TIME
from tests.support.scripted import calling
from tests.support.waiting import until


def card(user):
    return next((c for c in user.pane.findChildren(ApprovalCard) if c.isVisible()), None)


def shown(widget):
    return [text.toPlainText() for text in widget.findChildren(Verbatim) if text.isVisible()]


async def choose(user, words):
    user.press("Ctrl+T")
    menu = user.popup
    menu.setActiveAction(next(a for a in menu.actions() if a.text().startswith(words)))
    user.press("Return")
    await until(lambda: not isValid(menu))
    user.window.activateWindow()
    await until(user.window.isActiveWindow)


async def test_the_menu_stays_open_while_tools_are_ticked(launch):
    async with launch() as user:
        user.press("Ctrl+T")
        menu = user.popup
        python, files, _, required, default, *_ = menu.actions()
        assert not required.isEnabled()
        for item in (python, required, default):
            place = menu.actionGeometry(item).center()
            QTest.mouseClick(menu, Qt.MouseButton.LeftButton, pos=place)
        assert user.services.settings.value.default_tools == ("python",)
        assert default.isChecked()
        menu.setActiveAction(files)
        user.press("Space")
        assert menu.isVisible()
        assert user.chat.chat.value.settings == ChatSettings(
            tools=("python", "files"), require_call=True
        )
        assert not default.isChecked()
        user.press("Escape")
        await until(lambda: not isValid(menu))


async def test_the_time_is_asked_after_an_approval_and_a_sum_is_worked_out_unasked(launch):
    async with launch() as user:
        await user.services.tools.servers.put("clock", TIME)
        await choose(user, "clock")
        await choose(user, "Python")
        assert user.pane.tools.text() == "Tools · 2"
        await user.send('call:clock__get_current_time {"timezone": "Asia/Tokyo"}')
        await until(lambda: card(user))

        assert "Allow clock to run get_current_time?" in user.reads(card(user))
        assert shown(card(user)) == ["timezone", "Asia/Tokyo"]
        row = user.sidebar.chats.model().index(1)
        assert row.data(Role.BADGE) == "Allow?"
        user.press("Return", "Space")  # Typing in the message box answers nothing.
        assert user.chat.branch[-1].calls[0].state == "asking"

        user.press("Backspace", "Ctrl+J")
        assert "timezone: Asia/Tokyo" in user.focus.accessibleDescription()
        user.press("Return")
        await user.chat.finished()
        assert json.loads(user.chat.branch[-1].calls[0].result)["datetime"].endswith("+09:00")
        assert (card(user), row.data(Role.BADGE)) == (None, None)

        user.press("Ctrl+L")
        await user.ask('call:python {"code": "1234 * 5678"}')
        assert user.texts[-1] == "Result: 7006652"
        user.click("Ran Python")
        assert shown(user.pane) == ["1234 * 5678", "7006652"]
        user.press("Ctrl+I")
        await until(lambda: any("1. Ran Python" in words for words in user.reads()))


async def test_a_double_click_does_not_answer_the_next_call_and_stop_ends_the_wait(launch, machine):
    machine.scripts["first"].reply = "".join(calling("box__echo", text=t) for t in ("a", "b"))
    async with launch() as user:
        await user.services.tools.servers.put("box", STANDIN)
        user.chat.state.set_settings(ChatSettings(tools=("box",)))
        await user.send("Go")
        await until(lambda: card(user))
        user.click("Deny")
        await until(lambda: card(user) and shown(card(user)) == ["text", "b"])
        user.window.shell.change_settings(theme="dark")
        value = card(user).findChildren(Verbatim)[-1]
        await until(
            lambda: value.document().find("b").charFormat().foreground().color() == DARK.text
        )
        decided = []
        card(user).decided.connect(lambda *answer: decided.append(answer))
        QTest.mouseDClick(card(user).buttons[0], Qt.MouseButton.LeftButton)
        QTest.mouseRelease(card(user).buttons[0], Qt.MouseButton.LeftButton)
        user.click("Stop")
        assert [call.state for call in user.chat.branch[-1].calls] == ["denied", "skipped"]
        assert (card(user), decided) == (None, [])
        assert {"denied", "not run"} <= set(user.reads())


async def test_find_unfolds_the_call_that_holds_the_match(launch, machine):
    replies = iter([calling("python", code="'mar' + 'zipan'"), "Sweet."])
    machine.scripts["first"].reply = lambda _: next(replies)
    async with launch() as user:
        await choose(user, "Python")
        await user.ask("Go")
        assert user.pane.transcript.find("marzipan") == (1, 1)
        assert shown(user.pane)[-1] == "marzipan"
        user.pane.transcript.find("")
        assert shown(user.pane) == []


async def test_defaults_reach_new_chats_and_a_remote_server_is_marked_before_sending(launch):
    async with launch() as user:
        await choose(user, "Python")
        await choose(user, "Use these tools in new chats")
        await user.ask("Hi")
        user.press("Ctrl+N")
        assert user.chat.chat.value.settings.tools == ("python",)

        # The server is only named here. Nothing is sent, so nothing connects to it.
        await user.services.tools.servers.put("far", ServerConfig(url="https://far.invalid/mcp"))
        user.chat.state.set_settings(ChatSettings(tools=("far",)))
        assert "Tool calls can leave this computer, for far.invalid." in user.reads()


async def test_the_shortcut_goes_to_a_call_that_waits_in_another_chat(launch):
    async with launch() as user:
        await user.services.tools.servers.put("clock", TIME)
        user.chat.state.set_settings(ChatSettings(tools=("clock",)))
        await user.send('call:clock__get_current_time {"timezone": "Asia/Tokyo"}')
        await until(lambda: card(user))
        asking = user.chat
        user.press("Ctrl+N", "Ctrl+,", "Ctrl+J")
        await until(lambda: user.chat is asking)
        assert user.focus.text() == "Allow once"
