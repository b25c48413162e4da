import re
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from inglenook import __version__
from inglenook.ui.window.about_dialog import AboutDialog
from inglenook.ui.window.actions import Command
from tests.support.waiting import until


def test_the_manual_lists_exactly_the_shortcuts_of_the_table(qapp):
    manual = (Path(__file__).parents[4] / "docs" / "shortcuts.md").read_text("utf-8")
    rows = re.findall(r"^\| (.+?) \| (`.+`) \|$", manual.partition("## Commands")[2], re.M)
    assert dict(rows) == {
        command.title: " or ".join(f"`{keys}`" for keys in command.shortcuts)
        for command in Command
        if command.shortcuts
    }


def test_no_two_commands_share_a_shortcut():
    keys = [keys for command in Command for keys in command.shortcuts]
    assert len(keys) == len(set(keys))


async def test_the_palette_opens_in_the_middle_of_the_window_at_large_text(launch):
    async with launch() as user:
        frame = user.window.frame
        user.window.shell.change_settings(text_size=150)
        frame.setGeometry(0, 0, 780, 600)
        await until(lambda: user.window.width() == 780)
        user.press("Ctrl+Shift+P")
        assert user.popup.width() > 480
        # The offscreen platform shifts the window and the pop-up by a 2-pixel frame each.
        assert abs(user.popup.geometry().center().x() - frame.geometry().center().x()) <= 5
        user.press("Esc")


async def test_a_project_can_be_renamed_from_its_page_while_the_chat_is_empty(launch):
    async with launch() as user:
        project = user.services.projects.create("Thesis").id
        user.window.pages.show_project(project)
        user.press("F2")
        assert user.popup
        await user.pick("Book")
        assert user.services.projects.get(project).name == "Book"


async def test_the_menus_hold_every_command_and_the_palette_those_that_apply(launch):
    async with launch() as user:
        user.press("F10")
        titles = [entry.text() for menu in user.popup.actions() for entry in menu.menu().actions()]
        assert [title for title in titles if title] == [command.title for command in Command]
        user.press("Esc")
        user.window.shell.actions[Command.PALETTE].trigger()
        offered = {choice.title for choice in user.popup.showing}
        assert {"Split", "Settings"} <= offered
        assert not {"Close pane", "Stop the reply", "Export as PDF…"} & offered
        user.type("about")
        user.press("Return")
        assert f"Version {__version__}" in user.reads(user.window.findChild(AboutDialog))


async def test_every_control_has_a_name_tab_reaches_it_and_no_label_reads_html(launch):
    async with launch() as user:
        await user.ask("Hi")
        for keys in ("Ctrl+F", "Ctrl+;", "Ctrl+I", "Ctrl+\\", "Ctrl+,"):
            user.press(keys)
            await until(lambda: user.focus.isVisible())
            controls = {
                widget
                for widget in user.window.findChildren(QWidget)
                if widget.isVisible()
                and widget.isEnabled()
                and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
                and not widget.focusProxy()
                and not any(pane.transcript.isAncestorOf(widget) for pane in user.window.panes.all)
            }
            for control in controls:
                assert QAccessible.queryAccessibleInterface(control).text(QAccessible.Text.Name), (
                    control
                )
            start = user.focus
            for _ in range(100):
                user.press("Tab")
                controls.discard(QApplication.focusWidget())
                if user.focus is start:
                    break
            assert not controls
        formats = {label.textFormat() for label in user.window.findChildren(QLabel)}
        assert formats == {Qt.TextFormat.PlainText}


async def test_the_palette_changes_the_theme(launch):
    async with launch() as user:
        for theme in ("dark", "light", "system"):
            await user.command(f"Theme: {theme}")
            assert user.services.settings.value.theme == theme
            assert user.window.shell.theme.dark == (theme == "dark")
