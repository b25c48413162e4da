"""A long chat in the window: the mark, and the panel behind it."""

from inglenook.ui.panels.summary_panel import SummaryPanel
from tests.support.sample_chats import archive, store, thread
from tests.support.waiting import until


async def outgrown(user, script):
    script.context = 4096
    script.reply = lambda r: "Gist." if "Write a summary" in r.messages[-1].content else "Noted."
    await user.open("Long")
    user.pane.box.setFocus()
    await user.ask("Hi")
    report = user.chat.branch[-1].report
    user.pane.transcript.reveal(report.first_sent)
    assert f"{report.messages_summarised} earlier messages were summarised" in user.reads()
    user.click("See or edit")
    return user.window.findChild(SummaryPanel)


async def sent_with(user, script, text):
    user.pane.box.setFocus()
    await user.ask(text)
    return "".join(turn.content for turn in script.requests[-1].messages)


async def test_the_user_reads_and_edits_the_summary_or_chooses_the_cut(launch, machine):
    store(archive(thread(*["x" * 150] * 20), title="Long", model="first"))
    async with launch() as user:
        panel = await outgrown(user, script := machine.scripts["first"])
        assert panel.editor.toPlainText() == "Gist."
        user.press("Ctrl+A", "Delete")
        assert "cannot be empty" in panel.status.text()
        user.type("Miso")
        assert "You edited it." in panel.status.text()
        assert "Miso" in await sent_with(user, script, "Next")

        user.click("Auto-summarise", panel)
        assert "Miso" not in await sent_with(user, script, "Next")
        user.pane.transcript.reveal(user.chat.branch[-1].report.first_sent)
        assert any("no longer fit and were not sent" in line for line in user.reads())


async def test_a_discarded_summary_is_written_again_and_undo_brings_it_back(launch, machine):
    store(archive(thread(*["x" * 150] * 20), title="Long", model="first"))
    async with launch() as user:
        panel = await outgrown(user, script := machine.scripts["first"])
        script.reply = "Better."
        user.click("Write it again")
        await until(lambda: panel.editor.toPlainText() == "Better.")
        user.click("Undo")
        assert panel.editor.toPlainText() == "Gist."
        assert "Better." not in await sent_with(user, script, "Next")


async def test_a_reply_says_that_its_summary_failed_and_leads_to_another_try(launch, machine):
    store(archive(thread(*["x" * 150] * 20), title="Long", model="first"))
    script = machine.scripts["first"]
    script.context = 4096
    script.reply = lambda r: "" if "Write a summary" in r.messages[-1].content else "Noted."
    async with launch() as user:
        user.services.settings.change(read_ahead=False)
        await user.open("Long")
        await sent_with(user, script, "Hi")
        words = "Earlier messages were left out, with no summary. The model wrote nothing"
        await until(lambda: any(line.startswith(words) for line in user.reads()))
        user.click("Summary…")
        script.reply = "Gist."
        user.click("Try again")
        assert "Gist." in await sent_with(user, script, "Next")
