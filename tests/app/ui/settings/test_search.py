"""Finding a setting, in Settings or wherever else it lives."""

from PySide6.QtCore import QPoint
from PySide6.QtWidgets import QApplication, QScrollArea

from inglenook.ui.widgets.setting_row import SettingRow
from tests.support.waiting import until

FINDS = {
    "dark mode": ["Theme"],
    "DRAFT model": ["Speculative decoding"],
    "port": ["Port"],
    "cors": ["CORS origins"],
    "keep_alive": ["Auto-unload (minutes)"],
    "topk": ["Top K"],
    "thread settings": ["CPU threads", "CPU threads"],
    "fonts": ["Text size"],
    "starts a new line": ["Send message with"],
    "wibble": [],
}


def titles(user):
    return [row.title for row in user.window.findChildren(SettingRow) if row.isVisible()]


def in_sight(widget):
    return widget.visibleRegion().boundingRect() == widget.rect()


async def test_typing_filters_every_section_and_escape_goes_back_a_step(launch):
    async with launch() as user:
        user.press("Ctrl+,")
        general = titles(user)
        assert "Theme" in general
        assert "Port" not in general
        for query, found in FINDS.items():
            user.press("Tab", "Ctrl+F")
            user.type(query)
            assert titles(user) == found, query
        assert "No setting matches" in user.reads()
        user.press("Esc")
        assert titles(user) == general
        user.type("ollama")
        user.press("Return")
        assert user.focus.accessibleName() == "Address of a remote server"
        user.press("Esc", "Esc")
        assert user.window.pages.current is None


async def test_a_setting_of_the_chat_or_the_model_is_led_to(launch):
    async with launch() as user:
        for query, title in (
            ("temperature", "Temperature"),
            ("json", "Structured output"),
            ("num_ctx", "Context length"),
            ("context", "Context length"),
            ("jinja", "Chat template"),
        ):
            user.press("Ctrl+,")
            user.type(query)
            user.press("Return", "Space")
            assert user.focus.accessibleName() == title
            await until(lambda: in_sight(user.focus))
        user.press("Ctrl+,")
        user.type("effort")
        user.press("Return", "Space")
        assert user.notice == "Reasoning effort does not apply to this chat’s model."


async def test_every_setting_has_a_line_under_its_name(launch):
    async with launch() as user:
        user.press("Ctrl+;", "Ctrl+,")
        user.window.pages.show_model("first")
        rows = user.window.findChildren(SettingRow)
        assert {"Max tokens", "GPU offload", "CORS origins"} <= {row.title for row in rows}
        assert [row.title for row in rows if not row.hint] == []


async def test_another_tab_keeps_the_focus_in_the_page_and_its_rows_in_line(launch):
    async with launch() as user:
        user.services.settings.change(text_size=125)
        user.window.frame.resize(1200, 480)
        user.press("Ctrl+,", "Return")
        page, lefts = user.window.pages.currentWidget(), set()
        assert user.focus.accessibleName() == "Theme"
        for tab, scrolls in ((4, False), (2, True)):
            page.tabs.setCurrentIndex(tab)
            assert user.focus is page.search
            bar = page.findChild(QScrollArea).verticalScrollBar()
            await until(lambda bar=bar, scrolls=scrolls: bar.isVisible() == scrolls)
            QApplication.sendPostedEvents()
            row = next(row for row in page.findChildren(SettingRow) if row.isVisible())
            lefts.add(row.mapTo(page, QPoint()).x())
        assert lefts == {page.tabs.mapTo(page, QPoint()).x()}
