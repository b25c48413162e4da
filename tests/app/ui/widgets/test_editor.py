import pytest
from PySide6.QtCore import QMimeData, Qt
from PySide6.QtGui import QInputMethodEvent
from PySide6.QtWidgets import QApplication

from inglenook.ui.widgets.editor import MOST_CHARACTERS, Editor

NONE, SHIFT, CTRL = (
    Qt.KeyboardModifier.NoModifier,
    Qt.KeyboardModifier.ShiftModifier,
    Qt.KeyboardModifier.ControlModifier,
)


@pytest.fixture
def editor(qtbot):
    editor = Editor()
    qtbot.addWidget(editor)
    editor.sent = []
    editor.submitted.connect(lambda: editor.sent.append(editor.text()))
    editor.show()
    return editor


def paste(editor, text):
    data = QMimeData()
    data.setText(text)
    editor.insertFromMimeData(data)


@pytest.mark.parametrize(
    ("enter_sends", "held", "sends"),
    [
        (True, NONE, True),
        (True, Qt.KeyboardModifier.KeypadModifier, True),
        (True, SHIFT, False),
        (True, CTRL, True),
        (False, NONE, False),
        (False, SHIFT, False),
        (False, CTRL, True),
    ],
)
def test_the_send_key_sends_and_any_other_enter_breaks_the_line(
    qtbot, editor, enter_sends, held, sends
):
    editor.enter_sends = enter_sends
    qtbot.keyClicks(editor, "hi")
    qtbot.keyClick(editor, Qt.Key.Key_Return, held)
    assert (editor.sent, editor.text()) == ((["hi"], "hi") if sends else ([], "hi\n"))


def test_the_enter_that_confirms_input_method_text_does_not_send(qtbot, editor):
    QApplication.sendEvent(editor, QInputMethodEvent("にほん", []))
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    confirmed = QInputMethodEvent()
    confirmed.setCommitString("日本")
    QApplication.sendEvent(editor, confirmed)
    assert editor.sent == []
    qtbot.keyClick(editor, Qt.Key.Key_Return)
    assert editor.sent == ["日本"]


@pytest.mark.parametrize("huge", ["x" * 1_000_000, "a line 🔥\n" * 110_000], ids=["line", "lines"])
def test_a_megabyte_paste_is_kept_whole_and_never_laid_out(qtbot, editor, huge):
    qtbot.keyClicks(editor, "Read ")
    paste(editor, huge)
    paste(editor, huge.upper())
    qtbot.keyClicks(editor, " please")
    assert editor.text() == f"Read {huge}{huge.upper()} please"
    assert editor.document().characterCount() < 100


def test_a_folded_paste_is_deleted_undone_and_copied_like_other_text(qtbot, editor):
    huge = "y" * 100_000
    paste(editor, huge)
    qtbot.keyClick(editor, Qt.Key.Key_Backspace)
    assert editor.text() == ""
    editor.undo()
    editor.selectAll()
    assert editor.createMimeDataFromSelection().text() == huge


def test_many_smaller_pastes_do_not_add_up_to_a_slow_box(editor):
    for _ in range(50):
        paste(editor, "zip\n" * 5_000)
    assert editor.text() == "zip\n" * 250_000
    assert editor.document().characterCount() < MOST_CHARACTERS


@pytest.mark.parametrize(
    "text", ["", "<b>a</b>\xa0\ufffc\n\tb ", "before\n" + "w" * 99_000 + "\nafter \ufffc"], ids=len
)
def test_a_stored_draft_comes_back_as_it_was(editor, text):
    editor.set_text(text)
    assert editor.text() == text


def test_the_box_grows_with_its_text_up_to_a_limit(editor):
    heights = []
    for lines in (1, 3, 200, 400):
        editor.set_text("\n".join("a" * lines))
        editor.document().size()
        heights.append(editor.height())
    assert heights[0] < heights[1] <= heights[2] <= heights[3] < 300
