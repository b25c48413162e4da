import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDesktopServices, QFont, QGuiApplication, QTextCursor

from inglenook.ui.transcript import formulas
from tests.support.transcript_reader import body_of, button, mine, reply, text_of, views


def show(transcript, text):
    transcript.show_messages([reply(text)])
    return body_of(transcript, "reply")


def format_of(body, word):
    return body.document().find(word).charFormat()


def copied(body):
    body.selectAll()
    body.copy()
    return QGuiApplication.clipboard().text()


def test_markdown_is_drawn_and_not_spelled_out(transcript):
    body = show(transcript, "# Title\n**bold** ~~gone~~ `code`\n\n3. a\n3. b\n   - c\n\n> said")
    assert body.toPlainText() == "Title\nbold gone code\n3.\ta\n4.\tb\n◦\tc\nsaid"
    assert format_of(body, "Title").fontPointSize() > format_of(body, "said").fontPointSize()
    assert format_of(body, "bold").fontWeight() > QFont.Weight.Normal.value
    assert format_of(body, "gone").fontStrikeOut()
    assert "Consolas" in format_of(body, "code").fontFamilies()


def test_html_and_images_stay_text(transcript):
    text = '<img src="a.png"> <b>x</b> ![y](file:///a.png)'
    transcript.show_messages([mine(text), reply(text)])
    assert text_of(transcript, "mine") == text_of(transcript) == text


def test_the_users_message_shows_as_typed(transcript):
    text = "# not a title\n    **x**  $y$\n\n\tend"
    transcript.show_messages([mine(text)])
    assert copied(body_of(transcript, "mine")) == text


def test_code_is_coloured_for_the_theme(transcript, theme):
    body = show(transcript, "```python\ndef f(): pass\n```")
    light = format_of(body, "def").foreground().color().name().upper()
    assert light == theme.colours.keyword
    theme.choose("dark")
    assert (
        format_of(body, "def").foreground().color().name().upper() == theme.colours.keyword != light
    )


@pytest.mark.parametrize("language", ["python", "", "no-such-language"])
@pytest.mark.parametrize("line", ["x", "y" * 5000], ids=["short", "long"])
def test_the_copy_button_gives_the_code_byte_for_byte(transcript, language, line):
    code = f"\nif a:\n\t'<b>' \u00a0\n\n{line}"
    show(transcript, f"Before\n```{language}\n{code}\n```\nAfter")
    button(transcript, "Copy code").click()
    assert QGuiApplication.clipboard().text() == code


def test_copy_as_markdown_gives_the_source(transcript):
    show(transcript, "**a** $b$")
    button(transcript, "Copy message").click()
    assert QGuiApplication.clipboard().text() == "**a** $b$"


def test_a_selection_crosses_every_kind_of_block(transcript):
    long = "Some words 🎉 here. " * 200 + "End."
    body = show(transcript, f"{long}\n\n```sh\nls\npwd\n```\n|a|b|\n|-|-|\n|1|2|\n\nLast")
    assert copied(body) == f"{long}\n\nls\npwd\n\na\tb\n1\t2\n\nLast"


def test_formulas_are_typeset_off_the_gui_thread_and_once(transcript, qtbot, monkeypatch):
    threads, typeset = [], formulas.typeset
    monkeypatch.setattr(
        formulas, "typeset", lambda *a: threads.append(threading.current_thread()) or typeset(*a)
    )
    body = show(transcript, r"$q^7$ and \(q^7\), $\frac{$ for $3 or $5")
    qtbot.waitUntil(lambda: not body.writer.spans.waiting, timeout=30_000)
    assert body.document().toRawText() == "\ufffc and \ufffc, \\frac{ for $3 or $5"
    assert copied(body).startswith("$q^7$ and $q^7$,")
    assert len(threads) == 2
    assert threading.main_thread() not in threads


def test_a_selection_stays_on_its_words_when_a_formula_above_is_typeset(transcript, qtbot):
    body = show(transcript, "$w_1 + w_2 + w_3$\n\nsome chosen words follow here")
    body.setTextCursor(body.document().find("chosen"))
    qtbot.waitUntil(lambda: "\ufffc" in body.document().toRawText(), timeout=30_000)
    assert body.selected_text() == "chosen"


def test_right_to_left_paragraphs_start_at_the_right(transcript):
    body = show(transcript, "שלום\n\nHello")
    starts = [body.cursorRect(QTextCursor(block)).x() for block in body.writer.blocks]
    assert starts[0] > body.width() * 0.9
    assert starts[1] < 5


def test_a_link_opens_only_on_a_click(transcript, qtbot, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    body = show(transcript, "[somewhere](https://example.org/a)")
    qtbot.mouseMove(body.viewport(), QPoint(20, 10))
    assert opened == []
    qtbot.mouseClick(body.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 10))
    assert opened == ["https://example.org/a"]
    assert body.toPlainText() == "somewhere"


@pytest.mark.parametrize("unit", ["x", "\n", "a line of a log\n"])
def test_a_megabyte_from_the_user_is_laid_out_a_part_at_a_time(transcript, unit):
    transcript.show_messages([mine(unit * (1_000_000 // len(unit)))])
    assert len(text_of(transcript, "mine")) < 1000
    button(transcript, "Show all 1,000,000 characters").click()
    assert 300 < len(text_of(transcript, "mine")) < 25_000
    assert button(transcript, "Next part").isEnabled()


def test_a_huge_reply_is_drawn_over_several_turns(transcript, qtbot):
    body = show(transcript, "A paragraph of some length, as they go.\n\n" * 1000 + "End")
    assert len(body.toPlainText()) < 15_000
    qtbot.waitUntil(lambda: body.toPlainText().endswith("End"))
    assert views(transcript)["reply"].geometry().bottom() < transcript.height()


def test_text_and_code_are_no_wider_than_a_narrow_pane(transcript):
    transcript.window().resize(300, 500)
    body = show(transcript, f"{'w' * 200}\n```\n{'c' * 200}\n```")
    assert body.document().size().width() <= body.width() < transcript.width() <= 300
