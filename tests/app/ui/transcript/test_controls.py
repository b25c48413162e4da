import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QInputMethodEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu, QPlainTextEdit, QProgressBar

from inglenook.chats.records import Activity, Problem, ReplyReport, SiblingPosition
from inglenook.ui.transcript.message_text import MessageText
from tests.support.transcript_reader import (
    body_of,
    button,
    chat,
    labels,
    mine,
    on_screen,
    reply,
    views,
)

REPORT = ReplyReport(tokens_per_second=61.7, first_token_seconds=0.081, thinking_seconds=3.2)


@pytest.fixture
def asked(transcript):
    asked = []
    transcript.requested.connect(lambda *request: asked.append(request))
    transcript.edited.connect(lambda message, text, _: asked.append((message, text)))
    return asked


@pytest.mark.parametrize(
    ("fields", "name", "action"),
    [
        ({}, "Previous version", "previous"),
        ({}, "Next version", "next"),
        ({}, "Retry", "retry"),
        ({}, "What the model saw", "inspect"),
        ({"state": "stopped"}, "Continue", "continue"),
        ({"state": "length"}, "Continue", "continue"),
        ({"state": "interrupted"}, "Continue", "continue"),
        ({"state": "failed", "problem": Problem("No.")}, "Try again", "retry"),
        ({"state": "failed", "problem": Problem("No.", "use_cpu")}, "Use the CPU", "use_cpu"),
        (
            {"state": "failed", "problem": Problem("No.", "choose_model")},
            "Choose a model",
            "choose_model",
        ),
        (
            {"state": "failed", "problem": Problem("No.", "raise_context")},
            "Raise context",
            "raise_context",
        ),
    ],
)
def test_each_button_asks_for_its_action(transcript, asked, fields, name, action):
    transcript.show_messages(
        [reply("Text", report=REPORT, **fields)], lambda _: SiblingPosition(2, 3)
    )
    assert {"2 / 3", "62 tok/s · 0.08 s to first token"} <= set(labels(transcript))
    button(transcript, name).click()
    assert asked == [(action, "reply")]


def test_the_menu_has_the_rarer_actions(transcript, asked):
    transcript.show_messages([reply("Text")])
    button(transcript, "More actions").click()
    menu = transcript.findChild(QMenu)
    for item in menu.actions():
        if not item.isSeparator():
            item.trigger()
    menu.close()
    assert asked == [
        (each, "reply") for each in ("retry_with", "continue", "fork", "pin", "delete")
    ]


def test_nothing_starts_a_second_reply_while_busy(transcript):
    transcript.show_messages([reply("Text", state="stopped")], lambda _: SiblingPosition(2, 3))
    transcript.set_busy(True)
    assert button(transcript, "Continue") is None
    assert not any(button(transcript, n).isEnabled() for n in ("Retry", "Edit", "Next version"))
    assert button(transcript, "Copy message").isEnabled()
    transcript.set_busy(False)
    assert button(transcript, "Retry").isEnabled()


@pytest.mark.parametrize(
    ("activity", "words", "bars"),
    [
        (Activity("loading", 0.4), "Loading Small", [400]),
        (Activity("loading"), "Loading Small…", []),
        (Activity("queued"), "Waiting for the model…", []),
        (Activity("reading", 0.75), "Reading the chat", [750]),
    ],
)
def test_a_reply_says_what_it_is_waiting_for(transcript, activity, words, bars):
    transcript.show_messages([reply(state="writing", model="Small")], activity=activity)
    assert words in labels(transcript)
    assert [b.value() for b in transcript.findChildren(QProgressBar) if b.isVisible()] == bars


def test_reasoning_is_folded_and_opens_downwards(transcript):
    transcript.show_messages([*chat(10), reply("Yes", reasoning="Why\n\n" * 30, report=REPORT)])
    view, before = views(transcript)["reply"], on_screen(transcript)
    assert [body.toPlainText() for body in view.findChildren(MessageText)] == ["Yes"]
    button(view, "Thought for 3 s").click()
    assert any(body.toPlainText().startswith("Why") for body in view.findChildren(MessageText))
    assert on_screen(transcript) == before


def test_the_cut_is_marked_above_the_first_message_that_was_sent(transcript, asked):
    report = ReplyReport(first_sent="mine", messages_left_out=2)
    transcript.show_messages([*chat(2), mine("Hi"), reply("Yes", report=report)])
    words = "2 earlier messages no longer fit and were not sent"
    assert [name for name, view in views(transcript).items() if words in labels(view)] == ["mine"]
    button(transcript, "Raise context").click()
    assert asked == [("raise_context", "mine")]


def test_editing_in_place_gives_the_new_text(transcript, qtbot, asked):
    transcript.show_messages([mine("a\u00a0b\nc"), reply("Yes")])
    transcript.edit("mine")
    box = QApplication.focusWidget()
    qtbot.keyClicks(box, "d")
    QApplication.sendEvent(box, QInputMethodEvent("に", []))
    qtbot.keyClick(box, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    assert asked == []
    QApplication.sendEvent(box, QInputMethodEvent("", []))
    qtbot.keyClick(box, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
    assert asked == [("mine", "a\u00a0b\ncd")]


def test_an_edit_survives_scrolling_away_and_escape_drops_it(transcript, qtbot, asked):
    transcript.show_messages(chat(200))
    transcript.edit("0")
    box = QApplication.focusWidget()
    qtbot.keyClicks(box, "more")
    transcript.scroll_to_end()
    transcript.edit("0")
    assert QApplication.focusWidget().toPlainText() == "Message 0. more"
    qtbot.keyClick(box, Qt.Key.Key_Escape)
    assert body_of(transcript, "0").isVisible()
    assert asked == []


def test_the_keyboard_passes_through_one_message_and_out(transcript, qtbot):
    def press(key):
        qtbot.keyClick(QApplication.focusWidget(), key)
        widget = QApplication.focusWidget()
        return widget.accessibleName() or widget.objectName()

    transcript.show_messages([*chat(100), mine("Hi"), reply("```\nls\n```")])
    transcript.window().findChild(object, "above").setFocus()
    assert [press(Qt.Key.Key_Tab) for _ in range(10)] == [
        *["Reply", "Save code as a file…", "Copy code"],
        *["Copy message", "Edit", "Retry", "More actions"],
        *["below", "above", "Reply"],
    ]
    assert press(Qt.Key.Key_Up) == "Your message"
    assert QApplication.focusWidget().accessibleDescription() == "Hi"
    assert press(Qt.Key.Key_Backtab) == "above"


@pytest.mark.parametrize(
    ("text", "state", "words"),
    [
        ("It is **done**.", "complete", "Reply: It is done."),
        ("It is", "length", "Reply, cut short: It is"),
        ("It is", "stopped", "Stopped."),
        ("|A|B|\n|-|-|\n|1|2|", "complete", "Reply: Table: A, B.\nA: 1, B: 2."),
        ("```sh\nls\n```\n1. Go", "complete", "Reply: Code in sh:\nls\nEnd of code.\n1. Go"),
    ],
)
def test_a_finished_reply_is_announced_once(transcript, monkeypatch, text, state, words):
    said = []
    monkeypatch.setattr(QAccessible, "isActive", lambda: True)
    monkeypatch.setattr("inglenook.ui.transcript.view.announce", lambda _, w: said.append(w))
    transcript.show_messages([reply("It", state="writing")], activity=Activity("writing"))
    transcript.update_message(reply(text, state=state))
    transcript.update_message(reply(text, state=state, pinned=True))
    assert said == [words]


def test_enter_opens_the_whole_of_a_long_reply_as_plain_text(transcript):
    transcript.show_messages([reply("A **long** line.\n\n" * 200 + "The end.")])
    transcript.step_focus(-1)
    view = transcript.focusWidget()
    assert view.spoken().endswith("Press Enter on the message to read it all.")
    QTest.keyClick(view, Qt.Key.Key_Return)
    reader = transcript.window().findChild(QPlainTextEdit)
    assert reader.toPlainText() == "A long line.\n" * 200 + "The end."
    reader.window().close()


def test_a_megabyte_is_edited_without_being_laid_out(transcript, qtbot, asked):
    text = "x" * 1_000_000 + "\nWhy"
    transcript.show_messages([mine(text)])
    transcript.edit("mine")
    box = QApplication.focusWidget()
    assert box.document().characterCount() < 100
    qtbot.keyClicks(box, "?")
    button(transcript, "Send").click()
    assert asked == [("mine", text + "?")]


def test_the_editor_grows_with_its_text(transcript, qtbot):
    transcript.show_messages([mine("One"), reply("Yes")])
    transcript.edit("mine")
    before = on_screen(transcript)["reply"]
    for _ in range(3):
        qtbot.keyClick(
            QApplication.focusWidget(), Qt.Key.Key_Return, Qt.KeyboardModifier.ShiftModifier
        )
    qtbot.waitUntil(lambda: on_screen(transcript)["reply"] > before + 40)
