"""Typing the next message during a reply."""

from tests.support.waiting import until


def asked(chat):
    return [message.text for message in chat.branch if message.role == "user"]


async def begin_reply(user, machine):
    vars(script := machine.scripts["first"]).update(forever=True, token_seconds=0.002)
    await user.send("First")
    return script


async def queue(user, text):
    user.type(text)
    user.press("Return")
    await until(lambda: text in user.reads())


async def test_a_queued_message_shows_its_files_and_goes_from_a_chat_that_is_not_showing(
    launch, machine, tmp_path
):
    (tmp_path / "notes.txt").write_text("Words")
    async with launch() as user:
        script, chat = await begin_reply(user, machine), user.chat
        await user.drop(tmp_path / "notes.txt")
        await chat.files.finished()
        user.type("Second")
        user.click("Queue")
        await until(lambda: {"Second", "notes.txt"} <= {*user.reads()})
        assert (user.pane.box.editor.text(), user.pane.tray.isVisible()) == ("", False)
        user.press("Ctrl+N")
        assert "Second" not in user.reads()
        script.forever = False
        await chat.finished()
        assert (asked(chat), user.texts) == (["First", "Second"], [])


async def test_stop_is_there_beside_text_and_what_it_holds_survives_a_restart(launch, machine):
    async with launch() as user:
        script = await begin_reply(user, machine)
        await queue(user, "Second")
        user.type("Draft")
        user.click("Stop")
        await user.chat.finished()
        assert "1 message not sent" in user.reads()
    script.forever = False
    async with launch() as user:
        assert asked(user.chat) == ["First"]
        user.click("Send the messages that were not sent")
        await until(lambda: asked(user.chat) == ["First", "Second"])
        assert user.pane.box.editor.text() == "Draft"


async def test_a_message_waits_while_it_is_edited(launch, machine):
    async with launch() as user:
        script = await begin_reply(user, machine)
        await queue(user, "Second")
        user.press("Up")
        user.type(" no")
        user.press("Esc")
        assert user.chat.activity.value
        user.press("Up")
        script.forever = False
        await user.chat.finished()
        user.type(" thought")
        user.press("Return")
        assert asked(user.chat) == ["First", "Second thought"]
        assert user.focus is user.pane.box.editor


async def test_an_edit_that_is_left_unfinished_is_kept_and_not_sent(launch, machine):
    async with launch() as user:
        script, chat = await begin_reply(user, machine), user.chat
        await queue(user, "Second")
        user.press("Up")
        user.type(" half")
        user.press("Ctrl+N")
        script.forever = False
        await chat.finished()
        assert [message.text for message in chat.queue.messages] == ["Second half"]


async def test_a_message_is_removed_from_the_keyboard_and_undo_puts_it_back(launch, machine):
    async with launch() as user:
        script = await begin_reply(user, machine)
        await queue(user, "Second")
        await queue(user, "Third")
        user.press("Backtab", "Backtab", "Backtab", "Space")
        await until(lambda: user.notice)
        assert [message.text for message in user.chat.queue.messages] == ["Third"]
        assert user.focus is user.pane.box.editor
        user.click("Undo")
        script.forever = False
        await user.chat.finished()
        assert asked(user.chat) == ["First", "Second", "Third"]


async def test_an_edit_takes_a_file_off_a_queued_message_unless_it_is_cancelled(
    launch, machine, tmp_path
):
    async with launch() as user:
        await begin_reply(user, machine)
        for name in ("kept.txt", "wrong.txt"):
            (tmp_path / name).write_text(f"Words of {name}")
            await user.drop(tmp_path / name)
        await user.chat.files.finished()
        await queue(user, "Second")
        user.press("Up")
        user.click("Remove kept.txt")
        user.press("Esc", "Up", "Backtab", "Space", "Return")
        assert [file.name for file in user.chat.queue.messages[0].attachments] == ["kept.txt"]


async def test_in_a_low_pane_the_queue_takes_one_line_until_it_is_asked_for(launch, machine):
    async with launch() as user:
        await begin_reply(user, machine)
        await queue(user, "Second")
        user.pane.input.own.queue.fit_within(150)
        assert "Second" not in user.reads()
        assert "1 queued until the reply ends" in user.reads()
        user.press("Up")
        user.type(" thought")
        user.press("Return")
        user.click("Show the queued messages")
        assert "Second thought" in user.reads()
