"""The work of drawing a reply grows no faster than the reply, and no turn does much of it."""

import pytest
from PySide6.QtWidgets import QApplication

from inglenook.chats.markdown.tex import Formula
from inglenook.ui.transcript import formulas
from inglenook.ui.transcript.buttons import CopyButton
from inglenook.ui.transcript.document_writer import DocumentWriter
from tests.support.transcript_reader import body_of, reply

HEAD, ROW = "| a | b | c |\n|-|-|-|\n", "| one | two | three |\n"
SQUARE = Formula('<svg viewBox="0 0 9 9"><rect width="9" height="9"/></svg>', 9, 9, 0)


@pytest.fixture
def written(monkeypatch):
    """The index of each row, each time that it is written."""
    indexes, fill = [], DocumentWriter._fill
    monkeypatch.setattr(
        DocumentWriter, "_fill", lambda self, index: indexes.append(index) or fill(self, index)
    )
    return indexes


def rows_per_turn(transcript, written):
    counts = [len(written)]
    while not body_of(transcript).is_settled:
        written.clear()
        QApplication.processEvents()
        counts.append(len(written))
    written.clear()
    return counts


@pytest.mark.parametrize(
    "text",
    [HEAD + ROW * 999, "```\nx\n```\n" * 500, "a\n\n" * 1000],
    ids=["table", "code", "prose"],
)
def test_a_huge_reply_and_a_new_text_size_are_drawn_in_slices(transcript, theme, written, text):
    transcript.show_messages([reply(text)])
    opening = rows_per_turn(transcript, written)
    height = body_of(transcript).height()
    theme.choose("system", 120)
    assert body_of(transcript).height() >= height
    for counts in (opening, rows_per_turn(transcript, written)):
        assert max(counts) <= 300
        assert 1000 <= sum(counts) < 1100


def test_a_huge_reply_is_rewrapped_in_slices_and_keeps_its_picture_and_selection(
    transcript, written
):
    transcript.show_messages([reply(HEAD + ROW * 600 + "\nThe end")])
    rows_per_turn(transcript, written)
    body = body_of(transcript)
    body.setTextCursor(body.document().find("The end"))
    transcript.resize(400, transcript.height())
    assert not body.is_drawn
    picture = body.grab(body.visibleRegion().boundingRect()).toImage()
    assert len({picture.pixel(20, y) for y in range(picture.height())}) > 2
    assert 0 < max(rows_per_turn(transcript, written)) <= 300
    assert body.selected_text() == "The end"


@pytest.mark.parametrize("place", [0, 700])
def test_find_in_a_reply_that_is_being_drawn_hurries_nothing_and_ends_at_the_match(
    transcript, written, place
):
    transcript.show_messages([reply("a\n\n" * place + "needle\n\n" + "a\n\n" * 700 + "needle")])
    written.clear()
    assert transcript.find("needle") == (1, 2)
    assert max(rows_per_turn(transcript, written)) <= 300
    body = body_of(transcript)
    first, _ = marks = body.extraSelections()
    assert [mark.cursor.selectedText() for mark in marks] == ["needle", "needle"]
    assert body.visibleRegion().contains(body.cursorRect(first.cursor).center())


def test_only_the_code_blocks_near_the_screen_have_copy_buttons(transcript, written, qtbot):
    transcript.show_messages([reply("".join(f"```\n{n}\n```\n" for n in range(200)))])
    rows_per_turn(transcript, written)

    def copied():
        for button in body_of(transcript).findChildren(CopyButton):
            if button.isVisible():
                button.click()
                yield QApplication.clipboard().text()

    qtbot.waitUntil(lambda: "199" in copied())
    transcript.verticalScrollBar().setValue(0)
    qtbot.waitUntil(lambda: "0" in copied())
    assert len(list(copied())) < 20


def test_a_token_changes_only_a_small_table_at_the_end_of_a_long_one(transcript, written):
    text = HEAD + ROW * 300
    transcript.show_messages([reply(text)])
    rows_per_turn(transcript, written)
    body, changes = body_of(transcript), []
    body.show_text(text, writing=True)
    body.document().contentsChange.connect(lambda *change: changes.append(max(change[1:])))
    for end in range(0, 20 * len(ROW), 4):
        body.show_text(text + (ROW * 20)[:end], writing=True)
    assert 0 < max(changes) < 20 * len(ROW)
    assert max(part.rows() for part in body.writer.tables[0].parts) < 20


def test_each_formula_is_typeset_once_and_its_row_written_twice_at_most(
    transcript, written, qtbot, monkeypatch
):
    typeset, count = [], formulas.MOST_KEPT + 200
    monkeypatch.setattr(formulas, "typeset", lambda tex, _: typeset.append(tex) or SQUARE)
    transcript.show_messages([reply("".join(f"$u_{{{n}}}$\n\n" for n in range(count)))])
    qtbot.waitUntil(lambda: body_of(transcript).is_settled, timeout=60_000)
    assert body_of(transcript).document().toRawText().count("\ufffc") == count
    assert len(typeset) <= count * 1.05
    assert len(written) <= count * 2.1
