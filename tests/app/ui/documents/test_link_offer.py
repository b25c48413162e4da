"""Attaching a link from the message box, over a stand-in for the network."""

from tests.support.waiting import until
from tests.support.web_standin import Web


async def test_a_link_is_offered_or_asked_for_and_fetched_only_on_request(launch, monkeypatch):
    (web := Web(monkeypatch)).page("site.test/herons", "<p>Herons nest in trees.")
    async with launch() as user:
        user.paste("🐦 What does https://site.test/herons say?")
        await until(user.pane.tray.links.isVisible)
        user.press("Return")
        await until(lambda: user.chat.branch)
        assert (web.lookups, user.pane.tray.links.isVisible()) == ([], False)
        user.paste("https://site.test/herons")
        user.click("Attach this link")
        await user.chat.files.finished()
        [document] = await user.chat.files.load(user.chat.chat.value.attached)
        assert document.text == "Herons nest in trees."
        await user.command("Attach a link")
        await until(lambda: user.popup)
        user.popup.field.setText("file:///notes.txt")
        user.popup.field.returnPressed.emit()
        assert "Only http and https links can be attached." in user.reads(user.popup)
        user.popup.close()
