import re
from html.parser import HTMLParser
from itertools import pairwise

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QDesktopServices, QTextCursor
from PySide6.QtWidgets import QApplication, QMenu

from inglenook.chats.markdown.streaming import StreamingParser
from inglenook.chats.records import Activity
from tests.support.transcript_reader import body_of, button, chat, mine, reply, views

LEFT, Key = Qt.MouseButton.LeftButton, Qt.Key
SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier
TALK = [
    mine("first question here", "a"),
    reply("A **bold** answer.", "b", model="qwen"),
    mine("second <b>question", "c"),
    reply("Last words of all", "d"),
]


def before(body, word):
    cursor = body.document().find(word)
    cursor.setPosition(cursor.selectionStart())
    return body.cursorRect(cursor).center()


@pytest.fixture
def mouse(transcript, qtbot):
    class Mouse:
        def press(self, name, word, *modifier):
            self.body = body_of(transcript, name)
            qtbot.mousePress(self.body.viewport(), LEFT, *modifier, pos=before(self.body, word))

        def move(self, point):
            qtbot.mouseMove(self.body.viewport(), self.body.mapFrom(transcript, point))

        def move_to(self, name, word):
            body = body_of(transcript, name)
            self.move(body.mapTo(transcript, before(body, word)))

        def release(self):
            qtbot.mouseRelease(self.body.viewport(), LEFT)

        def click(self, *place):
            self.press(*place)
            self.release()

        def drag(self, start, end):
            self.press(*start)
            self.move_to(*end)
            self.release()

    return Mouse()


@pytest.fixture
def press(qtbot):
    return lambda *keys: qtbot.keyClick(QApplication.focusWidget(), *keys)


@pytest.fixture
def copy(press):
    def copy():
        QApplication.clipboard().setText("nothing")
        press(Key.Key_C, CONTROL)
        return QApplication.clipboard().text()

    return copy


def html():
    return QApplication.clipboard().mimeData().html().partition('utf-8">')[2]


def highlighted(transcript):
    texts = ((name, text) for name, view in views(transcript).items() for text in view.texts)
    return {name: words for name, text in texts if (words := text.textCursor().selectedText())}


def choose(widget, point, words):
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, widget.mapToGlobal(point))
    QApplication.sendEvent(widget, event)
    menu = QApplication.activePopupWidget()
    assert isinstance(menu, QMenu)
    next(item for item in menu.actions() if item.text() == words).trigger()
    menu.close()


@pytest.mark.parametrize("order", [1, -1], ids=["down", "up"])
def test_a_drag_across_messages_copies_who_said_what(transcript, mouse, copy, order):
    transcript.show_messages(TALK)
    mouse.drag(*[("a", "question"), ("d", " of")][::order])
    assert highlighted(transcript) == {
        "a": "question here",
        "b": "A bold answer.",
        "c": "second <b>question",
        "d": "Last words",
    }
    assert copy() == (
        "You:\n\nquestion here\n\nqwen:\n\nA **bold** answer.\n\n"
        "You:\n\nsecond <b>question\n\nAssistant:\n\nLast words"
    )
    assert "<strong>bold</strong>" in html()
    assert "second &lt;b&gt;question" in html()


def test_a_drag_that_comes_back_selects_in_one_message_and_names_nobody(transcript, mouse, copy):
    transcript.show_messages(TALK)
    mouse.press("b", "bold")
    mouse.move_to("d", "words")
    mouse.move_to("b", ".")
    mouse.release()
    assert highlighted(transcript) == {"b": "bold answer"}
    assert (copy(), html()) == ("bold answer", "<strong>bold</strong> answer")


def test_a_third_click_selects_its_paragraph(transcript, mouse, qtbot, copy):
    transcript.show_messages([reply("First\n\nSecond one here")])
    body = body_of(transcript)
    qtbot.mouseDClick(body.viewport(), LEFT, pos=before(body, "one"))
    mouse.click("reply", "one")
    assert copy() == "Second one here"


def test_a_drag_may_start_in_the_margin_and_a_click_there_clears_it(transcript, qtbot, copy):
    transcript.show_messages(TALK)
    area, top = transcript.viewport(), QPoint(2, views(transcript)["b"].y())
    qtbot.mousePress(area, LEFT, pos=top)
    qtbot.mouseMove(area, QPoint(2, views(transcript)["c"].y()))
    qtbot.mouseRelease(area, LEFT)
    assert copy() == "A bold answer."
    qtbot.mouseClick(area, LEFT, pos=top)
    assert (highlighted(transcript), copy()) == ({}, "nothing")


@pytest.mark.parametrize("downwards", [True, False])
def test_a_drag_beyond_the_edge_scrolls_through_the_chat(transcript, mouse, qtbot, copy, downwards):
    transcript.show_messages(chat(40))
    bar = transcript.verticalScrollBar()
    bar.setValue(0 if downwards else bar.maximum())
    mouse.press("0" if downwards else "39", "Message")
    mouse.move(QPoint(600, transcript.height() + 900 if downwards else -900))
    qtbot.waitUntil(lambda: bar.value() == (bar.maximum() if downwards else 0))
    mouse.release()
    text = copy()
    assert all(f"Message {number}." in text for number in range(39))
    assert len(views(transcript)) < 30


def test_shift_click_reaches_over_thousands_of_messages_and_builds_few(transcript, mouse, copy):
    transcript.show_messages(chat(3000))
    bar = transcript.verticalScrollBar()
    mouse.click("2999", "2999")
    bar.setValue(0)
    mouse.click("0", "0.", SHIFT)
    bar.setValue(bar.maximum() // 2)
    assert highlighted(transcript).keys() == views(transcript).keys()
    assert len(views(transcript)) < 30
    text = copy()
    assert text.startswith("You:\n\n0. \n\nAssistant:\n\nMessage 1.")
    assert text.endswith("Message 2998. \n\nAssistant:\n\nMessage ")
    assert text.count("You:") == 1500


def test_select_all_ends_where_a_growing_reply_was(transcript, mouse, press, copy, qtbot):
    writing = Activity("writing")
    transcript.show_messages([*TALK[:3], reply("So far", state="writing")], activity=writing)
    mouse.click("b", "bold")
    press(Key.Key_A, CONTROL)
    transcript.update_message(reply("So far and more\n\nAnd more", state="writing"), writing)
    qtbot.waitUntil(lambda: "more" in body_of(transcript).toPlainText())
    transcript.show_messages([*TALK[:3], reply("So far and more\n\nAnd more"), mine("Next")])
    text = copy()
    assert text.startswith("You:\n\nfirst question")
    assert text.endswith("Assistant:\n\nSo far")


def test_a_selection_outlasts_a_new_theme_and_ends_with_its_message(transcript, mouse, theme):
    transcript.show_messages(TALK)
    mouse.drag(("a", "question"), ("d", " of"))
    shown = highlighted(transcript)
    theme.choose("dark", 130)
    assert highlighted(transcript) == shown
    transcript.show_messages(TALK[:3])
    assert highlighted(transcript) == {}


def test_folded_reasoning_is_left_out_and_a_folded_message_is_whole(transcript, mouse, press, copy):
    long = "line\n" * 50 + "end"
    transcript.show_messages([mine(long), reply("Answer", reasoning="Hmm")])
    mouse.click("reply", "Answer")
    press(Key.Key_A, CONTROL)
    assert copy() == f"You:\n\n{long}\n\nAssistant:\n\nAnswer"
    button(transcript, "Thoughts").click()
    assert copy().endswith("Assistant:\n\nHmm\n\nAnswer")


def test_shift_and_arrows_extend_a_selection_into_the_next_message(transcript, mouse, press, copy):
    transcript.show_messages(TALK)
    mouse.click("b", "answer")
    press(Key.Key_Right, SHIFT)
    assert copy() == "a"
    for key in (Key.Key_End, Key.Key_Right, Key.Key_Right):
        press(key, SHIFT)
    assert copy() == "qwen:\n\nanswer.\n\nYou:\n\ns"


def test_the_keyboard_alone_selects_whole_messages(transcript, press, copy):
    transcript.show_messages(TALK)
    transcript.setFocus(Qt.FocusReason.TabFocusReason)
    for key in (Key.Key_Up, Key.Key_Up, Key.Key_Up, Key.Key_Down):
        press(key, SHIFT)
    assert copy() == "You:\n\nsecond <b>question\n\nAssistant:\n\nLast words of all"


def test_the_menus_select_all_quote_and_open_a_link(transcript, mouse, monkeypatch):
    transcript.show_messages([mine("Hi"), reply("[site](https://example.org)\n\nmore")])
    got, body = [], body_of(transcript)
    transcript.quoted.connect(got.append)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: got.append(url.toString()))
    body.selectAll()
    choose(body.viewport(), QPoint(8, 10), "Quote in your message")
    choose(body.viewport(), QPoint(8, 10), "Open link")
    assert got == ["> site (https://example.org)\n>\n> more\n", "https://example.org"]
    choose(transcript.viewport(), QPoint(2, 2), "Select all")
    assert highlighted(transcript).keys() == {"mine", "reply"}


@pytest.mark.parametrize(
    ("markdown", "first", "last", "expected"),
    [
        ("🎉 a *bc* [de](https://x.org) f", "c", "d", '<em>c</em> <a href="https://x.org">d</a>'),
        ("- 🎉 one two", "one", "one", "one"),
        ("```py\nab\ncd\n```", "b", "c", "<code>b\nc</code></pre>"),
        ("|a|b|\n|-|-|\n|cd|e|", "d", "d", "d"),
        (
            "1. a\n2. bc\n3. d",
            "c",
            "d",
            '<ol start="2" dir="ltr"><li>c\n</li><li value="3">d\n</li></ol>',
        ),
    ],
)
def test_part_of_a_reply_keeps_its_formatting(transcript, markdown, first, last, expected):
    transcript.show_messages([reply(markdown)])
    body = body_of(transcript)
    cursor = QTextCursor(body.document())
    cursor.setPosition(body.document().find(first).selectionStart())
    cursor.setPosition(body.document().find(last).selectionEnd(), QTextCursor.MoveMode.KeepAnchor)
    body.setTextCursor(cursor)
    transcript.copy_selection()
    assert html().strip().endswith(expected)
    assert html().startswith("<") == expected.startswith("<")


@pytest.mark.parametrize(("corner", "cells"), [("c", "c\td\ne\tf"), ("d", "d\nf")])
def test_a_drag_within_a_table_copies_the_cells_that_it_lights(
    transcript, mouse, copy, corner, cells
):
    transcript.show_messages([reply("Top\n\n|a|b|\n|-|-|\n|c|d|\n|e|f|\n|g|h|")])
    mouse.drag(("reply", corner), ("reply", "f"))
    assert copy() == cells
    assert re.findall(r">(\w)</td>", html()) == cells.split()


@pytest.mark.parametrize(
    ("out", "back"), [(Key.Key_Right, Key.Key_Left), (Key.Key_Left, Key.Key_Right)]
)
def test_arrows_shrink_a_selection_back_over_a_table(transcript, mouse, press, copy, out, back):
    transcript.show_messages([reply("Top\n\n|a|b|\n|-|-|\n|cat|dog|\n\nEnd")])
    mouse.click("reply", "Top" if out == Key.Key_Right else "nd")
    for _ in range(6):
        press(out, SHIFT)
    assert "cat\tdog" in copy()
    for _ in range(5):
        press(back, SHIFT)
    assert "cat" not in copy()


def test_a_long_copy_is_whole_at_once_and_formatted_in_slices(transcript, qtbot, monkeypatch):
    text = "Some **bold** words.\n\n" * 1000 + "End"
    transcript.show_messages([reply(text, "long"), *chat(40)])
    parsed, update = [0], StreamingParser.update
    monkeypatch.setattr(
        StreamingParser,
        "update",
        lambda self, text, **rest: parsed.append(len(text)) or update(self, text, **rest),
    )
    transcript.select_all()
    transcript.copy_selection()
    assert text in QApplication.clipboard().text()
    assert (parsed, text in html()) == ([0], True)
    qtbot.waitUntil(lambda: html().count("<strong>bold</strong>") == 1000)
    assert max(after - last for last, after in pairwise(parsed)) <= 3000


def test_the_copy_button_gives_markdown_and_html_with_no_colours(transcript, theme):
    theme.choose("dark")
    text = (
        "# Title\n\n> [!NOTE]\n> $x<y$ <script>a</script> [b](javascript:c)\n\n- a\n\n1. b\n\n"
        "|a|\n|-|\n|[c](https://x.org)|\n\n```python\ndef f(): pass\n```"
    )
    transcript.show_messages([reply(text)])
    button(transcript, "Copy message").click()
    tags, parser = set(), HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(html())
    assert QApplication.clipboard().text() == text
    assert " ".join(sorted(tags)) == "a blockquote br code h1 li ol p pre strong table td th tr ul"
    assert "$x&lt;y$" in html()
    assert not any(word in html() for word in ("color", "class=", 'href="java'))


@pytest.mark.parametrize(
    ("label", "pasted"), [("python", False), ("svg", False), ("env", False), ("notes.txt", True)]
)
def test_a_code_blocks_label_is_pasted_unless_it_only_names_a_language(transcript, label, pasted):
    transcript.show_messages([reply(f"```{label}\na\n```")])
    button(transcript, "Copy message").click()
    assert (f"<p>{label}</p>" in html()) == pasted


async def test_in_the_window_a_copy_pastes_and_quotes_into_the_message_box(launch, qtbot):
    async with launch() as user:
        await user.ask("Hi **there**")
        transcript, box = user.pane.transcript, user.pane.box.editor
        answer = user.pane.conversation.branch[-1].text
        user.press("Ctrl+Shift+C")
        assert QApplication.clipboard().text() == answer
        assert html().startswith("<p ")
        qtbot.mouseClick(transcript.viewport(), LEFT, pos=QPoint(2, 2))
        user.press("Ctrl+A", "Ctrl+C", "Ctrl+V")
        assert box.text() == f"You:\n\nHi **there**\n\nfirst:\n\n{answer}"
        box.clear()
        choose(transcript.viewport(), QPoint(2, 2), "Quote in your message")
        assert box.text().startswith("> You:\n>\n> Hi **there**\n")
