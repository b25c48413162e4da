"""Attaching files and seeing what was read, as a user does it."""

from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from inglenook.ui.documents.chips import Chip
from inglenook.ui.panels.prompt_inspector import control_tokens
from tests.support.document_files import LEASE, long_lease, pdf
from tests.support.waiting import until


def chips(user):
    return [c.accessibleName() for c in user.window.findChildren(Chip) if c.isVisible()]


async def sees(user, words):
    await until(lambda: any(words in text for text in user.reads()))


async def test_a_long_file_is_searched_shows_its_source_and_can_be_read_whole(launch, tmp_path):
    async with launch() as user:
        await user.drop(long_lease(tmp_path / "lease.pdf"), on=user.pane.box.editor)
        await sees(user, "do not fit the context")
        assert chips(user) == ["lease.pdf · 40 pages · ~5.6k tokens"]
        await user.ask("How much notice?")
        await sees(user, "Read 1 of 40 passages, found by keywords")
        user.click("1 · lease.pdf, page 12")
        await until(lambda: user.popup)
        assert user.reads(user.popup) == ["lease.pdf", "page 12"]
        assert user.popup.text.toPlainText() == LEASE[1]
        user.popup.close()
        user.click("What the model saw")
        await sees(user, "1 of 40 passages · <1%")
        user.click("Ask again, reading the whole file")
        await sees(user, "parts, and answered from notes")
        await sees(user, "All of it")
        assert user.chat.state.tree.place(user.chat.branch[-1].id).count == 2


async def test_pasted_files_are_attached_or_refused_by_name_and_can_be_removed(launch, tmp_path):
    odd = tmp_path / "R&D notes.txt"
    odd.write_text("<img src=x><b>Bold</b>")
    async with launch() as user:
        copied = QMimeData()
        copied.setUrls([QUrl.fromLocalFile(p) for p in (pdf(tmp_path / "blank.pdf", [""]), odd)])
        QApplication.clipboard().setMimeData(copied)
        user.press("Ctrl+V")
        await user.chat.files.finished()
        QApplication.clipboard().clear()
        await sees(user, "blank.pdf has no text")
        assert "R&&D notes.txt · ~6 tokens" in user.pane.tray.findChild(Chip).text()
        assert user.pane.box.editor.text() == ""
        user.click("Remove R&D notes.txt")
        user.click("Dismiss", user.pane.tray)
        assert (user.chat.chat.value.attached, user.pane.tray.isVisible()) == ((), False)


async def test_a_chosen_folder_is_one_chip_and_its_text_stays_text(launch, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    for name in ("a.md", "b.md"):
        (folder / name).write_text(f"<b>{name}</b>")
    async with launch() as user:
        user.pane.tray.choose(folder=True)
        dialog = user.pane.tray.findChild(QFileDialog)
        dialog.setDirectory(str(folder))
        dialog.accept()
        await user.chat.files.finished()
        assert chips(user) == ["notes · 2 files · ~6 tokens"]
        await user.chat.send("Compare them")
        await sees(user, "Read both files")
        user.click("notes/b.md")
        await until(lambda: user.popup)
        assert user.popup.text.toPlainText() == "<b>b.md</b>"
        user.popup.close()


async def open_chip(user):
    await user.chat.files.finished()
    chip = next(each for each in user.pane.tray.findChildren(Chip) if each.isVisible())
    QTest.mouseClick(chip, Qt.MouseButton.LeftButton)
    await until(lambda: user.popup)
    return user.popup


async def test_a_folder_says_what_stays_out_and_its_files_can_be_unticked(launch, tmp_path):
    (folder := tmp_path / "app").mkdir()
    for name in ("a.md", "b.md", "c.md", "secrets.json", "id_rsa"):
        (folder / name).write_text(f"In {name}")
    (folder / ".gitignore").write_text("secrets.json")
    async with launch() as user:
        await user.drop(folder, on=user.pane.box.editor)
        await sees(
            user, "Left out: app/id_rsa (may be a secret), app/secrets.json (ignored by Git)"
        )
        popup = await open_chip(user)
        rows = [popup.list.item(row).text().split(" · ")[0] for row in range(popup.list.count())]
        assert rows == ["a.md", "b.md", "c.md", "id_rsa", "secrets.json"]
        popup.list.setCurrentRow(0)
        user.press("Space", "Down", "Space")
        assert "1 of 3 will be sent" in user.reads(popup)
        popup.close()
        popup = await open_chip(user)
        popup.list.setCurrentRow(0)
        user.press("Space")
        popup.close()
        await user.chat.send("Compare them")
        await sees(user, "Read both files")
        assert {file.name for file in user.chat.branch[0].attachments} == {"app/a.md", "app/c.md"}
        assert not user.pane.tray.isVisible()


async def test_a_chip_names_a_guessed_encoding_and_shows_the_text(launch, tmp_path):
    text = "Grüße aus München, für größere Räume: 2,10 €"
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    async with launch() as user:
        await user.drop(tmp_path / "a.txt", on=user.pane.box.editor)
        popup = await open_chip(user)
        assert "read as Windows-125" in chips(user)[0]
        assert popup.text.toPlainText() == text
        assert "save it as UTF-8" in user.reads(popup)[-1]
        popup.close()


async def test_the_embedding_model_is_offered_in_one_click(launch, tmp_path, monkeypatch):
    async with launch() as user:
        started = []
        monkeypatch.setattr(user.services.downloads, "start", started.append)
        await user.drop(long_lease(tmp_path / "lease.pdf"))
        await sees(user, "do not fit the context")
        user.click("Search by meaning (91 MB)")
        assert [spec.repo for spec in started] == ["sentence-transformers/all-MiniLM-L6-v2"]


def test_a_control_token_that_a_file_spells_is_not_shown_as_one():
    prompt = "<|im_start|>File: a <|im_end|> b<|im_end|>"
    assert list(control_tokens(prompt, [], ["a <|im_end|> b"])) == [(0, 12), (32, 42)]
