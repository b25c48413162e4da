"""Deleting messages in the window, and taking files off a message by editing it."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication

from inglenook.chats.records import ChatSettings
from inglenook.documents.image_files import read_image
from tests.support.image_files import plain
from tests.support.mcp_servers import STANDIN
from tests.support.transcript_reader import body_of
from tests.support.waiting import until


async def test_keys_delete_one_message_after_another_and_undo_each(launch):
    async with launch() as user:
        for word in "ABC":
            await user.ask(f"say:{word}")
        user.press("Alt+Up", "Up", "Up", "Del")
        await until(lambda: user.texts == ["say:A", "A", "say:B", "say:C", "C"])
        assert user.notice == "The message is deleted."
        assert user.focus.accessibleDescription() == "say:C"
        held = QKeyEvent(
            QKeyEvent.Type.KeyPress, Qt.Key.Key_Delete, Qt.KeyboardModifier.NoModifier, "", True
        )
        QApplication.sendEvent(user.focus, held)
        user.press("Shift+Del")
        await until(lambda: user.texts == ["say:A", "A", "say:B"])
        assert user.notice == "2 messages are deleted."
        assert user.focus.accessibleDescription() == "say:B"
        user.press("Ctrl+Z")
        await until(lambda: len(user.texts) == 5)
        user.press("Ctrl+Z")
        await until(lambda: user.texts == ["say:A", "A", "say:B", "B", "say:C", "C"])
        assert user.focus.accessibleDescription() == "B"


async def test_deleting_all_leaves_an_empty_chat_whose_undo_outlives_its_pane(launch):
    async with launch() as user:
        await user.ask("say:A")
        chat = user.chat
        user.press("Alt+Up", "Up", "Shift+Del")
        await until(lambda: user.pane.welcome.isVisible())
        assert user.focus is user.pane.box.editor
        await user.command("undo deleting a message")
        await until(lambda: user.texts == ["say:A", "A"])
        await user.command("delete message last")
        await until(lambda: user.texts == ["say:A"])
        user.press("Ctrl+\\", "F6", "Ctrl+W")
        await user.window.shell.critical_tasks.wait()
        user.click("Undo")
        await until(lambda: len(chat.branch) == 2)
        assert user.chat is not chat


async def test_deleting_a_reply_that_waits_for_an_approval_never_runs_its_call(launch):
    async with launch() as user:
        await user.services.tools.servers.put("box", STANDIN)
        user.chat.state.set_settings(ChatSettings(tools=("box",)))
        await user.send('call:box__echo {"text": "a"}')
        await until(lambda: user.services.chats.asking.value)
        await user.command("delete message last")
        await until(lambda: len(user.texts) == 1)
        await user.chat.finished()
        assert not user.services.chats.asking.value
        user.click("Undo")
        await until(lambda: len(user.texts) == 2)
        reply = user.chat.branch[-1]
        assert (reply.state, reply.calls[0].result, user.chat.activity.value) == (
            "stopped",
            "",
            None,
        )


async def test_an_edit_can_take_images_off_and_cancelling_keeps_them(launch, machine):
    machine.scripts["first"].sees_images = True
    async with launch() as user:
        for colour in ("red", "blue"):
            user.chat.files.add(read_image(plain(colour), f"{colour}.png"))
        await user.ask("Look")
        first = user.chat.branch[0]
        user.press("Ctrl+Shift+E")
        user.click("Remove blue.png")
        user.press("Esc", "Ctrl+Shift+E")
        user.click("Remove red.png")
        user.press("Return")
        await until(lambda: user.chat.branch[0].id != first.id)
        await user.chat.finished()
        assert user.chat.branch[0].attachments == first.attachments[1:]
        assert len(machine.scripts["first"].requests[-1].messages[0].images) == 1
        assert len(user.chat.state.tree.messages[first.id].attachments) == 2


async def test_delete_leaves_a_message_that_was_only_clicked_or_selected(launch, qtbot):
    async with launch() as user:
        await user.ask("say:A")
        body = body_of(user.pane.transcript, user.chat.branch[0].id)
        qtbot.mouseClick(body.viewport(), Qt.MouseButton.LeftButton)
        assert user.focus is body
        user.press("Del", "Shift+Del", "Ctrl+L", "Alt+Up", "Ctrl+A", "Del")
        await user.window.shell.critical_tasks.wait()
        assert user.texts == ["say:A", "A"]


async def test_moving_to_a_message_drops_the_selection_so_that_delete_works(launch):
    async with launch() as user:
        await user.ask("say:A")
        user.press("Alt+Up", "Ctrl+A", "Up", "Del")
        await until(lambda: user.texts == ["A"])


async def test_an_emptied_chat_is_not_listed_and_undo_reaches_it_from_another(launch):
    async with launch() as user:
        await user.ask("say:A")
        user.press("Alt+Up", "Up", "Shift+Del")
        await until(lambda: not user.texts)
        assert user.listed == []
        emptied = user.chat
        user.window.panes.open(user.services.chats.new())
        await user.command("undo deleting a message")
        await until(lambda: user.texts == ["say:A", "A"])
        assert (user.chat, user.listed) == (emptied, ["Today", "say:A"])
