"""Where a message goes is shown before Send, and nothing that the user prepared is lost."""

from msgspec.structs import replace
from PySide6.QtCore import QTimer

from inglenook.chats.kept import Presets
from inglenook.chats.records import ChatSettings
from inglenook.settings import ModelSettings, Remote
from inglenook.ui.panes.send_preparer import SendPreparer
from inglenook.ui.transcript.message_editor import MessageEditor
from inglenook_engine.options import LoadOptions
from tests.support.remote_standin import standing_in
from tests.support.waiting import until


def says(user, pane):
    return " ".join(user.reads(pane))


def open_edits(user):
    return [e.box.text() for e in user.pane.findChildren(MessageEditor) if e.isVisible()]


async def test_send_to_all_names_the_other_panes_server_in_a_local_pane(launch):
    async with launch() as user, standing_in() as standin:
        remote = Remote(address=standin.address, models=("big/model",))
        user.services.settings.change(remotes=(remote,))
        local, leaves = user.pane, f"goes to {standin.host} on this computer"
        await user.ask("Hi")
        user.press("Ctrl+\\")
        far = user.pane
        far.choose_model(f"big/model @ {standin.host}")
        assert leaves in says(user, far)
        assert leaves not in says(user, local)
        far.box.to_all.click()
        assert leaves in says(user, local.box)
        user.window.panes.activate(local)
        user.press("Ctrl+N")
        assert leaves in says(user, local.box)
        assert "Nothing you write" not in says(user, local)
        far.choose_model("second")
        assert leaves not in says(user, user.window)
        assert "Nothing you write" in says(user, local)


async def test_rpc_servers_are_named_in_a_chat_under_way_unless_its_model_stays_off_them(launch):
    async with launch() as user, standing_in() as standin:
        await user.ask("Hi")
        user.services.settings.change(rpc_servers=(standin.host,))
        assert f"to the RPC server {standin.host} " in says(user, user.pane)
        user.services.settings.change(models={"first": ModelSettings(load=LoadOptions(devices=()))})
        assert "RPC server" not in says(user, user.pane)


async def test_after_escape_the_pane_does_not_read_the_cancelled_prompt_ahead(launch, machine):
    async with launch() as user:
        script = machine.scripts["first"]
        await user.ask("Hi")
        script.read_seconds = 60
        user.paste("x" * 2000)
        user.press("Return")
        await until(lambda: script.model.decoding)
        user.press("Esc")
        await user.chat.finished()
        await until(lambda: not script.model.decoding)
        script.read_seconds, preparer = 0, user.pane.findChild(SendPreparer)
        await until(lambda: not preparer.findChild(QTimer).isActive())
        await user.chat.next_prompt.ended()
        queue = user.services.models.ready("first").status.queue
        await until(lambda: not queue.value.running + queue.value.waiting)
        assert script.model.tokens_read < 1000


async def test_a_split_starts_with_the_same_settings(launch):
    async with launch() as user:
        user.chat.state.set_settings(settings := ChatSettings(system_prompt="Be brief."))
        user.press("Ctrl+\\")
        user.pane.box.to_all.click()
        await user.ask("Hi")
        for pane in user.window.panes.all:
            await pane.conversation.finished()
            assert pane.conversation.chat.value.settings == settings
            assert "Be brief." in await pane.conversation.state.prompt(
                pane.conversation.branch[1].id
            )


async def test_an_edit_survives_switching_chats_until_it_is_sent_or_cancelled(launch):
    async with launch() as user:
        await user.ask("Hi")
        user.pane.edit_last()
        user.type(" again")
        user.press("Ctrl+N")
        await user.open("Hi")
        assert open_edits(user) == ["Hi again"]
        user.click("Cancel")
        user.press("Ctrl+N")
        await user.open("Hi")
        assert open_edits(user) == []
        user.pane.edit_last()
        user.type(" there")
        user.press("Ctrl+Return")
        await until(lambda: user.texts[0] == "Hi there")
        await user.chat.state.switch(user.chat.branch[0].id, -1)
        assert (user.texts[0], open_edits(user)) == ("Hi", [])


async def test_an_edit_survives_a_restart(launch):
    async with launch() as user:
        await user.ask("Hi")
        user.pane.edit_last()
        user.type(" again")
    async with launch() as user:
        assert open_edits(user) == ["Hi again"]


async def test_new_chat_leaves_an_attached_file_in_its_own_chat(launch, tmp_path):
    (tmp_path / "notes.txt").write_text("Notes")
    async with launch() as user:
        old = user.chat
        old.files.attach([tmp_path / "notes.txt"])
        user.press("Ctrl+N")
        assert user.chat is not old
        await old.files.finished()
        user.window.panes.open(old)
        user.press("Ctrl+N")
        assert (len(old.chat.value.attached), user.chat.chat.value.attached) == (1, ())


async def test_a_preset_cannot_take_the_built_in_name(launch):
    async with launch() as user:
        await user.command("Chat settings")
        user.click("Save as a preset")
        user.type(" default  SETTINGS")
        user.press("Return")
        assert "built-in preset" in says(user, user.popup)
        assert user.services.presets.value == {}
        await user.pick(" too")
        assert list(user.services.presets.value) == ["default SETTINGS too"]


async def test_a_stored_preset_with_the_built_in_name_is_kept_under_another(launch):
    async with launch() as user:
        kept, own = user.services.chats.kept, replace(ChatSettings(), system_prompt="Mine")
        kept.set("presets", {"Default settings": own})
        assert Presets(kept).value == {"Default settings 2": own}
