"""The window opens on release 27266b5's data folder as its user left it."""

import pytest

from tests.support.scripted_app import ScriptedMachine, add_scripted_models
from tests.support.user import launched
from tests.support.waiting import until


@pytest.fixture
def window(qapp, qtbot, data):
    add_scripted_models()
    return launched(ScriptedMachine())


async def test_the_panes_come_back_with_their_chats_and_sizes(window):
    async with window as user:
        frame, panes = user.window.frame, user.window.panes.all
        assert (frame.width(), frame.height()) == (780, 610)
        assert [[message.text for message in pane.conversation.branch] for pane in panes] == [
            ["Where is Zürich?", "In Switzerland. 🏔", "How do I get there?", "By train."],
            ["What is the code?", "It is 4711."],
            [],
        ]
        empty = panes[2].conversation.chat.value
        assert (empty.model, empty.settings.system_prompt) == ("second", "Speak French.")
        assert user.pane is panes[1]
        assert user.pane.box.editor.text() == "And what do I pack"
        assert user.pane.box.to_all.isChecked()
        frame.resize(1500, 700)
        await until(
            lambda: len({pane.mapTo(frame, pane.rect().topLeft()).y() for pane in panes}) == 1
        )
        assert panes[0].width() / panes[1].width() == pytest.approx(605 / 424, abs=0.05)
        assert not user.sidebar.isVisible()


async def test_a_chat_comes_back_from_the_trash(window):
    async with window as user:
        await user.command("Trash")
        user.click("Restore")
        await until(lambda: "A recipe for quince?" in user.listed)
        chat = await user.services.chats.open_chat("binned")
        assert [message.text for message in chat.branch] == ["A recipe for quince?", "Stew it."]


async def test_imports_that_added_and_updated_chats_can_still_be_undone(window):
    async def undo(name, outcome):
        user.click(f"Undo: {name}")
        await until(lambda: outcome in [" ".join(text.split()) for text in user.reads()])

    async with window as user:
        user.window.side.search()  # Shows the sidebar, where the outcome is told.
        await user.command("Import chats")
        assert {"Owls", "Bread and ovens"} <= {*user.listed}
        await undo("april.json", "1 chat removed. 1 chat put back as before.")
        assert {"Owls", "Bread and ovens", "Bread"} & {*user.listed} == {"Bread"}
        bread = await user.services.chats.open_chat("ad11e1a6310bb707f3ccfe7350d19583")
        assert [message.text for message in bread.branch] == ["How long to knead?", "Ten minutes."]
        await undo("march.json", "1 chat removed.")
        assert "Bread" not in user.listed
        assert "Trip to Zürich" in user.listed
