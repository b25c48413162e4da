import pytest

from inglenook.ui.window.actions import Command
from tests.support.scripted_app import add_scripted_models
from tests.support.waiting import until


async def test_send_to_all_compares_models_and_each_pane_has_its_own_stop(launch, machine):
    async with launch() as user:
        for name in ("first", "second"):
            vars(machine.scripts[name]).update(reply=name, forever=True, token_seconds=0.002)
        user.press("Ctrl+\\", "Ctrl+Shift+L")
        await user.pick("second")
        user.pane.box.to_all.click()
        await user.send("Compare")
        left, right = user.window.panes.all
        await until(lambda: all(pane.conversation.branch[1].text[6:] for pane in (left, right)))
        assert left.conversation.branch[1].text.startswith("first")
        assert right.conversation.branch[1].text.startswith("second")
        user.click("Stop", left)
        assert not left.conversation.activity.value
        assert right.conversation.activity.value


async def test_closing_a_pane_or_switching_chats_lets_the_reply_finish(launch, machine):
    async with launch() as user:
        vars(machine.scripts["first"]).update(forever=True, token_seconds=0.002)
        await user.send("Switched")
        switched = user.chat
        user.press("Ctrl+N", "Ctrl+\\")
        await user.send("Closed")
        closed = user.chat
        user.press("Ctrl+W")
        assert len(user.window.panes.all) == 1
        assert user.services.chats.writing.value == {switched.id, closed.id}
        machine.scripts["first"].forever = False
        await until(lambda: not user.services.chats.writing.value)
        assert switched.branch[1].state == closed.branch[1].state == "complete"


async def test_there_are_at_most_four_panes_and_they_fit_the_smallest_window(launch):
    async with launch() as user:
        user.press(*["Ctrl+\\"] * 6)
        panes = user.window.panes.all
        assert len(panes) == 4
        user.window.frame.resize(720, 480)
        await until(lambda: panes[3].width() == pytest.approx(336, abs=8))
        assert user.sidebar.isHidden()
        assert user.pane.box.editor.hasFocus()
        for pane in panes:
            assert pane.box.button.visibleRegion().boundingRect() == pane.box.button.rect()
            assert pane.box.editor.width() > 240


@pytest.mark.parametrize(
    ("gpu_layers", "cpus", "gathered"), [(0, 1, True), (4, 1, True), (9, 1, False), (0, 999, False)]
)
async def test_text_comes_in_lots_while_a_model_needs_the_cpu_and_its_end_never_waits(
    launch, machine, monkeypatch, gpu_layers, cpus, gathered
):
    monkeypatch.setattr("os.cpu_count", lambda: cpus)
    monkeypatch.setattr("inglenook.chats.writer.GATHER_SECONDS", 3600)
    script = machine.scripts["first"]

    async def text_after_a_step():
        before = len(script.model.batches)
        await until(lambda: len(script.model.batches) > before)
        return user.texts[1]

    async with launch() as user:
        script.context = 2**20  # A repeating reply is drafted, and would soon fill a small context.
        vars(script).update(gpu_layers=gpu_layers, token_seconds=0.002, forever=True)
        await user.send("Hi")
        await until(lambda: user.texts[1])
        seen = {await text_after_a_step() for _ in range(60)}
        assert (len(seen) < 10) == gathered  # Any other event, such as a status, ends a lot.
        script.forever = False
        await user.chat.finished()
        assert user.texts[1].startswith("Hello there." * 2)


async def test_panes_name_their_chats_and_a_notice_leaves_their_buttons_free(launch):
    async with launch() as user:
        await user.ask("<b>Left</b>")
        left = user.pane.header
        user.press("Ctrl+Shift+C", "Ctrl+\\")
        assert left.title.text() == "<b>Left</b>"
        assert user.notice
        assert user.window.shell.notice.y() >= left.height()


async def test_a_notice_leaves_the_name_of_a_single_panes_model_in_view(launch):
    async with launch() as user:
        await user.ask("Hi")
        user.press("Ctrl+Shift+C")
        assert user.notice
        assert user.window.shell.notice.y() >= user.pane.header.height()


async def test_stepping_through_chats_passes_over_those_in_other_panes(launch):
    async with launch() as user:
        await user.ask("Older")
        user.press("Ctrl+N")
        await user.ask("Newer")
        user.press("Ctrl+\\", "Ctrl+PgDown")
        await until(lambda: user.texts)
        assert (user.texts[0], user.pane) == ("Older", user.window.panes.all[1])


async def test_a_chat_is_never_open_in_two_panes(launch):
    async with launch() as user:
        await user.ask("Once")
        user.press("Ctrl+\\")
        await user.open("Once")
        assert user.pane is user.window.panes.all[0]
        assert not user.window.panes.all[1].conversation.branch


async def test_the_layout_returns_at_the_next_launch(launch):
    async with launch() as user:
        await user.ask("Left")
        user.press("Ctrl+\\", "Ctrl+Shift+L")
        await user.pick("second")
        user.press("Ctrl+;")
        user.type("Be brief.")
        user.window.frame.resize(700, 500)
    async with launch() as user:
        left, right = (pane.conversation for pane in user.window.panes.all)
        assert (left.chat.value.title, left.model) == ("Left", "first")
        assert (right.chat.value.settings.system_prompt, right.model) == ("Be brief.", "second")
        assert user.chat is right
        assert user.window.frame.size().toTuple() == (700, 500)


async def test_a_layout_that_makes_no_sense_gives_one_empty_pane(launch):
    async with launch() as user:
        user.services.window_state.remember("panes", {"seats": [{"chat": "gone"}], "active": 7})
    async with launch() as user:
        assert len(user.window.panes.all) == 1
        user.services.window_state.remember("panes", [1, 2])
    async with launch() as user:
        assert len(user.window.panes.all) == 1


async def test_the_picker_offers_only_chat_models_and_leads_to_the_models_page(launch, home):
    async with launch() as user:
        (home / "models" / "broken.gguf").write_bytes(b"GGUF")
        await user.services.library.scan()
        user.click("Model: first")
        assert [choice.title for choice in user.popup.showing] == [
            "first",
            "second",
            "Get more models…",
        ]
        await user.pick("no such model")
        assert user.window.pages.current is Command.MODELS
        user.window.pages.currentWidget().chosen.emit("second")
        assert (user.window.pages.current, user.chat.model) == (None, "second")


async def test_a_first_run_takes_the_first_model_to_arrive(launch, home, tmp_path):
    (home / "models").rename(tmp_path / "elsewhere")
    async with launch() as user:
        assert user.pane.welcome.guide.isVisible()
        user.type("Hello")
        user.press("Return")
        assert "no model yet" in user.pane.box.problem.text()
        await user.services.library.add(tmp_path / "elsewhere" / "second.gguf")
        await until(lambda: not user.pane.welcome.first_run)
        await user.ask("!")
        assert (user.chat.model, user.texts) == ("second", ["Hello!", "Hello there."])


async def test_a_model_that_is_not_found_at_launch_is_explained(launch):
    async with launch("frist") as user:
        assert "Did you mean first?" in user.notice


async def test_a_dropped_file_is_judged_by_its_content(launch, home, tmp_path):
    async with launch() as user:
        (tmp_path / "notes.txt").write_text("Words")
        await user.drop(tmp_path / "notes.txt")
        await user.chat.files.finished()
        assert [file.name for file in user.chat.chat.value.attached] == ["notes.txt"]
        (tmp_path / "page.gguf").write_text("<!DOCTYPE html>")
        await user.drop(tmp_path / "page.gguf")
        assert "page.gguf" in user.notice
        assert user.chat.model == "first"
        dropped = tmp_path / "ein Modéll.bin"
        dropped.write_bytes((home / "models" / "first.gguf").read_bytes())
        await user.drop(dropped)
        assert (await user.services.library.find(user.chat.model)).path == dropped
        assert user.pane.box.editor.text() == ""


async def test_a_model_given_by_its_path_still_replies_after_a_restart(launch, home, tmp_path):
    (given := tmp_path / "given.gguf").write_bytes((home / "models" / "first.gguf").read_bytes())
    async with launch(str(given)) as user:
        await user.ask("One")
    async with launch() as user:
        await user.ask("Two")
        reply = user.chat.branch[-1]
        assert (reply.model, reply.problem, reply.text) == ("given", None, "Hello there.")


async def test_copies_with_one_title_are_told_apart_by_their_names(launch):
    add_scripted_models("twin-Q8_0", "twin.Q8_0", "twin-Q4_0")
    async with launch() as user:
        user.press("Ctrl+Shift+L")
        titles = [choice.title for choice in user.popup.showing]
        assert titles[:-1] == ["first", "second", "twin", "twin-Q8_0", "twin.Q8_0"]
        await user.pick("twin.Q8_0")
        assert user.pane.header.picker.accessibleName() == "Model: twin.Q8_0"
