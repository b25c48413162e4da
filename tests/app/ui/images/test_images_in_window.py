"""Pasting an image and asking about it, as a user does it."""

import threading
from contextlib import closing

import pypdfium2
import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QApplication

from inglenook.images import decoding
from inglenook.ui.images.thumbnails import Thumbnail
from inglenook.ui.images.viewer import ImageViewer
from inglenook.ui.transcript.message_editor import MessageEditor
from inglenook.ui.transcript.text_canvas import TextCanvas
from inglenook.ui.transfer.pdf import print_chat
from inglenook.ui.widgets.pasted_images import image_reader
from tests.support.image_files import plain
from tests.support.model_files import projector_bytes, put, seeing_model_bytes
from tests.support.waiting import until

SCREENSHOT = plain("red", (896, 448))


@pytest.fixture(autouse=True)
def eye(machine, home):
    put(home / "models/eye.gguf", seeing_model_bytes())
    put(home / "models/mmproj-eye.gguf", projector_bytes())


def thumbnails(within):
    return [each for each in within.findChildren(Thumbnail) if each.isVisible()]


async def paste(user, text="", pixels=False):
    copied = QMimeData()
    if pixels:
        copied.setImageData(QImage.fromData(SCREENSHOT))
    else:
        copied.setData("image/png", SCREENSHOT)
    copied.setText(text)
    QApplication.clipboard().setMimeData(copied)
    user.press("Ctrl+V")
    await user.chat.files.finished()


async def opened_size(user, thumbnail):
    thumbnail.click()
    [viewer] = [each for each in user.window.frame.findChildren(ImageViewer) if each.isVisible()]
    await until(lambda: not viewer.canvas.image.isNull())
    size = viewer.canvas.image.size().toTuple()
    viewer.close()
    return size


async def test_a_pasted_image_is_offered_a_model_sent_alone_and_opened(launch, monkeypatch):
    threads, pixels = set(), decoding.pixels
    monkeypatch.setattr(
        decoding, "pixels", lambda c: threads.add(threading.get_ident()) or pixels(c)
    )
    async with launch() as user:
        await paste(user, pixels=True)
        assert (
            "first cannot see images, so it will answer without the one in this chat."
            in user.reads()
        )
        user.click("Use eye, which can")
        assert not user.pane.tray.sight.isVisible()
        assert "sees images" in user.reads(user.pane.header.picker)[1]
        user.click("Send")
        await until(lambda: user.chat.branch)
        await user.chat.finished()
        await until(lambda: any(each.image for each in thumbnails(user.pane.transcript)))
        [thumbnail] = thumbnails(user.window)
        assert thumbnail.image.pixelColor(0, 0).red() > 250
        assert await opened_size(user, thumbnail) == (896, 448)
        user.click("What the model saw")
        await until(lambda: len(thumbnails(user.window)) == 2)
        [as_sent] = set(thumbnails(user.window)) - set(thumbnails(user.pane))
        assert await opened_size(user, as_sent) == (448, 224)
    assert threads
    assert threading.get_ident() not in threads


async def test_changing_to_a_model_that_cannot_see_says_so_before_and_after(launch):
    async with launch("eye") as user:
        await paste(user, "https://example.org/a.png")
        await user.ask("What is it?")
        user.pane.choose_model("second")
        assert user.pane.tray.sight.isVisible()
        await user.ask("Sure?")
        await until(lambda: "This model cannot see, so it was not shown the image." in user.reads())


async def test_copied_cells_paste_as_text_and_an_image_can_be_removed(launch):
    async with launch("eye") as user:
        await paste(user)
        user.click("Remove Pasted image")
        assert (user.pane.tray.isVisible(), user.pane.box.button.isEnabled()) == (False, False)
        await paste(user, "1\t2")
        assert (user.pane.box.editor.text(), user.chat.chat.value.attached) == ("1\t2", ())


async def test_a_pdf_export_draws_the_image(launch):
    async with launch("eye") as user:
        await paste(user)
        await user.ask("What is it?")
        archive = await user.services.chats.archive(user.chat.id)
        with closing(pypdfium2.PdfDocument(print_chat(archive, user.window.shell.theme))) as pdf:
            page = pdf[0].render().to_pil().convert("RGB")
    red, green, _ = page.getpixel((page.width // 2, page.height // 3))
    assert (red > 240, green < 20) == (True, True)


@pytest.mark.parametrize("place", ["header", "box"])
async def test_an_image_that_has_no_file_can_be_dropped_anywhere(launch, place):
    dragged = QMimeData()
    dragged.setData("image/png", SCREENSHOT)
    held = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    async with launch("eye") as user:
        spot = getattr(user.pane, place).mapTo(user.window, QPointF(20, 20))
        for kind in (QDragEnterEvent, QDropEvent):
            event = kind(spot, Qt.DropAction.CopyAction, dragged, *held)
            QApplication.sendEvent(user.window.frame.windowHandle(), event)
        await user.chat.files.finished()
        assert [file.images[0].size for file in user.chat.chat.value.attached] == [(896, 448)]


async def test_a_paste_over_a_reply_attaches_and_one_into_an_edit_is_refused_in_words(launch):
    async with launch("eye") as user:
        await user.ask("Hello")
        await until(lambda: user.pane.transcript.findChildren(TextCanvas))
        user.pane.transcript.findChildren(TextCanvas)[-1].setFocus()
        assert not user.pane.box.editor.hasFocus()
        await paste(user)
        assert [file.name for file in user.chat.chat.value.attached] == ["Pasted image"]
        user.click("Edit")
        user.pane.findChild(MessageEditor).box.setFocus()
        await paste(user)
        assert "An edit cannot add files or images. Paste them into a new message." in user.reads()


def test_a_png_file_on_the_clipboard_of_windows_is_taken_before_its_pixels():
    copied = QMimeData()
    copied.setImageData(QImage.fromData(plain("blue")))
    copied.setData('application/x-qt-windows-mime;value="PNG"', SCREENSHOT)
    assert image_reader(copied)() == SCREENSHOT
