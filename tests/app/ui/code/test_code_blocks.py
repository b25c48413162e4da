import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QScrollBar

from inglenook.images import svg
from inglenook.ui.code.preview import SvgPreview
from inglenook.ui.transcript import message_text
from inglenook.ui.transcript.buttons import CopyButton
from inglenook.ui.transcript.decorations import box_of
from inglenook.ui.transcript.selection import selected_text
from tests.support.sample_chats import thread
from tests.support.transcript_reader import body_of, button, labels, reply
from tests.support.waiting import until

LONG = "\n".join(f"line_{n} = [{'1234, ' * 40}end_{n}]" for n in range(80))
RED = '<svg viewBox="0 0 400 200">\n<rect width="400" height="200" fill="red"/>\n</svg>'
PROSE = "\n\nSome words.\n\n" * 30


def fenced(code, label="python"):
    return f"```{label}\n{code}\n```"


async def answered(user, machine, text):
    """The transcript and the reply's text, once the model has written `text`."""
    machine.scripts["first"].reply = text
    machine.scripts["first"].context = 100_000
    await user.ask("Write")
    transcript = user.pane.transcript
    body = body_of(transcript, user.chat.branch[-1].id)
    await until(lambda: body.is_settled)
    return transcript, body


async def shown(user, machine, text):
    """Like `answered`, without the time that the model takes over a long text."""
    transcript, _ = await answered(user, machine, "Hi")
    transcript.show_messages([reply(text)])
    await until(lambda: body_of(transcript).is_settled)
    return transcript, body_of(transcript)


def top_of(widget, transcript):
    return widget.mapTo(transcript.viewport(), QPoint()).y()


def row_top(body, row, transcript):
    return top_of(body, transcript) + round(box_of(body.writer.blocks[row]).top())


def scroll_to(transcript, body, row):
    bar = transcript.verticalScrollBar()
    bar.setValue(bar.value() + row_top(body, row, transcript))


def bar_of(body):
    bars = body.viewport().findChildren(QScrollBar)
    return next((bar for bar in bars if bar.isVisible()), None)


def preview_of(body):
    return next((each for each in body.findChildren(SvgPreview) if each.isVisible()), None)


def middle_colour(widget, transcript):
    middle = widget.mapTo(transcript, widget.rect().center())
    return transcript.grab().toImage().pixelColor(middle).name()


async def test_the_chat_width_widens_the_messages_and_the_box_and_is_kept(launch, machine):
    async with launch() as user:
        user.window.frame.resize(1900, 700)
        transcript, body = await answered(user, machine, "Hello")
        widths = [(body.width(), user.pane.box.width())]
        for name in ("wide", "full"):
            await user.command(f"Chat width: {name}")
            await until(lambda: user.pane.box.width() > widths[-1][1])
            widths.append((body.width(), user.pane.box.width()))
        assert widths[0][0] < widths[1][0] < widths[2][0] > transcript.width() - 60
        assert all(0 <= box - text < 60 for text, box in widths)
        user.press("Alt+Z")
    async with launch() as user:
        settings = user.services.settings.value
        assert (settings.chat_width, user.window.shell.theme.wrap_code) == ("full", False)


async def test_copy_stays_in_view_while_any_of_its_block_does(launch, machine):
    async with launch() as user:
        transcript, body = await shown(user, machine, fenced(LONG) + PROSE)
        copy = button(body, "Copy code")
        for row in (1, 40, 79):
            scroll_to(transcript, body, row)
            assert 0 <= top_of(copy, transcript) < 10
        user.click("Copy code")
        assert QApplication.clipboard().text() == LONG
        scroll_to(transcript, body, 82)
        assert top_of(copy, transcript) + copy.height() < 0


async def test_unwrapping_keeps_the_place_and_the_block_then_scrolls_sideways(launch, machine):
    async with launch() as user:
        transcript, body = await shown(user, machine, fenced(LONG) + PROSE)
        scroll_to(transcript, body, 20)
        wrapped, before = body.height(), row_top(body, 20, transcript)
        assert bar_of(body) is None
        user.click("Do not wrap long lines")
        assert not user.services.settings.value.wrap_code
        assert body.height() < wrapped
        assert row_top(body, 20, transcript) == before
        bar = bar_of(body)
        assert 0 < top_of(bar, transcript) <= transcript.viewport().height() - bar.height()

        spot = QPoint(100, round(box_of(body.writer.blocks[25]).center().y()))
        column = body.cursorForPosition(spot).positionInBlock()
        keys = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        wheel = QWheelEvent(
            *[QPointF(spot)] * 2, QPoint(-300, 0), QPoint(), *keys, Qt.ScrollPhase(0), False
        )
        QApplication.sendEvent(body.viewport(), wheel)
        assert bar.value() == 300
        assert body.cursorForPosition(spot).positionInBlock() > column + 20
        assert body.takes_keys
        QTest.keyClick(body, Qt.Key.Key_Left)
        assert bar.value() < 300
        bar.setValue(bar.maximum())
        end = body.cursorForPosition(QPoint(body.width() - 10, spot.y()))
        assert end.atBlockEnd()

        bar.setValue(0)
        transcript.find("end_3]")
        assert bar.value() > bar.maximum() - body.width()
        header = button(body, "Copy code").parent()
        assert row_top(body, 4, transcript) >= top_of(header, transcript) + header.height()
        user.click("Wrap long lines")
        assert (body.height(), bar_of(body)) == (wrapped, None)


@pytest.mark.parametrize("sliced", [False, True])
async def test_the_top_line_stays_as_text_is_wrapped_anew(launch, machine, monkeypatch, sliced):
    if sliced:
        monkeypatch.setattr(message_text, "MOST_BLOCKS_REWRAPPED", 10)
        monkeypatch.setattr(message_text, "BUDGET", 100)
    async with launch() as user:
        transcript, body = await shown(user, machine, fenced(LONG) + PROSE)
        scroll_to(transcript, body, 60)
        for change in (
            lambda: user.press("Alt+Z"),
            lambda: user.press("Alt+Z"),
            lambda: user.press("Ctrl+;"),
            lambda: user.services.settings.change(text_size=125),
        ):
            height = body.height()
            change()
            await until(lambda height=height: body.is_settled and body.height() != height)
            assert row_top(body, 60, transcript) == 0
        scroll_to(transcript, body, 10)
        transcript.set_busy(True)
        assert row_top(body, 10, transcript) == 0


async def test_a_block_offers_only_what_would_change_it(launch, machine):
    async with launch() as user:
        _, body = await answered(user, machine, fenced("x = 1"))
        assert not button(body, "Do not wrap long lines")
        assert not button(body, "Preview the SVG")
        await user.command("Preview the SVG")
        assert user.notice == "Scroll to an SVG code block first."


async def test_the_palette_copies_the_focused_block_or_else_the_lowest_in_view(launch, machine):
    async with launch() as user:
        transcript, body = await shown(user, machine, fenced("a") + PROSE + fenced("b"))
        copied, buttons = [], body.findChildren(CopyButton)
        first = min(buttons, key=lambda each: top_of(each, transcript))
        for act in (
            lambda: None,
            lambda: transcript.verticalScrollBar().setValue(0),
            lambda: (transcript.scroll_to_end(), first.setFocus()),
        ):
            act()
            await user.command("Copy the code block")
            copied.append(QApplication.clipboard().text())
        assert copied == ["b", "a", "a"]


async def test_saving_blocks_nothing_and_takes_what_has_arrived_since(launch, machine, tmp_path):
    async with launch() as user:
        transcript, _ = await shown(user, machine, "```python:../src/app.py\nx = 1")
        user.click("Save code as a file…")
        dialog = user.window.frame.findChild(QFileDialog)
        assert dialog.isVisible()
        assert QApplication.activeModalWidget() is None
        transcript.update_message(reply("```python:../src/app.py\nx = 1\ny = 2\n```"))
        (folder := tmp_path / "chosen").mkdir()
        dialog.setDirectory(str(folder))
        dialog.selectFile("app.py")
        dialog.accept()
        await until(lambda: user.notice == "Saved as app.py.")
        assert (folder / "app.py").read_text() == "x = 1\ny = 2\n"


async def test_an_svg_is_previewed_in_place_and_its_code_is_still_there(launch, machine):
    async with launch() as user:
        transcript, body = await answered(user, machine, fenced(RED, "xml") + "\n\nAfter.")
        await user.command("Preview the SVG")
        await until(lambda: not preview_of(body).image.isNull())
        preview = preview_of(body)
        assert middle_colour(preview, transcript) == "#ff0000"
        assert "<rect" not in body.toPlainText()
        assert row_top(body, 0, transcript) < top_of(preview, transcript)
        assert top_of(preview, transcript) + preview.height() < row_top(body, 2, transcript)
        user.click("Copy code")
        assert QApplication.clipboard().text() == RED
        assert selected_text(body.writer, 0, 100) == RED + "\n\nAfter."
        user.click("Show the code")
        assert (RED in body.toPlainText(), preview_of(body)) == (True, None)
        user.click("Preview the SVG")
        assert middle_colour(preview_of(body), transcript) == "#ff0000"
        transcript.find("<rect")
        assert (RED in body.toPlainText(), preview_of(body)) == (True, None)


@pytest.mark.parametrize("at_the_foot", [False, True])
async def test_a_new_picture_moves_its_header_only_to_come_into_view(launch, machine, at_the_foot):
    async with launch() as user:
        text = PROSE + fenced(RED, "svg") + ("" if at_the_foot else PROSE)
        transcript, body = await shown(user, machine, text)
        if not at_the_foot:
            scroll_to(transcript, body, 28)
        before = row_top(body, 30, transcript)
        user.click("Preview the SVG")
        assert row_top(body, 30, transcript) == before
        await until(lambda: not preview_of(body).image.isNull())
        assert (row_top(body, 30, transcript) != before) == at_the_foot
        assert preview_of(body).visibleRegion().boundingRect() == preview_of(body).rect()


async def test_a_preview_is_still_there_after_scrolling_far_away(launch, machine):
    async with launch() as user:
        transcript, _ = await answered(user, machine, "Hi")
        transcript.show_messages(thread(*["Words"] * 99, fenced(RED, "svg")))
        user.click("Preview the SVG")
        user.pane.box.setFocus()
        transcript.verticalScrollBar().setValue(0)
        transcript.scroll_to_end()
        assert preview_of(body_of(transcript, "m99"))


async def test_a_preview_waits_for_the_rest_of_its_code(launch, machine):
    async with launch() as user:
        _, body = await shown(user, machine, "Hi")
        body.show_text("```svg\n" + RED[:40], writing=True)
        user.click("Preview the SVG")
        assert labels(body) == ["The picture is drawn when its code is complete."]
        body.show_text(fenced(RED, "svg"))
        await until(lambda: not preview_of(body).image.isNull())
        assert labels(body) == []


async def test_a_preview_draws_text_whose_font_is_missing(launch, machine):
    text = '<text y="80" font-size="90" font-family="No Such Font" fill="red">I</text>'
    async with launch() as user:
        _, body = await answered(
            user, machine, fenced(f'<svg viewBox="0 0 99 99">{text}</svg>', "")
        )
        user.click("Preview the SVG")
        await until(lambda: labels(body) != ["Drawing…"])
        image = preview_of(body).image
        across = (image.pixelColor(x, image.height() // 2) for x in range(image.width()))
        assert "#ff0000" in {colour.name() for colour in across}


SLOW = (
    '<svg viewBox="0 0 500 500"><filter id="f"><feTurbulence baseFrequency="0.1" '
    'numOctaves="2000000"/></filter><rect width="500" height="500" filter="url(#f)"/></svg>'
)


@pytest.mark.parametrize(
    ("source", "limits", "reason"),
    [
        ("<svg><g></svg>", {}, "Line 1 is not valid XML: mismatched tag."),
        (RED, {"MOST_CHARACTERS": 50}, "It has over 50 characters."),
        (SLOW, {"MOST_SECONDS": 0.5}, "Drawing it took over 0.5 seconds."),
    ],
    ids=["broken", "huge", "slow"],
)
async def test_a_preview_that_fails_says_why(launch, machine, monkeypatch, source, limits, reason):
    for name, value in limits.items():
        monkeypatch.setattr(svg, name, value)
    async with launch() as user:
        _, body = await answered(user, machine, fenced(source, "svg"))
        user.click("Preview the SVG")
        await until(lambda: labels(body) != ["Drawing…"])
        assert labels(body) == [f"This SVG cannot be shown. {reason}"]
