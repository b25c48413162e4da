"""Reasoning effort, and a remote model's reasoning and context, in the window."""

from inglenook.chats.records import ChatSettings, ReasoningStep, TextStep
from inglenook.settings import SettingsFile
from inglenook.ui.transcript.steps import ReasoningView
from tests.support.remote_standin import DONE, STREAM, chunk, standing_in
from tests.support.waiting import until


async def test_a_models_own_levels_are_offered_and_reach_its_prompt(launch, machine):
    async with launch() as user:
        script = machine.scripts["first"]
        script.template += "{% if enable_thinking %}Effort {{ reasoning_effort }}{% endif %}"
        user.press("Ctrl+;")
        field = user.window.panels.panel.form.fields["reasoning_effort"]
        assert field.isHidden()
        user.chat.state.set_settings(ChatSettings(reasoning_effort="max"))
        user.press("Ctrl+L")
        await user.ask("Hi")
        await until(field.isVisible)
        box = field.control
        assert [*map(box.itemText, range(box.count()))] == ["Default", "Low", "Medium", "High"]
        assert box.currentText() == "High"
        assert user.chat.chat.value.settings.reasoning_effort == "max"
        box.setCurrentText("Low")
        await user.ask("Again")
        assert [
            r.reasoning_effort for r in script.requests if r.messages[-1].content == "Again"
        ] == ["low"]
        user.click("Thinking")
        assert not field.isEnabled()
        user.chat.state.set_settings(ChatSettings())
        assert box.currentText() == "Default"


async def test_a_remotes_answer_moves_to_the_reasoning_at_a_lone_closing_tag(launch):
    async with launch() as user, standing_in() as standin:
        await user.services.models.remote.add(standin.host)
        user.pane.header.picker.click()
        await user.pick("big/model")
        # The comments keep the first words on the screen for a while, as an answer.
        thought = [chunk(content="Two and two.\n"), *[b": wait\n\n"] * 100]
        standin.answers = [[STREAM, *thought, chunk(content="</think>\n\nFour."), DONE]]
        await user.ask("Hi")
        chat, reply = user.chat.id, user.chat.branch[-1]
        seconds = reply.report.thinking_seconds
        assert reply.steps == (ReasoningStep("Two and two.", seconds), TextStep("Four."))
        assert seconds
        await until(lambda: any(v.isVisible() for v in user.pane.findChildren(ReasoningView)))
    async with launch() as user:
        await until(lambda: user.chat.id == chat and user.chat.branch)
        assert user.chat.branch[-1].steps == reply.steps


async def test_a_remote_models_context_is_set_in_chat_settings(launch):
    async with launch() as user, standing_in() as standin:
        user.press("Ctrl+;")
        assert user.window.panels.panel.remote_context.isHidden()
        user.press("Ctrl+;")
        await user.services.models.remote.add(standin.host)
        user.pane.header.picker.click()
        await user.pick("big/model")
        await user.ask("Hi")
        assert user.chat.branch[-1].report.context == 4096
        user.pane.transcript.requested.emit("raise_context", user.chat.branch[-1].id)
        setting = user.window.panels.panel.remote_context
        await until(setting.isVisible)
        setting.fields["load.context"].control.setText("2048")
        user.press("Ctrl+L")
        await user.ask("Again")
        assert user.chat.branch[-1].report.context == 2048
        name, path = user.chat.model, user.services.settings.path
    assert SettingsFile(path).value.models[name].load.context == 2048
