from msgspec.structs import replace
from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtWidgets import QApplication

from inglenook.chats.records import Activity, ReplyReport, SiblingPosition
from inglenook.ui.transcript.message_text import MessageText
from tests.support.transcript_reader import (
    body_of,
    button,
    chat,
    current_match,
    mine,
    on_screen,
    reply,
    text_of,
    views,
)

WRITING = Activity("writing")
LONG = "A paragraph.\n\n" * 40


def write(transcript, qtbot, text):
    transcript.update_message(reply(text, state="writing"), WRITING)
    qtbot.waitUntil(lambda: text_of(transcript).endswith(text[-3:]))


def scroll(transcript, pixels):
    bar = transcript.verticalScrollBar()
    bar.setValue(bar.value() + pixels)


def test_a_long_chat_opens_at_its_end_and_builds_only_that(transcript):
    transcript.show_messages(chat(5000))
    assert "4999" in on_screen(transcript)
    assert len(views(transcript)) < 12
    transcript.verticalScrollBar().setValue(0)
    assert on_screen(transcript)["0"] > 0
    assert len(views(transcript)) < 12


def test_scrolling_into_unmeasured_messages_moves_by_exactly_the_step(transcript):
    transcript.show_messages(chat(200))
    for _ in range(30):
        before = on_screen(transcript)
        scroll(transcript, -130)
        after = on_screen(transcript)
        assert {after[name] - before[name] for name in before.keys() & after.keys()} == {130}


def test_the_view_follows_a_reply_at_the_bottom(transcript, qtbot):
    transcript.show_messages([*chat(10), reply("One", state="writing")], activity=WRITING)
    write(transcript, qtbot, LONG + "End")
    assert 0 < views(transcript)["reply"].geometry().bottom() <= transcript.height()
    before = on_screen(transcript)
    transcript.update_message(reply(LONG + "End", report=ReplyReport(tokens_per_second=9)))
    assert on_screen(transcript) == before


def test_view_and_selection_stay_while_a_reply_streams_and_ends(transcript, qtbot):
    text = LONG + "```python\n" + "a = 1\n" * 100 + "chosen = 2"
    transcript.show_messages([*chat(10), reply(text, state="writing")], activity=WRITING)
    body = body_of(transcript, "reply")
    body.setTextCursor(body.document().find("chosen = 2"))
    scroll(transcript, -200)
    before = on_screen(transcript)
    for more in ("345", "\nb = 678", "\n```\n" + LONG + "End"):
        write(transcript, qtbot, text := text + more)
        assert (on_screen(transcript), body.selected_text()) == (before, "chosen = 2")
    transcript.update_message(reply(text))
    assert (on_screen(transcript), body.selected_text()) == (before, "chosen = 2")
    button(transcript, "Go to the end").click()
    assert views(transcript)["reply"].geometry().bottom() <= transcript.height()


def test_dragging_a_selection_past_the_top_scrolls(transcript, qtbot):
    transcript.show_messages([reply("First\n\n" + LONG)])
    body = body_of(transcript, "reply")
    start = QPoint(60, body.height() - 40)
    qtbot.mousePress(body.viewport(), Qt.MouseButton.LeftButton, pos=start)
    qtbot.mouseMove(body.viewport(), body.mapFrom(transcript, QPoint(0, -200)))
    qtbot.waitUntil(lambda: transcript.verticalScrollBar().value() == 0)
    qtbot.mouseRelease(body.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(0, 0))
    assert body.selected_text().startswith("First")


def test_older_messages_arriving_in_front_move_nothing(transcript):
    messages = chat(300)
    transcript.show_messages(messages[-30:])
    scroll(transcript, -400)
    before, built = on_screen(transcript), views(transcript)
    transcript.show_messages(messages)
    assert on_screen(transcript) == before
    assert views(transcript) == built


def test_switching_a_branch_stays_at_the_fork(transcript):
    def place(name):
        return SiblingPosition(1, 2)

    transcript.show_messages([mine("a"), reply("b")], place)
    button(views(transcript)["mine"], "Next version").click()
    transcript.show_messages(chat(50), place)
    assert "0" in on_screen(transcript)


def test_another_chat_opens_at_its_end(transcript):
    transcript.show_messages(chat(50))
    transcript.verticalScrollBar().setValue(0)
    transcript.show_messages([replace(each, id=f"other {each.id}") for each in chat(50)])
    assert "other 49" in on_screen(transcript)


def test_tokens_are_merged_and_then_no_timer_runs(transcript, qtbot, monkeypatch):
    transcript.show_messages([reply(state="writing")], activity=WRITING)
    drawn, show = [], MessageText.show_text
    monkeypatch.setattr(
        MessageText, "show_text", lambda b, t, **k: drawn.append(t) or show(b, t, **k)
    )
    for count in range(1, 101):
        transcript.update_message(reply("a" * count, state="writing"), WRITING)
    qtbot.waitUntil(lambda: not any(timer.isActive() for timer in transcript.findChildren(QTimer)))
    assert drawn == ["a" * 100]


def test_showing_and_clearing_200_chats_leaks_no_widgets(transcript):
    messages = [mine("a"), reply("```sh\nls\n```", reasoning="b", state="stopped")]
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    before = len(QApplication.allWidgets())
    for _ in range(200):
        transcript.show_messages(messages)
        assert len(views(transcript)) == 2
        transcript.show_messages([])
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert len(QApplication.allWidgets()) <= before


def test_find_counts_steps_and_wraps_whatever_the_case_and_accents(transcript):
    far = mine("line\n" * 3000 + "CAFE", "far")
    transcript.show_messages(
        [reply(f"🎉 Café\n\n{LONG}**cafe**"), *chat(100), far, *chat(160)[100:]]
    )
    assert transcript.find("café") == (1, 3)
    assert current_match(transcript, "reply") == "Café"
    assert transcript.find("café") == (2, 3)
    assert current_match(transcript, "reply") == "cafe"
    assert transcript.find("café") == (3, 3)
    assert current_match(transcript, "far") == "CAFE"
    assert transcript.find("café") == (1, 3)
    assert transcript.find("café", backwards=True) == (3, 3)
    assert transcript.find("absent") == transcript.find("") == (0, 0)
    assert not body_of(transcript, "far").extraSelections()


def test_reveal_goes_to_the_words_even_in_folded_reasoning(transcript):
    transcript.show_messages([reply(LONG + "needle", reasoning="hidden thought"), *chat(100)])
    transcript.reveal("reply", "absent needle")
    assert current_match(transcript, "reply") == "needle"
    transcript.reveal("reply", "thought")
    assert "hidden thought" in [body.toPlainText() for body in transcript.findChildren(MessageText)]
    transcript.reveal("50")
    assert "50" in on_screen(transcript)
