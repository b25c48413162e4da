"""What the window says about a context that grows, and how the user lets it grow further."""

import pytest

from inglenook.ui.window.actions import Command
from tests.support.waiting import until


@pytest.fixture
def script(machine):
    script = machine.scripts["first"]
    script.first_context, script.context, script.context_if_agreed = 256, 16_384, 32_768
    return script


def agreed(user):
    own = user.services.settings.value.models.get("first")
    return bool(own and own.load.context_before_speed)


async def test_chat_settings_show_the_reach_and_lead_to_the_models_settings(launch, script):
    async with launch() as user:
        await user.ask("Hi")
        await until(lambda: user.pane.box.meter.count.text().endswith("/ 16k"))
        user.press("Ctrl+;")
        section = user.window.panels.panel.context
        await until(lambda: "up to 16,384 tokens" in section.summary.text())
        assert "32,768 tokens if layers move off the GPU" in section.summary.text()
        section.allow.click()
        assert agreed(user)
        section.change.click()
        assert user.window.pages.current is Command.MODELS


async def test_raising_the_context_asks_before_layers_may_move(launch, script, machine):
    async with launch() as user:
        await user.ask("Hi")
        user.pane.transcript.requested.emit("raise_context", user.chat.branch[0].id)
        assert ("makes replies slower" in user.notice, agreed(user)) == (True, False)
        user.click("Allow")
        await user.ask("Again")
        assert machine.recipes[-1].options.context_before_speed


async def test_the_user_is_told_when_a_growth_moves_layers(launch, script):
    script.growth_note = "2 of 9 layers moved off the GPU."
    async with launch() as user:
        await user.ask("Hi")
        assert not user.notice
        await user.ask("x" * 300)
        assert user.notice == script.growth_note
        assert script.growth_note in user.reads(user.sidebar)
