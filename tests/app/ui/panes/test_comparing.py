"""Send to all panes: one box, and going on with the winner."""

from inglenook.models.hardware import Hardware
from inglenook.ui.panes.message_box import MessageBox
from inglenook_engine.options import Device
from tests.support.waiting import until


def boxes(user):
    return [box.editor.text() for box in user.window.findChildren(MessageBox) if box.isVisible()]


def asked(pane):
    return [message.text for message in pane.conversation.branch if message.role == "user"]


async def compare(user):
    await user.command("Compare")
    await until(lambda: user.popup)
    await user.pick("second")
    return user.window.panes.all


async def test_compare_goes_on_from_the_chat_with_one_box_and_titles_that_differ(launch):
    async with launch() as user:
        await user.ask("Bread")
        left, right = await compare(user)
        await user.ask("More")
        assert boxes(user) == [""]
        assert asked(left) == asked(right) == ["Bread", "More"]
        assert sorted(user.listed) == ["Today", "first · Bread", "second · Bread"]
        user.press("Ctrl+N")
        assert [(asked(p), p.conversation.model) for p in (left, right)] == [
            ([], "first"),
            ([], "second"),
        ]


async def test_no_draft_is_lost_or_sent_unseen_by_sharing_the_box(launch, tmp_path):
    (tmp_path / "private.txt").write_text("Words")
    async with launch() as user:
        user.type("Left")
        await user.drop(tmp_path / "private.txt")
        await user.chat.files.finished()
        user.press("Ctrl+\\")
        user.type("Right")
        user.pane.box.to_all.click()
        assert boxes(user) == ["Right"]
        await user.ask("!")
        user.press("F6")
        user.type("Next")
    async with launch() as user:
        assert boxes(user) == ["Next"]
        user.pane.box.to_all.click()
        left, right = user.window.panes.all
        assert [pane.box.editor.text() for pane in (left, right)] == ["Left", "Next"]
        assert asked(left) == asked(right) == ["Right!"]
        assert not any(pane.conversation.branch[0].attachments for pane in (left, right))
        assert left.tray.isVisible()
        assert user.focus is right.box.editor


async def test_each_pane_takes_a_queued_message_when_it_is_ready(launch, machine):
    async with launch() as user:
        left, right = await compare(user)
        for name in ("first", "second"):
            vars(machine.scripts[name]).update(forever=True, token_seconds=0.002)
        await user.send("One")
        user.type("Two")
        user.press("Return")
        await until(lambda: user.reads().count("Two") == 1)
        machine.scripts["first"].forever = False
        await left.conversation.finished()
        assert (asked(left), asked(right)) == (["One", "Two"], ["One"])
        assert "Still to go to second" in user.reads()
        machine.scripts["second"].forever = False
        await right.conversation.finished()
        assert asked(right) == ["One", "Two"]


async def test_one_stop_stops_all(launch):
    async with launch() as user:
        await compare(user)
        for stop in (
            lambda: user.click("Stop all"),
            lambda: user.press("Esc"),
            lambda: user.press("Ctrl+."),
        ):
            await user.send("forever")
            assert len(user.services.chats.writing.value) == 2
            stop()
            assert not user.services.chats.writing.value


async def test_keep_this_one_takes_the_draft_along_and_can_be_undone(launch, tmp_path):
    (tmp_path / "notes.txt").write_text("Words")
    async with launch() as user:
        left, right = await compare(user)
        chats = [left.conversation, right.conversation]
        await user.ask("One")
        user.type("Next")
        await user.drop(tmp_path / "notes.txt")
        await chats[0].files.finished()
        user.click("Keep this one", right)
        await user.window.shell.critical_tasks.wait()
        assert (user.window.panes.all, boxes(user)) == ([right], ["Next"])
        assert [len(chat.chat.value.attached) for chat in chats] == [0, 1]
        assert "first · One" in user.listed
        assert user.focus is right.box.editor
        user.click("Undo")
        await until(lambda: user.window.panes.comparison)
        assert [pane.conversation for pane in user.window.panes.all] == chats
        assert boxes(user) == ["Next"]


async def test_closing_the_pane_that_holds_the_draft_leaves_it_in_the_box(launch):
    async with launch() as user:
        user.press("Ctrl+\\", "Ctrl+\\")
        user.pane.box.to_all.click()
        user.type("Kept")
        heir = user.window.panes.all[1]
        user.press("Ctrl+W")
        assert (user.pane, user.focus) == (heir, heir.box.editor)
        await user.window.shell.critical_tasks.wait()
        assert (len(user.window.panes.all), boxes(user)) == (2, ["Kept"])


async def test_an_edit_of_the_last_message_goes_to_the_panes_that_got_it(launch):
    async with launch() as user:
        left, right = await compare(user)
        await user.ask("Typo")
        user.press("Up")
        user.type(" mended")
        user.press("Ctrl+Return")
        await until(lambda: asked(left) == asked(right) == ["Typo mended"])
        user.pane.box.to_all.click()
        user.press("Up")
        user.type(" here")
        user.press("Return")
        await user.window.shell.critical_tasks.wait()
        assert (asked(left), asked(right)) == (["Typo mended here"], ["Typo mended"])


async def test_tab_goes_from_a_pane_to_its_own_footer(launch):
    async with launch() as user:
        left, _ = await compare(user)
        left.tools.setFocus()
        user.press("Backtab")
        assert left.header.isAncestorOf(user.focus)


def has_read(script, text):
    cached = (
        bytes(t for (t,) in cells if t < 256)
        for m in script.models
        for cells in list(m.cells.values())
    )
    return any(text in each for each in cached)


async def test_every_compared_model_loads_and_reads_the_draft_before_send(
    launch, machine, tmp_path
):
    (tmp_path / "notes.txt").write_text("Words in a file")
    async with launch() as user:
        panes = await compare(user)
        await user.drop(tmp_path / "notes.txt")
        user.type("Which is better?")
        scripts = [machine.scripts[name] for name in ("first", "second")]
        for text in (b"Which is better?", b"Words in a file"):
            await until(lambda text=text: all(has_read(script, text) for script in scripts))
        assert panes[1].conversation.chat.value.draft == ""
        panes[0].conversation.files.remove("notes.txt")
        await until(lambda: not has_read(scripts[1], b"Words in a file"))


async def test_compared_models_that_do_not_fit_together_do_not_unload_each_other(launch, machine):
    machine.hardware = Hardware((Device("CPU", "", "cpu", 10**9, 10**10),))
    for name in ("first", "second"):
        machine.scripts[name].memory = {"CPU": 10**9}
    async with launch() as user:
        panes = await compare(user)
        for _ in range(2):
            user.type("a")
            await until(lambda: not user.window.shell.tasks)
        assert len(machine.recipes) == 1
        await user.ask("say:Both")
        await until(lambda: [pane.conversation.branch[-1].text for pane in panes] == ["Both"] * 2)


async def test_keep_this_one_stops_the_others_and_lets_the_winner_go_on(launch, machine):
    async with launch() as user:
        left, right = await compare(user)
        loser = left.conversation
        for name in ("first", "second"):
            vars(machine.scripts[name]).update(forever=True, token_seconds=0.002)
        await user.send("One")
        user.type("Two")
        user.press("Return")
        await until(lambda: "Two" in user.reads())
        user.click("Keep this one", right)
        assert user.services.chats.writing.value == {right.conversation.id}
        machine.scripts["second"].forever = False
        await right.conversation.finished()
        assert (asked(right), loser.branch[-1].state) == (["One", "Two"], "stopped")
        assert [message.text for message in loser.queue.messages] == ["Two"]


async def test_a_pane_that_joins_a_comparison_gets_the_chat_so_far(launch):
    async with launch() as user:
        await compare(user)
        await user.ask("Bread")
        user.press("Ctrl+\\")
        await until(lambda: user.popup)
        await user.pick("first")
        assert [asked(pane) for pane in user.window.panes.all] == [["Bread"]] * 3


async def test_titles_follow_a_change_of_model_even_if_their_words_differ(launch):
    async with launch() as user:
        left, right = await compare(user)
        await user.ask("Bread")
        left.conversation.state.change(title="first · Baking")
        right.conversation.state.change(title="second · Bread (fork) (fork)")
        left.choose_model("second")
        right.choose_model("first")
        await user.ask("More")
        assert sorted(user.listed) == ["Today", "first · Bread", "second · Baking"]
