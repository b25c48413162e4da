import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QDesktopServices, QTextCursor, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar

from tests.support.transcript_reader import body_of, reply

WIDE = """Before

| Option | Latency | Throughput | Cost | Licence | Language | Notes | Verdict |
|---|--:|--:|---|---|---|---|---|
| PostgreSQL | 1.2 ms | 1,000,000 | Low | PostgreSQL | C | Mature, with a long description \
that has to wrap somewhere | [Chosen](https://example.org) |
"""
FOLDED = "<details><summary>More</summary>\n\nInside\n\n|a|\n|-|\n|b|\n</details>\n\nAfter"


@pytest.fixture
def show(transcript, qtbot):
    def show(text):
        transcript.show_messages([reply(text)])
        qtbot.waitUntil(lambda: body_of(transcript).is_settled)
        return body_of(transcript)

    return show


def place_of(body, word):
    cursor = body.document().find(word)
    cursor.setPosition(cursor.selectionStart() + 1)
    return body.cursorRect(cursor).center()


def lines_of(body):
    block = body.document().begin()
    while block.isValid():
        for line in map(block.layout().lineAt, range(block.layout().lineCount())):
            yield block.text()[line.textStart() : line.textStart() + line.textLength()]
        block = block.next()


@pytest.mark.parametrize("width", [300, 700])
def test_words_and_numbers_in_a_table_stay_whole(transcript, show, width):
    transcript.window().resize(width, 560)
    body = show(WIDE + "| a | b | c | d | e | f | g | h |\n" * 30 + "| **Extra**ordinarily_long |")
    assert " ".join(lines_of(body)).split() == body.toPlainText().split()
    assert "1.2 ms" in lines_of(body)


def test_a_short_text_far_down_a_wide_table_does_not_wrap(show):
    rows = "".join(f"| Item {n * n} | {'w' * 60} |\n" for n in range(40))
    assert "Item 1521" in lines_of(show("| a | b |\n|-|-|\n" + rows))


def test_the_columns_of_a_long_table_line_up(show):
    body = show("| n | text |\n|-|-|\n" + "".join(f"| {n**4} | word |\n" for n in range(150)))
    starts = {body.cursorRect(QTextCursor(block.next())).x() for block in body.writer.blocks}
    assert len(starts) == 1
    assert body.viewport().findChild(QScrollBar) is None


def test_a_wide_table_scrolls_alone_and_takes_clicks_where_it_is(show, qtbot, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: opened.append(url.toString()))
    body = show(WIDE)
    bar, link = body.viewport().findChild(QScrollBar), place_of(body, "Chosen")
    assert link.x() > body.width()
    before = body.grab().toImage()
    bar.setValue(bar.maximum())
    after, prose = body.grab().toImage(), (0, 0, body.width(), place_of(body, "Before").y() + 8)
    assert after != before
    assert after.copy(*prose) == before.copy(*prose)
    qtbot.mouseClick(body.viewport(), Qt.MouseButton.LeftButton, pos=link - QPoint(bar.value(), 0))
    assert opened == ["https://example.org"]


def test_the_wheel_the_arrows_and_find_scroll_a_wide_table(transcript, show, qtbot):
    body = show(WIDE)
    bar, point = body.viewport().findChild(QScrollBar), QPointF(place_of(body, "Low"))
    keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.ShiftModifier
    turn = QWheelEvent(point, point, QPoint(), QPoint(0, -120), *keys, Qt.ScrollPhase(0), False)
    QApplication.sendEvent(body.viewport(), turn)
    assert bar.value() > 0
    qtbot.keyClick(body, Qt.Key.Key_Left)
    assert bar.value() == 0
    transcript.find("chosen")
    assert 0 < place_of(body, "Chosen").x() - bar.value() < body.width()


def test_a_fold_closes_on_a_click_and_opens_for_find(transcript, show, qtbot):
    body = show(FOLDED)
    height = body.height()
    qtbot.mouseClick(body.viewport(), Qt.MouseButton.LeftButton, pos=place_of(body, "More"))
    assert body.toPlainText().split() == ["More", "After"]
    assert body.height() < height
    transcript.find("inside")
    assert body.toPlainText().split() == ["More", "Inside", "a", "b", "After"]
    assert body.height() == height


def test_a_closed_fold_stays_closed_as_the_reply_grows(show, qtbot):
    body = show(FOLDED)
    qtbot.mouseClick(body.viewport(), Qt.MouseButton.LeftButton, pos=place_of(body, "More"))
    body.show_text(FOLDED + " that\n\nEnd", writing=True)
    assert body.toPlainText().split() == ["More", "After", "that", "End"]


def test_a_selection_spells_out_exponents_addresses_and_a_fences_own_label(show):
    body = show("10<sup>6</sup> [a](https://example.org)\n```py title=b\nc\n```")
    body.selectAll()
    assert body.selected_text() == "10^6 a (https://example.org)\n\npy title=b\nc"
