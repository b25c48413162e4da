import asyncio

import pytest
from msgspec.structs import replace
from PySide6.QtCore import QEvent, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QFileDialog,
    QLabel,
    QStackedLayout,
    QWidget,
)

from inglenook.models.hardware import Hardware
from inglenook.services import open_services
from inglenook.settings import ModelSettings, SettingsFile
from inglenook.tasks import Tasks
from inglenook.ui.models.page import COMPUTER, ModelsPage
from inglenook.ui.style.theme import Theme
from inglenook.ui.widgets.notice import Notice
from inglenook.ui.window.actions import Actions
from inglenook.ui.window.shell import Shell
from inglenook_engine.options import Device, LoadOptions
from tests.support.hub_standin import TOKEN
from tests.support.model_files import gguf_bytes, put, safetensors_repository
from tests.support.scripted_app import ScriptedMachine, add_scripted_models
from tests.support.waiting import until

REPO = "acme/Small-GGUF"
STARTER_REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"
GPU = Device("CUDA0", "Example GPU", "gpu", 6 * 10**9, 8 * 10**9)


@pytest.fixture(scope="module")
def theme(qapp):
    return Theme(qapp, "light")


@pytest.fixture
def computer():
    return ScriptedMachine()


@pytest.fixture
async def services(computer, hub):
    hub.repos[REPO] = {f"Small-{name}.gguf": gguf_bytes(values=9000) for name in ("Q8_0", "Q4_K_M")}
    async with open_services(computer) as services:
        yield services


def destroy(widget):
    widget.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
async def page(services, theme):
    """The page as the whole of a window, with a shell of its own."""
    window = QWidget()
    notice = Notice(theme, window)
    shell = Shell(
        services, theme, Actions(window), notice, Tasks(notice.report), Tasks(notice.report)
    )
    page = ModelsPage(shell)
    page.shell = shell
    QStackedLayout(window).addWidget(page)
    window.resize(520, 480)
    yield page
    await shell.critical_tasks.wait()
    await shell.tasks.close()
    destroy(window)


async def visit(page):
    if page.isVisible():
        page.refresh()
    page.window().show()
    page.activateWindow()
    await until(page.isActiveWindow)
    await settle(page)


async def settle(page):
    await until(lambda: not (page.shell.tasks or page.shell.critical_tasks))


def words(widget):
    return " | ".join(label.text() for label in widget.findChildren(QLabel) if label.isVisible())


def names(page):
    return [row.key for row in page.your_models.list.rows]


async def look_up(page, text):
    await visit(page)
    page.show_get_models()
    page.get_models.search.setText(text)
    QTest.keyClick(page.get_models.search, Qt.Key.Key_Return)
    await settle(page)


async def test_each_model_shows_its_facts_and_its_fit(page, computer, home, hub):
    computer.hardware = Hardware((*computer.hardware.devices, GPU))
    add_scripted_models("first")
    put(home / "models/broken.gguf", b"<html>")
    put(home / "models/mmproj.gguf", gguf_bytes("clip"))
    await visit(page)
    first, broken = page.your_models.list.rows
    assert (first.title, first.tag, first.verdict) == ("first", "F32", "Fits on your GPU")
    assert "4k context · Your files" in first.detail
    assert broken.verdict == "Cannot be loaded"
    assert "not for chatting: 1 file for seeing images." in words(page)
    page.show_model("broken")
    assert "is an HTML page" in words(page.details)
    assert not page.details.chat.isEnabled()
    assert hub.requests == []


async def test_the_keyboard_alone_filters_opens_and_chooses(page):
    add_scripted_models()
    await visit(page)
    chosen = []
    page.chosen.connect(chosen.append)
    QTest.keyClicks(page.your_models.filter, "SEC")
    page.your_models.filter.setFocus()
    for key in (*[Qt.Key.Key_Tab] * 3, Qt.Key.Key_Return, Qt.Key.Key_Space):
        QTest.keyClick(page.focusWidget(), key)
    assert chosen == ["second"]


async def test_200_models_add_no_widgets(page, home):
    await visit(page)
    before, content = len(page.findChildren(QWidget)), gguf_bytes()
    for number in range(200):
        put(home / f"models/{number}.gguf", content)
    await visit(page)
    assert (len(names(page)), len(page.findChildren(QWidget))) == (200, before)
    bar = page.your_models.verticalScrollBar()
    await until(lambda: bar.maximum() > 10_000)
    page.your_models.add_folder.setFocus()
    QTest.keyClick(page.focusWidget(), Qt.Key.Key_Tab)
    assert bar.value() < 100
    QTest.keyClick(page.focusWidget(), Qt.Key.Key_End)
    assert bar.value() > bar.maximum() - 100


async def test_a_load_can_be_cancelled_and_a_loaded_model_ejected(page, services, computer):
    async def use():
        async with services.models.use("first"):
            pass

    add_scripted_models()
    script, cards = computer.scripts["first"], page.your_models.loaded
    script.load_seconds, script.memory = 60, {"CPU": 2 * 10**9}
    await visit(page)
    loading = asyncio.ensure_future(use())
    await until(lambda: cards.cards and cards.cards["first"].button.text() == "Cancel")
    cards.cards["first"].button.click()
    await asyncio.gather(loading, return_exceptions=True)
    await until(lambda: not cards.cards)
    script.load_seconds = 0
    await use()
    assert "Running on the CPU · 8k context" in words(cards)
    assert "2.0 GB predicted" in words(cards)
    cards.cards["first"].button.click()
    await until(lambda: not services.models.status.value)


async def test_devices_show_free_memory_and_an_idle_gpu_says_why(page, computer):
    computer.hardware = Hardware((replace(GPU, kind="cpu"),), "No driver. Install one.")
    await visit(page)
    assert "No driver. Install one." in words(page.your_models)
    page.tabs.setCurrentIndex(COMPUTER)
    assert "Example GPU | CPU | 6.0 GB free of 8.0 GB" in words(page.computer)


async def test_overrides_are_stored_change_the_fit_and_can_be_reset(page, services, computer):
    computer.hardware = Hardware((*computer.hardware.devices, GPU))
    add_scripted_models()
    await visit(page)
    page.show_model("first")
    details, fields = page.details, page.details.form.fields
    details.devices.control.setCurrentText("The CPU only")
    for path, text in (("load.context", "2048"), ("threads", "3"), ("load.gpu_layers", "-")):
        QTest.keyClicks(fields[path].control, text)
    for path, text in (
        ("load.cache_type", "Half (q8_0)"),
        ("load.flash_attention", "Off"),
        ("load.experts_on_cpu", "On"),
    ):
        fields[path].control.setCurrentText(text)
    fields["load.chat_template"].control.setPlainText(" ")
    details.back.click()
    await settle(page)
    load = LoadOptions(
        context=2048, devices=(), cache_type="q8_0", flash_attention=False, experts_on_cpu=True
    )
    stored = SettingsFile(services.settings.path).value.models
    assert stored == {"first": ModelSettings(load=load, threads=3)}
    assert [row.verdict for row in page.your_models.list.rows] == [
        "Fits in memory",
        "Fits on your GPU",
    ]
    page.show_model("first")
    shown = [page.details.devices, page.details.form.fields["load.flash_attention"]]
    assert [field.control.currentText() for field in shown] == ["The CPU only", "Off"]
    page.details.reset.click()
    await settle(page)
    assert [field.control.currentText() for field in shown] == ["Automatic", "Automatic"]
    assert SettingsFile(services.settings.path).value.models == {}


@pytest.mark.parametrize("ticked", [True, False])
async def test_an_mtp_file_is_offered_with_the_download_or_after_it(page, services, hub, ticked):
    hub.repos[REPO]["mtp-Small-Q4_0.gguf"] = gguf_bytes(tensors=["blk.1.nextn.eh_proj.weight"])
    await look_up(page, REPO)
    card = page.get_models.choices.cards[f"{REPO}:Q4_K_M"]
    assert (card.with_companion["mtp"].isVisible(), card.with_companion["mtp"].isChecked()) == (
        True,
        True,
    )
    card.with_companion["mtp"].setChecked(ticked)
    card.button.click()
    await until(lambda: services.downloads.get(card.key).model)
    mtp = services.downloads.get(card.key).model.path.with_name("mtp-Small-Q4_K_M.gguf")
    assert (mtp.exists(), card.add_companion["mtp"].isVisible()) == (ticked, not ticked)
    if not ticked:
        card.add_companion["mtp"].click()
        await until(lambda: mtp.exists() and services.downloads.get(card.key).model)
        assert not card.add_companion["mtp"].isVisible()


async def test_nothing_to_suggest_comes_with_its_reason(page):
    await look_up(page, "")
    assert "There is nothing to suggest | " in words(page)
    assert "None of the usual models can be fetched" in words(page)


async def test_deleting_a_download_is_undone_with_undo(page, services):
    model = await services.downloads.pull(REPO)
    await visit(page)
    for undone in (True, False):
        page.show_model(model.name)
        page.details.remove.click()
        await settle(page)
        assert (names(page), page.details) == ([], None)
        if undone:
            page.shell.notice.button.click()
            await settle(page)
        page.library_actions.finish_deleting()
        await settle(page)
        assert (model.path.exists(), bool(names(page))) == (undone, undone)


async def pick(page, button, path):
    button.click()
    dialog = next(dialog for dialog in page.findChildren(QFileDialog) if dialog.isVisible())
    dialog.fileSelected.emit(str(path))
    dialog.reject()
    await settle(page)


async def test_files_and_folders_are_chosen_in_dialogs_that_block_nothing(page, services, tmp_path):
    await visit(page)
    await pick(page, page.your_models.add_file, put(tmp_path / "notes.gguf", b"Dear diary"))
    assert "notes.gguf is not a GGUF file" in words(page.shell.notice)
    await pick(page, page.your_models.add_folder, (path := put(tmp_path / "mine/one.gguf")).parent)
    assert names(page) == ["one"]
    QTest.keyClick(page.your_models.list, Qt.Key.Key_Home)
    QTest.keyClick(page.your_models.list, Qt.Key.Key_Delete)
    page.computer.added.findChild(QAbstractButton).click()
    await settle(page)
    assert (names(page), path.exists()) == ([], True)
    await pick(page, page.computer.change, tmp_path)
    assert services.library.download_folder == tmp_path


async def test_a_search_leads_to_a_download_that_pauses_and_ends_in_a_chat(page, hub):
    chosen = []
    page.chosen.connect(chosen.append)
    await look_up(page, "small")
    QTest.keyClick(page.get_models.hits, Qt.Key.Key_Home)
    QTest.keyClick(page.get_models.hits, Qt.Key.Key_Return)
    await settle(page)
    first, second = page.get_models.choices.cards.values()
    assert words(first).startswith("Q4_K_M | A good balance | Recommended")
    assert "Fits in memory" in words(second)
    assert "36 kB" in words(second)
    hub.faults = ["stall"]
    first.button.click()
    await until(lambda: "18 kB of 36 kB" in words(first) and "left" in words(first))
    first.progress.button.click()
    assert "Paused" in words(first)
    page.get_models.back.click()
    await settle(page)
    (card,) = page.get_models.downloads.cards.values()
    card.button.click()
    await until(lambda: card.button.text() == "Chat")
    card.button.click()
    assert (chosen, page.get_models.downloads.cards) == (["Small-Q4_K_M"], {})


async def test_a_gated_download_asks_for_a_token_and_goes_on_with_it(page, hub):
    hub.gated.add(REPO)
    await look_up(page, f"https://huggingface.co/{REPO}")
    assert "is gated" in words(page.get_models.error_card)
    next(iter(page.get_models.choices.cards.values())).button.click()
    await until(lambda: "is gated" in words(page.get_models.choices))
    QTest.keyClicks(page.get_models.token.field, TOKEN)
    page.get_models.token.save.click()
    await until(lambda: names(page) == ["Small-Q4_K_M"])
    assert "lasts until you quit" in words(page.get_models.token)


async def test_a_failed_search_says_why_and_can_be_tried_again(page, hub):
    await look_up(page, "nothing like it")
    assert "Nothing was found" in words(page.get_models)
    hub.listing_faults = [500] * 3
    await look_up(page, "small")
    assert "HTTP 500" in words(page.get_models.error_card)
    page.get_models.retry.click()
    await settle(page)
    assert [row.key for row in page.get_models.hits.rows] == [REPO]


async def test_the_starter_alone_leads_to_better_models(page, services, hub, monkeypatch):
    monkeypatch.setattr("inglenook.models.library._TOY_SIZE", 1)
    hub.repos[STARTER_REPO] = safetensors_repository()
    hub.repos["ggml-org/gemma-4-E2B-it-GGUF"] = {"gemma-Q4_0.gguf": gguf_bytes()}
    await services.downloads.pull(STARTER_REPO)
    await visit(page)
    assert "Ready for a better model?" in words(page.your_models)
    page.your_models.advice.findChild(QAbstractButton).click()
    await settle(page)
    (card,) = page.get_models.choices.cards.values()
    assert "Gemma 4 E2B" in words(card)
    card.button.click()
    await until(page.your_models.advice.isHidden)


async def test_names_stay_text_controls_are_named_and_all_fits_520_pixels(page, services, home):
    name = f"<b>{'long' * 40}"
    put(home / f"models/{name}.gguf", b"")
    await services.library.add(put(home / f"{'deep' * 40}/one.gguf"))
    await look_up(page, REPO)
    page.show_model(name)
    for label in page.findChildren(QLabel):
        assert label.textFormat() == Qt.TextFormat.PlainText
    for button in page.findChildren(QAbstractButton):
        built_in = button.focusPolicy() == Qt.FocusPolicy.NoFocus
        assert built_in or button.text() or button.accessibleName()
    for side in (page.your_models, page.get_models, page.computer, page.details):
        assert side.widget().minimumSizeHint().width() <= 508


async def test_every_override_lies_beside_its_name_within_the_page(page, home):
    put(home / "models/one.gguf")
    await visit(page)
    page.show_model("one")
    await settle(page)
    await until(page.details.devices.isVisible)
    assert 100 < page.details.devices.control.width() < page.width() / 2


async def test_what_cannot_chat_is_listed_last_and_our_own_can_be_deleted(page, hub, home):
    hub.repos["acme/Finder"] = {"Finder-Q8_0.gguf": gguf_bytes("bert")}
    put(home / "models/broken.gguf", b"")
    put(home / "models/sound.gguf")
    await look_up(page, "acme/Finder")
    (card,) = page.get_models.choices.cards.values()
    card.button.click()
    await until(lambda: card.button.text() == "Downloaded")
    assert names(page) == ["sound", "broken", "Finder-Q8_0"]
    page.show_model("Finder-Q8_0")
    assert "Not for chat" in words(page.details)
    assert "Model settings" not in words(page.details)
    page.details.remove.click()
    await until(lambda: names(page) == ["sound", "broken"])


async def test_the_token_card_leaves_when_a_misspelt_name_is_mended(page):
    await look_up(page, REPO[:-3])
    assert page.get_models.token.isVisible()
    await look_up(page, REPO)
    assert (page.get_models.token.isVisible(), page.get_models.token_link.isVisible()) == (
        False,
        True,
    )
