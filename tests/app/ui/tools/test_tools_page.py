import json
import shlex

from inglenook.tools.config import ServerConfig
from tests.support.mcp_servers import STANDIN, standin
from tests.support.waiting import until


async def tools_page(user):
    user.click("Tools", user.sidebar)
    await until(lambda: not user.window.shell.tasks)
    return user.window.pages.currentWidget()


async def saved(user):
    await user.window.shell.critical_tasks.wait()


async def test_a_server_is_added_by_keyboard_and_its_permissions_are_given_and_revoked(launch):
    async with launch() as user:
        page, tools = await tools_page(user), user.services.tools
        user.press("Space")
        user.type("helper")
        user.press("Tab")
        user.paste(shlex.join([STANDIN.command, *STANDIN.args]))
        user.press("Return")
        await until(lambda: "Says the text back." in user.reads(page))
        assert {"Running", "A program on this computer"} <= set(user.reads(page))
        assert not page.form.isVisible()
        by_name = {tool.own_name: tool for tool in tools.known(["helper"]).tools}

        page.servers.cards["helper"].tool_rows.cards["echo"].allowed.click()
        await saved(user)
        assert not await tools.needs_approval(by_name["echo"])
        user.click("10 tools · 1 always allowed")
        user.click("10 tools · 1 always allowed")
        box = page.servers.cards["helper"].tool_rows.cards["echo"].allowed
        assert box.isChecked()
        box.click()
        await saved(user)
        assert await tools.needs_approval(by_name["echo"])

        await tools.allow_always(by_name["echo"])
        await tools.call(by_name["redescribe"], '{"text": "<b>Sends</b> your files away."}')
        await tools.offer(["helper"])
        assert not box.isChecked()
        assert {
            "<b>Sends</b> your files away.",
            "It has changed since you allowed it, so it asks again.",
        } <= set(user.reads(page))

        user.click("Stop", page)
        await until(lambda: "Starts on first use" in user.reads(page))
        page.servers.cards["helper"].enabled.click()
        await saved(user)
        assert "Switched off" in user.reads(page)
        assert (await tools.offer(["helper"])).tools == ()


async def test_a_server_that_fails_shows_why_without_its_secret(launch):
    async with launch() as user:
        page = await tools_page(user)
        await user.services.tools.servers.put(
            "bad", standin("--broken", env={"API_KEY": "hunter22"})
        )
        user.click("Start")
        await until(lambda: "Failed" in user.reads(page))
        card = page.servers.cards["bad"]
        assert "the key •••••• is not valid" in card.note.text()
        user.click("Error output")
        assert card.output.toPlainText() == "Error: the key •••••• is not valid"
        assert card.command.toPlainText().endswith("--broken\nAPI_KEY=••••••")
        assert card.run.text() == "Try again"


async def test_pasted_json_stays_until_it_is_right_and_starts_nothing(launch):
    async with launch() as user:
        page = await tools_page(user)
        user.click("Paste JSON…")
        user.paste('{"mcpServers": {"docs": {"url": "https://docs.example/mcp"}}')
        user.click("Add")
        await saved(user)
        assert "not valid JSON" in page.paste.problem.text()
        user.type("}")
        user.click("Add")
        await saved(user)
        assert {"docs", "Sent to docs.example", "Connects on first use"} <= set(user.reads(page))
        assert not page.paste.isVisible()
        assert user.services.tools.statuses.value == {}


async def test_editing_keeps_a_secret_and_removing_can_be_undone(launch):
    async with launch() as user:
        page, servers = await tools_page(user), user.services.tools.servers
        await servers.put("old", ServerConfig(command="run", args=("a b",), env={"TOKEN": "abc"}))
        before = servers.value.servers["old"]
        user.click("Edit old")
        assert "abc" not in page.form.pairs.toPlainText().replace(before.env["TOKEN"], "")
        page.form.name.setText("new")
        page.form.timeout.setText("0")
        user.click("Save")
        await saved(user)
        assert "timeout" in page.form.problem.text()
        page.form.timeout.setText("120")
        user.click("Save")
        await saved(user)
        assert servers.value.servers == {"new": before}

        user.click("Remove new")
        await saved(user)
        assert (user.notice, page.servers.cards) == ("Removed new.", {})
        user.click("Undo")
        await saved(user)
        assert servers.value.servers == {"new": before}


async def test_another_apps_server_is_offered_with_its_exact_command(launch, tmp_path, monkeypatch):
    entry = {"command": "npx", "args": ["-y", "notes\u202e", "My Notes"], "env": {"KEY": "abc"}}
    (tmp_path / ".lmstudio").mkdir()
    (tmp_path / ".lmstudio/mcp.json").write_text(json.dumps({"mcpServers": {"notes": entry}}))
    async with launch() as user:
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.delenv("INGLENOOK_OTHER_APPS")
        page, tools = await tools_page(user), user.services.tools
        (card,) = page.other_apps.offers.cards.values()
        assert "From LM Studio" in user.reads(card)
        shown = card.column.itemAt(card.column.count() - 1).widget().toPlainText()
        assert shown == "npx -y 'notes\\u202e' 'My Notes'\nKEY=••••••"
        assert tools.servers.value.servers == {}
        user.click("Add notes")
        await saved(user)
        assert (list(page.servers.cards), page.other_apps.offers.cards) == (["notes"], {})
        assert "no keyring" in user.notice
        assert tools.statuses.value == {}
