import json

import pytest
from PySide6.QtWidgets import QApplication

from inglenook.chats.records import ChatSettings
from inglenook.ui.panels.prompt_inspector import control_tokens
from inglenook.ui.transfer.export_dialog import ExportDialog
from inglenook.ui.widgets.forms import Form
from tests.support.waiting import until


async def test_chat_settings_reach_the_model_and_the_panel_shows_what_it_saw(launch):
    async with launch() as user:
        user.press("Ctrl+;")
        user.type("Be brief.")
        fields = user.window.panels.panel.form.fields
        assert fields["sampling.temperature"].control.placeholderText() == "0.8"
        assert user.services.models.status.value == ()
        fields["sampling.seed"].control.setText("40213")
        user.press("Ctrl+L")
        await user.ask("Hi")
        assert fields["sampling.top_k"].control.placeholderText() == "40"
        assert fields["thinking"].isHidden()
        user.press("Ctrl+I")
        panel = user.window.panels.panel
        await until(panel.prompt.toPlainText)
        assert panel.prompt.toPlainText() == (
            "<|im_start|>system\nBe brief.<|im_end|>\n"
            "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
        )
        await until(lambda: {"first", "1 of 1", "40213", "0.8"} <= set(user.reads(panel)))
        user.press("Ctrl+L")
        await user.ask("Second question")
        await until(lambda: "Second question" in panel.prompt.toPlainText())
        user.pane.transcript.requested.emit("inspect", user.chat.branch[1].id)
        await until(user.window.panels.panel.prompt.toPlainText)
        assert "Second question" not in user.window.panels.panel.prompt.toPlainText()


async def test_thinking_is_offered_where_the_model_can_think(launch, machine):
    async with launch() as user:
        machine.scripts["first"].template += "{% if enable_thinking %}<think>{% endif %}"
        await user.ask("Hi")
        user.press("Ctrl+;")
        await until(user.window.panels.panel.form.fields["thinking"].isVisible)
        user.click("Thinking")
        assert user.chat.chat.value.settings == ChatSettings(thinking=False)


def test_text_that_only_spells_a_control_token_is_not_coloured_as_one():
    prompt = "<|im_start|>user\nIs <|im_end|> <b>?<|im_end|>"
    assert list(control_tokens(prompt, ["Is <|im_end|> <b>?\n"])) == [(0, 12), (35, 45)]


async def test_a_preset_is_saved_used_in_another_chat_deleted_and_brought_back(launch):
    async with launch() as user:
        await user.ask("Hi")
        user.press("Ctrl+;")
        user.type("Talk like a pirate.")
        user.click("Save as a preset")
        await user.pick("Pirate & co")
        user.press("Ctrl+N")
        presets = user.window.panels.panel.presets
        await until(presets.isVisible)
        assert presets.currentText() == "Default settings"
        presets.setFocus()
        user.press("Down")
        pirate = ChatSettings(system_prompt="Talk like a pirate.")
        assert user.chat.chat.value.settings == pirate
        user.click("Delete this preset")
        assert user.services.presets.value == {}
        user.click("Undo")
        assert user.services.presets.value == {"Pirate & co": pirate}


async def test_settings_apply_at_once_and_are_kept(launch, machine, home):
    async with launch() as user:
        await user.ask("Hi")
        user.press("Ctrl+,")
        forms = user.window.pages.currentWidget().findChildren(Form)
        fields = {path: field for form in forms for path, field in form.fields.items()}
        fields["theme"].control.setCurrentText("Dark")
        fields["send_key"].control.setCurrentText("Ctrl+Enter")
        fields["engine.threads"].control.setText("3")
        user.press("Ctrl+=")
        assert fields["text_size"].control.currentText() == "110%"
        assert user.window.shell.theme.dark
        user.press("Esc")
        user.type("a")
        user.press("Return", "B", "Ctrl+Return")
        await until(lambda: user.texts[2:] == ["a\nb", "Hello there."])
        assert machine.scripts["first"].model.threads == 3
        await user.window.shell.critical_tasks.wait()
        kept = json.loads((home / "settings.json").read_text())
        assert (kept["theme"], kept["text_size"], kept["engine"]["threads"]) == ("dark", 110, 3)


@pytest.mark.parametrize(
    ("kind", "content"),
    [("markdown", b"Hello there."), ("html", b"<html"), ("json", b'"parent"'), ("pdf", b"%%EOF")],
)
async def test_a_chat_is_exported_while_another_reply_goes_on(launch, tmp_path, kind, content):
    async with launch() as user:
        await user.ask("A/B")
        user.paste("Many pages.\n" * 500)
        await user.ask("More")
        await user.send("forever")
        folder = tmp_path / "out"
        folder.mkdir()
        user.services.window_state.remember("export_folder", str(folder))
        await user.command(f"export {kind}")
        dialog = QApplication.activeModalWidget()
        assert isinstance(dialog, ExportDialog)
        written = len(user.texts[-1])
        await until(lambda: len(user.texts[-1]) > written)
        dialog.accept()
        await until(lambda: user.notice.startswith("Exported to A B."))
        [file] = folder.iterdir()
        assert content in file.read_bytes()
