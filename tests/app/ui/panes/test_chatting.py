import asyncio
import gc
import re

import pytest
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from inglenook.chats.records import ChatSettings
from inglenook.ui.window.actions import Command
from inglenook_engine.errors import ModelFileError
from inglenook_engine.requests import Sampling
from tests.support.user import launched
from tests.support.waiting import until


async def test_the_window_opens_ready_to_type_and_a_message_gets_its_reply(launch):
    async with launch() as user:
        assert user.pane.box.editor.hasFocus()
        assert user.window.frame.windowTitle() == "New chat – Inglenook"
        await user.ask("Good morning")
        assert user.texts == ["Good morning", "Hello there."]
        assert user.pane.transcript.isVisible()
        assert user.pane.box.editor.text() == ""
        assert user.window.frame.windowTitle() == "Good morning – Inglenook"
        assert user.listed == ["Today", "Good morning"]


@pytest.mark.parametrize(
    ("phase", "slow", "by_key"),
    [
        ("loading", {"load_seconds": 60}, True),
        ("reading", {"read_seconds": 1}, False),
        ("writing", {"forever": True, "token_seconds": 0.002}, True),
    ],
)
async def test_stop_works_in_each_phase_and_the_next_reply_is_sound(
    launch, machine, phase, slow, by_key
):
    async with launch() as user:
        script = machine.scripts["first"]
        vars(script).update(slow)
        await user.send("Go on")
        await until(
            lambda: user.chat.activity.value.phase == phase and user.services.models.status.value
        )
        user.press("Esc") if by_key else user.click("Stop")
        await user.chat.finished()
        reply = user.chat.branch[1]
        assert (reply.state, bool(reply.text)) == ("stopped", phase == "writing")
        assert user.pane.box.button.text() == "Send"
        if phase == "loading":
            await until(lambda: not user.services.models.status.value)
        vars(script).update(dict.fromkeys(slow, 0))
        await user.ask("say:Sound")
        assert user.texts == ["Go on", reply.text, "say:Sound", "Sound"]


async def test_keys_pressed_straight_after_send_begin_the_next_message(launch):
    async with launch() as user:
        user.type("One")
        user.press("Return", "Return")
        user.type("Tw")
        await until(lambda: user.texts == ["One", "Hello there."])
        assert user.pane.box.editor.text() == user.chat.chat.value.draft == "Tw"


async def test_what_is_typed_while_the_app_starts_is_kept_and_sent(launch):
    async with launch(early="Qui") as user:
        user.type("ck")
        assert user.chat.chat.value.draft == "Quick"
    async with launch(early="ly\r") as user:
        await until(lambda: user.texts == ["Quickly", "Hello there."])


async def test_a_shortcut_pressed_while_the_app_starts_is_obeyed_before_later_keys(launch):
    async with launch() as user:
        await user.ask("Old")
    async with launch(early_keys="Ctrl+N", early="New\r") as user:
        await until(lambda: user.texts == ["New", "Hello there."])
    async with launch(early_keys="Ctrl+K", early="Old") as user:
        assert user.focus.text() == "Old"
        assert user.chat.chat.value.draft == ""


async def test_a_reply_that_is_cut_short_says_which_limit_it_met(launch, machine):
    async with launch() as user:
        vars(machine.scripts["first"]).update(context=256, forever=True)
        await user.ask("Hi")
        assert "The context is full." in user.reads()
        await until(lambda: user.pane.box.meter.count.text().endswith(" / 256"))
        user.press("Ctrl+N")
        user.chat.state.set_settings(ChatSettings(sampling=Sampling(max_tokens=5)))
        await user.ask("Hi")
        assert "Reached the length limit." in user.reads()


async def test_privacy_is_not_promised_while_rpc_servers_share_the_work(launch):
    async with launch() as user:
        assert any("Nothing you write leaves" in text for text in user.reads())
        user.services.settings.change(rpc_servers=("127.0.0.1:50052",))
        shown = " ".join(user.reads())
        assert "Nothing you write leaves" not in shown
        assert "goes to the RPC server 127.0.0.1:50052 on this computer" in shown


async def test_the_last_message_is_edited_from_the_keyboard(launch):
    async with launch() as user:
        await user.ask("Hi")
        user.press("Ctrl+Shift+E")
        user.type(" again")
        user.press("Ctrl+Return")
        await until(lambda: user.texts == ["Hi again", "Hello there."])
        assert user.chat.state.tree.place(user.chat.branch[0].id).count == 2


async def test_a_message_over_the_limit_is_refused_and_kept(launch):
    async with launch() as user:
        user.paste("é" * 2_000_001)
        user.press("Return")
        assert "4 MB" in user.pane.box.problem.text()
        assert len(user.pane.box.editor.text()) == 2_000_001
        assert user.texts == []


async def test_typing_loads_the_model_which_reads_the_draft_before_send(launch, machine):
    async with launch() as user:
        script = machine.scripts["first"]
        assert script.models == []
        user.type("x" * 300)
        await until(lambda: script.models and script.model.tokens_read > 300)
        await until(lambda: re.fullmatch(r"3\d\d / 8k", user.pane.box.meter.count.text()))
        await user.ask("?")
        assert user.chat.branch[1].report.cached_tokens >= 300


async def test_typing_does_not_try_a_broken_model_again_and_again(launch, machine):
    async with launch() as user:
        machine.scripts["first"].load_error = ModelFileError("It is broken.")
        for _ in range(8):
            user.type("a")
            await until(lambda: not user.window.shell.tasks)
        assert len(machine.recipes) == 1
        await user.ask("b")
        assert user.chat.branch[1].problem.message == "It is broken."


async def test_a_draft_stays_with_its_chat_also_over_a_restart(launch):
    async with launch() as user:
        await user.ask("Old")
        user.type("half a thought")
        user.press("Ctrl+N")
        assert user.pane.box.editor.text() == ""
        await user.open("Old")
        assert user.pane.box.editor.text() == "half a thought"
    async with launch() as user:
        assert user.texts == ["Old", "Hello there."]
        assert user.pane.box.editor.text() == "half a thought"


async def test_what_the_transcript_asks_for_is_done(launch, machine):
    async with launch() as user:
        await user.ask("Question")
        chat, ask = user.chat, user.pane.transcript.requested.emit
        machine.scripts["first"].reply = "Again."
        machine.scripts["second"].reply = "Other."

        async def request(action, at=-1):
            ask(action, chat.branch[at].id)
            if user.popup:
                await user.pick("second")
            await user.window.shell.critical_tasks.wait()
            await chat.finished()
            return user.texts[-1]

        assert await request("retry") == "Again."
        assert await request("previous") == "Hello there."
        assert await request("next") == "Again."
        assert await request("continue") == "Again.Again."
        assert await request("retry_with") == "Other."
        assert user.pane.header.picker.title.text() == "second"
        await request("pin", 0)
        assert chat.branch[0].pinned
        await request("use_cpu")
        assert machine.recipes[-1].options.devices == ()
        user.pane.transcript.edited.emit(chat.branch[0].id, "say:Edited", [])
        await until(lambda: user.texts == ["say:Edited", "Edited"])
        await request("fork", 0)
        await until(lambda: user.chat is not chat)
        assert user.texts == ["say:Edited"]
        ask("raise_context", user.chat.branch[0].id)
        assert user.window.pages.current is Command.MODELS


async def test_find_counts_the_matches_and_escape_leaves_the_reply_running(launch):
    async with launch() as user:
        await user.ask("say:tea, more tea")
        await user.send("forever")
        user.press("Ctrl+F")
        user.type("TEA")
        assert user.pane.find_bar.count.text().endswith(" of 4")
        before = user.pane.find_bar.count.text()
        user.press("Return")
        assert user.pane.find_bar.count.text() != before
        user.press("Shift+Return")
        assert user.pane.find_bar.count.text() == before
        user.press("Esc")
        assert user.pane.box.editor.hasFocus()
        assert user.chat.activity.value


async def test_a_full_disk_is_reported_with_the_text_on_screen_and_quit_asks_first(launch):
    async with launch() as user:

        def limit(pages):
            pragma = f"PRAGMA max_page_count={pages}"
            return user.services.chats._store._writing.run(lambda db: db.execute(pragma).close())

        quits = []
        user.window.closing.connect(lambda: quits.append(True))
        await limit(1)
        user.paste("precious " * 5000)
        await user.ask("words")
        await until(lambda: "is full" in user.notice)
        assert user.texts[0] == "precious " * 5000 + "words"
        user.press("Ctrl+Q")
        assert quits == []
        user.click("Quit anyway")
        assert quits == [True]
        await limit(100_000)
        await user.services.chats.save()
        assert user.notice == "Everything is saved again."


async def test_opening_and_closing_200_chats_leaks_no_widgets_or_tasks(launch):
    async with launch() as user:
        chats, ids = user.services.chats, []
        for number in range(200):
            conversation = chats.new("first")
            await conversation.send(f"Chat {number}")
            conversation.stop()
            ids.append(conversation.id)
        del conversation

        async def visit(chat, in_new_pane):
            if in_new_pane:
                user.press("Ctrl+\\", "Ctrl+I")
            user.window.chats.open(chat)
            await until(lambda: user.chat.id == chat)
            user.press(*(["Ctrl+I", "Ctrl+W"] if in_new_pane else ["Ctrl+N"]))

        async def census():
            await chats.save()
            await until(lambda: len(asyncio.all_tasks()) <= tasks and not user.window.shell.tasks)
            # Qt deletes objects in the order asked, so earlier `deleteLater` calls finish first.
            marker, deleted = QObject(user.window), asyncio.Event()
            marker.destroyed.connect(lambda: deleted.set())
            marker.deleteLater()
            await deleted.wait()
            gc.collect()
            watched = (user.services.settings, user.services.library.models)
            kept = sum(type(each) is type(user.chat) for each in gc.get_objects())
            return len(QApplication.allWidgets()), kept, [len(each._listeners) for each in watched]

        await until(lambda: not chats.workspace.tasks)
        tasks = len(asyncio.all_tasks())
        await visit(ids[0], True)
        before = await census()
        for number, chat in enumerate(ids):
            await visit(chat, in_new_pane=number % 20 == 0)
        assert await census() == before


async def test_a_real_model_answers_in_the_window_and_stop_stops_it(qapp, qtbot, real_model):
    async with launched(None, str(real_model)) as user:
        user.press("Ctrl+;")
        user.window.panels.panel.form.fields["sampling.temperature"].control.setText("0")
        user.press("Esc")
        await user.send("Tell me a long story about a fox.")
        await until(lambda: len(user.texts[1]) > 10, timeout=120)
        user.click("Stop")
        await user.chat.finished()
        assert user.chat.branch[1].state == "stopped"
        await user.send("What is the capital of France?")
        await until(lambda: "Paris" in user.texts[3], timeout=120)
