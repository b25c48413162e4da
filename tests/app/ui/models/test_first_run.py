import shutil

import pytest
from PySide6.QtWidgets import QAbstractButton, QFileDialog

from inglenook.models import receipts
from inglenook.models.hardware import Hardware
from inglenook.models.library import STARTER
from inglenook.services import open_services
from inglenook.ui.first_run import guide
from inglenook.ui.window.actions import Command
from inglenook_engine.options import Device
from tests.support.image_files import plain
from tests.support.model_files import gguf_bytes, projector_bytes, put, seeing_model_bytes
from tests.support.remote_standin import standing_in, status
from tests.support.scripted_app import add_scripted_models
from tests.support.waiting import until

STARTER_REPO = "HuggingFaceTB/SmolLM2-360M-Instruct"
BEST_REPO = "ggml-org/gemma-4-E4B-it-GGUF"
GB = 10**9


@pytest.fixture(autouse=True)
def model_file(launch, home, tmp_path, hub, monkeypatch):
    """The library is empty, and this file is outside it."""
    monkeypatch.setattr(guide, "has_network", lambda: True)
    file = shutil.move(home / "models/first.gguf", tmp_path / "mine.gguf")
    shutil.rmtree(home / "models")
    hub.repos[BEST_REPO] = {"gemma-Q4_0.gguf": file.read_bytes()}
    hub.repos[STARTER_REPO] = {"starter-Q8_0.gguf": file.read_bytes()}
    return file


@pytest.fixture
def starter(home, model_file):
    path = put(home / "models/starter.gguf", model_file.read_bytes())
    receipts.write(path, receipts.Receipt(STARTER_REPO))


def shown(user):
    return " | ".join(user.reads(user.pane.welcome))


def ways(user):
    buttons = user.pane.welcome.findChildren(QAbstractButton)
    return {button.text() or button.accessibleName() for button in buttons if button.isVisible()}


async def finish_and_send(user, model, reply="Hello there."):
    """The message was begun as "Hel" before there was a model."""
    await until(lambda: user.chat.model == model and not user.pane.welcome.first_run)
    user.window.activateWindow()
    await until(user.window.isActiveWindow)
    await user.ask("lo")
    assert user.texts == ["Hello", reply]


@pytest.mark.parametrize(
    ("memory", "gpu", "words"),
    [
        (16, 0, ["Gemma 4 E4B, about 5.0 GB", "6.4 GB of memory, and 16.0 GB is free"]),
        (32, 24, ["Qwen3.6 27B", "20.8 GB of GPU memory, and 24.0 GB"]),
        (1, 0, ["SmolLM2 360M", "Too little memory"]),
    ],
)
async def test_the_best_model_is_offered_with_no_request(launch, machine, hub, memory, gpu, words):
    cpu = Device("CPU", "A processor", "cpu", memory * GB, memory * GB)
    card = Device("CUDA0", "A card", "gpu", gpu * GB, gpu * GB)
    machine.hardware = Hardware((cpu, card) if gpu else (cpu,))
    async with launch() as user:
        assert all(each in shown(user) for each in words)
        assert hub.requests == []


@pytest.mark.parametrize(
    ("button", "model"), [("Download", "gemma-Q4_0"), ("Tiny model (0.7 GB)", "starter-Q8_0")]
)
async def test_a_download_ends_in_a_chat_with_what_was_typed(launch, button, model):
    async with launch() as user:
        user.type("Hel")
        user.click(button)
        await finish_and_send(user, model)
        assert user.notice.endswith("is ready.")


async def test_a_model_from_the_models_page_keeps_what_was_typed(launch):
    async with launch() as user:
        user.type("Hel")
        user.click("Browse models")
        cards = user.window.pages.currentWidget().get_models.choices
        await until(lambda: cards.cards)
        (card,) = cards.cards.values()
        card.button.click()
        await until(lambda: card.button.text() == "Chat")
        card.button.click()
        await finish_and_send(user, "gemma-Q4_0")


async def test_offline_it_says_so_and_a_file_of_ones_own_works(launch, monkeypatch, model_file):
    monkeypatch.setattr(guide, "has_network", lambda: False)
    async with launch() as user:
        assert "You are offline" in shown(user)
        user.type("Hel")
        for path in (put(model_file.with_name("mmproj.gguf"), gguf_bytes("clip")), model_file):
            user.click("Open a model file…")
            dialog = user.window.findChildren(QFileDialog)[-1]
            dialog.fileSelected.emit(str(path))
            dialog.reject()
            await until(lambda: "is a projector" in user.notice)
        await finish_and_send(user, "mine")


async def test_a_failed_download_says_why_and_leaves_the_other_ways(launch, hub):
    hub.shutdown()
    hub.server_close()
    async with launch() as user:
        user.click("Download")
        await until(lambda: "cannot be reached" in shown(user))
        assert "need no network" in shown(user)
        assert {"Try again", "Open a model file…", "Use a server…"} <= ways(user)
        user.click("Cancel download")
        assert "Download" in ways(user)


async def test_a_server_ends_in_a_chat_with_its_first_chat_model(launch):
    async with standing_in() as server, launch() as user:
        user.type("Hel")
        user.click("Use a server…")
        user.press("Down", "Tab")
        assert user.focus.text() == "localhost:1234"
        server.listing = status(200, {"data": []})
        user.focus.setText(server.host)
        user.press("Return")
        await until(lambda: "offers no model" in shown(user))
        server.listing = status(200, {"data": [{"id": "nomic-embed-text"}, {"id": "qwen"}]})
        user.press("Return")
        await until(lambda: "Connected" in user.notice)
        await finish_and_send(user, f"qwen @ {server.host}", "Fine")


async def test_the_best_model_replaces_the_starter_in_an_empty_chat(launch, starter):
    async with launch() as user:
        assert {"Download", "Import chats…"} <= ways(user)
        assert "Tiny model (0.7 GB)" not in ways(user)
        user.type("Hel")
        user.click("Download")
        await finish_and_send(user, "gemma-Q4_0")


async def test_a_download_is_offered_to_a_chat_that_began_meanwhile(launch, starter, hub):
    hub.faults = ["stall"]
    async with launch() as user:
        user.click("Download")
        await user.ask("Hello")
        hub.released.set()
        await until(lambda: user.notice)
        assert user.chat.model == "starter"
        user.click("Use it in this chat")
        assert user.chat.model == "gemma-Q4_0"


async def test_after_the_first_chat_only_a_link_leads_on_from_the_starter(launch, starter, hub):
    async with launch() as user:
        await user.ask("Hello")
        user.press("Ctrl+N")
        assert ways(user) == {"This model is tiny. See better ones"}
        assert hub.requests == []
        user.pane.welcome.hint.click()
        assert user.window.pages.current is Command.MODELS


async def test_another_toy_model_does_not_end_the_hint(launch, starter):
    add_scripted_models("toy")
    async with launch(model="starter") as user:
        await user.ask("Hello")
        user.press("Ctrl+N")
        assert "This model is tiny. See better ones" in ways(user)


async def test_a_starter_left_half_fetched_is_offered_to_resume(launch, machine, hub):
    hub.faults = ["stall"]
    async with open_services(machine) as services:
        key = services.downloads.start(STARTER)
        await until(lambda: services.downloads.get(key).done)
    async with launch() as user:
        user.type("Hel")
        user.click("Resume")
        await finish_and_send(user, "starter-Q8_0")


async def test_every_way_is_in_sight_in_a_small_window(launch):
    async with launch() as user:
        user.window.frame.resize(720, 480)
        welcome = user.pane.welcome
        await until(lambda: welcome.height() < 400)
        await until(lambda: not welcome.verticalScrollBar().maximum())
        assert welcome.widget().width() <= welcome.width()
        user.click("Import chats…", welcome)
        assert user.window.pages.current is Command.IMPORT


async def test_nothing_is_cut_off_in_a_narrow_pane_with_large_text(launch):
    async with launch() as user:
        user.window.shell.change_settings(text_size=200)
        user.window.frame.resize(720, 480)
        user.press("Ctrl+\\")
        welcome = user.pane.welcome
        await until(lambda: welcome.width() < 340 and "Download" in ways(user))
        await until(lambda: welcome.widget().width() <= welcome.viewport().width(), timeout=5)


async def test_send_waits_for_words_and_says_that_the_model_is_on_its_way(launch, hub):
    hub.faults = ["stall"]
    async with launch() as user:
        user.type(" ")
        assert not user.pane.box.button.isEnabled()
        user.type("Hello")
        await until(lambda: "Download" in ways(user))
        user.click("Download")
        await until(lambda: any(each.running for each in user.services.downloads.all.value))
        user.pane.box.button.click()
        assert "still downloading" in user.pane.box.problem.text()
        hub.released.set()


async def test_the_first_download_leaves_the_projector_until_an_image_is_attached(
    launch, hub, tmp_path
):
    files = {"gemma-Q4_0.gguf": seeing_model_bytes(), "mmproj-gemma-Q8_0.gguf": projector_bytes()}
    hub.repos[BEST_REPO] = files
    async with launch() as user:
        await until(lambda: "Download" in ways(user))
        user.click("Download")
        await until(lambda: user.chat.model == "gemma-Q4_0")
        assert not user.services.library.named("gemma-Q4_0").sees_images
        await user.drop(put(tmp_path / "screenshot.png", plain()))
        await until(lambda: any("cannot see images" in text for text in user.reads()))
        user.click("Download the model’s projector")
        await until(lambda: user.services.library.named("gemma-Q4_0").sees_images)
        assert not any("cannot see images" in text for text in user.reads())
