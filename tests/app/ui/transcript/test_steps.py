"""A reply whose reasoning and text alternate."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QMenu

from inglenook.chats.records import Activity, ReasoningStep, TextStep
from tests.support.transcript_reader import button, current_match, reply, views

STEPS = (
    ReasoningStep("Which pear?", 2),
    TextStep("One **Pear**.\n\n"),
    ReasoningStep("Another péar, or a plum", 65),
    TextStep("[Two](https://example.org/two) PEARS and a plum."),
)


@pytest.fixture
def view(transcript):
    transcript.show_messages([reply(steps=STEPS)])
    return views(transcript)["reply"]


def top(widget):
    return widget.mapToGlobal(QPoint()).y()


def visible_texts(view):
    return [text.toPlainText() for text in sorted(view.texts, key=top) if text.isVisible()]


def test_steps_are_drawn_in_order_and_each_reasoning_folds_alone(view):
    first, second = button(view, "Thought for 2 s"), button(view, "Thought for 1 min 5 s")
    assert top(first) < top(view.texts[0]) < top(second) < top(view.texts[1])
    second.click()
    assert visible_texts(view) == ["One Pear.", "Another péar, or a plum", "Two PEARS and a plum."]
    second.click()
    assert visible_texts(view) == ["One Pear.", "Two PEARS and a plum."]


def test_a_new_step_leaves_the_earlier_ones_and_their_selection_alone(transcript, qtbot):
    transcript.show_messages([reply(steps=STEPS[:2], state="writing")])
    view = views(transcript)["reply"]
    (first,) = view.texts
    first.setTextCursor(first.document().find("Pear"))
    transcript.update_message(reply(steps=STEPS[:3], state="writing"), Activity("thinking"))
    qtbot.waitUntil(lambda: button(view, "Thinking…") is not None)
    assert button(view, "Thought for 2 s")
    revision = first.document().revision()
    transcript.update_message(reply(steps=STEPS))
    assert button(view, "Thinking…") is None
    assert view.texts[0] is first
    assert (first.document().revision(), first.selected_text()) == (revision, "Pear")


def test_steps_that_are_replaced_lose_their_views(transcript, view):
    transcript.update_message(reply("Only this"))
    assert visible_texts(view) == ["Only this"]
    assert button(view, "Thought for 2 s") is None


def test_find_visits_every_step_and_unfolds_reasoning_only_while_it_is_there(transcript, view):
    for number, (match, texts) in enumerate([("pear", 3), ("Pear", 2), ("péar", 3), ("PEAR", 2)]):
        assert transcript.find("pear") == (number + 1, 4)
        assert (current_match(transcript, "reply"), len(view.texts)) == (match, texts)
    assert transcript.find("pear", backwards=True) == (3, 4)
    transcript.find("")
    assert [text.extraSelections() for text in view.texts] == [[], []]


def test_a_search_result_is_shown_in_the_answer_before_the_reasoning(transcript, view):
    transcript.reveal("reply", "plum")
    assert (current_match(transcript, "reply"), len(view.texts)) == ("plum", 2)
    transcript.reveal("reply", "another")
    assert current_match(transcript, "reply") == "Another"


@pytest.mark.parametrize(
    ("written", "typed"), [("Straße", "strasse"), ("Łódź", "lodz"), ("cafe\u0301", "café")]
)
def test_find_folds_letters_as_history_search_does(transcript, written, typed):
    transcript.show_messages([reply(f"Œuvre 🎉 {written} here")])
    assert transcript.find(typed) == (1, 1)
    assert current_match(transcript, "reply") == written


def test_copying_and_screen_readers_get_every_text_step_and_no_reasoning(view):
    button(view, "Copy message").click()
    assert QGuiApplication.clipboard().text() == STEPS[1].text + STEPS[3].text
    assert view.accessibleDescription() == "One Pear.\nTwo PEARS and a plum."


def test_a_link_in_a_later_step_can_be_copied(view):
    point = view.texts[1].mapTo(view, QPoint(8, 10))
    event = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, view.mapToGlobal(point))
    QApplication.sendEvent(view, event)
    menu = view.findChild(QMenu)
    next(item for item in menu.actions() if item.text() == "Copy link").trigger()
    menu.close()
    assert QGuiApplication.clipboard().text() == "https://example.org/two"


def test_selecting_in_one_step_clears_the_selection_in_another(view, qtbot):
    first, second = view.texts
    first.selectAll()
    qtbot.mouseDClick(second.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(55, 10))
    assert (first.selected_text(), second.selected_text()) == ("", "PEARS")


def test_one_editor_stands_in_for_all_the_text_steps(transcript, view, qtbot):
    transcript.edit("reply")
    assert QApplication.focusWidget().toPlainText() == STEPS[1].text + STEPS[3].text
    assert visible_texts(view) == []
    qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Escape)
    assert visible_texts(view) == ["One Pear.", "Two PEARS and a plum."]
    assert view.hasFocus()


def test_tab_goes_through_the_steps_in_order(view, qtbot):
    view.setFocus()

    def tab():
        qtbot.keyClick(QApplication.focusWidget(), Qt.Key.Key_Tab)
        return QApplication.focusWidget()

    assert tab() is button(view, "Thought for 2 s")
    assert tab() is button(view, "Thought for 1 min 5 s")
    assert tab() is view.texts[1]
    assert tab().textCursor().selectedText() == "Two"  # The link in that text.
    assert tab() is button(view, "Copy message")
